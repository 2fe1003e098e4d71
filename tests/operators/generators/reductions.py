import numpy as np
from case import NUMBERS, generates


@generates(
    *("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceL1", "ReduceL2"),
    *("ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp"),
)
def reduction(case):
    shape, since = case.shape(), 13 if case.op == "ReduceSum" else 18
    dtype = "f4" if "Log" in case.op or case.op == "ReduceProd" else case.choice(NUMBERS)
    if shape and dtype == "f4" and case.op != "ReduceMean" and case.chance(0.1):
        shape[case.randrange(len(shape))] = 0
    values = case.array(shape, dtype, *((0.1, 3) if case.op == "ReduceLogSum" else ()))
    if case.op == "ReduceLogSumExp" and case.chance(0.3):
        values = np.where(case.array(shape, "?"), abs(values) * 60, -np.inf).astype(dtype)
    axes = case.maybe(case.axes(len(shape), 0 if case.opset >= since else 1)) if shape else None
    noop = case.flag() if case.opset >= since else None
    attributes = {"keepdims": case.flag(), "noop_with_empty_axes": noop}
    case.add_with_lists(since, case.given(values), lists={"axes": axes}, **attributes)


@generates("ArgMax", "ArgMin")
def arg(case):
    shape = case.shape(1)
    case.add(
        case.given(case.array(shape, "i4", -3, 3).astype(case.choice(["f4", "i4"]))),
        axis=case.maybe(case.axis(len(shape))),
        keepdims=case.flag(),
        select_last_index=case.flag() if case.opset >= 12 else None,
    )


@generates("TopK")
def top_k(case):
    shape = case.shape(1)
    axis = case.maybe(case.axis(len(shape)))
    k = case.randint(1, shape[-1 if axis is None else axis])
    x = case.given(case.array(shape, "i4", -4, 4).astype("f4"))
    if case.opset < 10:
        case.add(x, k=k, axis=axis, outputs=2)
    else:
        largest = case.flag() if case.opset >= 11 else None
        case.add(x, case.constant([k], "i8"), axis=axis, largest=largest, outputs=2)


@generates("CumSum")
def cumulative_sum(case):
    shape = case.shape(1)
    axis = case.constant(case.axis(len(shape)), case.choice(["i4", "i8"]))
    case.add(
        case.data(shape, case.choice(NUMBERS)), axis, exclusive=case.flag(), reverse=case.flag()
    )


@generates("Softmax", "LogSoftmax")
def softmax(case):
    shape, bound = case.shape(2), case.choice([2, 20, 200])
    case.add(case.data(shape, "f4", -bound, bound), axis=case.maybe(case.axis(len(shape))))


@generates("LpNormalization")
def lp_normalisation(case):
    shape = case.shape(1)
    x = case.given(case.array(shape) * case.array(shape, "?"))
    case.add(x, axis=case.maybe(case.axis(len(shape))), p=case.choice([None, 1, 2]))


@generates("LRN")
def lrn(case):
    parameters = {name: case.real() for name in ("alpha", "beta", "bias")}
    case.add(case.data(case.shape(4)), size=case.choice([1, 3, 5]), **parameters)


@generates("BatchNormalization")
def batch_normalisation(case):
    shape = case.shape(2, 5)
    per_channel = case.opset >= 9 or case.chance()
    each = shape[1:2] if per_channel else shape[1:]
    inputs = case.data(shape), *(case.data(each) for _ in range(3)), case.data(each, "f4", 0.1, 2)
    spatial = None if per_channel else 0
    case.add(*inputs, epsilon=case.real(), momentum=case.real(0, 1), spatial=spatial)


@generates("InstanceNormalization", "GroupNormalization")
def group_normalisation(case):
    shape, groups = [*case.shape(2), case.randint(3, 5)], None
    if case.op == "GroupNormalization":
        case.opset = max(case.opset, 21)  # ONNX has withdrawn the version before
        groups = case.randint(1, 3)
        shape[1] *= groups
    inputs = case.data(shape), case.data(shape[1:2]), case.data(shape[1:2])
    case.tolerance = 2e-4  # a few close values have a tiny variance
    case.add(*inputs, epsilon=case.real(), num_groups=groups)


@generates("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization")
def layer_normalisation(case):
    shape = [*case.shape(0, 3), case.randint(3, 6)]
    axis = case.maybe(case.axis(len(shape)))
    each = shape[-1 if axis is None else axis :]
    inputs, outputs = [case.data(shape), case.data(case.broadcastable(each) or each)], 1
    if case.op == "LayerNormalization":
        inputs += [case.data(each)] if case.chance() else []
        outputs = case.randint(1, 3)
        case.tolerance = 2e-4  # a few close values have a tiny variance
    case.add(*inputs, axis=axis, epsilon=case.real(), stash_type=case.maybe(1), outputs=outputs)
