"""Rules that order regions without training, as baselines for the pointer network."""

from collections.abc import Sequence

from deper_jax.data.coco.photos import Regions
from deper_jax.data.text.grounding import is_person
from deper_jax.gaze.examples import Indices

RULES = ("largest_first", "person_first")

_SELECTED = 2  # The commonest length of a caption's sequence.


def by_rule(rule: str, regions: Regions, among: Sequence[int] | None = None) -> Indices:
    """Orders the regions `among`, or else selects the first two that differ in label."""
    areas, person_first = regions.areas, rule == "person_first"
    order = sorted(
        range(len(regions)) if among is None else among,
        key=lambda i: (not (person_first and is_person(regions.labels[i])), -areas[i], i),
    )
    if among is not None:
        return tuple(order)
    first_of_label = {regions.labels[index] or index: index for index in reversed(order)}
    return tuple(index for index in order if index in first_of_label.values())[:_SELECTED]
