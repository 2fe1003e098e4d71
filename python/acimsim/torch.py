"""PyTorch layers whose products run on simulated arrays, for analog-aware fine-tuning."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from acimsim._options import as_argument
from acimsim._torch_arrays import Matrix, Multiply
from acimsim._torch_audit import exact_products_refused
from acimsim._torch_products import REWRITES
from acimsim.array import AnalogArray
from acimsim.errors import InputError

__all__ = ["AnalogConv2d", "AnalogLayer", "AnalogLinear", "convert", "restore"]

_KINDS = (
    *(nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d),
    *(nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d),
    *(nn.MultiheadAttention, nn.RNNBase, nn.RNNCellBase),
)

# Of the layer that is running, the innermost if analog layers nest.
_current_call: ContextVar["_Call | None"] = ContextVar("current_call", default=None)


class AnalogLayer(nn.Module):
    """Runs a layer's own `forward`, with the products that it makes on arrays.

    The layer is an nn.Linear, a convolution, an nn.MultiheadAttention or a recurrent layer, or a
    subclass of one. The values are the arrays', and the gradients those of the exact products.
    """

    def __init__(self, layer: nn.Module, *, seed: int = 0, **options: Any) -> None:
        """Shares the parameters of `layer`. The options are those of AnalogArray."""
        super().__init__()
        if not isinstance(layer, _KINDS):
            raise InputError(
                f"{type(layer).__name__} is no linear, convolutional, attention or recurrent "
                "layer; give convert() a whole model"
            )
        self._plain = [layer]  # in a list, so that it adds no keys to the state_dict
        self._parameters, self._buffers = layer._parameters, layer._buffers
        self._non_persistent_buffers_set = layer._non_persistent_buffers_set
        self._modules = layer._modules
        self.training = layer.training
        self._configure(seed, seed, options)

    def _configure(self, seed: int, model_seed: int, options: dict[str, Any]) -> None:
        AnalogArray([[1.0]], [[1.0]], seed=seed, **options)  # refuses bad settings now
        self.seed = seed
        self.options = options
        self._model_seed = model_seed
        self._state: Literal["analog", "calibrating", "restored"] = "analog"
        self._matrices: dict[tuple[int, ...], Matrix] = {}

    def plain(self) -> nn.Module:
        """The layer that this one stands for, with the present parameters."""
        layer = self._plain[0]
        layer.training = self.training
        return layer

    def calibrate(self, *inputs: Any, **keywords: Any) -> None:
        """Sets the ranges from typical inputs of this layer, and widens them on further calls."""
        with _calibrating(self):
            AnalogLayer.forward(self, *inputs, **keywords)

    def forward(self, *inputs: Any, **keywords: Any) -> Any:
        if self._state == "restored":
            return self.plain()(*inputs, **keywords)
        call = _Call(self)
        token = _current_call.set(call)
        try:
            with call:
                return self.plain()(*inputs, **keywords)
        finally:
            _current_call.reset(token)

    def __getattr__(self, name: str) -> Any:
        """The code around a layer reads its sizes and settings."""
        if "_plain" in vars(self) and not name.startswith("__"):
            return getattr(self._plain[0], name)
        return super().__getattr__(name)

    def extra_repr(self) -> str:
        return self._plain[0].extra_repr()


class AnalogLinear(AnalogLayer):
    """`AnalogLinear(nn.Linear(...), **options)`."""


class AnalogConv2d(AnalogLayer):
    """`AnalogConv2d(nn.Conv2d(...), **options)`. Each output pixel of each group is one product."""


class _Call(TorchFunctionMode):
    """One call of a layer. Its matrices are told apart by the order in which it uses them."""

    def __init__(self, layer: AnalogLayer) -> None:
        super().__init__()
        self.is_multiplying = False
        self._layer = layer
        self._used = 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func not in REWRITES or _current_call.get() is not self or self.is_multiplying:
            return func(*args, **(kwargs or {}))
        self.is_multiplying = True
        try:
            return REWRITES[func](self._program, *args, **(kwargs or {}))
        finally:
            self.is_multiplying = False

    def _program(self, weight: Tensor, groups: int, vectors: Callable[[], Tensor]) -> Multiply:
        layer, number = self._layer, self._used
        self._used += 1
        key = number, *weight.shape
        if key not in layer._matrices:
            layer._matrices[key] = Matrix(layer.seed, number, layer.options)
        matrix = layer._matrices[key]
        if layer._state == "calibrating":
            matrix.calibrate(vectors())
            return lambda _vectors, exact, _bias: exact
        if layer.training:
            return matrix.for_training(weight, groups, vectors())
        return matrix.for_evaluation(weight, groups)


def convert(model: nn.Module, calib: Any = None, *, seed: int = 0, **options: Any) -> nn.Module:
    """A copy of `model` in which every layer that `run` puts on arrays is analog.

    `calib` is a batch of typical inputs, or a tuple with one for each argument. Without it, the
    copy must be trained before it is evaluated. The other options are those of AnalogArray.
    """
    made: dict[nn.Module, AnalogLayer] = {}

    def to_analog(layer: nn.Module) -> nn.Module | None:
        if isinstance(layer, (AnalogLayer, *_KINDS)) and layer not in made:
            made[layer] = layer if isinstance(layer, AnalogLayer) else _analog_kind(layer)(layer)
            own_seed = int(np.random.SeedSequence([seed, len(made) - 1]).generate_state(1)[0])
            made[layer]._configure(own_seed, seed, options)
        return made.get(layer)

    analog = _replace(_plain_copy(model), to_analog)
    if not made:
        raise InputError(
            "the model has no nn.Linear, convolution, attention or recurrent layer to convert"
        )
    if calib is None:
        analog.forward = _FirstCall(analog)
        return analog
    weight = next(analog.parameters())
    given = calib if isinstance(calib, tuple) else (calib,)
    batches = [torch.from_numpy(as_argument(batch)).to(weight.device) for batch in given]
    batches = [batch.to(weight) if batch.is_floating_point() else batch for batch in batches]
    with _calibrating(analog), exact_products_refused(analog, batches, _is_multiplying):
        analog(*batches)
    return analog


def restore(model: nn.Module) -> nn.Module:
    """Puts plain layers back in place of the analog ones, with the weights as they are now.

    One with a `forward` or hooks of its own stays, and multiplies exactly.
    """

    def to_plain(layer: nn.Module) -> nn.Module | None:
        if not isinstance(layer, AnalogLayer):
            return None
        _replace(layer.plain(), to_plain)
        if _is_only_a_wrapper(layer):
            return layer.plain()
        layer._state = "restored"
        return layer

    for module in model.modules():
        if isinstance(first_call := vars(module).get("forward"), _FirstCall):
            first_call.remove()
    return _replace(model, to_plain)


class _FirstCall:
    """Stands for the `forward` of a model with no calib, until inputs show what it multiplies."""

    def __init__(self, model: nn.Module) -> None:
        self._model = model
        self._own_forward = vars(model).get("forward")

    def remove(self) -> None:
        del self._model.forward
        if self._own_forward is not None:
            self._model.forward = self._own_forward

    def __call__(self, *inputs: Any, **keywords: Any) -> Any:
        self.remove()
        try:
            with exact_products_refused(self._model, [inputs, keywords], _is_multiplying):
                return self._model.forward(*inputs, **keywords)
        except BaseException:
            self._model.forward = self
            raise


def _analog_kind(layer: nn.Module) -> type[AnalogLayer]:
    if isinstance(layer, nn.Linear):
        return AnalogLinear
    return AnalogConv2d if isinstance(layer, nn.Conv2d) else AnalogLayer


def _is_only_a_wrapper(layer: AnalogLayer) -> bool:
    is_ours = type(layer) in (AnalogLayer, AnalogLinear, AnalogConv2d)
    is_changed = "forward" in vars(layer) or layer._forward_pre_hooks or layer._forward_hooks
    return is_ours and not is_changed


def _is_multiplying() -> bool:
    call = _current_call.get()
    return call is not None and call.is_multiplying


@contextmanager
def _calibrating(model: nn.Module) -> Iterator[None]:
    """In evaluation mode, with exact products and no gradients."""
    modes = {module: module.training for module in model.modules()}
    states = {layer: layer._state for layer in modes if isinstance(layer, AnalogLayer)}
    for layer in states:
        layer._state = "calibrating"
    try:
        with torch.no_grad():
            model.eval()
            yield
    finally:
        for module, training in modes.items():
            module.training = training
        for layer, earlier in states.items():
            layer._state = earlier


def _plain_copy(model: nn.Module) -> nn.Module:
    plain = restore(_copy(model))
    for layer in plain.modules():
        _unfuse(layer)
    return plain


def _copy(model: nn.Module) -> nn.Module:
    """A pruned or normalised layer keeps a computed weight, which deepcopy would refuse."""
    modules = list(model.modules())
    modules += [layer.plain() for layer in modules if isinstance(layer, AnalogLayer)]
    detached = {
        id(value): value.detach().clone()
        for module in modules
        for value in vars(module).values()
        if isinstance(value, Tensor) and not value.is_leaf
    }
    return copy.deepcopy(model, detached)


def _replace(module: nn.Module, change: Callable[[nn.Module], nn.Module | None]) -> nn.Module:
    """Looks inside the modules for which `change` gives None."""
    if (changed := change(module)) is not None:
        return changed
    for name, child in module._modules.items():  # unlike named_children, with repeats
        if child is not None and (changed := _replace(child, change)) is not child:
            module._modules[name] = changed
    return module


def _unfuse(layer: nn.Module) -> None:
    """In evaluation, PyTorch's fused transformer would take our layers' weights and skip them."""
    if isinstance(layer, nn.TransformerEncoderLayer):
        layer.activation_relu_or_gelu = 0
    elif isinstance(layer, nn.TransformerEncoder):
        layer.enable_nested_tensor = layer.use_nested_tensor = False
