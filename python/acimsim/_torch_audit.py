"""Finds the products with constant weights that a model makes outside its analog layers."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from acimsim.errors import InputError

_aten = torch.ops.aten

# Where each has its factors. PyTorch's other products, such as matmul and einsum, come to these.
_FACTORS = {
    **dict.fromkeys([_aten.mm, _aten.bmm, _aten.mv, _aten.dot], slice(0, 2)),
    **dict.fromkeys([_aten.convolution, _aten._convolution], slice(0, 2)),
    **dict.fromkeys([_aten.addmm, _aten.baddbmm, _aten.addbmm, _aten.addmv], slice(1, 3)),
    _aten._trilinear: slice(0, 3),
}


def _tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors_in(item)


def _memory_of(tensor: Tensor) -> int:
    """The same for all views of a tensor."""
    return tensor.data_ptr() - tensor.storage_offset() * tensor.element_size()


class _Audit(TorchDispatchMode):
    """Follows what changes with the inputs. A product of that with anything else has weights."""

    def __init__(self, inputs: Any, is_on_arrays: Callable[[], bool]) -> None:
        super().__init__()
        self.modules: list[str] = []
        self.found: dict[str, None] = {}
        self._is_on_arrays = is_on_arrays
        self._varying: dict[int, Tensor] = {}  # kept, so that no other tensor gets their memory
        self._mark(inputs)

    def enter(self, description: str) -> Callable[..., None]:
        return lambda *_: self.modules.append(description)

    def leave(self, *_: Any) -> None:
        self.modules.pop()

    def _mark(self, value: Any) -> None:
        self._varying |= {_memory_of(each): each for each in _tensors_in(value) if each.numel()}

    def _varies(self, value: Any) -> bool:
        return any(_memory_of(each) in self._varying for each in _tensors_in(value))

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        factors = args[_FACTORS.get(func.overloadpacket, slice(0))]
        if {self._varies(factor) for factor in factors} == {
            True,
            False,
        } and not self._is_on_arrays():
            self.found[self.modules[-1]] = None
        result = func(*args, **(kwargs or {}))
        if self._varies([args, kwargs]):
            self._mark(result)
        return result


@contextmanager
def exact_products_refused(
    model: nn.Module, inputs: Any, is_on_arrays: Callable[[], bool]
) -> Iterator[None]:
    """Watches one call of the model."""
    audit = _Audit(inputs, is_on_arrays)
    audit.modules.append(f"the model ({type(model).__name__})")
    with ExitStack() as hooks:
        for name, module in model.named_modules():
            if name and not isinstance(module, torch.jit.ScriptModule):
                enter = audit.enter(f"'{name}' ({type(module).__name__})")
                hooks.enter_context(module.register_forward_pre_hook(enter))
                hooks.enter_context(module.register_forward_hook(audit.leave))
        with audit:
            yield
    if audit.found:
        raise InputError(
            f"run() would put a product with constant weights on arrays, and convert() cannot, in "
            f"{', '.join(audit.found)}; write it as an nn.Linear or a convolution, or leave it "
            "exact by wrapping the other layers yourself, as in AnalogLayer(layer)"
        )
