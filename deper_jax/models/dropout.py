"""Dropout whose masks depend on a key alone."""

import jax
from jaxtyping import Array


class Dropout:
    """Draws every mask of one forward pass from one key. Without a key it does nothing."""

    def __init__(self, rate: float = 0.0, key: Array | None = None) -> None:
        self.rate, self._key, self._draws = rate, key, 0

    def __call__(self, x: Array, rate: float | None = None) -> Array:
        rate = self.rate if rate is None else rate
        if self._key is None or not rate:
            return x
        self._draws += 1
        key = jax.random.fold_in(self._key, self._draws)
        return x * jax.random.bernoulli(key, 1 - rate, x.shape) / (1 - rate)

    def fork(self) -> "Dropout":
        """Returns a Dropout whose masks are independent of all others of this pass."""
        self._draws += 1
        return self.at(self._draws)

    def at(self, index: Array | int) -> "Dropout":
        """Returns the Dropout for turn `index` of a loop.

        Call it on a fork, or on a Dropout that draws no masks itself.
        """
        key = None if self._key is None else jax.random.fold_in(self._key, index)
        return Dropout(self.rate, key)
