"""What a reader must know about the trials that were scored, before trusting any figure."""

from collections.abc import Iterator, Mapping
from typing import Any


def caveats(settings: Mapping[str, Any]) -> Iterator[str]:
    """The notes that follow from the `settings` of a metrics.json, whether flattened or not."""
    if (split := settings.get("split", "test")) != "test":
        yield (
            f"These scores are from the {split} split. It had a part in training or in choosing "
            "the weights, so they may flatter the model."
        )
    if count := settings.get("trained_on"):
        # Results stored by 0.3.0 or earlier name no weights, and they include such trials.
        yield (
            f"The scores leave out {count} of the {split} trials, since the run trained on them."
            if any(name.startswith("weights") for name in settings)
            else f"The model was trained on {count} of the scored trials, which flatters it."
        )
    if count := settings.get("left_out"):
        yield (
            f"The scores leave out {count} of the {split} trials, for want of a persona or "
            "because of evaluation.max_trials."
        )
