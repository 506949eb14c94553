import functools
import gzip
import json

import pytest

from deper_jax.data.text import nouns
from deper_jax.prepare.corpora import localized_narratives

COMMAND = ("localized-narratives", "ln.jsonl", "--images", "pictures")
SPEECH = [("A dog", 0, 1), ("sits near", 1.25, 2), ("a tennis racket", 2.25, 3), ("and", 3, 4)]
SPEECH += [("some", 4, 4), ("trees.", 4.5, 5)]
TRACE = [[(0.1, 0.2, 0), (0.3, 0.1, 1), (0.9, 0.9, 2), (0.5, 0.6, 2.5), (1.05, 0.7, 3)]]


@pytest.fixture(scope="module", autouse=True)
def one_pipeline():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nouns, "load_pipeline", functools.cache(nouns.load_pipeline))
        yield


def record(image, annotator=7, speech=SPEECH, trace=TRACE, **fields):
    keys = ("utterance", "start_time", "end_time")
    usual = {
        "dataset_id": "mscoco_train2017",
        "image_id": str(image),
        "annotator_id": annotator,
        "caption": " ".join(words for words, _, _ in speech),
        "timed_caption": [dict(zip(keys, each, strict=True)) for each in speech],
        "traces": [[dict(zip("xyt", point, strict=True)) for point in part] for part in trace],
    }
    return json.dumps({k: v for k, v in (usual | fields).items() if v is not ...}) + "\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_noun_gets_the_box_of_its_utterance(lab, encoding):
    lab.pictures("pictures/train2017/000000000009.jpg", "pictures/000000000009.png")
    lab.write("ln.jsonl", record(9).replace("\n", "\r\n\r\n").encode(encoding))
    (trial,) = lab.prepare(*COMMAND).trials
    assert (trial.subject, trial.name, trial.split) == ("7", "train2017/000000000009.jpg", None)
    assert trial.description == "A dog sits near a tennis racket and some trees."
    assert [list(row.values())[2:] for row in lab.table("boxes")] == [
        ["0.1", "0.1", "0.3", "0.2", "1.0", "dog"],
        ["0.5", "0.6", "1.0", "0.7", "0.75", "tennis"],
        ["0.5", "0.6", "1.0", "0.7", "0.75", "racket"],
    ]
    assert "no pointer sample was taken: 1." in lab.stdout
    assert (lab.out / "images").is_symlink()


def test_a_folder_may_hold_compressed_files(lab):
    lab.pictures("pictures/1.jpg")
    lab.write("ln/a.jsonl.gz", gzip.compress(record(1).encode()))
    (trial,) = lab.prepare("localized-narratives", "ln", "--images", "pictures").trials
    assert len(trial.boxes) == 3


def test_every_record_is_kept_or_reported(lab):
    lab.pictures(*(f"pictures/COCO_val2014_{n:012}.jpg" for n in range(1, 7)))
    lines = [
        record(1, trace=[[(0.5, 0.5, 0), (0.5, 0.5, 1)]]),
        record(2, trace=[[]]),
        record(3, traces=..., timed_caption=...),
        record(4, traces=None),
        record(1),
        record(5, caption=" "),
        record(99),
        record(5, annotator_id=...),
        "{oops}\n",
        record(6)[:-30],
    ]
    lab.write("ln.jsonl", "".join(lines))
    study = lab.prepare(*COMMAND)
    assert [t.boxes.tolist() for t in study.trials] == [[[0.5, 0.5, 0.5, 0.5, 1]], [], [], []]
    assert "kept without boxes: 3." in lab.stdout
    assert lab.exclusions() == [
        (5, "repeated trial"),
        (6, "blank description"),
        (7, "image not found"),
        (8, "unexpected fields"),
        (9, "not valid JSON"),
        (10, "last line is cut off"),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (json.dumps([json.loads(record(1))], indent=1), "one JSON record on each line"),
        (record(1, trace=[[(320, 240, 0.5)]]), "line 1: the trace looks like pixels"),
        (record(1, speech=[("A dog", 0, 900)]), "line 1: the times of timed_caption look like mil"),
        (record(1, trace=[[(0, 0, 500), (0, 0, 517)]]), "the times of the trace look like mil"),
        (record(2), "image not found: 2"),
    ],
    ids=["empty", "array", "pixels", "words in ms", "trace in ms", "other pictures"],
)
def test_an_unusable_file_is_refused_with_the_cause(lab, content, cause):
    lab.pictures("pictures/1.jpg")
    lab.write("ln.jsonl", content)
    assert cause in lab.refusal(*COMMAND)


