"""Makes a kernel into a handler of XLA's foreign function interface, on XLA's own threads.

The layouts are those of `xla/ffi/api/c_api.h`, version 0.3, which jaxlib ships.
"""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir

from deper_jax.models.kernels.language import (
    ADDRESS,
    I32,
    I64,
    NOTHING,
    SIGNATURE,
    Pointer,
    Value,
    call,
    constant,
    either,
    emit,
    function,
    loop,
    minimum,
    repeat,
    room,
    variable,
    when,
)

VERSION, _BFLOAT16 = (0, 3), 16
# The fields that we use, counted in words of eight bytes.
_EXTENSION, _API, _CONTEXT, _ARGUMENTS, _RESULTS = 1, 2, 3, 9, 14  # XLA_FFI_CallFrame
_METADATA, _MAJOR_AND_MINOR = 3, 3  # XLA_FFI_Metadata_Extension, XLA_FFI_Metadata
_DTYPE, _DATA, _DIMENSIONS = 2, 3, 5  # XLA_FFI_Buffer
_DESTROY_ERROR, _SCHEDULE, _COUNT_THREADS = 8, 17, 18  # XLA_FFI_Api
# Our own record of a call: its frame, the size of the pool, the next task, how many helpers are at
# work, and how many threads still hold the record.
_FRAME, _THREADS, _NEXT, _WORKING, _HOLDERS = _RECORD = range(5)
_CLOSED = -(2**32)


@dataclasses.dataclass(frozen=True)
class Operand:
    """An array that XLA passes in or wants filled, in row-major order."""

    _buffer: Value

    def data(self, element: ir.Type) -> Pointer:
        return Pointer(_field(self._buffer, _DATA).load(), element)

    def shape(self, rank: int) -> list[Value]:
        sizes = _field(self._buffer, _DIMENSIONS).load()
        return [_field(sizes, axis, I64).load() for axis in range(rank)]

    def is_bfloat16(self) -> Value:
        return _field(self._buffer, _DTYPE, I32).load().equals(_BFLOAT16)


@dataclasses.dataclass(frozen=True)
class Invocation:
    """One call of a kernel. Each thread runs the whole kernel, and they share out its `tasks`."""

    _record: Value
    _helper: Value

    @property
    def threads(self) -> Value:
        return _field(self._record, _THREADS, I64).load()

    def arguments(self, count: int) -> list[Operand]:
        return self._operands(_ARGUMENTS, count)

    def results(self, count: int) -> list[Operand]:
        return self._operands(_RESULTS, count)

    def tasks(self, count: Value) -> Iterator[Value]:
        """Loops over the tasks that no other thread has taken. The first one calls for helpers."""
        task = variable(_add(self._record, _NEXT, 1))
        with when(task.load().equals(0)):
            for _ in loop(1, minimum(count, self.threads)):
                _add(self._record, _HOLDERS, 1)
                frame = _field(self._record, _FRAME).load()
                _ask(frame, _SCHEDULE, _field(frame, _CONTEXT).load(), self._helper, self._record)
        with repeat(lambda: task.load() < count):
            yield task.load()
            task.store(_add(self._record, _NEXT, 1))

    def _operands(self, field: int, count: int) -> list[Operand]:
        buffers = _field(_field(self._record, _FRAME).load(), field).load()
        return [Operand(_field(buffers, index).load()) for index in range(count)]


def define(module: ir.Module, name: str, kernel: Callable[[Invocation], None]) -> None:
    """Adds the handler `name`.

    It works on the tasks itself, and then waits only for the helpers that have begun, so a busy
    pool cannot block it. One that comes too late finds the record closed, and touches nothing else.
    """
    with function(module, f"{name}_helper") as record:
        with when(_add(record, _WORKING, 1) > -1):
            call(f"{name}_work", ADDRESS, record)
            _add(record, _WORKING, -1)
        _let_go(record)
    with function(module, name) as frame:
        extension = _field(frame, _EXTENSION).load()
        for executes in either(extension.equals(None)):
            if executes:
                _execute(name, frame)
            else:  # XLA asks for the metadata once, on registering.
                version = _field(_field(extension, _METADATA).load(), _MAJOR_AND_MINOR, I32)
                for place, number in enumerate(VERSION):
                    (version + place).store(number)
    with function(module, f"{name}_work") as record:
        kernel(Invocation(record, Value(module.globals[f"{name}_helper"])))


def _execute(name: str, frame: Value) -> None:
    record = call("calloc", ADDRESS, len(_RECORD), 8)
    _field(record, _FRAME).store(frame)
    _field(record, _HOLDERS, I64).store(1)
    threads = _field(record, _THREADS, I64)
    threads.store(1)  # It stays so where XLA has no pool.
    _ask(frame, _COUNT_THREADS, _field(frame, _CONTEXT).load(), threads.address)
    call(f"{name}_work", ADDRESS, record)

    def is_open() -> Value:
        working = _field(record, _WORKING).address.code
        before = emit().cmpxchg(working, I64(0), I64(_CLOSED), "seq_cst")
        return Value(emit().extract_value(before, 0)) > 0

    with repeat(is_open):
        call("sched_yield", I32)
    _let_go(record)


def _let_go(record: Value) -> None:
    with when(_add(record, _HOLDERS, -1).equals(1)):
        call("free", NOTHING, record)


def _ask(frame: Value, service: int, *fields: Value) -> None:
    """Calls a function of XLA's with these fields. If it fails, we do without more threads."""
    error = _call_api(frame, service, *fields)
    for succeeded in either(error.equals(None)):
        if not succeeded:
            _call_api(frame, _DESTROY_ERROR, error)


def _call_api(frame: Value, service: int, *fields: Value) -> Value:
    words = [constant(8 * (2 + len(fields))), constant(0), *fields]
    arguments = room(I64, len(words))
    for index, word in enumerate(words):
        (arguments + index).store(word)
    target = _field(_field(frame, _API).load(), service, ir.PointerType(SIGNATURE)).load()
    return Value(emit().call(target.code, [arguments.address.code]))


def _add(record: Value, field: int, amount: int) -> Value:
    """Atomically. It returns the number from before."""
    place = _field(record, field).address.code
    return Value(emit().atomic_rmw("add", place, I64(amount), "seq_cst"))


def _field(address: Value, word: int, kind: Any = ADDRESS) -> Pointer:
    return (Pointer(address, I64) + word).of(kind)
