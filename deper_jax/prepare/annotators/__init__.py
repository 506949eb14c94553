"""Pretrained models that mark up data. Nothing else in the package imports PyTorch."""

from deper_jax.errors import DeperError

try:
    import torch  # noqa: F401
except ImportError as error:
    raise DeperError(
        f"Finding objects in pictures needs PyTorch, which did not load ({error}). "
        "Install the `annotate` extra: in a checkout, pip install '.[annotate]'"
    ) from error
