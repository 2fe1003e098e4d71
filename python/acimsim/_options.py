"""Turns Python values into the program's arguments, with no list of the options that exist."""

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from acimsim.errors import InputError

FileName: TypeAlias = str | os.PathLike[str]
Settings: TypeAlias = Mapping[str, Any]

# In these, an array is the values to try. Anywhere else it is data.
_LISTS_OF_VALUES = ("vary", "over")


def _is_torch(value: object, module: str, kind: str) -> bool:
    """Whoever has such a value has imported PyTorch already, which takes seconds."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], kind))


def as_numpy(value: Any) -> NDArray[Any]:
    if _is_torch(value, "torch", "Tensor"):
        tensor = value.detach().cpu()
        narrow = tensor.is_floating_point() and tensor.element_size() < 4
        return np.asarray(tensor.float() if narrow else tensor)
    return np.asarray(value)


def as_argument(value: Any) -> NDArray[Any]:
    """A copy for a PyTorch module. Wide integers are indices; narrow ones are pixels or such."""
    array = as_numpy(value)
    is_index = array.dtype.kind in "iu" and array.itemsize >= 4
    kind = np.bool_ if array.dtype.kind == "b" else np.int64 if is_index else np.float32
    return np.array(array, kind)


def spell(value: Any) -> str:
    """A value as the command line takes it; a sequence has commas between its items."""
    if _is_array(value) or isinstance(value, np.generic):
        value = as_numpy(value).tolist()
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, list | tuple | range):
        return ",".join(map(spell, value))
    raise InputError(f"a {type(value).__name__} cannot be the value of an option")


def _is_array(value: object) -> bool:
    return hasattr(value, "__array__") and not isinstance(value, np.generic)


def _is_list_of_numbers(value: object) -> bool:
    if not (isinstance(value, list | tuple) and value):
        return False
    return isinstance(value[0], int | float | np.number) or _is_list_of_numbers(value[0])


def each_of(value: Any) -> list[Any]:
    """A list stands for several values, unless it is an array written as a list."""
    several = isinstance(value, list | tuple) and not _is_list_of_numbers(value)
    return list(value) if several else [value]


class Stage:
    """A folder for the files that stand for arrays and modules during one call."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files = 0

    def words(self, options: Mapping[str, Any]) -> list[str]:
        words = []
        for name, value in options.items():
            option = "--" + name.replace("_", "-")
            if isinstance(value, bool | np.bool_ | None):
                words += [option] if value else []
            else:
                words += [f"{option}={text}" for text in self._texts(name, value)]
        return words

    def line(self, command: str, model: Any, options: Mapping[str, Any]) -> list[str]:
        """A command on a model. A converted PyTorch module brings its chip and settings along."""
        inherited = {}
        if _is_torch(model, "torch.nn", "Module"):
            from acimsim._export import options_of

            inherited = options_of(model, self._given(options))
            if command == "compile" and inherited.get("ideal"):
                raise InputError(
                    "the model was converted with ideal=True, which an artifact does not keep; "
                    "compile it with ideal=False, and give ideal=True to run"
                )
        return [command, self._model(model, options), *self.words(inherited), *self.words(options)]

    def _given(self, options: Mapping[str, Any]) -> set[str]:
        """The options that have a value, and the parameters that they set or vary."""
        names = {name for name, value in options.items() if value is not None}
        texts = [
            text for name in names & {"set", "vary"} for text in self._texts(name, options[name])
        ]
        return names | {text.partition("=")[0] for text in texts}

    def _model(self, model: Any, options: Mapping[str, Any]) -> str:
        """The file that holds a model."""
        if isinstance(model, str | os.PathLike):
            return os.fspath(model)
        file = self.folder / "model.onnx"
        if _is_torch(model, "torch.nn", "Module"):
            from acimsim._export import export

            data = options.get("inputs")
            export(model, options.get("calib") if data is None else data, file)
        elif hasattr(model, "SerializeToString"):
            file.write_bytes(model.SerializeToString())
        else:
            raise InputError(
                f"a model is a file, an ONNX ModelProto or a PyTorch module, not a "
                f"{type(model).__name__}"
            )
        return str(file)

    def _texts(self, name: str, value: Any) -> list[str]:
        if isinstance(value, Mapping):
            return [f"{key}={self._text(name, item)}" for key, item in value.items()]
        return [self._text(name, item) for item in each_of(value)]

    def _text(self, name: str, value: Any) -> str:
        if name in _LISTS_OF_VALUES or not (_is_array(value) or _is_list_of_numbers(value)):
            return spell(value)
        array = as_numpy(value)
        if array.ndim == 0:
            return spell(array)
        if array.dtype.kind not in "biuf":
            raise InputError(f"{name}: an array must hold real numbers, not {array.dtype}")
        self._files += 1
        file = self.folder / f"{name}_{self._files}.npy"
        np.save(file, array)
        return str(file)


@contextmanager
def staging(parent: Path | None = None) -> Iterator[Stage]:
    with tempfile.TemporaryDirectory(prefix=".acimsim-", dir=parent) as folder:
        yield Stage(Path(folder).absolute())
