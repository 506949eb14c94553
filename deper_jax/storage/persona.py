"""One person's manner, as one model has learned it."""

import dataclasses
import os
from typing import Self

import numpy as np

from deper_jax.data import copies
from deper_jax.data.study.trial import Trial
from deper_jax.errors import DeperError
from deper_jax.storage import mirror
from deper_jax.storage.tensors import read_tensors, write_tensors


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Persona:
    """Made by `Personalizer.enroll`, and of use only with the model that made it.

    Attributes:
        embedding: The subject embedding, as (tokens, width).
        model_id: Changes with the model's weights, and not with where they lie.
        model_name: The model's name, for messages.
        examples: The trials that the few-shot baseline puts in its prompt. They are never saved.
    """

    embedding: np.ndarray = dataclasses.field(repr=False)
    model_id: str
    model_name: str
    examples: tuple[Trial, ...] = dataclasses.field(default=(), repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one small safetensors file, which holds no text or gaze."""
        if self.examples:
            raise DeperError(
                "A few-shot persona is the person's own text and gaze, which persona files never "
                "hold. Use it from Python without saving it, or train with method=deper."
            )
        note = {"model_id": self.model_id, "model_name": self.model_name}
        write_tensors(mirror.working_copy(path), "persona", {"embedding": self.embedding}, **note)
        mirror.push()

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        arrays, note = read_tensors(copies.local_copy(path), "persona")
        if "embedding" not in arrays or not {"model_id", "model_name"} <= note.keys():
            raise DeperError(f"{path} is damaged: a part of the persona is missing.")
        if not np.isfinite(arrays["embedding"]).all():
            raise DeperError(f"{path} is damaged: its embedding holds NaN or infinity.")
        return cls(
            embedding=arrays["embedding"], model_id=note["model_id"], model_name=note["model_name"]
        )
