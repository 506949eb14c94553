"""Compiled programs, kept between processes."""

import os
import warnings

import jax

from deper_jax.data.files import cache_dir


def cache_compilations() -> None:
    """Turns on JAX's persistent cache, unless the user has chosen a folder for it."""
    if jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        return
    folder = cache_dir("compilations")
    if os.access(folder, os.W_OK):
        # A program whose entry is damaged, or finds no room, is simply compiled.
        warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", 2**31)
        # A command that takes four seconds would spend one of them on its many small programs.
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)
