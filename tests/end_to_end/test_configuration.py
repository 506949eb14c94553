import dataclasses
from types import SimpleNamespace

import pytest

from deper_jax import DeperError, load_config
from deper_jax.cli.main import main
from deper_jax.models.deper.config import DeperConfig
from deper_jax.storage.fields import flatten
from deper_jax.training.stage import Schedule


def test_the_defaults_are_the_models_own():
    assert load_config("base").model.to_dict() == dataclasses.asdict(DeperConfig())


def test_overrides_take_the_type_of_their_field():
    given = {"seed": "3", "loss.contrastive": "1", "model.film": "False", "data.path": "007"}
    given |= {"data.unseen": "007,p2", "stages.adapter.steps": "none", "prompt.word": "true"}
    found = flatten(load_config("deper_cpu", given).to_dict())
    assert [found[name] for name in given] == [3, 1.0, False, "007", ("007", "p2"), None, "true"]


@pytest.mark.parametrize("name", ["coco_ln", "flickr30k_ln", "kollenda", "he", "yfcc"])
def test_local_shrinks_the_models_and_keeps_the_experiment(name):
    paper, local = load_config(name), load_config(f"{name}:local")
    assert "Qwen2-VL" in paper.backbone.name and "SmolVLM" in local.backbone.name
    paper.prompt.few_shot_turns = True  # A small backbone needs the examples as turns.
    assert (local.prompt, local.data) == (paper.prompt, paper.data)
    assert local.model.attention == (name != "yfcc")


@pytest.mark.parametrize("name", ["deper_cpu", "token_cpu"])
def test_local_leaves_a_laptops_stages_as_they_are(name):
    assert load_config(f"{name}:local").stages == load_config(name).stages


def test_the_papers_unseen_subjects():
    assert len(load_config("coco_ln").data.unseen) == 19
    assert set(load_config("flickr30k_ln").data.unseen) == {*"012345678", "32"}


def test_a_python_file_and_a_stored_config_take_options(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import deper_jax\n"
        "def get_config():\n"
        "    return deper_jax.load_config('he', {'seed': 5, 'data.unseen': ['a']})\n"
    )
    mine = load_config(f"{tmp_path}/mine.py:method=lora,ablation=no_film")
    assert (mine.seed, mine.method, mine.model.film) == (5, "lora", False)
    (tmp_path / "config.json").write_text(mine.to_json())
    assert load_config(tmp_path / "config.json") == mine
    assert load_config(f"{tmp_path}/config.json:method=deper").method == "deper"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--config=deper_cpo"], "Did you mean 'deper_cpu'"),
        (["--config=absent.py"], "no config file at absent.py"),
        (["--config=he:locl"], "Did you mean 'local'"),
        (["--config=he:method=fewshot"], "Did you mean 'few_shot'"),
        (["--config=he:ablation=nofilm"], "Did you mean 'no_film'"),
        (["--config=he", "--config.data.pth=x"], "Did you mean 'data.path'"),
        (["--config=he", "--config.seed=one"], "seed takes a whole number"),
        (["--config=he", "--config.seed"], "needs a value"),
        (["--config=he", "--seed=1"], "Unknown argument --seed=1"),
        (["--config=he", "--config.model.dropout=1"], "model.dropout is 1.0"),
        (["--config=he", "--config.stages.adapter.batch=0"], "must be over 0"),
        (["--config=he", "--config.model.heads=5"], "multiple of 4 and of model.heads"),
        (["--config=he", "--config.prompt.user=Describe."], "{subject} once"),
        (["--config=he", "--config.stop_after=encodr"], "Did you mean 'encoder'"),
        (["--config=he"], "--config.data.path=STUDY"),
        (["--config=he", "--config.data.path=absent"], "absent"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(arguments, message, tmp_path, capsys):
    assert main(["train", "--workdir", str(tmp_path / "run"), *arguments]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_file_that_fails_is_named(tmp_path):
    (tmp_path / "mine.py").write_text("def get_config(): return 1 / 0")
    with pytest.raises(DeperError, match=r"mine\.py.*ZeroDivisionError"):
        load_config(tmp_path / "mine.py")


@pytest.mark.parametrize(
    ("config", "stage", "batch", "steps"),
    [
        ("deper_cpu", "adapter", 12, 110),
        ("steering_cpu", "adapter", 12, 80),
        ("token_cpu", "encoder", 32, 200),
        ("gaze_cpu", "captioner", 16, 720),
    ],
)
def test_a_laptops_schedule_follows_the_size_of_the_data(config, stage, batch, steps):
    """`steps` are those on the data that the config was chosen with."""
    per_epoch = {"adapter": 22, "encoder": 350 / batch, "captioner": 1900 / batch}[stage]
    settings = load_config(config).stages[stage]
    small, chosen, large = (
        Schedule.of(SimpleNamespace(settings=settings, batches_per_epoch=times * per_epoch)).steps
        for times in (0.05, 1, 10)
    )
    assert (small, chosen) == (settings.min_steps, steps)
    assert large == pytest.approx(10 * steps, rel=0.02)
