import numpy as np
import pytest
from PIL import Image

from deper_jax.cli.main import main
from deper_jax.data.study.study import Study
from deper_jax.prepare.eye_trackers.export import ExportOptions
from deper_jax.prepare.eye_trackers.recognition import read_export
from tests.prepare.eye_trackers import vendors


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    """Bars at the sides, bars above and below, and some fixations in the bars."""
    folder, random = tmp_path_factory.mktemp("generated"), np.random.default_rng(0)
    (folder / "images").mkdir()
    descriptions = [["subject", "image", "description"]]
    fixations = [["subject", "image", "x", "y", "start", "duration"]]
    for name, size in {"tall.jpg": (30, 40), "wide.jpg": (60, 20)}.items():
        Image.new("RGB", size).save(folder / "images" / name)
    for subject in ("007", "NA"):
        for name in ("tall.jpg", "wide.jpg"):
            descriptions.append([subject, name, "=1+1"])
            for i, position in enumerate(random.uniform(-0.05, 1.05, (9, 2)).round(3)):
                fixations.append([subject, name, *position, 0.1 + i / 2, 0.2 + i / 50])
    vendors.save(folder / "descriptions.csv", descriptions, ",")
    vendors.save(folder / "fixations.csv", fixations, ",")
    return Study.load(folder), vendors.letterboxed(folder)


@pytest.fixture(scope="module")
def scenes(real_data):
    return Study.load(real_data / "scenes"), vendors.letterboxed(real_data / "scenes")


@pytest.mark.parametrize("vendor", vendors.WITH_ONSETS + vendors.WITHOUT_ONSETS)
@pytest.mark.parametrize("source", ["generated", "scenes"])
def test_a_study_comes_back(source, vendor, request, tmp_path):
    study, trials = request.getfixturevalue(source)
    paths, options = vendor(tmp_path, trials)
    inputs = ["--descriptions", study.path / "descriptions.csv", "--images", study.path / "images"]
    command = ["prepare", "eye-tracker", "--fixations", *paths, *inputs, *options]
    assert main([*map(str, command), "--out", str(tmp_path / "out")]) == 0

    back = Study.load(tmp_path / "out")
    assert not back.excluded
    first = {(trial.subject, trial.image): trial.looks[0].start for trial in trials}
    for old, new in zip(study.trials, back.trials, strict=True):
        for field in ("subject", "name", "description", "split", "scene"):
            assert getattr(new, field) == getattr(old, field)
        lost = first[old.subject, old.name] if vendor in vendors.WITHOUT_ONSETS else 0
        np.testing.assert_allclose(new.fixations, old.fixations - [0, 0, lost, 0], atol=0.002)


@pytest.mark.parametrize(
    ("name", "kind", "counts", "screen", "first"),
    [
        ("eyelink_d*", "EyeLink Data Viewer", {"": 112}, None, (59.8, 125.4, 0.022)),
        ("*.asc", "EyeLink ASC", {"left": 2, "right": 2}, (1920, 1080), (961.2, 540.5, 0.107)),
        ("smi*", "SMI BeGaze", {"left": 237, "right": 237}, None, (951.83, 791.4, 0.241786)),
        ("tobii*", "Tobii Studio", {"": 1482}, (1280, 1024), (550, 453, 0.55)),
    ],
)
def test_real_exports(real_data, name, kind, counts, screen, first):
    export = read_export(next((real_data / "formats/eye_trackers").glob(name)), ExportOptions())
    eyes = [fixation.eye for fixation in export.fixations if not fixation.problem]
    assert {eye: eyes.count(eye) for eye in eyes} == counts
    assert (export.kind, export.screen) == (kind, screen)
    fixation = export.fixations[0]
    assert (fixation.x, fixation.y, fixation.duration) == pytest.approx(first)
