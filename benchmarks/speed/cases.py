"""What is timed, and what a side must offer for it."""

from collections.abc import Callable
from typing import Any, NamedTuple

MODELS = ("smolvlm", "qwen2vl", "tiny")
BOTH = ("published", "tuned")


class Case(NamedTuple):
    """Each side has a module `part`, whose function `work` takes a `Setup` and the `sizes`."""

    part: str
    work: str
    baselines: tuple[str, ...]
    sizes: dict[str, Any]


CASES = {
    "train_distinct": Case("vlm", "train", BOTH, {"images": 8, "subjects": 1, "keep": False}),
    "train_shared": Case("vlm", "train", BOTH, {"images": 2, "subjects": 16, "keep": True}),
    "decode_1": Case("vlm", "decode", BOTH, {"images": 1, "tokens": 32}),
    "decode_16": Case("vlm", "decode", BOTH, {"images": 16, "tokens": 32}),
    "personas_16": Case("vlm", "personas", BOTH, {"count": 16, "tokens": 24}),
    "vision": Case("vlm", "vision", ("published",), {}),
    "captioner": Case("captions", "train", ("tuned",), {}),
    "scst_reward": Case("captions", "reward", ("published",), {"photos": 16, "texts": 6}),
}

# Whole commands, which are the methods of `Commands`. The long ones run only when asked for.
COMMANDS = ("shell", "folder")
LONG_COMMANDS = (
    *("starter_shell", "first_starter_shell", "starter_folder"),
    *("deper_cpu", "few_shot", "demo"),
)

# Each ratio's case and baseline, and what it should reach on two cores.
RATIOS = {
    "train_distinct": ("train_distinct", "published", 6),
    "train_distinct_tuned": ("train_distinct", "tuned", 1.6),
    "train_shared": ("train_shared", "published", 30),
    "train_tuned": ("train_shared", "tuned", 1.3),
    "decode_1": ("decode_1", "published", 2),
    "decode_16": ("decode_16", "published", 3),
    "personas_16": ("personas_16", "published", 6),
    "vision": ("vision", "published", 0.9),
    "captioner": ("captioner", "tuned", 1),
    "scst_reward": ("scst_reward", "published", 10),
    "shell_openvino": ("shell", "openvino", 1),
    "folder_openvino": ("folder", "openvino", 1.3),
    "folder_openvino_best": ("folder", "openvino_best", 1),
}


def ratios(cases: dict[str, Any]) -> dict[str, float]:
    """A peer's best setting stands against ours, which differs from float32 on some processors."""
    found = {}
    for key, (case, baseline, _) in RATIOS.items():
        if sides := cases.get(case):
            ours = sides.get("ours_best") if baseline.endswith("_best") else None
            found[key] = sides[baseline]["seconds"] / (ours or sides["ours"])["seconds"]
    return found


class Setup(NamedTuple):
    """Without a `study`, trials are generated in `folder`, which also holds any random weights."""

    model: str
    dtype: str
    folder: str
    study: str | None


class Work(NamedTuple):
    """`run` does the work once, waits for the device, and gives its answers by name.

    Attributes:
        given: The arrays from which the baselines do the same work.
        flops: In matrix products. A baseline leaves it None to have PyTorch count them.
        bytes_read: The weights that must come from memory, where that bounds the speed.
        caching: The seconds that were spent once on what `run` finds ready.
    """

    run: Callable[[], dict[str, Any]]
    given: Any = None
    flops: float | None = None
    bytes_read: float = 0
    caching: float = 0
