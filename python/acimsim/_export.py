"""Writes a PyTorch module as an ONNX file."""

import inspect
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from acimsim._options import as_argument, as_numpy, each_of, spell
from acimsim.errors import InputError
from acimsim.torch import AnalogLayer, _plain_copy


def export(module: torch.nn.Module, data: Any, file: Path) -> None:
    """Traces a copy, in evaluation mode and single precision, on the first sample of `data`."""
    if data is None:
        raise InputError("a PyTorch module is traced on a sample, so give inputs or calib")
    plain = _plain_copy(module).cpu().float().eval()
    if isinstance(data, Mapping):
        names = _in_order_of_forward(plain, list(data))
        sources = [data[name] for name in names]
    else:
        names, sources = None, each_of(data)
    samples = tuple(map(_first_sample, sources))
    # With no gradient to keep, nn.MultiheadAttention takes a fused path that cannot be exported.
    for layer in plain.modules():
        if isinstance(layer, torch.nn.MultiheadAttention):
            layer.requires_grad_()
    with torch.enable_grad():
        torch.onnx.export(plain, samples, str(file), input_names=names, verbose=False)


def options_of(module: torch.nn.Module, given: Collection[str]) -> dict[str, Any]:
    """What a module's analog layers were made with, less the options and parameters `given`."""
    layers = {
        name: layer
        for name, layer in module.named_modules()
        if isinstance(layer, AnalogLayer) and layer._state != "restored"
    }
    if not layers:
        return {}
    for name, layer in layers.items():
        if layer.options.get("input_range") is not None:
            raise InputError(
                f"layer '{name}' has an input_range, but the compiler takes its ranges from calib; "
                "pass acimsim.torch.restore(model), with the chip and the settings"
            )

    def shared(key: str, values: list[Any]) -> Any:
        if len(set(map(spell, values))) > 1:
            raise InputError(
                f"the analog layers differ in {key}; give the chip's {key} to this call. A single "
                "layer's parameter goes in set, as layers.NAME.KEY"
            )
        return values[0]

    options = {
        key: shared(key, [layer.options.get(key) or None for layer in layers.values()])
        for key in ("chip", "ideal")
        if key not in given
    }
    if "seed" not in given:
        options["seed"] = next(iter(layers.values()))._model_seed or None
    settings = [layer.options.get("set") or {} for layer in layers.values()]
    keys = dict.fromkeys(key for own in settings for key in own if key not in given)
    options["set"] = {key: shared(key, [own.get(key, "unset") for own in settings]) for key in keys}
    return options


def _in_order_of_forward(module: torch.nn.Module, names: list[str]) -> list[str]:
    leading = list(inspect.signature(module.forward).parameters)[: len(names)]
    if len(names) > 1 and sorted(leading) != sorted(names):
        raise InputError(f"the data are named {names}, but forward() starts with {leading}")
    return leading if len(names) > 1 else names


def _first_sample(source: Any) -> torch.Tensor:
    is_file = isinstance(source, str | os.PathLike)
    if is_file and not (os.fspath(source).endswith(".npy") and os.path.isfile(source)):
        raise InputError(f"'{source}': data for a PyTorch module must be an array or a .npy file")
    array = np.load(source, mmap_mode="r") if is_file else as_numpy(source)
    if array.ndim == 0 or len(array) == 0:
        raise InputError("the data hold no sample; samples lie along axis 0")
    return torch.from_numpy(as_argument(array[:1]))
