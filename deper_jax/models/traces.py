"""Jitted functions whose traces are kept on disk, beside JAX's cache of compiled programs.

JAX finds a compiled program only after tracing it again, which takes longer than one description.
"""

import contextlib
import functools
import re
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import flax
import jax
from jax import export

from deper_jax.data import files
from deper_jax.models.kernels import calls as kernels

_SETTINGS = ("jax_default_matmul_precision", "jax_enable_x64")


class Traced:
    """`jax.jit` of a function in this package. Its `static` arguments are given by name.

    Traces are kept only on a single CPU, and only while the compilation cache is our own.
    """

    def __init__(self, function: Callable[..., Any], static: Sequence[str] = ()) -> None:
        self._jitted, self._static = jax.jit(function, static_argnames=static), static
        self._name, self._loaded = function.__qualname__, functools.cache(self._load)
        functools.update_wrapper(self, function)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._jitted, name)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else functools.partial(self, instance)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        dynamic = {name: value for name, value in named.items() if name not in self._static}
        leaves, structure = jax.tree.flatten((arguments, dynamic))
        if not _keeps_traces() or any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
            return self._jitted(*arguments, **named)
        types = tuple((t.shape, t.dtype, t.weak_type) for t in map(jax.typeof, leaves))
        static = tuple((name, named[name]) for name in self._static)
        settings = tuple(jax.config.values[name] for name in _SETTINGS)
        return self._loaded(structure, types, static, settings)(*leaves)

    def _load(self, structure: Any, types: Any, static: Any, settings: Any) -> Any:
        def flat(*leaves: Any) -> Any:
            arguments, dynamic = jax.tree.unflatten(structure, leaves)
            return self._jitted(*arguments, **dynamic, **dict(static))

        call = re.sub(r" at 0x\w+", "", repr((self._name, structure, types, static, settings)))
        path = files.cache_dir("traces", files.digest(_code(), kernels.available(), call))
        with contextlib.suppress(OSError, zlib.error):  # Absent, or damaged.
            return _callable(bytearray(zlib.decompress(path.read_bytes())))
        shapes = [jax.ShapeDtypeStruct(size, dtype, weak_type=weak) for size, dtype, weak in types]
        ours = [export.DisabledSafetyCheck.custom_call(name) for name in kernels.TARGETS]
        content = export.export(jax.jit(flat), disabled_checks=ours)(*shapes).serialize()
        with contextlib.suppress(OSError):
            files.write_atomically(path, zlib.compress(content))
        return _callable(content)


def returned(kind: Any) -> Any:
    """Marks a NamedTuple as one that a `Traced` function may return."""
    return export.register_namedtuple_serialization(kind, serialized_name=kind.__name__)


def _callable(content: bytearray) -> Any:
    if any(name.encode() in content for name in kernels.TARGETS):
        kernels.register()
    return jax.jit(export.deserialize(content).call)


def _keeps_traces() -> bool:
    ours = jax.config.values["jax_compilation_cache_dir"] == str(
        files.cache_root() / "compilations"
    )
    return ours and jax.default_backend() == "cpu" and jax.device_count() == 1


@functools.cache
def _code() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return files.digest(jax.__version__, flax.__version__, *map(files.file_digest, sources))
