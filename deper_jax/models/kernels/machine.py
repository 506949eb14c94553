"""Compiles the kernels for this processor, once, and hands them to XLA."""

import contextlib
import functools
import threading
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
from llvmlite import binding as llvm

from deper_jax.data import files

_lock = threading.Lock()


def register(names: tuple[str, ...], lanes: int) -> None:
    """`names` are those of the product, its transposed form, attention and its gradients."""
    with _lock:
        _registered(names, lanes)


@functools.cache
def _registered(names: tuple[str, ...], lanes: int) -> Any:
    """Returns the engine that holds the machine code, which must outlive every program."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    cpu = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    target = llvm.Target.from_default_triple().create_target_machine(*cpu, jit=True)
    sources = map(files.file_digest, sorted(Path(__file__).parent.glob("*.py")))
    key = files.digest(llvm.llvm_version_info, cpu, names, lanes, *sources)
    path = files.cache_dir("traces", key)
    try:
        code = zlib.decompress(path.read_bytes())
    except (OSError, zlib.error):  # Absent, or damaged.
        code = _compiled(target, names, lanes)
        with contextlib.suppress(OSError):
            files.write_atomically(path, zlib.compress(code))
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    for name in names:
        handler = jax.ffi.pycapsule(engine.get_function_address(name))
        jax.ffi.register_ffi_target(name, handler, platform="cpu")
    return engine


def _compiled(target: Any, names: Sequence[str], lanes: int) -> bytes:
    from llvmlite import ir

    from deper_jax.models.kernels import attention, handlers, product

    kernels = (
        functools.partial(product.product, lanes, False),
        functools.partial(product.product, lanes, True),
        functools.partial(attention.forward, lanes),
        functools.partial(attention.backward, lanes),
    )
    module = ir.Module()
    module.triple, module.data_layout = target.triple, str(target.target_data)
    for name, kernel in zip(names, kernels, strict=True):
        handlers.define(module, name, kernel)
    parsed = llvm.parse_assembly(str(module))
    options = llvm.create_pipeline_tuning_options(speed_level=1)
    options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
    passes = llvm.create_pass_builder(target, options)
    passes.getModulePassManager().run(parsed, passes)
    return target.emit_object(parsed)
