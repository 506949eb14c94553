"""The tables of the results page. Its sentences are written by hand, and are left as they are."""

import dataclasses
import re
import statistics
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from benchmarks.sweep.jobs import Job, in_order
from benchmarks.sweep.samples import Difference, Sample, difference, statistics_of
from deper_jax.data.files import write_atomically
from deper_jax.report import glossary
from deper_jax.report.formats import markdown
from deper_jax.report.table import Figure, ResultRow, Table
from deper_jax.table import table

# For a name and a group, the rows of each seed.
Samples = Mapping[tuple[str, str], Sequence[Sample]]


def lines_of_runs(runs: Mapping[str, Sequence[Job]]) -> list[ResultRow]:
    """What `deper table` says of each name's seeds."""
    lines = []
    for name, seeds in runs.items():
        found = table([job.folder for job in seeds]).lines
        if any(line.seeds != len(seeds) for line in found):
            raise ValueError(f"The runs of {name} differ in more than their seed.")
        lines += [dataclasses.replace(line, name=name) for line in found]
    return lines


def lines_of_samples(samples: Samples, scores: Sequence[str]) -> list[ResultRow]:
    def figure(seeds: Sequence[Sample], score: str) -> Figure:
        values = [statistics_of(sample, score).total() for sample in seeds]
        return Figure(statistics.fmean(values), statistics.stdev(values) if seeds[1:] else None)

    return [
        ResultRow(name, group, {score: figure(seeds, score) for score in scores}, "", len(seeds))
        for (name, group), seeds in samples.items()
    ]


def scores_table(lines: Sequence[ResultRow], scores: Sequence[str]) -> str:
    groups = list(dict.fromkeys(line.group for line in lines))
    return markdown(Table(sorted(lines, key=lambda x: groups.index(x.group)), list(scores), []))


def paired_table(samples: Samples, pairs: Sequence[tuple[str, str]], scores: Sequence[str]) -> str:
    """Each pair's difference, in every group that has both."""
    rows = [["Difference", "Group", *map(glossary.label, scores)], ["---"] * (2 + len(scores))]
    for group in dict.fromkeys(group for _, group in samples):
        for first, second in pairs:
            if (first, group) in samples and (second, group) in samples:
                sides = samples[first, group], samples[second, group]
                cells = (_cell(difference(*sides, score)) for score in scores)
                rows.append([f"{first} − {second}", group, *cells])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def cost(part: str, jobs: Iterable[Job]) -> str:
    records = [job.record for job in in_order(jobs)]
    machines = " and ".join(sorted({record["machine"] for record in records}))
    minutes = sum(record["seconds"] for record in records) / 60
    return f"`--parts {part}`: {minutes:.0f} minutes on {machines}.\n"


def rewrite(page: Path, part: str, blocks: Sequence[str]) -> None:
    """Replaces what stands between the part's two marks."""
    text, start, end = page.read_text(encoding="utf-8"), f"<!-- {part} -->", f"<!-- /{part} -->"
    if not (found := re.search(f"{re.escape(start)}.*?{re.escape(end)}", text, re.DOTALL)):
        raise ValueError(f"{page} needs the marks {start} and {end}.")
    middle = "\n".join([f"{start}\n", *blocks, end])
    write_atomically(page, text[: found.start()] + middle + text[found.end() :])


def _cell(found: Difference) -> str:
    if not found.interval:
        return "–"
    low, high = found.interval
    text = f"{found.mean:+z.3f} ({low:z.3f} to {high:z.3f})".replace("-", "−")
    return f"**{text}**" if low > 0 or high < 0 else text
