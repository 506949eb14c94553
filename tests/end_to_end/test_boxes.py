import shutil
import types

import numpy as np
import pytest

import deper_jax
from deper_jax.cli.main import main
from deper_jax.data import files
from deper_jax.data.images import open_image
from deper_jax.data.study.splits import with_splits
from deper_jax.data.study.study import Study
from deper_jax.prepare.annotators.detector import Detector
from deper_jax.prepare.annotators.grounder import Grounder
from deper_jax.prepare.annotators.segmenter import Segmenter
from deper_jax.storage.run import Run
from tests import tiny_annotators
from tests.pictures import picture
from tests.tiny_coco import save_coco, save_resnet, small_gaze
from tests.tiny_runs import read_lines, read_rows, write_rows

TABLES = {
    "descriptions": """subject,image,description,split,scene
007,b.png,A dog sees a cup and another dog.,train,one
007,in/a.png,Very nice!,test,two
bo,in/a.png,,train,two
bo,b.png,=a table,support,one
cy,in/a.png,A lamp.,train,two
""",
    "fixations": """subject,image,x,y,start,duration
007,b.png,0.1,0.1,0,0.25
007,b.png,0.9,0.9,1,0.5
007,b.png,1.2,0.1,2,0.5
007,b.png,0.2,0.1,3,0.125
007,in/a.png,0.5,0.5,0,20
007,in/a.png,0.5,0.5,20,20
bo,b.png,0.8,0.3,0,1
""",
    "boxes": """Subject;Image;x0;y0;x1;y1;duration;label
cy;IN/A;0,5;0;0,25;1;;inverted
CY;IN/A;0;0;0,5;1;2;lamp
bo;b.png;0;0;1;1;;old
""",
}


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source/images/in").mkdir(parents=True)
    for seed, name in enumerate(["in/a.png", "b.png"]):
        picture(60, 40, seed).save(tmp_path / "source/images" / name)
    for stem, text in TABLES.items():
        (tmp_path / "source" / f"{stem}.csv").write_text(text)
    return tmp_path / "source"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return {
        method: getattr(tiny_annotators, f"save_{method.replace('-', '_')}")(
            tmp_path_factory.mktemp(method)
        )
        for method in ("sam2", "owlvit", "grounding-dino")
    }


@pytest.fixture
def prepare(models, tmp_path):
    def prepare(study, method, *options, out=tmp_path / "out"):
        words = [study, "--out", out, "--method", method, "--model", models.get(method), *options]
        return main(["prepare", "boxes", *map(str, words)])

    return prepare


def boxes_of(folder):
    return {(t.subject, t.name): t.boxes.tolist() for t in Study.load(folder).trials}


def labels_of(folder):
    return [(row["subject"], row["label"]) for row in read_rows(folder / "boxes.csv")]


def test_fixations_become_objects_and_all_else_is_carried_over(
    source, prepare, tmp_path, monkeypatch, capsys
):
    calls = []

    def quadrants(_, image, points):
        calls.append(len(points))
        corner = (points >= 0.5) / 2
        return np.hstack([corner, corner + 0.5]), np.ones(len(points))

    monkeypatch.setattr(Segmenter, "boxes_at", quadrants)
    assert prepare(source, "sam2") == 0
    assert calls == [4, 2]
    assert boxes_of(tmp_path / "out") == {
        ("007", "b.png"): [[0, 0, 0.5, 0.5, 0.375], [0.5, 0.5, 1, 1, 0.5]],
        ("007", "in/a.png"): [[0.5, 0.5, 1, 1, 30]],
        ("bo", "b.png"): [[0.5, 0, 1, 0.5, 1]],
        ("cy", "in/a.png"): [[0, 0, 0.5, 1, 2]],
    }
    assert labels_of(tmp_path / "out")[-2:] == [("bo", ""), ("cy", "lamp")]
    before, after = Study.load(source), Study.load(tmp_path / "out")
    for old, new in zip(before.trials, after.trials, strict=True):
        for field in ("subject", "name", "description", "split", "scene", "fixations"):
            np.testing.assert_array_equal(getattr(new, field), getattr(old, field))
    printed = capsys.readouterr().out
    for text in ("cut to 30 seconds: 1", "replaced: 1", "blank description", "off the image"):
        assert text in printed


