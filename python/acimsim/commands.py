"""The program's commands. Keyword arguments become its options, as docs/python.md describes."""

import shutil
from pathlib import Path
from typing import Any, overload

from acimsim import _core
from acimsim._options import FileName, Stage, spell, staging
from acimsim._program import execute
from acimsim.errors import InputError
from acimsim.results import Artifact, Diff, Record, Result, parse_json

SHARE = Path(__file__).parent / "share"
"""Holds configs/ (chips, devices, sweeps and schemas) and models/."""


def demo() -> dict[str, Any]:
    """The bundled network's files, as the arguments model, inputs, labels and calib."""
    folder = SHARE / "models" / "fashion_cnn"
    data = {name: folder / f"{name}.npy" for name in ("inputs", "labels", "calib")}
    return {"model": folder / "model.onnx", **data}


def command(*words: Any, **options: Any) -> str:
    """Runs any command, such as `command("run", help=True)`, and returns what it prints."""
    with staging() as stage:
        return execute([*map(spell, words), *stage.words(options)]).text


def compile(model: Any, output: FileName, **options: Any) -> Artifact:
    """Maps a model onto a chip, and writes the artifact `output`, which ends in .json.

    `model` is an ONNX file, a ModelProto or a PyTorch module. The usual options are `calib`,
    `chip` and `set`.
    """
    with staging() as stage:
        words = stage.line("compile", model, options | {"output": output})
        return Artifact(Path(output).absolute(), execute(words).text)


def run(model: Any, inputs: Any = None, *, out: FileName | None = None, **options: Any) -> Result:
    """Simulates a model or an artifact. With `out`, the result's files are kept in that folder.

    The usual options are `labels`, `calib`, `engine`, `chip`, `set`, `samples` and `seed`. Data
    are arrays or files; for several inputs, give a list or a dictionary by name.
    """
    return _simulate("run", model, out, options | {"inputs": inputs})


def generate(model: Any, *, out: FileName | None = None, **options: Any) -> Result:
    """Runs a language model, or a .json file with its shape, token by token.

    The usual options are `prompt`, `tokens`, `calib`, `engine`, `chip` and `set`. The tokens and
    their times are in the result's `generation`.
    """
    return _simulate("generate", model, out, options)


def _simulate(name: str, model: Any, out: FileName | None, options: dict[str, Any]) -> Result:
    with staging() as stage:
        folder = stage.folder / "out" if out is None else out
        words = stage.line(name, model, options | {"out": folder})
        return Result(folder, execute(words).text)


def _place(source: Result | FileName, stage: Stage, name: str) -> str:
    if not isinstance(source, Result):
        return spell(source)
    folder = stage.folder / name
    folder.mkdir()
    (folder / "result.json").write_text(source.json, encoding="utf-8")
    return str(folder)


def diff(old: Result | FileName, new: Result | FileName, **options: Any) -> Diff:
    """Compares two results, with options such as `tolerance={"*.cycles": "1%"}` and `ignore`."""
    if options.get("update") and isinstance(old, Result):
        raise InputError("update replaces the old result's file, so give its path")
    with staging() as stage:
        sides = _place(old, stage, "old"), _place(new, stage, "new")
        reply = execute(["diff", *sides, *stage.words(options)])
    return Diff(reply.differs, reply.text)


def report(source: Result | FileName, to: FileName | None = None, **options: Any) -> Path:
    """Draws a result, a sweep or the folder of either as one HTML file, and returns its path.

    The file is `to`, or by default report.html in the folder.
    """
    if to is None and isinstance(source, Result):
        raise InputError("a Result has no folder, so name the HTML file: report(result, 'a.html')")
    with staging() as stage:
        words = ["report", _place(source, stage, "run"), *stage.words(options)]
        page = Path(execute(words).text.removesuffix("\n"))
        return page if to is None else Path(shutil.move(page, to))


@overload
def chips() -> list[str]: ...
@overload
def chips(name: FileName, **options: Any) -> Record: ...
def chips(name: FileName | None = None, **options: Any) -> list[str] | Record:
    """The presets' names, or every parameter of one chip by its dotted key."""
    if name is not None:
        return parse_json(command("chips", name, json=True, **options))
    if options:
        raise InputError("name a chip, as in chips('m1076', set=...)")
    return _core.preset_names()


def probe(kind: str, *words: Any, **options: Any) -> Record:
    """An experiment on one block, such as `probe("noc", traffic="uniform", rate=0.1)`."""
    return parse_json(command("probe", kind, *words, **options))
