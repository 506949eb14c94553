"""Imports run down the list of layers in docs/architecture.md, and never up."""

import ast
import collections
import re
from pathlib import Path

import pytest

import deper_jax

ROOT = Path(__file__).parents[1]
API_PAGE = "docs/reference/api.md"
ROWS = re.findall(
    r"^\| (`.*?) \|", (ROOT / "docs/architecture.md").read_text("utf-8").split("\n## ")[1], re.M
)
DEPTHS = {name: depth for depth, row in enumerate(ROWS) for name in re.findall(r"`(\w+)", row)}
DEPTHS |= dict.fromkeys(("__init__", "__main__"), -1)


def imports_of(path):
    """Dotted names, with those in functions and in relative imports."""
    package = path.relative_to(ROOT).parent.parts
    package = package if package[0] == "deper_jax" else ("deper_jax", *package)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else ()
            module = [*start, *filter(None, [node.module])]
            yield from (".".join([*module, alias.name]) for alias in node.names)


def layer_of(path):
    first, second, *_ = path.relative_to(ROOT).with_suffix("").parts
    return second if first == "deper_jax" else first


def imported_by(layer, imports):
    """What a layer imports from this package."""
    found = (name for path, names in imports.items() if layer_of(path) == layer for name in names)
    return [name for name in found if name[0] == "deper_jax"]


@pytest.fixture(scope="module")
def imports():
    files = [*ROOT.glob("deper_jax/**/*.py"), *ROOT.glob("configs/*.py")]
    return {path: [name.split(".") for name in imports_of(path)] for path in files}


def test_the_page_lists_every_layer(imports):
    assert set(map(layer_of, imports)) - set(DEPTHS) == set()


def test_no_import_runs_up(imports):
    def depth(name):  # What is no layer is a name of the public API, at the top.
        return DEPTHS.get(name[1], -1) if name[1:] else -1

    upward = [
        f"{path.relative_to(ROOT)} imports {'.'.join(name)}"
        for path, names in imports.items()
        for name in names
        if name[0] == "deper_jax"
        and depth(name) < DEPTHS[layer_of(path)]
        and layer_of(path) != "cli"  # It has a stricter test of its own.
    ]
    assert upward == []


@pytest.mark.parametrize(
    ("library", "layer"),
    [("tensorflow", "training"), ("tensorflow_datasets", "training"), ("torch", "prepare")],
)
def test_a_heavy_library_has_one_importer(imports, library, layer):
    found = {layer_of(path) for path, names in imports.items() if library in (n[0] for n in names)}
    assert found == {layer}


def test_scoring_needs_no_jax(imports):
    found = {layer_of(path) for path, names in imports.items() if "jax" in (n[0] for n in names)}
    assert "models" in found and not found & {"metrics", "data"}


def test_the_command_line_uses_only_the_public_api(imports):
    used = {".".join(name[1:]) for name in imported_by("cli", imports) if name[1:2] != ["cli"]}
    assert used - {"", *deper_jax.__all__} == set()


def test_the_papers_know_nothing_of_each_other_and_the_main_verbs_know_neither(imports):
    def papers(layer):
        return {name[1] for name in imported_by(layer, imports) if name[1:]} & {"deper", "gaze"}

    assert papers("deper") == {"deper"} and papers("gaze") == {"gaze"}
    assert not any(map(papers, ("train", "evaluate", "plan", "score", "config")))


def test_no_class_name_is_used_twice(imports):
    trees = (ast.parse(path.read_bytes()) for path in imports)
    names = [node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef)]
    assert [name for name, count in collections.Counter(names).items() if count > 1] == []


def test_the_api_page_names_every_public_name():
    page = (ROOT / API_PAGE).read_text("utf-8")
    assert [name for name in deper_jax.__all__ if not re.search(rf"`{name}\b", page)] == []