@pytest.mark.parametrize(("method", "model"), [("owlvit", Detector), ("grounding-dino", Grounder)])
def test_nouns_get_their_boxes_in_order(source, prepare, models, tmp_path, method, model):
    assert prepare(source, method, "--threshold", 0) == 0
    assert [label for _, label in labels_of(tmp_path / "out")] == [
        "dog",
        "cup",
        "dog",
        "table",
        "lamp",
    ]
    first, nounless, *_ = Study.load(tmp_path / "out").trials
    ((boxes, _),) = model.load(models[method]).locate(open_image(first.image), [["dog", "cup"]])
    np.testing.assert_allclose(first.boxes[:, :4], boxes[[0, 1, 0]], atol=1e-5)
    assert np.isnan(first.boxes[:, 4]).all()
    assert len(first.fixations) == 3

    assert not nounless.has_attention
    excluded = read_rows(tmp_path / "out/excluded.csv")
    assert [row["row"] for row in excluded if "real gaze" in row["reason"]] == ["6", "7"]


def test_a_noun_under_the_threshold_is_counted(source, prepare, tmp_path, monkeypatch, capsys):
    def locate(_, image, lists):
        return [(np.ones((len(x), 4)), np.array([0.1 * len(noun) for noun in x])) for x in lists]

    monkeypatch.setattr(Detector, "locate", locate)
    assert prepare(source, "owlvit", "--threshold", 0.35) == 0
    assert labels_of(tmp_path / "out") == [("bo", "table"), ("cy", "lamp")]
    printed = capsys.readouterr().out
    assert "2 of 5 nouns" in printed
    assert "most often: dog, cup." in printed
    assert prepare(source, "owlvit", "--threshold", 0.9) == 2
    assert "No box was found" in capsys.readouterr().err
    assert len(labels_of(tmp_path / "out")) == 2


def test_an_interrupted_job_goes_on_and_a_changed_image_is_done_again(
    source, prepare, tmp_path, monkeypatch
):
    calls, boxes_at = [], Segmenter.boxes_at

    def counted(self, image, points):
        calls.append(len(points))
        if len(calls) in (2, 5, 8):
            raise KeyboardInterrupt
        return boxes_at(self, image, points)

    monkeypatch.setattr(Segmenter, "boxes_at", counted)
    assert prepare(source, "sam2") == 130
    assert not (tmp_path / "out/descriptions.csv").exists()
    assert prepare(source, "sam2") == 0
    assert calls == [4, 2, 2]

    assert not (files.cache_root() / "boxes").exists()
    assert not list((tmp_path / "out").glob(".*"))

    assert prepare(source, "sam2", out=tmp_path / "fresh") == 130
    (kept,) = (tmp_path / "fresh").glob(".preparing/answers/*.json")
    kept.write_text(kept.read_text()[:9])
    assert prepare(source, "sam2", out=tmp_path / "fresh") == 0
    assert boxes_of(tmp_path / "fresh") == boxes_of(tmp_path / "out")
    assert calls[3:] == [4, 2, 4, 2]

    calls[:] = [0] * 6
    assert prepare(source, "sam2", "--overlap", 0.9) == 130
    picture(60, 40, seed=9).save(source / "images/b.png")
    assert prepare(source, "sam2", "--overlap", 0.9) == 0
    assert calls[6:] == [4, 2, 4, 2]

    before = boxes_of(tmp_path / "out")
    assert prepare(source, "owlvit") == 2
    assert boxes_of(tmp_path / "out") == before


def test_mistakes_are_named(source, prepare, tmp_path, capsys):
    def refusal(*words, **options):
        assert prepare(source, *words, **options) == 2
        assert not (tmp_path / "out").exists()
        return capsys.readouterr().err

    assert "is the study that is read" in refusal("sam2", out=source)
    assert "--overlap is for --method sam2" in refusal("owlvit", "--overlap", 0.3)
    assert "a number from 0 to 1" in refusal("owlvit", "--threshold", "nan")
    (source / "fixations.csv").unlink()
    assert "pass --method owlvit" in refusal("sam2")
    dutch = "Twee mannen zitten naast elkaar tegenover een vrouw met een hondje. " * 4
    (source / "descriptions.csv").write_text(f"subject,image,description\nbo,b.png,{dutch}\n")
    assert "--language nl_core_news_sm" in refusal("owlvit")


