import collections

from deper_jax.data.study.drawing import Thing
from deper_jax.data.study.simulated import VIEWERS, draw_study
from deper_jax.data.study.study import Study


def test_each_viewer_has_a_manner():
    things = [
        Thing("sun", "yellow", x=0.1, size=0.2),
        Thing("house", "red", x=0.5, size=0.4),
        Thing("car", "blue", x=0.8, size=0.3),
    ]
    assert {viewer.name: viewer.describe(things) for viewer in VIEWERS} == {
        "terse": "Sun, house, car.",
        "vivid": "I see a yellow sun, a red house and a blue car.",
        "plain": "There is a car, a house and a sun.",
        "focused": "A picture of a red house.",
        "listing": "Blue car, red house, yellow sun.",
        "casual": "I see a house, a car and a sun.",
        "newcomer": "I see a red house, a blue car and a yellow sun.",
    }


def test_the_study_is_clean_and_repeatable(tmp_path):
    draw_study(tmp_path)
    study = Study.load(tmp_path)
    assert not study.excluded and all(trial.has_attention for trial in study.trials)
    for viewer in VIEWERS:
        splits = collections.Counter(trial.split for trial in study.trials_of(viewer.name))
        assert splits == {"test": 3} | ({"train": 10, "val": 1} if viewer.seen else {"support": 5})
    assert len({trial.description for trial in study.trials_of("terse")}) == 14
    assert all(t.fixations[0, 0] < t.fixations[-1, 0] for t in study.trials_of("terse"))

    digest = study.digest
    draw_study(tmp_path)
    assert Study.load(tmp_path).digest == digest
