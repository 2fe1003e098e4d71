"""A random model of one operator, and the means to draw its parts."""

import functools
import random
from collections import defaultdict

import numpy as np
import onnx
from onnx import helper, numpy_helper

OLDEST_OPSET, NEWEST_OPSET = 7, 29
NEWEST_ONNXRUNTIME_OPSET = 28
MICROSOFT, ML, QONNX = "com.microsoft", "ai.onnx.ml", "qonnx.custom_op.general"
LONGEST = 2**63 - 1
NUMBERS = "f4", "f4", "i4", "i8"
ANY_TYPE = *NUMBERS, "u1", "i1", "?"

GENERATORS = defaultdict(list)
"""For each operator, the functions that fill a Case with it."""


def generates(*operators):
    def register(generator):
        for operator in operators:
            GENERATORS[operator].append(generator)
        return generator

    return register


SCHEMAS = onnx.defs.get_all_schemas_with_history()


@functools.cache
def opsets_by_version(operator):
    """The opsets of each version of an operator, so that each version is drawn as often."""
    versions = {
        max(schema.since_version, OLDEST_OPSET)
        for schema in SCHEMAS
        if schema.name == operator and schema.domain == ""
    }
    starts = sorted(version for version in versions if version <= NEWEST_ONNXRUNTIME_OPSET) or [13]
    return list(map(range, starts, [*starts[1:], NEWEST_ONNXRUNTIME_OPSET + 1]))


def code_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Case(random.Random):
    """Nodes are added in order. Unless `outputs` is set, the last one's are the model's."""

    def __init__(self, operator, seed):
        super().__init__(f"{operator} {seed}")
        self.op = operator
        self.numpy = np.random.default_rng(self.getrandbits(64))
        self.nodes, self.constants, self.functions, self.feeds = [], [], [], {}
        self.outputs = None
        self.tolerance = 2e-5
        self.beyond_onnxruntime = False
        self._names = 0
        self._only_constants = self.chance(0.15)
        self.opset = self.choice(self.choice(opsets_by_version(operator)))

    def judge_by_onnx(self):
        """For what onnxruntime lacks or gets wrong: ONNX's reference implementation judges."""
        self.beyond_onnxruntime = True

    def chance(self, probability=0.5):
        return self.random() < probability

    def maybe(self, value):
        return value if self.chance() else None

    def flag(self):
        return self.choice([None, 0, 1])

    def real(self, least=0.1, most=2.0):
        return self.maybe(self.uniform(least, most))

    def integers(self, count, least, most):
        return [self.randint(least, most) for _ in range(count)]

    def shape(self, least_rank=0, most_rank=4):
        return self.integers(self.randint(least_rank, most_rank), 1, 5)

    def broadcastable(self, shape):
        return [self.choice([1, size, size]) for size in shape[self.randint(0, len(shape)) :]]

    def spelt(self, axis, rank):
        """From opset 11 on, an axis may count from the end."""
        return axis - rank if self.opset >= 11 and self.chance() else axis

    def axis(self, rank):
        return self.spelt(self.randrange(rank), rank)

    def axes(self, rank, least=1):
        chosen = self.sample(range(rank), self.randint(least, rank))
        return [self.spelt(axis, rank) for axis in chosen]

    def array(self, shape, dtype="f4", least=None, most=None):
        dtype = np.dtype(dtype)
        if dtype.kind == "b":
            return np.asarray(self.numpy.random(shape) < 0.5)
        if dtype.kind == "f":
            normal = least is None
            values = (
                self.numpy.normal(0, 1.5, shape)
                if normal
                else self.numpy.uniform(least, most, shape)
            )
            return np.asarray(values, dtype)
        if least is None:
            limits = np.iinfo(dtype)
            least, most = (limits.min, limits.max) if dtype.itemsize <= 2 else (-20, 20)
        return np.asarray(self.numpy.integers(least, most + 1, shape), dtype)

    def name(self):
        self._names += 1
        return f"v{self._names}"

    def constant(self, values, dtype=None):
        if values is None:
            return ""
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), self.name()))
        return self.constants[-1].name

    def input(self, values):
        name = self.name()
        self.feeds[name] = np.array(values, order="C")
        return name

    def given(self, values):
        """As a constant or an input, and at times as a view of one that is stored otherwise."""
        if values.ndim >= 2 and self.chance(0.3):
            order = self.sample(range(values.ndim), values.ndim)
            stored = self.given(values.transpose(order))
            return self.node("Transpose", stored, perm=np.argsort(order).tolist())
        if values.ndim and values.size and self.opset >= 10 and self.chance(0.15):
            axis, step = self.randrange(values.ndim), self.choice([-1, -2, 2])
            spread = values.repeat(abs(step), axis)
            stored = self.given(np.flip(spread, axis) if step < 0 else spread)
            bounds = (-1, -LONGEST) if step < 0 else (1, LONGEST)
            return self.node("Slice", stored, *(self.constant([n]) for n in (*bounds, axis, step)))
        is_constant = self._only_constants or self.chance(0.25)
        return self.constant(values) if is_constant else self.input(values)

    def data(self, shape, dtype="f4", least=None, most=None):
        """At times it only repeats along an axis, which the importer keeps as a stride of 0."""
        if len(shape) >= 2 and all(shape) and self.opset >= 8 and self.chance(0.1):
            fewer = list(shape)
            fewer[self.randrange(len(shape) - 1)] = 1
            stored = self.data(fewer, dtype, least, most)
            return self.node("Expand", stored, self.constant(shape, "i8"))
        return self.given(self.array(shape, dtype, least, most))

    def node(self, op, *inputs, outputs=1, **attributes):
        """An input or attribute that is None is left out. `outputs` may list which are wanted."""
        wanted = [True] * outputs if isinstance(outputs, int) else outputs
        names = [self.name() if is_wanted else "" for is_wanted in wanted]
        inputs = [name or "" for name in inputs]
        while inputs and not inputs[-1]:
            inputs.pop()
        self.nodes.append(helper.make_node(op, inputs, names, **attributes))
        return names[0] if outputs == 1 else names

    def add(self, *inputs, **attributes):
        """A node of the operator under test."""
        return self.node(self.op, *inputs, **attributes)

    def add_with_lists(self, since, *inputs, lists, **attributes):
        """The lists are attributes before opset `since`, and inputs from then on."""
        if self.opset < since:
            return self.add(*inputs, **lists, **attributes)
        return self.add(*inputs, *(self.constant(v, "i8") for v in lists.values()), **attributes)

    def factors(self, number, count):
        shape = [1] * count
        for factor in 2, 3, 5:
            while number % factor == 0:
                number //= factor
                shape[self.randrange(count)] *= factor
        shape[0] *= number
        return shape

    def model(self):
        inputs = [
            helper.make_tensor_value_info(name, code_of(values.dtype), values.shape)
            for name, values in self.feeds.items()
        ]
        names = [name for name in self.outputs or self.nodes[-1].output if name]
        outputs = [onnx.ValueInfoProto(name=name) for name in names]
        graph = helper.make_graph(self.nodes, "case", inputs, outputs, self.constants)
        versions = {"": self.opset, MICROSOFT: 1, ML: 1, QONNX: 1, "local": 1}
        opsets = [helper.make_opsetid(*entry) for entry in versions.items()]
        return helper.make_model(
            graph, opset_imports=opsets, functions=self.functions, ir_version=10
        )
