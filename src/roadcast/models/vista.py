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
from diffusers import UNetSpatioTemporalConditionModel
from diffusers.models.embeddings import get_timestep_embedding
from diffusers.models.resnet import SpatioTemporalResBlock
from jaxtyping import Bool, Float
from pydantic import model_validator
from torch import Tensor, nn

from roadcast.models.svd import Arguments, Count, Width, Widths
from roadcast.models.transformer import GenSceneTransformer

ACTIONS = {"command": 1, "trajectory": 8, "speed": 4, "angle": 4, "goal": 2}
"""How many numbers each has, in the order of the token."""
SINUSOID = 128
ACTION_WIDTH = SINUSOID * sum(ACTIONS.values())
FRAMES, GIVEN = 25, 3
"""Of a round, whose last `GIVEN` frames open the next."""
SETTINGS = (9.0, 127.0, 0.0)
"""SVD's added numbers: a nominal frame rate less one, the motion bucket and the noise on the reference."""
Action = Mapping[str, Sequence[float]]


class VistaConfig(Arguments):
    """The stock U-Net's arguments. Its context is the image's embedding alone."""

    block_out_channels: Widths = (320, 640, 1280, 1280)
    num_attention_heads: tuple[Count, ...] = (5, 10, 20, 20)
    layers_per_block: Count = 2
    cross_attention_dim: Width = 1024

    @model_validator(mode="after")
    def _check(self) -> Self:
        widths, heads = self.block_out_channels, self.num_attention_heads
        if len(widths) != len(heads) or any(width % count for width, count in zip(widths, heads, strict=True)):
            raise ValueError("each level needs a number of heads that divides its width")
        return self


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
        attending = len(config.block_out_channels) - 1
        self.unet = UNetSpatioTemporalConditionModel(
            down_block_types=("CrossAttnDownBlockSpatioTemporal",) * attending + ("DownBlockSpatioTemporal",),
            up_block_types=("UpBlockSpatioTemporal",) + ("CrossAttnUpBlockSpatioTemporal",) * attending,
            **config.model_dump() | {"cross_attention_dim": config.cross_attention_dim + ACTION_WIDTH},
        )
        self.given_embedding = copy.deepcopy(self.unet.time_embedding)
        for module in list(self.unet.modules()):
            if isinstance(module, SpatioTemporalResBlock):
                for block in (module.spatial_res_block, module.temporal_res_block):
                    block.norm1.eps = block.norm2.eps = 1e-5
            for index, stock in enumerate(getattr(module, "attentions", ())):
                module.attentions[index] = GenSceneTransformer(stock, gam=False, wem_window=None)

    def forward(
        self,
        noisy: Float[Tensor, "clips frames 4 rows columns"],
        timestep: Float[Tensor, "clips"],
        reference: Float[Tensor, "clips 4 rows columns"],
        context: Float[Tensor, "clips context"],
        is_given: Bool[Tensor, "clips frames"],
    ) -> Float[Tensor, "clips frames 4 rows columns"]:
        """The stock pass makes one time embedding for a whole clip, so this one walks the blocks itself."""
        unet, (clips, frames) = self.unet, is_given.shape
        dtype = unet.conv_in.weight.dtype
        level = unet.time_proj(timestep).to(dtype)[:, None]
        settings = unet.add_time_proj(timestep.new_tensor(SETTINGS)).flatten().to(dtype)
        time = torch.where(is_given[..., None], self.given_embedding(level), unet.time_embedding(level))
        time = (time + unet.add_embedding(settings)).flatten(0, 1)
        plain = {"temb": time, "image_only_indicator": time.new_zeros(clips, frames)}
        attending = plain | {"encoder_hidden_states": context.to(dtype).repeat_interleave(frames, dim=0)[:, None]}

        x = unet.conv_in(torch.cat([noisy, reference[:, None].expand_as(noisy)], dim=2).flatten(0, 1).to(dtype))
        skips = [x]
        for block in unet.down_blocks:
            x, more = block(x, **attending if hasattr(block, "attentions") else plain)
            skips += more
        x = unet.mid_block(x, **attending)
        for block in unet.up_blocks:
            skips, more = skips[: -len(block.resnets)], skips[-len(block.resnets) :]
            x = block(x, tuple(more), **attending if hasattr(block, "attentions") else plain)
        return unet.conv_out(unet.conv_act(unet.conv_norm_out(x))).unflatten(0, (clips, frames))
