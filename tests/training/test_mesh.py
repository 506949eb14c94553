from types import SimpleNamespace

import pytest

from deper_jax import DeperError
from deper_jax.storage import exchange
from deper_jax.training import hosts
from deper_jax.training.mesh import Mesh


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": 2}, r"mesh.data is 2, but JAX sees 1 device"),
        ({"fsdp": 2}, r"mesh.fsdp 2 and mesh.tensor 1, but JAX sees 1 device"),
        ({"remat": "alway"}, "Did you mean 'always'"),
    ],
)
def test_a_mesh_that_cannot_be_is_refused(changes, message):
    settings = {"data": -1, "fsdp": 1, "tensor": 1, "remat": "auto"} | changes
    with pytest.raises(DeperError, match=message):
        Mesh.of(SimpleNamespace(**settings))


@pytest.mark.parametrize(
    "values", [("127.0.0.1", "2", "0"), ("127.0.0.1:1", "", "0"), ("127.0.0.1:1", "2", "2")]
)
def test_a_launchers_mistake_is_refused_before_any_connection(values, monkeypatch):
    monkeypatch.setattr("jax.distributed.initialize", pytest.fail)
    for name, value in zip(("COORDINATOR", "PROCESSES", "PROCESS_ID"), values, strict=True):
        monkeypatch.setenv(f"DEPER_{name}", value)
    with pytest.raises(DeperError, match="must be auto, or HOST:PORT"):
        hosts.join()


def test_a_cluster_that_did_not_ask_is_not_joined(monkeypatch):
    calls = []
    monkeypatch.setattr("jax.distributed.initialize", lambda **settings: calls.append(settings))
    monkeypatch.setenv("SLURM_NTASKS", "4")
    hosts.join()
    assert not calls and exchange.count() == 1


@pytest.mark.parametrize(
    ("platform", "count", "cached"), [("gpu", 2, False), ("gpu", 1, True), ("tpu", 2, True)]
)
def test_gpu_hosts_compile_every_program_together(platform, count, cached, monkeypatch):
    settings = {}
    monkeypatch.setattr("jax.distributed.initialize", lambda: None)
    monkeypatch.setattr("jax.config.update", settings.__setitem__)
    monkeypatch.setattr("jax.default_backend", lambda: platform)
    monkeypatch.setattr(exchange, "place", lambda: (0, count))
    monkeypatch.setenv("DEPER_COORDINATOR", "auto")
    hosts.join()
    assert settings.get("jax_enable_compilation_cache", True) == cached


def test_a_pods_hosts_do_not_start_apart(monkeypatch):
    monkeypatch.setattr("jax.process_count", lambda: 4)
    with pytest.raises(DeperError, match=r"one of 4 hosts.*DEPER_COORDINATOR=auto"):
        hosts.join()
