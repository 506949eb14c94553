"""The files that a collection keeps beside its tables. docs/serve.md gives their fields."""

from pathlib import Path
from typing import Annotated, Literal, TypeVar, get_args

import msgspec
from msgspec import Meta, Struct

from deper_jax.data.files import check_format, write_atomically
from deper_jax.data.study.attention_table import MAX_PER_TRIAL
from deper_jax.errors import DeperError

FORMAT = 1
MAX_WORDS = 1000

Reason = Literal["detail", "coverage", "order", "phrasing"]
REASONS: tuple[Reason, ...] = get_args(Reason)
Side = Literal[0, 1]
Seconds = Annotated[float, Meta(ge=0, le=10**7)]
Fraction = Annotated[float, Meta(ge=0, le=1)]


class Plan(Struct):
    """The names of the pictures that everyone describes, and of those that are compared on."""

    examples: list[str]
    comparisons: list[str]

    @property
    def pictures(self) -> list[str]:
        return [*self.examples, *self.comparisons]


class Word(Struct, forbid_unknown_fields=True):
    text: Annotated[str, Meta(max_length=1000)]
    start: Seconds
    end: Seconds

    def __post_init__(self) -> None:
        if self.end < self.start:
            raise ValueError("A word ends before it starts")


class Narration(Struct, forbid_unknown_fields=True):
    """A trial as it was made.

    `words` are as they were heard or typed, and `description` is as it was then corrected.
    `trace` has rows of (x, y, time) for each stretch in which the pointer was on the picture.
    """

    subject: str
    image: str
    description: str
    mode: Literal["voice", "keyboard"] = "keyboard"
    words: Annotated[list[Word], Meta(max_length=MAX_WORDS)] = []
    trace: list[list[tuple[Fraction, Fraction, Seconds]]] = []

    def __post_init__(self) -> None:
        if max(len(self.trace), sum(map(len, self.trace))) > MAX_PER_TRIAL:
            raise ValueError(f"The trace has over {MAX_PER_TRIAL:,} samples")


class Box(Struct):
    x0: float
    y0: float
    x1: float
    y1: float
    duration: float
    label: str


class Recording(Struct):
    narration: Narration
    boxes: list[Box]


class System(Struct):
    name: str
    model_id: str


class Pair(Struct):
    """`texts` are in the order of the systems, and `first` and `winner` are places in it."""

    image: str
    texts: tuple[str, str]
    first: Side
    reference: str | None = None
    winner: Side | None = None
    reasons: list[Reason] = []


class Comparison(Struct):
    """One person's pairs, in the order in which they are shown."""

    subject: str
    systems: tuple[System, System]
    pairs: list[Pair]

    @property
    def next_pair(self) -> int | None:
        return next((i for i, pair in enumerate(self.pairs) if pair.winner is None), None)


class _Versioned(Struct):
    format: int


Record = TypeVar("Record", bound=Struct)


def write_record(path: Path, record: Struct) -> None:
    fields = {"format": FORMAT, **msgspec.structs.asdict(record)}
    write_atomically(path, msgspec.json.encode(fields) + b"\n")


def read_record(path: Path, kind: type[Record]) -> Record:
    content = path.read_bytes()
    try:
        check_format(path, msgspec.json.decode(content, type=_Versioned).format, FORMAT)
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise DeperError(f"{path} is damaged ({error}). Restore it.") from error
