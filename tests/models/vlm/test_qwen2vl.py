"""Qwen2-VL against `transformers`, with every weight random."""

import dataclasses
import json
import re
import shutil

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file
from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import smart_resize

from benchmarks.parity import NEW_TOKENS, Question, gaps, port_backbone, reference_backbone
from deper_jax.errors import DeperError
from deper_jax.models.vlm import qwen2vl
from deper_jax.models.vlm.backbone import Backbone
from tests.pictures import picture
from tests.tiny_models import save_qwen2vl

MAX_PIXELS = 512**2
BATCH = [
    Question([picture(200, 90)]),
    Question([picture(60, 130, seed=1), picture(115, 90, seed=2)], "Compare them, as would"),
]
LONG = [Question([picture(640, 480)], "Say what is where, and why it may be there. " * 14 + "Be")]


@pytest.fixture(scope="module")
def metadata(real_data):
    folder = real_data / "qwen2-vl-2b-metadata"
    if not folder.is_dir():
        pytest.skip(f"no Qwen2-VL tokenizer: put the hub's files but for the weights in {folder}")
    return folder


@pytest.fixture(scope="module")
def with_real_tokenizer(metadata, tmp_path_factory):
    return save_qwen2vl(tmp_path_factory.mktemp("qwen2vl"), metadata)


@pytest.fixture(scope="module")
def patching(tiny_qwen2vl, tmp_path_factory):
    """Under a folder's limit that is far above our own."""
    folder = shutil.copytree(tiny_qwen2vl, tmp_path_factory.mktemp("vast"), dirs_exist_ok=True)
    (folder / "preprocessor_config.json").write_text(json.dumps({"max_pixels": 10**8}))
    return Backbone.load(folder).vision.patching


def mismatches(ours, expected):
    """The quantities that are off by 1e-4 anywhere: absolutely, or beside their largest value."""
    found = gaps(ours, expected)
    return {name for name, gap in found.items() if not (gap.error < 1e-4 and gap.within(1e-4))}


def plain_positions(vision, image, tokenize):
    tokens = len(image.features)
    return [vision.image_id] * tokens, np.arange(tokens)[:, None].repeat(3, axis=1)


def assert_matches_only_with_mrope(folder, questions, monkeypatch, cap=MAX_PIXELS):
    expected = reference_backbone(folder, questions, cap)
    assert not mismatches(port_backbone(folder, questions, cap), expected)

    monkeypatch.setattr(qwen2vl.QwenVision, "layout", plain_positions)
    wrong = mismatches(port_backbone(folder, questions, cap), expected)
    assert wrong == {"position ids", "logits", "loss", "soft token gradient", "greedy tokens"}
    return expected


def test_a_padded_batch_of_one_and_two_non_square_images(with_real_tokenizer, monkeypatch):
    expected = assert_matches_only_with_mrope(with_real_tokenizer, BATCH, monkeypatch)
    assert len({len(ids) for ids in expected["token ids"]}) == 2
    assert [len(tokens) for tokens in expected["greedy tokens"]] == [NEW_TOKENS] * 2


def test_a_prompt_of_over_500_tokens_with_a_capped_image(with_real_tokenizer, monkeypatch):
    expected = assert_matches_only_with_mrope(with_real_tokenizer, LONG, monkeypatch)
    assert len(expected["logits"][0]) > 500
    assert len(expected["vision features"][0]) == 15 * 21


def test_an_untied_head_and_two_images_with_a_small_tokenizer(tmp_path, monkeypatch):
    assert_matches_only_with_mrope(save_qwen2vl(tmp_path, tied=False), BATCH, monkeypatch, 224**2)


def test_a_stored_head_wins_over_the_config_and_a_whole_file_over_an_index(tmp_path):
    config = json.loads((save_qwen2vl(tmp_path, tied=False) / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"tie_word_embeddings": True}))
    (tmp_path / "model.safetensors.index.json").write_text('{"weight_map": {"a": "gone"}}')
    stored = load_file(tmp_path / "model.safetensors")["lm_head.weight"]
    np.testing.assert_array_equal(Backbone.load(tmp_path).decoder.table, stored)


def test_the_2b_model_asks_for_exactly_the_hubs_tensors(metadata, tmp_path):
    for path in metadata.iterdir():
        if not path.name.startswith("model."):
            shutil.copyfile(path, tmp_path / path.name)
    save_file({}, tmp_path / "model.safetensors")
    with pytest.raises(DeperError) as caught:
        Backbone.load(tmp_path)
    names = json.loads((metadata / "model.safetensors.index.json").read_text())["weight_map"]
    assert len(names) == 729
    assert sorted(re.findall(r"(\S+) is missing", str(caught.value))) == sorted(names)


@settings(max_examples=500)
@given(width=st.integers(1, 9000), height=st.integers(1, 9000), tokens=st.integers(4, 5000))
def test_sizes_are_the_references_wherever_those_keep_to_the_cap(patching, width, height, tokens):
    cap = tokens * 28**2
    rows, columns = dataclasses.replace(patching, max_pixels=cap).grid(width, height)
    assert min(rows, columns) >= 1
    assert rows * columns <= tokens
    assume(max(width, height) <= 200 * min(width, height))
    expected = smart_resize(height, width, max_pixels=cap)
    assert (28 * rows, 28 * columns) == expected or np.prod(expected) > cap


@pytest.mark.parametrize(
    ("size", "grid"), [((640, 480), (17, 23)), ((70, 98), (4, 2)), ((8000, 6000), (55, 73))]
)
def test_halves_round_to_even_and_the_hubs_limit_is_capped(patching, size, grid):
    assert patching.grid(*size) == grid


def test_a_cap_below_one_token_is_refused(tiny_qwen2vl):
    with pytest.raises(DeperError, match="at least 784"):
        Backbone.load(tiny_qwen2vl, max_pixels=448)


def test_a_cap_of_one_token_holds_any_square(patching):
    smallest = dataclasses.replace(patching, min_pixels=784, max_pixels=784)
    assert {smallest.grid(side, side) for side in range(1, 1000)} == {(1, 1)}
