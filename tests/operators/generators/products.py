import numpy as np
from case import NEWEST_OPSET, generates


def factor_shapes(case, least_rank=1):
    batch, (rows, inner, columns) = case.shape(0, 2), case.integers(3, 1, 6)
    left, right = (
        case.broadcastable(batch) + [rows, inner],
        case.broadcastable(batch) + [inner, columns],
    )
    return [[inner] if least_rank == 1 and case.chance(0.15) else shape for shape in (left, right)]


@generates("MatMul")
def matmul(case):
    case.add(*map(case.data, factor_shapes(case)))


@generates("MatMul")
def over_an_empty_axis(case):
    rows, columns = case.integers(2, 1, 4)
    case.add(case.data([*case.shape(0, 1), rows, 0]), case.data([0, columns]))


@generates("MatMul")
def dense_after_flatten(case):
    shape = case.shape(3)
    axis = case.randint(1, len(shape) - 1)
    rows = case.node("Flatten", case.data(shape), axis=axis)
    case.add(rows, case.constant(case.array([int(np.prod(shape[axis:])), 3])))


def gemm_parts(case):
    rows, inner, columns = case.integers(3, 1, 6)
    turns = {"transA": case.flag(), "transB": case.flag()}
    left = [inner, rows] if turns["transA"] else [rows, inner]
    right = [columns, inner] if turns["transB"] else [inner, columns]
    return left, right, case.broadcastable([rows, columns]), turns


@generates("Gemm")
def gemm(case):
    left, right, bias, turns = gemm_parts(case)
    if case.chance(0.15):
        case.opset = NEWEST_OPSET
        case.judge_by_onnx()
        inner = left[0] if turns["transA"] else left[1]
        left, bias = case.choice([([inner], []), ([2, *left], bias)])
    bias = case.data(bias) if case.opset < 11 or case.chance() else None
    beta = case.choice([None, 0.0, -0.5])
    case.add(case.data(left), case.data(right), bias, alpha=case.real(), beta=beta, **turns)


@generates("Einsum")
def einsum(case):
    sizes = {letter: case.randint(1, 4) for letter in "abcde"}
    batch = case.shape(1, 2) if case.chance(0.3) else None
    dots = "" if batch is None else "..."
    terms = [
        "".join(case.sample(list(sizes), case.randint(1, 3))) for _ in range(case.randint(1, 3))
    ]
    equation = ", ".join(dots + term for term in terms)
    if case.chance(0.7):
        used = sorted(set("".join(terms)))
        equation += "->" + dots + "".join(case.sample(used, case.randint(0, len(used))))
    shapes = [[case.choice([1, size]) for size in batch or []] for _ in terms]
    for shape, term in zip(shapes, terms, strict=True):
        shape += [1 if case.chance(0.1) else sizes[letter] for letter in term]
    case.add(*map(case.data, shapes), equation=equation)


def attention_mask(case, scores):
    """Some of its rows hide every key."""
    shape = [case.choice([1, size]) for size in scores[case.randint(0, 2) : 2]] + scores[2:]
    if case.opset >= 24 and case.chance(0.4):
        shape[-1] = case.randint(1, shape[-1])
        if case.opset == 24:
            case.judge_by_onnx()  # onnxruntime takes a short mask only from opset 25 on
    visible = case.array(shape, "?")
    if case.chance():
        return case.given(visible)
    return case.given(np.where(visible, case.array(shape), -np.inf).astype("f4"))


@generates("Attention")
def attention(case):
    batch, groups, sharing, queries, keys, width, value_width = case.integers(7, 1, 4)
    heads, past = groups * sharing, case.choice([0, 0, 1, 3])
    attributes = {"is_causal": case.flag(), "scale": case.real(0.1, 1), "softcap": case.real(1, 4)}
    shapes = [heads, queries, width], [groups, keys, width], [groups, keys, value_width]
    if case.chance():
        inputs = [case.data([batch, *shape]) for shape in shapes]
    else:
        inputs = [case.data([batch, tokens, count * size]) for count, tokens, size in shapes]
        attributes |= {"q_num_heads": heads, "kv_num_heads": groups}
    scores = [batch, heads, queries, past + keys]
    inputs.append(attention_mask(case, scores) if case.chance(0.7) else None)
    if past:
        inputs += [case.data([batch, groups, past, size]) for size in (width, value_width)]
    if past and queries == 1 and attributes["is_causal"] and case.opset < 25:
        case.judge_by_onnx()  # onnxruntime shows a lone query all of the new keys
    if case.opset >= 25:
        attributes["left_window_size"] = case.choice([None, -1, 0, 1, 2])
        ahead = [] if attributes["is_causal"] else [1, 2]
        attributes["right_window_size"] = case.choice([None, -1, 0, *ahead])
    case.add(*inputs, outputs=3 if past else 1, **attributes)


@generates("RotaryEmbedding")
def rotary_embedding(case):
    batch, heads, tokens, pairs = case.integers(4, 1, 4)
    turned = case.maybe(case.randint(1, pairs))
    flat = case.chance()
    x = case.data([batch, tokens, heads * 2 * pairs] if flat else [batch, heads, tokens, 2 * pairs])
    positions = case.data([batch, tokens], "i8", 0, 5) if case.chance() else None
    table = [6, turned or pairs] if positions else [batch, tokens, turned or pairs]
    case.add(
        *(x, case.data(table), case.data(table), positions),
        interleaved=case.flag(),
        num_heads=heads if flat or turned else None,
        rotary_embedding_dim=turned and 2 * turned,
    )


@generates("RNN", "GRU", "LSTM")
def recurrent(case):
    steps, batch, width, hidden = case.integers(4, 1, 4)
    gates, functions, states = {"RNN": (1, 1, 1), "GRU": (3, 2, 1), "LSTM": (4, 3, 2)}[case.op]
    direction = case.choice([None, "forward", "reverse", "bidirectional"])
    directions = 2 if direction == "bidirectional" else 1
    attributes = {"hidden_size": hidden, "direction": direction}
    if case.op == "GRU":
        attributes["linear_before_reset"] = case.flag()
    x, state, lengths = [steps, batch, width], [directions, batch, hidden], None
    if case.opset >= 14 and case.chance(0.2):
        case.judge_by_onnx()  # onnxruntime has no batch-first layout
        attributes["layout"] = 1
        x, state = [batch, steps, width], [batch, directions, hidden]
    else:
        known = [
            "Sigmoid",
            "Tanh",
            "Relu",
            "Softsign",
            "Softplus",
            "HardSigmoid",
            "LeakyRelu",
            "Elu",
        ]
        attributes["activations"] = case.maybe(case.choices(known, k=functions * directions))
        attributes["clip"] = case.real(0.3, 2)
        attributes["input_forget"] = case.flag() if case.op == "LSTM" else None
        lengths = case.data([batch], "i4", 0, steps) if case.chance() else None

    def small(*shape):
        return case.data(shape, "f4", -0.7, 0.7)

    case.tolerance = 1e-4  # onnxruntime's gates use coarser approximations than its operators
    case.add(
        case.data(x),
        small(directions, gates * hidden, width),
        small(directions, gates * hidden, hidden),
        small(directions, 2 * gates * hidden) if case.chance() else None,
        lengths,
        *(small(*state) if case.chance() else None for _ in range(states)),
        small(directions, 3 * hidden) if case.op == "LSTM" and case.chance() else None,
        outputs=1 + states,
        **attributes,
    )
