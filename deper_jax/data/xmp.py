"""Reads and adds IPTC's alt text in an XMP packet, and leaves every other byte as it is."""

import codecs
import re
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

MAX_ALT_CHARS = 250  # What IPTC's standard allows.

_MAX_DEPTH = 200
_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_IPTC = "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/"
_ALT = f"{_IPTC} AltTextAccessibility"
_NEW_PACKET = f"""\
<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="{_RDF}">
</rdf:RDF>
</x:xmpmeta>
""".encode()
# It declares its own prefixes, so it means the same whichever ones the packet uses.
_DESCRIPTION = f"""\
 <rdf:Description rdf:about={{about}}
  xmlns:rdf="{_RDF}"
  xmlns:Iptc4xmpCore="{_IPTC}">
  <Iptc4xmpCore:AltTextAccessibility>
   <rdf:Alt>
    <rdf:li xml:lang="x-default">{{text}}</rdf:li>
   </rdf:Alt>
  </Iptc4xmpCore:AltTextAccessibility>
 </rdf:Description>
"""
_TAG = re.compile(rb"""</?([^\s/>]+)(?:[^>"']|"[^"]*"|'[^']*')*>""")
_ATTRIBUTE = re.compile(rb"""([^\s=]+)\s*=\s*(?:"[^"]*"|'[^']*')""")
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_UTF_16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class XmpPacket:
    """The XMP of a sidecar or a picture. A blank one is new, and a damaged one a ValueError.

    Attributes:
        has_alt_text: Whether it holds an alt text that is not blank, in any language.
    """

    def __init__(self, content: bytes) -> None:
        self._utf_16 = _UTF_16.get(content[:2])
        if self._utf_16:
            content = content.decode(self._utf_16).encode()
        self._content = content if content.removeprefix(codecs.BOM_UTF8).strip() else _NEW_PACKET
        self.has_alt_text = False
        self._encoding, self._about = "utf-8", ""
        self._open: list[tuple[str, re.Match[bytes]]] = []  # The elements around the parser.
        self._fields: list[tuple[int, int]] = []  # Where there are alt texts, blank or not.
        self._closing: re.Match[bytes] | None = None  # The last tag of rdf:RDF.

        self._parser = parser = expat.ParserCreate("utf-8" if self._utf_16 else None, " ")
        parser.XmlDeclHandler, parser.StartDoctypeDeclHandler = self._declare, self._refuse_doctype
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text
        try:
            parser.Parse(self._content.rstrip(b"\0 \t\r\n"), True)  # Packets may be padded.
        except (expat.ExpatError, LookupError) as error:
            raise ValueError(str(error)) from error
        if self._closing is None:
            raise ValueError("it has no rdf:RDF element")

    def with_alt_text(self, text: str) -> bytes:
        """The packet with `text` as its alt text, in the place of any that it had."""
        assert self._closing
        content, (at, end) = self._content, self._closing.span()
        text = escape(_NOT_IN_XML.sub(" ", text), {"\r": "&#13;"})
        lines = _DESCRIPTION.replace("\n", "\r\n") if b"\r\n" in content else _DESCRIPTION
        new = lines.format(about=quoteattr(self._about), text=text)
        added = new.encode(self._encoding, "xmlcharrefreplace")
        if content[end - 2 : end] == b"/>":
            content = b"%b>\n%b</%b>%b" % (
                content[: end - 2],
                added,
                self._closing[1],
                content[end:],
            )
        else:
            content = content[:at] + added + content[at:]
        for start, end in sorted(self._fields, reverse=True):
            content = content[:start] + content[end:]
        return content.decode().encode(self._utf_16) if self._utf_16 else content

    def _declare(self, version: str, encoding: str | None, standalone: int) -> None:
        if encoding and not self._utf_16:
            self._encoding = encoding

    def _refuse_doctype(self, *_: object) -> None:
        raise ValueError("it has a DOCTYPE, which XMP never has")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._open.append((name, tag := self._tag()))
        if len(path := self._path()) == 2:  # A resource, whose attributes are fields too.
            self._about = self._about or attributes.get(f"{_RDF} about", "")
            if _ALT in attributes:
                self.has_alt_text |= bool(attributes[_ALT].strip())
                spelled = _ATTRIBUTE.finditer(self._content, tag.end(1), tag.end())
                spans = [each.span() for each in spelled if each[1].split(b":")[0] != b"xmlns"]
                self._fields.append(spans[list(attributes).index(_ALT)])
        elif path[2:3] == [_ALT]:
            self._text(attributes.get(f"{_RDF} value", ""))

    def _text(self, text: str) -> None:
        if text.strip() and self._path()[2:3] == [_ALT]:
            self.has_alt_text = True

    def _end(self, name: str) -> None:
        path, (_, opening) = self._path(), self._open.pop()
        closing = opening if opening[0].endswith(b"/>") else self._tag()
        if len(path) == 1:
            self._closing = closing
        elif path[2:] == [_ALT]:
            self._fields.append((opening.start(), closing.end()))

    def _path(self) -> list[str]:
        """The names from rdf:RDF down to the parser. The third is a field of the picture itself."""
        if len(self._open) > _MAX_DEPTH:
            raise ValueError(f"its elements lie over {_MAX_DEPTH} deep")
        names = [name for name, _ in self._open]
        return names[names.index(f"{_RDF} RDF") :] if f"{_RDF} RDF" in names else []

    def _tag(self) -> re.Match[bytes]:
        if tag := _TAG.match(self._content, self._parser.CurrentByteIndex):
            return tag
        raise ValueError("it is in an encoding that it does not declare")
