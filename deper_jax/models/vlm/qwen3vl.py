"""Qwen3-VL's vision half (Bai et al., 2025): Qwen2-VL's, with learned positions and DeepStack.

DeepStack turns the output of a few inner blocks into tokens too. They are added to the image's
tokens after the decoder's first layers, and until then lie beside them in the features.
"""

import dataclasses
import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.sharding import Mesh
from jaxtyping import Array, Float, Int

from deper_jax.errors import DeperError
from deper_jax.models import vit
from deper_jax.models.hub import Pretrained
from deper_jax.models.stack import scan, stack
from deper_jax.models.vlm import qwen2vl
from deper_jax.models.vlm.decoder import Decoder, DecoderConfig, load_with_tower
from deper_jax.models.vlm.qwen2vl import QwenVision, TowerConfig, VisionBlock

_MERGER = {"norm": "norm", "up": "linear_fc1", "down": "linear_fc2"}
_NAMES = {
    **qwen2vl.BLOCK_NAMES,
    "blocks.up": "blocks.{}.mlp.linear_fc1",
    "blocks.down": "blocks.{}.mlp.linear_fc2",
    "patches": "patch_embed.proj.weight",
    "patch_bias": "patch_embed.proj.bias",
    "positions": "pos_embed.weight",
    **{f"merger.{ours}": f"merger.{theirs}" for ours, theirs in _MERGER.items()},
    **{f"deepstack.{ours}": f"deepstack_merger_list.{{}}.{x}" for ours, x in _MERGER.items()},
}


class Merger(nnx.Module):
    """Joins each token's patches and projects them. Its norm covers `normed` features at a time."""

    def __init__(self, config: TowerConfig, normed: int, rngs: nnx.Rngs) -> None:
        self.merged = config.width * config.merge**2
        self.norm = vit.LayerNorm(normed, qwen2vl.NORM_EPS, rngs)
        self.up = nnx.Linear(self.merged, self.merged, rngs=rngs)
        self.down = nnx.Linear(self.merged, config.out_width, rngs=rngs)

    def __call__(self, x: Float[Array, "patches width"]) -> Float[Array, "tokens out_width"]:
        x = self.norm(x.reshape(-1, self.norm.num_features)).reshape(-1, self.merged)
        return self.down(jax.nn.gelu(self.up(x), approximate=False))


class Qwen3VLTower(nnx.Module):
    """Qwen3-VL's vision transformer.

    It has `side`² learned positions, and DeepStack reads the output of the blocks in `taps`.
    """

    def __init__(
        self, config: TowerConfig, side: int, taps: tuple[int, ...], rngs: nnx.Rngs
    ) -> None:
        self.config, self.side, self.taps = config, side, taps
        patch = (3, config.frames, config.patch_size, config.patch_size)
        self.patches = nnx.Param(0.02 * rngs.params.normal((config.width, *patch)))
        self.patch_bias = nnx.Param(jnp.zeros(config.width))
        self.positions = nnx.Param(0.02 * rngs.params.normal((side**2, config.width)))
        self.blocks = stack(functools.partial(VisionBlock, config), config.layers, rngs)
        self.merger = Merger(config, config.width, rngs)
        inner = functools.partial(Merger, config, self.merger.merged)
        self.deepstack = stack(inner, len(taps), rngs) if taps else None

    @jax.jit
    def __call__(
        self, patches: Float[Array, "patches values"], grid: Int[Array, " 2"]
    ) -> Float[Array, "tokens features"]:
        """Reads one image of `grid` tokens. Any patches after its own are padding."""
        config = self.config
        cells = config.cells(len(patches), columns=grid[1])
        x = patches @ self.patches[...].reshape(config.width, -1).T + self.patch_bias[...]
        x += self.interpolated(cells, config.merge * grid).astype(x.dtype)
        angles, real = config.angles(cells), grid.prod() * config.merge**2

        def run(carried: tuple[Array, Array], block: VisionBlock, is_tapped: Array) -> tuple:
            x, tapped = carried
            x = block(x, angles, real)
            return (x, jnp.where(is_tapped[:, None, None], x, tapped)), None

        start = x, jnp.zeros((len(self.taps), *x.shape), x.dtype)
        is_tapped = np.arange(config.layers)[:, None] == np.array(self.taps, int)
        (x, tapped), _ = scan(run, start, self.blocks, is_tapped)
        inner = () if self.deepstack is None else jax.vmap(Merger.__call__)(self.deepstack, tapped)
        return jnp.concatenate([self.merger(x), *inner], axis=-1)

    def interpolated(
        self, cells: Int[Array, "patches 2"], size: Int[Array, " 2"]
    ) -> Float[Array, "patches width"]:
        """Stretches the learned positions bilinearly over `size` patches, corner to corner."""
        place = cells * (self.side - 1) / jnp.maximum(size - 1, 1)
        before = jnp.minimum(place.astype(int), self.side - 1)
        neighbours = before, jnp.minimum(before + 1, self.side - 1)
        shares = 1 - (place - before), place - before
        table = self.positions[...].reshape(self.side, self.side, -1)
        corners = [
            table[neighbours[y][:, 0], neighbours[x][:, 1]] * shares[y][:, :1] * shares[x][:, 1:]
            for y, x in np.ndindex(2, 2)
        ]
        return functools.reduce(jnp.add, corners)


def load(
    pretrained: Pretrained, dtype: np.dtype, max_pixels: int | None, mesh: Mesh | None = None
) -> tuple[QwenVision, Decoder]:
    """Loads a Qwen3-VL checkpoint's vision half and its decoder. Images are cut as for Qwen2-VL."""
    config, vision = pretrained.config, pretrained.config.vision_config
    taps = tuple(vision.deepstack_visual_indexes)
    if config.text_config.attention_bias:
        raise DeperError(f"{pretrained.source} has attention_bias, which is not implemented.")
    if list(taps) != [block for block in range(vision.depth) if block in taps]:
        raise DeperError(
            f"The deepstack_visual_indexes of {pretrained.source} must be blocks of its vision "
            f"tower in rising order, and are {list(taps)}."
        )
    tower_config = TowerConfig(
        width=vision.hidden_size,
        mlp_width=vision.intermediate_size,
        out_width=vision.out_hidden_size,
        layers=vision.depth,
        heads=vision.num_heads,
        patch_size=vision.patch_size,
        frames=vision.temporal_patch_size,
        merge=vision.spatial_merge_size,
        activation=vision.hidden_act,
    )
    patching = qwen2vl.Patching.of(pretrained.preprocessing, tower_config, max_pixels)
    decoder_config = dataclasses.replace(
        DecoderConfig.of(config, qkv_bias=False),
        rope_sections=tuple(config.text_config.rope_parameters.get("mrope_section", (24, 20, 20))),
        rope_interleaved=True,
        qk_norm=True,
        deepstack=len(taps),
    )
    side = math.isqrt(vision.num_position_embeddings)
    tower, decoder = load_with_tower(
        decoder_config,
        "model.language_model",
        functools.partial(Qwen3VLTower, tower_config, side, taps),
        {ours: f"model.visual.{theirs}" for ours, theirs in _NAMES.items()},
        pretrained,
        dtype,
        mesh,
    )
    return QwenVision(tower, patching, config.image_token_id, max_pixels is None), decoder
