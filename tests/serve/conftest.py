import json
import shutil
import time

import pytest

from deper_jax.data.collection.folder import open_collection
from deper_jax.data.text.nouns import NounFinder
from deper_jax.serve.study.dictation import Dictation
from deper_jax.serve.study.routes import make_app
from deper_jax.serve.study.serving import PHOTOGRAPHS
from deper_jax.serve.study.systems import Systems, load_systems
from deper_jax.serve.study.user_study import UserStudy
from deper_jax.storage import starters
from tests.released.archives import unpack
from tests.serve.browsing import chromium, new_profile, on_loopback, tab
from tests.serve.stand_ins import FixedDescriber, ScriptedDictation


@pytest.fixture(scope="session")
def tiny_starters(tmp_path_factory):
    """A folder whose `starter-1` is a finished run of tiny models."""
    folder = unpack("0.1.0", tmp_path_factory.mktemp("starters"))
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
def stand_ins():
    return Systems(
        FixedDescriber("DEPER (starter-1)", "I see a red tower on a hill, with trees below it."),
        FixedDescriber("Prompt tuning", "The image shows a tall building in a natural setting."),
        FixedDescriber("Plain", "A close-up photograph of an object on a wooden surface."),
    )


@pytest.fixture
def user_study(collection, stand_ins, finder, tmp_path):
    study = UserStudy(collection, stand_ins, finder, Dictation(str(tmp_path / "no-whisper"), "en"))
    yield study
    study.comparisons.close()


@pytest.fixture
def client(user_study):
    return make_app(user_study, "127.0.0.1").test_client()


@pytest.fixture(scope="session")
def _unpacked(tmp_path_factory):
    return unpack("0.3.0", tmp_path_factory.mktemp("released"))


@pytest.fixture
def released(_unpacked, tmp_path, monkeypatch):
    """A copy of what 0.3.0 stored, which is also the working directory."""
    monkeypatch.chdir(copy := shutil.copytree(_unpacked, tmp_path / "released"))
    return copy


@pytest.fixture
def lab(folder, stand_ins, finder):
    """A study of the built-in photographs, with two examples and two comparisons."""
    with open_collection(folder, None, 2, 2, PHOTOGRAPHS) as collection:
        yield (study := UserStudy(collection, stand_ins, finder, ScriptedDictation()))
        stand_ins.main.may_work.set()
        study.comparisons.close()


@pytest.fixture
def take_part(lab, stand_ins):
    """Has a simulated person describe pictures, and then choose the main system `wins` times."""
    client = make_app(lab, "127.0.0.1").test_client()

    def act(subject, pictures, wins=None):
        def post(route, body=None):
            return client.post(f"/api/{route}", query_string={"subject": subject}, json=body).json

        words = [{"text": "house", "start": 0, "end": 1}, {"text": "tree.", "start": 2, "end": 3}]
        trace = [[(0.1, 0.2, 0), (0.4, 0.5, 1), (0.5, 0.6, 2), (0.9, 0.9, 3)]]
        trial = {"description": "A house and a tree.", "words": words, "trace": trace}
        for image in lab.collection.plan.pictures[:pictures]:
            post("trials", trial | {"image": image})
        while wins is not None and (state := post("comparison")["comparison"]).get("table") is None:
            if state["stage"] == "choosing":
                main = state["texts"].index(stand_ins.main.text)
                text = main if state["pair"] < wins else 1 - main
                post("choices", {"pair": state["pair"], "text": text, "reasons": ["detail"]})
            time.sleep(0.01)

    return act


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def profile(browser):
    return new_profile(browser)


@pytest.fixture
def address(lab):
    with on_loopback(make_app(lab, "127.0.0.1")) as address:
        yield address


@pytest.fixture
def page(profile, address):
    with tab(profile, address) as page:
        yield page
