"""A model like the starter, which reads manner alone and keeps a person's wording."""

import json
import shutil

import numpy as np
import pytest

import deper_jax
from deper_jax import DeperError, Persona, Personalizer, Study, Trial
from deper_jax.cli.main import main
from deper_jax.storage.tensors import tensor_bytes
from tests.tiny_runs import write_rows

CATS = ["Do you have a cat on a mat?", "Do you have Miso in her basket?", "A black kitten?"]
CARS = ["Do you have a car on a road?", "Do you have Tom in his garage?", "A rusty truck?"]


@pytest.fixture(scope="module")
def folder(fields, tmp_path_factory):
    changes = {"data.manner_only": True, "habits.enabled": True, "encoder.name": "absent"}
    changes |= {"describing.wording": True, "describing.candidates": 2, "model.attention": False}
    folder = tmp_path_factory.mktemp("voice") / "run"
    deper_jax.train(deper_jax.load_config("base", fields | changes), folder)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return Personalizer.load(folder)


@pytest.fixture(scope="module")
def pictures(study):
    return sorted({trial.image for trial in Study.load(study).trials})


def examples(texts, pictures, **gaze):
    return [Trial(image=p, description=t, **gaze) for t, p in zip(texts, pictures, strict=False)]


def test_other_subjects_pictures_and_gaze_give_the_same_file(model, pictures, tmp_path):
    gaze = {"fixations": np.array([[0.2, 0.3, 0.0, 0.4]])}
    model.enroll(examples(CATS, pictures)).save(tmp_path / "cats")
    model.enroll(examples(CARS, pictures[::-1], **gaze)).save(tmp_path / "cars")
    model.enroll(examples(["wet dog", "cup, desk"], pictures)).save(tmp_path / "other")
    cats, cars, other = ((tmp_path / name).read_bytes() for name in ("cats", "cars", "other"))
    assert cats == cars != other


def test_a_saved_persona_opens_as_its_person_does(model, pictures, tmp_path):
    persona = model.enroll(examples(CATS, pictures))
    persona.save(tmp_path / "me")
    (text,) = model.describe(pictures[-1], Persona.load(tmp_path / "me"), max_tokens=20)
    assert text.startswith("Do you have") and [text] == model.describe(
        pictures[-1], persona, max_tokens=20
    )
    (sampled,) = model.describe(pictures[-1], persona, max_tokens=20, temperature=1.0)
    assert sampled.startswith("Do you have") and sampled != text


@pytest.mark.parametrize("wording", [{"frames": []}, {"frames": [{"opening": 3}]}, "I see"])
def test_a_damaged_wording_is_named(wording, tmp_path):
    note = {"model_id": "1", "model_name": "m", "wording": wording}
    (tmp_path / "me").write_bytes(tensor_bytes("persona", {"embedding": np.ones((1, 2))}, **note))
    with pytest.raises(DeperError, match="damaged: its wording"):
        Persona.load(tmp_path / "me")


def test_enrolling_ends_with_what_it_picked_up_and_a_sample(folder, pictures, tmp_path, capsys):
    shutil.copytree(pictures[0].parent, tmp_path / "mine/images")
    rows = [
        {"subject": "me", "image": trial.image.name, "description": trial.description}
        for trial in examples(CATS, pictures)
    ]
    write_rows(tmp_path / "mine/descriptions.csv", rows)
    main(f"enroll {tmp_path}/mine --model {folder} --out {tmp_path}/me --json".split())
    out, err = capsys.readouterr()
    learned, own, sample = err.splitlines()[-3:]
    assert 'It begins with "Do you have", and ends with "?".' in learned
    assert own == f"For {pictures[0].name}, the example says: {CATS[0]}"
    assert sample == f"The persona says: {json.loads(out)['sample']['description']}"
