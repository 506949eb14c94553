"""The trajectory decoder, which makes the subject embedding account for where a person looked."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Bool, Float

from deper_jax.models.deper.config import DeperConfig
from deper_jax.models.deper.layers import (
    Attention,
    FeedForward,
    Readout,
    Residual,
    Tokens,
    masked_mean,
)
from deper_jax.models.dropout import Dropout

_BETA = 1 / 9


class Reconstruction(NamedTuple):
    """The decoded boxes, with a logit for each step that says whether the path reaches it."""

    boxes: Float[Array, "batch steps 4"]
    validity: Float[Array, "batch steps"]  # Logits.

    def paths(self) -> list[Float[np.ndarray, "_ 4"]]:
        """Each trial's boxes before the first invalid step. The first box always counts."""
        lengths = 1 + np.cumprod(np.asarray(self.validity)[:, 1:] > 0, axis=1).sum(axis=1)
        return [boxes[:n] for boxes, n in zip(np.asarray(self.boxes), lengths, strict=True)]


class FiLM(nnx.Module):
    """Feature-wise linear modulation: the subject embedding scales and shifts each step."""

    def __init__(self, width: int, rngs: nnx.Rngs) -> None:
        self.linear = nnx.Linear(width, 2 * width, kernel_init=nnx.initializers.normal(), rngs=rngs)

    def __call__(
        self, x: Float[Array, "batch steps width"], z_s: Float[Array, "batch width"]
    ) -> Float[Array, "batch steps width"]:
        gamma, beta = jnp.split(self.linear(z_s)[:, None], 2, axis=-1)
        return x * (1 + jnp.tanh(gamma)) + jnp.tanh(beta)


class TrajectoryBlock(nnx.Module):
    """A decoder layer: attention to itself, to z_traj and to the context, then FiLM and an FFN."""

    def __init__(self, config: DeperConfig, rngs: nnx.Rngs) -> None:
        self.self_attention = Residual(Attention, config, rngs)
        self.latent_attention = Residual(Attention, config, rngs) if config.z_traj else None
        self.cross_attention = Residual(Attention, config, rngs)
        self.film = FiLM(config.width, rngs) if config.film else None
        self.ffn = Residual(FeedForward, config, rngs)

    def __call__(
        self, x: Array, z_traj: Array, context: Tokens, z_s: Array, drop: Dropout
    ) -> Float[Array, "batch steps width"]:
        x = self.self_attention(x, Tokens.unmasked(x), drop=drop)
        if self.latent_attention is not None:
            x = self.latent_attention(x, Tokens.unmasked(z_traj), drop=drop)
        x = self.cross_attention(x, context, drop=drop)
        if self.film is not None:
            x = self.film(x, z_s)
        return self.ffn(x, drop=drop)


class TrajectoryDecoder(nnx.Module):
    """Reconstructs all boxes of a trajectory at once, from one learned query for each step."""

    def __init__(self, config: DeperConfig, rngs: nnx.Rngs) -> None:
        self.latent = Readout(1, config, rngs) if config.z_traj else None
        self.queries = nnx.Param(rngs.params.normal((config.max_boxes, config.width)))
        self.blocks = nnx.List(
            [TrajectoryBlock(config, rngs) for _ in range(config.decoder_layers)]
        )
        self.head = nnx.Linear(config.width, 5, rngs=rngs)

    def __call__(
        self, Z: Tokens, context: Tokens, z_s: Float[Array, "batch width"], drop: Dropout
    ) -> Reconstruction:
        """Decodes the trajectory.

        `context` is [V; L₀], the image and the text before the encoder.
        """
        z_traj = jnp.zeros_like(z_s)[:, None] if self.latent is None else self.latent(Z, drop)
        x = self.queries[...] + z_traj
        for block in self.blocks:
            x = block(x, z_traj, context, z_s, drop)
        out = self.head(x)
        a, b = jnp.split(jax.nn.sigmoid(out[..., :4]), 2, axis=-1)
        boxes = jnp.concatenate([jnp.minimum(a, b), jnp.maximum(a, b)], axis=-1)
        return Reconstruction(boxes, out[..., 4])


def trajectory_loss(
    predicted: Reconstruction,
    boxes: Float[Array, "batch steps 4"],
    mask: Bool[Array, "batch steps"],
) -> Float[Array, ""]:
    """Returns L_traj: the smooth L1 loss of the boxes plus the cross-entropy of their validity.

    A trial without attention is no evidence of looking nowhere, and does not count.
    """
    smooth_l1 = optax.huber_loss(predicted.boxes, boxes, delta=_BETA).sum(-1) / _BETA
    validity = optax.sigmoid_binary_cross_entropy(predicted.validity, mask).mean(-1)
    return masked_mean(smooth_l1, mask) + masked_mean(validity, mask.any(-1))
