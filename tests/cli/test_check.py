import json
import subprocess
import sys

import pytest
from PIL import Image

from deper_jax.cli.main import main


@pytest.fixture
def study(tmp_path):
    (tmp_path / "images").mkdir()
    Image.new("RGB", (4, 4)).save(tmp_path / "images/a.png")
    (tmp_path / "descriptions.csv").write_text(
        "subject,image,description,split\n"
        "p,a.png,A cat.,train\nq,a.png,A dog.,test\nr,a.png,,test\np,b.png,A cow.,test\n"
    )
    (tmp_path / "boxes.csv").write_text("subject,image,x0,y0,x1,y1\np,a.png,0,0,1,1\n")
    return str(tmp_path)


def test_json(study, capsys):
    assert main(["check", study, "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {
        "subjects": 2,
        "images": 1,
        "trials": 2,
        "trials_with_attention": 1,
        "excluded": [
            {"file": "descriptions.csv", "row": 4, "reason": "blank description"},
            {
                "file": "descriptions.csv",
                "row": 5,
                "reason": "image not found under images/: b.png",
            },
        ],
    }


def test_text(study, capsys):
    assert main(["check", study]) == 0
    out = capsys.readouterr().out
    assert "2 (1 seen, 1 unseen)" in out
    assert "1 train, 0 val, 1 test, 0 support" in out
    assert "no persona: q" in out
    assert "image not found under images/ (1)\n    row 5: b.png" in out


def test_a_refusal_is_one_message(study, tmp_path, capsys):
    (tmp_path / "boxes.csv").write_text("subject,image,x0,y0,x1,y1\np,a.png,0,0,640,480\n")
    assert main(["check", study]) == 2
    out, err = capsys.readouterr()
    assert not out and err.count("\n") == 1 and "boxes.csv, row 2" in err


def test_no_framework_is_imported(study):
    code = (
        "import sys; from deper_jax.cli.main import main; main(['check', sys.argv[1]]);"
        "assert not {'jax', 'tensorflow', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, study], check=True, capture_output=True)
