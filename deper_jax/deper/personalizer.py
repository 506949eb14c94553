"""A trained run at work: it enrols people, and describes images in their manner."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self, overload

from deper_jax.data.images import ImageError, Picture, as_pictures
from deper_jax.data.study.examples import check_examples
from deper_jax.data.study.trial import Trial
from deper_jax.data.text.description import Description, check_max_chars
from deper_jax.deper.enrolment import divide
from deper_jax.deper.persona_check import PersonaCheck, check_persona
from deper_jax.deper.starters import load_beside, starter_of
from deper_jax.deper.trained import TrainedModel
from deper_jax.deper.writer import Writer
from deper_jax.errors import DeperError
from deper_jax.models.vlm.describing import BatchDecoder, Decoding, describe_in_batches
from deper_jax.storage.persona import Persona
from deper_jax.storage.run import Run
from deper_jax.storage.starters import starter_folder

log = logging.getLogger(__name__)

_USUAL_TOKENS = 128


class Personalizer:
    """Enrols people and describes images with one trained model. `Personalizer.load` makes one.

    Example:
        model = Personalizer.load()
        me = model.enroll([Trial(image="dog.jpg", description="wet dog, very pleased")])
        print(model.describe("kitchen.jpg", me)[0])
    """

    def __init__(self, model: TrainedModel, *, _any_starter: bool = False) -> None:
        self._model, self._any_starter = model, _any_starter
        self._by_id = {model.average.model_id: model}

    @classmethod
    def load(
        cls, run: str | os.PathLike[str] | Run | None = None, *, personas: Sequence[Persona] = ()
    ) -> Self:
        """Opens a run, an exported model in a folder or on the hub, or else the starter model.

        Without a run it opens the newest starter, or the one that made the first of `personas`.
        It also describes with the personas of every other starter. Any of `personas` that it
        cannot describe with is refused now.
        """
        if run is None:
            starters = [starter_of(persona) for persona in personas] or [Run.open(starter_folder())]
            loaded = cls(TrainedModel.of(starters[0]), _any_starter=True)
        else:
            loaded = cls(TrainedModel.of(Run.find(run)))
        for persona in personas:
            loaded._maker(persona)
        return loaded

    def enroll(self, trials: Iterable[Trial], *, refine: bool = False) -> Persona:
        """The persona of the one person who made `trials`.

        It comes from up to `k_seen` training or unsplit trials, or else from the first `k_support`
        support trials. Trials of the run's own study keep the split that they had in the run.
        `refine` adds a few gradient steps on them.
        """
        given = list(trials) if isinstance(trials, Iterable) else [trials]
        method = self._model.method
        check_examples(given)
        enrolment = divide(self._model.run, given)
        if enrolment.uses_test_trials:
            log.warning("Only val and test trials are given, so the persona must not be scored.")
        log.info("Enrolling from %d of %d trials.", len(enrolment.chosen), len(given))
        method.inputs.count_cuts(enrolment.chosen, method.limits)
        return self._model.persona(enrolment.chosen, seen=enrolment.seen, refine=refine)

    @overload
    def describe(
        self,
        images: Iterable[Picture] | Picture,
        persona: Persona | None = None,
        *,
        max_tokens: int | None = None,
        max_chars: int | None = None,
        temperature: float = 0.0,
        seed: int = 0,
    ) -> list[Description]: ...

    @overload
    def describe(
        self,
        images: Iterable[Picture] | Picture,
        persona: Sequence[Persona | None],
        *,
        max_tokens: int | None = None,
        max_chars: int | None = None,
        temperature: float = 0.0,
        seed: int = 0,
    ) -> list[list[Description]]: ...

    def describe(
        self,
        images: Iterable[Picture] | Picture,
        persona: Persona | Sequence[Persona | None] | None = None,
        *,
        max_tokens: int | None = None,
        max_chars: int | None = None,
        temperature: float = 0.0,
        seed: int = 0,
    ) -> list[Description] | list[list[Description]]:
        """A description for each file or PIL image, in the average manner if no persona is given.

        With a list of personas, each image gets a list with a description for each of them. A
        description ends before it repeats itself. One that runs into a limit is cut back to a
        sentence, clause or word, and its `truncated` is true. By default the limit is the run's.
        Decoding is greedy at temperature 0.
        """
        several = isinstance(persona, Sequence) and not isinstance(persona, str | bytes)
        personas: Any = persona if several else [persona]
        limits: Any = {"max_tokens": max_tokens, "max_chars": max_chars}
        rows = []
        for row in self.describe_each(
            images, personas, **limits, temperature=temperature, seed=seed
        ):
            if isinstance(row, ImageError):
                raise row
            rows.append(row)
        return rows if several else [only for (only,) in rows]

    def describe_each(
        self,
        images: Iterable[Picture] | Picture,
        personas: Sequence[Persona | None] = (None,),
        *,
        max_tokens: int | None = None,
        max_chars: int | None = None,
        temperature: float = 0.0,
        seed: int = 0,
    ) -> Iterator[list[Description] | ImageError]:
        """As `describe`, but it yields each image's descriptions as soon as they are made.

        For an image that cannot be read it yields the error, a `DeperError`, and goes on.
        """
        decoder_of = self._decoders(max_tokens, max_chars, temperature, seed)
        voices = self._voices(personas)
        for voice in voices:  # A wrong persona or limit is refused now, and not at the first image.
            decoder_of(voice)
        asked = ((picture, voices) for picture in as_pictures(images))
        return describe_in_batches(asked, decoder_of, remember=True)

    def describe_pairs(
        self,
        pairs: Iterable[tuple[Picture, Sequence[Persona | None]]],
        *,
        max_tokens: int | None = None,
        max_chars: int | None = None,
        temperature: float = 0.0,
        seed: int = 0,
    ) -> Iterator[list[Description] | ImageError]:
        """As `describe_each`, but every image comes with the personas that it is wanted in.

        It keeps nothing of an image once that is described, so it suits any number of them.
        """
        decoder_of = self._decoders(max_tokens, max_chars, temperature, seed)
        asked = ((picture, self._voices(personas)) for picture, personas in pairs)
        return describe_in_batches(asked, decoder_of)

    def warm_up(self, personas: Sequence[Persona | None], *, max_chars: int | None = None) -> None:
        """Compiles now what greedy batches of any size need, so that no later caller waits."""
        decoder_of = self._decoders(None, max_chars, 0.0, 0)
        for decoder, voice in {decoder_of(v): v for v in self._voices(personas)}.items():
            decoder.warm_up(voice)

    def check(
        self, persona: Persona, trials: Sequence[Trial], *, refined: bool = False
    ) -> PersonaCheck:
        """Whether a persona that was enrolled from `trials` fits better than the average one."""
        return check_persona(self._maker(persona), persona, trials, refined=refined)

    def _voices(self, personas: Sequence[Persona | None]) -> list[Persona]:
        if not personas:
            raise DeperError("The list of personas is empty. Give None for the average manner.")
        return [self._model.average if persona is None else persona for persona in personas]

    def _decoders(
        self, max_tokens: int | None, max_chars: int | None, temperature: float, seed: int
    ) -> Callable[[Persona], BatchDecoder[Persona]]:
        """What finds a persona's decoder. The personas of one model share theirs."""
        check_max_chars(max_chars)
        decoders: dict[str, BatchDecoder[Persona]] = {}

        def decoder_of(persona: Persona) -> BatchDecoder[Persona]:
            method = self._maker(persona).method
            if persona.model_id not in decoders:
                own = method.config.evaluation.max_tokens
                limit = own if max_tokens is None else max_tokens
                decoding = Decoding(limit, max_chars, temperature, seed)
                decoders[persona.model_id] = BatchDecoder(
                    Writer(method, decoding), method.generator, decoding, max(own, _USUAL_TOKENS)
                )
            return decoders[persona.model_id]

        return decoder_of

    def _maker(self, persona: Persona) -> TrainedModel:
        """The model that made the persona, and that alone can use it."""
        if not isinstance(persona, Persona):
            raise DeperError("The persona must be a Persona. Open a file with Persona.load.")
        if persona.model_id not in self._by_id:
            run, own = self._model.run, self._model.average
            if self._any_starter:
                run = starter_of(persona)
            elif not run.has_model(persona.model_id):
                raise DeperError(
                    f"The persona was made by the model {persona.model_name} ({persona.model_id}), "
                    f"and this is {own.model_name} ({own.model_id}). "
                    "Enrol the person again with it."
                )
            self._by_id[persona.model_id] = load_beside(run, persona.model_id, self._model)
        model = self._by_id[persona.model_id]
        if persona.embedding.shape != model.average.embedding.shape:
            raise DeperError("The persona is damaged: its embedding has the wrong shape.")
        return model
