import base64
import io
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from deper_jax.report.contents import Subject
from deper_jax.report.page import render_report
from tests.pictures import picture
from tests.report.samples import (
    LOG,
    Page,
    caption_report,
    description,
    description_report,
    group,
    subject,
)


@pytest.fixture
def image(tmp_path):
    picture(200, 100).save(tmp_path / "cat.png")
    return tmp_path / "cat.png"


@pytest.fixture
def render(tmp_path, image):
    return lambda **changes: Page.of(description_report(tmp_path / "out", image, **changes))


def test_one_file_that_asks_for_nothing(render, tmp_path):
    page = render()
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["report.html"]
    assert not any(map(page.all, ("script", "iframe", "object", "embed", "form")))
    assert not re.search(r"url\(|@import|https?:", page.html)
    ids = [attributes["id"] for _, attributes in page.elements if "id" in attributes]
    assert len(ids) == len(set(ids))
    links = [v for _, each in page.elements for k, v in each.items() if k.endswith(("href", "src"))]
    assert len(links) > 5
    assert all(link.startswith("data:") or link.removeprefix("#") in ids for link in links)


def test_scores_stand_beside_chance_and_the_average_persona(render):
    page = render()
    assert page.row("CIDEr")[1:4] == ["0.610 0.500 to 0.700", "0.330 0.250 to 0.400", ""]
    assert page.row("CLS")[1:4] == ["0.420 0.300 to 0.500", "", "0.125"]
    assert page.row("Own wins")[3] == "0.500"
    assert page.sections["verdict"].count("Yes, it worked.") == 2


def test_a_row_per_subject(render, image):
    trials = [description(image, scores={"cider": cider}) for cider in (0.2, 0.6, None, np.nan)]
    page = render(trials=trials)
    assert page.row("p1") == ["p1", "seen", "0.40", "3.0", "2.0", "4", "5"]
    assert page.row("p2") == ["p2", "unseen", "–", "–", "–", "0", "5"]


def test_examples_show_both_texts_and_both_trajectories(render):
    page = render()
    assert re.search(r"Real ?A red cat. Generated ?Some fur.", page.sections["examples"])
    stored = page.all("image")[0]
    assert Image.open(io.BytesIO(base64.b64decode(stored["href"].split(",")[1]))).size == (400, 200)
    outlines = [path["d"] for path in page.all("path") if path["d"].endswith("Z")]
    assert outlines[:4] == ["M0 0H200V100H0ZM200 50H400V150H200Z"] * 4


def test_text_stays_text(render, image):
    text = "\"'></title></svg><script>alert(1)</script><x-y onload=z>{{ 7 * 7 }}"
    odd = group(reasons={"meteor": text, "intervals": text}, **{text: 0.5})
    page = render(
        title=text,
        config={"name": text, text: {text: [text]}},
        metrics={text: odd, "settings": {text: text, "split": text}},
        log=[{"stage": text, "step": 1, text: 1.0}],
        subjects=[subject(text, text), subject("p2", seed=1)],
        trials=[description(image, text, group=text, name=text, reference=text, prediction=text)],
    )
    assert not page.all("script") + page.all("x-y")
    assert not any("onload" in attributes for _, attributes in page.elements)
    assert all(text in section for section in page.sections.values())


def test_a_file_name_that_is_not_unicode(render, image):
    assert "caf?.png" in render(trials=[description(image, name="caf\udce9.png")]).html


def test_nulls_come_with_their_reasons(render):
    reasons = {"meteor": "Java is missing.", "cls": "Java is missing.", "intervals": "Few scenes."}
    page = render(metrics={"seen": group(meteor=None, cls=None, reasons=reasons)})
    assert page.row("METEOR")[1:] == page.row("CLS")[1:] == ["Not scored Java is missing."]
    assert page.sections["scores"].endswith("Few scenes.")
    assert "Not checked: CLS. Java is missing." in page.sections["verdict"]


def test_failures_are_the_worst_of_each_group(render, image):
    trials = [
        description(image, f"p{n}", group="seen" if n < 6 else "unseen", scores={"cider": cider})
        for n, cider in enumerate((0.3, 0.1, None, 0.0, np.nan, 0.2, 0.9, 0.7, 0.8))
    ]
    assert re.findall(r"p\d", render(trials=trials).sections["failures"]) == [
        "p3",
        "p7",
        "p1",
        "p8",
    ]
    assert "failures" not in render(trials=[description(image, scores={})]).sections


def test_those_who_are_served_worst_come_first_and_are_named(render, image):
    trials = [
        description(image, "p1", scores={"own_wins": 0.9, "cls": 1.0}),
        description(image, "p2", scores={"own_wins": 0.5}, reference="一只狗。"),
    ]
    page = render(subjects=[subject("p1"), subject("p2")], trials=trials)
    assert [row[:5] for row in page.rows[1:3]] == [
        ["p2", "seen", "0.50", "–", "3.0"],
        ["p1", "seen", "0.90", "1.00", "3.0"],
    ]
    assert re.search("For 1 of 2 subjects.* not so for p2\\.", page.sections["people"])
    assert "CLS is missing (–) where no one else" in page.sections["people"]


def test_an_empty_group(render):
    empty = {"cider": None, "average_persona": None, "counts": {"rows": 0}}
    page = render(metrics={"seen": group(), "unseen": empty | {"reasons": {"cider": "Nobody."}}})
    assert "New people There are no test trials in this group." in page.sections["verdict"]
    assert "New people Nobody." in page.sections["scores"]
    assert sum(row[0] == "Score" for row in page.rows) == 1


