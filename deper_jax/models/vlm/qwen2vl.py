"""Qwen2-VL's vision half (Wang et al., 2024): any resolution, a tower with 2-D RoPE, a merger."""

import dataclasses
import functools
import logging
import math
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.sharding import Mesh
from jaxtyping import Array, Float, Int
from PIL import Image

from deper_jax.errors import DeperError
from deper_jax.models import vit
from deper_jax.models.attention import attend_to_all
from deper_jax.models.buckets import bucket
from deper_jax.models.hub import Pretrained
from deper_jax.models.pixels import normalise
from deper_jax.models.stack import scan, stack
from deper_jax.models.vlm.decoder import Decoder, DecoderConfig, load_with_tower, rotate
from deper_jax.models.vlm.vision import ImageTokens
from deper_jax.models.weights import find_scope

log = logging.getLogger(__name__)

# 4,096 tokens, which hold 2048×1536. The hub's own limit is four times that.
DEFAULT_MAX_PIXELS = 4096 * 28**2

BLOCK_NAMES = {
    "blocks.attention_norm": "blocks.{}.norm1",
    "blocks.qkv": "blocks.{}.attn.qkv",
    "blocks.output": "blocks.{}.attn.proj",
    "blocks.mlp_norm": "blocks.{}.norm2",
}
_NAMES = {
    **BLOCK_NAMES,
    "patches": "patch_embed.proj.weight",
    "blocks.up": "blocks.{}.mlp.fc1",
    "blocks.down": "blocks.{}.mlp.fc2",
    "norm": "merger.ln_q",
    "merge_up": "merger.mlp.0",
    "merge_down": "merger.mlp.2",
}
_CLIP_MEAN = 0.48145466, 0.4578275, 0.40821073
_CLIP_DEVIATION = 0.26862954, 0.26130258, 0.27577711
NORM_EPS, _ROPE_THETA = 1e-6, 10_000


@dataclasses.dataclass(frozen=True)
class TowerConfig:
    """The vision tower's sizes.

    A patch is `frames` deep, and a square of `merge` patches a side becomes one token.
    """

    width: int
    mlp_width: int
    out_width: int
    layers: int
    heads: int
    patch_size: int
    frames: int
    merge: int
    activation: str

    def cells(self, patches: int, columns: Array) -> Int[Array, "patches 2"]:
        """Returns each patch's row and column, in an image that is `columns` tokens wide."""
        token, within = jnp.divmod(jnp.arange(patches), self.merge**2)
        corner = self.merge * jnp.stack(jnp.divmod(token, columns), axis=1)
        return corner + jnp.stack(jnp.divmod(within, self.merge), axis=1)

    def angles(self, cells: Int[Array, "patches 2"]) -> Float[Array, "patches half_head"]:
        """Returns each patch's 2-D RoPE angles.

        Half of the frequencies follow a patch's row, and half its column.
        """
        half_head = self.width // self.heads // 2
        frequencies = 1 / np.float32(_ROPE_THETA) ** (
            np.arange(0, half_head, 2, dtype=np.float32) / half_head
        )
        return (cells[..., None] * frequencies).reshape(len(cells), -1)


class VisionBlock(nnx.Module):
    """A pre-norm transformer block with 2-D RoPE, which attends to the first `real` patches."""

    def __init__(self, config: TowerConfig, rngs: nnx.Rngs) -> None:
        self.heads = config.heads
        self.attention_norm = vit.LayerNorm(config.width, NORM_EPS, rngs)
        self.qkv = nnx.Linear(config.width, 3 * config.width, rngs=rngs)
        self.output = nnx.Linear(config.width, config.width, rngs=rngs)
        self.mlp_norm = vit.LayerNorm(config.width, NORM_EPS, rngs)
        self.up = nnx.Linear(config.width, config.mlp_width, rngs=rngs)
        self.activation = vit.activation(config.activation)
        self.down = nnx.Linear(config.mlp_width, config.width, rngs=rngs)

    def __call__(
        self,
        x: Float[Array, "patches width"],
        angles: Float[Array, "patches half_head"],
        real: Int[Array, ""],
    ) -> Float[Array, "patches width"]:
        qkv = self.qkv(self.attention_norm(x)).reshape(len(x), 3, self.heads, -1)
        q, k, v = rotate(qkv[:, 0], angles), rotate(qkv[:, 1], angles), qkv[:, 2]
        x += self.output(attend_to_all(q, k, v, real).reshape(x.shape))
        return x + self.down(self.activation(self.up(self.mlp_norm(x))))


