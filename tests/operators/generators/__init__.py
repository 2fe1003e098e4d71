"""Each module registers the generators of one family of operators."""

from . import control, dialects, elementwise, layout, products, quantised, reductions, windows

__all__ = [
    "control",
    "dialects",
    "elementwise",
    "layout",
    "products",
    "quantised",
    "reductions",
    "windows",
]
