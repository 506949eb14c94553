"""Made-up contents of a report, and a parser that reads the page back."""

import dataclasses
from html.parser import HTMLParser

import numpy as np

from deper_jax.gaze.report import Sample, caption_sections
from deper_jax.report.contents import ScoredTrial, Subject
from deper_jax.report.descriptions import description_sections
from deper_jax.report.page import render_report

BOXES = np.array([[0.0, 0.0, 0.5, 0.5, 0.2], [0.5, 0.25, 1.0, 0.75, 1.5]])
LOG = [
    {"stage": "encoder", "step": 1, "seconds": 1.0, "loss": 3.0, "grad_norm": 1.0},
    {"stage": "encoder", "step": 2, "seconds": 2.0, "loss": 2.0, "grad_norm": 1.0},
    {"stage": "encoder", "step": 2, "val_loss": 2.5, "best": True},
]


def description(image, subject="p1", **changes):
    scores = {"cider": 0.5, "oss": 0.25, "own_wins": 1.0, "meteor": None}
    usual = ScoredTrial(
        subject,
        "seen",
        image,
        image.name,
        "A red cat.",
        "A cat.",
        False,
        scores,
        BOXES,
        BOXES[:, :4],
    )
    return dataclasses.replace(usual, **changes)


def subject(name="p1", group="seen", seed=0, trials=3):
    vectors = np.random.default_rng(seed).normal(size=(trials + 1, 16))
    return Subject(name, group, 5, vectors[0], vectors[0] + vectors[1:] / 10)


def group(**changes):
    """Every check is above chance. A change is a value, or a value and its interval."""
    scores = {
        "cider": (0.61, [0.5, 0.7]),
        "cls": (0.42, [0.3, 0.5]),
        "cls_chance": 0.125,
        "own_wins": (0.9, [0.8, 0.95]),
        "swap_drop": (0.3, [0.2, 0.4]),
        "meteor": 0.2,
        "average_persona": {"cider": 0.33, "intervals": {"cider": [0.25, 0.4]}},
        "reasons": {},
        "counts": {"rows": 200, "images": 50, "scenes": 25, "subjects": 8},
    } | changes
    paired = {key: score for key, score in scores.items() if isinstance(score, tuple)}
    values = {key: value for key, (value, _) in paired.items()}
    return scores | values | {"intervals": {key: bounds for key, (_, bounds) in paired.items()}}


def description_report(folder, image, **changes):
    """Writes the report of a DEPER run with two people, and returns its path."""
    parts = {
        "title": "lab",
        "config": {"name": "small", "method": "deper", "seed": 0, "data": {"path": "lab"}},
        "metrics": {"seen": group(), "unseen": group(), "settings": {"split": "test"}},
        "log": LOG,
        "subjects": [subject("p1"), subject("p2", "unseen", seed=1)],
        "trials": [
            description(image),
            description(image, "p2", group="unseen", prediction="Some fur."),
        ],
    } | changes
    people = parts.pop("subjects"), parts.pop("trials")
    sections = description_sections(parts["config"], parts["metrics"], *people)
    folder.mkdir(exist_ok=True)
    (folder / "report.html").write_bytes(render_report(**parts, sections=sections))
    return folder / "report.html"


def caption_report(folder, image, captioner="nic", **changes):
    """Writes the report of a gazing-pattern run with a pointer network, and returns its path."""
    config = {"captioner": captioner, "gaze": "gp", "pointer": "gp", "regions": "labelled"}
    counts = {"rows": 9, "images": 9, "sequences": 9, "kendall_tau": 0, "empty_sequences": 0}
    reasons = {"kendall_tau": "No two regions are shared."}
    orders = {"accuracy": 0.4, "kendall_tau": None, "pmr": 0.2}
    orders |= {"counts": counts, "reasons": reasons}
    scores = orders | {"cider": 0.9, "intervals": {"cider": [0.7, 1.1]}} | changes
    scores |= {"rules": {"largest_first": orders}, "regions": {"source": "labelled"}}
    metrics = {"test": scores, "settings": {}}
    sample = Sample(
        image=image,
        name=image.name,
        boxes=BOXES[:, :4],
        labels=["cat", "mat"],
        caption=None if captioner == "none" else "a cat on a mat",
        references=[("A cat sits on a mat.", "cat, mat")],
        round=0,
    )
    sections = caption_sections(config, metrics, [sample])
    folder.mkdir(exist_ok=True)
    path = folder / "report.html"
    path.write_bytes(
        render_report(title="coco", config=config, metrics=metrics, log=LOG, sections=sections)
    )
    return path


class Page(HTMLParser):
    """The page's elements, the text of each section, and the cells of each table row."""

    def __init__(self, html):
        super().__init__()
        self.html, self.elements, self.rows, self.sections = html, [], [], {}
        self._section, self._in_cell = "head", False
        self.feed(html)
        self.sections = {name: " ".join(text.split()) for name, text in self.sections.items()}
        self.rows = [[" ".join(cell.split()) for cell in row] for row in self.rows]

    @classmethod
    def of(cls, path):
        return cls(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag == "section":
            self._section = dict(attributes)["id"]
        elif tag == "tr":
            self.rows.append([])
        elif tag in ("th", "td"):
            self.rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("th", "td")

    def handle_data(self, data):
        self.sections[self._section] = self.sections.get(self._section, "") + data
        if self._in_cell:
            self.rows[-1][-1] += data

    def row(self, start):
        return next(row for row in self.rows if row[0].startswith(start))

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]