def test_a_baseline_without_personas_or_training(render, image):
    page = render(
        config={"method": "zero_shot"},
        metrics={"seen": group(own_wins=None, swap_drop=None, average_persona=None)},
        log=[],
        subjects=[Subject("p1", "seen", 0, None, None)],
        trials=[description(image, trajectory=np.zeros((0, 5)), reconstructed=None)],
    )
    assert "gives everyone the same description" in page.sections["verdict"]
    assert "average persona" not in page.sections["scores"].lower()
    assert "no training log" in page.sections["training"]
    assert "no map" in page.sections["people"]
    assert "No attention recorded" in page.sections["examples"]
    assert "econstruct" not in page.sections["examples"]


def test_nothing_at_all(render):
    page = render(config={}, metrics={}, log=[], subjects=[], trials=[])
    assert "no test trials to show" in page.sections["examples"]


def test_no_figure_is_drawn_from_nan(render, image):
    boxes = np.array([[0, 0, 1, 1, np.nan], [np.nan] * 5])
    page = render(
        log=[*LOG, {"stage": "encoder", "step": 3, "loss": np.nan, "grad_norm": np.inf}],
        subjects=[
            subject(),
            subject("p2", seed=1),
            Subject("p3", "seen", 1, np.full(16, np.nan), None),
        ],
        trials=[description(image, trajectory=boxes, reconstructed=boxes[1:, :4])],
    )
    assert not re.search(r"\b(nan|inf|None)\b", re.sub(r"base64,[^\"]*", "", page.html))


def test_validation_scores_are_flagged(render):
    metrics = {"seen": group(), "settings": {"split": "val"}}
    assert "from the val split" in render(metrics=metrics).sections["head"]
    assert "split" not in render().sections["head"]


def test_a_lost_picture_is_named(render, image):
    image.write_bytes(b"not a picture")
    examples = render().sections["examples"]
    assert "could not be opened" in examples
    assert "Some fur." in examples


def test_cut_descriptions_are_counted(render, image):
    page = render(trials=[description(image, truncated=True)])
    assert "1 generated description stopped at the token limit" in page.sections["scores"]


@pytest.mark.parametrize(("people", "viewers"), [(108, 1), (3000, 15)])
def test_a_large_study_stays_small(render, tmp_path, people, viewers):
    rng = np.random.default_rng(0)
    image = tmp_path / "noise.png"  # Nothing compresses worse.
    Image.fromarray(rng.integers(0, 2, (640, 400, 3), np.uint8) * 255).save(image)
    text, boxes = "In this picture there is a <cat>. " * 40, rng.random((100, 5))
    long = {
        "reference": text,
        "prediction": text,
        "average": text,
        "trajectory": boxes,
        "reconstructed": boxes[:, :4],
    }
    scores = dict.fromkeys(("bleu4", "meteor", "rouge_l", "cider", "oss", "cls", "nll"), 0.5)
    trials = [
        description(image, f"p{i % people}", name=f"{i // viewers}.jpg", scores=scores, **long)
        for i in range(20_000)
    ]
    page = render(
        log=[{"stage": "one", "step": i, "loss": 1 / i} for i in range(1, 50_000)],
        subjects=[subject(f"p{i}", seed=i, trials=20_000 // people) for i in range(people)],
        trials=trials,
    )
    size = len(page.html.encode())
    assert size < 2_000_000
    assert page.row("p107")
    assert "of 20,000 descriptions" in page.sections["examples"]


def test_nothing_heavy_is_imported():
    script = "import sys, deper_jax.report.page; assert not {'jax', 'tensorflow'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_page_owns_up_to_trials_that_are_left_out(render):
    assert "leave out" not in render().sections["head"]
    settings = {"trained_on": 7, "left_out": 9, "weights": {"id": "abc123", "steps": {}}}
    page = render(metrics={"seen": group(), "settings": settings})
    assert "leave out 7 of the test trials, since the run trained on them" in page.sections["head"]
    assert "leave out 9 of the test trials" in page.sections["head"]


def test_the_page_names_the_weights(render):
    weights = {"id": "abc123", "steps": {"encoder": 2000, "adapter": 80}}
    head = render(metrics={"seen": group(), "settings": {"weights": weights}}).sections["head"]
    assert "weights abc123, encoder at step 2,000, adapter at step 80" in head


def test_an_experiment_without_sections_gets_a_table_of_its_scores(tmp_path):
    metrics = {"test": {"error": 0.1}, "settings": {"split": "test"}}
    path = tmp_path / "report.html"
    path.write_bytes(
        render_report(title="toy", config={"seed": 0}, metrics=metrics, log=LOG, sections=[])
    )
    page = Page.of(path)
    assert page.rows == [["Score", "Value"], ["error", "0.100"]]
    assert list(page.sections) == ["head", "scores", "training", "settings"]
    assert not re.search("(?i)persona|higher is better|gaz", page.html.split("<body>")[1])


@pytest.mark.parametrize(
    ("captioner", "sections"),
    [("nic", ["model", "scores", "sequences", "photos"]), ("none", ["model", "scores", "photos"])],
)
def test_the_sections_of_a_gazing_pattern_run(tmp_path, image, captioner, sections):
    page = Page.of(caption_report(tmp_path, image, captioner))
    assert list(page.sections) == ["head", *sections, "training", "settings"]
    assert "upper bounds" in page.sections["model"]
    assert page.row("Largest first")[1] == "0.400"
    assert "1 cat · 2 mat" in page.sections["photos"]


def test_a_map_without_trials_promises_none(render):
    page = render(subjects=[subject(f"p{seed}", seed=seed, trials=0) for seed in (1, 2, 3)])
    assert "Who resembles whom" in page.sections["people"]
    assert "One test trial" not in page.sections["people"]
    assert "One test trial" in render().sections["people"]
