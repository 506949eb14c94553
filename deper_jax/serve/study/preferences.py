"""Computes Table 3 of DEPER's supplement from the comparisons that are finished."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, structs

from deper_jax.data.collection.records import REASONS, Comparison, Pair, System, model_ids
from deper_jax.data.study.prepared import csv_lines
from deper_jax.metrics import rouge, unspaced
from deper_jax.metrics.cider import Cider
from deper_jax.metrics.rows import Row
from deper_jax.metrics.tokens import python_tokens
from deper_jax.serve.study.intervals import ClusteredMean, estimate_score, estimate_share

MEASURES = ("win", *REASONS, "rouge_l", "cider")


class PreferenceTable(Struct):
    """Each system's figures, and the counts of what they cover and leave out.

    A row holds `system` and, for each measure, its value and then `_count`, `_low` and `_high`.
    """

    rows: list[dict[str, Any]]
    people: int
    choices: int
    identical: int
    references: int
    unfinished: int
    other_systems: int

    def as_csv(self) -> bytes:
        """Returns a line for each system, which also says how many people and choices it covers."""
        counts = {"people": self.people, "choices": self.choices}
        rows = [row | counts for row in self.rows]
        return csv_lines([list(rows[0]), *(list(row.values()) for row in rows)])


def preference_table(
    comparisons: Sequence[Comparison], systems: tuple[System, System]
) -> PreferenceTable:
    """Leaves out unfinished comparisons, since a running count would show which system is which."""
    finished = [each for each in comparisons if each.next_pair is None]
    people = [each.pairs for each in finished if model_ids(each.systems) == model_ids(systems)]
    pairs = [pair for person in people for pair in person]
    return PreferenceTable(
        rows=[_row(system.name, side, people) for side, system in enumerate(systems)],
        people=len(people),
        choices=len(pairs),
        identical=sum(pair.texts[0] == pair.texts[1] for pair in pairs),
        references=sum(pair.reference is not None for pair in pairs),
        unfinished=len(comparisons) - len(finished),
        other_systems=len(finished) - len(people),
    )


def _row(name: str, side: int, people: Sequence[Sequence[Pair]]) -> dict[str, Any]:
    estimates = {"win": estimate_share([[p.winner == side for p in pairs] for pairs in people])}
    for reason in REASONS:
        ticked = [[reason in p.reasons for p in pairs if p.winner == side] for pairs in people]
        estimates[reason] = estimate_share(ticked)
    estimates |= _scores(side, people)
    row: dict[str, Any] = {"system": name} | {key: estimates[key].value for key in MEASURES}
    for key in MEASURES:
        parts = structs.asdict(estimates[key])
        row |= {f"{key}_{part}": parts[part] for part in ("count", "low", "high")}
    return row


def _scores(side: int, people: Sequence[Sequence[Pair]]) -> dict[str, ClusteredMean]:
    """Scores one system's texts against what each person said of the picture themselves."""
    rows = [
        [
            Row(image=pair.image, prediction=pair.texts[side], references=(pair.reference,))
            for pair in pairs
            if pair.reference is not None
        ]
        for pairs in people
    ]
    by_character = unspaced.need_splitting([row for person in rows for row in person])

    def tokens(text: str) -> str:
        pieces = unspaced.pieces(text) if by_character else [text]
        pieces[::2] = python_tokens(pieces[::2])
        return " ".join(filter(None, pieces))

    scored = [
        [(tokens(row.prediction), (tokens(row.references[0]),)) for row in person]
        for person in rows
        if person
    ]
    cider = Cider([references for person in scored for _, references in person])
    rouges = [rouge.statistics(person).per_row().tolist() for person in scored]
    ciders = [cider.statistics(person).per_row().tolist() for person in scored if cider.is_defined]
    return {"rouge_l": estimate_score(rouges, most=1), "cider": estimate_score(ciders, most=10)}
