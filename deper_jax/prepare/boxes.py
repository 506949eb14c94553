"""`deper prepare boxes`: the same study, with a model's boxes as its attention."""

import collections
import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from deper_jax.data import files
from deper_jax.data.study.image_folder import ImageFolder
from deper_jax.data.study.splits import enrolment_trials
from deper_jax.data.study.study import Study
from deper_jax.data.study.table_files import find_table
from deper_jax.data.study.trial import Trial
from deper_jax.data.study.writer import StudyWriter
from deper_jax.data.tables.rows import TableRow, read_table
from deper_jax.errors import DeperError
from deper_jax.prepare.box_methods import METHODS, Boxes, BoxMethod

_FORMAT = 1
_COLUMNS = {"fixations": ("x", "y", "start", "duration"), "boxes": ("x0", "y0", "x1", "y1")}


def prepare_boxes(
    source: Path, out: Path, method: str, unseen_of: Path | None = None, **options: Any
) -> None:
    """Writes the study at `source` to `out`, in the same order, with boxes by one of `METHODS`.

    With `unseen_of`, a run on that study, only the run's unseen subjects are written, and only
    the trials that enrol them get new boxes.
    """
    study = Study.load(source)
    if out.exists() and out.samefile(study.path):
        raise DeperError(f"{out} is the study that is read. Give --out another folder.")
    trials = study.trials if unseen_of is None else _unseen_trials(study, unseen_of)
    chosen = [trial for trial in trials if unseen_of is None or trial.split == "support"]
    columns = ["label"]
    columns += ["split"] * any(trial.split for trial in trials)
    columns += ["scene"] * any(trial.scene != trial.name for trial in trials)
    images = trials[0].image.parents[trials[0].name.count("/")]
    with StudyWriter(out, images, columns=columns) as writer:
        if unseen_of is not None:
            writer.notes.append(
                f"These are the unseen subjects of {unseen_of}: {len(trials):,} of the study's "
                f"{len(study.trials):,} trials. Only the {len(chosen):,} that enrol them change."
            )
        annotator = METHODS[method](chosen, **options)
        new = dict(_annotate(chosen, annotator))
        writer.notes += annotator.notes()
        if not any(len(boxes.rows) for boxes in new.values()):
            raise DeperError(" ".join(["No box was found.", *annotator.notes()]))
        _write(writer, study, trials, new)


def _unseen_trials(study: Study, folder: Path) -> Sequence[Trial]:
    """The unseen subjects' held-out trials and those that enrol them, under the run's split."""
    from deper_jax.storage.run import Run

    run = Run.open(folder)
    split, data = Study(study.path, run.split_of(study)), run.config["data"]
    support = {
        trial
        for subject in split.subjects
        for trial in enrolment_trials(split.trials_of(subject), data["k_seen"], data["k_support"])
        if trial.split == "support"
    }
    if not (unseen := {trial.subject for trial in support}):
        raise DeperError(f"{folder} has no unseen subjects: all who can be enrolled were seen.")
    return [
        t for t in split.trials if t in support or (t.subject in unseen and t.split != "support")
    ]


def _annotate(trials: Sequence[Trial], method: BoxMethod) -> Iterator[tuple[Trial, Boxes]]:
    by_image: dict[Path, list[Trial]] = collections.defaultdict(list)
    for trial in trials:
        if method.question(trial) is not None:
            by_image[trial.image].append(trial)
    for image, viewers in tqdm(by_image.items(), desc="finding boxes", unit="image"):
        answers = _answers(method, image, [method.question(trial) for trial in viewers])
        for trial, answer in zip(viewers, answers, strict=True):
            yield trial, method.boxes(trial, answer)


def _answers(method: BoxMethod, image: Path, questions: list[Any]) -> list[Any]:
    """Kept for each image as it is finished, so that an interrupted job loses one at most."""
    if method.identity is None:
        return method.answer(image, questions)
    key = files.digest(_FORMAT, method.identity, files.file_digest(image), questions)
    kept = files.cache_dir("boxes", key[:2], f"{key}.json")
    with contextlib.suppress(OSError, ValueError):
        return json.loads(kept.read_bytes())
    answers = method.answer(image, questions)
    try:
        text = json.dumps(answers, allow_nan=False)
    except ValueError:
        raise DeperError(f"The model gave NaN for {image}. Its weights may be damaged.") from None
    files.write_atomically(kept, text)
    return answers


def _write(
    writer: StudyWriter, study: Study, trials: Sequence[Trial], new: dict[Trial, Boxes]
) -> None:
    for row in study.excluded:
        writer.exclude(study.path / row.file, row.row, row.reason)

    # Without boxes a trial falls back on its fixations, and real gaze would pass for simulated.
    bare = {(t.subject, t.name) for t, boxes in new.items() if not len(boxes.rows)}
    if bare:
        writer.notes.append(f"Trials without any box, and so without attention: {len(bare):,}.")
        for key, line in _usable_rows(study, "fixations", writer.images):
            if key in bare:
                writer.exclude(
                    line.path, line.number, "real gaze in a trial without simulated boxes"
                )
    if replaced := sum(len(trial.boxes) > 0 for trial in new):
        writer.notes.append(f"Trials whose earlier boxes are replaced: {replaced:,}.")

    labels = collections.defaultdict(list)
    if any(len(trial.boxes) for trial in trials if trial not in new):
        for key, line in _usable_rows(study, "boxes", writer.images):
            labels[key].append(line["label"])
    for trial in trials:
        key = trial.subject, trial.name
        boxes = new.get(trial, Boxes(trial.boxes, labels.get(key, ())))
        writer.add(
            *key,
            trial.description,
            origin=(study.path, 0),
            split=trial.split,
            scene=trial.scene,
            fixations=np.zeros((0, 4)) if key in bare else trial.fixations,
            boxes=boxes.rows,
            labels=boxes.labels,
        )


def _usable_rows(
    study: Study, stem: str, images: ImageFolder
) -> Iterator[tuple[tuple[str, str], TableRow]]:
    """The rows of an attention table that the study holds, each with its subject and image."""
    if table := find_table(study.path, stem):
        excluded = {row.row for row in study.excluded if row.file == table.name}
        columns = ("subject", "image", *_COLUMNS[stem])
        for row in read_table(table, columns, ("label",), on_cut_off=excluded.add):
            if row.number not in excluded:
                yield (row["subject"], images.match(row["image"]).name), row
