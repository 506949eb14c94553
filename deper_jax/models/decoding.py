"""Token-by-token generation for any model that can take one step."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from deper_jax.models.traces import returned

State = TypeVar("State")

_AMONG, _VARIETY = 5, 0.7  # The tokens that a candidate samples among, and its temperature.


@returned
class Decoded(NamedTuple):
    """The generated tokens, with whether each row stopped and whether its logits were finite.

    Only the first `length` tokens count; the stop token is not among them.
    """

    tokens: Int[Array, "*batch capacity"]
    length: Int[Array, "*batch"]
    stopped: Bool[Array, "*batch"]
    finite: Bool[Array, "*batch"]
    log_probabilities: Float[Array, "*batch capacity"] | None = None


class Guidance(NamedTuple):
    """How each row begins, and which of several candidates it is.

    Attributes:
        given: The row's first tokens, and -1 for each that is left to the model.
        variant: 0 takes the likeliest tokens. Any other samples among the likeliest few, with noise
            that depends on this number alone. So a row's batch matters only through rounding.
    """

    given: Int[Any, "*batch tokens"]
    variant: Int[Any, "*batch"]

    def varied(self, logits: Float[Array, "*batch vocabulary"], index: Array) -> Array:
        best, tokens = jax.lax.top_k(jax.lax.collapse(logits, 0, -1), _AMONG)
        key = jax.random.fold_in(jax.random.key(0), index)
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, self.variant.ravel())
        noise = jax.vmap(lambda key: jax.random.gumbel(key, (_AMONG,)))(keys)
        place = (best + _VARIETY * noise * (self.variant.reshape(-1, 1) > 0)).argmax(-1)
        return jnp.take_along_axis(tokens, place[:, None], axis=-1).reshape(self.variant.shape)


def decode(
    step: Callable[[State, Array, Array], tuple[Array, State]],
    logits: Float[Array, "*batch vocabulary"],
    state: State,
    *,
    active: Bool[Array, "*batch"],
    stop_ids: Sequence[int],
    capacity: int,
    max_tokens: Array | int,
    temperature: Array | float = 0.0,
    key: Array | None = None,
    guidance: Guidance | None = None,
) -> Decoded:
    """Generates until every active row has stopped or holds `max_tokens` ≤ `capacity` tokens.

    Args:
        step: From (state, the tokens just chosen, their index) to the next logits and state.
        logits: Those of the first token.
        key: Tokens are sampled at `temperature` with one, and chosen greedily without.
        guidance: With it, the result also has each token's log-probability.
    """

    def choose(logits: Array, index: Array, out: Decoded) -> Decoded:
        running = out.finite & ~out.stopped
        finite = out.finite & ~(running & ~(logits < jnp.inf).all(-1))
        if key is not None:
            token = jax.random.categorical(jax.random.fold_in(key, index), logits / temperature)
        else:
            token = logits.argmax(-1) if guidance is None else guidance.varied(logits, index)
        chances = out.log_probabilities
        if guidance is not None and chances is not None:
            given = jnp.take(guidance.given, index, axis=-1, mode="fill", fill_value=-1)
            token = jnp.where(given < 0, token, given)
            chance = jnp.take_along_axis(logits, token[..., None], axis=-1)[..., 0]
            chances = chances.at[..., index].set(chance - jax.nn.logsumexp(logits, axis=-1))
        stopped = out.stopped | jnp.isin(token, jnp.asarray(stop_ids, jnp.int32))
        length = out.length + (finite & ~stopped)
        return Decoded(out.tokens.at[..., index].set(token), length, stopped, finite, chances)

    def unfinished(carry: tuple[Array, State, Decoded]) -> Array:
        index, _, out = carry
        return (index + 1 < max_tokens) & (out.finite & ~out.stopped).any()

    def advance(carry: tuple[Array, State, Decoded]) -> tuple[Array, State, Decoded]:
        index, state, out = carry
        logits, state = step(state, out.tokens[..., index], index)
        return index + 1, state, choose(logits, index + 1, out)

    empty = Decoded(
        tokens=jnp.zeros((*active.shape, capacity), jnp.int32),
        length=jnp.zeros(active.shape, jnp.int32),
        stopped=~active,
        finite=jnp.ones(active.shape, bool),
        log_probabilities=None if guidance is None else jnp.zeros((*active.shape, capacity)),
    )
    first = jnp.int32(0)
    return jax.lax.while_loop(unfinished, advance, (first, state, choose(logits, first, empty)))[2]


def beam_search(
    step: Callable[[State, Array, Array], tuple[Array, State]],
    logits: Float[Array, " vocabulary"],
    state: State,
    *,
    beams: int,
    stop_id: int,
    max_tokens: int,
) -> Decoded:
    """Searches for one example's likeliest sequence, with no allowance for length.

    The arguments are those of `decode`, and `step` takes one hypothesis.
    """
    vocabulary = len(logits)
    only_stop = jnp.where(jnp.arange(vocabulary) == stop_id, 0, -jnp.inf)

    def choose(logits: Array, index: Array, scores: Array, state: State, out: Decoded) -> Any:
        log_probabilities = jnp.where(out.stopped[:, None], only_stop, jax.nn.log_softmax(logits))
        finite = (out.finite & (logits < jnp.inf).all(-1)).all(keepdims=True).repeat(beams)
        scores, best = jax.lax.top_k((scores[:, None] + log_probabilities).ravel(), beams)
        parent, token = jnp.divmod(best, vocabulary)
        state, out = jax.tree.map(lambda x: x[parent], (state, out))
        stopped = token == stop_id
        tokens = out.tokens.at[:, index].set(token)
        return index, scores, state, Decoded(tokens, out.length + ~stopped, stopped, finite)

    def unfinished(carry: Any) -> Array:
        index, _, _, out = carry
        # Scores only fall, so nothing overtakes a leader that has stopped.
        return (index + 1 < max_tokens) & ~out.stopped[0]

    def advance(carry: Any) -> Any:
        index, scores, state, out = carry
        logits, state = jax.vmap(step, (0, 0, None))(state, out.tokens[:, index], index)
        return choose(logits, index + 1, scores, state, out)

    empty = Decoded(
        jnp.zeros(max_tokens, jnp.int32), jnp.int32(0), jnp.array(False), jnp.array(True)
    )
    logits, state, empty = jax.tree.map(
        lambda x: jnp.broadcast_to(x, (beams, *x.shape)), (logits, state, empty)
    )
    scores = jnp.where(jnp.arange(beams) == 0, 0.0, -jnp.inf)
    out = jax.lax.while_loop(
        unfinished, advance, choose(logits, jnp.int32(0), scores, state, empty)
    )
    return jax.tree.map(lambda x: x[0], out[3])
