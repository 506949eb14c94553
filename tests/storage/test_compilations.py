import os
import subprocess
import sys


def test_programs_are_kept_in_the_users_cache(tmp_path):
    environment = os.environ | {"DEPER_CACHE": str(tmp_path)}
    del environment["JAX_COMPILATION_CACHE_DIR"]
    program = "import jax; from deper_jax.storage.compilations import cache_compilations\n"
    program += "cache_compilations(); jax.jit(lambda x: x + 1)(1)"
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    assert list(tmp_path.glob("compilations/*lambda*"))
