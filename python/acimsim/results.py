"""What the commands return. All of it is read from the files that the program writes."""

from __future__ import annotations

import contextlib
import csv
import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from acimsim._options import FileName
from acimsim.errors import InputError

if TYPE_CHECKING:
    import pandas


class Record(dict[str, Any]):
    """A dictionary whose keys are attributes too."""

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(f"there is no '{key}', only {', '.join(self)}")
        return self[key]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


def parse_json(text: str) -> Any:
    return json.loads(text, object_pairs_hook=Record)


def _read(file: Path) -> str:
    try:
        with file.open(encoding="utf-8", newline="") as stream:
            return stream.read()
    except OSError as error:
        raise InputError(f"cannot read '{file}': {error.strerror}") from error


class Result:
    """One run. Every key of result.json is an attribute: summary, layers, counters and so on.

    `output` is the model's first output, and `outputs` has all of them by name. What an engine
    cannot know is absent. `str(result)` is the summary that the program prints.
    """

    def __init__(self, folder: FileName, text: str = "") -> None:
        """Reads the `out` folder of a run into memory."""
        self.json = _read(Path(folder, "result.json"))
        self.text = text
        self.outputs: dict[str, NDArray[Any]] = {
            output.tensor: np.load(Path(folder, output.file))
            for output in self.data.get("outputs", [])
        }

    @cached_property
    def data(self) -> Record:
        return parse_json(self.json)

    @property
    def summary(self) -> Record:
        return self.data["summary"]

    @property
    def output(self) -> NDArray[Any]:
        if not self.outputs:
            raise InputError("this result has no values; run the cycle or functional engine")
        return next(iter(self.outputs.values()))

    def frame(self, table: str = "layers") -> pandas.DataFrame:
        """A part of the result, such as "layers", "counters" or "experiments.over"."""
        import pandas

        part: Any = self.data
        for key in table.split("."):
            if not isinstance(part, dict) or key not in part:
                raise InputError(f"this result has no table '{table}'")
            part = part[key]
        if isinstance(part, dict):
            return pandas.Series(dict(part), name="value").rename_axis("name").to_frame()
        return pandas.json_normalize(part)

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or key == "json":  # asked for while unpickling
            raise AttributeError(key)
        return getattr(self.data, key)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.data]

    def __repr__(self) -> str:
        return f"<acimsim.Result: {self.engine} engine, {self.summary.get('samples')} samples>"

    def __str__(self) -> str:
        return self.text or repr(self)


class Sweep:
    """A sweep's table. `str(sweep)` is the summary that the program prints."""

    def __init__(self, folder: FileName, text: str = "") -> None:
        """Reads the `out` folder of a sweep."""
        self.folder = Path(folder).absolute()
        self.text = text
        self._numbering = _numbering_of(self.folder)
        lines = _read(self.folder / "points.csv").splitlines(keepends=True)
        self.points = [
            Record({key: _parse_cell(key, cell) for key, cell in row.items()})
            for row in csv.DictReader(lines)
        ]

    @property
    def front(self) -> list[Record]:
        return [point for point in self.points if point.pareto]

    def result(self, point: int) -> Result:
        if _numbering_of(self.folder) != self._numbering:
            raise InputError(f"'{self.folder}' holds other points now; read it again with Sweep()")
        return Result(self.folder / "points" / f"{point:05}")

    def frame(self) -> pandas.DataFrame:
        import pandas

        return pandas.DataFrame(list(map(dict, self.points))).set_index("point")

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<acimsim.Sweep: {len(self.points)} points in {self.folder}>"

    def __str__(self) -> str:
        return self.text or repr(self)


def _numbering_of(folder: Path) -> str | None:
    """Changes when a later sweep gives the points other numbers or results."""
    file = folder / "sweep.json"
    return parse_json(_read(file)).get("identity") if file.exists() else None


def _parse_cell(column: str, cell: str) -> Any:
    if not cell:
        return None
    if column not in ("model", "reason"):
        if cell in ("true", "false"):
            return cell == "true"
        for number in (int, float):
            with contextlib.suppress(ValueError):
                return number(cell)
    guarded = cell.startswith(("'=", "'+", "'-", "'@"))  # against spreadsheets
    return cell[1:] if guarded else cell


@dataclass(frozen=True)
class Artifact:
    """A compiled model, which `run` and `sweep` take. `str(artifact)` describes its mapping."""

    path: Path
    text: str = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Diff:
    """The verdict of `diff`. It is true if the results differ."""

    differs: bool
    text: str = field(repr=False)

    def __bool__(self) -> bool:
        return self.differs

    def __str__(self) -> str:
        return self.text
