import numpy as np
import pytest

from deper_jax import DeperError
from deper_jax.data.coco.bottom_up import open_features, read_classes
from tests.feature_files import save_features

SIZE = 200, 100
CLASSES = list("abcdefgh")


def images():
    random = np.random.default_rng(0)
    return {
        count: (
            random.integers(8, size=count),
            np.tile(np.float32([20, 20, 100, 75]), (count, 1)),
            random.random((count, 12), np.float32),
        )
        for count in (0, 10, 36, 100)
    }


@pytest.mark.parametrize("layout", ["tsv6", "tsv10", "npz", "hdf5"])
def test_every_layout_gives_what_was_written(layout, tmp_path):
    file = open_features(save_features(layout, tmp_path, images(), SIZE), CLASSES)
    assert (file.width, file.has_labels) == (12, layout in ("tsv10", "hdf5"))
    for image, (classes, _, features) in images().items():
        regions = file.regions(str(image), None if "tsv" in layout else SIZE)
        np.testing.assert_array_equal(file.features(str(image)), features)
        np.testing.assert_allclose(regions.boxes, np.tile([0.1, 0.2, 0.5, 0.75], (image, 1)))
        assert regions.labels == tuple(CLASSES[c] if file.has_labels else "" for c in classes)
    with pytest.raises(DeperError, match="no features of image 11"):
        file.features("11")


def test_the_real_sample(real_data):
    folder = real_data / "formats/bottom_up"
    file = open_features(folder / "train2014_obj36.tsv", read_classes(folder / "objects_vocab.txt"))
    regions = file.regions("132417", None)
    assert file.features("132417").shape == (36, 2048) and len(file.classes) == 1600
    # With height and width swapped, boxes would stop at two thirds of one side.
    np.testing.assert_allclose(regions.boxes[:, 2:].max(axis=0), 1, atol=0.01)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-7], "image 100 is damaged"),
        (lambda data: data[: data.rindex(b"\t")], "line 4: 5 column"),
        (lambda data: data.replace(b"\t", b","), "line 1: 1 column"),
        (lambda data: data.replace(b"\t100\t100\t", b"\t100\t50\t"), "image 100 is damaged"),
        (lambda data: b"", "holds no region features"),
    ],
)
def test_a_damaged_file_is_named(spoil, message, tmp_path):
    path = save_features("tsv6", tmp_path, images(), SIZE)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(DeperError, match=message):
        open_features(path)
