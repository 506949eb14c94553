"""`deper describe --out` and `--sidecar`, with a model that says which picture it was given."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from deper_jax import DeperError, Persona, Personalizer
from deper_jax.cli.main import main
from deper_jax.data.images import ImageError, open_image
from deper_jax.data.text.description import Description
from deper_jax.data.xmp import XmpPacket
from deper_jax.storage.features import FeatureCache
from deper_jax.storage.run import Run
from tests.pictures import picture
from tests.released.archives import unpack
from tests.sidecars import DARKTABLE, LIGHTROOM, exiftool
from tests.tiny_runs import read_lines, read_rows, write_rows

ALT = "XMP-iptcCore:AltTextAccessibility"
OWN = XmpPacket(b"").with_alt_text("My own words")


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for seed, name in enumerate("abc"):
        picture(40, 30, seed).save(f"photos/{name}.jpg")


@pytest.fixture
def asked(monkeypatch):
    """Stands in for the model. It holds a list for each loading, of the pictures and personas."""
    loads = []

    class Echo:
        def describe_pairs(self, pairs, **options):
            for image, personas in pairs:
                loads[-1].append((image.name, *(p.model_name for p in personas if p)))
                try:
                    open_image(image)
                    yield [Description(f"{image.name} in {options['max_chars']}")] * len(personas)
                except ImageError as error:
                    yield error

    monkeypatch.setattr(Personalizer, "load", lambda *_, **__: loads.append([]) or Echo())
    return loads


@pytest.fixture
def deper(capsys):
    def deper(line, status=0):
        assert main(["describe", *line.split()]) == status
        return capsys.readouterr()

    return deper


@pytest.mark.slow
def test_a_real_run_writes_what_it_prints_and_keeps_no_features(deper, tmp_path, monkeypatch):
    unpack("0.1.0", tmp_path)
    monkeypatch.setattr(FeatureCache, "_remember", None)
    line = "photos --model finished --persona newcomer.safetensors"
    printed = [json.loads(each) for each in deper(f"{line} --json").out.splitlines()]
    opened, open_run = [], Run.open
    monkeypatch.setattr(Run, "open", lambda path: opened.append(path) or open_run(path))
    deper(f"{line} --out out.jsonl --sidecar txt")
    assert opened == ["finished"]
    stranger = Persona(embedding=np.float32([1]), model_id="1", model_name="another")
    with pytest.raises(DeperError, match="made by the model another"):
        Personalizer.load("finished", personas=[stranger])
    for shown, row in zip(printed, read_lines(Path("out.jsonl")), strict=True):
        assert row == shown | {"persona": "newcomer", "made_with": row["made_with"]}
        text = Path(row["image"]).with_suffix(".txt").read_bytes().decode()
        assert text == row["description"] + "\n"


def test_only_what_is_missing_is_described_and_a_finished_folder_loads_no_model(deper, asked):
    for number, name in enumerate(("ann", "ben")):
        embedding = open_image("photos/a.jpg").getpixel((number, 9))
        Persona(embedding=np.float32(embedding), model_id="1", model_name=name).save(name)
    Path("photos/b-torn.jpg").write_text("no picture")
    deper("photos/a.jpg --persona ann --out out.csv")
    line = "photos photos/c.jpg --persona ann --persona ben --out out.csv"
    assert "b-torn.jpg: not an image" in deper(line, 2).err
    assert asked[1] == [
        ("a.jpg", "ben"),
        *((name, "ann", "ben") for name in ("b-torn.jpg", "b.jpg", "c.jpg")),
    ]
    rows = [(row["image"], row["persona"]) for row in read_rows(Path("out.csv"))]
    assert rows == [(f"photos/{name}.jpg", who) for name in "abc" for who in ("ann", "ben")]
    assert not deper(line, 2).out and len(asked) == 2
    assert "one --persona" in deper(f"{line} --sidecar txt", 2).err


def test_sidecars_take_the_texts_that_were_edited_in_the_file(deper, asked):
    deper("photos --out out.csv")
    rows = read_rows(path := Path("out.csv"))
    rows[0]["description"], rows[1]["description"] = "Better words", ""
    write_rows(path, rows)
    deper("photos --out out.csv --sidecar txt")
    texts = {path.name: path.read_text() for path in Path("photos").glob("*.txt")}
    assert texts == {"a.txt": "Better words\n", "c.txt": "c.jpg in None\n"} and len(asked) == 1


def test_text_sidecars(deper, asked):
    Path("photos/a.txt").write_text("Mine", "utf-16")
    Path("photos/b.txt").write_text(" \n", "utf-8-sig")
    Path("photos/.0123456789ab.partial").write_text("from a run that was kil")
    for name in ("c.png", "d.heic", "d.jpg"):
        picture(40, 30).save(f"photos/{name}", "PNG")
    err = deper("photos --sidecar txt", 2).err
    assert "photos/c.jpg and c.png would share c.txt" in err and "2 of 6" in err
    assert Path("photos/a.txt").read_text("utf-16") == "Mine"
    assert Path("photos/b.txt").read_text() == "b.jpg in None\n"
    written = {
        path.name for path in Path("photos").iterdir() if path.suffix in (".txt", ".partial")
    }
    assert written == {"a.txt", "b.txt", "d.txt"}


def test_xmp_sidecars(deper, asked):
    for name in ("d.jpg", "e.jpg", "f.jpg", "g.jpg", "h.jpg"):
        picture(40, 30).save(f"photos/{name}")
    for name in ("own1.jpg", "own2.webp"):
        picture(40, 30).save(f"photos/{name}", xmp=OWN)
    earlier = {"b.jpg.xmp": DARKTABLE, "c.xmp": LIGHTROOM, "d.xmp": LIGHTROOM, "d.cr2": b"raw"}
    earlier |= {"e.jpg.xmp": OWN, "f.XMP": OWN, "g.jpg.xmp": DARKTABLE[:300]}
    for name, content in earlier.items():
        Path("photos", name).write_bytes(content)
    Path("photos/b.jpg.xmp").chmod(0o600)
    Path("elsewhere.xmp").write_bytes(DARKTABLE)
    Path("photos/h.jpg.xmp").symlink_to("../elsewhere.xmp")
    before = exiftool("photos")

    assert "g.jpg.xmp is not valid XMP" in deper("photos --sidecar xmp", 2).err
    assert asked == [[(f"{name}.jpg",) for name in "abcdh"]]
    after = exiftool("photos")
    assert after.keys() - before.keys() == {"a.jpg.xmp", "c.jpg.xmp", "d.jpg.xmp"}
    sources = {"a": {}, "b": before["b.jpg.xmp"], "c": before["c.xmp"], "d": {}}
    for name, fields in (sources | {"h": before["h.jpg.xmp"]}).items():
        assert after[f"{name}.jpg.xmp"] == fields | {ALT: f"{name}.jpg in 250"}
    del earlier["b.jpg.xmp"]
    assert {name: Path("photos", name).read_bytes() for name in earlier} == earlier
    assert Path("photos/b.jpg.xmp").stat().st_mode & 0o777 == 0o600
    assert Path("photos/h.jpg.xmp").is_symlink()


def test_each_photo_has_its_own_xmp_whatever_lies_beside_it(deper, asked):
    picture(40, 30).save("photos/a.jpg.webp")
    picture(40, 30).save(f"photos/{'a' * 250}.jpg")
    for name in ("b.xmp", "b.AAE", "b.MOV"):
        Path("photos", name).write_bytes(LIGHTROOM)
    err = deper("photos --sidecar xmp", 2).err
    assert "name too long" in err and "1 of 5" in err
    found = exiftool("photos")
    assert found["a.jpg.webp.xmp"] == {ALT: "a.jpg.webp in 250"}
    assert found["b.jpg.xmp"] == found["b.xmp"] | {ALT: "b.jpg in 250"}


def test_sidecars_are_not_counted_among_the_files_passed_over(deper, asked):
    Path("photos/a.TXT").write_text("Mine")
    Path("photos/notes.txt").write_text("No sidecar")
    deper("photos --sidecar txt")
    deper("photos --sidecar xmp")
    assert "passed over 1 other file." in deper("photos --sidecar xmp").err
    assert asked[0] == [("b.jpg",), ("c.jpg",)]


def test_an_edited_last_row_without_a_line_break_is_kept(deper, asked):
    deper("photos/a.jpg --out out.csv")
    edited = Path("out.csv").read_text().replace("a.jpg in None,false\n", "My words,")
    Path("out.csv").write_text(edited)
    deper("photos --out out.csv")
    assert read_rows(Path("out.csv"))[0]["description"] == "My words"
    Path("out.csv").write_text(edited.removesuffix(","))  # A full disk could have left this.
    assert ",My words" in deper("photos --out out.csv").err


def test_a_text_that_is_written_meanwhile_is_kept(deper, asked, monkeypatch):
    load = Image.Image.load
    monkeypatch.setattr(
        Image.Image, "load", lambda i: Path("photos/a.txt").write_text("Mine") and load(i)
    )
    deper("photos --sidecar txt")
    assert ("a.jpg",) in asked[0] and Path("photos/a.txt").read_text() == "Mine"


def test_a_read_only_folder_is_reported_before_any_work(deper, asked, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, _: Path(path).name != "photos")
    assert "read-only" in deper("photos --sidecar xmp", 2).err and not asked
    deper("photos --sidecar xmp --out out.csv", 2)
    assert len(read_rows(Path("out.csv"))) == 3
