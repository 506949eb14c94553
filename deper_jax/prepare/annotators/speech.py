"""Whisper: what was said, and when each word was."""

import os
from typing import Self

import numpy as np
import torch
import transformers
from jaxtyping import Float

from deper_jax.errors import DeperError
from deper_jax.models.hub import Pretrained
from deper_jax.prepare.annotators.network import Network, _quiet


class Transcriber:
    """Turns speech into timed words, by running Whisper in PyTorch."""

    def __init__(self, files: Pretrained, language: str) -> None:
        """Loads the model for `language`, which is a code such as `en`."""
        architecture = transformers.WhisperForConditionalGeneration
        network = Network(files, architecture, ["whisper"])
        settings = network.model.generation_config
        if not getattr(settings, "alignment_heads", None):
            raise DeperError(f"{files.source} cannot time words: it names no alignment_heads.")
        multilingual = getattr(settings, "is_multilingual", False)
        if f"<|{language}|>" not in (settings.lang_to_id if multilingual else ["<|en|>"]):
            raise DeperError(f"{files.source} does not know the language {language!r}.")
        self._options = {"language": language, "task": "transcribe"} if multilingual else {}
        with _quiet():
            self._recognize = transformers.AutomaticSpeechRecognitionPipeline(
                model=network.model,
                tokenizer=network.tokenizer(),
                feature_extractor=transformers.WhisperFeatureExtractor.from_pretrained(
                    files.folder
                ),
                device=network.device,
            )

    @classmethod
    def load(cls, name: str | os.PathLike[str], language: str) -> Self:
        return cls(Pretrained.find(name), language)

    def words(self, sound: Float[np.ndarray, " samples"]) -> list[tuple[str, float, float | None]]:
        """Transcribes 16 kHz sound into words, each with its start and, unless cut off, its end."""
        options = self._options | {"num_beams": 1}
        with _quiet(), torch.inference_mode():
            heard = self._recognize(sound, return_timestamps="word", generate_kwargs=options)
        words = [(chunk["text"].strip(), *chunk["timestamp"]) for chunk in heard["chunks"]]
        return [word for word in words if word[0]]
