"""Attention to one block of keys and values, and its gradients, as in FlashAttention (Dao, 2023).

A band of queries reads only the keys from the first that it sees to the last. So sequences may lie
end to end under a mask, with little more arithmetic than apart. `calls` explains the operands.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from deper_jax.models.kernels.calls import BLOCK, HIDDEN
from deper_jax.models.kernels.handlers import Invocation, Operand
from deper_jax.models.kernels.language import (
    BYTE,
    F32,
    I32,
    I64,
    Pointer,
    Value,
    constant,
    either,
    fused,
    integer,
    loop,
    maximum,
    minimum,
    parts,
    room,
    variable,
    when,
    where,
)
from deper_jax.models.kernels.tiles import HEIGHT, Multiplier, Sizes, Strided

_QUERIES, _KEYS = 16 * HEIGHT, 8 * BLOCK  # So many scores are held at once.
_FEW = 2 * HEIGHT  # For so few queries, the keys are not packed.
_STRIDE = _KEYS + 16  # Rows a power of two apart would evict one another from the cache.
_SPAN = 16  # So many scores are weighed in one turn of a loop.


class _Band(NamedTuple):
    """Some neighbouring queries of one head. `place` counts the queries of all heads before."""

    place: Value
    rows: Value
    width: Value
    keys: Strided
    values: Strided
    mask: Strided

    @classmethod
    def of(cls, operands: list[Operand], head: Value, row: Value) -> "_Band":
        q, k, v, mask, layer = operands[:5]
        (heads, queries, width), (groups, mask_rows, padded) = q.shape(3), mask.shape(3)
        start = (layer.data(I32).load().to(I64) * heads + head) * k.shape(4)[2]
        keys, values = (Strided(x.data(F32), width).from_(start) for x in (k, v))
        rows, chosen = minimum(queries - row, _QUERIES), room(I64, _QUERIES)
        for index in loop(0, rows):
            own = (row + index) // (queries // mask_rows)
            (chosen + index).store(head // (heads // groups) * mask_rows + own)
        visible = Strided(mask.data(BYTE), padded, 1, chosen)
        return cls(head * queries + row, rows, width, keys, values, visible)

    def part_of(self, x: Operand) -> Strided:
        """Its rows of an array that has the shape of the queries."""
        return Strided(x.data(F32), self.width).from_(self.place)

    def chunks(self, keys: Value) -> Iterator[tuple[Value, Value]]:
        """Loops over the first key and the size of each chunk that it reads."""
        first, end = variable(keys), variable(integer(0))
        for key in loop(0, keys, 8):
            seen = variable(integer(0))
            for row in loop(0, self.rows):
                seen.store(seen.load() | self.mask.at(row, key).of(I64).load())
            with when(seen.load() > 0):
                first.store(minimum(key, first.load()))
                end.store(minimum(key + 8, keys))
        for key in loop(first.load(), end.load(), _KEYS):
            yield key, minimum(end.load() - key, _KEYS)

    def compare(self, by: Multiplier, x: Strided, w: Strided, y: Strided, keys: Value) -> None:
        """y = x @ w.T, with a column for each of so many keys."""
        for key in loop(0, keys, BLOCK):
            sizes = Sizes(self.rows, minimum(keys - key, BLOCK), self.width)
            by.times_transpose(x, w.from_(key), y.from_(0, key), sizes)

    def mix(self, by: Multiplier, x: Strided, w: Strided, y: Strided, shape: tuple) -> None:
        """y += x @ w, where x has this `shape`, and w a head's width."""
        for column in loop(0, self.width, BLOCK):
            sizes = Sizes(shape[0], integer(BLOCK), shape[1])
            by.times(x, w.from_(0, column), y.from_(0, column), sizes, adds=True)


