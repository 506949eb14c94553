import json
import re
import subprocess
import sys

import pytest

from deper_jax.cli.main import main
from deper_jax.errors import DeperError
from deper_jax.metrics.scorer import Row, Scorer
from deper_jax.score import score

TABLE = """\
image,subject,group,prediction,reference
a,p,seen,A dog runs on the grass.,A dog runs on the grass.
a,q,seen,Trees stand by a lake.,Trees stand by a lake.
b,r,unseen,A cat.,Some bread on a plate.
"""


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))  # Without Java, as METEOR is slow to start.
    path = tmp_path / "predictions.csv"
    path.write_text(TABLE)
    return path


def test_json_is_one_group_with_its_settings(table, capsys):
    assert main(["score", str(table), "--json", "--group", "seen", "--cls=released"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["rouge_l"], result["oss"], result["meteor"]) == (1, 1, None)
    assert result["settings"]["cls"] == "released"


def test_each_group_of_a_run_scores_as_its_rows_do(table, capsys):
    fields = ("image", "subject", "scene", "prediction", "reference", "nll", "own_wins", "group")
    trials = [
        ("a_1.jpg", "007", "a", "A dog runs.", "A brown dog runs by a café.", 2.5, 0.75, "seen"),
        ("a_1.jpg", "7", "a", "Trees\nand a lake. ", "Trees stand by a lake.", 1.5, 0.5, "seen"),
        ("a_2.jpg", "7", "a", "", "[A lake] at dusk.", 3.0, None, "seen"),
        ("b.jpg", "NA", None, "Bread on a table.", "Some bread on a plate.", 2.0, 1.0, "seen"),
        ("b.jpg", "r", None, "A cat.", "A dog runs by some bread.", 9.0, None, "unseen"),
    ]
    path = table.with_suffix(".jsonl")
    records = [dict(zip(fields, trial, strict=True), truncated=False) for trial in trials]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    rows = [
        Row(
            **{key: record[key] for key in fields[:4]},
            references=(record["reference"],),
            values={key: record[key] for key in ("nll", "own_wins")},
        )
        for record in records
    ]
    with Scorer(language="none") as scorer:
        seen, unseen, settings = (
            scorer.score(rows[:4]),
            scorer.score(rows[4:]),
            scorer.settings(rows),
        )
    assert main(["score", str(path), "--json", "--language=none"]) == 0
    everything = json.loads(capsys.readouterr().out)
    assert everything == {"seen": seen, "unseen": unseen, "settings": settings}
    assert score(path, group="seen", language="none") == seen | {"settings": settings}


def test_text_with_a_comparison(table, capsys):
    other = table.with_name("other.csv")
    other.write_text(TABLE.replace("A cat.", "Some bread on a plate."))
    assert main(["score", str(table), "--against", str(other), "--language", "none"]) == 0
    seen, unseen = re.split(r"(?m)^unseen +score", capsys.readouterr().out)
    assert re.search(r"(?m)^oss +null$", seen)
    assert re.search(r"(?m)^rouge_l +1\.000 +1\.000 +\+0\.000 +1\.0000", seen)
    assert re.search(r"(?m)^rouge_l +0\.265 +1\.000 +-0\.735 +1\.0000", unseen)
    assert "cannot fall below" in unseen


def test_a_rival_that_names_no_groups_is_split_as_ours_is(table):
    other = table.with_name("other.csv")
    other.write_text(re.sub("group,|(un)?seen,", "", TABLE.replace("A cat.", "Some bread.")))
    result = score(table, against=other, language="none")
    gaps = [result[g]["comparison"]["scores"]["rouge_l"]["difference"] for g in ("seen", "unseen")]
    assert gaps[0] == 0 > gaps[1]
    alone = score(table, against=other, group="unseen", language="none")
    assert alone["comparison"] == result["unseen"]["comparison"]
    other.write_text(other.read_text() + "c,r,A cat.,A cat.\n")
    with pytest.raises(DeperError, match=r"Only .*other.csv has a prediction for c \(r\)"):
        score(table, against=other)


def test_rounds_average_to_the_scores_of_each_round(table):
    references = {"a": ["a dog runs", "a brown dog"], "b": ["two cats sleep", "cats on a sofa"]}
    rounds = [{"a": "a dog", "b": "two cats"}, {"a": "a brown cat", "b": "a sofa"}]

    def cider(numbers):
        records = [
            {"image": image, "round": n + 1, "prediction": rounds[n][image], "references": texts}
            for n in numbers
            for image, texts in references.items()
        ]
        table.with_suffix(".json").write_text(json.dumps(records))
        return score(table.with_suffix(".json"), language="none")["cider"]

    assert cider([0, 1]) == pytest.approx((cider([0]) + cider([1])) / 2)


def test_a_mistake_is_one_message(table, capsys):
    assert main(["score", str(table), "--references", "missing.json"]) == 2
    out, err = capsys.readouterr()
    assert not out
    assert "Cannot read missing.json" in err


def test_needs_no_framework(table):
    code = f"""
import sys
from deper_jax.cli.main import main
sys.argv = ["deper", "score", {str(table)!r}, "--json"]
assert main() == 0
assert not {{"jax", "tensorflow", "torch"}} & sys.modules.keys()
"""
    output = subprocess.run([sys.executable, "-c", code], stdout=subprocess.PIPE, check=True).stdout
    assert json.loads(output)["seen"]["oss"] == 1
