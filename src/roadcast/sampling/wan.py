"""One round of GenieDrive's video model: what its network is given, and what must fit in memory."""

from collections.abc import Mapping

import numpy as np
import torch
from jaxtyping import Float, UInt8
from torch import Tensor

from roadcast.models.wan import MultiViewWan, WanConfig
from roadcast.models.wan_codec import CodecConfig, Videos, WanCodec, latent_grid
from roadcast.sampling.diffusion import Conditioning
from roadcast.sampling.memory import Part


def encode_conditions(
    codec: WanCodec, maps: Videos, first: UInt8[np.ndarray, "views height width 3"]
) -> dict[str, Tensor]:
    """Of one scene, by the names of the network's arguments."""
    return {
        "semantics": codec.encode(maps),
        "first_frame": codec.encode(first[:, None]),
        "image": codec.describe(first),
    }


def conditioning(batch: Mapping[str, Tensor], prompts: Float[Tensor, "2 tokens width"]) -> Conditioning:
    """From a batch of `encode_conditions`. Guidance's two branches differ only in their text."""
    inputs = {name: batch[name] for name in ("semantics", "first_frame", "image")}
    text, negative = prompts.to(inputs["image"].device)[:, None].expand(-1, len(inputs["image"]), -1, -1)
    return Conditioning(inputs | {"text": text, "memo": {}}, {"text": negative, "memo": {}}, frame_axis=3)


def denoiser_part(network: WanConfig, codec: CodecConfig, views: int, frames: int, size: tuple[int, int]) -> Part:
    shape = (1, views, network.latent_channels, *latent_grid(frames, size))

    def run(model: MultiViewWan, _: int) -> None:
        latents, text = torch.empty(shape), torch.empty(1, *codec.prompt_shape)
        image = torch.empty(1, views, 1 + (codec.image_side // codec.image_patch) ** 2, network.image_width)
        memos: list[dict] = [{}, {}]
        for memo in memos:
            model(latents, torch.empty(1), latents, latents[:, :, :, :1], image, text, memo)

    return Part(lambda: MultiViewWan(network), run)


def codec_part(codec: CodecConfig, frames: int, size: tuple[int, int]) -> Part:
    def run(model: WanCodec, _: int) -> object:
        """From its second latent frame on, only the result grows."""
        result = torch.empty(3, 3, frames, *size)  # with its copies on the way to bytes
        latents = torch.empty(1, model.vae.z_dim, *latent_grid(min(frames, 5), size), dtype=model.vae.dtype)
        return result, model.vae.decode(latents)

    return Part(lambda: WanCodec(codec), run)
