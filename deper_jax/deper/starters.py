"""Opens the starter model that made a persona, which need not be the newest."""

from deper_jax.deper.trained import TrainedModel
from deper_jax.errors import DeperError
from deper_jax.storage.persona import Persona
from deper_jax.storage.run import Run
from deper_jax.storage.starters import starter_folder


def starter_of(persona: Persona) -> Run:
    """Opens the run of the starter model that made `persona`.

    It refuses the persona of any other model, without loading a backbone.
    """
    run = Run.open(starter_folder(persona.model_id))
    if not run.has_model(persona.model_id):
        newer = persona.model_name.startswith("starter-")
        raise DeperError(
            f"The persona was made by the model {persona.model_name} ({persona.model_id}), which "
            "is not a starter model of this release. Pass --model with that run's folder (in "
            f"Python, give it to Personalizer.load){', or update deper-jax' * newer}."
        )
    return run


def load_beside(run: Run, model_id: str, loaded: TrainedModel) -> TrainedModel:
    """Loads the run's model of this id, sharing the frozen models of `loaded` if they match."""
    same = all(
        run.fields[part] == loaded.run.fields[part]
        and run.record["digests"].get(part) == loaded.run.record["digests"].get(part)
        for part in ("backbone", "encoder")
    )
    return TrainedModel.of(run, run.model(model_id), loaded.method.inputs.frozen if same else None)
