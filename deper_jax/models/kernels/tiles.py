"""Products of float32 rows with a block of a matrix in float32 or bfloat16, summed in registers."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from deper_jax.models.kernels.calls import BLOCK
from deper_jax.models.kernels.language import (
    BYTE,
    F32,
    I16,
    I32,
    Pointer,
    Value,
    constant,
    either,
    fused,
    integer,
    loop,
    minimum,
    parts,
    room,
    variable,
    when,
)

HEIGHT = 6  # The most rows of a tile.
_DEPTH, _UNROLLED = 768, 4


class Strided(NamedTuple):
    """A matrix whose rows begin `stride` elements apart, and its columns `step`.

    With `chosen`, it has only the rows whose numbers stand there.
    """

    first: Pointer
    stride: Value
    step: Value | int = 1
    chosen: Pointer | None = None

    def at(self, row: Value | int, column: Value | int = 0) -> Pointer:
        row = (self.chosen + row).load() if self.chosen else row
        return self.first + self.stride * row + integer(column) * self.step

    def from_(self, row: Value | int, column: Value | int = 0) -> "Strided":
        if self.chosen:
            return self._replace(first=self.first + column, chosen=self.chosen + row)
        return self._replace(first=self.at(row, column))

    def transposed(self) -> "Strided":
        return Strided(self.first, integer(self.step), self.stride)


class Sizes(NamedTuple):
    """A product's rows and columns, and the number of terms in each of its sums."""

    rows: Value
    columns: Value
    depth: Value


class Prefetcher:
    """Fetches `size` bytes from memory in so many `steps`, which are spread over the arithmetic."""

    def __init__(self, start: Pointer, size: Value, steps: Value) -> None:
        self._cursor, self._stride = variable(start.address), parts(size, steps)

    def step(self) -> None:
        cursor = Pointer(self._cursor.load(), BYTE)
        cursor.prefetch()
        self._cursor.store((cursor + self._stride).address)


