import json
import os
import shutil
import subprocess
import sys
import time

import pycocoevalcap
import pytest

from deper_jax.metrics import meteor, tokens
from deper_jax.metrics.scorer import Row, Scorer, check_tools

JAVA = shutil.which("java")
needs_java = pytest.mark.skipif(not JAVA, reason="needs Java")

ROWS = [
    Row(image="a", subject="s0", prediction="IT IS a café.", references=("It is a big café!",)),
    Row(image="a", subject="s1", prediction="Two cats sleep.", references=("A cat is asleep.",)),
]


def ends(pid):
    for _ in range(100):
        state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True)
        if state.stdout.strip()[:1] in ("", "Z"):
            return True
        time.sleep(0.1)
    return False


def hang(pids):
    return f'sleep 60 & echo $$ $! >> "{pids}"; wait'


def score():
    with Scorer(language="none") as scorer:
        return scorer.score(ROWS), scorer.settings(ROWS)


@needs_java
def test_nothing_to_warn_of():
    assert check_tools() == []


def test_without_java(no_java):
    result, settings = score()
    assert result["meteor"] is None
    assert result["cls"] is not None
    assert all("Java was not found" in result["reasons"][k] for k in ("meteor", "cls", "tokenizer"))
    assert settings["tokenizer"] == "approximate PTB"
    assert settings["cls_measures"] == ["bleu4", "rouge_l", "cider"]
    java, language = check_tools("none")
    assert "METEOR will be null" in java
    assert "OSS will be null" in language


def test_java_that_dies(fake_java):
    fake_java("echo 'No heap' >&2; exit 1")
    assert "Java stopped (No heap)" in check_tools("none")[0]
    assert score()[0]["meteor"] is None


def test_java_that_never_answers_is_waited_for_once(fake_java, tmp_path, monkeypatch):
    fake_java(hang(tmp_path / "pids"))
    monkeypatch.setattr(tokens, "_PATIENCE", 1)
    result, _ = score()
    assert result["meteor"] is None
    assert "no answer" in result["reasons"]["meteor"]
    script, child = (tmp_path / "pids").read_text().split()
    assert ends(script) and ends(child)


@needs_java
@pytest.mark.parametrize("script", ["exit 1", "sleep 60", "yes nonsense | head -9"])
def test_only_meteor_fails(fake_java, monkeypatch, script):
    fake_java(f'case "$*" in *meteor-*) {script};; *) exec "{JAVA}" "$@";; esac')
    monkeypatch.setattr(meteor, "_PATIENCE", 1)
    result, settings = score()
    assert result["meteor"] is None
    assert settings["tokenizer"].startswith("Stanford")
    assert "meteor" not in settings["cls_measures"]


def test_java_ends_when_python_is_killed(fake_java, tmp_path):
    pids = tmp_path / "pids"
    fake_java(f"read _; {hang(pids)}")
    code = "from deper_jax.metrics.scorer import check_tools; check_tools()"
    with subprocess.Popen([sys.executable, "-c", code]) as python:
        while python.poll() is None and not (pids.exists() and pids.read_text()):
            time.sleep(0.05)
        python.kill()
    assert all(map(ends, pids.read_text().split()))


@needs_java
def test_any_locale_and_a_read_only_install_at_an_awkward_path(scorer, tmp_path):
    site = tmp_path / "mes données 100%"
    ignored = shutil.ignore_patterns("spice", "__pycache__")
    shutil.copytree(pycocoevalcap.__path__[0], site / "pycocoevalcap", ignore=ignored)
    installed = sorted(site.rglob("*"))
    for path in installed:
        path.chmod(0o555)
    written = {path: path.stat().st_mtime_ns for path in installed}
    predictions = tmp_path / "prédictions 1.jsonl"
    predictions.write_text("\n".join(json.dumps(vars(row)) for row in ROWS))
    environment = os.environ | {
        "PYTHONPATH": str(site),
        "PYTHONDONTWRITEBYTECODE": "1",
        "LC_ALL": "C",
        "JAVA_TOOL_OPTIONS": "-Duser.language=tr -Duser.country=TR",  # 0,5 and a dotless i
    }
    command = [sys.executable, "-m", "deper_jax", "score", predictions, "--json"]
    output = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    assert json.loads(output) == scorer.score(ROWS) | {"settings": scorer.settings(ROWS)}
    assert {path: path.stat().st_mtime_ns for path in site.rglob("*")} == written