def test_unseen_subjects_are_enrolled_from_simulated_boxes(run, study, prepare, tmp_path, no_java):
    out = tmp_path / "out"
    assert prepare(study, "owlvit", "--threshold", 0, "--unseen-of", run) == 0
    real, simulated = Study.load(study), Study.load(out)
    assert simulated.subjects == ("casual", "newcomer")
    assert all(bool(len(t.boxes)) == (t.split == "support") for t in simulated.trials)

    metrics = deper_jax.evaluate(run, out, tmp_path / "scores")
    assert metrics["seen"]["bleu1"] is None
    assert metrics["settings"]["trained_on"] == 0
    own = [line for line in read_lines(run / "predictions.jsonl") if line["group"] == "unseen"]
    lines = read_lines(tmp_path / "scores/predictions.jsonl")
    assert [line["reference"] for line in lines] == [line["reference"] for line in own]
    assert [line["nll"] for line in lines] != [line["nll"] for line in own]

    # Where every row is simulated and the test rows say other things, the persona is the same.
    changed = shutil.copytree(study, tmp_path / "changed")
    rows = read_rows(changed / "descriptions.csv")
    other = {"description": "A zebra under a piano."}
    write_rows(
        changed / "descriptions.csv", [r | other if r["split"] == "test" else r for r in rows]
    )
    assert prepare(changed, "owlvit", "--threshold", 0, out=tmp_path / "all") == 0
    model = deper_jax.Personalizer.load(run)
    from_gaze, from_boxes, from_all = (
        model.enroll(each.trials_of("casual")).embedding
        for each in (real, simulated, Study.load(tmp_path / "all"))
    )
    np.testing.assert_array_equal(from_boxes, from_all)
    assert not np.allclose(from_boxes, from_gaze)


def test_enrolment_follows_the_runs_split_and_settings(study, prepare, tmp_path, monkeypatch):
    run = types.SimpleNamespace(
        fields={"data": {"k_seen": 100, "k_support": 1}},
        split_of=lambda study: with_splits(study, seed=0, k_support=1, unseen=["vivid"]),
    )
    monkeypatch.setattr(Run, "open", lambda _: run)
    assert prepare(study, "owlvit", "--threshold", 0, "--unseen-of", "run") == 0
    trials = Study.load(tmp_path / "out").trials
    assert [(t.subject, t.name) for t in trials if t.split in ("train", "support")] == [
        (subject, "scene01.png") for subject in ("vivid", "casual", "newcomer")
    ]


def test_a_pointer_network_gives_each_image_its_gazing_pattern(
    source, prepare, models, tmp_path, no_java
):
    fields = small_gaze(save_coco(tmp_path / "coco"), save_resnet(tmp_path / "resnet"))
    fields |= {"detector.name": str(models["owlvit"]), "detector.threshold": 0.0}
    run = tmp_path / "pointer"
    deper_jax.train(deper_jax.load_config("gaze_cpu:captioner=none", fields), run)
    assert prepare(source, "pointer", "--model", run) == 0

    trials = Study.load(tmp_path / "out").trials
    captions = deper_jax.Captioner.load(run).describe([trial.image for trial in trials])
    for trial, caption in zip(trials, captions, strict=True):
        expected = np.reshape([region["box"] for region in caption.gaze], (-1, 4))
        np.testing.assert_allclose(trial.boxes[:, :4], expected, atol=1e-6)
    labels = [region["label"] for caption in captions for region in caption.gaze]
    assert [label for _, label in labels_of(tmp_path / "out")] == labels != []


def test_a_run_without_a_pointer_network_is_refused(source, prepare, run, tmp_path, capsys):
    assert prepare(source, "pointer", "--model", run) == 2
    assert "has no pointer network" in capsys.readouterr().err
    assert main(["prepare", "boxes", str(source), "--method=pointer", f"--out={tmp_path}/o"]) == 2
    assert "needs a trained pointer network" in capsys.readouterr().err
