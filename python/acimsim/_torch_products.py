"""PyTorch's functions that multiply by weights, rewritten as products with matrices."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

from acimsim._torch_arrays import Multiply

Program: TypeAlias = Callable[[Tensor, int, Callable[[], Tensor]], Multiply]
"""Puts a layer's next matrix, [outputs, inputs of a group], on arrays. It also takes the number
of groups, and a function that gives the input vectors, in case it needs their range."""

Product: TypeAlias = Callable[[Tensor], Tensor]
State: TypeAlias = list[Tensor]
Step: TypeAlias = Callable[[Tensor, State, Product], State]


def _rows(values: Tensor) -> Tensor:
    return values.detach().reshape(-1, values.shape[-1])


def _product(
    program: Program, weight: Tensor, bias: Tensor | None, typical: Callable[[], Tensor]
) -> Product:
    multiply = program(weight, 1, lambda: _rows(typical()))
    return lambda x: multiply(_rows(x), functional.linear(x, weight, bias), bias)


def _linear(program: Program, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return _product(program, weight, bias, lambda: input)(input)


def _for_each_axis(value: int | Sequence[int], axes: int) -> list[int]:
    values = [value] if isinstance(value, int) else list(value)
    return values * axes if len(values) == 1 else values


def _padded(images: Tensor, pads: list[tuple[int, int]]) -> Tensor:
    return functional.pad(images, [amount for pair in reversed(pads) for amount in pair])


def _spans(weight: Tensor, dilations: list[int]) -> list[int]:
    return [(taps - 1) * gap + 1 for taps, gap in zip(weight.shape[2:], dilations, strict=True)]


def _convolution(
    program: Program,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    """Each output pixel of each group is one product."""
    axes = weight.dim() - 2
    convolve = (torch.conv1d, torch.conv2d, torch.conv3d)[axes - 1]
    exact = convolve(input, weight, bias, stride, padding, dilation, groups)
    strides, dilations = _for_each_axis(stride, axes), _for_each_axis(dilation, axes)
    spans = _spans(weight, dilations)
    if padding == "same":
        pads = [((span - 1) // 2, span // 2) for span in spans]
    else:
        pads = [(each, each) for each in _for_each_axis(0 if padding == "valid" else padding, axes)]
    windows = _padded(input.detach().reshape(-1, *input.shape[-1 - axes :]), pads)
    for axis in range(axes):
        windows = windows.unfold(2 + axis, spans[axis], strides[axis])[..., :: dilations[axis]]
    vectors = windows.movedim(1, 1 + axes).flatten(1 + axes).flatten(0, axes)
    multiply = program(weight.flatten(1), groups, lambda: vectors)
    return multiply(vectors, exact.movedim(-1 - axes, -1), bias).movedim(-1, -1 - axes).contiguous()


def _transposed_convolution(
    program: Program,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Tensor:
    """The reversed kernel, over the input with zeros between its pixels."""
    axes = weight.dim() - 2
    strides, crops, extras, dilations = (
        _for_each_axis(value, axes) for value in (stride, padding, output_padding, dilation)
    )
    sizes = [(size - 1) * step + 1 for size, step in zip(input.shape[-axes:], strides, strict=True)]
    stretched = input.new_zeros(*input.shape[:-axes], *sizes)
    stretched[(..., *(slice(None, None, step) for step in strides))] = input
    edges = zip(_spans(weight, dilations), crops, extras, strict=True)
    pads = [(span - 1 - crop, span - 1 - crop + extra) for span, crop, extra in edges]
    kernel = weight.unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1)
    kernel = kernel.flip(list(range(2, 2 + axes)))
    return _convolution(program, _padded(stretched, pads), kernel, bias, 1, 0, dilations, groups)


def _attention(program: Program, *arguments: Any, **keywords: Any) -> tuple[Tensor, Tensor | None]:
    """The arrays make the four projections, and PyTorch attends, with identities in their place."""
    attend = functional.multi_head_attention_forward
    given = inspect.signature(attend).bind(*arguments, **keywords).arguments
    separate = "q_proj_weight", "k_proj_weight", "v_proj_weight"
    if given.get("use_separate_proj_weight"):
        weights = [given[name] for name in separate]
    else:
        weights = given["in_proj_weight"].chunk(3)
    biases = [None] * 3 if given["in_proj_bias"] is None else given["in_proj_bias"].chunk(3)
    changes: dict[str, Any] = {
        name: _linear(program, given[name], weight, bias)
        for name, weight, bias in zip(("query", "key", "value"), weights, biases, strict=True)
    }
    identity = torch.eye(given["embed_dim_to_check"]).to(changes["query"])
    changes |= dict.fromkeys([*separate, "out_proj_weight"], identity)
    changes |= {"use_separate_proj_weight": True, "in_proj_bias": None, "out_proj_bias": None}
    mixed, shares = attend(**given | changes)
    return _linear(program, mixed, given["out_proj_weight"], given["out_proj_bias"]), shares


def _rnn_step(activation: Product, driven: Tensor, state: State, recur: Product) -> State:
    return [activation(driven + recur(state[0]))]


def _gru_step(driven: Tensor, state: State, recur: Product) -> State:
    inputs, recalled = driven.chunk(3, -1), recur(state[0]).chunk(3, -1)
    reset, update = ((inputs[gate] + recalled[gate]).sigmoid() for gate in range(2))
    candidate = (inputs[2] + reset * recalled[2]).tanh()
    return [(1 - update) * candidate + update * state[0]]


def _lstm_step(driven: Tensor, state: State, recur: Product) -> State:
    admit, keep, candidate, show = (driven + recur(state[0])).chunk(4, -1)
    cell = keep.sigmoid() * state[1] + admit.sigmoid() * candidate.tanh()
    return [show.sigmoid() * cell.tanh(), cell]


def _cell(
    step: Step,
    program: Program,
    input: Tensor,
    hx: Any,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None = None,
    b_hh: Tensor | None = None,
) -> Any:
    state = [hx] if isinstance(hx, Tensor) else list(hx)
    driven = _linear(program, input, w_ih, b_ih)
    state = step(driven, state, lambda hidden: _linear(program, hidden, w_hh, b_hh))
    return state[0] if isinstance(hx, Tensor) else tuple(state)


def _unroll(
    step: Step, drives: Sequence[Tensor], state: State, recur: Product, project: Product
) -> tuple[list[Tensor], State]:
    """A packed sequence has only the first few of the batch at some steps."""
    outputs = []
    for driven in drives:
        live = len(driven)
        new = step(driven, [part[:live] for part in state], recur)
        new[0] = project(new[0])
        outputs.append(new[0])
        state = [torch.cat([part, old[live:]]) for part, old in zip(new, state, strict=True)]
    return outputs, state


def _direction(
    step: Step,
    program: Program,
    drives: Sequence[Tensor],
    state: State,
    recurrence: tuple[Tensor, Tensor | None],
    projection: Tensor | None,
) -> tuple[list[Tensor], State]:
    """All steps use the same cells, whose ranges come from an exact pass over the sequence."""
    recalled: list[Tensor] = []
    projected: list[Tensor] = []

    def recur_exactly(hidden: Tensor) -> Tensor:
        recalled.append(hidden)
        return functional.linear(hidden, *recurrence)

    def project_exactly(hidden: Tensor) -> Tensor:
        projected.append(hidden)
        return hidden if projection is None else functional.linear(hidden, projection)

    def typical(inputs: list[Tensor]) -> Tensor:
        if not inputs:
            with torch.no_grad():
                _unroll(step, drives, state, recur_exactly, project_exactly)
        return torch.cat(inputs)

    recur = _product(program, *recurrence, partial(typical, recalled))
    if projection is None:
        return _unroll(step, drives, state, recur, lambda hidden: hidden)
    project = _product(program, projection, None, partial(typical, projected))
    return _unroll(step, drives, state, recur, project)


def _packed_layers(
    step: Step,
    program: Program,
    rows: Tensor,
    batch_sizes: Tensor,
    hx: Any,
    parameters: list[Tensor],
    has_biases: bool,
    layers: int,
    dropout: float,
    training: bool,
    bidirectional: bool,
) -> tuple[Tensor, ...]:
    first_states = [hx] if isinstance(hx, Tensor) else list(hx)
    orders = (1, -1) if bidirectional else (1,)
    each = len(parameters) // (layers * len(orders))
    last_states: list[State] = []
    for layer in range(layers):
        rows = functional.dropout(rows, dropout, training and layer > 0)
        sides = []
        for order in orders:
            number = len(last_states)
            w_ih, w_hh, *rest = parameters[number * each : (number + 1) * each]
            b_ih, b_hh = rest[:2] if has_biases else (None, None)
            projection = rest[-1] if len(rest) % 2 else None
            drives = _linear(program, rows, w_ih, b_ih).split(batch_sizes.tolist())[::order]
            state = [part[number] for part in first_states]
            outputs, state = _direction(step, program, drives, state, (w_hh, b_hh), projection)
            sides.append(torch.cat(outputs[::order]))
            last_states.append(state)
        rows = torch.cat(sides, -1)
    return rows, *(torch.stack(parts) for parts in zip(*last_states, strict=True))


def _layers(step: Step, program: Program, input: Tensor, *others: Any) -> tuple[Tensor, ...]:
    """Takes a packed sequence, or else a padded one and `batch_first` as the last argument."""
    if input.dim() == 2:
        return _packed_layers(step, program, input, *others)
    *rest, batch_first = others
    steps = input.transpose(0, 1) if batch_first else input
    batch_sizes = torch.full([len(steps)], steps.shape[1])
    rows, *states = _packed_layers(step, program, steps.flatten(0, 1), batch_sizes, *rest)
    outputs = rows.unflatten(0, steps.shape[:2])
    return outputs.transpose(0, 1) if batch_first else outputs, *states


_TANH_STEP, _RELU_STEP = partial(_rnn_step, torch.tanh), partial(_rnn_step, torch.relu)

REWRITES: dict[Any, Callable[..., Any]] = {
    functional.linear: _linear,
    functional.multi_head_attention_forward: _attention,
    torch.conv1d: _convolution,
    torch.conv2d: _convolution,
    torch.conv3d: _convolution,
    torch.conv_transpose1d: _transposed_convolution,
    torch.conv_transpose2d: _transposed_convolution,
    torch.conv_transpose3d: _transposed_convolution,
    torch.rnn_tanh: partial(_layers, _TANH_STEP),
    torch.rnn_relu: partial(_layers, _RELU_STEP),
    torch.gru: partial(_layers, _gru_step),
    torch.lstm: partial(_layers, _lstm_step),
    torch.rnn_tanh_cell: partial(_cell, _TANH_STEP),
    torch.rnn_relu_cell: partial(_cell, _RELU_STEP),
    torch.gru_cell: partial(_cell, _gru_step),
    torch.lstm_cell: partial(_cell, _lstm_step),
}
"""Each takes a Program, and then the arguments of the function that it stands for."""
