"""Table 3 of DEPER's supplement, from the comparisons that are finished."""

from collections.abc import Sequence
from typing import Any

from deper_jax.data.collection.records import REASONS, Comparison, Pair, System
from deper_jax.metrics import rouge
from deper_jax.metrics.cider import Cider
from deper_jax.metrics.tokens import python_tokens


def preference_table(
    comparisons: Sequence[Comparison], systems: tuple[System, System]
) -> dict[str, Any]:
    """An unfinished comparison is left out, since a running count would show who is who."""
    finished = [each for each in comparisons if each.next_pair is None]
    alike = [each for each in finished if _ids(each.systems) == _ids(systems)]
    pairs = [pair for each in alike for pair in each.pairs]
    return {
        "rows": [_row(system.name, side, pairs) for side, system in enumerate(systems)],
        "people": len(alike),
        "choices": len(pairs),
        "identical": sum(pair.texts[0] == pair.texts[1] for pair in pairs),
        "references": sum(pair.reference is not None for pair in pairs),
        "unfinished": len(comparisons) - len(finished),
        "other_systems": len(finished) - len(alike),
    }


def _ids(systems: Sequence[System]) -> list[str]:
    """A name holds that of the run's folder, which may have been changed since."""
    return [system.model_id for system in systems]


def _row(name: str, side: int, pairs: Sequence[Pair]) -> dict[str, Any]:
    won = [pair for pair in pairs if pair.winner == side]
    reasons: dict[str, float | None] = {
        reason: sum(reason in pair.reasons for pair in won) / len(won) if won else None
        for reason in REASONS
    }
    return {"system": name, "win": len(won) / len(pairs), **reasons, **_scores(side, pairs)}


def _scores(side: int, pairs: Sequence[Pair]) -> dict[str, float | None]:
    """Against what each person said of the picture themselves."""
    tokens = [python_tokens([p.texts[side], p.reference]) for p in pairs if p.reference is not None]
    scored = [(text, (reference,)) for text, reference in tokens]
    cider = Cider([references for _, references in scored])
    return {
        "rouge_l": rouge.statistics(scored).total() if scored else None,
        "cider": cider.statistics(scored).total() if cider.is_defined else None,
    }
