"""Kills `deper train` at random moments, and checks that it ends as a run that was left alone.

    python benchmarks/kills.py [--kills 10] [--seed 0] [--hosts 1]

It trains the tiny models of the test suite, and saves every other step so that many kills fall in
a save. The first kill comes while the run starts, and the last while it evaluates.
"""

import argparse
import os
import random
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from deper_jax.storage.folder import Folder
from deper_jax.storage.log import read_log
from deper_jax.storage.stages import StageFolder

STAGES, STEPS = ("encoder", "adapter"), 40
TINY = Path(__file__).resolve().parents[1] / "tests/released/0.1.0.tar.xz"


def start(workdir: Path, hosts: int) -> list[subprocess.Popen]:
    command = [sys.executable, "-m", "deper_jax", "train", "--config=finished/config.json"]
    command += [f"--workdir={workdir}", *(f"--config.stages.{s}.steps={STEPS}" for s in STAGES)]
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        job = {"DEPER_COORDINATOR": f"127.0.0.1:{free.getsockname()[1]}"} if hosts > 1 else {}
    job |= {"DEPER_PROCESSES": str(hosts)}
    with Path("output.txt").open("a") as output:
        return [
            subprocess.Popen(
                command,
                env=os.environ | job | {"DEPER_PROCESS_ID": str(index)},
                stdout=output,
                stderr=output,
            )
            for index in range(hosts)
        ]


def finish(job: list[subprocess.Popen]) -> None:
    if any(process.wait() for process in job):
        sys.exit(Path("output.txt").read_text()[-3000:])


def losses(run: Path) -> list[tuple]:
    return [(e["stage"], e["step"], e.get("loss"), e.get("val_loss")) for e in read_log(run)]


def logged(run: Path) -> int:
    return sum("loss" in entry for entry in read_log(run))


def saved(run: Path) -> int:
    return sum(StageFolder(Folder(run / "stages" / stage)).steps_taken for stage in STAGES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"kills": 10, "seed": 0, "hosts": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    draw, alone, killed = random.Random(args.seed), Path("alone"), Path("killed")
    with tarfile.open(TINY) as archive:
        archive.extractall(filter="data")
    finish(start(alone, args.hosts))

    moments = [lambda: (killed / "run.json").exists()]
    for step in sorted(draw.sample(range(1, 2 * STEPS - 10), args.kills - 2)):
        moments.append(lambda step=step: logged(killed) >= step and logged(killed) > before)
    moments.append(lambda: (killed / "model.safetensors").exists())
    kept = 0
    for has_come in moments:
        before, job = logged(killed), start(killed, args.hosts)
        while not has_come():
            if any(process.poll() is not None for process in job):
                finish(job)
                sys.exit("The run ended before it could be killed. Take another seed.")
            time.sleep(0.02)
        time.sleep(draw.uniform(0, 0.3))
        for process in job:
            process.kill()
            process.wait()
        saving = " during a save" * any(killed.glob("stages/*/checkpoints/*tmp*"))
        print(f"Killed{saving}: {logged(killed)} steps logged, {saved(killed)} saved.", flush=True)
        if saved(killed) < kept:
            sys.exit("A checkpoint was lost.")
        kept = saved(killed)
    finish(start(killed, args.hosts))

    same = {"losses": losses(killed) == losses(alone)}
    for name in ("model.safetensors", "predictions.jsonl", "metrics.json"):
        same[name] = (killed / name).read_bytes() == (alone / name).read_bytes()
    for name, equal in same.items():
        print(f"{name}: {'the same, bit for bit' if equal else 'DIFFERENT'}")
    sys.exit(not all(same.values()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
