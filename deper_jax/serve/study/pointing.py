"""A box for each noun of a narration that was pointed at."""

import bisect
import difflib
import itertools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from deper_jax.data.collection.records import Box, Narration, Word
from deper_jax.data.study.attention_table import MAX_SECONDS
from deper_jax.data.text.nouns import NounFinder
from deper_jax.prepare.corpora.traces import trace_boxes


def pointed_boxes(narration: Narration, finder: NounFinder) -> list[Box]:
    """The description must have one space between words."""
    written = narration.description.split()
    ends = list(itertools.accumulate(len(word) + 1 for word in written))
    (nouns,) = finder.spans([narration.description])
    times = _times(written, narration.words)[[bisect.bisect(ends, start) for start, _ in nouns]]
    boxes = trace_boxes([np.array(segment) for segment in narration.trace], times)
    boxes[:, 4] = boxes[:, 4].clip(0, MAX_SECONDS)
    return [
        Box(*box.round(6).tolist(), label)  # type: ignore[call-arg]
        for box, (_, label) in zip(boxes, nouns, strict=True)
        if np.isfinite(box).all()
    ]


def _times(written: Sequence[str], timed: Sequence[Word]) -> Float[np.ndarray, "written 2"]:
    """Corrected words share out the time of those they replace. Added ones get NaN."""
    times = np.full((len(written), 2), np.nan)
    matcher = difflib.SequenceMatcher(None, [*map(_bare, written)], [_bare(w.text) for w in timed])
    for change, i, j, k, m in matcher.get_opcodes():
        if j - i == m - k:
            times[i:j] = [(word.start, word.end) for word in timed[k:m]]
        elif change == "replace":
            edges = np.linspace(timed[k].start, timed[m - 1].end, j - i + 1)
            times[i:j] = np.column_stack([edges[:-1], edges[1:]])
    return times


def _bare(word: str) -> str:
    return "".join(filter(str.isalnum, word.casefold()))
