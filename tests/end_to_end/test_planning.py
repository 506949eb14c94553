import importlib.util
import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace
from unittest import mock

import jax
import numpy as np
import pytest

from deper_jax import DeperError, load_config
from deper_jax.cli import plan as command
from deper_jax.deper import abstract_models, stand_ins
from deper_jax.deper.experiment import DeperExperiment
from deper_jax.deper.stages import targets
from deper_jax.gaze.experiment import GazeExperiment
from deper_jax.models.hub import Pretrained
from deper_jax.models.sharding import posing_as
from deper_jax.models.vlm import fast_path
from deper_jax.models.vlm.chat import Chat
from deper_jax.models.vlm.generation import Request
from deper_jax.models.vlm.packing import pack_suffixes
from deper_jax.plan import _advised, plan, plan_on, programs
from deper_jax.training.mesh import Mesh
from deper_jax.training.programs import Program, measure
from deper_jax.training.remedies import to_fit
from deper_jax.training.stage import Schedule
from deper_jax.training.step import Steps
from deper_jax.training.targets import gpus_named
from tests.tiny_coco import save_coco, save_resnet, small_gaze
from tests.tiny_runs import flags


def shapes(lowered):
    return [(each.shape, each.dtype) for each in jax.tree.leaves(lowered.args_info)]


@pytest.mark.parametrize("steers", [False, True])
def test_the_programs_are_those_of_a_real_run(fields, study, tiny_qwen2vl, monkeypatch, steers):
    reached = {"backbone.max_pixels": 8 * 28**2, "cache.prefix_gb": 0, "evaluation.batch": 2}
    config = load_config("base", fields | reached | {"steering.enabled": steers})
    monkeypatch.setattr(stand_ins, "_SUBJECTS", 3)
    tokenizer = Chat(Pretrained.find(tiny_qwen2vl))
    monkeypatch.setattr(abstract_models, "RoughChat", lambda _: tokenizer)
    planned = {each.name: each.lowered for each in programs(config, Mesh())}

    monkeypatch.setattr(targets, "packer_for", lambda _: pack_suffixes)  # As on an accelerator.
    experiment = DeperExperiment(config)
    experiment.set_up(None)
    method, trials = experiment.method, experiment.trials
    for stage in experiment.stages():
        steps = Steps(stage, method.model, Schedule.of(stage), 0, Mesh())
        assert steps.lower(stage.batch(0)).as_text() == planned[f"{stage.name} stage"].as_text()

    adapted = method.model.adapt(np.zeros((1, config.model.width), np.float32))
    requests = [Request(method.inputs.soft_prompt(trial.image), *adapted) for trial in trials[:2]]
    for name, function, call in [
        ("decoding", "generate", lambda: method.generator.generate(requests, 6)),
        (
            "reference loss",
            "reply_losses",
            lambda: method.generator.losses(requests, [[1] * 8] * 2),
        ),
    ]:
        stopped = mock.patch.object(fast_path, function, side_effect=EOFError)
        with stopped as spy, pytest.raises(EOFError):
            call()
        spy.call_args.kwargs.pop("apart", None)  # Only a CPU has them.
        real = getattr(fast_path, function).lower(*spy.call_args.args, **spy.call_args.kwargs)
        assert shapes(real) == shapes(planned[name])


def test_few_shot_prompts_hold_their_examples(fields):
    def prefixes(method):
        config = load_config(f"base:method={method}", fields | {"data.k_support": 2})
        return {each.name: each for each in programs(config, Mesh())}["prefixes"]

    few, zero = prefixes("few_shot"), prefixes("zero_shot")
    assert few.flops / few.batch > 3 * zero.flops / zero.batch


def test_a_plan_for_eight_gpus(fields, capfd):
    fields = fields | {"method": "prompt_tuning", "mesh.fsdp": 2, "mesh.tensor": 2}
    config = load_config("base", fields | {"cache.disk_gb": 1.0})
    found = plan(config, "l4:8", pictures=10**6)
    assert (
        "2 image(s) does not divide over the devices, and is padded to 4" in capfd.readouterr().err
    )
    assert (found["chips"], found["mesh"]) == (8, {"data": 2, "fsdp": 2, "tensor": 2})
    assert found["fits"] and all(each["bytes_per_chip"] > 0 for each in found["programs"])
    predicting = [(p["chips"], p["batch"], p["working_share"]) for p in found["programs"][2:]]
    assert predicting == [(8, 4 * 16, 1)] * 3

    # Twice the images, each with two trials, on eight times the devices.
    alone = next(programs(load_config("base", fields), Mesh()))
    assert found["programs"][0]["batch"] == alone.batch == 4
    assert found["flops_per_chip"] == pytest.approx(alone.flops * 2 / 8)
    # A picture has 4 tokens of 48 numbers in bfloat16, and its file has a header.
    assert found["cache"]["bytes_per_picture"] == 4 * 48 * 2 + 1024
    text = command._text(found)
    for part in ("It fits", "an estimate", "real work: 4 of 8 (50%)", "take 1.4 GB"):
        assert part in text
    assert "--config.stages.tokens.batch=8\n" in text and text.endswith("cache.disk_gb=2")


