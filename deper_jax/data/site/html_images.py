"""Finds the images in HTML, as a browser would, and writes a text as their `alt`.

A parser that follows the standard gives no source positions. So it reads a copy in which
everything that looks like an image is marked with its offset, and the marks that end up on real
elements tell where those begin.
"""

import dataclasses
import html
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from deper_jax.data.site.templates import (
    TEMPLATE_CODE,
    TEMPLATE_SYNTAX,
    TEMPLATE_TAG,
    body_of,
    without_quotes,
)

MARK = "data-deper-offset"
TAG_START = r"<(?ai:img)(?=[ \t\r\n\f/>])"

_MARKED = re.compile(rf" {MARK}=\d+ ")
_CANDIDATES = re.compile(
    f"{TEMPLATE_CODE} | {TEMPLATE_TAG} | (?P<tag>{TAG_START})", re.VERBOSE | re.DOTALL
)
_CODE = frozenset({"pre", "code", "samp", "listing"})
_NOT_PROSE = frozenset({"script", "style", "title", "nav", "pre", "textarea", "svg", "button"})
_HEADINGS = frozenset(f"h{level}" for level in range(1, 7))
_BLOCKS = _HEADINGS | {"p", "div", "li", "td", "th", "br", "dt", "dd", "figure", "figcaption"}
_LAZY = ("data-src", "data-lazy-src", "data-original", "data-srcset", "data-lazy-srcset")
_SRCSET_ENTRY = re.compile(r"[\s,]*(\S*[^\s,])(?:,+|\s+([\d.]*)[^,]*|$)")
_BOUND_ALT = re.compile(r".*:alt|\[(attr\.)?alt\]|ng-attr-alt")
# What a stray comma, a lost `=` or an unclosed quote makes of an `alt`, as `name=value`.
_MISTYPED_ALT = re.compile(r"""^[,;."']+alt=|^alt["']|\salt=$""")
_CONTEXT_CHARS = 240


class Surroundings(NamedTuple):
    """What a reader meets around an image, as plain text. `link` is where a click on it leads."""

    heading: str = ""
    before: str = ""
    after: str = ""
    caption: str = ""
    link: str = ""


@dataclasses.dataclass(frozen=True)
class PageImage:
    """One image of a page.

    Attributes:
        offset: Where in the page's text an alt text would go, if one could.
        addresses: Those of its picture, with the one that tells the most first.
        alt: Its text, or None where it has none.
        missing: Whether it has no text and nothing else says that it needs none.
        obstacle: Why no text may be put into its tag, if none may.
        base: The page's `<base href>`.
    """

    offset: int | None
    addresses: tuple[str, ...]
    alt: str | None
    missing: bool
    obstacle: str | None
    base: str
    surroundings: Surroundings = dataclasses.field(default=Surroundings(), repr=False)


def html_images(text: str) -> list[PageImage]:
    """The images of an HTML page, but for those in code, comments and `<template>`."""
    return marked_images(body_of(_CANDIDATES.sub(marked, text)))


def marked(candidate: re.Match[str]) -> str:
    """What takes the place of a tag's start, a template tag or code in the copy that is parsed."""
    if candidate["tag"]:
        return f"{candidate[0]} {MARK}={candidate.end()} "
    return without_quotes(candidate[0]) if candidate["template"] else candidate[0]


def as_attribute(text: str, also: str = "") -> str:
    """What follows `<img` to give it this text. Braces are escaped too, for templates' sake."""
    return f' alt="{as_references(text, "{}" + also)}"'


def as_references(text: str, characters: str) -> str:
    """Escapes what HTML gives a meaning to, and `characters`."""
    escaped = html.escape(text, quote=False).replace('"', "&quot;")
    return escaped.translate({ord(each): f"&#{ord(each)};" for each in characters})


def marked_images(source: str) -> list[PageImage]:
    """The images of HTML that has been marked, in the order of the document."""
    if MARK not in source:
        return []
    document = LexborHTMLParser(source.encode(errors="replace").decode())
    base = _attribute(document.css_first("base[href]"), "href")
    nodes = [node for node in document.css(f"img[{MARK}]") if not _within(node, _CODE)]
    images = [_image(node, base) for node in nodes]
    if not (document.root and any(image.missing for image in images)):
        return images
    prose, places = _prose(document.root)
    return [
        dataclasses.replace(image, surroundings=_around(node, prose, *places[node.mem_id]))
        if image.missing and node.mem_id in places
        else image
        for node, image in zip(nodes, images, strict=True)
    ]


