import asyncio
import functools
import hashlib
import http.server
import json
import subprocess
import sys
import tarfile
import threading
import types

import pytest
import spacy

from deper_jax.data.text import pipelines
from deper_jax.data.text.pipelines import LanguageDataError, cached_pipeline, load_pipeline

NAME = "xx_toy_web_sm"


@pytest.fixture
def channel(tmp_path, monkeypatch):
    """The one package of a local conda channel."""
    noarch = tmp_path / "channel" / "noarch"
    noarch.mkdir(parents=True)
    (tmp_path / "config.cfg").write_text("toy")
    package = noarch / f"spacy-model-{NAME}-3.8.0-0.tar.bz2"
    with tarfile.open(package, "w:bz2") as archive:
        archive.add(tmp_path / "config.cfg", f"site-packages/{NAME}/{NAME}-3.8.0/config.cfg")
    record = {"name": f"spacy-model-{NAME}", "version": "3.8.0", "build": "0", "build_number": 0}
    record |= {"subdir": "noarch", "sha256": hashlib.sha256(package.read_bytes()).hexdigest()}
    (noarch / "repodata.json").write_text(json.dumps({"packages": {package.name: record}}))

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setattr(pipelines, "_CHANNEL", f"http://127.0.0.1:{server.server_port}/channel")
        monkeypatch.setenv("DEPER_CACHE", str(tmp_path / "mon caché"))
        yield package
        server.shutdown()


def test_fetched_once_even_inside_an_event_loop(channel):
    async def notebook_cell():
        return cached_pipeline(NAME)

    folder = asyncio.run(notebook_cell())
    channel.unlink()
    assert (folder / "config.cfg").read_text() == "toy"
    assert cached_pipeline(NAME) == folder


def test_two_processes_at_once(channel):
    code = (
        "from deper_jax.data.text import pipelines;"
        f"pipelines._CHANNEL = {pipelines._CHANNEL!r};"
        f"assert (pipelines.cached_pipeline({NAME!r}) / 'config.cfg').exists()"
    )
    both = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]


def test_a_damaged_download_is_not_kept(channel):
    whole = channel.read_bytes()
    channel.write_bytes(whole[:-20])
    with pytest.raises(LanguageDataError, match="spacy download"):
        cached_pipeline(NAME)
    channel.write_bytes(whole)
    assert (cached_pipeline(NAME) / "config.cfg").exists()


def test_a_damaged_pipeline_in_the_cache_is_fetched_again(channel, monkeypatch):
    def load(folder, exclude):
        assert (folder / "config.cfg").read_text() == "toy"
        return types.SimpleNamespace(pipe_names=["tagger"])

    (cached_pipeline(NAME) / "config.cfg").write_text("t")
    monkeypatch.setattr(spacy, "load", load)
    assert load_pipeline(NAME).pipe_names == ["tagger"]


def test_a_cache_that_cannot_be_written_is_named(channel, monkeypatch):
    monkeypatch.setenv("DEPER_CACHE", str(channel))
    with pytest.raises(LanguageDataError, match=r"cannot be kept in .*DEPER_CACHE"):
        cached_pipeline(NAME)


def test_unknown_names(channel):
    with pytest.raises(LanguageDataError, match="it has no spacy-model-xx_no_web_sm"):
        load_pipeline("xx_no_web_sm")
    with pytest.raises(LanguageDataError, match="neither a folder nor"):
        load_pipeline("Dutch")


def test_an_installed_pipeline_wins(channel, monkeypatch):
    def load(name, exclude):
        raise OSError(f"asked for {name}.")

    monkeypatch.setattr(spacy.util, "is_package", lambda name: True)
    monkeypatch.setattr(spacy, "load", load)
    with pytest.raises(LanguageDataError, match=f"asked for {NAME}"):
        load_pipeline(NAME)


def test_folders_that_cannot_find_nouns(tmp_path):
    with pytest.raises(LanguageDataError, match="cannot load"):
        load_pipeline(str(tmp_path))
    spacy.blank("en").to_disk(tmp_path)
    with pytest.raises(LanguageDataError, match="no tagger"):
        load_pipeline(str(tmp_path))
