"""DriveDreamer-2's full-size road model: a frozen Stable Diffusion that a ControlNet steers by the trajectories."""

from dataclasses import dataclass

import torch
from diffusers import AutoencoderKL, ControlNetModel, DDPMScheduler, UNet2DConditionModel
from jaxtyping import Float, Int, UInt8
from torch import Tensor

Latents = Float[Tensor, "batch channels rows columns"]
Pictures = UInt8[Tensor, "batch height width 3"]


@dataclass(frozen=True)
class StableDiffusion:
    """The frozen parts. They are no submodule of the ControlNet, so checkpoints and averages leave them out."""

    unet: UNet2DConditionModel
    vae: AutoencoderKL
    scheduler: DDPMScheduler
    prompt: Float[Tensor, "1 tokens width"]
    """The one prompt, encoded."""

    @property
    def reduction(self) -> int:
        """Pixels to a latent, each way."""
        return 2 ** (len(self.vae.config.block_out_channels) - 1)

    def new_controlnet(self, copy_weights: bool = False) -> ControlNetModel:
        widths = (16, 32, 96, 256)[: len(self.vae.config.block_out_channels)]
        return ControlNetModel.from_unet(
            self.unet, load_weights_from_unet=copy_weights, conditioning_embedding_out_channels=widths
        )

    @torch.no_grad()
    def encode(self, pictures: Pictures, generator: torch.Generator) -> Latents:
        distribution = self.vae.encode(2 * self._unit(pictures) - 1).latent_dist
        return distribution.sample(generator) * self.vae.config.scaling_factor

    @torch.no_grad()
    def decode(self, latents: Latents) -> Pictures:
        pictures = self.vae.decode(latents / self.vae.config.scaling_factor).sample
        return (127.5 * (pictures.float() + 1)).round().clamp(0, 255).byte().permute(0, 2, 3, 1)

    def predict(
        self, controlnet: torch.nn.Module, noisy: Latents, timesteps: Int[Tensor, "batch"], trajectories: Pictures
    ) -> Latents:
        """The noise or the velocity, whichever the base was trained to give."""
        prompt = self.prompt.expand(len(noisy), -1, -1)
        down, middle = controlnet(noisy, timesteps, prompt, self._unit(trajectories), return_dict=False)
        steering = {"down_block_additional_residuals": down, "mid_block_additional_residual": middle}
        return self.unet(noisy, timesteps, prompt, **steering).sample.float()

    def _unit(self, pictures: Pictures) -> Float[Tensor, "batch 3 height width"]:
        return pictures.to(self.prompt.device).permute(0, 3, 1, 2) / 255
