import hashlib

import pytest
from PIL import Image

from deper_jax.data.study import image_checks
from deper_jax.data.study.image_checks import damaged_images, image_digests


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setenv("DEPER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(image_checks, "_REMEMBERED_FROM", 3)
    files = {name: tmp_path / f"{name}.png" for name in ("red", "green", "blue")}
    for colour, path in files.items():
        Image.new("RGB", (8, 6), colour).save(path)
    return files


def digests(files):
    return {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files.items()}


def test_only_changed_and_damaged_images_are_decoded_again(files, monkeypatch):
    assert damaged_images(files) == {}
    assert image_digests(files) == digests(files)
    files["red"].write_bytes(files["red"].read_bytes()[:45])
    opened, verify = [], image_checks.verify_image
    monkeypatch.setattr(image_checks, "verify_image", lambda p: opened.append(p) or verify(p))
    assert list(damaged_images(files)) == list(damaged_images(files)) == ["red"]
    assert opened == [files["red"]] * 2
    assert image_digests(files) == digests(files)


def test_notes_that_are_cut_off_or_cannot_be_kept_change_nothing(files, tmp_path, monkeypatch):
    image_digests(files)
    (notes,) = (tmp_path / "cache").rglob("*.txt")
    notes.write_bytes(notes.read_bytes()[:-20])
    assert image_digests(files) == image_digests(files) == digests(files)
    notes.write_text(notes.read_text().replace(digests(files)["red"], "0" * 64))
    assert image_digests(files) == digests(files)
    monkeypatch.setenv("DEPER_CACHE", str(notes))
    assert image_digests(files) == digests(files)
