from case import generates
from onnx import TensorProto, helper, numpy_helper, parser


def subgraph(text, **constants):
    graph = parser.parse_graph(text)
    graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in constants.items())
    return graph


@generates("If")
def branches(case):
    """A branch's constant may have the name of a value outside, which is read again later."""
    case.opset = max(case.opset, 11)
    shape = case.shape()
    x, outer = case.data(shape), case.constant(case.array(shape))

    def branch(op):
        own = case.choice([outer, "own"])
        return subgraph(f"g () => (y) {{ y = {op}({x}, {own}) }}", **{own: case.array(shape)})

    y = case.add(case.constant(case.chance()), then_branch=branch("Add"), else_branch=branch("Sub"))
    case.node("Mul", y, outer)


@generates("Loop")
def loop(case):
    """Two carried values change places, and the body's inputs may hide values outside."""
    case.opset = max(case.opset, 11)
    shape, turns = case.shape(), case.randint(1, 4)
    first, second, gain = (case.data(shape) for _ in range(3))
    a, b = case.choice([("a", "b"), (second, first)])
    count = case.maybe(turns)
    stops = count is None or case.chance()
    body = subgraph(
        f"""g (int64 turn, bool go, float {a}, float {b}) => (more, c, d, scan) {{
            more = Less(turn, last)
            number = Cast <to = 1> (turn)
            scaled = Mul({a}, {gain})
            c = Identity({b})
            d = Add(scaled, number)
            scan = Sub(d, {b})
        }}""",
        last=case.array([], "i8", 0, 3) if stops else case.array([], "i8", 9, 9),
    )
    for value in body.input[2:]:
        value.CopyFrom(helper.make_tensor_value_info(value.name, TensorProto.FLOAT, shape))
    condition = case.constant(True) if count is None or case.chance() else None
    results = case.add(case.constant(count, "i8"), condition, first, second, body=body, outputs=3)
    case.outputs = [*results, case.node("Add", first, results[0])]


@generates("SplitToSequence", "SequenceConstruct", "SequenceAt", "ConcatFromSequence")
def sequences(case):
    shape = case.shape(2)
    axis = case.axis(len(shape))
    if case.op == "SequenceConstruct" or (case.op != "SplitToSequence" and case.chance()):
        count = case.randint(1, 3)
        parts, alike = (
            case.node("SequenceConstruct", *(case.data(shape) for _ in range(count))),
            True,
        )
    else:
        sizes = case.choice([None, case.randint(1, 3), [1, *case.integers(2, 0, 3)]])
        if isinstance(sizes, list):
            shape[axis] = sum(sizes)
        count = 3 if isinstance(sizes, list) else -(-shape[axis] // (sizes or 1))
        alike = sizes is None
        keeps = case.flag() if alike else None
        split = case.constant(sizes, "i8")
        parts = case.node("SplitToSequence", case.data(shape), split, axis=axis, keepdims=keeps)
    if case.opset >= 14 and case.chance():
        parts = case.node("Identity", parts)
    if case.op == "SequenceAt" or (case.op != "ConcatFromSequence" and case.chance()):
        case.node("SequenceAt", parts, case.constant(case.randrange(-count, count), "i8"))
    elif alike:
        case.node("ConcatFromSequence", parts, axis=case.choice([0, -1]), new_axis=case.flag())
    else:
        case.node("ConcatFromSequence", parts, axis=axis)


def function(case, name, text, defaults=(), overload=None):
    made = parser.parse_function(
        f'<domain: "local", opset_import: ["": {case.opset}, "local": 1]> {name} {text}'
    )
    made.attribute_proto.extend(defaults)
    made.overload = overload or ""
    case.functions.append(made)


@generates("LeakyRelu")
def in_local_functions(case):
    """Nested calls, with attributes passed on or left to defaults, and optional inputs."""
    case.opset = max(case.opset, 13)
    default = case.maybe(helper.make_attribute("slope", case.uniform(0.1, 1)))
    text = "(x, low) => (y) { v1 = LeakyRelu <alpha: float = @slope> (x)  y = Clip(v1, low) }"
    function(case, "Inner", text if default else "<slope> " + text, [default] if default else [])
    function(
        case,
        "Outer",
        """<gain> (x, low) => (y, z) {
            v1 = local.Inner <slope: float = @gain> (x, low)
            v2 = local.Inner (v1)
            z = local.Inner (x)
            y = Add(v2, v1)
        }""",
    )
    x = case.add(case.data(case.shape()))
    for _ in range(2):
        low = case.constant(case.real(-1, 0), "f4")
        x, other = case.node("Outer", x, low, domain="local", gain=case.real(), outputs=2)
    case.outputs = [x, other]


@generates("Sub")
def in_overloaded_functions(case):
    case.judge_by_onnx()  # onnxruntime takes one function for all the overloads
    case.opset = max(case.opset, 13)
    overloads = {None: "Sin", "second": "Cos", "third": "Tanh"}
    for overload, op in overloads.items():
        function(case, "Wave", f"(x) => (y) {{ y = {op}(x) }}", overload=overload)
    x = case.data(case.shape())
    sides = case.sample(list(overloads), 2)
    case.add(*(case.node("Wave", x, domain="local", overload=overload) for overload in sides))
