"""The trained models inside the package. None is ever changed or removed, only followed."""

from pathlib import Path

from deper_jax.errors import DeperError
from deper_jax.storage.run import Run

FOLDER = Path(__file__).parents[1] / "starters"


def starter_folder(model_id: str | None = None) -> Path:
    """The starter that made a persona of this `model_id`, or else the newest."""
    newest_first = sorted(FOLDER.glob("starter-*"), key=_version, reverse=True)
    if not newest_first:
        raise DeperError(
            "This release has no starter model. Pass --model with a folder that `deper train` or "
            "`deper demo` wrote (in Python, give it to Personalizer.load)."
        )
    made_it = (each for each in newest_first if Run.open(each).has_model(model_id or ""))
    return next(made_it, newest_first[0]) if model_id else newest_first[0]


def _version(folder: Path) -> int:
    return int(folder.name.removeprefix("starter-"))
