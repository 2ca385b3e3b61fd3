"""What is frozen around the Wan transformer: its VAE, CLIP's image encoder less the last block, and two prompts."""

import math
from collections.abc import Iterable
from typing import Annotated

import numpy as np
import torch
from diffusers import AutoencoderKLWan
from einops import rearrange
from jaxtyping import Float, UInt8
from PIL import Image
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import interpolate
from transformers import CLIPVisionConfig, CLIPVisionModel
from transformers.image_utils import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from roadcast.geometry.camera import Record
from roadcast.models.finite import require_finite
from roadcast.models.wan import Count

Videos = UInt8[np.ndarray, "views frames height width 3"]
ViewLatents = Float[Tensor, "views channels latent_frames rows columns"]
FRAME_STRIDE, PIXEL_STRIDE = 4, 8
"""4n + 1 frames have n + 1 latent frames."""
_IMAGE_HEAD = 80


def latent_grid(frames: int, size: tuple[int, int]) -> tuple[int, int, int]:
    """The frames, rows and columns of latents that cover a video."""
    return 1 + math.ceil((frames - 1) / FRAME_STRIDE), size[1] // PIXEL_STRIDE, size[0] // PIXEL_STRIDE


def squeeze(pictures: Iterable[np.ndarray], size: tuple[int, int]) -> UInt8[np.ndarray, "n height width 3"]:
    """Resizes without a crop, as the authors do."""
    return np.stack([np.asarray(Image.fromarray(x).resize(size, Image.Resampling.BICUBIC)) for x in pictures])


class CodecConfig(Record):
    """The defaults are Wan2.1's."""

    vae_width: Count = 96
    image_width: Count = 1280
    image_layers: Annotated[int, Field(ge=1, le=256)] = 31
    image_side: Count = 224
    image_patch: Count = 14
    prompt_shape: tuple[Count, Count]
    """The tokens of the longer prompt, and their width."""


class WanCodec(nn.Module):
    """The VAE takes one view at a time, and goes through it one latent frame at a time."""

    prompts: Float[Tensor, "2 tokens text_width"]
    """umT5's embeddings of the prompt and of the negative prompt, padded with zeros."""

    def __init__(self, config: CodecConfig) -> None:
        super().__init__()
        self.config = config
        self.vae = AutoencoderKLWan(base_dim=config.vae_width)
        clip = CLIPVisionConfig(
            hidden_size=config.image_width,
            intermediate_size=4 * config.image_width,
            num_hidden_layers=config.image_layers,
            num_attention_heads=max(1, config.image_width // _IMAGE_HEAD),
            image_size=config.image_side,
            patch_size=config.image_patch,
            hidden_act="gelu",
        )
        self.clip = CLIPVisionModel(clip)
        self.register_buffer("prompts", torch.zeros(2, *config.prompt_shape))

    @torch.no_grad()
    def encode(self, videos: Videos) -> ViewLatents:
        """The posterior's mean, standardised."""
        mean, std = self._statistics()
        pixels = (rearrange(self._floats(video), "f c h w -> 1 c f h w") * 2 - 1 for video in videos)
        latents = torch.cat([self.vae.encode(video.to(self.vae.dtype)).latent_dist.mode() for video in pixels])
        return (latents - mean) / std

    @torch.no_grad()
    def decode(self, latents: ViewLatents) -> Videos:
        mean, std = self._statistics()
        videos = []
        for view in latents.split(1):
            pixels = self.vae.decode((view * std + mean).to(self.vae.dtype)).sample.float()
            require_finite(pixels)
            videos.append(rearrange((pixels * 127.5 + 128).byte(), "1 c f h w -> f h w c").cpu().numpy())
        return np.stack(videos)

    @torch.no_grad()
    def describe(self, pictures: UInt8[np.ndarray, "views height width 3"]) -> Float[Tensor, "views tokens width"]:
        """CLIP's tokens. The pictures are squeezed to a square, without a crop or antialiasing, as Wan does."""
        squares = interpolate(self._floats(pictures), self.config.image_side, mode="bicubic")
        mean, std = squares.new_tensor([OPENAI_CLIP_MEAN, OPENAI_CLIP_STD])[..., None, None]
        return self.clip(((squares - mean) / std).to(self.vae.dtype)).last_hidden_state

    def _floats(self, pictures: UInt8[np.ndarray, "n height width 3"]) -> Float[Tensor, "n 3 height width"]:
        return torch.tensor(pictures, device=self.vae.device).permute(0, 3, 1, 2) / 255

    def _statistics(self) -> Float[Tensor, "2 channels 1 1 1"]:
        config = self.vae.config
        return torch.tensor([config.latents_mean, config.latents_std], device=self.vae.device)[..., None, None, None]
