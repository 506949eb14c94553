"""Makes a box for each noun of a narration that was pointed at, and for no other.

There are two ways to point. One is to move the pointer to a thing while naming it, as in Localized
Narratives. The other is to mark it with a click, a tap or a drag, and then to type its name.
"""

import bisect
import collections
import difflib
import itertools
from collections.abc import Sequence

import msgspec
import numpy as np
from jaxtyping import Float

from deper_jax.data.collection.records import Box, Narration, Word
from deper_jax.data.study.attention_table import MAX_SECONDS
from deper_jax.data.text.nouns import NounFinder
from deper_jax.prepare.corpora.traces import trace_boxes

_LEAST_SIDE = 0.02  # Of the picture. A smaller move is a tremor, and a smaller box is widened.
_AHEAD = 3  # Seconds by which a speaker's pointer may reach a thing before its name.
_ALREADY_THERE = 0.5  # A pointer that is seen within so many seconds did not come, but was there.
_ALIKE = 0.6  # The least similarity of spelling between a word and its correction.


def pointed_boxes(narration: Narration, finder: NounFinder) -> list[tuple[float, Box]]:
    """Returns each box with the time at which its noun began, in the order of the description.

    The description must have one space between words.
    """
    segments = [np.array(segment) for segment in narration.trace if segment]
    boxes, earlier_end = {}, -np.inf
    nouns = _timed_nouns(narration, finder)
    for place in sorted(range(len(nouns)), key=lambda place: nouns[place].start):
        noun = nouns[place]
        (traced,) = trace_boxes(segments, np.array([[noun.start, noun.end]]))
        marks = [mark for mark in narration.marks if earlier_end < mark[4] <= noun.end]
        # A typist's hands are busy, so a pointer that rests during a typed word says nothing.
        lead = _AHEAD if narration.mode == "voice" else 0
        since = min(noun.start, max(earlier_end, noun.start - lead))
        if marks:
            boxes[place] = _box(np.array(marks[-1][:4]), noun.end - noun.start, noun.text)
        elif np.isfinite(traced).all() and _has_moved(segments, since, noun.end, bool(lead)):
            boxes[place] = _box(traced[:4], traced[4], noun.text)
        earlier_end = noun.end
    timed = [(nouns[place].start, boxes[place]) for place in sorted(boxes)]
    return [(start, box) for start, box in timed if start not in narration.removed]


def corrected_boxes(boxes: Sequence[Box], description: str, finder: NounFinder) -> list[Box]:
    """Keeps the boxes whose nouns a corrected description still has, under their new spelling."""
    (spans,) = finder.spans([description])
    words = {_bare(word) for word in description.split()} | {noun for _, noun in spans}
    unboxed = sorted({noun for _, noun in spans} - {box.label for box in boxes})
    kept = []
    for box in boxes:
        if box.label in words or not box.label:
            kept.append(box)
        elif respelled := difflib.get_close_matches(box.label, unboxed, 1, _ALIKE):
            kept.append(msgspec.structs.replace(box, label=respelled[0]))
    return kept


def _timed_nouns(narration: Narration, finder: NounFinder) -> list[Word]:
    """Nouns that share a word are left out, since nothing tells which of them was pointed at."""
    written = narration.description.split()
    ends = list(itertools.accumulate(len(word) + 1 for word in written))
    (spans,) = finder.spans([narration.description])
    places = [bisect.bisect(ends, offset) for offset, _ in spans]
    counts, sources = collections.Counter(places), _sources(written, narration.words)
    return [
        Word(noun, sources[place].start, sources[place].end)
        for place, (_, noun) in zip(places, spans, strict=True)
        if place in sources and counts[place] == 1
    ]


def _sources(written: Sequence[str], timed: Sequence[Word]) -> dict[int, Word]:
    """Finds the timed word behind each written one, by its place, where there is such a word.

    A changed word counts as a correction only if it is spelled much like the one that it replaces,
    and only while half of the text is unchanged. Anything else names what was never pointed at.
    """
    new, old = [_bare(word) for word in written], [_bare(word.text) for word in timed]
    unchanged: dict[int, Word] = {}
    corrected: dict[int, Word] = {}
    for change, i, j, k, m in difflib.SequenceMatcher(None, new, old, False).get_opcodes():
        if change == "equal":
            unchanged.update(zip(range(i, j), timed[k:m], strict=True))
        elif change == "replace":
            replaced = dict(zip(old[k:m], timed[k:m], strict=True))
            for place in range(i, j):
                if alike := difflib.get_close_matches(new[place], replaced, 1, _ALIKE):
                    corrected[place] = replaced.pop(alike[0])
    return unchanged | corrected if 2 * len(unchanged) >= len(written) else unchanged


def _has_moved(
    segments: Sequence[Float[np.ndarray, "samples 3"]], start: float, end: float, may_arrive: bool
) -> bool:
    """Tells whether the pointer moved on the picture in that time, or, if allowed, came onto it."""
    if may_arrive and any(max(start, _ALREADY_THERE) <= each[0, 2] <= end for each in segments):
        return True
    samples = np.concatenate(segments)
    points = samples[(start <= samples[:, 2]) & (samples[:, 2] <= end), :2]
    return bool(np.ptp(points, axis=0).max() >= _LEAST_SIDE)


def _box(corners: Float[np.ndarray, "4"], duration: float, label: str) -> Box:
    """Widens a point or a line about its middle, so that every box has an area."""
    low, high = np.sort(corners.reshape(2, 2), axis=0)
    size = np.maximum(high - low, _LEAST_SIDE)
    low = ((low + high - size) / 2).clip(0, 1 - size)
    x0, y0, x1, y1 = np.concatenate([low, low + size]).round(6).tolist()
    return Box(x0, y0, x1, y1, round(float(np.clip(duration, 0, MAX_SECONDS)), 6), label)


def _bare(word: str) -> str:
    return "".join(filter(str.isalnum, word.casefold()))
