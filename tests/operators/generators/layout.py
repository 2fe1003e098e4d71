import math

import numpy as np
from case import ANY_TYPE, LONGEST, NUMBERS, generates
from onnx import numpy_helper


def anything(case, shape):
    return case.data(shape, case.choice(ANY_TYPE) if case.opset >= 13 else "f4")


@generates("Identity", "Size")
def plain(case):
    case.add(anything(case, case.shape()))


@generates("Shape")
def shape_of(case):
    bounds = {name: case.maybe(case.randint(-6, 6)) for name in ("start", "end")}
    case.add(anything(case, case.shape()), **(bounds if case.opset >= 15 else {}))


@generates("Dropout")
def dropout(case):
    x = case.data(case.shape())
    if case.opset < 12:
        case.add(x, ratio=case.real(0, 0.9))
    else:
        ratio, training = case.constant(case.real(0, 0.9), "f4"), case.constant(case.maybe(False))
        case.add(x, ratio, training, outputs=case.randint(1, 2), seed=case.maybe(3))


@generates("Reshape")
def reshape(case):
    shape = case.shape()
    target = case.factors(math.prod(shape), case.randint(1, 4))
    allow_zero = case.flag() if case.opset >= 14 else None
    for axis, size in enumerate(target[: len(shape)]):
        if size == shape[axis] and not allow_zero and case.chance():
            target[axis] = 0
    if case.chance():
        target[case.randrange(len(target))] = -1
    case.add(anything(case, shape), case.constant(target, "i8"), allowzero=allow_zero)


@generates("Flatten")
def flatten(case):
    shape = case.shape(1)
    case.add(anything(case, shape), axis=case.choice([None, len(shape), case.axis(len(shape))]))


@generates("Transpose")
def transpose(case):
    shape = case.shape(1, 5)
    case.add(anything(case, shape), perm=case.maybe(case.sample(range(len(shape)), len(shape))))


@generates("Squeeze")
def squeeze(case):
    shape = case.shape(1)
    axes = case.axes(len(shape))
    for axis in axes:
        shape[axis] = 1
    case.add_with_lists(13, anything(case, shape), lists={"axes": case.maybe(axes)})


@generates("Unsqueeze")
def unsqueeze(case):
    rank = case.randint(1, 5)
    axes = case.axes(rank)
    x = anything(case, case.integers(rank - len(axes), 1, 4))
    case.add_with_lists(13, x, lists={"axes": axes})


@generates("Slice")
def slices(case):
    shape = case.shape(1)
    axes = case.maybe(case.axes(len(shape)))
    count = len(axes or shape)
    steps = case.maybe([case.choice([1, 2, 3, -1, -2, 9]) for _ in range(count)])
    steps = steps if case.opset >= 10 else None
    starts, ends = [], []
    for step in steps or [1] * count:
        first, last = (0, LONGEST) if step > 0 else (LONGEST, -LONGEST)
        starts.append(case.choice([first, case.randint(-6, 6)]))
        ends.append(case.choice([last, case.randint(-6, 6)]))
    lists = {"starts": starts, "ends": ends, "axes": axes, "steps": steps}
    case.add_with_lists(10, anything(case, shape), lists=lists)


@generates("Split")
def split(case):
    shape, parts = case.shape(1), case.randint(1, 4)
    axis = case.maybe(case.axis(len(shape)))
    sizes, each = (
        case.maybe([case.randint(1, 3), *case.integers(parts - 1, 0, 3)]),
        case.randint(2, 3),
    )
    counts = sizes is None and case.opset >= 18
    shape[axis or 0] = sum(sizes) if sizes else parts * each - (counts and case.chance())
    attributes = {"axis": axis, "num_outputs": parts if counts else None}
    case.add_with_lists(
        13, anything(case, shape), lists={"split": sizes}, outputs=parts, **attributes
    )


@generates("Expand")
def expand(case):
    shape = case.shape()
    case.add(
        anything(case, case.broadcastable(shape)), case.constant(case.broadcastable(shape), "i8")
    )


@generates("Concat")
def concat(case):
    shape, dtype = case.shape(1), case.choice(ANY_TYPE)
    axis, parts = case.axis(len(shape)), []
    for size in case.integers(case.randint(1, 4), 0, 3):
        shape[axis] = size
        parts.append(case.data(shape, dtype))
    case.add(*parts, axis=axis)


@generates("Tile")
def tile(case):
    shape = case.shape(1)
    counts = [case.choice([0, 1, 1, 1, 2, 2, 2, 3]) for _ in shape]
    case.add(anything(case, shape), case.constant(counts, "i8"))


