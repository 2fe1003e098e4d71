"""Builds small artifacts task by task, and finds each buffer its place in SRAM.

docs/artifact.md explains the keys. Every program reads the host tensor `x`, which is VECTORS
vectors of LENGTH bytes, and stores one result for each vector in `y`.
"""

import copy
import json
import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

VECTORS = 64
LENGTH = 128
ALL_ROWS = range(LENGTH)
DEPTH = 16  # vectors in a buffer, unless an example says otherwise

# Fast arrays, narrow links and a fast host, so that the mesh is the limit even at these sizes. A
# firing takes 96 cycles, and a link needs 34 to carry a vector.
CHIP: Json = {
    "extends": "m1076",
    "clock_hz": 1e9,
    "noc": {"width": 4, "height": 2, "flit_bytes": 4, "header_bytes": 8, "buffer_flits": 16},
    "input": {"settle_cycles": 2},
    "adc": {"sample_cycles": 2, "step_cycles": 1},
    "host": {"link_bytes_per_s": 64e9, "link_latency_s": 10e-9, "memory_latency_s": 10e-9},
}


def weight(row: int, column: int) -> int:
    """An element of the one matrix that all the examples cut their blocks from."""
    return (row * 37 + column * 101 + row * column * 7) % 255 - 127


@dataclass
class Artifact:
    chip: Json = field(default_factory=lambda: copy.deepcopy(CHIP))
    tensors: dict[str, Json] = field(default_factory=dict)
    tasks: dict[str, Json] = field(default_factory=dict)
    arrays: list[Json] = field(default_factory=list)

    def tile(self, number: int) -> str:
        """The tiles are numbered row by row."""
        y, x = divmod(number, self.chip["noc"]["width"])
        return f"tile_{x}_{y}"

    def tensor(self, name: str, dtype: str, length: int, **keys: object) -> str:
        """Declares VECTORS vectors: a stream, unless `keys` gives another home."""
        self.tensors[name] = {"name": name, "type": dtype, "shape": [VECTORS, length], **keys}
        return name

    def load(self, piece: int = LENGTH) -> str:
        """Streams `x` from the host's memory, `piece` bytes to a step and to a token."""
        source = self.tensor("x", "uint8", LENGTH, home="host")
        stream = self.tensor("vectors", "uint8", LENGTH, token_elements=piece)
        self._task("load", "host", "dma", "copy", stream, piece, inputs=[self._view(source, piece)])
        return stream

    def store(self, stream: str) -> None:
        length = self._length(stream)
        result = self.tensor("y", self.tensors[stream]["type"], length, home="host")
        self._task("store", "host", "dma", "copy", result, length, inputs=[self._view(stream)])

    def map(self, name: str, tile: int, streams: list[str], expression: str) -> str:
        """Works on the SIMD unit, a token of the first stream at a time."""
        piece = self._token(streams[0])
        result = self.tensor(f"{name}_out", "uint8", self._length(streams[0]), token_elements=piece)
        keys = {"operands": [self._view(s, piece) for s in streams], "expression": [expression]}
        self._task(name, self.tile(tile), "simd", "map", result, piece, **keys)
        return result

    def group_max(self, name: str, tile: int, stream: str, group: int) -> str:
        """Replaces each vector by the largest elements among its `group` of consecutive ones."""
        result = self.tensor(f"{name}_out", "uint8", LENGTH)
        view = {"tensor": stream, "strides": [group * LENGTH, 0, 1, LENGTH]}
        keys = {"reducer": "max", "reduction": [group], "inputs": [view]}
        task = self._task(name, self.tile(tile), "simd", "reduce", result, LENGTH, **keys)
        task.update(loops=[VECTORS // group, group, LENGTH], step_loops=2)
        return result

    def product(
        self,
        name: str,
        tile: int,
        stream: str,
        result: str,
        rows: range = ALL_ROWS,
        columns: range | None = None,
        partials: tuple[str, ...] = (),
    ) -> str:
        """Multiplies by a block of the matrix on the tile's array, and adds the `partials`."""
        columns = columns or range(self._length(result))
        values = [weight(row, column) for row in rows for column in columns]
        shape = [len(rows), len(columns)]
        block = f"{name}_weights"
        self.tensors[block] = {"name": block, "type": "int8", "shape": shape, "values": values}
        self.arrays.append({"tile": self.tile(tile)})
        keys: Json = {
            "reduction": [len(rows)],
            "inputs": [{"tensor": stream, "offset": rows.start, "strides": [LENGTH, 0, 1]}],
            "regions": [{"array": len(self.arrays) - 1, "weights": block, "adc_range": 2048}],
        }
        if partials:
            keys["operands"] = [self._view(partial) for partial in partials]
            sums = ["acc", *(f"%{line}" for line in range(len(partials) - 1))]
            keys["expression"] = [f"add({total}, ${n})" for n, total in enumerate(sums)]
        task = self._task(name, self.tile(tile), "ace", "matmul", result, len(columns), **keys)
        task["output"] = {"tensor": result, "offset": columns.start, "pitch": self._length(result)}
        if len(rows) < LENGTH:
            task["buffers"][0]["window"] = [rows.start, rows.stop]
        return result

    def buffer(self, task: str, stream: str) -> Json:
        return next(b for b in self.tasks[task]["buffers"] if b["tensor"] == stream)

    def text(self) -> str:
        """The JSON file, with a line for each tensor and task."""
        self._allocate()
        head = {"format_version": 1, "chip": self.chip, "inputs": ["x"], "outputs": ["y"]}
        lists = {
            "arrays": self.arrays,
            "tasks": list(self.tasks.values()),
            "tensors": sorted(self.tensors.values(), key=lambda tensor: "values" in tensor),
        }
        parts = [f'  "{key}": {json.dumps(value)}' for key, value in head.items()]
        for key, items in lists.items():
            lines = ",\n".join(f"    {json.dumps(item)}" for item in items)
            parts.append(f'  "{key}": [\n{lines}\n  ]')
        return "{\n" + ",\n".join(parts) + "\n}\n"

    def _length(self, tensor: str) -> int:
        return self.tensors[tensor]["shape"][-1]

    def _token(self, stream: str) -> int:
        return self.tensors[stream].get("token_elements", self._length(stream))

    def _view(self, tensor: str, piece: int | None = None) -> Json:
        return {"tensor": tensor, "strides": [piece or self._length(tensor), 1]}

    def _task(
        self, name: str, node: str, engine: str, kernel: str, output: str, step: int, **keys: object
    ) -> Json:
        """Adds a task with `step` results a step, and room for DEPTH vectors of each stream."""
        per_vector = 1 if engine == "ace" else self._length(output) // step
        task: Json = {"name": name, "node": node, "engine": engine, "kernel": kernel}
        task.update(loops=[VECTORS * per_vector, step], step_loops=1, **keys, output=output)
        read = [view["tensor"] for view in task.get("inputs", []) + task.get("operands", [])]
        task["buffers"] = [
            {"tensor": stream, "tokens": DEPTH * self._length(stream) // self._token(stream)}
            for stream in read
            if "home" not in self.tensors[stream]
        ]
        if "home" not in self.tensors[output]:
            task["outbox"] = {"steps": 4 * per_vector}
        self.tasks[name] = task
        return task

    def _allocate(self) -> None:
        """Lays out each node's rings one after another, at four bytes an element."""
        used: Counter[str] = Counter()
        for task in self.tasks.values():
            rings = [(b, b["tokens"] * self._token(b["tensor"])) for b in task["buffers"]]
            if outbox := task.get("outbox"):
                step = math.prod(task["loops"][task["step_loops"] :])
                rings.append((outbox, outbox["steps"] * step))
            for ring, elements in rings:
                ring["address"] = used[task["node"]]
                used[task["node"]] += 4 * elements
