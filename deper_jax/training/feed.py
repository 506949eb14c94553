"""A stage's batches, gathered in parallel by tf.data while the steps before are running."""

import os
from collections.abc import Callable, Generator
from typing import Any

import jax
import numpy as np

_PREFETCH = 2
_MOST_THREADS = 8


def feed(batch: Callable[[int], Any], indices: range) -> Generator[Any, None, None]:
    """`batch(index)` for each index, in order.

    It raises what `batch` raises, in its turn, and leaves no thread at work once it is closed.
    """
    from deper_jax.training.tensorflow_setup import tf  # It takes seconds to import.

    first, structure = jax.tree.flatten(batch(indices[0]))
    errors: dict[int, BaseException] = {}  # No batch after one of these is wanted.

    def gather(index: np.ndarray) -> list[np.ndarray]:
        try:
            if index < min(list(errors), default=indices.stop):
                return [np.array(True), *jax.tree.leaves(batch(int(index)))]
        except BaseException as error:  # TensorFlow would turn it into one of its own.
            errors[int(index)] = error
        return [np.array(False), *first]

    kinds = [tf.bool, *(tf.as_dtype(array.dtype) for array in first)]
    as_it_is = tf.autograph.experimental.do_not_convert
    batches = (
        tf.data.Dataset.range(indices.start + 1, indices.stop)
        .map(
            as_it_is(lambda index: tf.numpy_function(gather, [index], kinds)),
            num_parallel_calls=min(os.cpu_count() or 1, _MOST_THREADS),
            deterministic=True,
        )
        .take_while(as_it_is(lambda whole, *_: tf.reshape(whole, ())))
        .prefetch(_PREFETCH)
        .as_numpy_iterator()
    )
    try:
        yield jax.tree.unflatten(structure, first)
        for _, *arrays in batches:
            yield jax.tree.unflatten(structure, arrays)
        if errors:
            raise errors[min(errors)]
    finally:
        errors[-1] = GeneratorExit()
        for _ in batches:
            pass
        del batches  # This waits for the threads.
