"""SmolVLM's vision half: tiles, a SigLIP tower and the pixel-shuffle connector."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.sharding import Mesh
from jaxtyping import Array, Float
from PIL import Image

from deper_jax.models import vit
from deper_jax.models.hub import Pretrained
from deper_jax.models.linear import Linear
from deper_jax.models.pixels import normalise
from deper_jax.models.stack import stack
from deper_jax.models.traces import Traced
from deper_jax.models.vlm.decoder import Decoder, DecoderConfig, load_with_tower
from deper_jax.models.vlm.vision import ImageTokens

_LAYER = "model.vision_model.encoder.layers.{}"
_NAMES = {
    "patches": "model.vision_model.embeddings.patch_embedding",
    "positions": "model.vision_model.embeddings.position_embedding.weight",
    "blocks.attention_norm": f"{_LAYER}.layer_norm1",
    "blocks.query": f"{_LAYER}.self_attn.q_proj",
    "blocks.key": f"{_LAYER}.self_attn.k_proj",
    "blocks.value": f"{_LAYER}.self_attn.v_proj",
    "blocks.output": f"{_LAYER}.self_attn.out_proj",
    "blocks.mlp_norm": f"{_LAYER}.layer_norm2",
    "blocks.up": f"{_LAYER}.mlp.fc1",
    "blocks.down": f"{_LAYER}.mlp.fc2",
    "norm": "model.vision_model.post_layernorm",
    "connector": "model.connector.modality_projection.proj",
}
_AROUND, _WHOLE, _IMAGE = "<fake_token_around_image>", "<global-img>", "<image>"


class SiglipTower(nnx.Module):
    """SmolVLM's vision transformer, with the connector that turns a tile's patches into tokens."""

    def __init__(self, config: vit.ViTConfig, shuffle: int, out_width: int, rngs: nnx.Rngs) -> None:
        self.shuffle = shuffle
        self.side = config.image_size // config.patch_size
        self.patches = vit.patch_embedding(config, rngs)
        self.positions = nnx.Param(jnp.zeros((self.side**2, config.width)))
        self.blocks = stack(functools.partial(vit.TransformerBlock, config), config.layers, rngs)
        self.norm = vit.LayerNorm(config.width, config.norm_eps, rngs)
        self.connector = Linear(config.width * shuffle**2, out_width, use_bias=False)

    @Traced
    def __call__(self, tile: Float[Array, "y x 3"]) -> Float[Array, "tokens out_width"]:
        x = self.patches(tile).reshape(self.side**2, -1) + self.positions[...]
        x = self.norm(vit.run_blocks(self.blocks, x))
        cells = self.side // self.shuffle
        x = x.reshape(cells, self.shuffle, cells, -1).swapaxes(1, 2)
        return self.connector(x.reshape(cells**2, -1))


@dataclasses.dataclass(frozen=True)
class Tiling:
    """SmolVLM's preprocessing, which cuts an image into square tiles.

    An image is scaled to `longest_edge`, and read whole after its tiles, if it is `split`.
    """

    tile: int
    longest_edge: int
    split: bool
    resample: int
    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    def __call__(self, image: Image.Image) -> Float[np.ndarray, "tiles y x 3"]:
        resize = functools.partial(Image.Image.resize, resample=self.resample)
        size = self.tile
        rows, columns = self.grid(*image.size)
        image = resize(image, self._scaled(*image.size))
        if rows:
            image = resize(image, (columns * size, rows * size))
        tiles = [
            image.crop((column * size, row * size, (column + 1) * size, (row + 1) * size))
            for row, column in np.ndindex(rows, columns)
        ]
        tiles.append(resize(image, (size, size)))
        return np.stack([normalise(tile, self.mean, self.deviation) for tile in tiles])

    def grid(self, width: int, height: int) -> tuple[int, int]:
        """Returns the rows and columns of tiles, which are 0 where the image is only read whole."""
        width, height = self._scaled(width, height)
        long = math.ceil(max(width, height) / self.tile)
        if not self.split or long == 1:
            return 0, 0
        aspect = width / height
        edge = long * self.tile / aspect if width >= height else long * self.tile * aspect
        short = max(1, math.ceil(int(edge) / self.tile))
        return (short, long) if width >= height else (long, short)

    def _scaled(self, width: int, height: int) -> tuple[int, int]:
        aspect = width / height
        short = int(self.longest_edge / aspect if width >= height else self.longest_edge * aspect)
        short = max(1, short + short % 2)
        return (self.longest_edge, short) if width >= height else (short, self.longest_edge)


@dataclasses.dataclass(frozen=True)
class SmolVLMVision:
    """SmolVLM's implementation of `Vision`."""

    tower: SiglipTower
    tiling: Tiling

    @property
    def settings(self) -> dict[str, Any]:
        return dataclasses.asdict(self.tiling)

    def pixels(self, image: Image.Image) -> np.ndarray:
        return self.tiling(image)

    def __call__(self, image: Image.Image) -> ImageTokens:
        tiles = self.pixels(image).astype(self.tower.positions.dtype)
        features = np.concatenate([self.tower(tile) for tile in tiles])
        return ImageTokens(features, np.array(self.tiling.grid(*image.size)))

    def magnified(self, side: int) -> "SmolVLMVision":
        tiling = dataclasses.replace(self.tiling, longest_edge=side, split=True)
        return SmolVLMVision(self.tower, tiling)

    def layout(
        self, image: ImageTokens, tokenize: Callable[[str], list[int]]
    ) -> tuple[list[int], np.ndarray]:
        rows, columns = image.grid
        tile = _IMAGE * (len(image.features) // (rows * columns + 1))
        text = "".join(
            "".join(f"{_AROUND}<row_{r + 1}_col_{c + 1}>{tile}" for c in range(columns)) + "\n"
            for r in range(rows)
        )
        ids = tokenize(text + ("\n" if rows else "") + _AROUND + _WHOLE + tile + _AROUND)
        return ids, np.arange(len(ids))[:, None].repeat(3, axis=1)


def load(
    pretrained: Pretrained, dtype: np.dtype, max_pixels: int | None, mesh: Mesh | None = None
) -> tuple[SmolVLMVision, Decoder]:
    """Loads a SmolVLM checkpoint's vision half and its decoder.

    Images are split into tiles as the folder says, unless those could exceed `max_pixels`.
    """
    config, vision, settings = (
        pretrained.config,
        pretrained.config.vision_config,
        pretrained.preprocessing,
    )
    longest_edge = settings.get("size", {}).get("longest_edge", 4 * vision.image_size)
    tiling = Tiling(
        tile=vision.image_size,
        longest_edge=longest_edge,
        split=settings.get("do_image_splitting", True)
        and (max_pixels is None or longest_edge**2 <= max_pixels),
        resample=settings.get("resample", Image.Resampling.LANCZOS),
        mean=tuple(settings.get("image_mean", (0.5,) * 3)),
        deviation=tuple(settings.get("image_std", (0.5,) * 3)),
    )
    tower_config = vit.ViTConfig(
        width=vision.hidden_size,
        mlp_width=vision.intermediate_size,
        layers=vision.num_hidden_layers,
        heads=vision.num_attention_heads,
        patch_size=vision.patch_size,
        image_size=vision.image_size,
        activation=vision.hidden_act,
        norm_eps=vision.layer_norm_eps,
    )
    decoder_config = DecoderConfig.of(config, qkv_bias=False)
    build = functools.partial(SiglipTower, tower_config, config.scale_factor, decoder_config.width)
    tower, decoder = load_with_tower(
        decoder_config, "model.text_model", build, _NAMES, pretrained, dtype, mesh
    )
    return SmolVLMVision(tower, tiling), decoder