@dataclasses.dataclass(frozen=True)
class Multiplier:
    """Emits products for vectors of so many `lanes`: 8 with AVX2, and 16 with AVX-512.

    Each method fills up to a `BLOCK` of y's columns. `upcoming` is where the next block of w
    begins, which is as large as this one, and is fetched meanwhile.
    """

    lanes: int
    _panels: Pointer = dataclasses.field(default_factory=lambda: room(F32, BLOCK * _DEPTH))

    @property
    def width(self) -> int:
        """A tile's columns. It then takes 12 of 16 registers, or 24 of 32."""
        return self.lanes**2 // 4

    def times(self, x: Strided, w: Strided, y: Strided, sizes: Sizes, adds: bool = False) -> None:
        """y = x @ w, or y += x @ w if it `adds`."""

        def pack(panel: Pointer, column: Value, first: Value, terms: Value) -> None:
            for term in loop(0, terms):
                w.at(first + term + 16, column).prefetch()
                for lane in range(0, self.width, self.lanes):
                    values = self._widened(w.at(first + term, column + lane))
                    (panel + (term * self.width + lane)).store(values)

        self._by_panels(x, pack, y, sizes, None, adds)

    def times_transpose(
        self, x: Strided, w: Strided, y: Strided, sizes: Sizes, upcoming: Pointer | None = None
    ) -> None:
        """y = x @ w.T. The last column is repeated to the end of its tile."""
        paired = _bytes(w) == 2  # Two bfloat16 numbers are moved as one float32.

        def pack(panel: Pointer, column: Value, first: Value, terms: Value) -> None:
            for lane in loop(0, self.width, 8):
                rows = [minimum(column + lane + n, sizes.columns - 1) for n in range(8)]
                starts = [w.at(row, first) for row in rows]
                for term in loop(0, terms, 16 // _bytes(w)):
                    square = _transposed([(start + term).of(F32).load(4) for start in starts])
                    for offset, values in enumerate(_unpaired(square) if paired else square):
                        (panel + ((term + offset) * self.width + lane)).store(values)

        tiles = parts(sizes.rows, HEIGHT) * parts(sizes.columns, self.width)
        size = sizes.columns * sizes.depth * _bytes(w)
        ahead = Prefetcher(upcoming, size, tiles * sizes.depth // 2) if upcoming else None
        self._by_panels(x, pack, y, sizes, ahead)

    def few_times_transpose(
        self, x: Strided, w: Strided, y: Strided, sizes: Sizes, upcoming: Pointer
    ) -> None:
        """y = x @ w.T, for rows so few that packing w would take longer than using it."""
        size, strips = sizes.columns * sizes.depth * _bytes(w), parts(sizes.rows, HEIGHT)
        ahead = Prefetcher(upcoming, size, strips * size // 64)
        for row, height in _strips(sizes.rows):
            together, starts = 4 if height <= 2 else 2, [x.at(row + r) for r in range(height)]
            for r in range(height):
                y.at(row + r).prefetch(sizes.columns, to_write=True)
            for column in loop(0, sizes.columns, together):
                sources = [w.at(minimum(column + c, sizes.columns - 1)) for c in range(together)]
                sums = {(r, c): self._zeros() for r in range(height) for c in range(together)}
                for term in loop(0, sizes.depth, 2 * self.lanes):
                    for _ in range(together * 2 * self.lanes * _bytes(w) // 64):
                        ahead.step()
                    for at in (term, term + self.lanes):
                        factors = [(start + at).load(self.lanes) for start in starts]
                        weights = [self._widened(source + at) for source in sources]
                        for (r, c), total in sums.items():
                            total.store(fused(factors[r], weights[c], total.load()))
                totals = _totals([total.load() for total in sums.values()])
                for r in range(height):
                    whose, first = divmod(r * together, 4)
                    y.at(row + r, column).store(
                        totals[whose].shuffled(range(first, first + together))
                    )

    def _by_panels(
        self,
        x: Strided,
        pack: Callable[[Pointer, Value, Value, Value], None],
        y: Strided,
        sizes: Sizes,
        ahead: Prefetcher | None,
        adds: bool = False,
    ) -> None:
        """`pack` lays out in float32 the terms of a tile's columns, in the order of their use."""
        for done in loop(0, sizes.depth, _DEPTH):
            terms = minimum(sizes.depth - done, _DEPTH)
            for column in loop(0, sizes.columns, self.width):
                pack(self._panels + column * terms, column, done, terms)
            for row, height in _strips(sizes.rows):
                for column in loop(0, sizes.columns, self.width):
                    panel = self._panels + column * terms
                    starts = [y.at(row + r, column) for r in range(height)]
                    for start, line in itertools.product(starts, range(0, self.width, 16)):
                        (start + line).prefetch(to_write=True)
                    sums = self._tile(x.from_(row, done), panel, height, terms, ahead)
                    for is_first in [False] if adds else either(done.equals(0)):
                        for (r, c), total in sums.items():
                            place = starts[r] + c
                            place.store(total if is_first else total + place.load(self.lanes))

    def _tile(
        self, x: Strided, panel: Pointer, height: int, terms: Value, ahead: Prefetcher | None
    ) -> dict[tuple[int, int], Value]:
        columns = range(0, self.width, self.lanes)
        sums = {(row, column): self._zeros() for row in range(height) for column in columns}
        starts = [x.at(row) for row in range(height)]

        def add(term: Value) -> None:
            weights = {c: (panel + (term * self.width + c)).load(self.lanes) for c in columns}
            for (row, column), total in sums.items():
                factor = (starts[row] + term * x.step).load()
                total.store(fused(weights[column], factor, total.load()))

        even = terms - terms % _UNROLLED
        for term in loop(0, even, _UNROLLED):
            for offset in range(_UNROLLED):
                add(term + offset)
                if ahead and offset % 2:
                    ahead.step()
        for term in loop(even, terms):
            add(term)
        return {place: total.load() for place, total in sums.items()}

    def clear(self, start: Pointer, count: Value) -> None:
        for place in loop(0, count, self.lanes):
            (start + place).store(constant(0, F32).spread(self.lanes))

    def _widened(self, start: Pointer) -> Value:
        values = start.load(self.lanes)
        return (values.to(I32) << 16).to(F32, "bitcast") if start.element == I16 else values

    def _zeros(self) -> Pointer:
        return variable(constant(0, F32).spread(self.lanes))


def _strips(rows: Value) -> Iterator[tuple[Value, int]]:
    """Loops over each strip's first row. Its body is traced for every height that one can have."""
    for row in loop(0, rows, HEIGHT):
        for height in range(1, HEIGHT + 1):
            with when(minimum(rows - row, HEIGHT).equals(height)):
                yield row, height


def _bytes(w: Strided) -> int:
    return 2 if w.first.element == I16 else 4


def _totals(vectors: list[Value]) -> list[Value]:
    """The sum of each vector's lanes, in vectors of four sums."""

    def by_pairs(a: Value, b: Value) -> Value:
        evens = [0, 2, 8, 10, 4, 6, 12, 14]
        return a.shuffled(evens, b) + a.shuffled([lane + 1 for lane in evens], b)

    eights = [x if x.lanes == 8 else x.halves(Value.__add__) for x in vectors]
    eights += eights[: -len(eights) % 4]
    fours = (eights[first : first + 4] for first in range(0, len(eights), 4))
    return [by_pairs(by_pairs(a, b), by_pairs(c, d)).halves(Value.__add__) for a, b, c, d in fours]


def _transposed(rows: list[Value]) -> list[Value]:
    """From eight vectors of four to four of eight, by shuffles that stay within 128 bits."""
    a, b, c, d = (rows[n].shuffled(range(8), rows[n + 4]) for n in range(4))
    singles = [0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]
    doubles = [0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]
    mixed = [(a.shuffled(order, b), c.shuffled(order, d)) for order in singles]
    return [ab.shuffled(order, cd) for ab, cd in mixed for order in doubles]


def _unpaired(vectors: list[Value]) -> list[Value]:
    pairs = [vector.to(I32, "bitcast") for vector in vectors]
    return [half.to(F32, "bitcast") for pair in pairs for half in (pair << 16, pair & -(2**16))]
