"""One HTML or Markdown file, into which alt texts are inserted without touching any other byte."""

import bisect
import codecs
import contextlib
import errno
import functools
import io
import os
import re
import stat
import tempfile
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from deper_jax.data.encoding import find_encoding
from deper_jax.data.files import WriteError
from deper_jax.data.site.html_images import PageImage, as_attribute, html_images
from deper_jax.data.site.markdown_images import as_inline_attribute, as_label, markdown_images
from deper_jax.errors import DeperError

HTML_SUFFIXES = (".html", ".htm", ".xhtml")
MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdown", ".mkd")
MAX_PAGE_MB = 50

# Codecs that keep the byte order mark as a character, so that offsets count it.
_BY_MARK = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
_DECLARATION = re.compile(
    rb"""<(?:meta\s[^>]*charset|\?xml\s[^>]*encoding)\s*=[\s"']*([\w-]+)""", re.I
)


class SitePage:
    """A page as it was when it was read.

    Attributes:
        path: As the user named it, or as it was found.
        images: All but those in code and comments.
    """

    def __init__(self, path: Path, content: bytes) -> None:
        self.path, self.content = path, content
        self.is_markdown = path.suffix.lower() in MARKDOWN_SUFFIXES
        self._encoding = self._find_encoding()
        try:
            self._text = content.decode(self._encoding, "surrogateescape")
            self.images = (markdown_images if self.is_markdown else html_images)(self._text)
        except UnicodeError as error:
            raise DeperError(f"{path} is damaged {self._encoding}. Save it in UTF-8.") from error
        except RecursionError as error:
            raise DeperError(f"{path} is nested too deeply to be read.") from error

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            if path.stat().st_size > MAX_PAGE_MB * 10**6:
                raise DeperError(f"{path} is over the limit of {MAX_PAGE_MB} MB for a page.")
            return cls(path, path.read_bytes())
        except OSError as error:
            raise DeperError(f"{path} cannot be read: {error.strerror}.") from error

    def line_of(self, image: PageImage) -> int:
        return bisect.bisect(self._line_starts, image.offset or 0) + 1

    def is_tag(self, image: PageImage) -> bool:
        """Whether the image is written in HTML, as it may be in Markdown too."""
        return self._text[(image.offset or 0) - 1] != "["

    def with_texts(self, texts: Mapping[PageImage, str]) -> bytes:
        """The page's bytes with the texts inserted. A second parse sees that they read back."""
        wanted = {image: plain_line(text) for image, text in texts.items() if image.missing}
        # A page that may be read as anything but Unicode gets character references.
        is_unicode = self._encoding.startswith("utf")
        pieces, characters, start = [], 0, 0
        for image in sorted(wanted, key=lambda image: image.offset or 0):
            passed = self._text[characters : image.offset]
            end = start + len(passed.encode(self._encoding, "surrogateescape"))
            markup = self._markup(image, wanted[image])
            inserted = markup.encode(self._encoding if is_unicode else "ascii", "xmlcharrefreplace")
            pieces += [self.content[start:end], inserted]
            characters, start = characters + len(passed), end
        content = b"".join([*pieces, self.content[start:]])
        expected = [(i.addresses, wanted.get(i, i.alt or "").split()) for i in self.images]
        found = [(i.addresses, (i.alt or "").split()) for i in SitePage(self.path, content).images]
        if found != expected:
            raise DeperError(
                f"{self.path} is left as it is, since inserting alt texts would change how the "
                "rest of it reads. Add them by hand."
            )
        return content

    def _markup(self, image: PageImage, text: str) -> str:
        if not self.is_tag(image):
            return as_label(text)
        return as_inline_attribute(text) if self.is_markdown else as_attribute(text)

    def _find_encoding(self) -> str:
        for encoding in _BY_MARK:
            if self.content.startswith("\ufeff".encode(encoding)):
                return encoding
        declared = "utf-8" if self.is_markdown else self._declared_encoding()
        if b"\0" not in self.content[:1024]:
            if self.content.isascii():
                return declared or "ascii"
            with contextlib.suppress(UnicodeError):
                self.content.decode("utf-8")
                return "utf-8"
            if declared and not self.is_markdown:
                return declared
        return find_encoding(io.BytesIO(self.content), self.path)

    def _declared_encoding(self) -> str | None:
        with contextlib.suppress(LookupError, UnicodeError):
            if label := _DECLARATION.search(self.content[:4096]):
                name = codecs.lookup(label[1].decode()).name
                # Browsers read these two as their supersets from Windows.
                name = {"iso8859-1": "cp1252", "shift_jis": "cp932"}.get(name, name)
                return name if "<".encode(name) == b"<" else None
        return None

    @functools.cached_property
    def _line_starts(self) -> list[int]:
        return [ending.end() for ending in re.finditer(r"\r\n?|\n", self._text)]


def plain_line(text: str) -> str:
    """The text on one line, without the characters that markup cannot hold."""
    words = "".join(
        each
        for each in " ".join(text.split())
        if unicodedata.category(each) not in ("Cc", "Cs", "Co")
        and not (ord(each) & 0xFFFE == 0xFFFE or "\ufdd0" <= each <= "\ufdef")
    )
    return " ".join(words.split())


def replace_page(path: Path, expected: bytes, content: bytes) -> None:
    """Replaces the file atomically, with its mode and owner, unless it no longer holds `expected`.

    A link stays a link, and the file that it leads to is replaced.
    """
    real, partial = path.resolve(), None
    try:
        status = real.stat()
        if not os.access(real, os.W_OK):
            raise DeperError(f"{path} is read-only. Make it writable, and run the command again.")
        handle, name = tempfile.mkstemp(".partial", ".", real.parent)
        partial = Path(name)
        with os.fdopen(handle, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(handle)
        if hasattr(os, "chown"):
            for owner in ((-1, status.st_gid), (status.st_uid, -1)):
                with contextlib.suppress(OSError):  # Only root can give a file away.
                    os.chown(partial, *owner)
        partial.chmod(stat.S_IMODE(status.st_mode))
        if real.read_bytes() != expected:
            raise DeperError(f"{path} has just been changed by someone else, and is left as it is.")
        partial.replace(real)
    except OSError as error:
        if error.errno == errno.EACCES:
            raise DeperError(f"{path} cannot be replaced, as its folder is read-only.") from error
        raise WriteError(path, error) from error
    finally:
        if partial:
            partial.unlink(missing_ok=True)
