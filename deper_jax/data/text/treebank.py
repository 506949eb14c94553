"""Penn Treebank tokens without Java: the rules of Stanford's tokenizer that captions meet."""

import html
import re

_ABBREVIATIONS = (
    "mr|mrs|ms|dr|prof|st|mt|ft|jr|sr|ave|blvd|rd|co|corp|inc|ltd|bros|vs|etc|dept|sq|"
    "jan|feb|mar|apr|jun|jul|aug|sep|sept|oct|nov|dec|gen|lt|sgt|capt|col|rev|gov|sen"
)
_SPELLINGS = str.maketrans(
    {"’": "'", "‘": "`", "“": '"', "”": '"', "«": '"', "»": '"', "…": "...", "–": "--", "—": "--"}
    | {"£": "#", "€": "$", "½": " 1/2 ", "¼": " 1/4 ", "¾": " 3/4 ", "\xad": ""}
)
_NAMES = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_CONTRACTION = re.compile(
    r"(?i)\b(can(?=not\b)|gon(?=na\b)|wan(?=na\b)|got(?=ta\b)|(?:lem|gim)(?=me\b)|[a-z]+(?=n't\b))"
)
_TOKEN = re.compile(
    rf"""
      https?://[^\s"<>|()]*[^\s"<>|().!?,]
    | \w[\w.]*@\w+(?:\.\w+)*
    | (?:{_ABBREVIATIONS})\.(?![a-z]{{2}})
    | [a-z](?:\.[a-z])+\.(?![a-z])                  # u.s.
    | [a-z]\.(?=\s(?!(?-i:A|An|The|There|It|He|She|They|This|In)\s))   # an initial
    | n't\b | '(?:s|m|d|re|ve|ll|em|til|till|cause|[2-9]0s)\b | 'n(?:'|\b)
    | (?-i:[A-Z]+(?:[&+][A-Z]+)+)                   # A&M
    | [-+]?\d*(?:[.:,]\d+)+(?:-\w+)* | [-+]\d+      # 1,000.5 and 10:30
    | [a-z][^\W_]*(?:[.!?][a-z][^\W_]*)+            # example.com
    | [a-z]+[aeiouy]'[aeiou][a-z]*                  # ma'am
    | [dlj]'(?!\w\w|[smd]\b)
    | (?:[dol]'(?=\w\w))?\w+(?:[-/](?:[dol]'(?=\w\w))?\w+)*
    | [#@][a-z]\w* | \.{{3,}} | -+ | [?!]+ | \*+ | \#+
    | [^\s\U00010000-\U0010ffff\ufe00-\ufe0f\u200b-\u200f]
    """,
    re.VERBOSE | re.IGNORECASE,
)


def tokenize(text: str) -> list[str]:
    """Lower-case tokens, with punctuation spelled as in the Treebank."""
    text = _CONTRACTION.sub(r"\1 ", html.unescape(text).translate(_SPELLINGS))
    return [_spell(token.lower()) for token in _TOKEN.findall(text)]


def _spell(token: str) -> str:
    if token == '"':
        return "''"
    if token.startswith("..."):
        return "..."
    if token in ("---", "----"):
        return "--"
    return _NAMES.get(token, token)
