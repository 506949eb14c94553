"""Where a text that is too long, or that broke off, can end."""

import re
import unicodedata
from collections.abc import Iterator

# No more than this many characters past a limit bear on where the text is cut.
LOOKAHEAD = 4

_PAIRS = {
    pair[0]: pair[1] for pair in re.findall(r"\S+", "() [] （） 「」 『』 《》 “” ‘’ „“ «» »«")
}
_PAIRS |= {'"': '"', "'": "'"}
_CLOSERS = re.escape("".join(_PAIRS.values()))
_SENTENCE = re.compile(rf"[.!?…؟۔।॥።։]+[{_CLOSERS}]*(?: »)?(?=\s|$)|[。！？។။]+[”’」』）》\"]*")
_CLAUSE = re.compile(r"[,;:](?=\s)|(?<!\d)[,;:]$|[，；：、،؛—\n]|\s[-–]+\s")
_BETWEEN = " \t\r\n,;:，；：、،؛—–-\ufffd"
# Thai, Lao, Burmese, Khmer, Japanese and Chinese, which put no spaces between words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"(?=\s)|(?<![.!?])(?=[.!?]+\s)|(?<=[^\W\d])(?=[.!?]$)|(?<=[{_UNSPACED}])")

_ABBREVIATION = re.compile(
    r"(?:(?<![\w'’°])(?:[^\W\d]|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|Capt|Gen|Lt|Sgt|Rev|No|Nr|Fig|Vol|Ph\.D"
    r"|Inc|Ltd|Co|Ave|Rd|Jan|Feb|Aug|Sept?|Oct|Nov|Dec|[Aa]pprox|vs|cf|ca|ft|lbs?|oz|sq|bzw|bijv|www)"
    r"|(?:^|\n)\s*\d+)\.$"  # Or the number of an item in a list.
)
_JOINING = "a|an|the|and|or|but|of|&|de|het|een|en|der|das|eine?|und|les?|la|une?|et|el|los|una|y"
_PLACING = (
    "in|on|at|to|by|for|from|with|without|into|onto|over|under|near|next|beside|behind|between"
    "|above|below|across|along|around|against|among|through|towards?|in front|on top"
)
_LEADING = (
    "is|are|was|were|has|have|can|appears?|seems?|there|that|which|who|whose|where|while|as|such"
    "|because|than|its|his|her|their|my|our|your|some|several|very|also|this|these|those"
)
_QUALITY = (
    "(?:large|big|small|little|tall|long|young|old|bright|dark|wooden"
    "|black|white|gr[ae]y|red|green|blue|yellow|brown|pink|purple)"
)
_UNJOINED = re.compile(rf"(?<![\w'’-])(?:{_JOINING})$|[的和与のとを]$", re.IGNORECASE)
_UNFINISHED = re.compile(
    rf"(?<![\w'’-])(?:{_PLACING}|{_LEADING}|(?:an?|the)(?:,? (?:and )?{_QUALITY})+)$"
    rf"|^(?:{_PLACING}) (?:the|this) \w+$",  # "In this image", which says nothing yet.
    re.IGNORECASE,
)


def cut_back(text: str, max_chars: int | None = None) -> str:
    """Cuts `text` back to its last whole sentence, or else clause, or else word.

    The text is taken to have broken off, so a last word with nothing after it may be half of one.
    An end is passed over where it would leave a quote open, or a word such as "the" dangling.
    The result has at most `max_chars`, and is empty only for a blank text.
    """
    text = text.lstrip()
    limit = len(text) if max_chars is None else min(max_chars, len(text))
    text = text[: limit + LOOKAHEAD]
    heads = [text[:end] for end in _ends(text, limit) if _has_words(text[:end])]
    if heads:
        closed = _closed(text)
        return next((head for head in heads if len(head) in closed), heads[0])
    end = next((end for end in range(limit, 0, -1) if _divides(text, end)), limit)
    return text[:end].rstrip(_BETWEEN) or text[:end].rstrip()


def _ends(text: str, limit: int) -> Iterator[int]:
    """Yields the places at which the text can end within `limit`, the best first."""
    sentences = [found.end() for found in _SENTENCE.finditer(text) if _ends_sentence(found)]
    yield from (end for end in reversed(sentences) if end <= limit)

    def phrases(breaks: list[int]) -> list[str]:
        heads = (text[:at].rstrip().rstrip(_BETWEEN) for at in breaks[::-1] if _divides(text, at))
        fitting = (head for head in heads if len(head) <= limit and head == head.rstrip())
        return [head for head in fitting if not _dangles(head, text[len(head) :])]

    clauses, words = (phrases([m.start() for m in p.finditer(text)]) for p in (_CLAUSE, _WORD))
    heads = [*clauses, *words, *phrases([len(text)])]
    yield from map(len, sorted(heads, key=lambda head: _closes(head, _UNFINISHED)))


def _ends_sentence(mark: re.Match[str]) -> bool:
    head, rest = mark.string[: mark.end()], mark.string[mark.end() :]
    if len(mark[0]) > 1 or head.endswith(("…", "etc.")):
        return not rest.lstrip()[:1].islower()  # As in: a sign says "Stop!" in red.
    if mark[0] == ".":  # A last "3." may be the start of "3.5".
        return not _closes(head, _ABBREVIATION) and bool(rest or not head[-2:-1].isdigit())
    return True


def _dangles(head: str, rest: str) -> bool:
    abbreviated = _closes(head, _ABBREVIATION) or _closes(head + rest[:1], _ABBREVIATION)
    return abbreviated or _closes(head, _UNJOINED)


def _closes(head: str, pattern: re.Pattern[str]) -> bool:
    return bool(pattern.search(head, max(0, len(head) - 40)))


def _has_words(head: str) -> bool:
    return any(map(str.isalnum, head))


def _divides(text: str, at: int) -> bool:
    """Whether a cut at `at` keeps every letter with its accent, and every joined emoji whole."""
    after = text[at : at + 1]
    marked = bool(after) and (unicodedata.category(after)[0] == "M" or "🏻" <= after <= "🏿")
    return not marked and "\u200d" not in (text[at - 1 : at], after)


def _closed(text: str) -> set[int]:
    """The lengths at which no quote or bracket is open."""
    lengths, awaited = set(), list[str]()
    for length, (before, char, after) in enumerate(
        zip(f" {text}", text, f"{text[1:]} ", strict=False), 1
    ):
        if awaited[-1:] == [char]:
            if char not in "'’" or not after.isalnum():
                awaited.pop()
        elif char == "'":  # Most are apostrophes.
            awaited += [char] * (before.isspace() and after.isalpha())
        elif char in _PAIRS and not (char == '"' and before.isdigit()):  # As in: a 12" pizza.
            awaited.append(_PAIRS[char])
        if not awaited:
            lengths.add(length)
    return lengths
