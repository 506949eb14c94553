import csv

import pytest
from PIL import Image

from deper_jax import Study
from deper_jax.cli.main import main
from deper_jax.config import load_config
from deper_jax.data.study.splits import with_splits


class Lab:
    """A folder in which `deper prepare` is run."""

    def __init__(self, folder, capsys):
        self.folder, self.out, self._capsys = folder, folder / "study", capsys

    def pictures(self, *names, size=(8, 6)):
        for name in names:
            (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("RGB", size, "red").save(path, "PNG" if path.suffix == ".png" else "JPEG")

    def write(self, name, content):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def run(self, *arguments):
        status = main(["prepare", *map(str, arguments), "--out", str(self.out)])
        self.stdout, self.stderr = self._capsys.readouterr()
        return status

    def prepare(self, *arguments):
        assert self.run(*arguments) == 0, self.stderr
        return Study.load(self.out)

    def refusal(self, *arguments):
        assert self.run(*arguments) == 2
        assert not (self.out / "descriptions.csv").exists()
        return self.stderr

    def table(self, name):
        with (self.out / f"{name}.csv").open(newline="", encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    def exclusions(self):
        """Each one's row and kind of fault."""
        return [(int(r["row"]), r["reason"].partition(": ")[0]) for r in self.table("excluded")]

    def splits(self, config):
        """The splits of each subject's trials, in a run of that config."""
        data = load_config(config).data
        splits = {}
        study = Study.load(self.out)  # It has only a few of the corpus's people.
        unseen = data.unseen and tuple(set(data.unseen) & set(study.subjects))
        for trial in with_splits(study, 0, data.k_support, unseen):
            splits.setdefault(trial.subject, set()).add(trial.split)
        return splits


@pytest.fixture
def lab(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Lab(tmp_path, capsys)
