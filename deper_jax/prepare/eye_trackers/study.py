"""Makes a study from eye trackers' exports and a table of descriptions."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from deper_jax.data.study.description_table import read_descriptions
from deper_jax.data.study.image_folder import ImageFolder
from deper_jax.data.study.writer import StudyWriter, check_folders
from deper_jax.errors import DeperError
from deper_jax.prepare.eye_trackers.account import Account
from deper_jax.prepare.eye_trackers.clocks import start_at_onsets
from deper_jax.prepare.eye_trackers.export import ExportOptions
from deper_jax.prepare.eye_trackers.gaze import Gaze
from deper_jax.prepare.eye_trackers.names import Names
from deper_jax.prepare.eye_trackers.placement import Display, Placer
from deper_jax.prepare.eye_trackers.recognition import read_export

log = logging.getLogger(__name__)


def prepare_eye_tracker(
    exports: Sequence[Path],
    descriptions: Path,
    images: Path,
    out: Path,
    *,
    display: Display,
    columns: Mapping[str, str],
    time_unit: str | None = None,
    eye: str | None = None,
    subject: str | None = None,
    image: str | None = None,
) -> None:
    """`subject` and `image` hold for all exports. See `Display` and `ExportOptions`."""
    check_folders(out, images)
    folder = ImageFolder(images)
    trials, excluded, _ = read_descriptions(descriptions, folder)
    names = Names(trials, folder)
    if image and not names.is_image(image):
        raise DeperError(f"--image {image} is not a picture that {descriptions} describes.")
    reading = ExportOptions(columns, time_unit, names.is_image, names.subject)
    gaze = Gaze(trials, names, eye)

    optional = {"split": trials[0].split, "scene": any(t.scene != t.name for t in trials)}
    with StudyWriter(out, images, columns=[name for name in optional if optional[name]]) as writer:
        account = Account(trials)
        for path in dict.fromkeys(exports):
            log.info("Reading %s.", path)
            export = read_export(path, reading)
            if any(not fixation.problem for fixation in export.fixations):
                start_at_onsets(export)
                names.complete(export, subject, image)
            placer = Placer(export, display)
            gaze.add(export, placer)
            account.add(export, list(placer.notes))
            for fixation in export.fixations:
                if fixation.problem:
                    writer.exclude(path, fixation.row, fixation.problem)
        if not gaze.by_trial:
            raise account.nothing_kept()
        for exclusion in excluded:
            writer.exclude(descriptions, exclusion.row, exclusion.reason)
        for trial in trials:
            writer.add(
                trial.subject,
                trial.name,
                trial.description,
                origin=(descriptions, 0),
                split=trial.split,
                scene=trial.scene,
                fixations=gaze.by_trial.get((trial.subject, trial.name), ()),
            )
        writer.notes += account.notes(gaze)
