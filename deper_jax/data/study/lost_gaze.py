"""Refuses a table of attention that would be mostly left out, and names the likely cause."""

import difflib
from collections.abc import Iterator, Mapping

import numpy as np

from deper_jax.data.study.attention_rows import AttentionRows

# Fewer faulty rows than these may be chance, in a table and among one subject's rows.
_FEWEST_IN_TABLE, FEWEST_OF_SUBJECT = 3, 5


def refuse_lost_rows(rows: AttentionRows, faults: Mapping[str, np.ndarray]) -> None:
    """Stops where most rows of the table, or of one subject, have a fault.

    Args:
        rows: The table, with its repeats already excluded.
        faults: For each likely cause and its remedy, the rows that it would cost.
    """
    counted = rows.kept & (rows.trial >= 0)
    lost = counted & np.logical_or.reduce(list(faults.values()))
    for who, group, fewest in _mostly_lost(rows, lost, counted):
        counts = {cause: (faulty & group).sum() for cause, faulty in faults.items()}
        cause, total = max(counts, key=counts.__getitem__), (lost & group).sum()
        if counts[cause] >= fewest or total >= 2 * FEWEST_OF_SUBJECT:
            raise rows.error(
                np.argmax(faults[cause] & group),
                f"{total:,} of the {group.sum():,} rows of {who} cannot be used. {cause} "
                "If the gaze really was lost, delete those rows.",
            )


def _mostly_lost(
    rows: AttentionRows, lost: np.ndarray, counted: np.ndarray
) -> Iterator[tuple[str, np.ndarray, int]]:
    if lost.sum() > counted.sum() / 2:
        yield "the table", counted, _FEWEST_IN_TABLE
    losses, counts = np.bincount(rows.subject, lost), np.bincount(rows.subject, counted)
    for i in np.flatnonzero((losses > counts / 2) & (losses >= FEWEST_OF_SUBJECT)):
        yield f"subject {rows.subjects[i]!r}", counted & (rows.subject == i), FEWEST_OF_SUBJECT


def refuse_unjoined_rows(rows: AttentionRows) -> None:
    """Stops where rows find no trial while trials find no rows, as when names are spelled apart.

    Rows of people or pictures that were never described cost no trial its gaze, and may stay.
    """
    unjoined = rows.trial < 0
    if not unjoined.any():
        return
    owners = np.array([trial.subject for trial in rows.trials])
    bare = np.bincount(rows.trial[~unjoined], minlength=len(owners)) == 0
    described = set(owners.tolist())
    without_rows = sorted(described.difference(rows.subjects))
    counts, strays = np.bincount(rows.subject), np.bincount(rows.subject, unjoined)
    fewest = min(FEWEST_OF_SUBJECT, np.median(counts))
    for i in np.flatnonzero((strays > counts / 2) & (strays >= fewest)):
        subject, first = rows.subjects[i], np.argmax(unjoined & (rows.subject == i))
        if subject not in described and without_rows:
            (nearest,) = difflib.get_close_matches(subject, without_rows, n=1, cutoff=0)
            raise rows.error(
                first,
                f"subject {subject!r} has no usable description, while {nearest!r} has "
                "descriptions and no rows here. Spell each person's id one way in every table, "
                "or delete the rows of someone who described nothing.",
            )
        own = owners == subject
        if own.any() and bare[own].mean() >= 0.5:
            raise rows.error(
                first,
                f"{strays[i]:,.0f} of the {counts[i]:,} rows of subject {subject!r} name no image "
                f"that they described, while {rows.trials[(own & bare).argmax()].name} has no "
                "rows here. Name each image as the descriptions do, by its path under images/.",
            )
    if unjoined.mean() > 0.5 and bare.mean() > 0.5:
        example = rows.trials[bare.argmax()]
        raise rows.error(
            unjoined.argmax(),
            f"{unjoined.sum():,} of the {len(unjoined):,} rows fit no trial. Spell subjects and "
            f"images as the descriptions do, such as {example.subject!r} and {example.name!r}.",
        )
