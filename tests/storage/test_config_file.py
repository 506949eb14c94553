"""A run's config.json as people edit it, read by `load_config` and by `Run.open`."""

import shutil
from pathlib import Path

import pytest

import deper_jax
from deper_jax import DeperError, load_config
from deper_jax.storage.run import Run

STARTER = Path(deper_jax.__file__).parent / "starters/starter-1"
READERS = [lambda run: load_config(run / "config.json"), lambda run: Run.open(run).config]


@pytest.fixture
def edited(tmp_path):
    def edit(name, encoding="utf-8"):
        for file in ("run.json", "model.safetensors"):
            shutil.copy(STARTER / file, tmp_path)
        text = (STARTER / "config.json").read_text().replace('"name": "starter"', name)
        (tmp_path / "config.json").write_text(text, encoding, newline="\r\n")
        return tmp_path

    return edit


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_each_of_notepads_encodings_is_read(edited, read, encoding):
    assert read(edited('"name": "étude café"', encoding)).name == "étude café"


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ('"name": "mine", "name": "starter"', "gives 'name' twice"),
        (r'"name": "C:\Users\me"', r"line \d+, .*Write a path with /"),
        ('"name": “mine”', r"line \d+, .*straight double quotes"),
    ],
)
def test_a_slip_is_named(edited, read, name, message):
    with pytest.raises(DeperError, match=message):
        read(edited(name))
