"""DEPER and its baselines, behind one interface: train, enrol a person, ask the backbone."""

from deper_jax.deper.methods.base import Method
from deper_jax.deper.methods.deper import DeperMethod
from deper_jax.deper.methods.prompt_tuning import PromptTuning
from deper_jax.deper.methods.prompting import FewShot, ZeroShot

__all__ = ["METHODS", "DeperMethod", "Method"]

METHODS: dict[str, type[Method]] = {
    "deper": DeperMethod,
    "zero_shot": ZeroShot,
    "few_shot": FewShot,
    "prompt_tuning": PromptTuning,
    "lora": DeperMethod,
}
