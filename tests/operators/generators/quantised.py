import numpy as np
from case import MICROSOFT, QONNX, code_of, generates
from onnx import TensorProto, helper, parser

from .products import factor_shapes, gemm_parts
from .windows import convolution, pooling

NEWEST_QUANTISING_OPSET = 27  # that onnxruntime runs


def byte_type(case):
    return case.choice(["u1", "i1"])


def grid(case, dtype, shape=(), step=0.02):
    """A scale and a zero point."""
    scale = case.array(shape, "f4", step / 2, step * 2)
    middle = 128 if dtype == "u1" else 0
    return case.constant(scale), case.constant(case.array(shape, dtype, middle - 40, middle + 40))


def levels(case, shape, dtype, grids=()):
    return case.data(shape, dtype), *grid(case, dtype, grids)


def output_grid(case, dtype, step):
    case.tolerance = 1
    return grid(case, dtype, step=step)


def granularity(case, shape):
    """The shape of a scale for the tensor, an axis or its blocks, and the attributes for it."""
    if case.opset < 13 or case.chance(0.3):
        return [], {}
    axis = case.maybe(case.axis(len(shape)))
    at = 1 if axis is None else axis
    if case.opset < 21 or case.chance():
        return [shape[at]], {"axis": axis}
    blocks, size = list(shape), case.randint(2, 3)
    blocks[at] = -(-shape[at] // size)
    return blocks, {"axis": axis, "block_size": size}


@generates("QuantizeLinear")
def quantise(case):
    case.opset = min(case.opset, NEWEST_QUANTISING_OPSET)
    shape, dtype = [*case.shape(1, 3), case.randint(4, 6)], byte_type(case)
    grids, attributes = granularity(case, shape)
    scale, zero = grid(case, dtype, grids)
    if case.chance(0.3):
        zero = None
        attributes["output_dtype"] = case.maybe(code_of(dtype)) if case.opset >= 21 else None
    case.add(case.data(shape), scale, zero, **attributes)


@generates("DequantizeLinear")
def dequantise(case):
    case.opset = min(case.opset, NEWEST_QUANTISING_OPSET)
    shape, dtype = [*case.shape(1, 3), case.randint(4, 6)], case.choice(["u1", "i1", "i4"])
    grids, attributes = granularity(case, shape)
    x, scale, zero = levels(case, shape, dtype, grids)
    case.add(x, scale, None if dtype == "i4" else case.maybe(zero), **attributes)


@generates("DequantizeLinear")
def moved_between_the_pair(case):
    """The importer makes such moves on the floats."""
    case.opset = case.randint(13, NEWEST_QUANTISING_OPSET)
    dtype = byte_type(case)
    scale, zero = grid(case, dtype)
    x = case.node("QuantizeLinear", case.data([1, 2, 4, 3]), scale, zero)
    moves = [
        lambda x: case.node("MaxPool", x, kernel_shape=[2, 2], pads=[1, 0, 0, 1]),
        lambda x: case.node("Pad", x, case.constant([0, 0, 1, 0, 0, 0, 0, 2]), case.maybe(zero)),
        lambda x: case.node("Concat", x, x, axis=1),
        lambda x: case.node("Gather", x, case.constant([1, 0, 0, 2]), axis=2),
        lambda x: case.node("Transpose", x, perm=[0, 1, 3, 2]),
    ]
    for move in case.sample(moves, case.randint(0, 3)):
        x = move(x)
    case.add(x, *(grid(case, dtype) if case.chance(0.3) else (scale, zero)))


@generates("QuantizeLinear")
def to_4_or_16_bits_and_back(case):
    case.opset = case.randint(21, NEWEST_QUANTISING_OPSET)
    shape = [*case.shape(1, 3), case.randint(4, 6)]
    grids, attributes = granularity(case, shape)
    kind = case.choice([TensorProto.INT4, TensorProto.UINT4, TensorProto.INT16, TensorProto.UINT16])
    zeros = case.array(grids, "i4", 0, 7).ravel().tolist()
    case.constants.append(helper.make_tensor("zero", kind, grids, zeros))
    scale = case.constant(np.exp2(case.array(grids, "i4", -15, -1)), "f4")
    codes = case.add(case.data(shape), scale, "zero", **attributes)
    case.node("DequantizeLinear", codes, scale, "zero", **attributes)


@generates("Quant", "IntQuant", "BipolarQuant")
def qonnx(case):
    """onnxruntime runs its formula, as a local function that the importer passes over."""
    shape, bits, signed, narrow = case.shape(1), case.randint(2, 9), *case.integers(2, 0, 1)
    least = narrow - 2 ** (bits - 1) if signed else 0
    most = 2 ** (bits - 1) - 1 if signed else 2**bits - 1 - narrow
    rounding = case.choice(["Round", "Floor", "Ceil"])
    inputs = [case.data(shape), case.data(case.broadcastable(shape), "f4", 0.02, 0.5)]
    if case.op == "BipolarQuant":
        attributes, formula = {}, "(x, scale) => (y) { sign = Sign(x)  y = Mul(sign, scale) }"
    else:
        inputs += [case.constant(case.randint(0, 1), "f4"), case.constant(bits, "f4")]
        attributes = {"signed": signed, "narrow": narrow, "rounding_mode": rounding.upper()}
        formula = f"""<signed, narrow, rounding_mode> (x, scale, zero, bits) => (y) {{
            least = Constant <value_float = {least}.0> ()
            most = Constant <value_float = {most}.0> ()
            steps = Div(x, scale)
            shifted = Add(steps, zero)
            bounded = Clip(shifted, least, most)
            codes = {rounding}(bounded)
            centred = Sub(codes, zero)
            y = Mul(centred, scale)
        }}"""
    header = f'<domain: "{QONNX}", opset_import: ["": {case.opset}]>'
    case.functions.append(parser.parse_function(f"{header} {case.op} {formula}"))
    case.add(*inputs, domain=QONNX, **attributes)


def factor_types(case):
    return case.choice([("u1", "u1"), ("u1", "i1"), ("i1", "i1")])


def weights(case, shape, dtype):
    """Seven bits, as sums of pairs of uint8 by int8 products saturate in onnxruntime on AVX2."""
    return case.data(shape, dtype, *((-64, 63) if dtype == "i1" else ()))


@generates("QLinearConv")
def qlinear_conv(case):
    x, kernel, attributes = convolution(case)
    first, second = factor_types(case)
    scale = case.constant(case.array(case.choice([[], kernel[:1]]), "f4", 0.01, 0.04))
    zero = case.constant(120 if second == "u1" else 0, second)
    inputs = *levels(case, x, first), weights(case, kernel, second), scale, zero
    bias = case.data(kernel[:1], "i4", -4000, 4000) if case.chance() else None
    case.add(*inputs, *output_grid(case, first, 0.1), bias, **attributes)


def column_grids(case, right):
    """One for the tensor, for each column, or for each column of each matrix."""
    return case.choice([[], right[-1:] if len(right) == 2 else [*right[:-2], 1, right[-1]]])


@generates("QLinearMatMul")
def qlinear_matmul(case):
    (left, right), (first, second) = factor_shapes(case, 2), factor_types(case)
    second_factor = weights(case, right, second), *grid(case, second, column_grids(case, right))
    case.add(*levels(case, left, first), *second_factor, *output_grid(case, first, 0.1))


@generates("MatMulInteger")
def matmul_integer(case):
    (left, right), (first, second) = factor_shapes(case, 2), factor_types(case)
    rows = []
    if case.chance(0.3):
        case.judge_by_onnx()  # onnxruntime has no zero point for each row
        rows = [*left[:-1], 1]
    zeros = case.data(rows, first), case.data(column_grids(case, right), second)
    factors = case.data(left, first), weights(case, right, second)
    case.add(*factors, *(zero if case.chance(0.8) else None for zero in zeros))


@generates("ConvInteger")
def conv_integer(case):
    x, kernel, attributes = convolution(case)
    zeros = (case.data([], "u1") if case.chance(0.7) else None for _ in range(2))
    case.add(case.data(x, "u1"), case.data(kernel, "u1"), *zeros, **attributes)


@generates("DynamicQuantizeLinear")
def dynamic_quantise(case):
    """The importer does not round, so the values are such that onnxruntime need not either."""
    shape = [*case.shape(1, 2), case.randint(2, 6)]
    steps = case.array(shape, "i4", 0, 255)
    steps.flat[:2] = 0, 255
    x = (steps - case.randint(0, 255)).astype("f4") / 64
    rounded, scale, zero = case.add(case.given(x), outputs=3)
    matrix = case.constant(case.array([shape[-1], 3], "i1", -64, 63))
    sums = case.node("MatMulInteger", rounded, matrix, zero)
    case.node("Mul", case.node("Cast", sums, to=code_of("f4")), scale)


@generates("DynamicQuantizeLSTM")
def dynamic_lstm(case):
    steps, batch, width, hidden = case.integers(4, 1, 4)
    direction = case.choice(["forward", "reverse", "bidirectional"])
    directions = 2 if direction == "bidirectional" else 1
    grids = case.choice([[directions], [directions, 4 * hidden]])
    matrices = [
        case.array([directions, rows, 4 * hidden], "i1", -64, 63) for rows in (width, hidden)
    ]
    scales = [case.array(grids, "f4", 0.005, 0.01) for _ in matrices]
    zero = case.constant(np.zeros(grids, "i1"))
    case.tolerance = 0.04  # onnxruntime rounds the activations to 8 bits, and the importer does not
    case.add(
        case.data([steps, batch, width], "f4", -1, 1),
        *map(case.constant, matrices),
        case.data([directions, 8 * hidden]) if case.chance() else None,
        *[None] * 4,
        *(case.constant(scales[0]), zero, case.constant(scales[1]), zero),
        domain=MICROSOFT,
        outputs=3,
        hidden_size=hidden,
        direction=direction,
    )


@generates("QGemm")
def qgemm(case):
    left, right, bias, turns = gemm_parts(case)
    first, second = factor_types(case)
    columns = case.choice([[], [right[0 if turns["transB"] else 1]]])
    case.add(
        *levels(case, left, first),
        *(weights(case, right, second), *grid(case, second, columns)),
        case.data(bias, "i4", -4000, 4000) if case.chance() else None,
        *(output_grid(case, first, 0.1) if case.chance() else ()),
        domain=MICROSOFT,
        alpha=case.real(),
        **turns,
    )


@generates("QLinearAdd", "QLinearMul")
def qlinear_arithmetic(case):
    shape, dtype = case.shape(1), byte_type(case)
    inputs = *levels(case, shape, dtype), *levels(case, case.broadcastable(shape), dtype)
    case.add(*inputs, *output_grid(case, dtype, 0.05), domain=MICROSOFT)


@generates("QLinearLeakyRelu", "QLinearSigmoid")
def qlinear_activation(case):
    dtype = byte_type(case)
    x, scale, zero = levels(case, case.shape(1), dtype)
    alpha = case.real() if case.op == "QLinearLeakyRelu" else None
    case.add(
        x, scale, case.maybe(zero), *output_grid(case, dtype, 0.01), domain=MICROSOFT, alpha=alpha
    )


@generates("QLinearSoftmax")
def qlinear_softmax(case):
    shape, dtype = case.shape(2), byte_type(case)
    case.tolerance = 1
    output = case.constant(1 / 256, "f4"), case.constant(np.iinfo(dtype).min, dtype)
    attributes = {"opset": case.choice([1, 11, 13, 17]), "axis": case.maybe(case.axis(len(shape)))}
    case.add(*levels(case, shape, dtype), *output, domain=MICROSOFT, **attributes)


@generates("QLinearConcat")
def qlinear_concat(case):
    shape, dtype = case.shape(1), byte_type(case)
    parts = [name for _ in range(case.randint(1, 3)) for name in levels(case, shape, dtype)]
    case.add(*output_grid(case, dtype, 0.02), *parts, domain=MICROSOFT, axis=case.axis(len(shape)))


@generates("QLinearWhere")
def qlinear_where(case):
    shape, dtype = case.shape(1), byte_type(case)
    sides = *levels(case, shape, dtype), *levels(case, case.broadcastable(shape), dtype)
    case.add(case.data(shape, "?"), *sides, *output_grid(case, dtype, 0.02), domain=MICROSOFT)


@generates("QLinearAveragePool", "QLinearGlobalAveragePool")
def qlinear_pool(case):
    sizes, attributes = pooling(case, False)
    attributes = {} if "Global" in case.op else attributes | {"count_include_pad": case.flag()}
    dtype, last, (batch, channels) = byte_type(case), case.flag(), case.integers(2, 1, 3)
    shape = [batch, *sizes, channels] if last else [batch, channels, *sizes]
    inputs = *levels(case, shape, dtype), *output_grid(case, dtype, 0.02)
    case.add(*inputs, domain=MICROSOFT, channels_last=last, **attributes)
