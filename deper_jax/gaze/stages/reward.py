"""CIDEr-D over word ids, inside jit, so that SCST never leaves the device."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt32

_ORDERS = 4
_SIGMA = 6.0


class Text(NamedTuple):
    """Captions as padded word ids.

    Only the first `length` words count. A text of length 0 is padding.
    """

    words: Int[Any, "*batch steps"]
    length: Int[Any, "*batch"]

    @property
    def mask(self) -> Bool[Array, "*batch steps"]:
        return jnp.arange(self.words.shape[-1]) < self.length[..., None]


class _Ngrams(NamedTuple):
    """An n-gram is four words of 16 bits in two integers, with 0 for no word."""

    high: UInt32[Any, "*batch orders steps"]
    low: UInt32[Any, "*batch orders steps"]
    real: Bool[Any, "*batch orders steps"]


class Frequencies(NamedTuple):
    """The n-grams of the training captions, sorted, each with the number of its documents."""

    high: UInt32[Any, " ngrams"]
    low: UInt32[Any, " ngrams"]
    counts: Float[Any, " ngrams"]
    documents: Float[Any, ""]

    @classmethod
    def of(cls, captions: Text) -> Self:
        """Counts the n-grams' document frequencies in `captions`, shaped [documents, captions]."""
        ngrams, documents = _ngrams(captions, np), len(captions.words)
        keys = (ngrams.high.astype(np.uint64) << 32 | ngrams.low) * ngrams.real
        keys = np.sort(keys.reshape(documents, -1))
        found, counts = np.unique(
            keys[np.diff(keys, prepend=0 * keys[:, :1]) > 0], return_counts=True
        )
        halves = (found >> 32).astype(np.uint32), found.astype(np.uint32)
        return cls(*halves, counts.astype(np.float32), np.float32(documents))

    def weights(self, ngrams: _Ngrams) -> Float[Array, "*batch orders steps"]:
        """Returns each n-gram's log(documents / frequency), which is looked up by bisection.

        An unknown n-gram has the frequency 1.
        """
        high, low, counts = map(jnp.asarray, (self.high, self.low, self.counts))
        bits = len(high).bit_length()

        def narrow(turn: Array, place: Array) -> Array:
            later = jnp.minimum(place + (1 << bits - 1 - turn), len(high) - 1)
            after = jnp.where(
                high[later] == ngrams.high, low[later] > ngrams.low, high[later] > ngrams.high
            )
            return jnp.where(after, place, later)

        place = jax.lax.fori_loop(0, bits, narrow, jnp.zeros(ngrams.high.shape, jnp.int32))
        known = (high[place] == ngrams.high) & (low[place] == ngrams.low)
        return jnp.log(self.documents / jnp.where(known, counts[place], 1))


def cider_d(texts: Text, references: Text, frequencies: Frequencies) -> Float[Array, " texts"]:
    """Returns the CIDEr-D of each of one image's `texts` against all of its `references`."""

    def vector(text: Text) -> tuple[_Ngrams, Array, Array]:
        """Returns a text's n-grams, their squared weights (0 in padding) and each order's norm."""
        ngrams = _ngrams(text, jnp)
        squares = frequencies.weights(ngrams) ** 2 * ngrams.real
        return ngrams, squares, (_counts(ngrams, ngrams) * squares).sum(axis=-1) ** 0.5

    def similarity(text: Text, reference: Text) -> Array:
        (ours, squares, norms), (theirs, _, their_norms) = vector(text), vector(reference)
        own, other = _counts(ours, ours), _counts(ours, theirs)
        # An n-gram that occurs k times is met k times, so each adds a kth.
        dots = (squares * jnp.minimum(own, other) * other / jnp.maximum(own, 1)).sum(axis=-1)
        cosines = dots / jnp.maximum(norms * their_norms, 1e-20)
        return cosines.mean() * jnp.exp(-((text.length - reference.length) ** 2) / (2 * _SIGMA**2))

    pairs = jax.vmap(jax.vmap(similarity, (None, 0)), (0, None))(texts, references)
    return 10 * pairs.sum(axis=-1) / jnp.maximum(1, (references.length > 0).sum())


def _ngrams(text: Text, xp: Any) -> _Ngrams:
    """Packs the n-grams of a text into integers. `xp` is NumPy or jax.numpy."""
    words, orders = (text.words + 1).astype(xp.uint32), xp.arange(_ORDERS)[:, None]
    a, b, c, d = (xp.roll(words, -n, axis=-1)[..., None, :] * (orders >= n) for n in range(_ORDERS))
    real = xp.arange(words.shape[-1]) + orders < text.length[..., None, None]
    return _Ngrams(a << 16 | b, c << 16 | d, real)


def _counts(ngrams: _Ngrams, among: _Ngrams) -> Int[Array, "orders steps"]:
    same = (ngrams.high[..., None] == among.high[:, None]) & (
        ngrams.low[..., None] == among.low[:, None]
    )
    return (same & among.real[:, None]).sum(axis=-1)
