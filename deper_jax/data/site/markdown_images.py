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

_LABEL_MARK = re.compile("\ue000([0-9]+)\ue001")
_FRONT_MATTER = re.compile(
    r"(?P<fence>---|\+\+\+)[ \t]*\n(?=[ \t\n]*(?:#|\[|[^\n:=!<]+[:=]))(?s:.*?)\n"
    r"(?:(?P=fence)|\.\.\.)[ \t]*(?:\n|\Z)"
)
_TEMPLATE_CODE = re.compile(
    r"^[ \t]*(?:\{%-?\s*(?P<block>highlight|comment|codeblock)\b(?s:.*?)\{%-?\s*end(?P=block)\b"
    r"|\{\{[<%]\s*highlight\b(?s:.*?)\{\{[<%]\s*/\s*highlight\b|\{(?:#\s|/\*)(?s:.*?)(?:#|\*/)\}).*",
    re.MULTILINE,
)
_CANDIDATES = re.compile(rf"(?P<label>!\[(?=[ \t]*\]))|(?<!\]\(){TAG_START}")
# Spaces and template tags end a CommonMark destination, but generators accept them.
_DESTINATION = re.compile(r"""\]\(((?:\{[{%][^{}\n]*[}%]\}|[^\[\](){}<>"'`|\n])++)(?=[)"'])""")
# Admonitions, content tabs, footnotes and definitions, whose indented lines are not code.
_CONTAINER = re.compile(r"""(?:!!!|\?\?\?\+?) *[\w"]|===[!+]* +"|(?P<lead>\[\^[^\]\s]+\]:|: )""")
_MARKDOWN_IN_HTML = re.compile(r"""<\w+\s(?:[^<>]*\s)?markdown(?![\w-]|=["']?0)""")
_ATTRIBUTE_LIST = re.compile(r"\{(?![{%])([^{}]*)\}")
_ATTRIBUTE = re.compile(r"""([\w-]+)=(?:"([^"]*)"|'([^']*)'|(\S*))""")
_BY_BACKSLASH = {ord(each): f"\\{each}" for each in "\\[]*_"}
_BY_REFERENCE = "`|$~^"  # Dialects disagree on a backslash before these.


def markdown_images(text: str) -> list[PageImage]:
    """The images of a Markdown page, but for those in code, comments and front matter."""
    copy = _CANDIDATES.sub(lambda m: f"![\ue000{m.end()}\ue001" if m["label"] else marked(m), text)
    if "![" not in copy and MARK not in copy:
        return []
    copy = re.sub(r"\r\n?", "\n", copy.removeprefix("\ufeff"))
    if front_matter := _FRONT_MATTER.match(copy):
        copy = copy[front_matter.end() :]
    copy = _DESTINATION.sub(_as_one_word, _TEMPLATE_CODE.sub(_unmarked, copy))
    return marked_images(_LABEL_MARK.sub("", _parser().render(copy)))


def as_label(text: str) -> str:
    """What goes between an image's brackets to give it this text."""
    escaped = as_references(text, "{}" + _BY_REFERENCE).translate(_BY_BACKSLASH)
    return escaped.replace("&quot;", '"').replace("&amp; ", "& ")


def as_inline_attribute(text: str) -> str:
    """As `as_attribute`, where Markdown may be looked for even inside a tag."""
    return as_attribute(text, "\\[]" + _BY_REFERENCE)


def _unmarked(code: re.Match[str]) -> str:
    return code[0].replace("![", "[").replace(MARK, "x")


def _as_one_word(destination: re.Match[str]) -> str:
    address = destination[1].strip()
    escaped = re.sub(r"""[ <>|"'()]""", lambda m: f"%{ord(m[0]):02X}", address)
    return f"]({destination[1].replace(address, escaped)}"


@functools.cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table")
    parser.normalizeLink = lambda url: url  # type: ignore[method-assign]
    parser.validateLink = lambda url: True  # type: ignore[method-assign]
    parser.block.ruler.after("code", "container", _container, {"alt": ["paragraph", "reference"]})
    parser.add_render_rule("image", _render_image)
    parser.add_render_rule("html_block", _render_html)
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


def _render_html(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    """An element with the attribute `markdown` holds Markdown, with or without a blank line."""
    content = tokens[at].content
    return _parser().renderInline(content, env) if _MARKDOWN_IN_HTML.search(content) else content