def forward(lanes: int, invocation: Invocation) -> None:
    operands, (mixed, *sums) = invocation.arguments(5), invocation.results(3)
    (heads, queries, width), keys = operands[0].shape(3), operands[1].shape(4)[2]
    by, scores, bands = Multiplier(lanes), _scores(), parts(queries, _QUERIES)
    is_few = queries < _FEW + 1
    together = where(is_few, parts(heads, invocation.threads * 3), 1)

    for task in invocation.tasks(parts(heads * bands, together)):
        for unit in loop(task * together, minimum((task + 1) * together, heads * bands)):
            band = _Band.of(operands, unit // bands, unit % bands * _QUERIES)
            q, out = band.part_of(operands[0]), band.part_of(mixed)
            peaks, totals = (x.data(F32) + band.place for x in sums)
            by.clear(out.first, band.rows * width)
            for row in loop(0, band.rows):
                (peaks + row).store(HIDDEN)
                (totals + row).store(0)
            for first, count in band.chunks(keys):
                k, v = band.keys.from_(first), band.values.from_(first)
                for few in either(is_few):
                    if few:  # A step of decoding, which waits mostly for memory.
                        k.first.prefetch(count * width)
                        by.few_times_transpose(
                            q, k, scores, Sizes(band.rows, count, width), v.first
                        )
                    else:
                        band.compare(by, q, k, scores, count)
                for row in loop(0, band.rows):
                    visible = band.mask.at(row, first)
                    fading = _weigh(scores.at(row), visible, count, peaks + row, totals + row)
                    for column in loop(0, width, _SPAN):
                        out.at(row, column).store(fading * out.at(row, column).load(_SPAN))
                band.mix(by, scores, v, out, (band.rows, count))


def backward(lanes: int, invocation: Invocation) -> None:
    """A head's bands are dealt out to several tasks. Each sums its own gradient of the keys."""
    operands, (of_q, *of_block) = invocation.arguments(8), invocation.results(3)
    (heads, queries, width), keys = operands[0].shape(3), operands[1].shape(4)[2]
    shares, _, wanted = of_block[0].shape(3)
    by, weights, of_scores = Multiplier(lanes), _scores(), _scores()

    for task in invocation.tasks(shares * heads):
        of_k, of_v = (Strided(x.data(F32), width).from_(task * wanted) for x in of_block)
        for gradient in (of_k, of_v):
            by.clear(gradient.first, wanted * width)
        for start in loop(task // heads * _QUERIES, queries, shares * _QUERIES):
            band = _Band.of(operands, task % heads, start)
            q, of_mixed, out = map(band.part_of, (operands[0], operands[5], of_q))
            log_totals, means = (x.data(F32) + band.place for x in operands[6:])
            by.clear(out.first, band.rows * width)
            for first, count in band.chunks(keys):
                band.compare(by, q, band.keys.from_(first), weights, count)
                band.compare(by, of_mixed, band.values.from_(first), of_scores, count)
                for row in loop(0, band.rows):
                    log_total, mean = (log_totals + row).load(), (means + row).load()
                    for key in loop(0, count, _SPAN):
                        score = _masked(weights.at(row, key), band.mask.at(row, first + key))
                        weights.at(row, key).store(weight := _exp(score - log_total))
                        of_score = of_scores.at(row, key)
                        of_score.store(weight * (of_score.load(_SPAN) - mean))
                band.mix(by, of_scores, band.keys.from_(first), out, (band.rows, count))
                with when(wanted > 0):
                    for x, w, y in ((of_scores, q, of_k), (weights, of_mixed, of_v)):
                        band.mix(by, x.transposed(), w, y.from_(first), (count, band.rows))


def _weigh(scores: Pointer, visible: Pointer, count: Value, peak: Pointer, total: Pointer) -> Value:
    """Turns a query's scores into exp(score - peak), and brings its peak and total up to date.

    It returns the factor by which the weights of earlier chunks shrink under the new peak.
    """
    highest = variable(before := peak.load().spread(_SPAN))
    for key in loop(0, count, _SPAN):
        (scores + key).store(score := _masked(scores + key, visible + key))
        highest.store(maximum(score, highest.load()))
    peak.store(now := highest.load().folded(maximum))
    added, fading = variable(before.like(0)), _exp(before - now)
    for key in loop(0, count, _SPAN):
        (scores + key).store(weight := _exp((scores + key).load(_SPAN) - now))
        added.store(added.load() + weight)
    total.store(fading.folded(maximum) * total.load() + added.load().folded(Value.__add__))
    return fading


def _masked(scores: Pointer, visible: Pointer) -> Value:
    return where(visible.load(_SPAN) > 0, scores.load(_SPAN), 2 * HIDDEN)


def _scores() -> Strided:
    return Strided(room(F32, _QUERIES * _STRIDE), constant(_STRIDE))


def _exp(x: Value) -> Value:
    """As 2ⁿ × exp(r) with |r| ≤ ln(2) / 2, for x up to about 0. NaN stays NaN."""
    rounder = 1.5 * 2**23 + 127  # Adding it leaves n + 127 in the lowest bits.
    shifted = fused(x, 1 / math.log(2), rounder)
    n, high = shifted - rounder, 355 / 512  # n times this much of ln(2) is exact.
    r = fused(n, high - math.log(2), fused(n, -high, x))
    series = x.like(1 / math.factorial(6))
    for power in reversed(range(6)):
        series = fused(series, r, 1 / math.factorial(power))
    return where(x < -60, 0, series * (shifted.to(I32, "bitcast") << 23).to(F32, "bitcast"))
