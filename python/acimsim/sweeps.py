"""Sweeps, on this machine or through an executor."""

import functools
import hashlib
import os
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from acimsim._options import FileName, Stage, staging
from acimsim._program import PROGRAM, execute, result_of
from acimsim.errors import InputError
from acimsim.results import Sweep

_DEFAULT_SHARDS = 32
_EMPTY_SHARD = "--shard=1/1000000"


def sweep(
    model: Any,
    *,
    out: FileName,
    executor: Executor | None = None,
    shards: int | None = None,
    replace: bool = False,
    **options: Any,
) -> Sweep:
    """Runs the points that the folder `out` lacks, and returns the table.

    `model` is a sweep file, or anything that `run` takes. The usual options are `vary`, such as
    `{"adc.bits": [4, 6, 8]}`, `where`, `maximise`, `minimise`, and those of `run`.

    A folder with results that are not this sweep's is refused, unless `replace` is true.

    With an `executor`, the points are cut into `shards` tasks, each with `jobs` processes: by
    default 32 tasks with one. Its workers must see the same files under the same names.
    """
    if options.get("shard") is not None or options.get("point") is not None:
        raise InputError(
            "a part of a sweep has no table; use an executor, or command('sweep', ...)"
        )
    if shards is not None and (executor is None or shards < 1):
        raise InputError("shards is how many tasks an executor gets: at least 1, with an executor")
    if executor is not None and not isinstance(executor, Executor):
        raise InputError(
            "executor must be a concurrent.futures one; with Dask, client.get_executor()"
        )
    folder = Path(out).absolute()
    with staging(None if executor is None else _made(folder)) as stage:
        words = stage.line("sweep", model, options | {"out": out})
        replacing = stage.words({"replace": replace})
        if executor is None:
            return Sweep(folder, execute(words + replacing).text)
        task = words + stage.words({"jobs": None if options.get("jobs") else 1})
        task += [] if options.get("quiet") else ["--quiet"]
        # Only this may take the folder over, so a task that reads other files is refused.
        execute([*task, *replacing, _EMPTY_SHARD])
        _run_shards(executor, task, shards or _DEFAULT_SHARDS, stage)
        return Sweep(folder, execute(words).text)


def _made(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder '{folder}': {error.strerror}") from error
    return folder


def _run_shards(executor: Executor, words: list[str], count: int, stage: Stage) -> None:
    common = (os.getcwd(), str(stage.folder), _program_digest())
    futures = []
    try:
        for number in range(1, count + 1):
            futures.append(
                executor.submit(_run_shard, [*words, f"--shard={number}/{count}"], *common)
            )
        for future in futures:
            result_of(future)
    except BaseException:
        for future in futures:
            future.cancel()
        raise


def _run_shard(words: list[str], folder: str, stage: str, digest: str) -> None:
    """On a worker. It may run again after a crash, and then reuses the points that were done.

    An executor cannot cancel a running task, so this one stops when the caller's stage is gone.
    """
    if not (os.path.isdir(stage) and os.path.isdir(folder)):
        raise InputError(
            f"a worker cannot see '{os.path.dirname(stage)}' or '{folder}'; the sweep's folder and "
            "the working folder must be on a file system that all workers share"
        )
    if digest != _program_digest():
        raise InputError(f"a worker has another build of acimsim, in {PROGRAM}; install the same")
    execute(words, folder, wanted=lambda: os.path.isdir(stage))


@functools.cache
def _program_digest() -> str:
    """Another build's points would be thrown away when the table is gathered."""
    return hashlib.sha256(PROGRAM.read_bytes()).hexdigest()
