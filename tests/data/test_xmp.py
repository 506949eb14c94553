import difflib
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deper_jax.data.xmp import XmpPacket
from tests.sidecars import DARKTABLE, LIGHTROOM, exiftool, packet

ALT = "{http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/}AltTextAccessibility"
TEXT = 'Zoë\'s <dog> & "猫" {0}'


def bag(*items):
    lines = "".join(f'<rdf:li xml:lang="{language}">{text}</rdf:li>' for language, text in items)
    return f"<i:AltTextAccessibility><rdf:Alt>{lines}</rdf:Alt></i:AltTextAccessibility>"


NESTED = f'<m:Pantry><rdf:Bag><rdf:li rdf:parseType="Resource">{bag(("en", "part"))}</rdf:li>'
WITHOUT_TEXT = {
    "lightroom": LIGHTROOM,
    "darktable": DARKTABLE,
    "windows": b"\xef\xbb\xbf" + DARKTABLE.replace(b"\n", b"\r\n"),
    "padded": LIGHTROOM + b" " * 99 + b"\0\0",
    "utf-16": LIGHTROOM.decode().encode("utf-16"),
    "other prefix": packet().replace(b"rdf:", b"r:").replace(b":rdf", b":r"),
    "named resource": packet().replace(b'about=""', b'about="uuid:1&amp;2"'),
    "blank attribute": packet(attributes="m:DocumentID='a=b' i:AltTextAccessibility = ' '"),
    "blank item": packet(bag(("x-default", " "))),
    "empty element": packet("<i:AltTextAccessibility/>"),
    "text of a part": packet(f"{NESTED}</rdf:Bag></m:Pantry>"),
    "comment": packet() + f"<!-- {bag(('en', 'no'))} </rdf:RDF> -->".encode(),
}


def test_exiftool_reads_the_text_and_every_earlier_field(tmp_path):
    for name, content in WITHOUT_TEXT.items():
        assert not XmpPacket(content).has_alt_text, name
        (tmp_path / f"{name}.xmp").write_bytes(content)
        (tmp_path / f"{name}.new.xmp").write_bytes(XmpPacket(content).with_alt_text(TEXT))
    read = exiftool(tmp_path)
    for name in WITHOUT_TEXT:
        before, after = read[f"{name}.xmp"], read[f"{name}.new.xmp"]
        assert before.get("XMP-xmp:Rating") == 4, (name, before)
        assert after == before | {"XMP-iptcCore:AltTextAccessibility": TEXT}, name
        assert XmpPacket((tmp_path / f"{name}.new.xmp").read_bytes()).has_alt_text


@pytest.mark.parametrize("name", ["lightroom", "darktable", "windows", "padded"])
def test_lines_are_added_and_none_is_changed(name):
    before = WITHOUT_TEXT[name]
    after = XmpPacket(before).with_alt_text("A dog.")
    lines = (content.splitlines(keepends=True) for content in (before, after))
    changes = difflib.SequenceMatcher(None, *lines).get_opcodes()
    assert {kind for kind, *_ in changes} == {"equal", "insert"}
    assert (b"\r\n" in after) == (b"\r\n" in before)


@given(st.text(), st.sampled_from(["", "blank item", "empty element", "latin", "no resource"]))
def test_any_text_stays_text(text, kind):
    content = WITHOUT_TEXT.get(kind) or {
        "latin": b'<?xml version="1.0" encoding="ISO-8859-1"?><!-- \xe9 -->' + packet(),
        "no resource": b'<RDF xmlns="http://www.w3.org/1999/02/22-rdf-syntax-ns#"/>',
    }.get(kind, b"")
    (field,) = ElementTree.fromstring(XmpPacket(content).with_alt_text(text)).iter(ALT)
    allowed = (c if c in "\t\r\n" or (c >= " " and c not in "\ufffe\uffff") else " " for c in text)
    assert (field[0][0].text or "") == "".join(allowed)


@pytest.mark.parametrize(
    "content",
    [
        packet(bag(("x-default", "Mine"))),
        packet(bag(("x-default", ""), ("de", "Ein Hund"))),
        packet(bag(("en", "<![CDATA[Mine]]>"))),
        packet(attributes='i:AltTextAccessibility="Mine"'),
        packet("<i:AltTextAccessibility>Mine</i:AltTextAccessibility>"),
    ],
)
def test_a_text_is_found_in_any_form_and_language(content):
    assert XmpPacket(content).has_alt_text


@pytest.mark.parametrize(
    "content",
    [
        DARKTABLE[:-40],
        b"<html/>",
        b"\xff\xd8\xff\xe0",
        b'<!DOCTYPE x [<!ENTITY a "aa">]>' + packet(),
        packet("<m:a>" * 500 + "</m:a>" * 500),
    ],
)
def test_what_is_not_xmp_is_refused(content):
    with pytest.raises(ValueError, match=r"\w"):
        XmpPacket(content)
