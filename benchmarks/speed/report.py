"""The results as Markdown."""

from collections.abc import Iterator, Sequence
from typing import Any

from benchmarks.speed.cases import RATIOS


def as_text(results: dict[str, Any]) -> str:
    settings = ", ".join(f"{name} {value}" for name, value in results["settings"].items())
    ceilings = "; ".join(
        f"{side} {rates['flops_per_second'] / 1e9:,.0f} GFLOP/s and "
        f"{rates['bytes_per_second'] / 1e9:,.0f} GB/s"
        for side, rates in results["ceilings"].items()
    )
    ratios = (
        (f"`{key}`", RATIOS[key][1], f"{ratio:.2f}×", f"{RATIOS[key][2]}×")
        for key, ratio in results["ratios"].items()
    )
    columns = "Case|Side|Seconds (range)|Ours is|GFLOP|Of ceiling|Compile, s|Caching, s|Peak, GiB"
    parts = [
        settings,
        f"Ceilings: {ceilings}",
        _table(("Ratio", "Against", "Ours is", "Goal on two cores"), *ratios),
        _table(columns.split("|"), *_rows(results["cases"])),
        *(f"{case} was skipped: {reason}." for case, reason in results["skipped"].items()),
    ]
    return "\n\n".join(parts)


def _rows(cases: dict[str, Any]) -> Iterator[Sequence[str]]:
    for case, sides in cases.items():
        for name, side in sides.items():
            shares = side.get("share_of_ceiling", {})
            bound = max(shares, key=shares.get, default=None)
            yield (
                f"`{case}`" if name == "ours" else "",
                f"{name} ({side['setting']})" if "setting" in side else name,
                f"{side['seconds']:.3g} ({side['fastest']:.3g}–{side['slowest']:.3g})",
                "" if name == "ours" else f"{side['seconds'] / sides['ours']['seconds']:.1f}×",
                _number(side.get("flops"), 1e9, ",.0f"),
                f"{shares[bound]:.0%} {bound}" if bound else "",
                _number(side.get("compile_seconds")),
                _number(side.get("caching_seconds")),
                _number(side["peak_bytes"], 2**30),
            )


def _number(value: float | None, unit: float = 1, form: str = ".1f") -> str:
    return format(value / unit, form) if value else ""


def _table(header: Sequence[str], *rows: Sequence[str]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])
