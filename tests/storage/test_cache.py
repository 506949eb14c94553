import os
import stat

import numpy as np
import pytest

from deper_jax.cli.main import main
from deper_jax.data import files
from deper_jax.storage import cache
from deper_jax.storage.features import FeatureCache

OURS = "0123456789abcdef"


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("DEPER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def put(path, size=1, age=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"x" * size)
    os.utime(path, (path.stat().st_mtime - age,) * 2)
    return path


def test_a_cache_that_others_could_read_becomes_its_owners_alone(root):
    put(root / "studies" / OURS)
    root.chmod(0o755)
    assert mode(files.cache_dir("features")) == mode(root) == 0o700


def test_a_folder_that_holds_other_things_keeps_its_mode(root):
    put(root / "thesis.tex")
    root.chmod(0o755)
    assert (mode(files.cache_dir("features")), mode(root)) == (0o700, 0o755)


def test_the_command_shows_and_clears_only_what_is_ours(root, capsys):
    ours = [put(root / "features" / OURS, 2_000_000), put(root / "studies" / OURS / "rows")]
    others = [put(root / "images/holiday.jpg"), put(root / "studies/pilot/descriptions.csv")]
    assert main(["cache"]) == 0 and all(path.exists() for path in ours)
    shown = capsys.readouterr().out
    assert "2.0 MB  features" in shown and str(root) in shown and "images" not in shown
    assert main(["cache", "--clear"]) == main(["cache"]) == 0
    assert capsys.readouterr().out.endswith("The cache is empty.\n")
    assert [path for path in sorted(root.rglob("*")) if path.is_file()] == others


def test_the_oldest_copies_go_once_the_budget_is_passed(root, monkeypatch):
    monkeypatch.setattr(cache, "_BUDGET", 250)
    days = {"a": 30, "b": 20, "c": 10, "d": 0}
    for name, age in days.items():
        put(root / "copies" / f"{OURS}{name}", 100, age * 24 * 3600)
    cache.trim_cache()
    assert sorted(path.name[-1] for path in root.glob("copies/*")) == ["c", "d"]


def test_a_cache_that_cannot_be_written_is_done_without(root, tmp_path, caplog):
    put(root)  # A file in the folder's place fails for the superuser too.
    found = FeatureCache(1.0).get("m", put(tmp_path / "a.png"), lambda: {"x": np.ones(2)})
    assert found["x"].tolist() == [1, 1] and "no longer cached" in caplog.text


def test_a_noted_hash_that_was_cut_short_is_taken_again(root, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_SLOW_TO_HASH", 0)
    right = files.file_digest(put(tmp_path / "weights"))
    (note,) = root.glob("digests/*")
    note.write_text(right[:10])
    files._file_digest.cache_clear()
    assert files.file_digest(tmp_path / "weights") == right == note.read_text()
