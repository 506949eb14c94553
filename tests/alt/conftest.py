import pytest

from deper_jax.deper.personalizer import Personalizer
from tests.sites import ShadeDescriber


@pytest.fixture(autouse=True)
def own_data(tmp_path, monkeypatch):
    monkeypatch.setenv("DEPER_DATA", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def describer(monkeypatch):
    describer = ShadeDescriber()
    monkeypatch.setattr(Personalizer, "load", lambda *_, **__: describer)
    return describer
