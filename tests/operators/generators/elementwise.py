import numpy as np
from case import ANY_TYPE, NUMBERS, code_of, generates
from onnx import TensorProto, helper


def operands(case, count, dtype, least=None, most=None):
    shape = case.shape()
    shapes = [shape] + [case.broadcastable(shape) for _ in range(count - 1)]
    case.shuffle(shapes)
    return [case.data(each, dtype, least, most) for each in shapes]


def halves(case, shape):
    """Floats with ties and zeros among them."""
    return case.given(case.array(shape, "i4", -7, 7).astype("f4") / np.float32(2))


@generates(
    "Sigmoid", "Tanh", "Softplus", "Softsign", "HardSwish", "Mish", "Erf", "Sin", "Cos", "Exp"
)
def smooth(case):
    bound = case.choice([1, 4, 30])
    case.add(case.data(case.shape(), "f4", -bound, bound))


@generates("Log", "Sqrt", "Reciprocal")
def with_a_domain(case):
    shape = case.shape()
    case.add(halves(case, shape) if case.chance(0.3) else case.data(shape, "f4", 0.01, 50))


@generates("Floor", "Ceil", "Round")
def rounding(case):
    case.add(halves(case, case.shape()) if case.chance() else case.data(case.shape()))


@generates("Abs", "Neg", "Sign", "Relu")
def signed(case):
    takes_integers = case.op != "Relu" or case.opset >= 14
    case.add(case.data(case.shape(), case.choice(["f4", "i4", "i1"]) if takes_integers else "f4"))


@generates("LeakyRelu", "ThresholdedRelu", "Elu", "Celu", "Swish", "Selu", "HardSigmoid")
def with_parameters(case):
    if case.op == "Swish" and case.opset > 24:
        case.judge_by_onnx()
    second = {"Selu": {"gamma": case.real()}, "HardSigmoid": {"beta": case.real()}}
    x = halves(case, case.shape()) if case.chance() else case.data(case.shape())
    case.add(x, alpha=case.real(), **second.get(case.op, {}))


@generates("Gelu")
def gelu(case):
    case.add(case.data(case.shape()), approximate=case.choice([None, "none", "tanh"]))


@generates("PRelu")
def prelu(case):
    shape = case.shape()
    case.add(case.data(shape), case.data(case.broadcastable(shape)))


@generates("Clip")
def clip(case):
    if case.opset < 11:
        case.add(case.data(case.shape()), min=case.real(-2, 0), max=case.real(0, 2))
        return
    dtype = case.choice([*NUMBERS, "i1", "u1"]) if case.opset >= 12 else "f4"
    bounds = [case.data([], dtype) if case.chance(0.7) else None for _ in range(2)]
    case.add(case.data(case.shape(), dtype), *bounds)


@generates("Add", "Sub", "Mul")
def arithmetic(case):
    narrow = ["i1", "u1", "i2", "u2"] if case.opset >= 14 else []
    case.add(*operands(case, 2, case.choice([*NUMBERS, *narrow])))


@generates("Div", "Mod")
def division(case):
    dtype, shape = case.choice(NUMBERS), case.shape()
    divisor = case.array(case.broadcastable(shape), dtype, 1, 6)
    divisor = np.where(case.array(divisor.shape, "?"), divisor, -divisor)
    fmod = 1 if dtype == "f4" and case.opset < 28 else case.flag()
    case.add(case.data(shape, dtype), case.given(divisor), fmod=fmod if case.op == "Mod" else None)


@generates("Pow")
def power(case):
    shape = case.shape()
    base, exponent = (case.choice(NUMBERS) if case.opset >= 12 else "f4" for _ in range(2))
    if base == "f4" and exponent == "f4" and case.chance():
        usual = case.choice([0, 0.5, 1, 2, 3, -1, -0.5])
        case.add(case.data(shape), case.constant(np.full([1] * case.randint(0, 2), usual, "f4")))
    elif base != "f4" and exponent != "f4" and case.chance():
        case.add(
            case.data(shape, base, -5, 5), case.data(case.broadcastable(shape), exponent, 0, 13)
        )
    else:
        whole = case.array(case.broadcastable(shape), "i4", -2 if base == "f4" else 0, 4)
        case.add(case.data(shape, base, -6, 6), case.given(whole.astype(exponent)))


