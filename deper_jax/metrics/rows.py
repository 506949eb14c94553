"""The rows that are scored, each a prediction with its references."""

import dataclasses
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from deper_jax.errors import DeperError, first_few

# A prediction and the references that it is scored against.
Pair = tuple[str, tuple[str, ...]]
# An image and a subject.
Id = tuple[str, str | None]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Row:
    """One prediction for one image.

    `scene` groups near-identical images, which are resampled together. `values` are numbers that
    the model gave for this row, such as `nll`; their means are reported beside the scores,
    leaving out None and NaN.
    """

    image: str
    prediction: str
    references: tuple[str, ...]
    subject: str | None = None
    scene: str | None = None
    values: Mapping[str, float | None] = dataclasses.field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if not isinstance(self.references, tuple) or not self.references:
            raise ValueError(f"The references of {self.image} must be a tuple of one or more.")

    @property
    def trial(self) -> tuple[str, str, tuple[str, ...]]:
        """What two systems' rows must share to be paired."""
        return self.image, self.subject or "", tuple(sorted(self.references))


def references_are_shared(rows: Sequence[Row]) -> bool:
    """Whether references belong to images, as COCO's do, and not to each image's subjects."""
    return len({row.image for row in rows}) == len({(row.image, row.trial[2]) for row in rows})


def check_paired(first: Sequence[Row], second: Sequence[Row]) -> None:
    """Refuses two systems' rows unless they are of the same trials."""
    a, b = (Counter(row.trial for row in rows) for rows in (first, second))
    if odd := {trial[:2] for trial in (a - b) + (b - a)}:
        raise DeperError(
            "A paired test needs the same images, subjects, references and number of rounds on "
            f"both sides. They differ for {list_ids(odd)}."
        )


def list_ids(ids: Collection[Id], most: int = 10) -> str:
    """Names the first few of these images and subjects, for a message."""
    names = sorted(f"{image} ({subject})" if subject else image for image, subject in ids)
    return first_few(names, most)
