import json
import statistics
import subprocess
import sys

import numpy as np
import pytest

from benchmarks.sweep import page
from benchmarks.sweep.jobs import ROOT, Job, in_order, run_missing
from benchmarks.sweep.parts import PARTS, Places
from benchmarks.sweep.samples import difference
from benchmarks.sweep.steps import gaze
from benchmarks.sweep.steps.fold import FOLDS, write_fold
from deper_jax import Study
from tests.tiny_runs import read_rows, save_study, write_rows


def python(folder, code, *needs, settings=""):
    """A job that runs `code` once, and then adds a line to its folder's `calls`."""
    folder.mkdir(exist_ok=True)
    count = f"open({str(folder / 'calls')!r}, 'a').write('call\\n')"
    return Job(folder, ("timeit", "-n1", "-r1", f"{code}; {count}"), needs, settings)


def calls(job):
    path = job.folder / "calls"
    return len(path.read_text().split()) if path.exists() else 0


def test_only_what_is_missing_or_has_changed_is_run(tmp_path):
    def chain(settings):
        first = python(tmp_path / "first", "pass", settings=settings)
        return first, python(tmp_path / "second", "pass", first), python(tmp_path / "other", "pass")

    for settings, expected in (("a", [1, 1, 1]), ("a", [1, 1, 1]), ("b", [2, 2, 1])):
        jobs = chain(settings)
        assert run_missing(jobs[1:], cap=60) == {}
        assert list(map(calls, jobs)) == expected


def test_a_run_past_the_cap_is_asked_to_save_and_goes_on_next_time(tmp_path):
    saved = tmp_path / "saved"
    code = (
        f"import os, signal, time; saved = {str(saved)!r}; "
        "signal.signal(signal.SIGTERM, lambda *_: (open(saved, 'w').close(), os._exit(143))); "
        "os.path.exists(saved) or time.sleep(600)"
    )
    slow = python(tmp_path / "slow", code)
    after = python(tmp_path / "after", "pass", slow)
    faults = run_missing([after], cap=3)
    assert "cap" in faults[slow] and str(slow.folder) in faults[after]
    assert saved.exists() and (calls(slow), calls(after)) == (0, 0)
    assert run_missing([after], cap=60) == {}
    assert calls(after) == 1 and slow.record["seconds"] > 3


def test_a_failure_names_its_log_and_holds_up_nothing_else(tmp_path):
    bad, good = python(tmp_path / "bad", "1 / 0"), python(tmp_path / "good", "pass")
    faults = run_missing([bad, good], cap=60)
    assert list(faults) == [bad] and str(bad.log) in faults[bad]
    assert "ZeroDivisionError" in bad.log.read_text() and calls(good) == 1


def sample(scores):
    return [{"image": f"{index}.jpg", "cider": score} for index, score in enumerate(scores)]


def test_pairing_cancels_what_the_scenes_share():
    scores = np.random.default_rng(0).uniform(0, 3, 50)
    found = difference([sample(scores + 0.1)], [sample(scores)], "cider")
    assert [found.mean, *found.interval] == pytest.approx([0.1] * 3)


def test_the_interval_is_as_wide_as_the_standard_error_says():
    gains = np.random.default_rng(0).normal(0.1, 0.5, 400)
    low, high = difference([sample(gains)], [sample([0] * 400)], "cider").interval
    assert high - low == pytest.approx(2 * 1.96 * gains.std() / 20, rel=0.08)


def test_seeds_that_disagree_widen_the_interval():
    """Each seed is drawn three times in 1 of 27 resamples, which is more than the 2.5% cut off."""
    seeds = [sample([score] * 5) for score in (0, 0.3, 0.9)]
    found = difference(seeds, [sample([0.2] * 5)], "cider")
    assert [found.mean, *found.interval] == pytest.approx([0.2, -0.2, 0.7])


def test_a_side_gains_nothing_by_having_no_score_for_hard_rows():
    found = difference([sample([0.9, 0.8, None])], [sample([0.8, 0.7, 0.0])], "cider")
    assert [found.mean, *found.interval] == pytest.approx([0.1] * 3)


def test_other_images_do_not_pair():
    with pytest.raises(ValueError, match="same images"):
        difference([sample([1, 2])], [sample([1, 2, 3])], "cider")


