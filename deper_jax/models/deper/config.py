"""DEPER's sizes, and a switch for each part that the paper ablates."""

import dataclasses


@dataclasses.dataclass(frozen=True, kw_only=True)
class DeperConfig:
    """DEPER's hyperparameters, which come from a config's `model` section."""

    width: int = 384
    heads: int = 4
    ffn_width: int = 384
    encoder_layers: int = 2
    decoder_layers: int = 4
    dropout: float = 0.1
    max_words: int = 256
    max_boxes: int = 30
    subject_tokens: int = 1

    attention: bool = True
    duration_and_order: bool = True
    dual_context: bool = True
    reconstruction: bool = True
    z_traj: bool = True
    film: bool = True
