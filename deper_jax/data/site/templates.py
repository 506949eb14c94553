"""Patterns for what generators take out of a page before it is read as HTML or Markdown."""

import re

TEMPLATE_SYNTAX = re.compile(r"\{[{%]|\$\{|<[?%]|^\{")

# A text in one of these could end a string that the template engine is reading.
TEMPLATE_TAG = r"""(?P<template>
    \{\{ (?!`|</) (?: (?! \{\{ | \}\} | \n\r?\n | \r\r ) . )*+ \}\}
  | \{%  (?!`|</) (?: (?! \{%  | %\}  | \n\r?\n | \r\r ) . )*+ %\}
)"""

# An opening tag that is followed by one of these is only being written about.
_NOT_QUOTED = r"(?! ` | </code | \{%-?\s*endraw )"
# Liquid's and Hugo's blocks of code, and the comments of Liquid, Jinja, Go and JSX.
TEMPLATE_CODE = rf"""
    \{{%-?\s* (?P<block>highlight|comment|codeblock)\b [^%]*+ %\}} {_NOT_QUOTED}
        .*? \{{%-?\s* end(?P=block)\b
  | \{{\{{[<%]\s* highlight\b [^{{}}]*+ \}}\}} {_NOT_QUOTED} .*? \{{\{{[<%]\s* /\s* highlight\b
  | (?<!`) \{{\#[\s-] .*? \#\}}
  | \{{\{{?-?[ ]? /\* (?: (?! \*/ | \{{/\* ) . )*+ \*/ [ ]?-?\}}
"""

_FRONT_MATTER = re.compile(
    r"""\s* (?P<fence>---|\+\+\+) [ \t]*\n (?= [ \t\n]* (?: \# | \[ | [^\n:=!<]+[:=] ) )
        .*? \n (?: (?P=fence) | \.\.\. ) [ \t]* (?:\n|\Z)
      | \s* \{ \s* " (?: [^\n]* | .*?\n ) \} [ \t]* (?:\n|\Z)""",
    re.VERBOSE | re.DOTALL,
)


def body_of(page: str) -> str:
    """The page with plain line endings, and without its byte order mark and front matter."""
    page = re.sub(r"\r\n?", "\n", page.removeprefix("\ufeff"))
    return page[front_matter.end() :] if (front_matter := _FRONT_MATTER.match(page)) else page


def without_quotes(tag: str) -> str:
    """A template tag that does not end the attribute it is in, as in `src="{{ "a.png" | f }}"`."""
    return tag.replace('"', "&quot;").replace("'", "&#39;")
