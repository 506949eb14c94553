"""What the training loop needs to know of an objective."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from jaxtyping import Array, Float


@dataclasses.dataclass(frozen=True, kw_only=True)
class Schedule:
    """`steps` counts updates, each of `accumulate` batches.

    The rate rises over `warmup` steps, and then falls along a cosine to `final_rate` of its peak.
    It is also multiplied by `decay` every `decay_every` steps, and halved after every `plateau`
    validations without a new best. Gradients are clipped to the norm `clip`, or else each value
    to `clip_value`.
    """

    name: str
    steps: int
    validate_every: int
    accumulate: int = 1
    warmup: int = 0
    final_rate: float = 1.0
    decay: float = 1.0
    decay_every: int = 1
    plateau: int = 0
    momentum: float = 0.9
    weight_decay: float = 0.0
    clip: float = 1.0
    clip_value: float = 0.0


class Outcome(NamedTuple):
    """`terms` are logged beside `loss`. All are means over so many `examples`."""

    loss: Float[Array, ""]
    terms: dict[str, Float[Array, ""]]
    examples: Array
    carry: Any


class Stage(Protocol):
    """A batch is a tree of arrays whose first axis may be split over devices.

    With `hosts.part`, each host reads only its own rows of a batch. Where their other axes differ
    in length, they are padded with zeros, which the loss must then take for padding.

    Attributes:
        rates: The learning rate for the weights under each name. All others stay as they are.
        frozen: A tree of arrays that the loss reads, and that is never saved.
        carry: The first value of what one step hands to the next, such as a memory bank.
        monitor: The validation term by whose lowest value the weights are chosen, or by whose
            highest if a minus sign comes first.
        batches_per_epoch: How many batches make one pass over the training data.
        multiple: Set from the mesh. A task that can pads its batches to a multiple of so many
            rows. Any other batch is replicated.
    """

    rates: Mapping[str, float]
    frozen: Any
    carry: Any
    monitor: str
    batches_per_epoch: float
    multiple: int

    def batch(self, index: int, rows: Sequence[Any]) -> Any:
        """Gathers from the dataset's `rows`. The result depends on the seed and `index` alone."""

    def validation(self) -> Iterator[Any]:
        """The same batches each time, and none where there is no validation data."""

    def loss(self, model: Any, carry: Any, frozen: Any, batch: Any, key: Array | None) -> Outcome:
        """`key` is None in validation."""