def _image(node: LexborNode, base: str) -> PageImage:
    attributes = {name: _MARKED.sub("", value or "") for name, value in node.attributes.items()}
    needs_none = (
        attributes.get("role", "").lower().split()[:1] in (["presentation"], ["none"])
        or any(attributes.get(name, "").strip() for name in ("aria-label", "aria-labelledby"))
        or any(map(_BOUND_ALT.fullmatch, attributes))
        or any(_attribute(each, "aria-hidden").lower() == "true" for each in _lineage(node))
    )
    return PageImage(
        offset=int(attributes[MARK]) if attributes[MARK].isdecimal() else None,
        addresses=tuple(dict.fromkeys(_addresses(node, attributes))),
        alt=attributes.get("alt"),
        missing="alt" not in attributes and not needs_none,
        obstacle=_obstacle(attributes),
        base=base,
    )


def _obstacle(attributes: Mapping[str, str]) -> str | None:
    if any(map(TEMPLATE_SYNTAX.search, attributes)):
        return "a template fills in this tag; write its text by hand"
    if any(_MISTYPED_ALT.search(f"{name}={value}") for name, value in attributes.items()):
        return "a typing error in this tag hides its alt; mend that by hand"
    return None


def _addresses(node: LexborNode, attributes: Mapping[str, str]) -> list[str]:
    """Where a script loads the picture, `src` is only a placeholder, and so is left out."""
    picture = _within(node, frozenset({"picture"}))
    sources = [source.attributes for source in picture.css("source")] if picture else []

    def named(*names: str) -> list[str]:
        values = (
            (name, (each.get(name) or "").strip())
            for each in (attributes, *sources)
            for name in names
        )
        lists = (_srcset(value) if name.endswith("srcset") else [value] for name, value in values)
        return [address for each in lists for address in each if address]

    addresses = named(*_LAZY) or named("src", "srcset")
    return [each for each in addresses if not each.startswith("data:")] or addresses


def _srcset(value: str) -> list[str]:
    """The largest comes first."""
    if TEMPLATE_SYNTAX.search(value):
        return [value]
    entries = _SRCSET_ENTRY.findall(value)
    entries.sort(key=lambda entry: -int(entry[1].partition(".")[0][:9] or 1))
    return [address for address, _ in entries]


def _prose(root: LexborNode) -> tuple[str, dict[int, tuple[int, str]]]:
    """The text that a reader meets, and for each image in it, its place and the last heading."""
    pieces, places, length, heading, waiting = [], {}, 0, "", [root]
    while waiting:
        node = waiting.pop()
        if node.tag == "img":
            places[node.mem_id] = length, heading
        elif node.tag in _HEADINGS:
            heading = _words(node.text())
        text = node.text_content if node.tag == "-text" else " " * (node.tag in _BLOCKS)
        pieces.append(re.sub(r"\s+", " ", text or ""))
        length += len(pieces[-1])
        if node.tag not in _NOT_PROSE:
            waiting += reversed(list(node.iter(include_text=True)))
    return "".join(pieces), places


def _around(node: LexborNode, prose: str, at: int, heading: str) -> Surroundings:
    before, after = _words(prose[max(0, at - 2000) : at]), _words(prose[at : at + 2000])
    if heading and heading in before:
        before = before.rpartition(heading)[2].strip()
    if len(before) > _CONTEXT_CHARS:
        before = "… " + before[-_CONTEXT_CHARS:].split(" ", 1)[-1]
    figure = _within(node, frozenset({"figure"}))
    caption = _words(label.text()) if figure and (label := figure.css_first("figcaption")) else ""
    return Surroundings(
        heading=_shortened(heading),
        before=before,
        after=_shortened(after.removeprefix(caption).strip()),
        caption=_shortened(caption or _attribute(node, "title")),
        link=_shortened(_attribute(_within(node, frozenset({"a"})), "href")),
    )


def _shortened(text: str) -> str:
    return text if len(text) <= _CONTEXT_CHARS else text[:_CONTEXT_CHARS].rsplit(" ", 1)[0] + " …"


def _words(text: str) -> str:
    return " ".join(_MARKED.sub("", text).replace("¶", "").split())  # It is a heading's anchor.


def _attribute(node: LexborNode | None, name: str) -> str:
    return (node.attributes.get(name) or "").strip() if node else ""


def _within(node: LexborNode, tags: frozenset[str]) -> LexborNode | None:
    return next((each for each in _lineage(node) if each.tag in tags), None)


def _lineage(node: LexborNode | None) -> Iterator[LexborNode]:
    while node is not None and node.tag != "html":
        yield node
        node = node.parent