def test_a_table_replaces_its_own_block_and_no_sentence(tmp_path):
    path, rest = tmp_path / "page.md", "\nAfter.\n<!-- b -->\nkept\n<!-- /b -->\n"
    path.write_text(f"Before.\n<!-- a -->\nold\n<!-- /a -->{rest}")
    samples = {("X", "test"): [sample([1, 2])], ("Y", "test"): [sample([1.5, 2.5])]}
    page.rewrite(path, "a", [page.paired_table(samples, [("X", "Y")], ["cider"])])
    assert path.read_text() == (
        "Before.\n<!-- a -->\n\n| Difference | Group | CIDEr |\n| --- | --- | --- |\n"
        f"| X − Y | test | **−0.500 (−0.500 to −0.500)** |\n\n<!-- /a -->{rest}"
    )
    with pytest.raises(ValueError, match="<!-- c -->"):
        page.rewrite(path, "c", [])


def test_folds_hold_out_each_scene_once_and_never_read_a_test_scene(tmp_path):
    source = save_study(tmp_path / "study")
    rows = read_rows(source / "descriptions.csv")
    write_rows(source / "descriptions.csv", [row | {"scene": row["image"]} for row in rows])
    trials, held_out = Study.load(source).trials, []
    others = {trial.scene for trial in trials if trial.split != "test"}
    for fold in range(FOLDS):
        write_fold(tmp_path / "fold", source, fold)
        study = Study.load(tmp_path / "fold")
        assert not study.excluded and {trial.scene for trial in study.trials} == others
        held_out += {trial.scene for trial in study.trials if trial.split == "val"}
        trained = {trial.subject for trial in study.trials if trial.split == "train"}
        assert trained == {trial.subject for trial in trials if trial.split == "train"}
    assert sorted(held_out) == sorted(others) and len(others) < len({t.scene for t in trials})


def test_gaze_order_is_that_of_each_labels_first_fixation(tmp_path):
    sides = {"bus": 0.9, "person": 0.2, "dog": 0.5}
    looks = {"a": "person bus person dog", "b": "person dog bus", "c": "dog"}
    rows = [
        {"subject": subject, "image": "1.jpg", "x0": 0, "y0": 0}
        | {"x1": sides[label], "y1": sides[label], "label": label}
        for subject, labels in looks.items()
        for label in labels.split()
    ]
    write_rows(tmp_path / "boxes.csv", rows)
    ((view, found),) = gaze.read_looks(tmp_path).items()
    assert view.regions.labels == ("bus", "dog", "person")
    assert found == {"a": (2, 0, 1), "b": (2, 1, 0), "c": (1,)}
    scored = list(gaze.rows_of(view, found, dict.fromkeys(found, (1, 0, 2))))
    taus = {row["system"]: row["kendall_tau"] for row in scored if row["subject"] == "a"}
    expected = {"network": -1, "people": 1 / 3, "person_first": 1, "largest_first": -1 / 3}
    assert taus == pytest.approx(expected)
    assert {row["kendall_tau"] for row in scored if row["subject"] == "c"} == {None}


def test_people_and_largest_first_agree_on_didec_as_measured_elsewhere(real_data):
    looks = gaze.read_looks(real_data / "didec")
    rows = [row for view, each in looks.items() for row in gaze.rows_of(view, each, each)]
    for system, tau in {"people": 0.575, "largest_first": 0.37}.items():
        taus = (row["kendall_tau"] for row in rows if row["system"] == system)
        assert statistics.fmean(t for t in taus if t is not None) == pytest.approx(tau, abs=0.005)


def test_each_part_has_its_marks_and_each_folder_one_job(tmp_path):
    text = (ROOT / "docs/reference/results.md").read_text(encoding="utf-8")
    assert all(text.count(f"<!-- {mark}{name} -->") == 1 for name in PARTS for mark in ("", "/"))
    places = Places(tmp_path, tmp_path / "work")
    jobs = in_order(job for part in PARTS.values() for job in part(places).jobs)
    assert len({job.folder for job in jobs}) == len(jobs)


def test_missing_data_is_reported_and_leaves_the_page_alone(tmp_path):
    (tmp_path / "page.md").write_text(before := "<!-- table3 -->\nold\n<!-- /table3 -->")
    flags = ["--data", tmp_path, "--workdir", tmp_path / "work", "--page", tmp_path / "page.md"]
    command = [sys.executable, "-m", "benchmarks.sweep", *flags, "--parts=table3"]
    done = subprocess.run(
        [*command, "--only=*sinkhorn-0*"], capture_output=True, text=True, cwd=ROOT
    )
    assert done.returncode == 1 and "pointer-sinkhorn-0 is not finished" in done.stderr
    assert not json.loads((tmp_path / "work/coco/pointer-sinkhorn-0.json").read_text())["finished"]
    assert (tmp_path / "page.md").read_text() == before
