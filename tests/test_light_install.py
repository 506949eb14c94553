"""`.ci/fresh` runs the README's example in the light install."""

import runpy
import sys
from pathlib import Path

import setuptools

import deper_jax
from deper_jax.cli.main import main

ROOT = Path(__file__).parents[1]


def test_it_asks_for_the_versions_that_the_package_does(monkeypatch):
    given = {}
    monkeypatch.setattr(setuptools, "setup", given.update)
    runpy.run_path(ROOT / "setup.py")
    lines = (ROOT / "requirements-light.txt").read_text().splitlines()
    light = {line for line in lines if not line.startswith("#")}
    assert light < set(given["install_requires"])
    assert not any(line.startswith(("tensorflow", "spacy")) for line in light)


def test_a_command_that_lacks_a_library_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "spacy", None)
    monkeypatch.setitem(vars(deper_jax), "cache", lambda *_, **__: __import__("spacy"))
    assert main(["cache"]) == 2
    assert "run `pip install .`" in capsys.readouterr().err
