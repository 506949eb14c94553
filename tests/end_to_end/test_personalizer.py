import dataclasses
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from transformers import AutoTokenizer

from benchmarks import parity
from deper_jax import DeperError, Persona, Personalizer, Study, Trial
from deper_jax.cli.main import main
from tests.tiny_runs import as_described, read_lines


@pytest.fixture(scope="module")
def model(run):
    return Personalizer.load(run)


@pytest.fixture(scope="module")
def newcomer(study):
    return Study.load(study).trials_of("newcomer")


def test_enroll_writes_over_a_persona_but_not_over_the_study(run, study, tmp_path, capsys):
    mine = shutil.copytree(study, tmp_path / "mine")
    enroll = ["enroll", str(mine), "--subject=vivid", f"--model={run}", "--no-check", "--out"]
    table = mine / "descriptions.csv"
    written = table.read_bytes()
    assert main([*enroll, str(table)]) != 0
    assert "not a persona" in capsys.readouterr().err and table.read_bytes() == written
    assert [main([*enroll, str(mine / "me.safetensors")]) for _ in range(2)] == [0, 0]


def test_an_array_is_refused_by_name(model):
    array = np.zeros((8, 8, 3), np.uint8)
    for images in (array, [array]):
        with pytest.raises(DeperError, match=r"not ndarray\. PIL\.Image\.fromarray"):
            model.describe(images)


@pytest.mark.parametrize("subject", ["vivid", "newcomer"])
def test_enroll_and_describe_give_what_evaluation_gave(run, study, tmp_path, capsys, subject):
    persona, model = str(tmp_path / "persona.safetensors"), f"--model={run}"
    assert main(["enroll", str(study), f"--subject={subject}", "--out", persona, model]) == 0
    lines = [line for line in read_lines(run / "predictions.jsonl") if line["subject"] == subject]
    images = [str(study / "images" / line["image"]) for line in lines]
    capsys.readouterr()
    assert main(["describe", *images, model, "--persona", persona, "--json"]) == 0
    assert [json.loads(text) for text in capsys.readouterr().out.splitlines()] == [
        {"image": image, "description": text, "truncated": text.truncated}
        for image, line in zip(images, lines, strict=True)
        for text in [as_described(line["prediction"], line["truncated"])]
    ]


def test_a_persona_is_the_mean_of_its_support_trials_alone(model, newcomer):
    each = [model.enroll([trial]).embedding for trial in newcomer if trial.split == "support"]
    assert len(each) == 3 < len(newcomer)
    np.testing.assert_allclose(model.enroll(newcomer).embedding, np.mean(each, 0), atol=1e-5)


def test_refining_lowers_the_loss_on_the_held_out_example(model, newcomer):
    alike = [Trial(image=trial.image, description="the red circle") for trial in newcomer[:3]]
    method = model._model.method
    requests = method.requests(alike[-1].image, [model.enroll(alike, refine=r) for r in (0, 1)])
    plain, refined = method.generator.losses(requests, [method.inputs.reply(alike[-1])] * 2)
    assert refined < plain


def test_refining_starts_without_the_trial_that_says_when_to_stop(run, newcomer):
    model = Personalizer.load(run)
    model._model.method.config.refine.steps = 0
    refined = model.enroll(newcomer[:3], refine=True)
    np.testing.assert_equal(refined.embedding, model.enroll(newcomer[:2]).embedding)


def test_refining_keeps_the_start_when_no_step_helps(run, newcomer):
    model = Personalizer.load(run)
    model._model.method.config.refine.rate = -0.01  # Every step goes uphill.
    same = [Trial(image=newcomer[0].image, description="the red circle")] * 2
    np.testing.assert_equal(model.enroll(same, refine=True).embedding, model.enroll(same).embedding)


def test_a_run_describes_without_its_study_its_encoder_or_tensorflow(copy, study):
    for name, key in (("config.json", "data"), ("config.json", "encoder"), ("run.json", "models")):
        stored = json.loads((copy / name).read_text())
        stored[key] |= {k: "gone" for k in ("path", "name", "encoder") if k in stored[key]}
        (copy / name).write_text(json.dumps(stored))
    shutil.rmtree(copy / "stages")
    (copy / "split.json").unlink()
    program = (
        "import sys; sys.modules.update(torch=None, tensorflow=None, spacy=None)\n"
        "from deper_jax.cli.main import main; sys.exit(main())"
    )
    arguments = ["describe", study / "images/scene01.png", "--model", copy, "--json"]
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert "description" in json.loads(done.stdout)


def test_a_corrupt_image_is_named_and_the_others_are_described(run, study, tmp_path, capsys):
    for name in ("a.png", "c.png"):
        shutil.copyfile(study / "images/scene01.png", tmp_path / name)
    (tmp_path / "b.png").write_bytes((tmp_path / "a.png").read_bytes()[:200])
    assert main(["describe", str(tmp_path), "--model", str(run), "--json"]) == 2
    out, err = capsys.readouterr()
    assert [json.loads(line)["image"][-5:] for line in out.splitlines()] == ["a.png", "c.png"]
    assert "b.png: the image is damaged" in err


def test_a_pil_image_is_described_like_its_file(model, study):
    path = study / "images/scene02.png"
    from_file, from_memory = model.describe([path, Image.open(path)], max_tokens=2)
    assert from_file == from_memory and from_file.truncated


def test_another_models_persona_is_refused_naming_both(model, study, tmp_path):
    foreign = dataclasses.replace(model._model.average, model_id="0123", model_name="second")
    foreign.save(tmp_path / "p")
    with pytest.raises(DeperError, match=r"second \(0123\), and this is first"):
        model.describe([study / "images/scene01.png"], Persona.load(tmp_path / "p"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"description": " "}, "is blank"),
        ({"subject": "other"}, "one person's"),
        ({"fixations": [[320, 200, 0, 0.2]]}, "fractions"),
        ({"boxes": [[0, 0, 1, 1]]}, "rows of 5"),
        ({"boxes": [[1, 1, 0, 0, 1]]}, "top left corner first"),
        ({"fixations": [[0.5, 0.5, 0, 250]]}, "in seconds"),
        ({"fixations": None}, "rows of 4"),
        ({"image": "absent.png"}, "absent.png"),
    ],
)
def test_faulty_trials_are_refused(model, newcomer, changes, message):
    with pytest.raises(DeperError, match=message):
        model.enroll([newcomer[0], dataclasses.replace(newcomer[1], **changes)])


def test_the_plain_backbone_says_what_transformers_says(study, tiny_qwen2vl, capsys):
    image = study / "images/scene01.png"
    question = parity.Question([Image.open(image)])
    (tokens,) = parity.reference_backbone(tiny_qwen2vl, [question], 64 * 28**2)["greedy tokens"]
    expected = AutoTokenizer.from_pretrained(tiny_qwen2vl).decode(tokens, skip_special_tokens=True)
    arguments = [f"--backbone={tiny_qwen2vl}", f"--prompt={question.text} {parity.WORD}."]
    assert main(["describe", str(image), *arguments, "--max-tokens=32", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["description"] == expected.strip()


def test_help_loads_no_framework():
    program = "import sys, runpy\ntry: runpy.run_module('deper_jax', run_name='__main__')\n"
    program += "finally: assert not {'jax', 'numpy', 'tensorflow'} & set(sys.modules)"
    done = subprocess.run([sys.executable, "-c", program, "--help"], capture_output=True)
    assert done.returncode == 0 and b"enroll" in done.stdout
