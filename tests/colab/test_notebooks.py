"""Each notebook from its first cell to its last, with tiny models."""

import html
import io
import json
import subprocess
import tarfile
import urllib.request
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from deper_jax import Persona, Personalizer, Trial
from deper_jax.prepare.corpora import winograd
from deper_jax.storage import starters
from tests.end_to_end.gaze.test_runs import LEARNS
from tests.tiny_annotators import save_owlvit
from tests.tiny_coco import COLOURS, save_coco, save_resnet, small_gaze
from tests.tiny_runs import read_lines, save_study, small


def pictures(output):
    return [Image.open(io.BytesIO(each.data["image/png"])) for each in output.outputs]


def upload(colab):
    photo = Image.new("RGB", (300, 200), "navy")
    photo.paste("teal", (140, 90, 160, 110))
    photo.save(png := io.BytesIO(), "PNG")
    colab.uploads = {"my photo.png": png.getvalue()}


def test_five_descriptions_make_a_persona_that_describes_an_upload(colab, monkeypatch):
    with tarfile.open(Path(__file__).parents[1] / "released/0.1.0.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            path = Path(member.name.replace("finished", "starter-1"))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.extractfile(member).read())
    monkeypatch.setattr(starters, "FOLDER", Path.cwd())
    names = ("astronaut", "coffee", "rocket", "camera", "coins")
    words = {name.upper(): f"I see a {name}" for name in names}
    upload(colab)
    asked, describe = [], Personalizer.describe  # A random model may say the same for everyone.
    monkeypatch.setattr(Personalizer, "describe", lambda *a: asked.append(a[2:]) or describe(*a))

    outputs = colab.run("personalize", UPLOAD=True, **words)

    assert asked == [(colab.shell.user_ns["me"],), ()] * 2
    model, me = Personalizer.load("starter-1"), Persona.load("me.safetensors")
    typed = [Trial(image=Path(f"{name}.png"), description=words[name.upper()]) for name in names]
    np.testing.assert_allclose(me.embedding, model.enroll(typed).embedding, atol=1e-6)
    mine, average = (model.describe("my photo.png", persona)[0] for persona in (me, None))
    assert outputs["result"].stdout.endswith(f"You:     {mine}\nAverage: {average}\n")
    assert pictures(outputs["result"])[1].getpixel((0, 0)) == (0, 0, 128)
    assert len(pictures(outputs["photos"])) == 1 and colab.pip == []


@pytest.fixture
def overrides(tiny_qwen2vl, tiny_dinov3):
    fields = small("", tiny_qwen2vl, tiny_dinov3)
    del fields["data.path"]
    return fields


def assert_shows_its_run(outputs, run):
    """Returns the people who are shown."""
    lines, printed = read_lines(run / "predictions.jsonl"), outputs["result"].stdout
    voice = "{subject} ({group})\n  said:      {reference}\n  generated: {prediction}\n"
    assert (run / "report.html").read_text("utf-8") in html.unescape(
        outputs["report"].outputs[0].data["text/html"]
    )
    assert len(pictures(outputs["result"])) == 1
    return {line["subject"] for line in lines if voice.format(**line) in printed}


def test_deper_trains_on_the_simulated_study_with_overrides(colab, overrides):
    outputs = colab.run("train_deper", OVERRIDES=overrides)
    assert len(assert_shows_its_run(outputs, Path("first/run"))) == 7
    assert outputs["result"].stdout.startswith("newcomer (unseen)")
    assert outputs["models"].stdout.startswith("0.0 GiB")
    assert json.loads(Path("first/run/config.json").read_text())["stages"]["adapter"]["steps"] == 4


def test_deper_runs_on_a_folder_of_ones_own(colab, overrides):
    save_study(Path("My Drive/lab"))
    changes = {"method": "zero_shot", "prompt.zero_shot": "What's {this}, for $5?"}
    outputs = colab.run(
        "train_deper", STUDY="My Drive/lab", WORKDIR="my run", OVERRIDES=overrides | changes
    )
    assert len(assert_shows_its_run(outputs, Path("my run/run"))) == 5
    assert changes["prompt.zero_shot"] in Path("my run/run/config.json").read_text()


def test_deper_runs_on_the_winograd_scenes(colab, overrides, monkeypatch):
    images, session = Path("repo/WinogradImages/Set_1"), Path("repo/SubjectData/A/Study2/BL")
    for folder in (images, session):
        folder.mkdir(parents=True)
    for scene in (1, 3):
        Image.new("RGB", (64, 64), "red").save(images / f"{scene}_1.jpg")
    data = {"TrialOrder": [0, 2], "Descriptions": ["a cat", "a dog"]}
    (session / "data.json").write_text(json.dumps({"Data": data}))
    monkeypatch.setattr(winograd, "_download", lambda: Path("repo").absolute())
    outputs = colab.run(
        "train_deper", STUDY="winograd", OVERRIDES=overrides | {"method": "zero_shot"}
    )
    assert len(assert_shows_its_run(outputs, Path("first/run"))) == 1
    assert "said:      a dog" in outputs["result"].stdout


def test_a_refused_override_stops_the_notebook(colab):
    with pytest.raises(RuntimeError, match="Training stopped"):
        colab.run("train_deper", OVERRIDES={"sead": 1})


@pytest.mark.parametrize(("gib", "backbone"), [(0, "SmolVLM"), (6, "SmolVLM"), (16, "Qwen2-VL")])
def test_the_backbone_follows_the_accelerators_memory(colab, monkeypatch, gib, backbone):
    monkeypatch.setattr(subprocess, "check_output", lambda _: b"%d\n" % (gib * 2**30))
    assert f"/{backbone}-" in colab.run("train_deper", until="models")["models"].stdout


def test_gaze_is_predicted_and_drawn_on_held_out_and_new_photos(colab):
    coco = save_coco(Path("mine"))
    fields = small_gaze(coco, save_resnet(Path("resnet"))) | LEARNS
    fields |= {"detector.name": save_owlvit(Path("owlvit")), "detector.threshold": 0.0}
    del fields["data.path"]
    upload(colab)

    outputs = colab.run("gaze_captions", FOLDER="mine", UPLOAD=True, OVERRIDES=fields)

    scores = json.loads(Path("gaze-run/metrics.json").read_text())["test"]
    assert scores["cider"] > 1 and f"captions: {scores['cider']:.2f}" in outputs["scores"].stdout
    lines = read_lines(Path("gaze-run/predictions.jsonl"))[:4]
    expected = [(" → ".join(r["label"] for r in x["gaze"]), x["prediction"]) for x in lines]
    assert outputs["result"].stdout.splitlines() == [text for pair in expected for text in pair]
    assert set(outputs["new"].stdout.splitlines()[-2].split(" → ")) <= set(COLOURS)
    *_, drawn = new = pictures(outputs["new"])
    assert len(new) == 3 and np.asarray(drawn)[..., 0].max() > 200  # Yellow marks, on navy.


def test_only_cocos_validation_files_are_unpacked_and_only_once(colab, monkeypatch):
    notes = [f"annotations/{kind}_val2017.json" for kind in ("captions", "instances")]
    served = {
        "http://images.cocodataset.org/zips/val2017.zip": ["val2017/1.jpg"],
        "http://images.cocodataset.org/annotations/annotations_trainval2017.zip": [
            *notes,
            "annotations/captions_train2017.json",
        ],
    }

    def retrieve(address):
        with zipfile.ZipFile("download", "w") as archive:
            for name in served.pop(address):
                archive.writestr(name, "")
        return "download", None

    monkeypatch.setattr(urllib.request, "urlretrieve", retrieve)
    for _ in range(2):
        colab.run("gaze_captions", until="data")
    found = sorted(path.relative_to("coco").as_posix() for path in Path("coco").glob("*/*"))
    assert found == [*notes, "val2017/1.jpg"]
