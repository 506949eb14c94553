"""The JSON lines of Localized Narratives: their records, and the part that each belongs to."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
from tqdm.auto import tqdm

from deper_jax.data.study.exclusions import CUT_OFF
from deper_jax.errors import DeperError
from deper_jax.prepare.corpora.reading import MAX_RECORD, Unreadable, encoding_of, unreadable

_PART = re.compile(r"(?<![a-z])(train|val|test)(?:ing|idation|id)?(?![a-z])")
_LINES_TO_JUDGE = 100


class Point(msgspec.Struct, gc=False):
    x: float
    y: float
    t: float


class Utterance(msgspec.Struct, gc=False):
    utterance: str
    start_time: float
    end_time: float


class Heading(msgspec.Struct):
    image_id: str | int
    annotator_id: str | int
    caption: str | None
    dataset_id: str | None = None
    voice_recording: str | None = None


class Narrative(Heading):
    timed_caption: list[Utterance] | None = None
    traces: list[list[Point]] | None = None


Record = TypeVar("Record", bound=Heading)


class NarrativeLine(NamedTuple):
    file: Path
    number: int
    text: str

    def read(self, schema: type[Record]) -> Record:
        try:
            return msgspec.json.decode(self.text, type=schema, strict=False)
        except (UnicodeError, RecursionError, msgspec.DecodeError) as error:
            if "truncated" in str(error) and not self.text.endswith("\n"):
                raise Unreadable(CUT_OFF) from None
            raise unreadable(error) from None

    def part(self, record: Heading) -> str:
        """`train`, `val`, `test`, or nothing. Not every `dataset_id` names one."""
        for name in (record.dataset_id, record.voice_recording, self.file.name):
            if found := _PART.search((name or "").lower()):
                return found[1]
        return ""


def find_files(sources: Sequence[Path]) -> list[Path]:
    """Each folder gives its `.jsonl` files, but not `*_captions.jsonl` beside those with traces."""
    files: list[Path] = []
    for source in sources:
        if not source.exists():
            raise DeperError(f"{source}: no such file or folder.")
        found = sorted(source.glob("[!.]*.jsonl")) if source.is_dir() else [source]
        if not found:
            raise DeperError(f"{source} holds no .jsonl files. Name the corpus's annotation files.")
        files += [file for file in found if not file.stem.endswith("_captions")] or found
    return list(dict.fromkeys(files))


def read_lines(file: Path) -> Iterator[NarrativeLine]:
    """The lines that are not blank."""
    with file.open(encoding=encoding_of(file), errors="surrogateescape") as stream:
        for number, text in enumerate(iter(functools.partial(stream.readline, MAX_RECORD), ""), 1):
            if len(text) == MAX_RECORD:
                raise DeperError(
                    f"{file}, line {number} is over the limit of {MAX_RECORD // 2**20} MB. "
                    "Localized Narratives has one JSON record on each line."
                )
            if not text.isspace():
                yield NarrativeLine(file, number, text)


def survey(files: Sequence[Path]) -> tuple[int, set[str]]:
    """How many records there are, and which parts they belong to."""
    for file in files:
        _check(file)
    count, parts = 0, set()
    lines = itertools.chain.from_iterable(map(read_lines, files))
    for line in tqdm(lines, desc="counting", unit="record", delay=2, leave=False):
        count += 1
        try:
            parts.add(line.part(line.read(Heading)))
        except Unreadable:  # It is reported when its turn comes.
            continue
    return count, parts


def _check(file: Path) -> None:
    faults = []
    for line in itertools.islice(read_lines(file), _LINES_TO_JUDGE):
        try:
            line.read(Narrative)
        except Unreadable as fault:
            faults.append(f", line {line.number}: {fault}")
        else:
            return
    raise DeperError(
        f"{file}{faults[0] if faults else ' is empty'}. Localized Narratives has one JSON record "
        "on each line, with image_id, annotator_id and caption, and is not compressed."
    )
