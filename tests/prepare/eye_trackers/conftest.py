import json

import numpy as np
import pytest
from PIL import Image

from deper_jax.cli.main import main
from deper_jax.data.study.study import Study

FIT = "--screen 1920x1080 --placement fit"


@pytest.fixture
def lab(tmp_path, monkeypatch, capsys):
    """Runs the command on one export, with a.png of 800×600 and set/b.jpg, upright 600×800."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "images/set").mkdir(parents=True)
    Image.new("RGB", (800, 600)).save("images/a.png")
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (800, 600)).save("images/set/b.jpg", exif=exif)
    (tmp_path / "said.csv").write_text(
        "Pilot\nSubject;Image;Description\n1;A;<script>\n1;set/b.jpg;Two.\n12;a.png;Three.\n"
    )

    class Lab:
        def run(self, text, options=FIT, name="export.csv"):
            if text is not None:
                (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
            inputs = ["--fixations", name, "--descriptions", "said.csv", "--images", "images"]
            command = ["prepare", "eye-tracker", *inputs, "--out=out", *options.split(), "--json"]
            self.folder = options.partition("--out ")[2] or "out"
            status = main(command)
            self.out, self.err = capsys.readouterr()
            return status

        def __call__(self, *args, **options):
            assert self.run(*args, **options) == 0, self.err
            excluded = json.loads(self.out)["excluded"]
            self.faults = [(row["row"], row["reason"].partition(":")[0]) for row in excluded]
            trials = [trial for trial in Study.load(self.folder).trials if trial.has_attention]
            return {(t.subject, t.name): np.float64(t.fixations).round(4).tolist() for t in trials}

    return Lab()
