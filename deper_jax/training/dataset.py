"""A study as a TFDS dataset. It holds rows and the names of images, never pixels."""

import contextlib
import io
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from deper_jax.data.files import cache_dir
from deper_jax.data.study.study import Study
from deper_jax.data.study.trial import Trial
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

    def __init__(self, study: Study, data_dir: Path) -> None:
        self._study = study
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
        for row, trial in enumerate(self._study.trials):
            yield row, {name: getattr(trial, name) for name in (*_TEXTS, *_TABLES)}


class Rows(Sequence[Trial]):
    """Random access to a study's dataset, which is built in the cache under the study's hash."""

    def __init__(self, study: Study) -> None:
        folder = cache_dir("studies", study.digest[:32])
        folder.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder.with_suffix(".lock")):
            try:
                self._features, self._records = _load(study, folder)
            except Exception:  # TFDS has no one error for a damaged dataset.
                shutil.rmtree(folder, ignore_errors=True)
                self._features, self._records = _load(study, folder)
        self._images = {trial.name: trial.image for trial in study.trials}

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, row: Any) -> Any:
        example = self._features.deserialize_example_np(self._records[row])
        fields: dict[str, Any] = {name: example[name].decode() for name in _TEXTS} | {
            name: np.reshape(example[name], (-1, columns)) for name, columns in _TABLES.items()
        }
        return Trial(image=self._images[fields["name"]], **fields)


def _load(study: Study, folder: Path) -> tuple[Any, list[bytes]]:
    builder = DeperStudy(study, folder)
    # TFDS announces its work on standard output, which is for results.
    with contextlib.redirect_stdout(io.StringIO()):
        builder.download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )
    files = [str(path) for path in builder.info.splits["trials"].filepaths]
    records = [r for part in tf.data.TFRecordDataset(files).batch(4096) for r in part.numpy()]
    if len(records) != len(study.trials):
        raise OSError(f"{folder} holds {len(records)} of {len(study.trials)} trials.")
    return builder.info.features, records