@generates("Sum", "Mean", "Max", "Min")
def variadic(case):
    dtype = case.choice(NUMBERS) if case.op in ("Max", "Min") and case.opset >= 12 else "f4"
    count, shape = case.randint(1, 4), case.shape()
    if case.opset < 8:
        case.add(*(case.data(shape) for _ in range(count)))
    else:
        case.add(*operands(case, count, dtype))


@generates("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")
def comparison(case):
    dtype = case.choice(NUMBERS) if case.opset >= 11 else "i4" if case.op == "Equal" else "f4"
    shape = case.shape()
    sides = (case.array(each, "i4", -2, 2) for each in (shape, case.broadcastable(shape)))
    case.add(*(case.given(side.astype(dtype)) for side in sides))


@generates("And", "Or", "Xor", "Not")
def logic(case):
    case.add(*operands(case, 1 if case.op == "Not" else 2, "?"))


@generates("IsNaN", "IsInf")
def special_values(case):
    values = case.numpy.choice(np.float32([0, 1, -3e38, np.inf, -np.inf, np.nan]), case.shape())
    signs = {"detect_negative": case.flag(), "detect_positive": case.flag()}
    case.add(case.given(np.asarray(values)), **(signs if case.op == "IsInf" else {}))


@generates("Where")
def where(case):
    shape, dtype = case.shape(), case.choice([*NUMBERS, "u1"])
    case.add(*(case.data(case.broadcastable(shape), each) for each in ("?", dtype, dtype)))


@generates("OneHot")
def one_hot(case):
    shape, depth = case.shape(1, 3), case.randint(1, 5)
    indices = case.array(shape, "i8", -depth - 1 if case.opset >= 11 else 0, depth + 1)
    index, size, value = case.choice(
        [("i8", "i8", "i8"), ("f4", "i8", "i8"), ("i8", "i8", "f4"), ("f4", "f4", "f4")]
    )
    case.add(
        case.given(indices.astype(index)),
        case.constant(case.choice([depth, [depth]]), size),
        case.data([2], value),
        axis=case.maybe(case.axis(len(shape) + 1)),
    )


@generates("Cast", "CastLike")
def cast(case):
    types = [code_of(dtype) for dtype in (*ANY_TYPE, "i2", "u2", "f8")]
    types += [TensorProto.INT4, TensorProto.UINT4] * 2 if case.opset >= 21 else []
    to, source = case.choice(types), case.choice([*ANY_TYPE, "i2", "u2"])
    # A float beyond the target's range has no defined result, but an integer wraps.
    least = 0 if "UINT" in TensorProto.DataType.Name(to) else -7
    bounds = {"f4": (least, 7), "i4": (-70000, 70000), "i8": (-70000, 70000)}.get(source, ())
    x = case.data(case.shape(), source, *bounds)
    if case.op == "Cast":
        y = case.add(x, to=to)
    else:
        case.constants.append(helper.make_tensor("like", to, [1], [1]))
        moved = case.node("Transpose", "like") if case.chance() else "like"
        y = case.add(x, moved)
    # NumPy has no 4-bit arrays.
    if to in (TensorProto.INT4, TensorProto.UINT4) or case.chance():
        case.node("Cast", y, to=TensorProto.FLOAT)


@generates("CastLike")
def cast_like_a_computed_value(case):
    x, small = case.data([2, 3], "i4", -300, 300), case.data([2, 3], "u1")
    truth = case.node("Less", x, case.constant(0, "i4"))
    either = case.node("Where", truth, small, small)
    narrow = case.node("Flatten", case.node("Cast", x, to=TensorProto.INT16))
    case.add(case.node("Mul", x, x), case.choice([truth, either, narrow]))
