"""Checks that both sides agree on every case, and then times them in turn."""

import contextlib
import importlib.util
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.speed import worker
from benchmarks.speed.cases import CASES, Setup
from benchmarks.speed.worker import Worker

_TOLERANCE = {"float32": 1e-3, "bfloat16": 0.02}
# Quick cases get more rounds, until they have had this long or this many.
_SECONDS, _MOST_ROUNDS = 10, 25


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty folder, and the environment in which the sides cache nothing outside it."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"DEPER_CACHE": folder, "JAX_ENABLE_COMPILATION_CACHE": "false"}
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # The sides share a GPU.
        yield Path(folder)


def compare(
    cases: Sequence[str],
    model: str | None,
    dtype: str | None,
    study: Path | None,
    rounds: int,
    folder: Path,
) -> dict[str, Any]:
    skipped = {}
    if "scst_reward" in cases and not importlib.util.find_spec("pycocoevalcap"):
        skipped["scst_reward"] = "pycocoevalcap is not installed"
    cases = [case for case in cases if case not in skipped]

    with Worker("ours") as ours, Worker("pytorch") as theirs:
        machine = ours(worker.call, "device", "describe")
        other = theirs(worker.call, "device", "describe")
        if (on_cpu := machine["platform"] == "cpu") != (other["platform"] == "cpu"):
            sys.exit(f"JAX runs on {machine['platform']}, but PyTorch on {other['platform']}.")
        model = model or ("smolvlm" if on_cpu else "qwen2vl")
        dtype = dtype or ("float32" if on_cpu else "bfloat16")
        setup = Setup(model, dtype, str(folder), study and model == "smolvlm" and str(study))
        with_backbone = [case for case in cases if CASES[case].part == "vlm"]
        if model != "smolvlm" and with_backbone:
            theirs(worker.call, "weights", "write_random", setup)

        exact, exact_gaps = _in_float32(with_backbone if dtype != "float32" else (), setup)
        begun = {case: _begin(case, setup, ours, theirs) for case in cases}
        gaps = {  # Only the backbone is ever in bfloat16.
            case: _gaps(case, begun[case], dtype if case in exact else "float32", exact.get(case))
            for case in cases
        }

        rates = {"jax": ours(worker.ceilings, dtype), "pytorch": theirs(worker.ceilings, dtype)}
        best = {name: max(side[name] for side in rates.values()) for name in rates["jax"]}
        results = {}
        for case in cases:
            timings = _timings(case, ours, theirs, rounds, 0 if model == "tiny" else _SECONDS)
            results[case] = {
                name: _summary(name, begun[case][name], found, best) | gaps[case].get(name, {})
                for name, found in timings.items()
            }
            if case in exact_gaps:
                results[case]["ours"]["exact_gaps"] = exact_gaps[case]

    data = Path(setup.study).name if setup.study else "generated trials"
    settings = other | machine | {"model": model, "dtype": dtype, "data": data}
    return {"settings": settings, "ceilings": rates, "cases": results, "skipped": skipped}


def _begin(case: str, setup: Setup, ours: Worker, theirs: Worker, count: bool = True) -> dict:
    """To `count` PyTorch's FLOPs slows its first run several times over."""
    print(f"Checking {case} in {setup.dtype}.", file=sys.stderr, flush=True)
    begun = {"ours": ours(worker.begin, setup, case, "ours")}
    for name in CASES[case].baselines:
        begun[name] = theirs(worker.begin, setup, case, name, begun["ours"]["given"], count)
    return begun


def _in_float32(cases: Sequence[str], setup: Setup) -> tuple[dict[str, Any], dict[str, Any]]:
    """Our answers, and their gaps. Rounding makes bfloat16's tokens drift apart."""
    answers, gaps, setup = {}, {}, setup._replace(dtype="float32")
    with Worker("ours") as ours, Worker("pytorch") as theirs:
        for case in cases:
            begun = _begin(case, setup, ours, theirs, count=False)
            gaps[case] = _gaps(case, begun, "float32", None)["published"]["gaps"]
            shared = begun["published"]["answers"]  # Our step also gives terms that may be zero.
            answers[case] = {key: begun["ours"]["answers"][key] for key in shared}
    return answers, gaps


def _gaps(case: str, begun: dict[str, Any], dtype: str, exact: Any) -> dict[str, Any]:
    """How far each baseline is from ours, and ours from its `exact` answers. Too far ends all."""
    expected = {name: begun[name]["answers"] for name in CASES[case].baselines}
    found = {}
    for name, answers in (expected | ({"ours": exact} if exact else {})).items():
        gaps = {key: gap(begun["ours"]["answers"][key], value) for key, value in answers.items()}
        for key, size in gaps.items():
            checked = dtype == "float32" or key.startswith("loss")
            if checked and not size <= (0 if key == "tokens" else _TOLERANCE[dtype]):
                against = "ours in float32" if name == "ours" else name
                sys.exit(f"{case}: in {dtype}, our {key} and {against} differ by {size:.2g}.")
        found[name] = {"gaps": gaps}
    return found


def gap(ours: Any, expected: Any) -> float:
    """The share of tokens that differ, or else the largest error over the largest value."""
    ours, expected = np.asarray(ours), np.asarray(expected)
    if ours.shape != expected.shape:
        return np.inf
    if expected.dtype.kind == "i":
        return float((ours != expected).mean())
    return float(np.abs(ours - expected).max() / np.abs(expected).max())


def _timings(case: str, ours: Worker, theirs: Worker, rounds: int, seconds: float) -> dict:
    print(f"Timing {case}.", file=sys.stderr, flush=True)
    sides = {"ours": ours} | dict.fromkeys(CASES[case].baselines, theirs)
    found: dict[str, list] = {name: [] for name in sides}
    end = time.monotonic() + seconds
    for done in range(max(rounds, _MOST_ROUNDS)):
        if done >= rounds and time.monotonic() > end:
            break
        for name, side in sides.items():
            time.sleep(0.05)  # Until the other side's threads have stopped spinning.
            found[name].append(side(worker.measure, case, name))
    return found


def _summary(name: str, begun: dict, timings: list, ceilings: dict[str, float]) -> dict[str, Any]:
    seconds, peaks, losses = zip(*timings, strict=True)
    median = statistics.median(seconds)
    shares = {
        "matmul": begun["flops"] / median / ceilings["flops_per_second"],
        "memory": begun["bytes_read"] / median / ceilings["bytes_per_second"],
    }
    return {
        "seconds": median,
        "fastest": min(seconds),
        "slowest": max(seconds),
        "rounds": len(seconds),
        "losses": None if None in losses else [worker.loss_of(begun["answers"]), *losses],
        "compile_seconds": max(0, begun["first"] - median) if name == "ours" else None,
        "caching_seconds": begun["caching"],
        "peak_bytes": max(filter(None, peaks), default=None),
        "flops": begun["flops"] or None,
        "share_of_ceiling": {key: share for key, share in shares.items() if share},
    }
