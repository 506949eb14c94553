import collections
import itertools
from pathlib import Path

import pytest
from hypothesis import given, reject
from hypothesis import strategies as st

from deper_jax.data.study.splits import as_strangers, enrolment_trials, with_splits
from deper_jax.data.study.study import Study
from deper_jax.data.study.trial import Trial
from deper_jax.errors import DeperError


def trial(subject, image, split=None):
    """Images 0 and 1 are one scene, 2 and 3 the next."""
    return Trial(
        image=Path(f"{image}.png"),
        description="text",
        subject=f"p{subject}",
        name=f"{image}.png",
        scene=str(image // 2),
        split=split,
    )


def study_of(rows):
    return Study(Path("study"), [trial(*row) for row in rows])


def crossed(subjects, images):
    return study_of(itertools.product(range(subjects), range(images)))


def splits(trials):
    return {(t.subject, t.name): t.split for t in trials}


def test_a_given_split_is_kept(caplog):
    study = study_of([(0, 0, "train"), (0, 1, "test"), (1, 1, "test")])
    assert with_splits(study, 0, 5) == study.trials
    assert "No persona can be made for p1:" in caplog.text


def test_proportions():
    trials = with_splits(crossed(10, 20), 0, 5)
    counts = {"train": 8 * 14, "support": 2 * 14, "val": 10 * 2, "test": 10 * 4}
    assert collections.Counter(t.split for t in trials) == counts
    assert splits(trials) != splits(with_splits(crossed(10, 20), 1, 5))


@pytest.mark.parametrize(("images", "names"), [(4, "test train"), (6, "test train val")])
def test_the_smallest_studies(images, names):
    assert {t.split for t in with_splits(crossed(1, images), 0, 5)} == set(names.split())


@pytest.mark.parametrize("study", [crossed(9, 2), study_of((i, 2 * i) for i in range(9))])
def test_an_impossible_split_is_refused(study):
    with pytest.raises(DeperError, match="cannot be split"):
        with_splits(study, 0, 5)


@given(
    st.lists(st.tuples(st.integers(0, 11), st.integers(0, 19)), min_size=8, unique=True),
    st.integers(0, 99),
)
def test_any_split_is_sound(rows, seed):
    try:
        trials = with_splits(study_of(rows), seed, 3)
    except DeperError:
        reject()
    assert splits(trials) == splits(with_splits(study_of(reversed(rows)), seed, 3))

    def having(field, *names):
        return {getattr(t, field) for t in trials if t.split in names}

    assert having("scene", "train") and having("scene", "test")
    for one, other in itertools.combinations(("train", "val", "test"), 2):
        assert not having("scene", one) & having("scene", other)
    assert not having("subject", "train") & having("subject", "support")
    assert having("subject", "train", "support") == {t.subject for t in trials}


def test_strangers_are_enrolled_from_their_training_rows():
    study = study_of([(0, 0, "train"), (0, 1, "val"), (0, 2, "test")])
    assert [t.split for t in as_strangers(study, 0, 5)] == ["support", "val", "test"]


def test_strangers_without_a_split(caplog):
    study = Study(Path("study"), [*crossed(2, 8).trials, trial(2, 0)])
    trials = as_strangers(study, 0, 5)
    assert [t.split for t in trials if t.subject == "p1"].count("support") in (6, 8)
    sides = collections.defaultdict(set)
    for t in trials:
        sides[t.subject, t.scene].add(t.split)
    assert all(len(side) == 1 for side in sides.values()) and {"test"} in sides.values()
    assert "left to test on for p2" in caplog.text
    assert splits(trials) == splits(as_strangers(Study(study.path, study.trials[::-1]), 0, 5))
    with pytest.raises(DeperError, match="more than the 8"):
        as_strangers(study, 0, 8)


@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        (["support", "train", "test", "train", "train"], [1, 3]),
        (["test", "support", "support"], [1]),
        ([None, None, None], [0, 1]),
        (["val", "test"], []),
    ],
)
def test_enrolment(names, chosen):
    trials = [trial(0, i, name) for i, name in enumerate(names)]
    assert enrolment_trials(trials, k_seen=2, k_support=1) == [trials[i] for i in chosen]


@pytest.mark.parametrize("own_split", [True, False])
@pytest.mark.parametrize("unseen", [(), ("p1", "p7")])
def test_named_subjects_and_no_others_are_unseen(own_split, unseen):
    splits = ["train"] * 8 + ["test"] * 2 if own_split else [None] * 10
    study = study_of((s, image, split) for s in range(10) for image, split in enumerate(splits))
    trials = with_splits(study, 0, 5, unseen)
    assert {t.subject for t in trials if t.split == "support"} == set(unseen)
    assert {t.subject for t in trials if t.split == "train"} == set(study.subjects) - set(unseen)
