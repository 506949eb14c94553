"""Writes report.html: one file, with no script, that asks for nothing outside itself."""

import math
from pathlib import Path

import jinja2

from deper_jax.data.files import write_atomically
from deper_jax.report import curves, embedding_map, fields, gallery, glossary, scoreboard, verdict
from deper_jax.report import people as roster
from deper_jax.report import trajectory_shapes as overlay
from deper_jax.report.caveats import caveats
from deper_jax.report.contents import Contents, Subject
from deper_jax.storage.fields import flatten

_MOST_SUBJECTS = 500


def write_report(path: Path, contents: Contents) -> None:
    groups = glossary.groups_of(contents.metrics)
    method = contents.config.get("method")
    subjects = _listed(contents)
    page = templates().get_template("report.html")
    html = page.render(
        contents=contents,
        groups=groups,
        caveats=list(caveats(contents.metrics.get("settings", {}))),
        verdicts={name: verdict.verdict(group, method) for name, group in groups.items()},
        stages=curves.stages(contents.log),
        map=embedding_map.embedding_map(subjects),
        roster=roster.roster(subjects, contents.descriptions),
        pictures=gallery.gallery(contents.descriptions),
        picture_count=len({description.name for description in contents.descriptions}),
        cut_short=sum(description.truncated for description in contents.descriptions),
    )
    write_atomically(path, html.encode(errors="replace"))  # File names can hold lone surrogates.


def _listed(contents: Contents) -> list[Subject]:
    """The subjects by group. Where there are too many, a small group is kept whole."""
    listed = gallery.in_turns((subject.group, subject) for subject in contents.subjects)
    return sorted(listed[:_MOST_SUBJECTS], key=lambda subject: subject.group)


def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("deper_jax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "curves": curves,
        "embedding_map": embedding_map,
        "gallery": gallery,
        "overlay": overlay,
        "scoreboard": scoreboard,
    }
    environment.filters |= {
        "as_text": fields.as_text,
        "flatten": flatten,
        "label": glossary.label,
        "figure": _figure,
        "counted": _counted,
    }
    return environment


def _figure(value: float | None, digits: int = 3) -> str:
    return f"{value:z.{digits}f}" if value is not None and math.isfinite(value) else "–"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
