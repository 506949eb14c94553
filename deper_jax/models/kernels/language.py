"""Just enough of a language to write kernels in Python.

As in JAX, a kernel's function is traced: arithmetic on a `Value` emits LLVM's instructions. A `for`
over `loop` becomes a loop of the kernel, and a `for` over `range` is unrolled.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from llvmlite import ir

F32, BYTE, I16, I32, I64 = ir.FloatType(), *map(ir.IntType, (8, 16, 32, 64))
ADDRESS, NOTHING = ir.PointerType(), ir.VoidType()
SIGNATURE = ir.FunctionType(ADDRESS, [ADDRESS])

_builders: list[ir.IRBuilder] = []


def emit() -> ir.IRBuilder:
    """The builder of the function that is being traced."""
    return _builders[-1]


def _operator(on_integers: str, on_floats: str = "") -> Callable[["Value", Any], "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        name, *relation = (on_floats if self.element == F32 else on_integers).split()
        return Value(getattr(emit(), name)(*relation, self.code, self.like(other).code))

    return apply


class Value:
    """A number, or a vector of them. The right side of an operator takes the left side's type."""

    def __init__(self, code: Any) -> None:
        self.code, self.lanes = code, getattr(code.type, "count", None)
        self.element = code.type.element if self.lanes else code.type

    __add__, __sub__ = _operator("add", "fadd"), _operator("sub", "fsub")
    __mul__, __truediv__ = _operator("mul", "fmul"), _operator("", "fdiv")
    __floordiv__, __mod__ = _operator("sdiv"), _operator("srem")
    __lshift__, __and__, __or__ = _operator("shl"), _operator("and_"), _operator("or_")
    __lt__ = _operator("icmp_signed <", "fcmp_ordered <")
    __gt__ = _operator("icmp_signed >", "fcmp_ordered >")
    equals = _operator("icmp_signed ==", "fcmp_ordered ==")

    def like(self, other: Any) -> "Value":
        other = other if isinstance(other, Value) else constant(other, self.element)
        return other.spread(self.lanes) if self.lanes and not other.lanes else other

    def spread(self, lanes: int) -> "Value":
        empty = ir.Constant(ir.VectorType(self.element, 1), ir.Undefined)
        return Value(emit().insert_element(empty, self.code, I32(0))).shuffled([0] * lanes)

    def shuffled(self, lanes: Sequence[int], other: "Value | None" = None) -> "Value":
        """These lanes of this vector, followed by `other`."""
        order = ir.Constant(ir.VectorType(I32, len(lanes)), list(lanes))
        return Value(emit().shuffle_vector(self.code, (other or self).code, order))

    def to(self, element: ir.Type, how: str = "zext") -> "Value":
        """`how` is one of LLVM's conversions, such as `bitcast`."""
        kind = ir.VectorType(element, self.lanes) if self.lanes else element
        return Value(getattr(emit(), how)(self.code, kind))

    def halves(self, combine: Callable[["Value", "Value"], "Value"]) -> "Value":
        """Combines a vector's first half with its second."""
        middle = self.code.type.count // 2
        return combine(self.shuffled(range(middle)), self.shuffled(range(middle, 2 * middle)))

    def folded(self, combine: Callable[["Value", "Value"], "Value"]) -> "Value":
        """Combines all of a vector's lanes into one number."""
        if self.lanes == 1:
            return Value(emit().extract_element(self.code, I32(0)))
        return self.halves(combine).folded(combine)


