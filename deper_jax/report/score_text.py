"""The result of `score` as text for a terminal."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from tabulate import tabulate

from deper_jax.report import glossary


def format_scores(result: Mapping[str, Any], name: str = "A", rival: str | None = "B") -> str:
    """`name` and `rival` say whose predictions were scored, and whose they were compared with."""
    groups = glossary.groups_of(result)
    if not all(isinstance(group, Mapping) for group in groups.values()):
        groups = {"": result}
    parts = []
    for title, group in groups.items():
        parts += [_scores(title, group), "\n".join(_notes(group))]
        if comparison := group.get("comparison"):
            lines = [f"A is {name}, and B is {rival}.", _tests(comparison), *comparison["notes"]]
            parts.append("\n".join(lines))
    return "\n\n".join(parts)


def _scores(title: str, group: Mapping[str, Any]) -> str:
    rows = [
        (key, value, _interval(group["intervals"].get(key)))
        for key, value in glossary.scores_of(group).items()
    ]
    return tabulate(rows, (title, "score", "95% interval"), "plain", ".3f", missingval="null")


def _notes(group: Mapping[str, Any]) -> Iterator[str]:
    yield ", ".join(f"{key.replace('_', ' ')}: {n:,}" for key, n in group["counts"].items())
    keys = defaultdict(list)
    for key, reason in group["reasons"].items():
        keys[reason].append(key)
    yield from (f"{', '.join(names)}: {reason}" for reason, names in keys.items())


def _tests(comparison: Mapping[str, Any]) -> str:
    rows = [
        (key, test["a"], test["b"], test["difference"], test["p"], _interval(test["interval"]))
        for key, test in comparison["scores"].items()
    ]
    header = ("", "A", "B", "A - B", "p", "95% interval")
    return tabulate(rows, header, "plain", ("", ".3f", ".3f", "+.3f", ".4f"))


def _interval(bounds: list[float] | None) -> str:
    return "{:.3f} to {:.3f}".format(*bounds) if bounds else ""
