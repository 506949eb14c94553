"""Imports TensorFlow so that it sees no accelerator and looks for no cloud."""

import contextlib
import os

from deper_jax.data import bucket

bucket.stay_local()
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
# At 1, which JAX sets on import, tf.data warns of every batch that waits while a step compiles.
if os.environ.get("TF_CPP_MIN_LOG_LEVEL", "1") == "1":
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"

import tensorflow as tf  # noqa: E402

__all__ = ["tf"]

with contextlib.suppress(RuntimeError):  # The caller has already put TensorFlow to use.
    tf.config.set_visible_devices([], "GPU")
    tf.config.set_visible_devices([], "TPU")
