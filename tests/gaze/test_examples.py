import json

import numpy as np
import pytest

from deper_jax import load_config
from deper_jax.data.coco.photos import Regions
from deper_jax.gaze.dataset import CocoDataset
from deper_jax.gaze.features import FeatureExtractor
from deper_jax.gaze.rules import by_rule
from tests.feature_files import save_features
from tests.tiny_coco import SIZE, save_coco


def examples_of(fields):
    config = load_config("gaze_table3", fields)
    data = CocoDataset.load(config)
    extractor = FeatureExtractor(config, data.labels(config), data.file)
    return {each.photo.id: each for each in data.examples(data.folder.photos, extractor)}


@pytest.mark.parametrize("layout", ["hdf5", "tsv6"])
def test_coco_entities_lead_to_their_detections_by_row_or_by_overlap(layout, real_data, tmp_path):
    folder = real_data / "formats/coco_entities"
    entities = folder / "coco_entities_sample.json"
    boxes = np.zeros((100, 4), np.float32)
    for caption in json.loads(entities.read_text())["391895"].values():
        for row, box in (each for found in caption["detections"].values() for each in found):
            boxes[row] = box
    images = {391895: (np.zeros(100, int), boxes, np.ones((100, 4), np.float32))}
    features = save_features(layout, tmp_path, images, (640, 360))
    found = examples_of({"data.path": folder, "data.entities": entities, "data.features": features})
    assert list(found) == ["391895"] and found["391895"].photo.split == "test"
    assert found["391895"].sequences[:3] == ((0, 1, 2, 5), (0, 16, 5), (0, 35))


def test_entities_are_joined_to_captions_that_keep_their_punctuation(tmp_path):
    coco = save_coco(tmp_path / "coco")
    caption = json.loads((coco / "captions.json").read_text())["annotations"][2]["caption"]
    x, y, w, h = json.loads((coco / "instances.json").read_text())["annotations"][0]["bbox"]
    chunks = {"noun_chunks": [["it", "_"], ["a thing", "thing"]] * 2, "split": "train"}
    chunks["detections"] = {"thing": [[50, [0, 0, 1, 1]], [51, [x, y, x + w, y + h - 1]]]}
    (tmp_path / "entities.json").write_text(json.dumps({"1": {caption.lower()[:-1]: chunks}}))
    fields = {"data.path": coco, "data.entities": tmp_path / "entities.json", "regions": "labelled"}
    example = examples_of(fields)["1"]
    assert example.sequences[:2] == ((), ())
    assert example.view.regions.take(example.sequences[2]).boxes[:, 0].tolist() == [0]


def test_regions_without_classes_are_grounded_through_the_labelled_boxes(tmp_path):
    coco = save_coco(tmp_path / "coco")
    labelled = examples_of({"data.path": coco, "regions": "labelled"})["1"]
    boxes = np.float32(labelled.view.regions.boxes[::-1] * (SIZE * 2) + 1)
    images = {1: (np.zeros(3, int), boxes, np.ones((3, 4), np.float32))}
    features = save_features("tsv6", tmp_path, images, SIZE)
    found = examples_of({"data.path": coco, "data.features": features})["1"]
    assert list(map(len, found.sequences)) == [2, 2, 1]
    assert found.sequences == tuple(tuple(2 - i for i in each) for each in labelled.sequences)


def test_the_rules():
    sides = [0.5, 0.2, 0.9, 0.3, 0.8]
    regions = Regions(np.outer(sides, [0, 0, 1, 1]), ("dog", "person", "bus", "person", "bus"))
    assert by_rule("largest_first", regions, [0, 1, 2]) == (2, 0, 1)
    assert by_rule("person_first", regions, [0, 1, 2]) == (1, 2, 0)
    assert by_rule("largest_first", regions) == (2, 0)
    assert by_rule("person_first", regions) == (3, 2)
