"""GenScene: Stable Video Diffusion's U-Net, conditioned on a reference frame and a trajectory.

The reference frame is concatenated to every frame's input. Its context feature and the trajectory's encoding are
joined into the one token that every cross-attention reads. The defaults are the paper's full size.
"""

from typing import Annotated, Self

import torch
from diffusers import UNetSpatioTemporalConditionModel
from jaxtyping import Float
from pydantic import Field, model_validator
from torch import Tensor, nn

from roadcast.geometry.camera import Record
from roadcast.models.trajectory_encoding import encode_trajectory
from roadcast.models.transformer import GenSceneTransformer
from roadcast.models.unimvm import closed_into_ring

Width = Annotated[int, Field(ge=1, le=8192)]
Count = Annotated[int, Field(ge=1, le=64)]


class GenSceneConfig(Record):
    in_channels: Width = 4
    reference_channels: Width = 4
    out_channels: Width = 4
    widths: Annotated[tuple[Width, ...], Field(min_length=1, max_length=6)] = (320, 640, 1280, 1280)
    heads: tuple[Count, ...] = (5, 10, 20, 20)
    attention: tuple[bool, ...] = (True, True, True, False)
    """Which levels have transformers. The middle block always has one."""
    layers: Count = 2
    image_context: Width = 1024
    trajectory_points: Count = 25
    sinusoid_width: Width = 128
    setting_width: Width = 256
    gam: bool = True
    wem_window: Count | None = 5
    """None keeps plain self-attention."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not len(self.widths) == len(self.heads) == len(self.attention):
            raise ValueError("widths, heads and attention need one entry for each level")
        if any(width % 32 or width % heads for width, heads in zip(self.widths, self.heads, strict=True)):
            raise ValueError("each width must be a multiple of 32 and of its number of heads")
        if self.wem_window and self.wem_window % 2 == 0:
            raise ValueError("the window of WEM must be odd")
        return self

    def stock_unet(self) -> UNetSpatioTemporalConditionModel:
        kinds = ["CrossAttn" * attends for attends in self.attention]
        return UNetSpatioTemporalConditionModel(
            in_channels=self.in_channels + self.reference_channels,
            out_channels=self.out_channels,
            down_block_types=tuple(f"{kind}DownBlockSpatioTemporal" for kind in kinds),
            up_block_types=tuple(f"{kind}UpBlockSpatioTemporal" for kind in reversed(kinds)),
            block_out_channels=self.widths,
            num_attention_heads=self.heads,
            layers_per_block=self.layers,
            cross_attention_dim=self.image_context + 2 * self.trajectory_points * self.sinusoid_width,
            addition_time_embed_dim=self.setting_width,
            projection_class_embeddings_input_dim=3 * self.setting_width,
        )


class GenScene(nn.Module):
    def __init__(self, config: GenSceneConfig, unet: UNetSpatioTemporalConditionModel | None = None) -> None:
        """A given `unet` is changed in place and keeps its weights."""
        super().__init__()
        self.config = config
        self.unet = unet or config.stock_unet()
        for block in (*self.unet.down_blocks, self.unet.mid_block, *self.unet.up_blocks):
            for index, stock in enumerate(getattr(block, "attentions", ())):
                block.attentions[index] = GenSceneTransformer(stock, config.gam, config.wem_window)
        self._ring = (closed_into_ring(self.unet),)  # the tuple keeps the twin out of the state dict

    def forward(
        self,
        frames: Float[Tensor, "clips frames channels height strip"],
        noise_level: Float[Tensor, "clips"],
        reference: Float[Tensor, "clips reference_channels height strip"],
        image_context: Float[Tensor, "clips image_context"],
        path: Float[Tensor, "clips steps 2"],
        settings: Float[Tensor, "clips 3"],
        ring: bool = False,
    ) -> Float[Tensor, "clips frames out_channels height strip"]:
        """`settings` are SVD's three added numbers, which the model embeds beside the noise level."""
        trajectory = encode_trajectory(path, self.config.trajectory_points, self.config.sinusoid_width)
        context = torch.cat([image_context, trajectory.to(image_context.dtype)], dim=-1)[:, None]
        sample = torch.cat([frames, reference[:, None].expand(-1, frames.shape[1], -1, -1, -1)], dim=2)
        return (self._ring[0] if ring else self.unet)(sample, noise_level, context, settings).sample
