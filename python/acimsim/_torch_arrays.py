"""One weight matrix of a PyTorch layer on simulated arrays."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from acimsim.array import AnalogArray
from acimsim.errors import InputError

_CALIBRATION_VECTORS = 512
_RANGE_MOMENTUM = 0.1

Multiply: TypeAlias = Callable[[Tensor, Tensor, Tensor | None], Tensor]
"""Takes a row of inputs for each product, the exact result with its channels last, and the bias."""


class Matrix:
    """The ranges and the cells of one matrix.

    In training, every use programs another chip and updates the ranges. In evaluation, one chip
    serves until the weights change.
    """

    def __init__(self, seed: int, number: int, options: dict[str, Any]) -> None:
        self._seed, self._number, self._options = seed, number, options
        self._steps = 0
        self._calib: Tensor | None = None
        self._range = np.zeros(2)
        self._arrays: list[AnalogArray] = []
        self._programmed: Tensor | None = None

    def calibrate(self, vectors: Tensor) -> None:
        least, most = _extremes(vectors)
        self._range = np.array([min(least, self._range[0]), max(most, self._range[1])])
        earlier = [] if self._calib is None else [self._calib]
        self._calib = _some_of(torch.cat([*earlier, _some_of(vectors)]))
        self._programmed = None

    def for_training(self, weight: Tensor, groups: int, vectors: Tensor) -> Multiply:
        share = 1 if self._calib is None else _RANGE_MOMENTUM
        self._range += share * (np.array(_extremes(vectors)) - self._range)
        self._calib = _some_of(vectors)
        self._programmed = None
        self._steps += 1
        return _through(self._new_arrays(weight, groups, self._steps), weight)

    def for_evaluation(self, weight: Tensor, groups: int) -> Multiply:
        values = weight.detach().cpu()
        if self._programmed is None or not torch.equal(self._programmed, values):
            self._arrays = self._new_arrays(weight, groups, 0)
            self._programmed = values.clone()
        return _through(self._arrays, weight)

    def _new_arrays(self, weight: Tensor, groups: int, step: int) -> list[AnalogArray]:
        if self._calib is None:
            raise InputError("an analog layer has no ranges yet; give convert() calib, or train it")
        least, most = self._range.tolist()
        # Inputs that were all zero show no range, and any serves them.
        options = {"input_range": (least, most) if least < most else (0.0, 1.0), **self._options}
        seeds = np.random.SeedSequence([self._seed, step, self._number]).generate_state(groups)
        parts = zip(weight.chunk(groups), self._calib.chunk(groups, 1), seeds.tolist(), strict=True)
        return [AnalogArray(own.T, calib, seed=seed, **options) for own, calib, seed in parts]


def _through(arrays: list[AnalogArray], weight: Tensor) -> Multiply:
    """Gives the arrays' values, with the gradients of the exact product."""

    def multiply(vectors: Tensor, exact: Tensor, bias: Tensor | None) -> Tensor:
        with torch.no_grad():
            parts = zip(arrays, vectors.chunk(len(arrays), 1), strict=True)
            products = torch.from_numpy(np.hstack([array(part) for array, part in parts])).to(exact)
            analog = (products if bias is None else products + bias).reshape(exact.shape)
        # The error grows with a column's largest weight. Saying so lets training shrink outliers.
        scale = weight.abs().amax(1).clamp_min(torch.finfo(exact.dtype).tiny)
        growth = scale / scale.detach() - 1
        return analog + (exact - exact.detach()) + (analog - exact.detach()) * growth

    return multiply


def _extremes(vectors: Tensor) -> tuple[float, float]:
    return min(float(vectors.min()), 0.0), max(float(vectors.max()), 0.0)


def _some_of(vectors: Tensor) -> Tensor:
    """At random, since a stride could meet the same pixel of every image."""
    order = torch.randperm(len(vectors), generator=torch.Generator().manual_seed(0))
    return vectors[order[:_CALIBRATION_VECTORS]].cpu()
