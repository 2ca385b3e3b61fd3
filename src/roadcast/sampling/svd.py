"""Running Stable Video Diffusion's image encoder and its decoder, whose chunks overlap so that no seam shows."""

from collections.abc import Iterable, Iterator

import torch
from diffusers import AutoencoderKLTemporalDecoder
from jaxtyping import Float
from torch import Tensor

from roadcast.models.svd import ImageEncoderConfig, Images, Latents, VaeConfig, embed_images
from roadcast.sampling.memory import Part

OVERLAP = 3
CHUNKS = (14, 10, 7)
"""Frames decoded at once: Vista's number, then those for less memory."""


def image_encoder_part(config: ImageEncoderConfig) -> Part:
    """For `plan_memory`."""
    shape = (1, 3, config.image_size, config.image_size)
    return Part(config.build, lambda clip, _: embed_images(clip, torch.empty(shape)), half=torch.float16)


def decoder_part(config: VaeConfig, size: tuple[int, int], frames: int) -> Part:
    """For `plan_memory`."""
    shape = (config.latent_channels, size[1] // config.reduction, size[0] // config.reduction)

    def run(vae: AutoencoderKLTemporalDecoder, chunk: int) -> object:
        count = min(chunk, frames)
        return vae.decode(torch.empty(count, *shape, dtype=vae.dtype), count)

    return Part(config.build, run, CHUNKS)


def joined(clips: Iterable[Images], overlap: int = OVERLAP) -> Iterator[Float[Tensor, "3 height width"]]:
    """The frames of clips that each begin with the last of the one before. Frames that two share are averaged."""
    tail = None
    for clip in clips:
        if tail is not None:
            clip[:overlap].lerp_(tail, 0.5)
        tail = clip[-overlap:].clone()
        yield from (frame.clone() for frame in clip[:-overlap])  # so that no reader keeps a whole clip alive
        del clip
    yield from () if tail is None else tail


@torch.no_grad()
def decode(vae: AutoencoderKLTemporalDecoder, latents: Latents, chunk: int = CHUNKS[0]) -> Images:
    """From latents that are times the scaling factor, to images in main memory, not clamped."""
    latents = (latents / vae.config.scaling_factor).to(vae.device, vae.dtype)
    pieces = (latents[start : start + chunk] for start in range(0, max(len(latents) - OVERLAP, 1), chunk - OVERLAP))
    return torch.stack(list(joined(vae.decode(piece, len(piece)).sample.float().cpu() for piece in pieces)))
