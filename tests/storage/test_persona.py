import json

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from deper_jax import DeperError, Persona

EMBEDDING = np.arange(4, dtype="float32")[None]


def write(path, embedding=EMBEDDING, **note):
    note = {"kind": "persona", "format": 1, "model_id": "abc", "model_name": "lab"} | note
    save_file({"embedding": embedding}, path, {"deper_jax": json.dumps(note)})
    return path


def test_format_1_opens_and_holds_the_embedding_alone(tmp_path):
    persona = Persona.load(write(tmp_path / "a"))
    assert (persona.model_id, persona.model_name) == ("abc", "lab")
    persona.save(tmp_path / "b")
    np.testing.assert_equal(load_file(tmp_path / "b"), {"embedding": EMBEDDING})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 2}, "Update deper-jax"),
        ({"kind": "model"}, "not a persona"),
        ({"embedding": EMBEDDING * np.nan}, "NaN"),
    ],
)
def test_other_files_are_refused(tmp_path, changes, message):
    with pytest.raises(DeperError, match=message):
        Persona.load(write(tmp_path / "a", **changes))


def test_a_cut_or_missing_file_is_named(tmp_path):
    path = write(tmp_path / "a")
    path.write_bytes(path.read_bytes()[:-1])
    for name in ("a", "absent"):
        with pytest.raises(DeperError, match=name):
            Persona.load(tmp_path / name)


@pytest.mark.parametrize("content", [b"\xff\xd8 a photo", b"subject,image\n", None])
def test_saving_replaces_a_persona_and_nothing_else(tmp_path, content):
    persona = Persona.load(write(tmp_path / "a"))
    other = write(tmp_path / "b", kind="model")
    other.write_bytes(before := content or other.read_bytes())
    with pytest.raises(DeperError, match="is not a persona, so it is left as it is"):
        persona.save(other)
    assert other.read_bytes() == before
    persona.save(write(tmp_path / "c", model_id="other"))
    assert Persona.load(tmp_path / "c").model_id == "abc"
