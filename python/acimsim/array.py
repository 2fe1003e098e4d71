"""Matrix products on simulated analog arrays, in this process."""

from __future__ import annotations

import math
import operator
import os
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from acimsim import _core
from acimsim._options import FileName, Settings, as_numpy, spell
from acimsim.errors import InputError
from acimsim.results import Record

_NATIVE_TYPES = frozenset(map(np.dtype, ("f4", "f8", "u1", "i1", "i4", "i8")))
_FAR_SHARE = 0.01
_KEPT_WHEN_IDEAL = ("array.", "weights.bits", "weights.scale", "input.bits", "input.sign")


class AnalogArray:
    """A matrix programmed into analog arrays: `array(x)` or `x @ array` estimates `x @ weights`.

    `weights` are [inputs, outputs]. `calib` holds typical input vectors, which set the ADCs' ranges
    and, unless `input_range` is given, the range of the inputs' levels. Integers that fit
    `weights.bits` and `input.bits` are taken as levels; other values are rounded to those.
    `chip`, `set`, `seed` and `ideal` are as in `run`.
    """

    __array_ufunc__ = None  # so that NumPy leaves `x @ array` to us

    def __init__(
        self,
        weights: ArrayLike,
        calib: ArrayLike,
        *,
        chip: FileName | None = None,
        set: Settings | None = None,
        seed: int = 0,
        ideal: bool = False,
        input_range: tuple[float, float] | None = None,
        threads: int | None = None,
    ) -> None:
        matrix, vectors = _numbers(weights, "weights"), _numbers(calib, "calib")
        if matrix.ndim != 2:
            raise InputError(f"weights must be [inputs, outputs], not of shape {matrix.shape}")
        if not 0 <= operator.index(seed) < 2**63:
            raise InputError(f"seed must be from 0 to 2**63 - 1, not {seed}")
        self.shape: tuple[int, int] = (matrix.shape[0], matrix.shape[1])
        self._takes_levels = vectors.dtype.kind != "f"
        self._whole = self._takes_levels and matrix.dtype.kind != "f"
        self._arguments: dict[str, Any] = {
            "weights": matrix.copy(),
            "calib": vectors.copy(),
            "chip": chip,
            "set": dict(set or {}),
            "seed": seed,
            "ideal": ideal,
            "input_range": input_range,
            "threads": threads,
        }
        if ideal and (errors := [key for key in set or {} if not key.startswith(_KEPT_WHEN_IDEAL)]):
            warnings.warn(f"an ideal array is exact, and ignores {', '.join(errors)}", stacklevel=2)
        analog = _load_chip(chip, set or {})
        self._core = _core.Array(matrix, _rows(vectors), analog, seed, ideal, input_range, threads)

    def __call__(self, inputs: ArrayLike) -> NDArray[Any]:
        """Multiplies the vectors along the last axis, each with read noise of its own.

        The result is int32 if weights, calib and inputs are all integers, float64 for float64
        inputs, and otherwise float32.
        """
        values = _numbers(inputs, "inputs")
        if self._takes_levels and values.dtype.kind == "f" and np.any(np.rint(values) - values):
            raise InputError(
                "inputs: calib holds integers, so these must be whole levels too; give calib as "
                "floats, scaled like the inputs"
            )
        rows = _rows(values)
        whole = self._whole and values.dtype.kind != "f"
        dtype = np.int32 if whole else np.float64 if values.dtype.char == "d" else np.float32
        outputs = np.empty((len(rows), self.shape[1]), dtype)
        if self._core.multiply(rows, outputs) > _FAR_SHARE * rows.size:
            warnings.warn(
                "over 1 % of the inputs lie far beyond the calibrated range and were clipped; "
                "give calib that is like them",
                RuntimeWarning,
                stacklevel=2,
            )
        return outputs if values.ndim == 2 else outputs.reshape(*values.shape[:-1], self.shape[1])

    __rmatmul__ = __call__

    def replace(self, *, set: Settings | None = None, **changes: Any) -> AnalogArray:
        """A new array with some arguments changed; `set` adds to the earlier settings.

        With the same seed these are the same cells, so `set={"device.age_s": 86400}` is this array
        a day later.
        """
        changes["set"] = {**self._arguments["set"], **(set or {})}
        return AnalogArray(**self._arguments | changes)

    @property
    def reads(self) -> int:
        """The vectors multiplied so far. Set it back to draw the same read noise again."""
        return self._core.reads

    @reads.setter
    def reads(self, count: int) -> None:
        self._core.reads = count

    @property
    def input_range(self) -> tuple[float, float]:
        """The values of the lowest and highest input levels."""
        return self._core.input_range()

    @property
    def activity(self) -> Record:
        """Clipped inputs, and the ADCs' saturations, retries and range used, over all products."""
        return Record(self._core.activity())

    @property
    def firing(self) -> Record:
        """The phases and cycles of one product, without retries."""
        return Record(self._core.firing())

    @property
    def blocks(self) -> list[Record]:
        """For each array: its part of the weights, ADC range, faults and cost of programming."""
        return list(map(Record, self._core.blocks()))

    def __getstate__(self) -> tuple[dict[str, Any], int]:
        return self._arguments, self.reads

    def __setstate__(self, state: tuple[dict[str, Any], int]) -> None:
        AnalogArray.__init__(self, **state[0])
        self.reads = state[1]

    def __repr__(self) -> str:
        return f"<acimsim.AnalogArray: {self.shape[0]} x {self.shape[1]}>"


def _load_chip(chip: FileName | None, settings: Settings) -> _core.AnalogChip:
    texts = [f"{key}={spell(value)}" for key, value in settings.items()]
    analog = _core.AnalogChip(None if chip is None else os.fspath(chip), texts)
    if analog.unused:
        warnings.warn(f"no part in a lone array: {', '.join(analog.unused)}", stacklevel=3)
    return analog


def _numbers(value: Any, name: str) -> NDArray[Any]:
    """The same memory wherever the module can read it."""
    array = value if type(value) is np.ndarray else as_numpy(value)
    if array.ndim == 0:
        raise InputError(f"{name} must have at least one axis")
    if array.dtype in _NATIVE_TYPES and array.flags.aligned:
        return array
    if array.dtype.kind == "f":
        return array.astype(np.float32 if array.itemsize <= 4 else np.float64)
    if array.dtype.kind not in "biu":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    if array.dtype.kind == "u" and array.itemsize == 8:
        array = np.minimum(array, np.uint64(2**63 - 1))  # still too large, where a cast would wrap
    return array.astype(np.int64)


def _rows(array: NDArray[Any]) -> NDArray[Any]:
    if array.ndim == 2:
        return array
    return array.reshape(math.prod(array.shape[:-1]), array.shape[-1])
