"""The whole of DEPER, on a study that is drawn on the spot."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from deper_jax.config import load_config
from deper_jax.data import bucket
from deper_jax.data.study.simulated import VIEWERS, Viewer, draw_study
from deper_jax.data.study.study import Study
from deper_jax.deper.personalizer import Personalizer
from deper_jax.errors import DeperError
from deper_jax.train import train


class Voice(NamedTuple):
    """What a simulated `viewer` said of a scene, and what the model `generated` in their manner."""

    viewer: Viewer
    real: str
    generated: str


def demo(
    workdir: str | os.PathLike[str] = "deper-demo", overrides: Mapping[str, Any] | None = None
) -> tuple[Path, list[Voice]]:
    """Trains on simulated viewers, and returns a new scene with each one's words for it."""
    if bucket.is_remote(workdir):
        raise DeperError(f"{workdir} is not a local folder, which the demo needs.")
    folder = Path(workdir).expanduser().absolute()
    mark = folder / "study" / "simulated.txt"
    if mark.parent.exists() and not mark.exists():
        raise DeperError(f"{mark.parent} exists, and is not the demo's. Take another --workdir.")
    config = load_config("demo", {**(overrides or {}), "data.path": mark.parent})
    mark.parent.mkdir(parents=True, exist_ok=True)
    mark.write_text("`deper demo` drew these scenes, and simulated the viewers.\n")
    draw_study(mark.parent)
    train(config, folder / "run")

    model, study = Personalizer.load(folder / "run"), Study.load(mark.parent)
    scene = next(trial.image for trial in study.trials if trial.split == "test")
    trials = [study.trials_of(viewer.name) for viewer in VIEWERS]
    personas = list(map(model.enroll, trials))
    for viewer, persona in zip(VIEWERS, personas, strict=True):
        persona.save(folder / "personas" / f"{viewer.name}.safetensors")
    real = [next(trial.description for trial in own if trial.image == scene) for own in trials]
    return scene, list(map(Voice, VIEWERS, real, model.describe(scene, personas)[0]))
