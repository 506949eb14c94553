"""Image descriptions in one person's own manner.

The names here are the public API. Each is imported when first used, so importing is instant.
"""

import importlib
import sys
import types
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from deper_jax.config import load_config as load_config
    from deper_jax.data.study.study import Study as Study
    from deper_jax.data.study.trial import Trial as Trial
    from deper_jax.deper.personalizer import Personalizer as Personalizer
    from deper_jax.errors import DeperError as DeperError
    from deper_jax.evaluate import evaluate as evaluate
    from deper_jax.gaze.captioner import Captioner as Captioner
    from deper_jax.score import score as score
    from deper_jax.storage.persona import Persona as Persona
    from deper_jax.train import train as train

_MODULES = {
    "Captioner": "gaze.captioner",
    "DeperError": "errors",
    "Persona": "storage.persona",
    "Personalizer": "deper.personalizer",
    "Study": "data.study.study",
    "Trial": "data.study.trial",
    "evaluate": "evaluate",
    "load_config": "config",
    "score": "score",
    "train": "train",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


class _Package(types.ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        # Importing train.py would otherwise put that module in the place of the function `train`.
        if not (name in _MODULES and isinstance(value, types.ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
