"""Vista (Gao et al. 2024): Stable Video Diffusion's U-Net, steered by actions and continued from given frames.

It differs from the stock network in three ways:
- The context token is the image's embedding followed by a sinusoid of every action number. The authors' separate
  projections of the actions are further columns of each cross-attention's keys and values.
- Given frames get their time embedding from a network of their own.
- The norms of all residual blocks have an epsilon of 1e-5.
With one token, cross-attention adds the same vector to every position, which is all that is computed of it.
"""

import copy
from collections.abc import Mapping, Sequence
from typing import Self

import torch
from diffusers.models.embeddings import get_timestep_embedding
from jaxtyping import Bool, Float
from pydantic import model_validator
from torch import Tensor, nn

from roadcast.models.svd import Arguments, Count, Width, Widths
from roadcast.models.svd_unet import UNetConfig, run_unet, swap_transformers, use_original_norms

ACTIONS = {"command": 1, "trajectory": 8, "speed": 4, "angle": 4, "goal": 2}
"""How many numbers each has, in the order of the token."""
SINUSOID = 128
ACTION_WIDTH = SINUSOID * sum(ACTIONS.values())
FRAMES, GIVEN = 25, 3
"""Of a round, whose last `GIVEN` frames open the next."""
NOMINAL_FPS = 10.0
"""What the network is always told, whatever the clip's real rate."""
Action = Mapping[str, Sequence[float]]


class VistaConfig(Arguments):
    """The stock U-Net's arguments. Its context is the image's embedding alone."""

    block_out_channels: Widths = (320, 640, 1280, 1280)
    num_attention_heads: tuple[Count, ...] = (5, 10, 20, 20)
    layers_per_block: Count = 2
    cross_attention_dim: Width = 1024

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.layout()
        return self

    def layout(self) -> UNetConfig:
        """Every level but the last has transformers."""
        return UNetConfig(
            widths=self.block_out_channels,
            heads=self.num_attention_heads,
            attention=(True,) * (len(self.block_out_channels) - 1) + (False,),
            layers=self.layers_per_block,
            image_context=self.cross_attention_dim,
        )


def encode_action(action: Action) -> Float[Tensor, "action_width"]:
    """An action that is absent is a block of zeros, not the sinusoid of zero."""
    blocks = {name: torch.zeros(count, SINUSOID) for name, count in ACTIONS.items()}
    for name, numbers in action.items():
        values = torch.as_tensor(numbers, dtype=torch.float32)
        blocks[name][:] = get_timestep_embedding(values, SINUSOID, flip_sin_to_cos=True, downscale_freq_shift=0)
    return torch.cat(list(blocks.values())).flatten()


class Vista(nn.Module):
    def __init__(self, config: VistaConfig) -> None:
        super().__init__()
        self.unet = config.layout().build_stock(inputs=8, outputs=4, added_context=ACTION_WIDTH)
        self.given_embedding = copy.deepcopy(self.unet.time_embedding)
        use_original_norms(self.unet)
        swap_transformers(self.unet)

    def forward(
        self,
        noisy: Float[Tensor, "clips frames 4 rows columns"],
        timestep: Float[Tensor, "clips"],
        reference: Float[Tensor, "clips 4 rows columns"],
        context: Float[Tensor, "clips context"],
        is_given: Bool[Tensor, "clips frames"],
    ) -> Float[Tensor, "clips frames 4 rows columns"]:
        level = self.unet.time_proj(timestep).to(self.unet.conv_in.weight.dtype)[:, None]
        time = torch.where(is_given[..., None], self.given_embedding(level), self.unet.time_embedding(level))
        inputs = torch.cat([noisy, reference[:, None].expand_as(noisy)], dim=2)
        return run_unet(self.unet, inputs, time, context, NOMINAL_FPS)
