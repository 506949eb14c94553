import jax
import pytest

from deper_jax import DeperError, load_config
from deper_jax.deper.abstract_models import AbstractFrozen, RoughChat
from deper_jax.deper.inputs import TrialInputs
from deper_jax.models.encoders.encoder import ImageEncoder
from deper_jax.models.hub import Pretrained
from deper_jax.models.outlines import outline
from deper_jax.models.vlm.backbone import Backbone
from deper_jax.models.vlm.chat import Chat
from deper_jax.training.mesh import Mesh
from tests.tiny_models import DINOV2, SMOLVLM


def backbone(name):
    return Backbone.load(outline(str(name)), chat=RoughChat(0))


def settings(backbone):
    vision = backbone.vision
    return (
        backbone.decoder.config,
        vision.settings,
        jax.tree.map(repr, jax.tree.leaves(vision.tower)),
    )


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("Qwen/Qwen2-VL-2B-Instruct", 2_208_985_600),
        ("Qwen/Qwen2-VL-7B-Instruct", 8_291_375_616),
        (SMOLVLM, 256_484_928),
    ],
)
def test_backbones_have_their_published_number_of_parameters(name, published):
    model = backbone(name)
    assert sum(x.size for x in jax.tree.leaves((model.decoder, model.vision.tower))) == published


def test_the_dimensions_are_those_of_the_hubs_files():
    assert settings(backbone(SMOLVLM)) == settings(backbone(Pretrained.find(SMOLVLM).folder))
    ours, theirs = (
        jax.tree.leaves(ImageEncoder.load(outline(str(name)), 224).model)
        for name in (DINOV2, Pretrained.find(DINOV2).folder)
    )
    assert ours == theirs


def test_the_papers_prompt_is_as_long_as_with_the_real_tokenizer(real_data):
    config, folder = load_config("deper_flickr30k"), real_data / "qwen2-vl-2b-metadata"
    assert settings(backbone(config.backbone.name)) == settings(backbone(folder))
    inputs = TrialInputs(config, AbstractFrozen(config, Mesh()))
    rough = inputs.soft_prompt("")
    vars(inputs.frozen.backbone)["chat"] = Chat(Pretrained.find(folder))
    real = inputs.soft_prompt("")
    assert len(rough.features) == (448 // 28) ** 2
    assert len(rough.tail) == len(real.tail) and 0 <= len(rough.ids) - len(real.ids) <= 2


def test_a_model_that_cannot_be_had_names_the_remedy(monkeypatch, tmp_path):
    def refuse(*_, **__):
        raise OSError("403")

    monkeypatch.setattr("huggingface_hub.snapshot_download", refuse)
    with pytest.raises(DeperError, match=r"\(403\)\. Give a folder"):
        outline("someone/model")
    with pytest.raises(DeperError, match=r"has no config\.json"):
        outline(str(tmp_path))
