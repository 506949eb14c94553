"""Times whole commands, from the start of Python to its end."""

import dataclasses
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import deper_jax
from benchmarks.speed import settings
from benchmarks.speed.openvino import export
from deper_jax.data.images import find_images, open_image
from deper_jax.models.hub import Pretrained

_PROMPT, _TOKENS, _PHOTOS, _TRIAL = "Caption this image.", "32", 64, 8
_LOWER_PRECISION = ("default", "int8_text", "int8")
# Where two tokens are almost equally likely, the order of a sum can decide between them.
_MAY_DIFFER = 1 / 32
_FIRST_STARTER = Path(deper_jax.__file__).parent / "starters/starter-1"
_DEPER = (sys.executable, "-P", "-m", "deper_jax")  # -P: not the package in this folder.


class _Timing(NamedTuple):
    seconds: float
    peak_bytes: int
    output: str


@dataclasses.dataclass(frozen=True)
class Commands:
    """Each public method is a case, which returns a summary for each side.

    `earlier` is the Python of another release's install, for the commands that it has too.
    """

    scratch: Path
    photos: Path
    study: Path | None
    openvino: Path
    rounds: int
    earlier: Path | None = None

    def shell(self) -> dict[str, Any]:
        sides = {"ours": self._plain("float32"), "openvino": self._peer("float32")}
        return self._in_turn(sides, self._pictures(1), self._pictures(1), max(5, self.rounds))

    def folder(self) -> dict[str, Any]:
        """OpenVINO's best setting is the quickest on a few photos."""
        few = self._pictures(_TRIAL)
        for setting in _LOWER_PRECISION:
            self._run([*self._peer(setting), few[0]])
        best = min(_LOWER_PRECISION, key=lambda s: self._run([*self._peer(s), *few]).seconds)
        sides = {"ours": self._plain("float32"), "openvino": self._peer("float32")}
        sides["openvino_best"] = self._peer(best)
        if _has_bfloat16():
            sides["ours_best"] = self._plain("fastest")
        results = self._in_turn(sides, few, self._pictures(_PHOTOS), 1)
        results["openvino_best"]["setting"] = best
        return results

    def starter_shell(self) -> dict[str, Any]:
        one = self._pictures(1)
        return self._in_turn({"ours": [*_DEPER, "describe", "--json"]}, one, one, self.rounds)

    def first_starter_shell(self) -> dict[str, Any]:
        options = "describe", "--json", f"--model={_FIRST_STARTER}"
        sides = {name: [*deper, *options] for name, deper in self._releases().items()}
        return self._in_turn(sides, self._pictures(1), self._pictures(1), max(5, self.rounds))

    def starter_folder(self) -> dict[str, Any]:
        sides = {"ours": [*_DEPER, "describe", "--json"]}
        return self._in_turn(sides, self._pictures(_TRIAL), self._pictures(_PHOTOS), 1)

    def deper_cpu(self) -> dict[str, Any]:
        return self._trained("deper_cpu")

    def few_shot(self) -> dict[str, Any]:
        return self._trained("deper_cpu:method=few_shot")

    def demo(self) -> dict[str, Any]:
        return self._cold("demo")

    def _trained(self, config: str) -> dict[str, Any]:
        if self.study is None:
            sys.exit(f"{config} needs a --study.")
        return self._cold(
            "train", f"--config={config}", f"--config.data.path={self.study.resolve()}"
        )

    def _cold(self, *arguments: str) -> dict[str, Any]:
        """With empty caches. The run's scores are kept, to show that speed has cost nothing."""
        results = {}
        for name, deper in self._releases().items():
            folder = Path(tempfile.mkdtemp(dir=self.scratch))
            timing = self._run([*deper, *arguments, f"--workdir={folder}/work"], folder / "cache")
            (scores,) = (folder / "work").rglob("metrics.json")
            results[name] = _summary([timing]) | {"scores": json.loads(scores.read_text())}
        return results

    def _releases(self) -> dict[str, Sequence[Any]]:
        earlier = {"earlier": (self.earlier.absolute(), *_DEPER[1:])} if self.earlier else {}
        return {"ours": _DEPER} | earlier

    def _in_turn(
        self, sides: dict[str, list], warm_up: list[Path], pictures: list[Path], rounds: int
    ) -> dict[str, Any]:
        _agreement({name: self._run([*command, *warm_up]) for name, command in sides.items()})
        timings = [
            {name: self._run([*command, *pictures]) for name, command in sides.items()}
            for _ in range(rounds)
        ]
        same = _agreement(timings[0])
        return {n: _summary([each[n] for each in timings]) | {"same_texts": same[n]} for n in sides}

    def _plain(self, dtype: str) -> list:
        backbone = settings.deper("smolvlm")["backbone"]
        options = {"backbone": backbone["name"], "max-pixels": backbone["max_pixels"]}
        options |= {"prompt": _PROMPT, "max-tokens": _TOKENS, "dtype": dtype}
        return [*_DEPER, "describe", "--json", *(f"--{k}={v}" for k, v in options.items())]

    def _peer(self, setting: str) -> list:
        model = Pretrained.find(settings.deper("smolvlm")["backbone"]["name"]).folder
        script = Path(export.__file__).with_name("describe.py")
        python = export.prepared(self.openvino, model)
        return [python, script, self.openvino, setting, _PROMPT, _TOKENS]

    def _pictures(self, count: int) -> list[Path]:
        """Copies without colour profiles or rotations, which only our side would apply."""
        copies = [self.scratch / f"photo{number:02}.jpg" for number in range(count)]
        for copy, source in zip(copies, itertools.cycle(find_images([self.photos])), strict=False):
            if not copy.exists():
                open_image(source).save(copy, quality=92, icc_profile=None)
        return copies

    def _run(self, command: Sequence[Any], cache: Path | None = None) -> _Timing:
        """With the caches that a user would have, Python's compiled modules among them."""
        unset = "JAX_ENABLE_COMPILATION_CACHE", "PYTHONDONTWRITEBYTECODE"
        environment = {name: value for name, value in os.environ.items() if name not in unset}
        environment |= export.QUIET | {"DEPER_CACHE": str(cache or self.scratch / "warm-cache")}
        began, log = time.perf_counter(), self.scratch / "stderr.txt"
        with log.open("w") as errors:
            streams = {"stdout": subprocess.PIPE, "stderr": errors}
            with subprocess.Popen(command, env=environment, text=True, **streams) as process:
                output = process.stdout.read()
                _, status, used = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{' '.join(map(str, command[:6]))} failed:\n{log.read_text()[-2000:]}")
        return _Timing(time.perf_counter() - began, 1024 * used.ru_maxrss, output)


def _agreement(timings: dict[str, _Timing]) -> dict[str, float]:
    """The share of our texts that each side repeats. In float32, too few end the benchmark."""
    texts = {
        name: [json.loads(line)["description"] for line in timing.output.splitlines()]
        for name, timing in timings.items()
    }
    same = {
        name: statistics.mean(a == b for a, b in zip(own, texts["ours"], strict=True))
        for name, own in texts.items()
    }
    for name in ("openvino", "earlier"):
        if same.get(name, 1) < 1 - _MAY_DIFFER:
            sys.exit(f"Our texts and those of {name} differ:\n{texts['ours']}\n{texts[name]}")
    return same


def _summary(timings: Sequence[_Timing]) -> dict[str, Any]:
    seconds = [timing.seconds for timing in timings]
    return {
        "seconds": statistics.median(seconds),
        "fastest": min(seconds),
        "slowest": max(seconds),
        "rounds": len(seconds),
        "peak_bytes": max(timing.peak_bytes for timing in timings),
    }


def _has_bfloat16() -> bool:
    from deper_jax.models.precision import resolve_dtype

    return resolve_dtype("fastest") != "float32"
