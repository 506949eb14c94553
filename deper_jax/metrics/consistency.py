"""Human consistency: the BLEU-4 of each description against the others of its image."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from deper_jax.metrics import bleu
from deper_jax.metrics.rows import Pair, Row, references_are_shared
from deper_jax.metrics.statistics import Statistics


def statistics(rows: Sequence[Row], pairs: Sequence[Pair]) -> Statistics:
    """Returns the human consistency of the rows, whose tokenized texts are `pairs`.

    References that several rows repeat count once.
    """
    shared = references_are_shared(rows)
    distinct = {row.image if shared else row.trial: index for index, row in enumerate(rows)}
    by_image: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for index in distinct.values():
        by_image[rows[index].image] += [(index, text) for text in pairs[index][1]]

    counts = np.zeros((len(rows), bleu.WIDTH))
    for descriptions in by_image.values():
        if len(descriptions) > 1:
            owners, texts = zip(*descriptions, strict=True)
            np.add.at(counts, list(owners), bleu.held_out_counts(texts))
    return bleu.of_counts(counts)
