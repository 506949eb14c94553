"""`deper alt` from the command line, with a stand-in for the model."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from deper_jax.cli.main import main
from tests.sites import make_site, snapshot


@pytest.fixture
def site():
    files = {"a.md": "# A\n\n![](1.png) ![Mine](2.png)\n", "b.html": "<img src=2.png>\r\n"}
    files["c/d.md"] = "![](copy.png)\n![](https://example.org/3.png)\n"
    return make_site(Path("site"), files | {"1.png": 1, "2.png": 2, "c/copy.png": 1})


def test_showing_writing_and_running_again(site, describer, capsys):
    before = snapshot(site)
    assert main(["alt", "site"]) == 0
    shown = capsys.readouterr().out
    assert shown.splitlines() == [
        "site/a.md:3: 1.png: Shade 1",
        "site/b.html:1: 2.png: Shade 2",
        "site/c/d.md:1: copy.png: Shade 1",
        "site/c/d.md:2: https://example.org/3.png: no alt text (remote, so not fetched)",
    ]
    assert snapshot(site) == before and describer.seen == [1, 2] and not Path("data").exists()

    assert main(["alt", "site", "--write"]) == 0
    assert capsys.readouterr().out == shown
    after = before | {
        site / "a.md": b"# A\n\n![Shade 1](1.png) ![Mine](2.png)\n",
        site / "b.html": b'<img alt="Shade 2" src=2.png>\r\n',
        site / "c/d.md": b"![Shade 1](copy.png)\n![](https://example.org/3.png)\n",
    }
    assert snapshot(site) == after

    times = [path.stat().st_mtime_ns for path in after]
    assert main(["alt", "site", "--write"]) == 0
    assert [path.stat().st_mtime_ns for path in after] == times and len(describer.seen) == 4


def test_checking_sets_the_status_and_loads_no_model(site, capsys):
    program = "import sys; sys.modules['jax'] = None; import deper_jax.__main__"
    command = [sys.executable, "-c", program, "alt", "site", "--check", "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    lines = list(map(json.loads, done.stdout.splitlines()))
    assert done.returncode == 1 and [line["line"] for line in lines] == [3, 1, 1, 2]
    make_site(site, {"fine.md": "![Mine](1.png)"})
    assert main(["alt", "site/fine.md", "--check"]) == 0
    assert capsys.readouterr() == ("", "No alt text is missing.\n")


def test_what_the_author_does_meanwhile_is_kept(site, describer, capsys):
    changes = {"a.md": "New\n\n![By hand](1.png) ![](1.png) ![](4.png)", "4.png": 4}
    describer.meanwhile = lambda count: count == 1 and make_site(site, changes)
    assert main(["alt", "site", "--write"]) == 0
    assert (site / "a.md").read_text() == "New\n\n![By hand](1.png) ![Shade 1](1.png) ![](4.png)"
    assert "4.png: no alt text (new or changed" in capsys.readouterr().out


def test_an_interrupted_run_keeps_finished_pages_and_goes_on(site, describer):
    def interrupt(count):
        if count == 2:
            raise KeyboardInterrupt

    describer.meanwhile = interrupt
    assert main(["alt", "site", "--write"]) == 130
    assert "Shade 1" in (site / "a.md").read_text() and "alt" not in (site / "b.html").read_text()
    assert main(["alt", "site", "--write"]) == 0
    assert "Shade 2" in (site / "b.html").read_text()


def test_bad_pages_and_pictures_are_named_and_the_rest_is_done(site, describer, capsys):
    files = {"0.html": b"\xff\xfe<\0\0\xd8x", "e.md": "![](bad.png) ![](dot.gif)", "bad.png": "x"}
    Image.new("P", (1, 1)).save(make_site(site, files) / "dot.gif")
    assert main(["alt", "site", "--write"]) == 2
    out, err = capsys.readouterr()
    assert "bad.png: no alt text (not an image" in out and "dot.gif: no alt text (a spacer" in out
    assert "0.html is damaged" in err and "Wrote 3 alt text(s) in 3 page(s)" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("alt nowhere --check", "no such file or folder"),
        ("alt site/1.png", "is not a page"),
        ("alt empty --check", "holds no HTML or Markdown"),
        ("alt site --max-chars 0", "character limit"),
        ("alt site --persona site/a.md", "a.md"),
        ("enroll site/c --out me", "no alt text to learn from"),
        ("enroll site/1.png --out me", "is not a folder"),
        ("enroll empty --out me", "has no descriptions.csv"),
    ],
)
def test_a_mistake_gets_one_message(site, capsys, arguments, message):
    Path("empty").mkdir()
    assert main(arguments.split()) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
