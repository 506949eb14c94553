"""The files that a collection keeps beside its tables. docs/serve.md gives their fields."""

from collections.abc import Iterable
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
Mark = tuple[Fraction, Fraction, Fraction, Fraction, Seconds]


class Plan(Struct):
    """The names of the pictures that everyone describes, and of those that are compared on."""

    examples: list[str]
    comparisons: list[str]

    @property
    def pictures(self) -> list[str]:
        return [*self.examples, *self.comparisons]

    @property
    def has_comparisons(self) -> bool:
        """Prompt tuning holds one example back, so a comparison needs two."""
        return bool(self.comparisons) and len(self.examples) > 1


class Credit(Struct):
    """Who made a picture, and on what terms it is shown."""

    author: str
    licence: str
    source: str
    licence_url: str | None = None
    changes: str | None = None


class Credits(Struct):
    pictures: dict[str, Credit]


class Word(Struct, forbid_unknown_fields=True):
    """A word with the seconds between which it was spoken or typed."""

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
    `marks` are the (x0, y0, x1, y1, time) of what was clicked, tapped or dragged over, in order.
    `removed` has the `start` of each word whose box the participant took away.
    """

    subject: str
    image: str
    description: str
    mode: Literal["voice", "keyboard"] = "keyboard"
    words: Annotated[list[Word], Meta(max_length=MAX_WORDS)] = []
    trace: list[list[tuple[Fraction, Fraction, Seconds]]] = []
    marks: Annotated[list[Mark], Meta(max_length=10 * MAX_WORDS)] = []
    removed: Annotated[list[Seconds], Meta(max_length=10 * MAX_WORDS)] = []

    def __post_init__(self) -> None:
        if max(len(self.trace), sum(map(len, self.trace))) > MAX_PER_TRIAL:
            raise ValueError(f"The trace has over {MAX_PER_TRIAL:,} samples")


class Box(Struct):
    """A row of boxes.csv: where a noun was pointed at, in fractions of the picture."""

    x0: float
    y0: float
    x1: float
    y1: float
    duration: float | None
    label: str


class Recording(Struct):
    """A trial together with the boxes that were made of it."""

    narration: Narration
    boxes: list[Box]


class System(Struct):
    """One side of a comparison."""

    name: str
    model_id: str


def model_ids(systems: Iterable[System]) -> list[str]:
    """Returns what identifies systems. Their names hold a run's folder, which can be renamed."""
    return [system.model_id for system in systems]


class Pair(Struct):
    """Two descriptions of one picture, and the choice between them.

    `texts` are in the order of the systems, and `first` and `winner` are places in that order.
    """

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
    """Writes a record as JSON with its format number, whole or not at all."""
    fields = {"format": FORMAT, **msgspec.structs.asdict(record)}
    write_atomically(path, msgspec.json.encode(fields) + b"\n")


def read_record(path: Path, kind: type[Record]) -> Record:
    """Reads what `write_record` wrote, and refuses a damaged file or a newer format."""
    content = path.read_bytes()
    try:
        check_format(path, msgspec.json.decode(content, type=_Versioned).format, FORMAT)
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise DeperError(f"{path} is damaged ({error}). Restore it.") from error
