"""The starter that ships, with its real backbone."""

import hashlib

import pytest
import skimage.data
from matplotlib.figure import Figure
from PIL import Image

from deper_jax import Personalizer, Trial
from deper_jax.storage import starters

# Personas are tied to these weights, so a line here never changes.
WEIGHTS = {
    "starter-1": "efe7f57894d827cf1c1e1bb46f6e910a45b3efde87ef3b6e1822eb6474fc53f0",
    "starter-2": "4c32c6db1b89642d59bc0c3553ca757beb45f91a56a1fbb27f84cd8d3270ff7d",
}
EXAMPLES = {
    "coffee": (
        "espresso in red cup",
        "There is a small red cup of espresso on a wooden table. A spoon is resting on the saucer.",
    ),
    "coins": (
        "old coins",
        "There are many old coins laid out in four rows. Most of them have a face on them.",
    ),
    "rocket": (
        "rocket at dusk",
        "There is a white rocket standing on its launch pad at dusk. Four towers are around it.",
    ),
}


def photo(name):
    return Image.fromarray(getattr(skimage.data, name)())


def test_each_starter_is_small_and_unchanged():
    assert {folder.name for folder in starters.FOLDER.iterdir()} == set(WEIGHTS)
    for name, digest in WEIGHTS.items():
        folder = starters.FOLDER / name
        assert sum(path.stat().st_size for path in folder.iterdir()) < 5e6
        assert hashlib.sha256((folder / "model.safetensors").read_bytes()).hexdigest() == digest
        assert not any('"/' in path.read_text() for path in folder.glob("*.json"))


@pytest.fixture(scope="module")
def model():
    return Personalizer.load()


@pytest.fixture(scope="module")
def personas(model):
    return [
        model.enroll([Trial(image=photo(k), description=v[who]) for k, v in EXAMPLES.items()])
        for who in range(2)
    ]


def test_a_few_texts_give_two_manners(model, personas):
    ((brief, full),) = model.describe(photo("chelsea"), personas, max_tokens=32)
    assert "cat" in brief and brief.islower() and not brief.endswith(".")
    assert "cat" in full and full.startswith("There is a") and full.endswith(".")
    assert len(brief.split()) < len(full.split())


def test_a_chart_is_called_one_in_each_manner(model, personas, tmp_path):
    figure = Figure()
    axes = figure.subplots()
    axes.bar(["Cats", "Dogs", "Fish"], [3, 5, 2])
    axes.set_title("Pets at Home", size=20)
    figure.savefig(tmp_path / "chart.png")
    assert model.describe(tmp_path / "chart.png", personas) == [
        ['bar chart labelled "Pets at Home"', 'There is a bar chart labelled "Pets at Home".']
    ]
