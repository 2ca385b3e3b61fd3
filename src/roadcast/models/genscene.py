"""GenScene: Stable Video Diffusion's U-Net, conditioned on a reference frame and a trajectory.

The reference frame is concatenated to every frame's input. Its context feature and the trajectory's encoding are
joined into the one token that every cross-attention reads. The defaults are the paper's full size.
"""

import copy
from typing import Self

import torch
from diffusers import UNetSpatioTemporalConditionModel
from jaxtyping import Float
from pydantic import model_validator
from torch import Tensor, nn

from roadcast.models.svd_unet import Count, UNetConfig, Video, Width, run_unet, swap_transformers, use_original_norms
from roadcast.models.trajectory_encoding import encode_trajectory
from roadcast.models.unimvm import closed_into_ring


class GenSceneConfig(UNetConfig):
    in_channels: Width = 4
    reference_channels: Width = 4
    out_channels: Width = 4
    trajectory_points: Count = 5
    """As in Vista's annotations, on which the paper trains."""
    sinusoid_width: Width = 128
    gam: bool = True
    wem_window: Count | None = 5
    """None keeps plain self-attention."""

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        if self.wem_window and self.wem_window % 2 == 0:
            raise ValueError("the window of WEM must be odd")
        return self

    @property
    def trajectory_width(self) -> int:
        return 2 * self.trajectory_points * self.sinusoid_width

    def stock_unet(self) -> UNetSpatioTemporalConditionModel:
        return self.build_stock(self.in_channels + self.reference_channels, self.out_channels, self.trajectory_width)


class GenScene(nn.Module):
    """As the core of the small model."""

    def __init__(self, config: GenSceneConfig, unet: UNetSpatioTemporalConditionModel | None = None) -> None:
        """A given `unet` is changed in place and keeps its weights."""
        super().__init__()
        self.config = config
        self.unet = unet or config.stock_unet()
        swap_transformers(self.unet, config.gam, config.wem_window)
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


class LatentGenScene(nn.Module):
    """As in the paper, on Vista's plan: the first frame is given without noise, and has its own time embedding."""

    def __init__(
        self, config: GenSceneConfig, fps: float, unet: UNetSpatioTemporalConditionModel | None = None
    ) -> None:
        """A given `unet` is changed in place and keeps its weights."""
        super().__init__()
        self.fps, self.unet = fps, unet or config.stock_unet()
        self.given_embedding = copy.deepcopy(self.unet.time_embedding)
        swap_transformers(self.unet, config.gam, config.wem_window)
        use_original_norms(self.unet)

    def forward(
        self,
        noisy: Video,
        timestep: Float[Tensor, "clips"],
        reference: Float[Tensor, "clips channels rows columns"],
        embedding: Float[Tensor, "clips image_context"],
        trajectory: Float[Tensor, "clips trajectory_width"],
        draft: Video | None = None,
    ) -> Video:
        """A `draft` has the config's input channels beyond the noisy ones."""
        level = self.unet.time_proj(timestep).to(self.unet.conv_in.weight.dtype)[:, None]
        later = self.unet.time_embedding(level).expand(-1, noisy.shape[1] - 1, -1)
        time = torch.cat([self.given_embedding(level), later], dim=1)
        inputs = [noisy, reference[:, None].expand_as(noisy), *([] if draft is None else [draft])]
        return run_unet(self.unet, torch.cat(inputs, dim=2), time, torch.cat([embedding, trajectory], dim=1), self.fps)
