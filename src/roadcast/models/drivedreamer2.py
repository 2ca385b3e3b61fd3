"""DriveDreamer-2's video model: SVD on UniMVM's strip, with encoders for the HD map and the boxes, and a text prompt.

The U-Net reads the noisy latents, the given ones (zero elsewhere), their mask, and the two encoders' features.
Where the authors' code has a channel for each class of box, ours has colours. Their text feature takes the place
of SVD's image embedding directly; ours goes through a projection that starts at zero.
"""

from itertools import pairwise

import torch
from diffusers import UNetSpatioTemporalConditionModel
from jaxtyping import Bool, Float, UInt8
from torch import Tensor, nn

from roadcast.models.svd_unet import Count, UNetConfig, Video, Width, run_unet, swap_transformers
from roadcast.models.unimvm import close_into_ring

Drawings = UInt8[Tensor, "clips frames 3 height strip"]
_MAP_WIDTHS, _BOX_WIDTHS = (4, 8), (32, 20)  # inside each encoder, and of its output


class DriveDreamer2Config(UNetConfig):
    latent_channels: Count = 4
    halvings: Count = 3
    """From pixels to latents."""
    text_width: Width = 1024
    ring: bool = False
    """Whether the last view borders the first."""

    def stock_unet(self) -> UNetSpatioTemporalConditionModel:
        return self.build_stock(2 * self.latent_channels + 1 + _MAP_WIDTHS[1] + _BOX_WIDTHS[1], self.latent_channels)


class DriveDreamer2(nn.Module):
    def __init__(
        self, config: DriveDreamer2Config, fps: float, unet: UNetSpatioTemporalConditionModel | None = None
    ) -> None:
        """A given `unet` is changed in place and keeps its weights."""
        super().__init__()
        self.fps, self.unet = fps, unet or config.stock_unet()
        swap_transformers(self.unet)
        self.map_encoder, self.box_encoder = (_encoder(config.halvings, *w) for w in (_MAP_WIDTHS, _BOX_WIDTHS))
        self.text_projection = nn.Linear(config.text_width, config.image_context, bias=False)
        nn.init.zeros_(self.text_projection.weight)
        if config.ring:
            close_into_ring(self)

    def forward(
        self,
        noisy: Video,
        timestep: Float[Tensor, "clips"],
        given: Video,
        mask: Bool[Tensor, "clips frames 1 rows columns"],
        hdmap: Drawings,
        boxes: Drawings,
        shown: Float[Tensor, "clips"],
        text: Float[Tensor, "clips text_width"],
    ) -> Video:
        """`shown` is 1, or 0 to hide the map and the boxes."""
        dtype = self.text_projection.weight.dtype
        structure = [
            encoder(drawings.flatten(0, 1).to(dtype) / 127.5 - 1).unflatten(0, noisy.shape[:2])
            for encoder, drawings in ((self.map_encoder, hdmap), (self.box_encoder, boxes))
        ]
        inputs = [noisy, given, mask, torch.cat(structure, dim=2) * shown.view(-1, 1, 1, 1, 1)]
        time = self.unet.time_embedding(self.unet.time_proj(timestep).to(dtype))[:, None]
        return run_unet(self.unet, torch.cat(inputs, dim=2), time, self.text_projection(text.to(dtype)), self.fps)


def _encoder(halvings: int, inside: int, out: int) -> nn.Sequential:
    widths = [3, *[inside] * (halvings - 1), out]
    layers = [layer for pair in pairwise(widths) for layer in (nn.Conv2d(*pair, 4, stride=2, padding=1), nn.SiLU())]
    return nn.Sequential(*layers[:-1])
