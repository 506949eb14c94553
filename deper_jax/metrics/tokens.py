"""Text as pycocoevalcap's measures expect it: lower-case PTB tokens without punctuation."""

import contextlib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS, STANFORD_CORENLP_3_4_1_JAR

from deper_jax.data.text import treebank
from deper_jax.metrics.java import JavaError, JavaProgram

_PATIENCE = 30.0
_PROGRAM = ("-cp", STANFORD_CORENLP_3_4_1_JAR, "edu.stanford.nlp.process.PTBTokenizer")
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufeff]+")
# The tokenizer looks into the next line to decide whether "plan B." ends a sentence. This line
# follows every text, so that no text depends on its neighbour.
_SEPARATOR = "The"


def one_line(text: str) -> str:
    """`text` in NFC, with one space for each run of blanks, line breaks and control characters."""
    return unicodedata.normalize("NFC", _BLANKS.sub(" ", text).strip())


def stanford_tokens(texts: Sequence[str]) -> list[str]:
    """Tokenizes each text with Stanford's PTB tokenizer, which needs Java."""
    lines = [line for text in texts for line in (one_line(text), _SEPARATOR)]
    program = JavaProgram("tokenizer", [*_PROGRAM, "-preserveLines", "-lowerCase"], _PATIENCE)
    with contextlib.closing(program):
        answers = program.ask(lines, last=True)
    if any(answer != _SEPARATOR.lower() for answer in answers[1::2]):
        raise JavaError("Java's tokenizer lost its place")
    return [_without_punctuation(answer.rstrip().split(" ")) for answer in answers[::2]]


def python_tokens(texts: Sequence[str]) -> list[str]:
    """Tokenizes each text with an approximation of Stanford's tokenizer, in Python."""
    return [_without_punctuation(treebank.tokenize(one_line(text))) for text in texts]


def _without_punctuation(tokens: Iterable[str]) -> str:
    return " ".join(token for token in tokens if token not in PUNCTUATIONS)
