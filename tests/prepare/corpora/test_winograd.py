import http.server
import json
import shutil
import subprocess
import threading

import numpy as np
import pytest

from deper_jax import Study
from deper_jax.prepare.corpora import github, winograd

ONSET = "STIMULUS PRESENTATION ROUTINE starting."


def test_the_real_sample_gives_two_subjects_of_scenes(lab, real_data):
    scenes = Study.load(real_data / "scenes")
    study = lab.prepare(
        "winograd", real_data / "formats/winograd", "--images", scenes.path / "images"
    )
    for ours, theirs in zip(
        study.trials, scenes.trials_of("p01") + scenes.trials_of("p02"), strict=True
    ):
        for field in ("subject", "name", "description", "split", "scene"):
            assert getattr(ours, field) == getattr(theirs, field)
        shift = theirs.fixations[0] - ours.fixations[0]  # The sample records no onsets.
        expected = theirs.fixations - shift * [0, 0, 1, 0]
        np.testing.assert_allclose(ours.fixations, expected, atol=0.002)
    assert sum("does not release" in kind for _, kind in lab.exclusions()) == 4


@pytest.fixture
def corpus(lab):
    """Three people, of whom the last broke off. The pictures are shown 1,154 by 577."""
    lab.pictures(
        "repo/WinogradImages/Set_1/1_1.JPG", "repo/WinogradImages/Set_1/3_1.jpg", size=(8, 4)
    )
    gaze = [
        {"AllFixations": [[63, 124, t + 0.25, t + 0.5], [640, 701, t + 1, t + 2]]} for t in (9, 20)
    ]
    data = {"TrialOrder": [0, 2], "Descriptions": ["a cat", "a dog"], "EyeTrackData": gaze}
    data["TaskMessages"] = [[ONSET, 9], ["Fixation loaded.", 15], [ONSET, 20]]
    short = data | {"Descriptions": ["a cat"], "EyeTrackData": gaze[:1]}
    for subject, session in {"A A": data, "B": data, "C": short}.items():
        for task in ("Study2/BL", "Study2/Practice", "Study1/BL"):
            lab.write(f"repo/SubjectData/{subject}/{task}/data.json", json.dumps({"Data": session}))
    return lab.folder / "repo"


def test_a_copy_is_read_and_linked_to(lab, corpus):
    study = lab.prepare("winograd", corpus)
    assert [(t.subject, t.name, t.split) for t in study.trials[2:]] == [
        ("B", "Set_1/1_1.JPG", "train"),
        ("B", "Set_1/3_1.jpg", "test"),
        ("C", "Set_1/1_1.JPG", "support"),
    ]
    for trial in study.trials:
        assert trial.fixations.tolist() == [[0, 0, 0.25, 0.25], [0.5, 1, 1, 1]]
    assert lab.exclusions() == [(2, "blank description")]
    assert (lab.out / "images").is_symlink()


def test_another_folder_is_refused(lab):
    assert "SubjectData/ID/Study2" in lab.refusal("winograd", ".")


@pytest.fixture
def server(lab, corpus, monkeypatch):
    """Serves the corpus on this machine, with the listing that Git itself gives of it."""
    if not shutil.which("git"):
        pytest.skip("no git")
    files = sorted(path.relative_to(corpus) for path in corpus.rglob("*.*"))
    hashes = subprocess.check_output(["git", "hash-object", *files], cwd=corpus, text=True).split()
    tree = [{"path": "SubjectData", "type": "tree", "sha": "0"}] + [
        {
            "path": file.as_posix(),
            "type": "blob",
            "sha": sha,
            "size": (corpus / file).stat().st_size,
        }
        for file, sha in zip(files, hashes, strict=True)
    ]
    lab.write(f"www/{winograd.COMMIT}.json", json.dumps({"tree": tree, "truncated": False}))
    shutil.copytree(corpus, lab.folder / "www" / winograd.COMMIT)

    class Handler(http.server.SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=lab.folder / "www")

        def log_request(self, *_):
            self.server.asked.append(self.path.removeprefix(f"/{winograd.COMMIT}"))

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, address = [], f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(github, "LISTING_URL", address + "/{commit}.json")
        monkeypatch.setattr(github, "FILE_URL", address + "/{commit}/{path}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("DEPER_CACHE", str(lab.folder / "cache"))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_the_download_takes_only_what_it_needs_and_only_once(lab, corpus, server):
    digest = lab.prepare("winograd", corpus).digest
    assert lab.prepare("winograd").digest == digest
    assert lab.prepare("winograd").digest == digest
    assert len(server.asked) == 1 + 3 + 2
    shutil.rmtree(lab.folder / "cache")
    assert Study.load(lab.out).digest == digest


def test_a_failed_download_is_named_and_goes_on(lab, corpus, server):
    name = "WinogradImages/Set_1/3_1.jpg"
    served = lab.folder / "www" / winograd.COMMIT / name
    served.unlink()
    assert "3_1.jpg: HTTP Error 404" in lab.refusal("winograd")
    served.write_bytes((corpus / name).read_bytes()[:-1])
    assert "3_1.jpg arrived incomplete or changed" in lab.refusal("winograd")
    shutil.copy(corpus / name, served)
    server.asked.clear()
    assert len(lab.prepare("winograd").trials) == 5
    assert server.asked == [f"/{name}"]
