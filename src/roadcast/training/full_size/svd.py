"""What the recipes on Stable Video Diffusion share: the base, EDM's noising, and the model's folder."""

import math
from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from roadcast.checkpoints.parts import save_parts
from roadcast.checkpoints.svd_base import SvdBase
from roadcast.checkpoints.svd_folder import IMAGE_ENCODER, UNET, VAE
from roadcast.checkpoints.tuned_svd import TunedInfo
from roadcast.errors import InputError
from roadcast.models.svd import Images, Latents, encode_images
from roadcast.models.svd_unet import BLOCKS, Video
from roadcast.sampling.diffusion import Conditioning, draw_noise
from roadcast.training.data import join_licences
from roadcast.training.full_size.cache import Batch
from roadcast.training.full_size.recipe import FullSizeRecipe
from roadcast.training.full_size.settings import Shape

LOG_SIGMA = (1.0, 1.6)
"""The mean and the deviation of the training levels' logarithm, as in Vista."""
DROP_ALL, DROP_ONE = 0.1, 0.055
"""Vista drops each condition alone in 15% of clips, so it hardly ever sees guidance's other branch. These odds
give the same 15%."""


class SvdRecipe(FullSizeRecipe):
    blocks = BLOCKS
    adapted = r"unet\..*\.(to_[qkv]|to_out\.0|ff\.net\.(0\.proj|2))"
    offset_noise = 0.0
    info: Any

    def __init__(self, shape: Shape, licence: str | None, base: str) -> None:
        super().__init__(shape, licence)
        self.base = SvdBase(base)
        if any(side % self.base.vae.reduction for side in shape.size):
            raise InputError(f"the sides of --size must be multiples of {self.base.vae.reduction} for this base")
        if shape.frames < 3:  # at two, torch's bfloat16 convolution in time has a wrong gradient on a CPU
            raise InputError("a clip needs at least three --frames")

    def describe(self, kind: type[TunedInfo], **own: Any) -> None:
        """Sets `info`. A model that a recipe has made can be trained further, but only as the same network."""
        licence = join_licences(self.base.licence, self.licence)
        self.info = kind(licence=licence, vae=self.base.vae, **self.shape.model_dump(exclude={"stride"}), **own)
        self.continued = isinstance(self.base.info, TunedInfo)
        if self.continued and self.base.info.unet != self.info.unet:
            raise InputError(
                f"{self.base.name}: is a {self.base.info.kind} model that another recipe or other options made; "
                "use the same, or start from SVD or Vista"
            )

    def skeleton(self) -> nn.Module:
        return self.info.build()

    def build(self) -> nn.Module:
        return self.base.load(UNET) if self.continued else self.from_base()

    def from_base(self) -> nn.Module:
        return self.info.build(self.base.widened_unet(self.info.unet.stock_unet))

    def block_inputs(self) -> list[int]:
        unet, shape = self.base.unet, self.shape
        places = shape.frames * len(shape.cameras) * math.prod(shape.size) // self.base.vae.reduction**2
        return [
            places * width // 4**level
            for level, (width, attends) in enumerate(zip(unet.widths, unet.attention, strict=True))
            for _ in range((2 * unet.layers + 1) * (1 + attends))
        ]

    def latent_encoder(self, device: torch.device) -> Callable[[Images], Latents]:
        """Gives the posterior's mean, times the scaling factor."""
        vae = self.base.load(VAE).to(device)
        return lambda images: self.base.vae.scaling_factor * encode_images(vae, images)

    @abstractmethod
    def conditioned(self, batch: Batch, generator: torch.Generator) -> tuple[Video, Conditioning]:
        """A batch's clean latents, and what the network is told of them."""

    def miss(self, model: nn.Module, batch: Batch, generator: torch.Generator) -> Video:
        """The output less its target, at a random level; 0 in given frames. Its square is EDM's weighted error."""
        clean, conditioning = self.conditioned(batch, generator)
        clips, settings = len(clean), self.info.sampling

        def normal(*shape: int) -> Tensor:
            return draw_noise(shape, generator, clean.device)

        sigma = (LOG_SIGMA[0] + LOG_SIGMA[1] * normal(clips, 1, 1, 1, 1)).exp()
        noise = normal(*clean.shape) + self.offset_noise * normal(*clean.shape[:3], 1, 1)
        signal, spread = settings.mix(sigma)
        noisy = conditioning.hold(signal * clean + spread * noise, signal)
        output = model(noisy, settings.timestep(sigma).flatten(), **_dropped(conditioning, clips, generator))
        miss = output - (signal * noise - spread * clean)
        return miss if conditioning.held is None else miss * ~conditioning.held

    def export(self, network: Any, folder: Path) -> None:
        frozen = [VAE, IMAGE_ENCODER] if self.info.image_encoder else [VAE]
        parts = {UNET: network.state_dict()} | {part: self.base.tensors(part) for part in frozen}
        save_parts(folder, self.info, parts, torch.float16)


def _dropped(conditioning: Conditioning, clips: int, generator: torch.Generator) -> dict[str, Tensor]:
    """The inputs, with some as in guidance's other branch."""
    inputs, all_dropped = dict(conditioning.inputs), torch.rand(clips, generator=generator) < DROP_ALL
    for name, without in conditioning.unguided.items():
        dropped = (all_dropped | (torch.rand(clips, generator=generator) < DROP_ONE)).to(without.device)
        inputs[name] = torch.where(dropped.view(-1, *[1] * (without.ndim - 1)), without, inputs[name])
    return inputs
