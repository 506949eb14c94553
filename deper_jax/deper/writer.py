"""Turns a picture and a persona into what is asked of the backbone, and its replies into a text."""

import dataclasses
import functools
from collections.abc import Sequence

from deper_jax.data.images import Picture, open_image
from deper_jax.data.text.wording import TextFrame, Wording
from deper_jax.deper.candidates import Candidate, best_of
from deper_jax.deper.graphics import describe_graphic
from deper_jax.deper.methods import DeperMethod, Method
from deper_jax.deper.witness import Witness
from deper_jax.models.vlm.describing import Decoding, WorkOrder
from deper_jax.models.vlm.generation import Reply, Request, TextGenerator
from deper_jax.storage.persona import Persona

# For the average of made-up voices, which is no one's manner, and for graphics.
_PLAIN = Wording((TextFrame(opening="", article="a", closing=".", case="sentence", words=12),))


@dataclasses.dataclass(frozen=True)
class Writer:
    """Describes as a run's `describing` fields say. The baselines describe as they are scored."""

    method: Method
    decoding: Decoding

    def __call__(self, picture: Picture, personas: Sequence[Persona]) -> list[WorkOrder]:
        method = self.method
        if not isinstance(method, DeperMethod):
            return list(map(WorkOrder.of, method.requests(picture, personas)))
        settings, tokens = method.config.describing, method.inputs.frozen.image_tokens(picture)
        neutral = _PLAIN if method.config.data.manner_only else None
        wordings = [each.wording or neutral if settings.wording else None for each in personas]
        if settings.graphics:
            untuned = TextGenerator(method.backbone)
            if phrases := describe_graphic(untuned, open_image(picture), tokens):
                return [WorkOrder.done(self._framed(phrases, each or _PLAIN)) for each in wordings]
        order = functools.partial(self._order, Witness(method.backbone, tokens))
        return list(map(order, method.requests(tokens, personas), wordings))

    def _order(self, witness: Witness, request: Request, wording: Wording | None) -> WorkOrder:
        count = 1 if self.decoding.temperature else self.method.config.describing.candidates
        if count == 1 and wording is None:
            return WorkOrder.of(request)
        usual: Sequence[TextFrame | None] = wording.usual() if wording else [None]
        frames = [usual[variant % len(usual)] for variant in range(count)]
        encode = self.method.backbone.chat.encode_start
        requests = [
            request._replace(variant=n, given=tuple(encode(f.start)) if f and f.start else ())
            for n, f in enumerate(frames)
        ]
        return WorkOrder(
            requests, functools.partial(self._finish, witness, requests, frames, wording)
        )

    def _finish(
        self,
        witness: Witness,
        requests: Sequence[Request],
        frames: Sequence[TextFrame | None],
        wording: Wording | None,
        replies: Sequence[Reply],
    ) -> Reply:
        own = [  # The tokens that it was given are not the model's choice.
            reply._replace(log_probabilities=reply.log_probabilities[len(request.given) :])
            for request, reply in zip(requests, replies, strict=True)
        ]
        candidates = list(map(Candidate, own, frames))
        best = best_of(candidates, wording, self.decoding.max_chars, witness.chance_of)
        return best.reply._replace(text=best.text)

    def _framed(self, phrases: Sequence[str], wording: Wording) -> str:
        """The first phrase that fits. Its "a" gives way to the person's article or praise."""
        frame, limit = wording.usual()[0], self.decoding.max_chars
        texts = [frame.around(f"{frame.article} {p.removeprefix('a ')}".lstrip()) for p in phrases]
        return next((text for text in texts if limit is None or len(text) <= limit), texts[-1])
