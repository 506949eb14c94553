"""Checkpoints in each of their layouts, and the ways in which they are broken."""

import json
import shutil
import subprocess
import sys
import tracemalloc

import huggingface_hub
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import transformers
from flax import nnx
from safetensors.numpy import load_file, save_file

from deper_jax.errors import DeperError
from deper_jax.models.hub import Pretrained
from deper_jax.models.stack import stack
from deper_jax.models.vlm.backbone import Backbone
from deper_jax.models.weights import load_weights


@pytest.fixture
def folder(tiny_qwen2vl, tmp_path):
    return shutil.copytree(tiny_qwen2vl, tmp_path / "modèle 2")


def weights(name, **options):
    backbone = Backbone.load(name, **options)
    return jax.tree.leaves((backbone.decoder, backbone.vision.tower))


def assert_same(ours, expected):
    for a, b in zip(ours, expected, strict=True):
        np.testing.assert_array_equal(a, b, strict=True)


def save_in_shards(folder):
    """With the tensor names and the nested config of `transformers` 5."""
    model = transformers.Qwen2VLForConditionalGeneration.from_pretrained(folder)
    (folder / "model.safetensors").rename(folder / "old")
    model.save_pretrained(folder, max_shard_size="100KB", save_original_format=False)
    return json.loads((folder / "model.safetensors.index.json").read_text())["weight_map"]


def test_newer_names_in_shards_give_the_same_model(folder, tiny_qwen2vl):
    index = save_in_shards(folder)
    assert len(set(index.values())) > 2
    assert {name.split(".")[1] for name in index} == {"visual", "language_model"}
    assert_same(weights(folder), weights(tiny_qwen2vl))
    assert Backbone.load(folder).decoder.config == Backbone.load(tiny_qwen2vl).decoder.config


def test_a_bfloat16_checkpoint_loads_in_either_format(folder, tiny_qwen2vl):
    path = folder / "model.safetensors"
    save_file({name: x.astype(jnp.bfloat16) for name, x in load_file(path).items()}, path)
    expected = weights(tiny_qwen2vl, dtype="bfloat16")
    assert_same(weights(folder, dtype="bfloat16"), expected)
    assert_same(weights(folder, dtype="float32"), [np.asarray(x, np.float32) for x in expected])


def test_loading_holds_no_second_copy(tmp_path):
    layers = {f"{n}.weight": np.full((512, 512), n, np.float32) for n in range(32)}
    save_file(layers, tmp_path / "model.safetensors")

    def build(rngs):
        linear = stack(lambda rngs: nnx.Linear(512, 512, use_bias=False, rngs=rngs), 32, rngs)
        return nnx.Dict(layers=linear)

    tracemalloc.start()
    model = load_weights(build, Pretrained("test", tmp_path), {"layers": "{}"}, np.float32)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    kernel = model["layers"].kernel[...]
    assert np.asarray(kernel)[:, 0, 0].tolist() == list(range(32))
    assert kernel.nbytes < peak < 1.25 * kernel.nbytes


def test_all_faults_of_both_halves_are_named_at_once(folder):
    tensors = load_file(folder / "model.safetensors")
    del tensors["visual.blocks.1.attn.qkv.bias"], tensors["model.norm.weight"]
    tensors["model.layers.0.mlp.up_proj.weight"] = np.zeros((48, 64), np.float32)
    save_file(tensors, folder / "model.safetensors")
    with pytest.raises(DeperError) as caught:
        Backbone.load(folder)
    assert {line.strip() for line in str(caught.value).splitlines()[1:]} == {
        "visual.blocks.1.attn.qkv.bias is missing",
        "model.norm.weight is missing",
        "model.layers.0.mlp.up_proj.weight has shape (48, 64), not (64, 48)",
    }


def test_a_missing_shard_is_named(folder):
    shard = max(save_in_shards(folder).values())
    (folder / shard).unlink()
    with pytest.raises(DeperError, match=f"lacks its weights: {shard}"):
        Backbone.load(folder)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("model.safetensors", "model.safetensors is damaged"),
        ("config.json", "Cannot read .*config.json"),
        ("preprocessor_config.json", "preprocessor_config.json is not valid JSON"),
        ("tokenizer.json", "no usable tokenizer"),
    ],
)
def test_a_file_that_was_cut_off_is_named(folder, name, message):
    (folder / name).write_bytes((folder / name).read_bytes()[:-20])
    with pytest.raises(DeperError, match=message):
        Backbone.load(folder)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("config.json", "no config.json"),
        ("chat_template.json", "no chat template"),
        ("tokenizer.json", "no usable tokenizer"),
    ],
)
def test_a_missing_file_is_named(folder, name, message):
    (folder / name).unlink()
    with pytest.raises(DeperError, match=message):
        Backbone.load(folder)


def test_other_models_and_names_are_refused(tiny_dinov2, tmp_path):
    with pytest.raises(DeperError, match="is a dinov2 model"):
        Backbone.load(tiny_dinov2)
    with pytest.raises(DeperError, match="neither a folder nor a hub name"):
        Backbone.load(tmp_path / "absent")


def test_a_hub_name_is_fetched_once_and_pinned_to_its_commit(tiny_qwen2vl, tmp_path, monkeypatch):
    snapshot, calls = shutil.copytree(tiny_qwen2vl, tmp_path / "abc123"), []
    monkeypatch.setenv("DEPER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(
        huggingface_hub, "snapshot_download", lambda name, **_: calls.append(name) or snapshot
    )
    backbone = Backbone.load("lab/tiny")
    assert backbone.pretrained.source == "lab/tiny@abc123"
    assert Pretrained.find("lab/tiny") == Pretrained.find("lab/tiny@abc123") == backbone.pretrained
    assert calls == ["lab/tiny"]


def test_identity_follows_weights_and_preprocessing_but_not_the_place(folder, tiny_qwen2vl):
    identity = Backbone.load(tiny_qwen2vl).identity
    assert Backbone.load(folder).identity == identity
    assert Backbone.load(folder, max_pixels=100**2).identity != identity
    tensors = load_file(folder / "model.safetensors")
    tensors["model.norm.weight"] = tensors["model.norm.weight"] + 1
    save_file(tensors, folder / "model.safetensors")
    assert Backbone.load(folder).identity != identity


def test_models_run_without_the_libraries_of_training_and_tests(tiny_qwen2vl, tiny_dinov3):
    script = """
import sys
sys.modules.update(dict.fromkeys(["torch", "tensorflow", "spacy", "nltk", "ml_collections"]))
from PIL import Image
from deper_jax.models.encoders.encoder import ImageEncoder
import deper_jax.models.vlm.generation
from deper_jax.models.vlm.backbone import Backbone
backbone, image = Backbone.load(sys.argv[1]), Image.new("RGB", (56, 84))
print(len(backbone.prompt([("user", [backbone.vision(image), "a"])]).features))
print(ImageEncoder.load(sys.argv[2], 64).model.width)
"""
    command = [sys.executable, "-W", "error::DeprecationWarning", "-c", script]
    done = subprocess.run([*command, tiny_qwen2vl, tiny_dinov3], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["6", "16"], "")
