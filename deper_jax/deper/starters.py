"""Opens the starter model that made a persona, which need not be the newest."""

from deper_jax.config import config_of
from deper_jax.deper.inputs import TrialInputs
from deper_jax.deper.trained import TrainedModel
from deper_jax.errors import DeperError
from deper_jax.storage.persona import Persona
from deper_jax.storage.run import Run
from deper_jax.storage.starters import starter_folder


def starter_of(persona: Persona) -> Run:
    """Refuses the persona of any other model, without loading a backbone."""
    run = Run.open(starter_folder(persona.model_id))
    if run.trained().model_id != persona.model_id:
        newer = persona.model_name.startswith("starter-")
        raise DeperError(
            f"The persona was made by the model {persona.model_name} ({persona.model_id}), which "
            "is not a starter model of this release. Pass --model with that run's folder (in "
            f"Python, give it to Personalizer.load){', or update deper-jax' * newer}."
        )
    return run


def load_beside(run: Run, loaded: TrainedModel) -> TrainedModel:
    """Shares the frozen models of `loaded`, where they are the same."""
    if any(
        run.config[part] != loaded.run.config[part]
        or run.record["digests"][part] != loaded.run.record["digests"][part]
        for part in ("backbone", "encoder")
    ):
        return TrainedModel.of(run)
    return TrainedModel.of(run, TrialInputs(config_of(run.config), loaded.method.inputs.frozen))
