"""The product of float32 rows with one matrix of a stack, which is read where it lies."""

import operator

from deper_jax.models.kernels.calls import BLOCK
from deper_jax.models.kernels.handlers import Invocation
from deper_jax.models.kernels.language import (
    F32,
    I16,
    I32,
    I64,
    Pointer,
    Value,
    either,
    integer,
    loop,
    minimum,
    parts,
    repeat,
    room,
    variable,
    when,
)
from deper_jax.models.kernels.tiles import HEIGHT, Multiplier, Sizes, Strided

_UNPACKED = 16  # Up to so many rows, the matrix is not packed.
_BAND = 64 * HEIGHT  # The most rows of a task.


def product(lanes: int, transposed: bool, invocation: Invocation) -> None:
    """y = x @ stack[layer], or with its transpose. Rows of zeros cost almost nothing."""
    (x, stack, layer), (y,) = invocation.arguments(3), invocation.results(1)
    (rows, depth), (_, columns) = x.shape(2), y.shape(2)
    multiplier, start = Multiplier(lanes), layer.data(I32).load().to(I64) * depth * columns
    threads, block = invocation.threads, integer(max(32, multiplier.width))
    blocks, band = columns // block, parts(parts(rows, parts(rows, _BAND)), HEIGHT) * HEIGHT
    order, sorted_from, used = room(I64, _BAND), variable(integer(-1)), variable(integer(0))
    own_x, all_y = Strided(x.data(F32), depth, 1, order), Strided(y.data(F32), columns, 1, order)

    for task in invocation.tasks(blocks * parts(rows, band)):
        row, column = task // blocks * band, task % blocks * block
        height, own_y = minimum(rows - row, band), all_y.from_(0, column)
        with when(sorted_from.load() < row):
            used.store(_zeros_last(Strided(x.data(I32), depth), row, height, order))
            sorted_from.store(row)
            with when(used.load() < _UNPACKED + 1):
                for index in loop(0, used.load()):
                    own_x.at(index).prefetch(depth)
        for index in loop(used.load(), height):
            multiplier.clear(own_y.at(index), block)
        sizes = Sizes(used.load(), block, depth)
        with when(sizes.rows > 0):
            for is_bfloat16 in either(stack.is_bfloat16()):
                w = Strided(stack.data(I16 if is_bfloat16 else F32) + start, stack.shape(3)[2])
                if not transposed:
                    multiplier.times(own_x, w.from_(0, column), own_y, sizes)
                    continue
                upcoming = w.at((task + threads) % blocks * block)
                for few in either(sizes.rows < _UNPACKED + 1):
                    multiply = multiplier.few_times_transpose if few else multiplier.times_transpose
                    multiply(own_x, w.from_(column), own_y, sizes, upcoming)


def _zeros_last(bits: Strided, first: Value, count: Value, order: Pointer) -> Value:
    """Lists these rows' numbers in `order`, and returns how many of them are not all zero."""
    used, unused = variable(integer(0)), variable(count)
    for row in loop(first, first + count):
        column, seen = variable(integer(0)), variable(integer(0))
        with repeat(lambda: seen.load().equals(0) & (column.load() < bits.stride)):  # noqa: B023
            magnitudes = bits.at(row, column.load()).load(BLOCK) << 1
            seen.store(magnitudes.folded(operator.or_).to(I64))
            column.store(column.load() + BLOCK)
        for is_zero in either(seen.load().equals(0)):
            if is_zero:
                unused.store(unused.load() - 1)
            (order + (unused if is_zero else used).load()).store(row)
            if not is_zero:
                used.store(used.load() + 1)
    return used.load()
