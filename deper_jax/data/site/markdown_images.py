"""Finds the images in Markdown, and writes a text between their brackets.

A marked copy of the page is rendered, and read as HTML is. The dialect is GitHub's, with what
MkDocs, Jekyll and Hugo add that decides whether something is an image or code.
"""

import functools
import html
import re
from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

from deper_jax.data.site.html_images import (
    MARK,
    TAG_START,
    PageImage,
    as_attribute,
    as_references,
    marked,
    marked_images,
)
from deper_jax.data.site.templates import TEMPLATE_CODE, TEMPLATE_TAG, body_of

_LABEL_MARK = re.compile("\ue000([0-9]+)\ue001")
# Comments that CommonMark does not know, or does not follow past a blank line.
_COMMENT = r"""
    \{::comment\} (?!`) .*? \{:/
  | \[(?://|comment)\]: [ ]* (?:\#|<>) [^\r\n]*
  | <!-- (?: (?!-->|<!--) [^`] )*+ -->
"""
_CANDIDATES = re.compile(
    rf"""{TEMPLATE_CODE} | {_COMMENT} | {TEMPLATE_TAG}
    | (?P<label> !\[ (?=[ \t]*\]) ) | (?P<tag> (?<!\]\() {TAG_START} )""",
    re.VERBOSE | re.DOTALL,
)
# MkDocs and Jekyll need no blank line between a tag and a fence, or an inline tag and an image.
_END_OF_HTML = re.compile(
    r"> *\n(?=[ \t]*(?:```|~~~))"
    r"|(?:\A|\n\n)(?: *</?(?:a|br|hr|img|span)\b[^<>]*> *\n)++(?= *\[?!\[)"
)
# Where prose names one of these and never closes it, it would hide the rest of the page.
_ENCLOSING = ("code", "iframe", "pre", "script", "style", "template", "textarea", "title")
# Spaces and template tags end a CommonMark destination, but generators accept them.
_DESTINATION = re.compile(
    r"""(?:\]\(|\]:[ ]*(?=\{\{))
    ((?:\{[{%][^{}\n]*[}%]\} | \(\w*\)(?!\)) | (?<=\w)' | [^\[\](){}<>"'`|\n])++)(?=[)"'\n]|\Z)""",
    re.VERBOSE,
)
# Admonitions, content tabs, footnotes and definitions, whose indented lines are not code.
_CONTAINER = re.compile(r"""(?:!!!|\?\?\?\+?) *[\w"]|===[!+]* +"|(?P<lead>\[\^[^\]\s]+\]:|: )""")
# An element with the attribute `markdown` holds Markdown, even without a blank line before it.
_MARKDOWN_IN_HTML = re.compile(
    r"""^([ \t]*)((?:<[^<>\n]+>)*?<\w+(?:\s+[\w-]+(?:="[^"\n]*"|='[^'\n]*'|=[^\s<>"']+)?)*?"""
    r"""\s+markdown(?![\w-]|=["']?0)[^<>\n]*>)[ \t]*\n?[ \t]*""",
    re.MULTILINE,
)
_ATTRIBUTE_LIST = re.compile(r"\{(?![{%])([^{}]*)\}")
_ATTRIBUTE = re.compile(r"""([\w-]+)=(?:"([^"]*)"|'([^']*)'|(\S*))""")
_BY_BACKSLASH = {ord(each): f"\\{each}" for each in "\\[]*_"}
_BY_REFERENCE = "`|$~^"  # Dialects disagree on a backslash before these.


def markdown_images(text: str) -> list[PageImage]:
    """The images of a Markdown page, but for those in code, comments and front matter."""
    copy = _CANDIDATES.sub(_marked, text)
    if "![" not in copy and MARK not in copy:
        return []
    copy = _END_OF_HTML.sub(r"\g<0>\n", body_of(copy))
    for name in _ENCLOSING:
        if not re.search(f"(?i)</{name}", copy):
            copy = re.sub(rf"(?i)<(?={name}[\s/>])", "&lt;", copy)
    copy = _MARKDOWN_IN_HTML.sub(r"\1\2\n\n\1", _DESTINATION.sub(_as_one_word, copy))
    return marked_images(_LABEL_MARK.sub("", _parser().render(copy)))


def as_label(text: str) -> str:
    """What goes between an image's brackets to give it this text."""
    escaped = as_references(text, "{}" + _BY_REFERENCE).translate(_BY_BACKSLASH)
    return escaped.replace("&quot;", '"').replace("&amp; ", "& ")


def as_inline_attribute(text: str) -> str:
    """As `as_attribute`, where Markdown may be looked for even inside a tag."""
    return as_attribute(text, "\\[]" + _BY_REFERENCE)


def _marked(candidate: re.Match[str]) -> str:
    if candidate["label"]:
        return f"![\ue000{candidate.end()}\ue001"
    return marked(candidate).replace("![", "[")  # No image in a comment or a template counts.


def _as_one_word(destination: re.Match[str]) -> str:
    if " " not in (address := destination[1].strip()):
        return destination[0]
    escaped = re.sub(r"""[ <>|"'()]""", lambda match: f"%{ord(match[0]):02X}", address)
    return destination[0].replace(address, escaped)


@functools.cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table")
    parser.normalizeLink = lambda url: url  # type: ignore[method-assign]
    parser.validateLink = lambda url: True  # type: ignore[method-assign]
    parser.block.ruler.after("code", "container", _container, {"alt": ["paragraph", "reference"]})
    parser.add_render_rule("image", _render_image)
    parser.add_render_rule("code_block", _render_indented)
    return parser


def _container(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Reads the lines that are indented under an opening line as blocks of their own."""
    line = state.src[state.bMarks[first] + state.tShift[first] : state.eMarks[first]]
    if state.is_code_block(first) or not (opening := _CONTAINER.match(line)):
        return False
    if silent:
        return True
    indent, last = state.sCount[first] + 4, first + 1
    while last < end and (state.isEmpty(last) or state.sCount[last] >= indent):
        last += 1
    body = state.getLines(first + 1, last, indent, True)
    if opening["lead"]:
        body = f"{line[opening.end() :].lstrip()}\n{body}"
    state.md.block.parse(body, state.md, state.env, state.tokens)
    state.line = last
    return True


def _render_image(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    token = tokens[at]
    attributes = {name: str(value) for name, value in token.attrs.items() if name != "alt"}
    if mark := _LABEL_MARK.fullmatch(token.content.strip()):
        attributes[MARK] = mark[1]
    else:
        attributes[MARK] = ""
        attributes["alt"] = renderer.renderInlineAsText(token.children, options, env)
    following = tokens[at + 1] if at + 1 < len(tokens) else None
    if following and following.type == "text" and (own := _ATTRIBUTE_LIST.match(following.content)):
        attributes |= {name: "".join(value) for name, *value in _ATTRIBUTE.findall(own[1])}
        following.content = following.content[own.end() :]
    listed = " ".join(f'{name}="{html.escape(value)}"' for name, value in attributes.items())
    return f"<img {listed}>"


def _render_indented(
    renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: Any
) -> str:
    """For MkDocs and Jekyll, a blank line within indented HTML does not start a block of code."""
    first = at
    while first and tokens[first - 1].type in ("html_block", "code_block"):
        first -= 1
    above, content = "".join(token.content for token in tokens[first:at]), tokens[at].content
    is_open = any(above.count(f"<{tag}") > above.count(f"</{tag}") for tag in ("div", "table"))
    goes_on = is_open and content.lstrip().startswith("<") and re.search(r"\n(\t| {4})\s*<", above)
    return content if goes_on else ""