def test_settings_are_tried_until_the_run_fits(fields):
    """A stand-in compiler gives each trial of a batch as many bytes as all weights have."""

    def compiled(program):
        size = program.resident + program.arguments_size
        found = {"name": program.name, "batch": program.batch, "working_share": program.share}
        need = size * (1 + program.batch)
        sizes = {"bytes_held": size, "bytes_per_chip": need, "fits": need <= t4.memory}
        return found | sizes | {"flops_per_chip": 1, "chips": 1}

    config = load_config("base", fields | {"method": "prompt_tuning", "stages.tokens.batch": 16})
    step = next(programs(config, Mesh()))
    t4 = gpus_named("t4")._replace(memory=int(1.9 * (step.resident + step.arguments_size)))
    with posing_as(t4._replace(device_kind="cpu")):
        found = _advised(config, jax.devices(), t4, compiled, None)
    assert not found["fits"] and found["bytes_with_settings"] <= t4.memory
    changes = found["settings"]["fit"]
    assert changes["backbone.dtype"] == "bfloat16" and changes["evaluation.batch"] < 16
    assert changes["stages.tokens.batch"] * changes["stages.tokens.accumulate"] == 16
    shown = found | {"topology": "t4:1", "estimate": True}
    assert " ".join(flags(changes)) in command._text(shown)
    assert "no settings" in command._text(shown | {"settings": found["settings"] | {"fit": None}})


@pytest.mark.parametrize(
    ("data", "changes"), [(-1, {"mesh.fsdp": 4}), (16, {"mesh.data": 4, "mesh.fsdp": 4}), (1, {})]
)
def test_weights_that_do_not_fit_are_split_where_there_are_chips_for_it(data, changes):
    step = {"name": "adapter stage", "fits": False, "bytes_held": 17, "bytes_per_chip": 18}
    mesh = {"data": 16 if data == -1 else data, "fsdp": 1}
    found = {"bytes_available": 16, "mesh": mesh, "programs": [step]}
    assert to_fit(found, {"mesh.data": data, "backbone.dtype": "auto"}, emulates=False) == changes


def test_a_mesh_that_train_refuses_is_not_planned():
    with pytest.raises(DeperError, match="Did you mean 'always'"):
        plan_on(load_config("deper_flickr30k", {"mesh.remat": "alway"}), jax.devices(), 2**34)


def test_memory_is_arguments_results_and_what_lies_beside():
    x = jax.ShapeDtypeStruct((1000, 1000), np.float32)
    program = Program("sum", (jax.jit(lambda a, b: a + b), (x, x), {}), 1, 1, 0, 0, resident=10**6)
    found = measure(program, 14e6, exact=False)
    assert found["fits"] and found["bytes_per_chip"] == pytest.approx(13e6, rel=0.01)
    assert not measure(program, 12e6, exact=False)["fits"]


def test_a_program_that_the_compiler_refuses_does_not_fit():
    refusal = jax.errors.JaxRuntimeError(
        "RESOURCE_EXHAUSTED: Ran out of memory on HBM, the total memory required for HLO "
        "temporaries (256.00G) exceeds available HBM (15.75G)."
    )
    lowered = SimpleNamespace(compile=mock.Mock(side_effect=refusal))
    call = SimpleNamespace(lower=lambda: lowered), (), {}
    found = measure(
        Program("step", call, 1, 1, 0, arguments_size=2, resident=1), 2**34, exact=False
    )
    assert (found["fits"], found["bytes_per_chip"]) == (False, 256 * 2**30 + 3)


def test_the_tpu_compiler(fields):
    """A slice of this size refuses a program for several of its chips but not all."""
    if not importlib.util.find_spec("libtpu"):
        pytest.skip("needs libtpu, which comes with the tpu extra")
    if not shutil.which("unshare") or subprocess.run(["unshare", "-n", "true"]).returncode:
        pytest.skip("needs `unshare -n`, so that libtpu has no network")
    variables = os.environ | {"TPU_SKIP_MDS_QUERY": "1", "TPU_ACCELERATOR_TYPE": "v5litepod-64"}
    variables |= {"TPU_WORKER_HOSTNAMES": "localhost", "TPU_WORKER_ID": "0", "XLA_FLAGS": ""}
    arguments = ["--config=base:method=prompt_tuning", "--topology=v5e:8x8", *flags(fields)]
    program = ["unshare", "-n", sys.executable, "-m", "deper_jax", "plan", "--json", *arguments]
    plan = json.loads(subprocess.check_output(program, env=variables))
    assert (plan["chips"], plan["hosts"], plan["fits"]) == (64, 16, True)
    assert 0 < plan["bytes_per_chip"] < 2**30 < plan["bytes_available"] <= 16 * 2**30


def test_a_gazing_pattern_run_has_the_planned_batches(tmp_path):
    coco, resnet = save_coco(tmp_path / "coco"), save_resnet(tmp_path / "resnet")
    config = load_config("gaze_table1:regions=labelled", small_gaze(coco, resnet))
    planned = {each.name: shapes(each.lowered) for each in programs(config, Mesh())}
    assert list(planned) == ["pointer stage", "captioner stage", "pointing", "decoding"]

    experiment = GazeExperiment(config)
    experiment.set_up(None)
    for stage in experiment.stages():
        real = [(x.shape, x.dtype) for x in jax.tree.leaves(jax.device_put(stage.batch(0)))]
        assert planned[f"{stage.name} stage"][-3 - len(real) : -3] == real  # Then key, index, rate.
