"""Reads a pickled `.npy` of plain values. Nothing that the file names is imported or called."""

import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from deper_jax.prepare.corpora.reading import UnreadableRecord, read_small


def read_pickled(path: Path) -> dict[str, Any]:
    """Reads a dict that `np.save` pickled, under Python 2 or 3. `np.asarray` reads its arrays."""
    file = io.BytesIO(read_small(path))
    try:
        if file.getvalue().startswith(np.lib.format.MAGIC_PREFIX):
            np.lib.format.read_magic(file)
            np.lib.format.read_array_header_1_0(file)
        value = _Unpickler(file, encoding="latin1").load()
        return dict(value.array.item() if isinstance(value, _Array) else value)
    except UnreadableRecord:
        raise
    except Exception as error:  # A damaged pickle can raise anything.
        raise UnreadableRecord(f"not a pickled dict: {error}") from None


class _Dtype:
    """A stand-in for NumPy's dtype. NumPy's own classes trust a pickle's word on memory layout."""

    def __init__(self, code: str, *_: object) -> None:
        self.code = code

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.code = state[1] + self.code

    def read(self, data: Any) -> np.ndarray:
        if isinstance(data, list):
            return np.fromiter(data, object, len(data))
        if (dtype := np.dtype(self.code)).kind not in "biuf":
            raise UnreadableRecord(f"pickle holds more than numbers: {dtype}")
        return np.frombuffer(_bytes(data), dtype)


class _Array:
    def __init__(self, *_: object) -> None:
        self.array: Any = None

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, fortran, data = state
        self.array = dtype.read(data).reshape(shape, order="F" if fortran else "C")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.array, dtype)


def _bytes(data: str | bytes, *_: object) -> bytes:
    return data.encode("latin1") if isinstance(data, str) else data


def _scalar(dtype: _Dtype, data: Any) -> Any:
    return dtype.read(data).item()


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        match module.replace("._core", ".core"), name:
            case ("numpy", "ndarray") | ("numpy.core.multiarray", "_reconstruct"):
                return _Array
            case "numpy", "dtype":
                return _Dtype
            case "numpy.core.multiarray", "scalar":
                return _scalar
            case "_codecs", "encode":  # How Python 3 writes bytes for Python 2.
                return _bytes
        raise UnreadableRecord(f"pickle holds more than numbers: {module}.{name}")
