"""A task's batches, gathered by tf.data while the step before is running."""

import threading
from collections.abc import Generator, Sequence
from typing import Any

import jax
import numpy as np

from deper_jax.training.stage import Stage
from deper_jax.training.tensorflow_setup import tf

_PREFETCH = 2


def feed(rows: Sequence[Any], task: Stage, indices: range) -> Generator[Any, None, None]:
    """Raises what the task raises, and leaves no thread at work once it is closed."""
    first, structure = jax.tree.flatten(task.batch(indices[0], rows))
    stopped, errors = threading.Event(), []

    def gather(index: np.ndarray) -> list[np.ndarray]:
        try:
            if not stopped.is_set():
                return [np.array(True), *jax.tree.leaves(task.batch(int(index), rows))]
        except Exception as error:  # TensorFlow would turn it into one of its own.
            errors.append(error)
            stopped.set()
        return [np.array(False), *first]

    kinds = [tf.bool, *(tf.as_dtype(array.dtype) for array in first)]
    batches = (
        tf.data.Dataset.range(indices.start + 1, indices.stop)
        .map(
            tf.autograph.experimental.do_not_convert(
                lambda i: tf.numpy_function(gather, [i], kinds)
            )
        )
        .take_while(tf.autograph.experimental.do_not_convert(lambda ok, *_: tf.reshape(ok, ())))
        .prefetch(_PREFETCH)
        .as_numpy_iterator()
    )
    try:
        yield jax.tree.unflatten(structure, first)
        for _, *arrays in batches:
            yield jax.tree.unflatten(structure, arrays)
    finally:
        stopped.set()
        for _ in batches:
            pass
    if errors:
        raise errors[0]
