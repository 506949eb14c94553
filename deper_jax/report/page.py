"""Makes report.html: one file, with no script, that asks for nothing outside itself."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jinja2

from deper_jax.report import curves, fields, gallery, glossary, scoreboard
from deper_jax.report.caveats import caveats
from deper_jax.storage.fields import flatten

SCORES = "Scores"


class Section(NamedTuple):
    """One part of a report, which an experiment supplies.

    Attributes:
        template: The name of a file in `report/templates`.
        values: What the template reads. It also sees `config` and `metrics`.
        title: The section's entry in the table of contents.
    """

    template: str
    values: Mapping[str, Any]
    title: str

    @property
    def anchor(self) -> str:
        return "-".join(self.title.lower().split())


def render_report(
    *,
    title: str,
    config: Mapping[str, Any],
    metrics: Mapping[str, Any],
    log: Sequence[Mapping[str, Any]],
    sections: Sequence[Section],
) -> bytes:
    """Returns the page of one evaluation, with the training curves and settings after `sections`.

    `config`, `metrics` and `log` are as the run stores them. Unless one of the sections has the
    title "Scores", the page opens with a plain table of the metrics.
    """
    if all(section.title != SCORES for section in sections):
        groups = {"groups": glossary.groups_of(metrics)}
        sections = [Section("plain_scores.html", groups, SCORES), *sections]
    sections = [
        *sections,
        Section("training.html", {"stages": curves.stages(log)}, "Training"),
        Section("settings.html", {}, "Settings"),
    ]
    environment, settings = templates(), metrics.get("settings", {})

    def render(template: str, values: Mapping[str, Any]) -> str:
        return environment.get_template(template).render(values, config=config, metrics=metrics)

    head = {"title": title, "weights": settings.get("weights"), "caveats": list(caveats(settings))}
    bodies = [(section, render(section.template, section.values)) for section in sections]
    html = render("page.html", head | {"sections": bodies})
    return html.encode(errors="replace")  # File names can hold lone surrogates.


def templates() -> jinja2.Environment:
    """The templates of every page, with the filters that they use."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("deper_jax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"curves": curves, "gallery": gallery, "scoreboard": scoreboard}
    environment.filters |= {
        "as_text": fields.as_text,
        "flatten": flatten,
        "label": glossary.label,
        "group_title": glossary.group_title,
        "figure": _figure,
        "counted": _counted,
    }
    return environment


def _figure(value: float | None, digits: int = 3) -> str:
    return f"{value:z.{digits}f}" if value is not None and math.isfinite(value) else "–"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
