import numpy as np
import torch
import transformers
from PIL import Image, ImageDraw

from deper_jax.prepare.annotators.segmenter import Segmenter, box_of
from tests.pictures import picture
from tests.tiny_annotators import save_sam2


def test_real_weights_find_the_shapes_under_points():
    image = Image.new("RGB", (400, 200), "white")
    draw = ImageDraw.Draw(image)
    draw.ellipse((40, 100, 119, 179), "red")
    draw.rectangle((240, 20, 359, 79), "blue")
    points = np.array([[0.75, 0.25], [0.2, 0.7]])
    boxes, ratings = Segmenter.load().boxes_at(image, points)
    np.testing.assert_allclose(boxes, [[0.6, 0.1, 0.9, 0.4], [0.1, 0.5, 0.3, 0.9]], atol=0.01)
    assert (ratings > 0.9).all()


def test_batches_of_points_equal_a_whole_pass_for_each(tmp_path):
    image, points = picture(64, 64), np.random.default_rng(0).random((9, 2))
    boxes, ratings = Segmenter.load(save_sam2(tmp_path)).boxes_at(image, points)

    model = transformers.Sam2Model.from_pretrained(tmp_path).requires_grad_(False)
    pixels = (np.asarray(image) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    pixels = torch.tensor(pixels).permute(2, 0, 1)[None].float()
    for point, box, rating in zip(points, boxes, ratings, strict=True):
        output = model(pixels, torch.tensor(64 * point).float().view(1, 1, 1, 2))
        mask = output.pred_masks[0, 0, output.iou_scores.argmax()] > 0
        np.testing.assert_allclose(box, box_of(mask.numpy(), point), atol=1e-6)
        np.testing.assert_allclose(rating, output.iou_scores.max(), atol=1e-5)
    assert len(set(ratings)) == 9


def test_a_box_spans_a_masks_parts_but_not_its_specks():
    mask, point = np.zeros((10, 20), bool), np.array([0.3, 0.4])
    assert box_of(mask, point).tolist() == [0.3, 0.4, 0.3, 0.4]
    mask[2:6, 4:8] = mask[3:7, 9:10] = mask[9, 19] = True
    assert box_of(mask, point).tolist() == [0.2, 0.2, 0.5, 0.7]
