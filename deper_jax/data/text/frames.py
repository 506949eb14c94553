"""The words that open and close a description, and that say nothing of its picture.

They are matched against closed lists of English phrases. So nothing that a text is about can be
taken for its frame.
"""

import re
from typing import NamedTuple


def _any(words: str) -> str:
    """A pattern for any of `words`, in which an underscore stands for a space."""
    return f"(?:{'|'.join(sorted(words.split(), key=len, reverse=True))})".replace("_", " ")


_REMARK = _any(
    """o+h+ a+h+ aw+ wo+w whoa omg hm+ u+m+ uh ok okay so and but also now
    then yes yeah yep yup nope maybe perhaps probably possibly apparently basically
    honestly obviously clearly behold voil[aà] another here"""
)
_ALONE = _any("no well right great cool nice look alt alt_text image_description description id")
_GREETING = _any("hi hey hello ahoy yo today just")  # They also begin names: "Hello Kitty".
_PRAISE = _any("lovely beautiful nice great cool cute gorgeous adorable wonderful amazing fine")
_PICTURE = _any("image picture pic photo photograph shot snapshot snap scene view close[-_]?up")
_WHICH = _any("first second third last next other")
_SHOWS = _any(
    "of is has shows? depicts? features? captures? contains? presents? showing depicting featuring"
)
_HELPER = _any("am are can could do have also just only really still clearly now")
_SEES = _any(
    """see seeing saw have had got get found find spot spotted spy notice noticed observe love
    like adore think believe guess reckon suppose bet present look_at looking_at"""
)
_THERE, _IS = _any("there here this that it these those pictured shown"), _any("is are was were")
_SEEMS = _any("(?:looks?|seems?)_(?:like|to_be) appears?_to_be (?:might|may|must|could)_be")
_PHRASES = (
    rf"(?:i|we|you|one)(?:'?m|'?ve|'?re)?(?: {_HELPER})* {_SEES}(?: that| how)?",
    rf"(?:do|did|can|have) (?:you|u)(?: {_HELPER})* {_SEES}|have you",
    rf"{_THERE}(?: here)?(?: {_SEEMS}|'?s| {_IS})(?: also)?",
    rf"{_IS} {_THERE}",
    rf"(?:in|on) (?:this|the|my)(?: {_WHICH})? (?:{_PICTURE}|one)(?=[,:]| (?:i|we|you|there|an?) )",
    rf"(?:(?:an?|the|this|my) )?(?:(?:{_WHICH}|{_PRAISE}) )?{_PICTURE}(?: {_SHOWS}| with|(?=:))",
    rf"(?:the|this|my)(?: {_WHICH})? one (?:{_SHOWS}|with)|my {_WHICH} is",
    rf"(?:what )?{_SEEMS}",
    rf"(?:what|such) an? {_PRAISE}",
    rf"(?:{_ALONE}|pictured|shown)(?=[,:.!]| (?:i|do) )",
    _any("how_about what_about (?:take_a_)?look_at check_out have got love(?=_th)"),
    rf"{_GREETING}(?=[,:.!…]| {_any('a an the i we you do this that there here it my')}\b)",
    _REMARK,
)
_OPENING = re.compile(rf"(?:(?:{'|'.join(_PHRASES)})(?:[,:.!…]{{0,3}} )(?=\S)){{0,4}}", re.I)
_ARTICLE = re.compile(r"(an?|the|this|that) ", re.I)

_TAG = _any("i_think i_guess i_believe maybe perhaps probably or_something lol haha+ lmao tbh ngl")
_FACES = "[\U0001f600-\U0001f637\U0001f641-\U0001f644\U0001f970-\U0001f975❤♥✨]\ufe0f?"
_CLOSING = re.compile(
    rf"(?:[,.!]? {_TAG})?[.?!…]{{0,4}}(?: [:;]-?[)(DP]| <3| ?(?:{_FACES}){{1,3}})?$", re.I
)
_LONGEST_CLOSING = 40


class Framed(NamedTuple):
    """A text in three parts. In "I see a dog, I think." they are "I see", "a dog", ", I think."."""

    opening: str
    body: str
    closing: str

    @classmethod
    def of(cls, text: str) -> "Framed":
        text = " ".join(text.replace("’", "'").split())
        start = _OPENING.match(text).end()  # type: ignore[union-attr]
        closing = _CLOSING.search(text, max(start + 1, len(text) - _LONGEST_CLOSING))
        end = closing.start() if closing else len(text)
        return cls(text[:start].rstrip(), text[start:end], text[end:])

    @property
    def article(self) -> str:
        """The word in lower case that begins the body, if it is an article. "An" counts as "a"."""
        found = _ARTICLE.match(self.body)
        return found[1].lower().removesuffix("n") if found else ""
