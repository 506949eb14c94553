"""The pointer network against the order of captions (Table 3), and against that of real gaze."""

from collections.abc import Mapping, Sequence

from benchmarks.sweep import page
from benchmarks.sweep.jobs import Job, step, training
from benchmarks.sweep.parts.part import SEEDS, Part, Places
from benchmarks.sweep.samples import read_rows

_NETWORKS = {"sinkhorn": "Sinkhorn", "order": "PtrNet-order", "gp": "PtrNet-GP"}
_RULES = {"person_first": "Person first", "largest_first": "Largest first"}


def pointer(places: Places, kind: str, seed: int) -> Job:
    config = "gaze_cpu:captioner=none" if kind == "gp" else f"pointer_cpu:pointer={kind}"
    folder = places.work / "coco" / f"pointer-{kind}-{seed}"
    return training(folder, config, places.data / "coco", {"seed": seed})


def table3(places: Places) -> Part:
    runs = {kind: [pointer(places, kind, seed) for seed in SEEDS] for kind in _NETWORKS}
    scored = {k: [step("orders", j.folder / "by_row", j) for j in jobs] for k, jobs in runs.items()}

    def tables() -> list[str]:
        samples = _samples(scored, _RULES)
        samples = {**samples, **_of_long_captions(samples)}
        pairs = [("PtrNet-order", "Sinkhorn")]
        pairs += [(network, "Person first") for network in _NETWORKS.values()]
        lines = page.lines_of_samples(samples, ["accuracy", "kendall_tau", "pmr"])
        return [
            page.scores_table(lines, ["accuracy", "kendall_tau", "pmr"]),
            page.paired_table(samples, pairs, ["accuracy", "kendall_tau", "pmr"]),
        ]

    return Part([job for jobs in scored.values() for job in jobs], tables)


def real_gaze(places: Places) -> Part:
    runs = {kind: [pointer(places, kind, seed) for seed in SEEDS] for kind in ("order", "gp")}
    scored = {
        kind: [step("gaze", job.folder / "didec", job, places.data / "didec") for job in jobs]
        for kind, jobs in runs.items()
    }
    others = {"people": "Another person"} | _RULES

    def tables() -> list[str]:
        samples = _samples(scored, others, depend_on_seed=True)
        pairs = [(_NETWORKS[kind], other) for kind in scored for other in others.values()]
        return [
            page.scores_table(page.lines_of_samples(samples, ["kendall_tau"]), ["kendall_tau"]),
            page.paired_table(samples, pairs, ["kendall_tau"]),
        ]

    return Part([job for jobs in scored.values() for job in jobs], tables)


def _of_long_captions(samples: page.Samples) -> page.Samples:
    """A rule selects two regions, so it fails most captions that name one. These name more."""
    return {  # Accuracy's denominator is the length of the true sequence.
        (name, "selected, 2+"): [[r for r in rows if r["accuracy"][1] > 1] for rows in seeds]
        for (name, group), seeds in samples.items()
        if group == "selected"
    }


def _samples(
    scored: Mapping[str, Sequence[Job]], others: Mapping[str, str], depend_on_seed: bool = False
) -> page.Samples:
    """Where `others` order the regions that PtrNet-GP selects, they `depend_on_seed` as it does."""
    samples = {}
    for kind, jobs in scored.items():
        group = "selected" if kind == "gp" else "given"
        samples[_NETWORKS[kind], group] = [read_rows(job.folder, system="network") for job in jobs]
        seeds = jobs if depend_on_seed and kind == "gp" else jobs[:1]
        for system, name in others.items():
            samples[name, group] = [read_rows(job.folder, system=system) for job in seeds]
    return dict(sorted(samples.items(), key=lambda item: item[0][0] in others.values()))
