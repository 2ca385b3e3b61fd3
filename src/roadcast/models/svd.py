"""What the models that descend from Stable Video Diffusion share: its autoencoder and its CLIP image encoder.

Images are in [-1, 1]. `noise.py` has the noise levels and scalings.
"""

from typing import Annotated, Any, Literal

import numpy as np
import torch
from diffusers import AutoencoderKLTemporalDecoder
from jaxtyping import Float, UInt8
from pydantic import Field, PositiveFloat
from torch import Tensor, nn
from torch.nn import functional

from roadcast.errors import require_extra
from roadcast.geometry.camera import Record
from roadcast.models.finite import require_finite

Images = Float[Tensor, "frames 3 height width"]
Latents = Float[Tensor, "frames channels rows columns"]
Width = Annotated[int, Field(ge=1, le=16384)]
Count = Annotated[int, Field(ge=1, le=128)]
Widths = Annotated[tuple[Annotated[Width, Field(multiple_of=32)], ...], Field(min_length=1, max_length=6)]
_CLIP_MEAN, _CLIP_DEVIATION = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


class Arguments(Record):
    """Named as the library names them. The defaults are SVD's."""


class VaeConfig(Arguments):
    block_out_channels: Widths = (128, 256, 512, 512)
    layers_per_block: Count = 2
    latent_channels: Count = 4
    scaling_factor: PositiveFloat = 0.18215

    @property
    def reduction(self) -> int:
        return 2 ** (len(self.block_out_channels) - 1)

    def build(self) -> AutoencoderKLTemporalDecoder:
        blocks = ("DownEncoderBlock2D",) * len(self.block_out_channels)
        return AutoencoderKLTemporalDecoder(down_block_types=blocks, **self.model_dump())


class ImageEncoderConfig(Arguments):
    hidden_size: Width = 1280
    intermediate_size: Width = 5120
    num_hidden_layers: Count = 32
    num_attention_heads: Count = 16
    image_size: Width = 224
    patch_size: Count = 14
    projection_dim: Width = 1024
    hidden_act: Literal["gelu", "quick_gelu"] = "gelu"

    def build(self) -> nn.Module:
        require_extra("transformers", "video")
        from transformers import CLIPVisionConfig, CLIPVisionModelWithProjection

        return CLIPVisionModelWithProjection(CLIPVisionConfig(**self.model_dump()))


def to_images(pictures: UInt8[np.ndarray, "frames height width 3"]) -> Images:
    return torch.from_numpy(np.ascontiguousarray(pictures)).movedim(-1, -3) / 127.5 - 1


def to_pictures(images: Images) -> UInt8[np.ndarray, "frames height width 3"]:
    require_finite(images := images.float())
    return (127.5 * images + 128).clamp_(0, 255).byte().movedim(-3, -1).contiguous().cpu().numpy()


def clip_pixels(images: Images, side: int) -> Float[Tensor, "frames 3 side side"]:
    """CLIP's input as SVD was trained on it: blurred, squashed rather than cropped, and not clamped."""
    pixels = (images.float() + 1) / 2
    for _ in range(2):  # along the rows, then the columns
        sigma = max((pixels.shape[-1] / side - 1) / 2, 1e-3)
        reach = max(int(4 * sigma), 3) // 2
        kernel = (-0.5 * (torch.arange(-reach, reach + 1, device=pixels.device) / sigma) ** 2).softmax(dim=0)
        padded = functional.pad(pixels, (reach, reach, 0, 0), mode="reflect")
        pixels = functional.conv2d(padded, kernel.expand(3, 1, 1, -1), groups=3).mT
    pixels = functional.interpolate(pixels, (side, side), mode="bicubic", align_corners=True)
    mean, deviation = pixels.new_tensor([_CLIP_MEAN, _CLIP_DEVIATION])[..., None, None]
    return (pixels - mean) / deviation


@torch.no_grad()
def embed_images(encoder: Any, images: Images) -> Float[Tensor, "frames embedding"]:
    pixels = clip_pixels(images, encoder.config.image_size)
    return encoder(pixels.to(encoder.device, encoder.dtype)).image_embeds.float()


@torch.no_grad()
def encode_images(
    vae: AutoencoderKLTemporalDecoder, images: Images, generator: torch.Generator | None = None
) -> Latents:
    """The posterior's mean or, with a generator on the CPU, a sample of it; not yet times the scaling factor.

    Frames are independent, so they go one at a time and memory does not grow with their number.
    """
    latents = []
    for image in images:
        posterior = vae.encode(image[None].to(vae.device, vae.dtype)).latent_dist
        latent = posterior.mean.float()
        if generator is not None:
            latent = latent + posterior.std * torch.randn(latent.shape, generator=generator).to(latent.device)
        latents.append(latent)
    return torch.cat(latents)