class Pointer:
    """An address, which counts in its `element`s."""

    def __init__(self, address: Value, element: ir.Type) -> None:
        self.address, self.element = address, element

    def __add__(self, count: Any) -> "Pointer":
        moved = emit().gep(self.address.code, [integer(count).code], source_etype=self.element)
        return Pointer(Value(moved), self.element)

    def of(self, element: ir.Type) -> "Pointer":
        return Pointer(self.address, element)

    def load(self, lanes: int | None = None) -> Value:
        kind = ir.VectorType(self.element, lanes) if lanes else self.element
        return Value(emit().load(self.address.code, typ=kind, align=1))

    def store(self, value: Any) -> None:
        value = value if isinstance(value, Value) else constant(value, self.element)
        emit().store(value.code, self.address.code, align=1)

    def prefetch(self, floats: Value | int | None = None, *, to_write: bool = False) -> None:
        """Asks for its line of memory, or those of so many `floats`. They need not exist."""
        for offset in [0] if floats is None else loop(0, floats, 16):
            options = (constant(n, I32) for n in (int(to_write), 2, 1))
            call("llvm.prefetch.p0", NOTHING, (self + offset).address, *options)


def constant(number: Any, kind: ir.Type = I64) -> Value:
    return Value(ir.Constant(kind, float(number) if kind == F32 else number))


def integer(x: Value | int) -> Value:
    return x if isinstance(x, Value) else constant(x)


def room(element: ir.Type, count: int = 1) -> Pointer:
    """Memory on the stack, which lasts for the whole function."""
    with emit().goto_entry_block():
        place = emit().alloca(element, count)
    place.type, place.allocated_type, place.align = ADDRESS, element, 64
    return Pointer(Value(place), element)


def variable(first: Value) -> Pointer:
    """A value that a loop may change. LLVM keeps it in a register."""
    place = room(first.code.type)
    place.store(first)
    return place


def where(condition: Value, yes: Any, no: Any) -> Value:
    like = (yes if isinstance(yes, Value) else integer(no)).like
    return Value(emit().select(condition.code, like(yes).code, like(no).code))


def minimum(a: Value, b: Any) -> Value:
    return where(a < b, a, b)


def maximum(a: Value, b: Any) -> Value:
    return where(a > b, a, b)


def parts(size: Value, each: Any) -> Value:
    """How many parts of `each` it takes to cover `size`."""
    return (size + each - 1) // each


def fused(a: Value, b: Any, c: Any) -> Value:
    """a × b + c in vectors, rounded once."""
    return call(f"llvm.fma.v{a.lanes}f32", a.code.type, a, a.like(b), a.like(c))


def call(name: str, result: ir.Type, *arguments: Any) -> Value:
    """Calls one of LLVM's intrinsics, or a function of the C library."""
    module, given = emit().module, [integer(each).code for each in arguments]
    kind = ir.FunctionType(result, [each.type for each in given])
    return Value(emit().call(module.globals.get(name) or ir.Function(module, kind, name), given))


def when(condition: Value) -> Any:
    return emit().if_then(condition.code)


def either(condition: Value) -> Iterator[bool]:
    """Traces the body of its `for` twice: for where the condition holds, and where it does not."""
    with emit().if_else(condition.code) as branches:
        for holds, branch in zip((True, False), branches, strict=True):
            with branch:
                yield holds


@contextlib.contextmanager
def repeat(condition: Callable[[], Value]) -> Iterator[None]:
    """A `while` loop."""
    test, body, after = (emit().append_basic_block() for _ in range(3))
    emit().branch(test)
    emit().position_at_end(test)
    emit().cbranch(condition().code, body, after)
    emit().position_at_end(body)
    yield
    emit().branch(test)
    emit().position_at_end(after)


def loop(start: Any, stop: Any, step: Any = 1) -> Iterator[Value]:
    counter = variable(integer(start))
    with repeat(lambda: counter.load() < stop):
        yield (now := counter.load())
        counter.store(now + step)


@contextlib.contextmanager
def function(module: ir.Module, name: str) -> Iterator[Value]:
    """Defines a function of one address, which returns the null address."""
    defined = module.globals.get(name) or ir.Function(module, SIGNATURE, name)
    entry, body = defined.append_basic_block(), defined.append_basic_block()
    ir.IRBuilder(entry).branch(body)
    _builders.append(ir.IRBuilder(body))
    try:
        yield Value(defined.args[0])
        emit().ret(ir.Constant(ADDRESS, None))
    finally:
        _builders.pop()
