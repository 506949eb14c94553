"""Runs a function as a job of real processes on this machine, each with simulated devices."""

import importlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path


def environments(hosts, devices):
    """What a launcher would set for each process."""
    common = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"}
    if hosts == 1:
        return [common]
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    common |= {"DEPER_COORDINATOR": f"127.0.0.1:{port}", "DEPER_PROCESSES": str(hosts)}
    return [common | {"DEPER_PROCESS_ID": str(index)} for index in range(hosts)]


def run_job(function, folder, *arguments, hosts=1, devices=1):
    """What `function(folder, *arguments)` returns on each host. All of it goes through JSON."""
    command = [sys.executable, "-m", __name__, function, json.dumps([str(folder), *arguments])]
    processes = [
        subprocess.Popen(command, env=environment, cwd=Path(__file__).parents[1])
        for environment in environments(hosts, devices)
    ]
    deadline = time.monotonic() + 1200
    try:
        while None in (statuses := [p.poll() for p in processes]) and not any(statuses):
            assert time.monotonic() < deadline, "A host waits for ever."
            time.sleep(0.1)
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert statuses == [0] * hosts
    return [json.loads((folder / f"host{index}.json").read_text()) for index in range(hosts)]


def _host(function, folder, *arguments):
    from deper_jax.training import hosts

    which = shutil.which
    shutil.which = lambda name, *a, **k: None if name == "java" else which(name, *a, **k)
    hosts.join()
    module, _, name = function.rpartition(".")
    result = getattr(importlib.import_module(module), name)(Path(folder), *arguments)
    index = os.environ.get("DEPER_PROCESS_ID", 0)
    Path(folder, f"host{index}.json").write_text(json.dumps(result))


if __name__ == "__main__":
    _host(sys.argv[1], *json.loads(sys.argv[2]))
