import os
import types

import numpy as np
import pytest

from deper_jax.storage.features import FeatureCache


@pytest.fixture
def computed(tmp_path, monkeypatch):
    """Asks a cache, by default a new one, for an image, and tells whether it had to compute."""
    monkeypatch.setenv("DEPER_CACHE", str(tmp_path / "cache"))

    def computed(content=b"a", model="m", gigabytes=1.0, cache=None):
        image, calls = tmp_path / "image.png", []
        image.unlink(missing_ok=True)
        image.write_bytes(content)

        def compute():
            calls.append(1)
            return {"x": np.full(1000, content[0], "float32")}

        found = (cache or FeatureCache(gigabytes)).get(model, image, compute)
        assert (found["x"] == content[0]).all()
        return bool(calls)

    return computed


def stored(tmp_path):
    return sorted((tmp_path / "cache").glob("features/*"))


def test_the_key_covers_the_bytes_and_the_model(computed):
    assert [computed(), computed()] == [True, False]
    assert computed(content=b"bb") and computed(model="other")


def test_a_file_that_was_cut_off_is_computed_again(computed, tmp_path):
    computed()
    (file,) = stored(tmp_path)
    file.write_bytes(file.read_bytes()[:-9])
    assert [computed(), computed()] == [True, False]


def test_a_budget_of_zero_leaves_the_disk_alone(computed, tmp_path):
    assert computed(gigabytes=0) and computed(gigabytes=0)
    assert not stored(tmp_path)


def test_the_budget_holds_and_old_files_make_room(computed, tmp_path):
    cache = FeatureCache(1e-5)
    for content in (b"a", b"bb", b"ccc"):
        computed(content, cache=cache)
    assert len(stored(tmp_path)) == 2
    for file in stored(tmp_path):
        os.utime(file, (0, 0))
    assert [computed(b"ccc", gigabytes=1e-5) for _ in range(2)] == [True, False]
    assert sum(file.stat().st_size for file in stored(tmp_path)) <= 10_000


def test_half_of_the_disk_is_left_free(computed, tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: types.SimpleNamespace(free=20_000))
    cache = FeatureCache(100.0)
    for content in (b"a", b"bb", b"ccc"):
        computed(content, cache=cache)
    assert len(stored(tmp_path)) == 2
