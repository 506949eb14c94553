"""Turns a recording into timed words. PyTorch is loaded only once someone speaks."""

import importlib.util
import io
import itertools
import threading
import wave
from collections.abc import Sequence
from typing import Any

import numpy as np

from deper_jax.data.collection.records import Word
from deper_jax.errors import DeperError

RATE = 16_000
MAX_SECONDS = 120

_FRAME = 0.02
_SILENCE = 0.003  # Of full scale.
_QUIET = 0.05  # Of the loudest frame of a word.
_PAUSE = 0.4  # Seconds. No word has so long a gap in it.


class Dictation:
    """Transcribes recordings with Whisper. Where it cannot, `obstacle` says why."""

    def __init__(self, model: str, language: str) -> None:
        self._model, self._language = model, language
        self._transcriber: Any = None
        self._lock = threading.Lock()
        self.obstacle = None
        if importlib.util.find_spec("torch") is None:
            self.obstacle = "To let them speak, run pip install '.[annotate]' in the checkout."

    def words(self, wav: bytes) -> list[Word]:
        """Returns the words of a WAV file, each with the time at which it was spoken."""
        if self.obstacle:
            raise DeperError(f"Participants can only type here. {self.obstacle}")
        sound = _read_wav(wav)
        size = round(_FRAME * RATE)
        levels = sound[: len(sound) // size * size].reshape(-1, size).std(axis=1)
        if _has_speech(levels) and (heard := self._transcribe(sound)):
            return timed_words(heard, levels)
        raise DeperError("Nothing was heard. Check the microphone, and speak closer to it.")

    def _transcribe(self, sound: np.ndarray) -> list[tuple[str, float, float | None]]:
        with self._lock:
            from deper_jax.prepare.annotators.speech import Transcriber

            self._transcriber = self._transcriber or Transcriber.load(self._model, self._language)
            return self._transcriber.words(sound)


def _read_wav(content: bytes) -> np.ndarray:
    wanted = f"The recording must be a WAV file of one 16-bit channel at {RATE} Hz."
    try:
        with wave.open(io.BytesIO(content)) as file:
            layout = file.getnchannels(), file.getsampwidth(), file.getframerate()
            frames = file.readframes(MAX_SECONDS * RATE + 1)
    except (wave.Error, EOFError, RuntimeError) as error:
        raise DeperError(wanted) from error
    if layout != (1, 2, RATE):
        raise DeperError(wanted)
    if (count := len(frames) // 2) > MAX_SECONDS * RATE:
        raise DeperError(f"The recording is longer than {MAX_SECONDS} seconds.")
    return np.frombuffer(frames, np.int16, count).astype(np.float32) / 2**15


def _has_speech(levels: np.ndarray) -> bool:
    """Rules out silence and steady noise, for which Whisper makes words up."""
    return levels.size > 0 and levels.max() > max(_SILENCE, 2 * np.quantile(levels, 0.1))


def timed_words(heard: Sequence[tuple[str, float, float | None]], levels: np.ndarray) -> list[Word]:
    """Cuts each word to its longest stretch of sound, given the level of each 20 ms.

    Whisper counts a pause as part of a word, though that is when the pointer travels. The last
    word of its 30-second window can also run on over the next ones.
    """
    words = []
    for (text, start, end), after in itertools.zip_longest(heard, heard[1:]):
        stop = min(end or MAX_SECONDS, after[1] if after and after[1] > start else MAX_SECONDS)
        first = min(round(start / _FRAME), len(levels) - 1)
        span = levels[first : max(round(stop / _FRAME), first + 1)]
        voiced = first + np.flatnonzero(span >= _QUIET * span.max())
        stretches = np.split(voiced, 1 + np.flatnonzero(np.diff(voiced) * _FRAME > _PAUSE))
        frames = max(stretches, key=len).tolist()
        words.append(Word(text, round(frames[0] * _FRAME, 2), round((frames[-1] + 1) * _FRAME, 2)))
    return words