@generates("Pad")
def pad(case):
    shape = case.shape(1)
    mode = case.choice(
        [None, "constant", "reflect", "edge", *(["wrap"] if case.opset >= 19 else [])]
    )
    axes = case.maybe(case.axes(len(shape))) if case.opset >= 18 else None
    befores, afters = [], []
    for axis in axes or range(len(shape)):
        crop = case.randint(0, shape[axis] - 1) if case.chance(0.2) else 0
        most = shape[axis] - crop - 1 if mode == "reflect" else 4
        ends = [-crop or case.randint(0, most), case.randint(0, most)]
        case.shuffle(ends)
        befores.append(ends[0])
        afters.append(ends[1])
    if case.opset < 11:
        case.add(case.data(shape), pads=befores + afters, mode=mode, value=case.real())
        return
    dtype = case.choice([*NUMBERS, "u1", "i1"])
    fill = case.constant(case.maybe(case.array([], dtype)))
    pads = case.constant(befores + afters, "i8")
    case.add(case.data(shape, dtype), pads, fill, case.constant(axes, "i8"), mode=mode)


@generates("Trilu")
def trilu(case):
    diagonal = case.constant(case.maybe(case.randint(-6, 6)), "i8")
    case.add(case.data(case.shape(2), case.choice(["f4", "i8"])), diagonal, upper=case.flag())


@generates("DepthToSpace", "SpaceToDepth")
def blocks(case):
    block, (batch, channels, height, width) = case.randint(1, 3), case.integers(4, 1, 3)
    if case.op == "DepthToSpace":
        shape, modes_since = [batch, channels * block * block, height, width], 11
    else:
        shape, modes_since = [batch, channels, height * block, width * block], 28
    mode = case.choice([None, "DCR", "CRD"]) if case.opset >= modes_since else None
    case.add(case.data(shape), blocksize=block, mode=mode)


def indices_into(case, extent, shape, dtype="i8"):
    return case.array(shape, dtype, -extent if case.opset >= 11 else 0, extent - 1)


@generates("Gather")
def gather(case):
    shape = case.shape(1)
    axis = case.maybe(case.axis(len(shape)))
    indices = indices_into(case, shape[axis or 0], case.shape(0, 2), case.choice(["i4", "i8"]))
    case.add(anything(case, shape), case.given(indices), axis=axis)


@generates("GatherElements")
def gather_elements(case):
    shape = case.shape(1)
    axis = case.maybe(case.axis(len(shape)))
    picked = [case.randint(1, size) for size in shape]
    picked[axis or 0] = case.randint(1, 6)
    indices = indices_into(case, shape[axis or 0], picked, case.choice(["i4", "i8"]))
    case.add(anything(case, shape), case.given(indices), axis=axis)


@generates("GatherND")
def gather_nd(case):
    shape, rows = case.shape(1), case.shape(0, 2)
    indices = [indices_into(case, size, rows) for size in shape[: case.randint(1, len(shape))]]
    batch_dims = case.maybe(0) if case.opset >= 12 else None
    case.add(anything(case, shape), case.given(np.stack(indices, -1)), batch_dims=batch_dims)


@generates("ScatterND")
def scatter_nd(case):
    shape, dtype = case.shape(1), case.choice(NUMBERS)
    indexed = shape[: case.randint(1, len(shape))]
    rows = case.sample(range(math.prod(indexed)), case.randint(1, math.prod(indexed)))
    layout = case.factors(len(rows), case.randint(1, 2))
    indices = np.stack(np.unravel_index(rows, indexed), -1).reshape(*layout, -1)
    indices -= case.array(indices.shape, "?") * np.array(indexed)
    updates = case.data(layout + shape[len(indexed) :], dtype)
    reduction = case.maybe("none") if case.opset >= 16 else None
    case.add(case.data(shape, dtype), case.constant(indices), updates, reduction=reduction)


@generates("Constant")
def constant(case):
    dtype = case.choice([*ANY_TYPE, "i2", "u2", "f2", "f8"]) if case.opset >= 9 else "f4"
    forms = {"value": numpy_helper.from_array(case.array(case.shape(), dtype))}
    if case.opset >= 12 and case.chance():
        forms = {
            "value_int": -3,
            "value_ints": [2**40, 5],
            "value_float": 0.3,
            "value_floats": [1.5],
        }
    case.add(**dict([case.choice(list(forms.items()))]))


@generates("ConstantOfShape")
def constant_of_shape(case):
    value = numpy_helper.from_array(case.array([1], case.choice(ANY_TYPE)))
    case.add(case.constant(case.integers(case.randint(0, 3), 0, 4), "i8"), value=case.maybe(value))


@generates("Range")
def ranges(case):
    dtype = case.choice(NUMBERS)
    step = case.array([], dtype, 1, 4) * case.choice([1, -1])
    case.add(*(case.constant(value, dtype) for value in (*case.array([2], dtype, -20, 20), step)))
