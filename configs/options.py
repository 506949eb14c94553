"""What may follow a config's name: `coco_ln:local,method=lora,ablation=no_film`."""

from collections.abc import Iterator, Sequence

from ml_collections import ConfigDict

from deper_jax.errors import DeperError, unknown

ABLATIONS: dict[str, dict[str, object]] = {
    "text_only": {"model.attention": False},
    "no_duration_order": {"model.duration_and_order": False},
    "no_reconstruction": {"model.reconstruction": False},
    "no_dual_context": {"model.dual_context": False},
    "no_z_traj": {"model.z_traj": False},
    "no_contrastive": {"loss.contrastive": 0.0},
    "no_film": {"model.film": False},
    "16_tokens": {"model.subject_tokens": 16},
    "offset_cut": {"data.drop": 0.1, "data.offset": 0.02},
}


def apply_options(config: ConfigDict, options: str) -> ConfigDict:
    for name, value in each_option(options):
        if name == "method":
            config.method = value
        elif name == "ablation":
            if value not in ABLATIONS:
                raise unknown("ablation", value, ABLATIONS)
            config.update_from_flattened_dict(ABLATIONS[value])
        elif name == "local":
            if switch(name, value):
                shrink(config)
                config.evaluation.max_trials = 500
        else:
            raise unknown_option(name, ("method", "ablation", "local"))
    return config


def each_option(options: str) -> Iterator[tuple[str, str]]:
    for option in filter(None, options.split(",")):
        name, _, value = option.partition("=")
        yield name.strip(), value.strip()


def switch(name: str, value: str) -> bool:
    if value.lower() not in ("", "true", "false"):
        raise DeperError(f"The option {name} takes no value, but got {value!r}.")
    return value.lower() != "false"


def unknown_option(name: str, known: Sequence[str]) -> DeperError:
    error = unknown("config option", name, known)
    return DeperError(f"{error} To set one field, pass --config.FIELD=VALUE.")


def shrink(config: ConfigDict) -> None:
    """Small open models and short stages, for a laptop. The prompts' words and splits stay."""
    config.backbone.update(name="HuggingFaceTB/SmolVLM-256M-Instruct", max_pixels=512**2)
    config.encoder.update(name="facebook/dinov2-small", size=224)
    config.model.update(width=128, ffn_width=128, decoder_layers=2, dropout=0.0)
    config.model.max_words = min(config.model.max_words, 64)
    config.evaluation.max_tokens = min(config.evaluation.max_tokens, 96)
    config.loss.bank = 512
    config.prompt.few_shot_turns = True
    stages = config.stages
    if stages.encoder.min_steps:  # It is a laptop's config already, whose stages follow the study.
        return
    for stage in stages.values():
        stage.update(warmup=10, final_rate=0.1, validation_batches=8)
    stages.encoder.update(steps=200, batch=32, rate=1e-3, validate_every=25)
    stages.adapter.update(steps=300, batch=12, per_image=12, validate_every=50)
    stages.adapter.update(rate=2e-3, extractor_rate=3e-4)
    stages.tokens.update(steps=300, batch=12, per_image=12, rate=2e-2, validate_every=50)
