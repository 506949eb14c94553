import json
import re
import subprocess
import sys

import pytest

from deper_jax.cli.main import main
from deper_jax.metrics.scorer import Row, Scorer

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


def test_a_group_of_a_run_scores_as_its_rows_do(table, capsys):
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
        for record in records[:4]
    ]
    assert main(["score", str(path), "--group", "seen", "--json"]) == 0
    with Scorer() as scorer:
        expected = scorer.score(rows) | {"settings": scorer.settings(rows)}
    assert json.loads(capsys.readouterr().out) == expected


def test_text_with_a_comparison(table, capsys):
    other = table.with_name("other.csv")
    other.write_text(TABLE.replace("A cat.", "Some bread on a plate."))
    assert main(["score", str(table), "--against", str(other), "--language", "none"]) == 0
    out, err = capsys.readouterr()
    assert re.search(r"^oss +null$", out, re.MULTILINE)
    assert re.search(r"^rouge_l +0\.755 +1\.000 +-0\.245 +1\.0000", out, re.MULTILINE)
    assert "cannot fall below" in out
    assert "--group" in err


def test_a_mistake_is_one_message(table, capsys):
    assert main(["score", str(table), "--references", "missing.json"]) == 2
    out, err = capsys.readouterr()
    assert not out
    assert "Cannot read missing.json" in err


def test_needs_no_framework(table):
    code = f"""
import sys
from deper_jax.cli.main import main
assert main(["score", {str(table)!r}, "--json"]) == 0
assert not {{"jax", "tensorflow", "torch"}} & sys.modules.keys()
"""
    output = subprocess.run([sys.executable, "-c", code], stdout=subprocess.PIPE, check=True).stdout
    assert json.loads(output)["oss"] == pytest.approx(2 / 3)
