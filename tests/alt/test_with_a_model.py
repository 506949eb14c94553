"""From a site to a persona and back to the site, with a tiny starter model."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import deper_jax
from deper_jax import Persona, Personalizer, Trial
from deper_jax.cli.main import main
from deper_jax.data.images import open_image
from deper_jax.data.site.authorship import KeptEdits
from deper_jax.data.site.page import plain_line
from deper_jax.serve.review.learner import PERSONA_WEIGHT, EditLearner
from deper_jax.storage import starters
from tests.serve.conftest import tiny_starters  # noqa: F401
from tests.sites import make_site

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def loaded(tiny_starters):  # noqa: F811
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(starters, "FOLDER", tiny_starters)
        model = Personalizer.load()
        patch.setattr(Personalizer, "load", lambda *_, **__: model)
        yield model, sorted((tiny_starters / "study/images").iterdir())


@pytest.fixture
def model(loaded):
    model, pictures = loaded
    Path("site/images").mkdir(parents=True)
    for number, picture in enumerate(pictures[:3]):
        shutil.copy(picture, f"site/images/{number}.png")
    page = "![a red house](images/0.png) ![two tall trees](images/1.png) ![](images/2.png)"
    make_site(Path("site"), {"index.md": page})
    return model


def own_persona(model):
    texts = {"site/images/0.png": "a red house", "site/images/1.png": "two tall trees"}
    return model.enroll([Trial(image=image, description=text) for image, text in texts.items()])


def test_a_site_gives_its_authors_persona_before_and_after_it_is_filled(model):
    assert main(["enroll", "site", "--out", "me", "--no-check"]) == 0
    persona = Persona.load("me")
    np.testing.assert_allclose(persona.embedding, own_persona(model).embedding, atol=1e-5)

    (result,) = deper_jax.alt("site", persona="me", write=True, max_chars=30)
    assert result.text == plain_line(model.describe("site/images/2.png", persona, max_chars=30)[0])
    assert deper_jax.missing_alts("site") == []
    again = deper_jax.enroll("site", check=False).persona
    np.testing.assert_array_equal(again.embedding, persona.embedding)


def test_a_study_of_one_person_needs_no_subject(model, capsys):
    table = "subject,image,description\nme,0.png,a red house\n"
    make_site(Path("site"), {"descriptions.csv": table})
    assert main(["enroll", "site", "--out", "me", "--no-check", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["subject"] == "me"
    make_site(Path("site"), {"descriptions.csv": table + "you,0.png,a home\n"})
    assert main(["enroll", "site", "--out", "me"]) == 2
    assert "several people: me, you" in capsys.readouterr().err


def test_edits_move_the_persona_towards_them_and_leave_its_file_alone(model):
    (given := own_persona(model)).save("me")
    before, edits = Path("me").read_bytes(), KeptEdits(Path("me"))
    edits.add("key", open_image("site/images/2.png"), "in the middle there is a dog")
    learner = EditLearner("me", None, edits, 30)
    assert learner.learn() == 1

    learned, edited = Persona.load(edits.persona_file), model.enroll(edits.trials())
    assert not np.allclose(edited.embedding, given.embedding)
    expected = np.mean([edited.embedding, *[given.embedding] * PERSONA_WEIGHT], axis=0)
    np.testing.assert_allclose(learned.embedding, expected, atol=1e-6)
    (text,) = model.describe("site/images/0.png", learned, max_chars=30)
    assert learner.propose("site/images/0.png") == plain_line(text)
    assert Path("me").read_bytes() == before
