"""Arrays with a note, in one safetensors file that says what it is and in which format."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from deper_jax.data.files import check_format
from deper_jax.errors import DeperError

FORMAT = 1


def tensor_bytes(kind: str, arrays: Mapping[str, Any], **note: Any) -> bytes:
    """The content of a file of this `kind`, such as "persona". The note must fit in JSON."""
    # One entry, since safetensors writes several in any order, and equal files should be equal.
    metadata = {"deper_jax": json.dumps({"kind": kind, "format": FORMAT, **note}, sort_keys=True)}
    return save({name: np.asarray(array, order="C") for name, array in arrays.items()}, metadata)


def read_tensors(path: Path, kind: str) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The arrays and the note. A file that is damaged, or of another kind, is refused."""
    with _opened(path, kind) as (file, note):
        return {name: file.get_tensor(name) for name in file.keys()}, note  # noqa: SIM118


def read_note(path: Path, kind: str) -> dict[str, Any]:
    with _opened(path, kind) as (_, note):
        return note


@contextlib.contextmanager
def _opened(path: Path, kind: str) -> Iterator[tuple[Any, dict[str, Any]]]:
    if not path.is_file():
        raise DeperError(f"There is no {kind} file at {path}.")
    try:
        with safe_open(path, "numpy") as file:
            note = json.loads((file.metadata() or {}).get("deper_jax", "{}"))
            if not isinstance(note, dict) or note.get("kind") != kind:
                raise DeperError(f"{path} is not a {kind} file of deper-jax.")
            check_format(path, note.get("format"), FORMAT)
            yield file, note
    except (SafetensorError, ValueError, TypeError) as error:
        raise DeperError(f"{path} is damaged, or is not a {kind} file ({error}).") from error
