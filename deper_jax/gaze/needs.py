"""What a gazing-pattern config trains, and what that reads."""

from typing import Any

GRID_READERS = ("nic_att", "adaptive")


def stages(config: Any) -> tuple[str, ...]:
    if config.captioner == "none":
        return ("pointer",)
    return ("pointer",) * (config.gaze == "gp") + ("captioner",) + ("scst",) * config.scst


def sequences(config: Any) -> bool:
    """Whether the regions that each caption names must be found."""
    return config.captioner == "none" or config.gaze not in ("none", "all")


def every_region(config: Any) -> bool:
    return config.captioner != "none" and config.gaze == "all"


def region_encoder(config: Any) -> bool:
    """Whether a pointer network or a VisualLSTM reads the regions' labels and boxes."""
    return sequences(config) or every_region(config)


def regions(config: Any) -> bool:
    return region_encoder(config) or config.captioner == "aoa"


def encoder(config: Any) -> bool:
    """AoA and the pointer network take all from a feature file, where there is one."""
    from_file = config.data.features and config.captioner in ("aoa", "none")
    return bool(config.encoder.name and not from_file)


def feature_file(config: Any) -> bool:
    return bool(config.data.features) and (regions(config) or not encoder(config))


def detector(config: Any) -> bool:
    return regions(config) and config.regions == "detected" and not config.data.features


def fine_tuning(config: Any) -> bool:
    return config.encoder.fine_tune and config.captioner in ("nic", *GRID_READERS)


def true_regions(config: Any) -> bool:
    """Whether a prediction is given the regions that a true caption names."""
    return config.pointer != "gp" if config.captioner == "none" else config.gaze.startswith("gt_")
