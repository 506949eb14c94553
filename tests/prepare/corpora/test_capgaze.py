import io
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from deper_jax.prepare.corpora.capgaze import read_samples
from deper_jax.prepare.corpora.gaze_samples import detect_fixations

LEFT = [(0.2, 0.3)] * 5 + [None] + [(0.2, 0.3)] * 5 + [(0.5, 0.5)] + [(0.8, 0.6), (0.82, 0.62)] * 4
RIGHT = [(np.float32(0.5), np.float32(0.25))] * 19 + [(None, None)]
OF_LEFT, OF_RIGHT = [[0.2, 0.3, 0, 0.2], [0.81, 0.61, 0.24, 0.14]], [[0.5, 0.25, 0, 0.36]]


def gaze(dominant=0, left=LEFT, protocol=None):
    fields = {"dominant_eye": dominant, "left_eye": left, "right_eye": RIGHT}
    fields |= {"time_stamp": np.arange(20) / 50, "duration": np.array(0.38)}
    if protocol:
        return pickle.dumps(fields, protocol)
    np.save(file := io.BytesIO(), fields)
    return file.getvalue()


def write_trial(lab, subject, image, samples, text="a cat"):
    lab.pictures(f"he/images/{image}.jpg")
    if text is not None:
        lab.write(f"he/transcribed_text/{subject}/{image}.json", json.dumps({"text": text}))
    if samples is not None:
        lab.write(f"he/gaze_converted_2/{subject}/gaze/{image}.npy", samples)


def test_the_dominant_eye_gives_the_fixations(lab):
    files = [
        gaze(0),
        gaze(1),
        gaze(0, [None] * 20),
        gaze(protocol=2),
        gaze(0, np.array(LEFT, object)),
    ]
    for subject, samples in enumerate(files, 1):
        for image in range(4):
            write_trial(lab, subject, f"2008_00000{image}", samples)
    study = lab.prepare("capgaze", "he")
    for subject, expected in enumerate([OF_LEFT, OF_RIGHT, OF_RIGHT, OF_LEFT, OF_LEFT], 1):
        np.testing.assert_allclose(study.trials_of(str(subject))[0].fixations, expected, atol=1e-6)
    assert lab.splits("he") == {subject: {"train", "val", "test"} for subject in "12345"}


def test_a_pause_ends_a_fixation():
    times = [0, 0.05, 0.1, 0.5, 0.55, 0.6, 0.65, 1]
    fixations = detect_fixations(np.array([(0.5, 0.5, time) for time in times]))
    np.testing.assert_allclose(fixations, [[0.5, 0.5, 0, 0.1], [0.5, 0.5, 0.5, 0.15]])


class Touch:
    def __reduce__(self):
        return Path.touch, (Path("touched"),)


def test_a_trial_outlives_its_gaze_file_and_no_pickle_is_run(lab):
    files = [gaze(left=Touch()), gaze()[:200], gaze(left=LEFT[:9]), None]
    for image, samples in enumerate(files):
        write_trial(lab, 1, image, samples)
    write_trial(lab, 1, 4, gaze(), text=None)
    study = lab.prepare("capgaze", "he")
    assert [trial.has_attention for trial in study.trials] == [False] * 4
    assert [kind for _, kind in lab.exclusions()] == [
        "pickle holds more than numbers",
        "not a pickled dict",
        "unexpected fields",
        "gaze without a transcript",
    ]
    assert "without a gaze file, kept without fixations: 1." in lab.stdout
    assert not (lab.folder / "touched").exists()


def test_another_folder_is_refused(lab):
    assert "transcribed_text/SUBJECT/ID.json" in lab.refusal("capgaze", ".")


@pytest.mark.filterwarnings("ignore::numpy.exceptions.VisibleDeprecationWarning")
def test_a_real_file_reads_as_numpy_reads_it(real_data):
    file = real_data / "formats/capgaze/2008_000885.npy"
    fields = np.load(file, allow_pickle=True, encoding="latin1").item()
    points = [point or (np.nan, np.nan) for point in fields["right_eye"]]
    samples = read_samples(file)
    np.testing.assert_array_equal(samples, np.column_stack([points, fields["time_stamp"]]))
    durations = detect_fixations(samples)[:, 3]
    assert 0.15 < np.median(durations) < 0.4  # As is usual in viewing scenes.
    assert durations.sum() > 0.6 * fields["duration"]
