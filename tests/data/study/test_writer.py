import csv
import errno
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from deper_jax.data.study.prepared import read_exclusions
from deper_jax.data.study.study import Study
from deper_jax.data.study.writer import StudyWriter
from deper_jax.errors import DeperError

BOX = [0.25, 0, 0.5, 1, np.nan]


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for name in ("a.png", "unused.png"):
        Image.new("RGB", (4, 4)).save(folder / name)
    return folder


def write(out, images, stop_at=None, **options):
    """Five trials and a repeat of the first, with a checkpoint after every two."""
    with StudyWriter(out, images, **options) as writer:
        start = writer.position or 0
        for n in range(start, 6):
            if n == stop_at:
                raise KeyboardInterrupt
            writer.add(f"p{n % 5}", "A", "text", origin=("source", n), boxes=[BOX] * (n > 1))
            if n % 2:
                writer.checkpoint(n + 1)
    return start


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.is_dir()}


def test_an_interrupted_job_resumes_to_the_same_files(tmp_path, images):
    write(tmp_path / "whole", images)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "out", images, stop_at=3)
    assert not contents(tmp_path / "out")
    assert write(tmp_path / "out", images) == 2
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")
    assert [(e.file, e.row) for e in read_exclusions(tmp_path / "out")] == [("source", 5)]
    np.testing.assert_array_equal(Study.load(tmp_path / "out").trials[2].boxes, [BOX])


def test_another_job_starts_afresh_and_a_failure_keeps_the_old_study(tmp_path, images):
    write(tmp_path, images)
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, images, stop_at=3, identity="one")
    assert contents(tmp_path) == before
    assert write(tmp_path, images, identity="two") == 0


@pytest.mark.parametrize("name", ["descriptions.csv", "Boxes.xlsx", "images/mine.png"])
@pytest.mark.parametrize("prepared_before", [False, True])
def test_other_files_are_never_replaced(tmp_path, images, name, prepared_before):
    if prepared_before:
        write(tmp_path, images, copy_images=True)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(DeperError, match="is in the way"):
        write(tmp_path, images)
    assert (tmp_path / name).read_text() == "mine"


def test_images_are_linked_or_else_those_in_use_are_copied(tmp_path, images, monkeypatch):
    write(tmp_path, images)
    assert (tmp_path / "images").readlink() == images

    def refuse(*_, **__):
        raise PermissionError(1, "no links here")

    monkeypatch.setattr(Path, "symlink_to", refuse)
    write(tmp_path, images)
    assert list(contents(tmp_path / "images")) == ["a.png"] and len(contents(images)) == 2
    write(tmp_path, tmp_path / "images")
    assert len(Study.load(tmp_path).trials) == 5


def one_trial(out, images, subject="p0", description="text", **options):
    with StudyWriter(out, images, **options) as writer:
        writer.add(subject, "a", description, origin=("source", 1))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"subject": "p1"}, "lacks p0 on a.png"),
        ({"description": "new", "sources": [Path("other")]}, "row 2 of descriptions.csv"),
        ({"kind": "capgaze"}, "`deper prepare yfcc` made it"),
    ],
)
def test_another_study_does_not_replace_an_earlier_one(tmp_path, images, change, cause):
    first = {"kind": "yfcc", "sources": [Path("posts")]}
    one_trial(tmp_path, images, **first)
    before = contents(tmp_path)
    with pytest.raises(DeperError, match=cause):
        one_trial(tmp_path, images, **first | change)
    assert contents(tmp_path) == before
    one_trial(tmp_path, images, description="corrected", **first)
    assert Study.load(tmp_path).trials[0].description == "corrected"


@pytest.mark.parametrize("failing", ["fsync", "replace"])
def test_a_failure_at_any_step_loses_no_study(tmp_path, images, monkeypatch, failing):
    """A full disk fails a sync, and a kill can come between any two renames."""
    for step in range(20):
        one_trial(out := tmp_path / str(step), images)
        before, calls, real = contents(out), [], getattr(os, failing)

        def fail(*arguments, calls=calls, step=step, real=real):
            calls.append(1)
            if len(calls) <= step:
                return real(*arguments)
            raise OSError(errno.ENOSPC, "No space") if failing == "fsync" else KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(os, failing, fail)
            try:
                one_trial(out, images, description="new")
                break
            except DeperError as error:
                assert f"disk that holds {out} is full" in str(error) and contents(out) == before
            except KeyboardInterrupt:
                pass
        with pytest.raises(DeperError, match="lacks p0"):
            one_trial(out, images, subject="p1")
        assert len(Study.load(out).trials) == 1
    assert 2 < step < 19


def test_an_unusable_study_does_not_replace_an_earlier_one(tmp_path, images):
    one_trial(tmp_path, images)
    before = contents(tmp_path)
    with pytest.raises(DeperError, match="like pixels"), StudyWriter(tmp_path, images) as writer:
        writer.add("p0", "a", "text", origin=("source", 1), fixations=[[640, 480, 0, 0.2]])
    assert contents(tmp_path) == before


def test_two_writers_cannot_share_a_folder(tmp_path, images):
    with pytest.raises(DeperError, match="Another"), StudyWriter(tmp_path, images):
        write(tmp_path, images)


@given(texts=st.lists(st.text(' ,;\t"\r\n\0=+-@0é犬'), min_size=2, max_size=2))
def test_text_reads_back_and_is_no_formula(tmp_path_factory, images, texts):
    out = tmp_path_factory.mktemp("texts")
    subject, description = (text + "." for text in texts)
    with StudyWriter(out, images) as writer:
        writer.add(subject, "a", description, origin=("source", 1), fixations=[[0, 1, 2, 3]])
    [trial] = Study.load(out).trials
    assert trial.has_attention
    for read, written in ((trial.subject, subject), (trial.description, description)):
        assert read.split() == written.replace("\0", " ").split()
    with (out / "descriptions.csv").open(encoding="utf-8", newline="") as file:
        assert not any(cell[0] in "=+-@" for row in csv.reader(file) for cell in row)
