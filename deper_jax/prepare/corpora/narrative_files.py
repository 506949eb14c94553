"""The JSON lines of Localized Narratives: their records, and the part that each belongs to."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
from tqdm.auto import tqdm

from deper_jax.data.study.exclusions import CUT_OFF
from deper_jax.data.tables.file import TableFile
from deper_jax.errors import DeperError
from deper_jax.prepare.corpora.reading import MAX_RECORD, UnreadableRecord, unreadable

_PART = re.compile(r"(?<![a-z])(train|val|test)(?:ing|idation|id)?(?![a-z])")
_LINES_TO_JUDGE = 100
_MAX_FILE_BYTES = 100 * 10**9


class TracePoint(msgspec.Struct, gc=False):
    """A sample of the mouse pointer, in fractions of the image and seconds."""

    x: float
    y: float
    t: float


class Utterance(msgspec.Struct, gc=False):
    """One or more spoken words, with their times in seconds."""

    utterance: str
    start_time: float
    end_time: float


class NarrativeSummary(msgspec.Struct):
    """A record without its word times and traces, which is quick to parse."""

    image_id: str | int
    annotator_id: str | int
    caption: str | None
    dataset_id: str | None = None
    voice_recording: str | None = None


class Narrative(NarrativeSummary):
    """A whole record: a caption, with its word times and its mouse traces."""

    timed_caption: list[Utterance] | None = None
    traces: list[list[TracePoint]] | None = None


Record = TypeVar("Record", bound=NarrativeSummary)


class NarrativeLine(NamedTuple):
    """A line of an annotation file that is not parsed yet."""

    file: Path
    number: int
    text: str

    def read(self, schema: type[Record]) -> Record:
        """Parses the line as `schema`, or raises UnreadableRecord."""
        try:
            return msgspec.json.decode(self.text, type=schema, strict=False)
        except (UnicodeError, RecursionError, msgspec.DecodeError) as error:
            if "truncated" in str(error) and not self.text.endswith("\n"):
                raise UnreadableRecord(CUT_OFF) from None
            raise unreadable(error) from None

    def part(self, record: NarrativeSummary) -> str:
        """Returns `train`, `val` or `test`, or "" if neither the record nor its file says."""
        for name in (record.dataset_id, record.voice_recording, self.file.name):
            if found := _PART.search((name or "").lower()):
                return found[1]
        return ""


def find_files(sources: Sequence[Path]) -> list[Path]:
    """Lists each folder's `.jsonl` files, less any `*_captions.jsonl` beside those with traces."""
    files: list[Path] = []
    for source in sources:
        if not source.exists():
            raise DeperError(f"{source}: no such file or folder.")
        inside = [*source.glob("[!.]*.jsonl"), *source.glob("[!.]*.jsonl.gz")]
        found = sorted(inside) if source.is_dir() else [source]
        if not found:
            raise DeperError(f"{source} holds no .jsonl files. Name the corpus's annotation files.")
        files += [file for file in found if "_captions.jsonl" not in file.name] or found
    return list(dict.fromkeys(files))


def read_lines(file: Path) -> Iterator[NarrativeLine]:
    """Yields the lines of a file that are not blank."""
    for number, text in enumerate(TableFile(file, _MAX_FILE_BYTES).lines(), 1):
        if len(text) >= MAX_RECORD:
            raise DeperError(
                f"{file}, line {number} is over the limit of {MAX_RECORD // 2**20} MB. "
                "Localized Narratives has one JSON record on each line."
            )
        if not text.isspace():
            yield NarrativeLine(file, number, text)


def survey(files: Sequence[Path]) -> tuple[int, set[str]]:
    """Counts the records, and finds which parts of the corpus they belong to."""
    for file in files:
        _check(file)
    count, parts = 0, set()
    lines = itertools.chain.from_iterable(map(read_lines, files))
    for line in tqdm(lines, desc="counting", unit="record", delay=2, leave=False):
        count += 1
        try:
            parts.add(line.part(line.read(NarrativeSummary)))
        except UnreadableRecord:  # It is reported when its turn comes.
            continue
    return count, parts


def _check(file: Path) -> None:
    faults = []
    for line in itertools.islice(read_lines(file), _LINES_TO_JUDGE):
        try:
            line.read(Narrative)
        except UnreadableRecord as fault:
            faults.append(f", line {line.number}: {fault}")
        else:
            return
    raise DeperError(
        f"{file}{faults[0] if faults else ' is empty'}. Localized Narratives has one JSON record "
        "on each line, with image_id, annotator_id and caption."
    )
