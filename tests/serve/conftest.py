import json
import tarfile
from pathlib import Path

import pytest

from deper_jax.data.collection.folder import open_collection
from deper_jax.data.text.nouns import NounFinder
from deper_jax.serve.study.listener import Listener
from deper_jax.serve.study.routes import make_app
from deper_jax.serve.study.systems import load_systems
from deper_jax.serve.study.user_study import UserStudy
from deper_jax.storage import starters


@pytest.fixture(scope="session")
def tiny_starters(tmp_path_factory):
    """A folder whose `starter-1` is a finished run of tiny models."""
    folder = tmp_path_factory.mktemp("starters")
    with tarfile.open(Path(__file__).parents[1] / "released/0.1.0.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
    path = (folder / "finished").rename(folder / "starter-1") / "config.json"
    config = json.loads(path.read_text())
    for part in ("backbone", "encoder"):
        config[part]["name"] = str(folder / part)
    path.write_text(json.dumps(config))
    return folder


@pytest.fixture(scope="session")
def systems(tiny_starters):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(starters, "FOLDER", tiny_starters)
        return load_systems(None, None)


@pytest.fixture(scope="session")
def finder():
    return NounFinder()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "lab"


@pytest.fixture
def collection(folder, tiny_starters):
    """Two examples, and four pictures to compare on."""
    with open_collection(folder, tiny_starters / "study/images", 2, 4) as collection:
        yield collection


@pytest.fixture
def user_study(collection, systems, finder, tmp_path):
    study = UserStudy(collection, systems, finder, Listener(str(tmp_path / "no-whisper"), "en"))
    yield study
    study.comparisons.close()


@pytest.fixture
def client(user_study):
    return make_app(user_study, "127.0.0.1").test_client()
