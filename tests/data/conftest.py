import pytest
from PIL import Image

from deper_jax.data.study.study import Study


@pytest.fixture
def load(tmp_path):
    """Writes a study from its tables' text, with pictures a.png to c.png, and loads it."""

    def load(descriptions, images=("a.png", "b.png", "c.png"), folder="study", **tables):
        for name in images:
            path = tmp_path / folder / "images" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (8, 6), "red").save(path)
        for stem, text in {"descriptions": descriptions, **tables}.items():
            (tmp_path / folder / f"{stem}.csv").write_bytes(text.encode())
        return Study.load(tmp_path / folder)

    return load
