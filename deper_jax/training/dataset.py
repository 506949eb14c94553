"""A study as a TFDS dataset. It holds rows and the names of images, never pixels."""

import contextlib
import io
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from deper_jax.data.study.trial import Trial
from deper_jax.errors import DeperError
from deper_jax.training.tensorflow_setup import tf

# isort: split
import tensorflow_datasets as tfds

tfds.core.utils.gcs_utils._is_gcs_disabled = True
tfds.core.visibility.set_availables([tfds.core.visibility.DatasetType.TFDS_PUBLIC])
tfds.disable_progress_bar()

_TEXTS = ("subject", "name", "description")
_TABLES = {"fixations": 4, "boxes": 5}


class DeperStudy(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """One split, `trials`, in the study's order. How trials are split is up to each run."""

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, trials: Sequence[Trial], data_dir: Path) -> None:
        self._trials = trials
        super().__init__(data_dir=data_dir, file_format="tfrecord")

    def _info(self) -> Any:
        features = {name: tfds.features.Text() for name in _TEXTS} | {
            name: tfds.features.Tensor(shape=(None, columns), dtype=np.float32)
            for name, columns in _TABLES.items()
        }
        return tfds.core.DatasetInfo(
            builder=self, features=tfds.features.FeaturesDict(features), disable_shuffling=True
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        return {"trials": self._generate_examples()}

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for row, trial in enumerate(self._trials):
            yield row, {name: getattr(trial, name) for name in (*_TEXTS, *_TABLES)}


class TrialRecords(Sequence[Trial]):
    """Random access to trials as TFDS stores them.

    They are people's words and gaze, so the dataset is built in a private temporary folder, read
    into memory, and removed at once.
    """

    def __init__(self, trials: Sequence[Trial]) -> None:
        try:
            with tempfile.TemporaryDirectory(prefix="deper-") as folder:
                self._features, self._records = _build(trials, Path(folder))
        except (OSError, tf.errors.OpError) as error:
            raise DeperError(
                f"The study's dataset could not be written in {tempfile.gettempdir()}: "
                f"{str(error).strip().splitlines()[0]}. Make room there, or set TMPDIR."
            ) from error
        self._images = {trial.name: trial.image for trial in trials}

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, row: Any) -> Any:
        example = self._features.deserialize_example_np(self._records[row])
        fields: dict[str, Any] = {name: example[name].decode() for name in _TEXTS} | {
            name: np.reshape(example[name], (-1, columns)) for name, columns in _TABLES.items()
        }
        return Trial(image=self._images[fields["name"]], **fields)


def _build(trials: Sequence[Trial], folder: Path) -> tuple[Any, list[bytes]]:
    builder = DeperStudy(trials, folder)
    # TFDS announces its work on standard output, which is for results.
    with contextlib.redirect_stdout(io.StringIO()):
        builder.download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )
    files = [str(path) for path in builder.info.splits["trials"].filepaths]
    records = [r for part in tf.data.TFRecordDataset(files).batch(4096) for r in part.numpy()]
    if len(records) != len(trials):
        raise OSError(f"{folder} holds {len(records)} of {len(trials)} trials.")
    return builder.info.features, records
