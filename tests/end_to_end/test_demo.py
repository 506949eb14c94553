from deper_jax.cli.main import main
from deper_jax.data.study.simulated import VIEWERS
from tests.tiny_runs import flags


def test_the_demo_prints_a_scene_in_each_manner(fields, tmp_path, capsys, no_java):
    assert main(["demo", "--workdir", str(tmp_path), *flags(fields)]) == 0
    out = capsys.readouterr().out
    assert out.count("generated:") == len(VIEWERS) and out.count("from five examples") == 1
    assert (tmp_path / "personas/newcomer.safetensors").exists()


def test_the_demo_leaves_someones_own_study_alone(tmp_path, capsys):
    (tmp_path / "study").mkdir()
    assert main(["demo", "--workdir", str(tmp_path)]) == 2
    assert "is not the demo's" in capsys.readouterr().err
