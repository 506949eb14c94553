"""The cross-validation that chose the settings of `deper_cpu`. It reads no test scene."""

from benchmarks.sweep.parts.part import Part, Places


def part(places: Places) -> Part:
    return Part([], list)
