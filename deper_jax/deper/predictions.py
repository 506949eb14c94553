"""What a method says for held-out trials, under their own personas and under others'."""

import collections
import dataclasses
import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from deper_jax.data.study.trial import Trial
from deper_jax.deper.methods import Method
from deper_jax.models.vlm.generation import Reply, Request
from deper_jax.storage.persona import Persona
from deper_jax.training import hosts

OTHERS = 8
_TRIALS_TOGETHER = 64


@dataclasses.dataclass(frozen=True, kw_only=True)
class Prediction:
    """`swapped` is said under another subject's persona, and `average` under the average one."""

    trial: Trial
    reply: Reply
    nll: float
    own_wins: float | None
    swapped: Reply | None
    average: Reply | None
    average_nll: float | None


def predict(
    method: Method,
    trials: Sequence[Trial],
    groups: Sequence[Mapping[str, Persona]],
    average: Persona | None,
) -> dict[Trial, Prediction]:
    """`groups` hold the personas by subject. A subject is compared only within their group."""
    by_image = collections.defaultdict(list)
    for trial in trials:
        by_image[trial.name].append(trial)

    def describe(share: Sequence[Sequence[Trial]]) -> Iterator[list[dict[str, Any]]]:
        with tqdm(
            desc="describing", total=sum(map(len, share)), unit="trial", mininterval=1
        ) as bar:
            for images in _chunks(share):
                cast = {t: _cast(t, peers, groups, method) for peers in images for t in peers}
                made = {p.trial: _plain(p) for p in _predict(method, cast, average)}
                yield from ([made[trial] for trial in peers] for peers in images)
                bar.update(len(cast))

    images = list(by_image.values())
    results = zip(chain(*images), chain(*hosts.spread(describe, images)), strict=True)
    return {trial: _rebuilt(trial, fields) for trial, fields in results}


def _plain(prediction: Prediction) -> dict[str, Any]:
    """What a host tells the others, who have the trial already."""
    return {name: value for name, value in vars(prediction).items() if name != "trial"}


def _rebuilt(trial: Trial, fields: dict[str, Any]) -> Prediction:
    said = ("reply", "swapped", "average")
    replies: dict[str, Any] = {name: Reply(*fields[name]) for name in said if fields[name]}
    return Prediction(trial=trial, **fields | replies)


def others(trial: Trial, peers: Sequence[Trial], group: Sequence[str], seed: int) -> list[str]:
    """Up to OTHERS seeded subjects of `group`; those with a trial among `peers` come first."""
    shuffler = random.Random(f"{seed}/{trial.subject}/{trial.name}")
    here = sorted({peer.subject for peer in peers}.intersection(group))
    drawn = shuffler.sample(here, len(here))
    drawn += shuffler.sample(sorted(group), min(len(group), OTHERS + 1))
    return [subject for subject in dict.fromkeys(drawn) if subject != trial.subject][:OTHERS]


def _cast(
    trial: Trial, peers: Sequence[Trial], groups: Sequence[Mapping[str, Persona]], method: Method
) -> list[Persona]:
    """The trial's own persona, and then the others'."""
    group = next(group for group in groups if trial.subject in group)
    rivals = others(trial, peers, list(group), method.config.seed) if method.personal else []
    return [group[subject] for subject in (trial.subject, *rivals)]


def _predict(
    method: Method, cast: Mapping[Trial, Sequence[Persona]], average: Persona | None
) -> Iterator[Prediction]:
    extra = [average] if average else []
    wanted: dict[Path, list[Persona]] = collections.defaultdict(list)
    for trial, personas in cast.items():
        wanted[trial.image] += [*personas, *extra]
    requests: dict[tuple[Path, Persona], Request] = {}
    for image, repeated in wanted.items():
        distinct = list(dict.fromkeys(repeated))
        keys = [(image, persona) for persona in distinct]
        requests |= zip(keys, method.requests(image, distinct), strict=True)

    generator, max_tokens = method.generator, method.config.evaluation.max_tokens
    # A swapped description is mostly some other subject's own, and is then made only once.
    spoken = list({(t.image, p): None for t, ps in cast.items() for p in (*ps[:2], *extra)})
    said = dict(
        zip(spoken, generator.generate([requests[k] for k in spoken], max_tokens), strict=True)
    )
    pairs = [(trial, p) for trial, personas in cast.items() for p in (*personas, *extra)]
    losses = generator.losses(
        [requests[trial.image, persona] for trial, persona in pairs],
        [method.inputs.reply(trial) for trial, _ in pairs],
    )
    nll = dict(zip(pairs, losses.tolist(), strict=True))
    for trial, (own, *rivals) in cast.items():
        wins = [nll[trial, rival] > nll[trial, own] for rival in rivals]
        yield Prediction(
            trial=trial,
            reply=said[trial.image, own],
            nll=nll[trial, own],
            own_wins=float(np.mean(wins)) if rivals else None,
            swapped=said[trial.image, rivals[0]] if rivals else None,
            average=said[trial.image, average] if average else None,
            average_nll=nll[trial, average] if average else None,
        )


def _chunks(images: Sequence[Sequence[Trial]]) -> Iterator[list[Sequence[Trial]]]:
    """Whole images, with about _TRIALS_TOGETHER trials between them."""
    chunk: list[Sequence[Trial]] = []
    for trials in images:
        chunk.append(trials)
        if sum(map(len, chunk)) >= _TRIALS_TOGETHER:
            yield chunk
            chunk = []
    if chunk:
        yield chunk