def test_an_id_is_joined_only_to_one_picture(lab):
    lab.pictures(*(f"pictures/{name}.jpg" for name in ("a/1", "b/1", "007", "a/9")))
    lab.pictures("pictures/7.jpg", "pictures/b/9.jpg", size=(4, 4))
    lab.write("ln.jsonl", record(1) + record(7) + record(9))
    assert [trial.name for trial in lab.prepare(*COMMAND).trials] == ["a/1.jpg", "7.jpg"]
    assert lab.exclusions() == [(3, "ambiguous image name")]


def test_captions_in_another_language_are_refused(lab):
    lab.pictures("pictures/1.jpg")
    dutch = "Op deze foto zie ik een vrouw met haar fiets naast een oud huisje staan. " * 3
    lab.write("ln.jsonl", record(1, speech=[(dutch, 0, 3)]))
    assert "--language nl_core_news_sm" in lab.refusal(*COMMAND)
    assert lab.run(*COMMAND, "--language", "dutch") == 2
    assert "'dutch' is neither" in lab.stderr


def test_coco_is_tested_on_its_validation_file(lab):
    lab.pictures(*(f"pictures/{n:012}.jpg" for n in range(202)))
    train = [record(n, annotator, trace=[]) for n in range(200) for annotator in (0, 1)]
    lab.write("ln/a.jsonl", "".join(train))
    lab.write(
        "ln/b.jsonl", "".join(record(200 + n, n, dataset_id="mscoco_val2017") for n in (0, 1))
    )
    lab.write("ln/coco_train_captions.jsonl", record(0, 2, traces=...))
    study = lab.prepare("localized-narratives", "ln", "--images", "pictures")
    assert lab.splits("coco_ln") == {"0": {"support", "val", "test"}, "1": {"train", "val", "test"}}
    assert len({(trial.name, trial.split) for trial in study.trials}) == 202


def test_flickr_keeps_the_three_parts_of_its_file_names(lab):
    parts = ["train", "val", "test"]
    for n, part in enumerate(parts):
        lab.pictures(f"pictures/100{n}.jpg")
        lines = [record(f"100{n}", annotator, dataset_id="Flickr30k") for annotator in (8, 9)]
        lab.write(f"flickr30k_{part}_localized_narratives.jsonl", "".join(lines))
    study = lab.prepare("localized-narratives", ".", "--images", "pictures")
    assert {t.name: t.split for t in study.trials} == {f"100{n}.jpg": parts[n] for n in range(3)}
    assert lab.splits("flickr30k_ln") == {"8": {"support", "val", "test"}, "9": set(parts)}


def test_an_interrupted_conversion_goes_on_to_the_same_study(lab, monkeypatch):
    lab.pictures(*(f"pictures/{n}.jpg" for n in range(6)))
    lab.write("ln.jsonl", "".join(map(record, [0, 99, 1, 2, 3, 4, 5])))
    whole, summary = lab.prepare(*COMMAND).digest, lab.stdout
    calls, trace_boxes = [], localized_narratives.trace_boxes

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return trace_boxes(*arguments)

    monkeypatch.setattr(localized_narratives, "_BATCH", 2)
    monkeypatch.setattr(localized_narratives, "trace_boxes", interrupted)
    assert lab.run(*COMMAND) == 130
    assert (lab.prepare(*COMMAND).digest, lab.stdout) == (whole, summary)
    assert len(calls) == 5 + 3
