"""One person's manner, as one model has learned it."""

import dataclasses
import os
from typing import Any, Self

import numpy as np

from deper_jax.data import copies
from deper_jax.data.files import write_atomically
from deper_jax.data.study.trial import Trial
from deper_jax.data.text.wording import Wording
from deper_jax.errors import DeperError
from deper_jax.storage import mirror
from deper_jax.storage.tensors import read_note, read_tensors, tensor_bytes


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Persona:
    """Made by `Personalizer.enroll`, and of use only with the model that made it.

    Attributes:
        embedding: The subject embedding, as (tokens, width).
        model_id: Changes with the model's weights, and not with where they lie.
        model_name: The model's name, for messages.
        wording: The openings, closings and function words of the person's texts, if it keeps them.
        examples: The trials that the few-shot baseline puts in its prompt. They are never saved.
    """

    embedding: np.ndarray = dataclasses.field(repr=False)
    model_id: str
    model_name: str
    wording: Wording | None = dataclasses.field(default=None, repr=False)
    examples: tuple[Trial, ...] = dataclasses.field(default=(), repr=False)

    @property
    def contents(self) -> list[Any]:
        """All that tells it from the model's other personas, as JSON holds it."""
        wording = [dataclasses.asdict(self.wording)] if self.wording else []
        return [self.embedding.tolist(), *wording]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one small safetensors file, which holds no picture, gaze or content word.

        It replaces another persona at `path`, and never a file of any other kind.
        """
        if self.examples:
            raise DeperError(
                "A few-shot persona is the person's own text and gaze, which persona files never "
                "hold. Use it from Python without saving it, or train with method=deper."
            )
        note: dict[str, Any] = {"model_id": self.model_id, "model_name": self.model_name}
        if self.wording:
            note["wording"] = dataclasses.asdict(self.wording)
        check_destination(path)
        content = tensor_bytes("persona", {"embedding": self.embedding}, **note)
        write_atomically(mirror.working_copy(path), content)
        mirror.push()

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Opens a file that `save` or `deper enroll` wrote."""
        import msgspec  # Models and steps must import without it.

        with copies.borrowed(path) as file:
            arrays, note = read_tensors(file, "persona")
        if "embedding" not in arrays or not {"model_id", "model_name"} <= note.keys():
            raise DeperError(f"{path} is damaged: a part of the persona is missing.")
        if not np.isfinite(arrays["embedding"]).all():
            raise DeperError(f"{path} is damaged: its embedding holds NaN or infinity.")
        try:
            wording = msgspec.convert(note.get("wording"), Wording | None)
        except msgspec.ValidationError as error:
            raise DeperError(f"{path} is damaged: its wording is unreadable ({error}).") from error
        model = {"model_id": note["model_id"], "model_name": note["model_name"]}
        return cls(embedding=arrays["embedding"], wording=wording, **model)


def check_destination(path: str | os.PathLike[str]) -> None:
    """Refuses a path at which a persona would replace anything but a persona or an empty file."""
    file = mirror.working_copy(path)
    mirror.fetch(file)
    if file.is_dir():
        raise DeperError(f"{path} is a folder. Name a file, such as me.safetensors.")
    if file.exists() and (file.stat().st_size or not file.is_file()):
        try:
            read_note(file, "persona")
        except DeperError as error:
            raise DeperError(
                f"{path} exists and is not a persona, so it is left as it is. Take another name."
            ) from error
