"""TFDS and tf.data. Nothing else imports TensorFlow, which here sees no accelerator or cloud."""

import os

os.environ.setdefault("NO_GCE_CHECK", "true")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import contextlib

import tensorflow as tf

with contextlib.suppress(RuntimeError):  # The caller has already put TensorFlow to use.
    tf.config.set_visible_devices([], "GPU")
    tf.config.set_visible_devices([], "TPU")
