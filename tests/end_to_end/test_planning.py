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
from deper_jax.gaze.experiment import GazeExperiment
from deper_jax.models.hub import Pretrained
from deper_jax.models.vlm import fast_path
from deper_jax.models.vlm.chat import Chat
from deper_jax.models.vlm.generation import Request
from deper_jax.plan import plan_on, programs
from deper_jax.training.mesh import Mesh
from deper_jax.training.programs import Program, measure
from deper_jax.training.stage import Schedule
from deper_jax.training.step import Steps
from tests.tiny_coco import save_coco, save_resnet, small_gaze
from tests.tiny_runs import flags

ON_EIGHT_DEVICES = """
import json, sys, jax
from deper_jax import load_config
from deper_jax.plan import plan_on
print(json.dumps(plan_on(load_config("base", json.loads(sys.argv[1])), jax.devices(), 2**30)))
"""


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


def test_a_plan_for_eight_devices(fields):
    fields = fields | {"method": "prompt_tuning", "mesh.fsdp": 2, "mesh.tensor": 2}
    program = [sys.executable, "-c", ON_EIGHT_DEVICES, json.dumps(fields)]
    eight = os.environ | {"JAX_NUM_CPU_DEVICES": "8"}
    done = subprocess.run(program, env=eight, capture_output=True, text=True)
    assert "2 image(s) does not divide over the devices, and is padded to 4" in done.stderr
    plan = json.loads(done.stdout)
    assert (plan["chips"], plan["mesh"]) == (8, {"data": 2, "fsdp": 2, "tensor": 2})
    assert plan["fits"] and all(each["bytes_per_chip"] > 0 for each in plan["programs"])

    # Twice the images, each with two trials, on eight times the devices.
    alone = next(programs(load_config("base", fields), Mesh()))
    assert plan["programs"][0]["batch"] == alone.batch == 4
    assert plan["flops_per_chip"] == pytest.approx(alone.flops * 2 / 8)
    assert "It fits" in command._text(plan | {"topology": "cpu"})
    assert "mesh.fsdp" in command._text(plan | {"topology": "cpu", "fits": False})


def test_a_mesh_that_train_refuses_is_not_planned():
    with pytest.raises(DeperError, match="Did you mean 'always'"):
        plan_on(load_config("deper_flickr30k", {"mesh.remat": "alway"}), jax.devices(), 2**34)


def test_memory_is_arguments_results_and_what_lies_beside():
    x = jax.ShapeDtypeStruct((1000, 1000), np.float32)
    program = Program("sum", jax.jit(lambda a, b: a + b).lower(x, x), 1, 1, 0, 0, resident=10**6)
    found = measure(program, 14e6, exact=False)
    assert found["fits"] and found["bytes_per_chip"] == pytest.approx(13e6, rel=0.01)
    assert not measure(program, 12e6, exact=False)["fits"]


def test_a_program_that_the_compiler_refuses_does_not_fit():
    refusal = jax.errors.JaxRuntimeError(
        "RESOURCE_EXHAUSTED: Ran out of memory on HBM, the total memory required for HLO "
        "temporaries (256.00G) exceeds available HBM (15.75G)."
    )
    lowered = SimpleNamespace(compile=mock.Mock(side_effect=refusal))
    found = measure(
        Program("step", lowered, 1, 1, 0, arguments_size=2, resident=1), 2**34, exact=False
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
