import csv
import io
import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deper_jax import DeperError
from deper_jax.data.text.description import Description
from deper_jax.storage.descriptions.file import Author, DescriptionFile

ME, ANN = Author.of("me", 1), Author.of("ann", 2)
TEXTS = {"a.jpg": "A café, wet.", "b c.jpg": 'It says "猫",\nand more.', "-1.jpg": "=1+1"}


@pytest.fixture(autouse=True)
def quick_and_here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "fsync", lambda _: None)


def fill(name, texts=TEXTS, author=ME):
    """Adds what the file lacks, and returns the pictures that it lacked."""
    with DescriptionFile.open(name, [author]) as file:
        lacking = [image for image in texts if file.text(Path(image), author) is None]
        for image in lacking:
            file.add(Path(image), {author: Description(texts[image])})
    return lacking


def read(content, **dialect):
    return list(csv.DictReader(io.StringIO(content, newline=""), **dialect))


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_a_file_that_is_cut_at_any_byte_ends_as_one_that_was_not(name):
    fill(name)
    whole = Path(name).read_bytes()
    for size in range(len(whole) + 1):
        Path(name).write_bytes(whole[:size])
        fill(name)
        # A row that lacks only its `truncated` may be a person's edit, and so is kept.
        kept = whole[:size] + whole[size:].removeprefix(b"false").removeprefix(b"true")
        assert Path(name).read_bytes() in (whole, whole[:-1], kept, kept[:-1]), whole[:size]


@given(st.text(st.characters(codec="utf-8", exclude_categories=["Cc"], include_characters="\r\n")))
def test_any_text_is_read_back_and_none_is_a_formula(text):
    for path in Path("out.csv"), Path("out.jsonl"):
        path.unlink(missing_ok=True)
        fill(path, {"a.jpg": text})
        with DescriptionFile.open(path, [ME]) as file:
            assert file.text(Path("a.jpg"), ME).strip() == text.strip()
    assert json.loads(Path("out.jsonl").read_text())["description"] == text
    (row,) = read(Path("out.csv").read_bytes().decode())
    assert row["description"] in (text, f"'{text}")
    assert not row["description"].lstrip().startswith(tuple("=+-@"))


def test_a_name_that_begins_as_a_formula_is_still_a_path():
    fill("out.csv")
    assert read(Path("out.csv").read_text("utf-8"))[2]["image"] == "./-1.jpg"


@pytest.mark.parametrize(
    ("encoding", "delimiter", "end"),
    [("utf-8-sig", ";", "\r\n"), ("cp1252", ";", ""), ("utf-16", "\t", "\r\n"), ("utf-8", ",", "")],
)
def test_a_file_from_a_spreadsheet_is_continued_as_it_was_saved(encoding, delimiter, end):
    rows = [
        ["Notes", "Description", "Image", "persona", "made_with", "truncated"],
        ["ok", "Mein schönes Café für später", "a.jpg", "me", ME.made_with, "FALSCH"],
        [""] * 6,
        ["", "typed by hand", "own.jpg"],
    ]
    saved = ("\r\n".join(map(delimiter.join, rows)) + end).encode(encoding)
    Path("out.csv").write_bytes(saved)
    assert fill("out.csv", {"a.jpg": "", "own.jpg": "", "new.jpg": "é; b, c"}) == ["new.jpg"]
    content = Path("out.csv").read_bytes()
    assert content.startswith(saved) and content.decode(encoding).endswith("false\r\n")
    *_, own, new = read(content.decode(encoding), delimiter=delimiter)
    assert (own["Image"], new["Notes"], new["Image"]) == ("own.jpg", "", "new.jpg")
    assert new["Description"] == "é; b, c"
    if encoding == "cp1252":
        with pytest.raises(DeperError, match="Save it as CSV UTF-8"):
            fill("out.csv", {"cat.jpg": "猫"})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("out.csv", b"name,price\ntea,3"),
        ("out.csv", b"a shopping list"),
        ("out.csv", b"subject,image,description\nme,a.jpg,mine\n"),
        ("out.csv", b"PK\x03\x04\x14\0\x06\0\x08\0\0\0!\0b\xee\x9dh^\x01\0\0\x90\x04\0\0"),
        ("out.csv", b'{"image": "a.jpg", "description": "x"}\n'),
        ("out.csv", b'image,description\na.jpg,"open\nb.jpg,mine\nc.jpg,mine too'),
        ("out.jsonl", b"image,description\na.jpg,x"),
        ("out.jsonl", b'{"step": 1}'),
        ("out.jsonl", b'{"image": "a.jpg", "description": "x"}\n{"image": \n{}'),
        ("out.jpg", b""),
    ],
)
def test_any_other_file_is_refused_and_left_alone(name, content):
    Path(name).write_bytes(content)
    with pytest.raises(DeperError, match=name):
        fill(name)
    assert Path(name).read_bytes() == content


def test_pictures_are_known_from_anywhere_and_after_a_move(tmp_path, monkeypatch):
    Path("trip/photos").mkdir(parents=True)
    odd = os.fsdecode(b"caf\xe9.jpg")
    fill("trip/texts/out.csv", {"trip/photos/a.jpg": "x", f"trip/photos/{odd}": "y"})
    monkeypatch.chdir(Path("trip").rename("moved") / "photos")
    (tmp_path / "link").symlink_to(Path.cwd())
    names = dict.fromkeys(["a.jpg", odd, tmp_path / "link/a.jpg", "../a.jpg"], "z")
    assert fill("../texts/out.csv", names) == ["../a.jpg"]


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_another_persona_adds_rows_and_another_model_is_refused(name):
    fill(name)
    assert fill(name, author=ANN) == list(TEXTS)
    assert fill(name, author=Author.of("renamed", 1)) == []
    with pytest.raises(DeperError, match=r"row \d: it was made with another model, or another"):
        fill(name, author=Author.of("me", 3))
    Path(name).write_bytes(Path(name).read_bytes().replace(ME.made_with.encode(), b""))
    assert fill(name, author=Author.of("me", 3)) == []


def test_no_one_else_writes_meanwhile():
    fill("out.csv")
    with DescriptionFile.open("out.csv", [ME]) as file:
        with pytest.raises(DeperError, match="Another run is writing"):
            fill("out.csv")
        Path("saved").write_text("image,description\n")
        Path("saved").replace("out.csv")
        with pytest.raises(DeperError, match="Another program changed"):
            file.add(Path("new.jpg"), {ME: Description("lost")})
