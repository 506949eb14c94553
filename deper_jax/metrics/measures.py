"""Every tally of one set of rows, and why any is missing."""

import functools
import logging
from collections.abc import Callable, Sequence

import numpy as np

from deper_jax.data.text.nouns import NounFinder
from deper_jax.metrics import bleu, classification, consistency, oss, rouge
from deper_jax.metrics.cider import Cider
from deper_jax.metrics.java import JavaError
from deper_jax.metrics.resampling import Scenes
from deper_jax.metrics.rows import Pair, Row, references_are_shared
from deper_jax.metrics.statistics import Statistics
from deper_jax.metrics.tokens import one_line
from deper_jax.metrics.toolkit import Toolkit

_PAIRS_WORTH_A_NOTE = 20_000

log = logging.getLogger(__name__)


class Measures:
    """CLS costs far more than the rest, so `tallies` adds it to `against_references` on demand."""

    def __init__(self, rows: Sequence[Row], toolkit: Toolkit, *, released: bool) -> None:
        self.rows = rows
        self.scenes = Scenes(rows)
        self.reasons: dict[str, str] = {}
        self._toolkit = toolkit
        self._released = released

        tokens = toolkit.tokenize(
            text for row in rows for text in (row.prediction, *row.references)
        )
        self.tokenizer_fault = toolkit.tokenizer_fault
        self.empty_predictions = sum(not tokens[row.prediction] for row in rows)
        self._tokenized = self._pairs(tokens.__getitem__)
        self._written = self._pairs(one_line)
        # Rounds of one trial are one document, so that their mean is that of each scored alone.
        documents = {row.trial: pair[1] for row, pair in zip(rows, self._tokenized, strict=True)}
        self._cider = Cider(list(documents.values()))
        self._cls_measures: dict[str, classification.Measure] = {
            "bleu4": lambda pairs: bleu.tally(bleu.statistics(pairs)),
            "meteor": toolkit.meteor,
            "rouge_l": rouge.tally,
            # The released code takes CIDEr pair by pair, where no n-gram has any weight.
            "cider": _all_zero if released else self._cider.tally,
        }
        self.against_references = self._overlap() | self._meteor() | self._oss()

    @functools.cached_property
    def tallies(self) -> dict[str, Statistics]:
        return self.against_references | self._cls() | self._consistency() | self._values()

    @property
    def cls_measures(self) -> list[str]:
        """The measures that CLS averages."""
        _ = self.tallies  # METEOR can still drop out while these are computed.
        return list(self._cls_measures)

    def _pairs(self, form: Callable[[str], str]) -> list[Pair]:
        return [(form(row.prediction), tuple(map(form, row.references))) for row in self.rows]

    def _overlap(self) -> dict[str, Statistics]:
        counts = bleu.statistics(self._tokenized)
        tallies = {f"bleu{order}": bleu.tally(counts, order) for order in (1, 2, 3, 4)}
        tallies["rouge_l"] = rouge.tally(self._tokenized)
        if self._cider.is_defined:
            tallies["cider"] = self._cider.tally(self._tokenized)
        else:
            self.reasons["cider"] = "CIDEr needs two or more rows with different references."
        if self.tokenizer_fault:
            self.reasons["tokenizer"] = (
                f"{self.tokenizer_fault}, so an approximation of Stanford's tokenizer was used. "
                "BLEU, ROUGE-L, CIDEr, CLS and human consistency may differ slightly."
            )
        return tallies

    def _meteor(self) -> dict[str, Statistics]:
        try:
            return {"meteor": self._toolkit.meteor(self._tokenized)}
        except JavaError as error:
            self.reasons["meteor"] = f"{error}. METEOR needs a working Java, version 8 or later."
            self._leave_out_of_cls("meteor", error)
            return {}

    def _oss(self) -> dict[str, Statistics]:
        finder = self._toolkit.noun_finder
        if not isinstance(finder, NounFinder):
            self.reasons["oss"] = str(finder)
            return {}
        if not finder.can_read(text for _, references in self._written for text in references):
            self.reasons["oss"] = (
                f"The references are not in the language of {finder.name}. "
                "Name a spaCy pipeline for theirs, as in `deper score --language nl_core_news_sm`."
            )
            return {}
        if not finder.is_english:
            self.reasons["oss"] = "Stems and synonyms are English, so only equal lemmas match."
        return {"oss": oss.tally(self._written, finder)}

    def _cls(self) -> dict[str, Statistics]:
        crossed = sum(len(contest) ** 2 for contest in classification.contests(self.rows))
        if not crossed or references_are_shared(self.rows):
            reason = "CLS needs an image with two or more subjects, each with their own reference."
            self.reasons |= {"cls": reason, "cls_chance": reason}
            return {}
        if crossed >= _PAIRS_WORTH_A_NOTE:
            log.info("Ranking %s pairs of descriptions for CLS", f"{crossed:,}")
        pairs = self._written if self._released else self._tokenized
        hits = []
        for name, measure in list(self._cls_measures.items()):
            try:
                hits.append(classification.hits(self.rows, pairs, measure, released=self._released))
            except JavaError as error:
                self._leave_out_of_cls(name, error)
        return {
            "cls": Statistics.of_mean(np.mean(hits, axis=0)),
            "cls_chance": Statistics.of_mean(classification.chance(self.rows)),
        }

    def _leave_out_of_cls(self, measure: str, error: JavaError) -> None:
        del self._cls_measures[measure]
        self.reasons["cls"] = f"{error}, so CLS averages only {', '.join(self._cls_measures)}."

    def _consistency(self) -> dict[str, Statistics]:
        tally = consistency.tally(self.rows, self._tokenized)
        if tally.statistics.any():
            return {"human_consistency": tally}
        self.reasons["human_consistency"] = "No image has two or more descriptions."
        return {}

    def _values(self) -> dict[str, Statistics]:
        tallies = {}
        for key in sorted({key for row in self.rows for key in row.values}):
            tallies[key] = Statistics.of_mean(row.values.get(key) for row in self.rows)
            if missing := np.isnan(tallies[key].per_row()).sum():
                self.reasons[key] = f"{missing} of {len(self.rows)} rows have no value for it."
        return tallies


def _all_zero(pairs: Sequence[Pair]) -> Statistics:
    return Statistics.of_mean(np.zeros(len(pairs)))