class Qwen2VLTower(nnx.Module):
    """Qwen2-VL's vision transformer, with the merger that turns patches into tokens."""

    def __init__(self, config: TowerConfig, rngs: nnx.Rngs) -> None:
        self.config = config
        patch = (3, config.frames, config.patch_size, config.patch_size)
        merged = config.width * config.merge**2
        self.patches = nnx.Param(0.02 * rngs.params.normal((config.width, *patch)))
        self.blocks = stack(functools.partial(VisionBlock, config), config.layers, rngs)
        self.norm = vit.LayerNorm(config.width, NORM_EPS, rngs)
        self.merge_up = nnx.Linear(merged, merged, rngs=rngs)
        self.merge_down = nnx.Linear(merged, config.out_width, rngs=rngs)

    @jax.jit
    def __call__(
        self, patches: Float[Array, "patches values"], grid: Int[Array, " 2"]
    ) -> Float[Array, "tokens out_width"]:
        """Reads one image of `grid` tokens. Any patches after its own are padding."""
        config = self.config
        x = patches @ self.patches[...].reshape(config.width, -1).T
        angles = config.angles(config.cells(len(x), columns=grid[1]))
        real = grid.prod() * config.merge**2
        x, _ = scan(lambda x, block, _: (block(x, angles, real), None), x, self.blocks)
        x = self.norm(x).reshape(len(x) // config.merge**2, -1)
        return self.merge_down(jax.nn.gelu(self.merge_up(x), approximate=False))


@dataclasses.dataclass(frozen=True)
class Patching:
    """Qwen2-VL's preprocessing, which cuts an image into patches.

    An image is scaled to whole tokens, with an area from `min_pixels` to `max_pixels`.
    """

    patch_size: int
    frames: int
    merge: int
    min_pixels: int
    max_pixels: int
    resample: int
    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    def __post_init__(self) -> None:
        if self.max_pixels < self.token_side**2:
            raise DeperError(
                f"max_pixels is {self.max_pixels}; the model needs at least {self.token_side**2}."
            )

    @classmethod
    def of(cls, settings: dict[str, Any], tower: TowerConfig, max_pixels: int | None) -> Self:
        """Reads an image processor's `settings`."""
        # Newer files keep the two areas under `size`, by the names of edges.
        size = settings.get("size") or {}
        least = settings.get("min_pixels") or size.get("shortest_edge", 4 * 28**2)
        most = settings.get("max_pixels") or size.get("longest_edge", 1280 * 28**2)
        most = min(most, DEFAULT_MAX_PIXELS if max_pixels is None else max_pixels)
        return cls(
            patch_size=tower.patch_size,
            frames=tower.frames,
            merge=tower.merge,
            min_pixels=min(least, most),
            max_pixels=most,
            resample=settings.get("resample", Image.Resampling.BICUBIC),
            mean=tuple(settings.get("image_mean", _CLIP_MEAN)),
            deviation=tuple(settings.get("image_std", _CLIP_DEVIATION)),
        )

    @property
    def token_side(self) -> int:
        return self.patch_size * self.merge

    def __call__(self, image: Image.Image) -> Float[np.ndarray, "patches values"]:
        """Resizes and normalises an image, and returns its patches.

        Patches run token by token, and each holds (channel, frame, y, x).
        """
        rows, columns = self.grid(*image.size)
        image = image.resize((columns * self.token_side, rows * self.token_side), self.resample)
        side = self.merge, self.patch_size
        pixels = normalise(image, self.mean, self.deviation).reshape(rows, *side, columns, *side, 3)
        patches = pixels.transpose(0, 3, 1, 4, 6, 2, 5).reshape(-1, 3, 1, self.patch_size**2)
        return patches.repeat(self.frames, axis=2).reshape(len(patches), -1)

    def grid(self, width: int, height: int) -> tuple[int, int]:
        """Returns the rows and columns of tokens for an image of this size."""
        side = self.token_side
        rows, columns = round(height / side), round(width / side)
        if rows * columns * side**2 > self.max_pixels:
            shrink = math.sqrt(height * width / self.max_pixels)
            rows, columns = (math.floor(edge / shrink / side) for edge in (height, width))
        elif rows * columns * side**2 < self.min_pixels:
            grow = math.sqrt(self.min_pixels / (height * width))
            rows, columns = (math.ceil(edge * grow / side) for edge in (height, width))
        # Rounding a sliver up to one token can break the budget. Its long side gives way.
        short = max(1, min(rows, columns, math.isqrt(self.max_pixels // side**2)))
        long = min(max(short, rows, columns), self.max_pixels // side**2 // short)
        return (short, long) if rows <= columns else (long, short)


@dataclasses.dataclass(frozen=True)
class QwenVision:
    """Qwen2-VL's and Qwen3-VL's implementation of `Vision`.

    With `cap_is_unasked`, it warns of an image that the default limit on pixels shrinks.
    """

    tower: Any
    patching: Patching
    image_id: int
    cap_is_unasked: bool = False

    @property
    def settings(self) -> dict[str, Any]:
        return dataclasses.asdict(self.patching)

    def pixels(self, image: Image.Image) -> np.ndarray:
        return self.patching(image)

    def __call__(self, image: Image.Image) -> ImageTokens:
        grid = np.array(self.patching.grid(*image.size))
        tokens = int(grid.prod())
        at_default = self.cap_is_unasked and self.patching.max_pixels == DEFAULT_MAX_PIXELS
        if at_default and image.width * image.height > DEFAULT_MAX_PIXELS:
            log.warning(
                "An image of %d×%d is read at %d tokens, to save time. --max-pixels sets the cap.",
                *image.size,
                tokens,
            )
        patches = self.pixels(image).astype(self.tower.patches.dtype)
        padding = (bucket(tokens) - tokens) * self.patching.merge**2
        features = self.tower(np.pad(patches, [(0, padding), (0, 0)]), grid)
        return ImageTokens(np.asarray(features)[:tokens], grid)

    def magnified(self, side: int) -> "QwenVision":
        patching = dataclasses.replace(self.patching, max_pixels=side**2)
        return QwenVision(self.tower, patching, self.image_id)

    def layout(
        self, image: ImageTokens, tokenize: Callable[[str], list[int]]
    ) -> tuple[list[int], np.ndarray]:
        """Returns the image's token ids and their M-RoPE positions.

        The token in row r and column c stands at (0, r, c).
        """
        return [self.image_id] * len(image.features), np.indices((1, *image.grid)).reshape(3, -1).T


def load(
    pretrained: Pretrained, dtype: np.dtype, max_pixels: int | None, mesh: Mesh | None = None
) -> tuple[QwenVision, Decoder]:
    """Loads a Qwen2-VL checkpoint's vision half and its decoder.

    Images are held to the folder's limit on pixels or to `max_pixels`, whichever is lower.
    `max_pixels` defaults to `DEFAULT_MAX_PIXELS`.
    """
    config, vision = pretrained.config, pretrained.config.vision_config
    if config.text_config.use_sliding_window:
        raise DeperError(f"{pretrained.source} uses a sliding window, which is not implemented.")
    tower_config = TowerConfig(
        width=vision.embed_dim,
        mlp_width=int(vision.embed_dim * vision.mlp_ratio),
        out_width=vision.hidden_size,
        layers=vision.depth,
        heads=vision.num_heads,
        patch_size=vision.patch_size,
        frames=vision.temporal_patch_size,
        merge=vision.spatial_merge_size,
        activation=vision.hidden_act,
    )
    patching = Patching.of(pretrained.preprocessing, tower_config, max_pixels)
    visual = find_scope(pretrained, "model.visual", "visual")
    tower, decoder = load_with_tower(
        DecoderConfig.of(config, qkv_bias=True),
        find_scope(pretrained, "model.language_model", "model"),
        functools.partial(Qwen2VLTower, tower_config),
        {ours: f"{visual}.{theirs}" for ours, theirs in _NAMES.items()},
        pretrained,
        dtype,
        mesh,
    )
    return QwenVision(tower, patching, config.image_token_id, max_pixels is None), decoder
