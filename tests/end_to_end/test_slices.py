import importlib.util
import os
from types import SimpleNamespace

import jax
import pytest

from deper_jax import DeperError
from deper_jax.cli.main import main
from deper_jax.training.mesh import _alone
from deper_jax.training.slices import Slice


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("v5e:16x16", "v5e:16x16"),
        ("v5e:4x2", "v5e:2x4"),
        ("v5e-8", "v5e:2x4"),
        ("v5litepod-256", "v5e:16x16"),
        ("V6E-64", "v6e:8x8"),
        ("v4:2x2x4", "v4:2x2x4"),
    ],
)
def test_names(name, expected):
    assert str(Slice.named(name)) == expected


@pytest.mark.parametrize(
    "name",
    ["", "h100", "v5e", "v5e:3x5", "v5e-512", "v6e:2x2x2", "v4-32", "v5p:2x2x0", "v4:64x64x2"],
)
def test_what_is_no_slice_is_refused_with_examples(name):
    with pytest.raises(DeperError, match=r"16x16|2x2x4"):
        Slice.named(name)


def test_without_the_compiler_the_extra_is_named(monkeypatch, capsys):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    monkeypatch.delenv("TPU_LIBRARY_PATH", raising=False)
    assert main(["plan", "--config", "deper_flickr30k", "--topology", "v5e:16x16"]) == 2
    assert ".[tpu]" in capsys.readouterr().err


def test_the_compiler_is_told_all_that_it_would_ask_a_cloud_for(monkeypatch):
    def describe(name, platform, chips_per_host_bounds):
        return SimpleNamespace(devices=(name, chips_per_host_bounds, dict(os.environ)))

    monkeypatch.setattr(os, "environ", {"TPU_LIBRARY_PATH": "never opened"})
    monkeypatch.setattr(jax.config, "update", lambda *_: None)
    monkeypatch.setattr("jax.experimental.topologies.get_topology_desc", describe)
    name, host, told = Slice.named("v5e-8").devices()
    monkeypatch.undo()
    assert (name, host) == ("v5e:2x4", (2, 4, 1))
    assert told["TPU_SKIP_MDS_QUERY"] == "1" and told["TPU_WORKER_HOSTNAMES"] == "localhost"
    assert told["TPU_ACCELERATOR_TYPE"] == "v5litepod-8" and told["TPU_WORKER_ID"] == "0"


@pytest.mark.parametrize(
    ("platform", "whole", "chips"), [("tpu", 16, 1), ("tpu", 4, 4), ("gpu", 16, 4)]
)
def test_a_host_works_on_one_chip_of_a_larger_slice(platform, whole, chips):
    assert len(_alone([SimpleNamespace(platform=platform)] * 4, whole)) == chips
