"""The causal language model of SmolVLM (a Llama), of Qwen2-VL and of Qwen3-VL.

Arrays have two batch axes, images × sequences, so that all the sequences on one image can
attend to a single copy of its keys and values.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.sharding import Mesh
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from deper_jax.errors import DeperError
from deper_jax.models.hub import Pretrained
from deper_jax.models.linear import Linear, fits_kernel
from deper_jax.models.sharding import by_rows, gathered, row_shards, shardings
from deper_jax.models.stack import scan, stack, views
from deper_jax.models.vlm.block_attention import KeyValues, attend_to_blocks
from deper_jax.models.vlm.likelihood import logits_of
from deper_jax.models.weights import Model, has_tensor, load_weights

_NAMES = {
    "embedding": "embed_tokens",
    "layers.attention_norm": "layers.{}.input_layernorm",
    "layers.query": "layers.{}.self_attn.q_proj",
    "layers.key": "layers.{}.self_attn.k_proj",
    "layers.value": "layers.{}.self_attn.v_proj",
    "layers.query_norm": "layers.{}.self_attn.q_norm",
    "layers.key_norm": "layers.{}.self_attn.k_norm",
    "layers.output": "layers.{}.self_attn.o_proj",
    "layers.mlp_norm": "layers.{}.post_attention_layernorm",
    "layers.gate": "layers.{}.mlp.gate_proj",
    "layers.up": "layers.{}.mlp.up_proj",
    "layers.down": "layers.{}.mlp.down_proj",
    "norm": "norm",
}
# Past this many bytes of activations on a device, the backward pass computes each layer again.
_ACTIVATIONS = 2**31


@dataclasses.dataclass(frozen=True)
class DecoderConfig:
    """The language model's sizes.

    Attributes:
        rope_sections: How many frequencies follow a token's time, its row and its column.
        rope_interleaved: Whether those three take turns, and do not come one after the other.
        qk_norm: Whether each head's query and key are normalised.
        deepstack: After how many of the first layers further features of an image are added.
    """

    vocabulary: int
    width: int
    mlp_width: int
    layers: int
    heads: int
    kv_heads: int
    head_width: int
    norm_eps: float
    rope_theta: float
    rope_sections: tuple[int, ...]
    qkv_bias: bool
    tied: bool
    rope_interleaved: bool = False
    qk_norm: bool = False
    deepstack: int = 0

    @property
    def feature_width(self) -> int:
        """The width of an image token's features: its embedding, and then DeepStack's."""
        return (1 + self.deepstack) * self.width

    @property
    def rope_axes(self) -> Int[np.ndarray, " half_head"]:
        """For each frequency, whether it follows the time (0), the row (1) or the column (2)."""
        if not self.rope_interleaved:
            return np.repeat(np.arange(3), self.rope_sections)
        turn, axis = np.divmod(np.arange(self.head_width // 2), 3)
        return np.where(turn < np.take(self.rope_sections, axis), axis, 0)

    @classmethod
    def of(cls, config: Any, *, qkv_bias: bool) -> "DecoderConfig":
        """Reads a vision-language model's `transformers` config."""
        text, rope = config.text_config, config.text_config.rope_parameters
        if rope["rope_type"] not in ("default", "mrope") or text.hidden_act != "silu":
            raise DeperError(
                f"The backbone has {rope['rope_type']} RoPE and {text.hidden_act} activations; "
                "only unscaled RoPE with SiLU is implemented."
            )
        head_width = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
        return cls(
            vocabulary=text.vocab_size,
            width=text.hidden_size,
            mlp_width=text.intermediate_size,
            layers=text.num_hidden_layers,
            heads=text.num_attention_heads,
            kv_heads=text.num_key_value_heads,
            head_width=head_width,
            norm_eps=text.rms_norm_eps,
            rope_theta=rope["rope_theta"],
            rope_sections=tuple(rope.get("mrope_section", (head_width // 2, 0, 0))),
            qkv_bias=qkv_bias,
            tied=config.tie_word_embeddings,
        )


class Context(NamedTuple):
    """Earlier tokens, of which the new ones see those under `mask`."""

    cache: KeyValues
    mask: Bool[Array, "#images #sequences #new tokens"]


class Folding(NamedTuple):
    """Folds one row of many sequences into a row for each, which only attention needs.

    `places` are where the folded tokens lie in the one row, and `sources` the reverse.
    """

    places: Int[Array, "images sequences longest"]
    sources: Int[Array, " tokens"]

    def fold(self, x: Float[Array, "1 1 tokens *rest"]) -> Array:
        return x[0, 0][self.places]

    def unfold(self, x: Float[Array, "images sequences longest width"]) -> Array:
        return jax.lax.collapse(x, 0, 3)[self.sources][None, None]


class Embedding(nnx.Module):
    """An embedding table that keeps the dtype of its loaded weights, unlike `nnx.Embed`."""

    def __init__(self, config: DecoderConfig) -> None:
        self.embedding = nnx.Param(jnp.zeros((config.vocabulary, config.width)))

    def __call__(self, ids: Int[Any, "*batch"]) -> Float[Array, "*batch width"]:
        return jnp.take(self.embedding[...], ids, axis=0)


class Layer(nnx.Module):
    """A pre-norm transformer layer with grouped-query attention, RoPE and a SwiGLU network."""

    def __init__(self, config: DecoderConfig, rngs: nnx.Rngs) -> None:
        self.config = config
        linear = functools.partial(Linear, use_bias=False)
        width, kv_width = config.width, config.kv_heads * config.head_width
        self.attention_norm = nnx.RMSNorm(width, epsilon=config.norm_eps, rngs=rngs)
        self.query = linear(width, config.heads * config.head_width, use_bias=config.qkv_bias)
        self.key = linear(width, kv_width, use_bias=config.qkv_bias)
        self.value = linear(width, kv_width, use_bias=config.qkv_bias)
        head_norm = functools.partial(nnx.RMSNorm, config.head_width, epsilon=config.norm_eps)
        self.query_norm = head_norm(rngs=rngs) if config.qk_norm else None
        self.key_norm = head_norm(rngs=rngs) if config.qk_norm else None
        self.output = linear(config.heads * config.head_width, width)
        self.mlp_norm = nnx.RMSNorm(width, epsilon=config.norm_eps, rngs=rngs)
        self.gate = linear(width, config.mlp_width)
        self.up = linear(width, config.mlp_width)
        self.down = linear(config.mlp_width, width)

    def __call__(
        self,
        x: Float[Array, "images sequences tokens width"],
        angles: Float[Array, "images sequences tokens half_head"],
        earlier: Sequence[KeyValues],
        masks: Sequence[Array | None],
        folding: Folding | None = None,
        live: Bool[Array, "images sequences #tokens"] | None = None,
    ) -> tuple[Float[Array, "images sequences tokens width"], KeyValues]:
        h = only(live, self.attention_norm(x))
        q, k, v = (
            y.reshape(*x.shape[:-1], -1, self.config.head_width)
            for y in (self.query(h), self.key(h), self.value(h))
        )
        if self.query_norm is not None and self.key_norm is not None:
            q, k = self.query_norm(q), self.key_norm(k)
        q, k = rotate(q, angles), rotate(k, angles)
        if folding:
            q, k, v = map(folding.fold, (q, k, v))
        own = KeyValues(k.swapaxes(2, 3), v.swapaxes(2, 3))
        mixed = attend_to_blocks(q, [*earlier, own], masks)
        x = by_rows(x + self.output(only(live, folding.unfold(mixed) if folding else mixed)))
        h = only(live, self.mlp_norm(x))
        return by_rows(x + self.down(jax.nn.silu(self.gate(h)) * self.up(h))), own


class Decoder(nnx.Module):
    """A backbone's language model, which maps embeddings to hidden states.

    `remat`, one of `sharding.REMAT`, says when the backward pass computes each layer again.
    """

    def __init__(self, config: DecoderConfig, rngs: nnx.Rngs) -> None:
        self.config, self.head_width, self.remat = config, config.head_width, "auto"
        self.embedding = Embedding(config)
        self.layers = stack(functools.partial(Layer, config), config.layers, rngs)
        self.norm = nnx.RMSNorm(config.width, epsilon=config.norm_eps, rngs=rngs)
        sizes = config.width, config.vocabulary
        self.head = None if config.tied else Linear(*sizes, use_bias=False)

    def __call__(
        self,
        x: Float[Array, "images sequences tokens width"],
        positions: Int[Array, "#images #sequences tokens #3"],
        mask: Bool[Array, "#images #sequences tokens tokens"] | None = None,
        contexts: Sequence[Context] = (),
        apart: Sequence[Layer] | None = None,
        shifts: Float[Array, "layers images sequences #tokens width"] | None = None,
        deepstack: Float[Array, "levels images sequences tokens width"] | None = None,
        folding: Folding | None = None,
        live: Bool[Array, "images sequences #tokens"] | None = None,
    ) -> tuple[Float[Array, "images sequences tokens width"], KeyValues]:
        """The final hidden states of embeddings `x`, and their keys and values in every layer.

        The default `mask` is causal. With `apart`, from `unstacked`, the layers are not scanned.
        `shifts` steer each layer's input. `deepstack` is added to the first layers' outputs.
        Tokens that are not `live`, such as padding, are zero in every product and in the result.
        """
        angles = self.angles(positions)
        masks = [*(context.mask for context in contexts), mask]

        def run(x: Array, layer: Layer, given: tuple[Any, ...]) -> tuple[Array, KeyValues]:
            earlier, shift, index = given
            if shift is not None:
                x = _shifted(x, shift)
            x, own = gathered(layer, self.head_width)(x, angles, earlier, masks, folding, live)
            if deepstack is not None:
                level = jnp.take(deepstack, index, axis=0, mode="clip").astype(x.dtype)
                x = by_rows(x + jnp.where(index < len(deepstack), level, 0))
            return x, own

        x = by_rows(x)
        tokens = x.size // self.config.width // row_shards(x)
        kept = self.config.layers * (2 * self.config.mlp_width + 4 * self.config.width)
        large = tokens * x.dtype.itemsize * kept > _ACTIVATIONS
        again = self.remat == "always" or (self.remat == "auto" and large)
        # Even otherwise only products are kept. The rest is quicker to compute again.
        run = jax.checkpoint(run, prevent_cse=False, policy=None if again else _is_product)
        caches = [context.cache for context in contexts]
        indices = None if deepstack is None else jnp.arange(self.config.layers)
        x, cache = scan(run, x, self.layers, (caches, shifts, indices), apart)
        return only(live, self.norm(x)), cache

    def split_features(self, features: Float[Any, "*batch features"]) -> tuple[Array, Array | None]:
        """Parts image features into embeddings, and the `deepstack` of a call if there is any."""
        x, *levels = jnp.split(features, 1 + self.config.deepstack, axis=-1)
        return x, jnp.stack(levels) if levels else None

    def unstacked(self) -> list[Layer] | None:
        """Returns the layers one by one on a CPU without our kernels, and otherwise None.

        There, a scan's copy of each layer's weights is most of a decoding step.
        """
        if fits_kernel(self.embedding.embedding.get_value(), self.layers.up.weight.get_value()):
            return None
        return views(self.layers)

    @property
    def table(self) -> Float[Array, "vocabulary width"]:
        """The output layer's weights, which are the embeddings if the two are tied."""
        return (self.embedding.embedding if self.head is None else self.head.weight)[...]

    def logits(self, hidden: Float[Array, "*batch width"]) -> Float[Array, "*batch vocabulary"]:
        return logits_of(hidden, self.table)

    def angles(self, positions: Int[Array, "*batch #3"]) -> Float[Array, "*batch half_head"]:
        """Returns the M-RoPE angles of `positions`.

        Text has three equal positions, or just one, and then this is plain RoPE.
        """
        config = self.config
        exponents = np.arange(0, config.head_width, 2, dtype=np.float32) / config.head_width
        frequencies = 1 / np.float32(config.rope_theta) ** exponents
        positions = jnp.broadcast_to(positions, (*positions.shape[:-1], 3))
        return positions[..., config.rope_axes] * frequencies


def load_with_tower(
    config: DecoderConfig,
    scope: str,
    build_tower: Callable[[nnx.Rngs], Model],
    tower_names: Mapping[str, str],
    pretrained: Pretrained,
    dtype: DTypeLike,
    mesh: Mesh | None = None,
) -> tuple[Model, Decoder]:
    """Loads a backbone's halves as one, so that a checkpoint's faults are all named together.

    `scope` is what the checkpoint's names for the language model begin with. The decoder is split
    over `mesh`. The tower, which reads one image at a time, stays on one device.
    """

    if has_tensor(pretrained, "lm_head.weight"):  # A fine-tuned model's may differ from its table.
        config = dataclasses.replace(config, tied=False)

    def build(rngs: nnx.Rngs) -> nnx.Dict:
        return nnx.Dict(tower=build_tower(rngs), decoder=Decoder(config, rngs))

    names = {f"tower.{ours}": theirs for ours, theirs in tower_names.items()}
    names |= {f"decoder.{ours}": f"{scope}.{theirs}" for ours, theirs in _NAMES.items()}
    placed = {}
    if mesh is not None and mesh.size > 1:
        layout = shardings(nnx.eval_shape(lambda: Decoder(config, nnx.Rngs(0))), mesh)
        placed = {("decoder", *p): x.get_value() for p, x in nnx.to_flat_state(nnx.state(layout))}
    both = load_weights(build, pretrained, names | {"decoder.head": "lm_head"}, dtype, placed)
    return both["tower"], both["decoder"]


def rotate(
    x: Float[Array, "*batch heads head_width"], angles: Float[Array, "*batch half_head"]
) -> Float[Array, "*batch heads head_width"]:
    """Turns each pair (i, i + half) of a head's features by its angle, in float32."""
    first, second = jnp.split(x.astype(jnp.float32), 2, axis=-1)
    cos, sin = jnp.cos(angles)[..., None, :], jnp.sin(angles)[..., None, :]
    turned = jnp.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)
    return turned.astype(x.dtype)


def only(live: Bool[Array, "*#batch"] | None, x: Float[Array, "*batch width"]) -> Array:
    """Makes zeros of the other rows, which a CPU's kernel then skips."""
    return x if live is None else jnp.where(live[..., None], x, 0)


def _is_product(primitive: Any, *operands: Any, **settings: Any) -> bool:
    """Those with weights, and on a CPU the attention kernel's, from which its gradient starts."""
    plain = jax.checkpoint_policies.dots_with_no_batch_dims_saveable
    return primitive.name == "ffi_call" or plain(primitive, *operands, **settings)


def _shifted(x: Float[Array, "*batch width"], shift: Float[Array, "*#batch width"]) -> Array:
    """Adds a steering shift, in units of each token's root mean square.

    That size differs widely between layers and models.
    """
    size = jnp.sqrt(jnp.square(x.astype(jnp.float32)).mean(-1, keepdims=True) + 1e-12)
    return x + (size * shift).astype(x.dtype)
