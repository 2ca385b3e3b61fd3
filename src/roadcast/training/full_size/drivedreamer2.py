"""DriveDreamer-2's recipe. The authors release a model for each way of giving pictures; here one learns them all."""

import functools
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from jaxtyping import Bool, Int
from torch import Tensor, nn

from roadcast.checkpoints.published import find_file, lasting_name
from roadcast.checkpoints.tuned_svd import TEXT_ENCODER, DriveDreamer2Info, load_text_encoder, save_text_encoder
from roadcast.errors import InputError
from roadcast.formats.files import read_json
from roadcast.geometry import rig
from roadcast.models.drivedreamer2 import DriveDreamer2Config
from roadcast.models.svd import to_images
from roadcast.models.svd_unet import Video
from roadcast.sampling.diffusion import Conditioning
from roadcast.sampling.tuned_svd import as_strip, drivedreamer2_conditioning
from roadcast.training.full_size.cache import Batch, Encoder
from roadcast.training.full_size.settings import Shape
from roadcast.training.full_size.svd import SvdRecipe
from roadcast.training.full_size.takes import Take

# What is given (the first frame of all views, the front view's first frame, the front video), and how often.
MODES = {
    (False, False, False): 0.3,
    (True, True, False): 0.3,
    (False, True, True): 0.2,
    (True, True, True): 0.1,  # the later rounds of a front video
    (False, True, False): 0.1,  # one photo
}


class DriveDreamer2Recipe(SvdRecipe):
    optimiser: ClassVar = {"warm_up": 100, "cosine": False, "weight_decay": 0.0, "betas": (0.9, 0.999)}
    added = r"(map|box)_encoder|text_projection|unet\.conv_in"

    def __init__(self, shape: Shape, licence: str | None, base: str, text_encoder: str, ring: bool) -> None:
        super().__init__(shape, licence, base)
        text_encoder = self.base.name if isinstance(self.base.info, DriveDreamer2Info) else text_encoder
        self.text_encoder = lasting_name(text_encoder)
        text = read_json(find_file(self.text_encoder, f"{TEXT_ENCODER}/config.json"), dict, 1)
        if text.get("model_type") != "clip_text_model":
            raise InputError(f"{text_encoder}: its {TEXT_ENCODER} is not CLIP's, as that of Stable Diffusion 2 is")
        unet = DriveDreamer2Config(
            **dict(self.base.unet),
            latent_channels=self.base.vae.latent_channels,
            halvings=len(self.base.vae.block_out_channels) - 1,
            text_width=text.get("hidden_size", 512),
            ring=ring,
        )
        self.describe(DriveDreamer2Info, unet=unet)
        self.options = {"name": "drivedreamer2", "base": self.base.name, "text": self.text_encoder, "ring": ring}
        self.encoding = ["drivedreamer2", self.base.stamp(), self.text_encoder]

    def encoder(self, device: torch.device) -> Encoder:
        to_latents, embed = self.latent_encoder(device), functools.cache(load_text_encoder(self.text_encoder).embed)

        def encode(take: Take) -> dict[str, Any]:
            if self.info.unet.ring and not rig.is_ring(take.cameras):
                raise InputError(f"{take.cut.recording.name}: its cameras do not see all round; leave out --ring")
            drawings = np.array(
                [
                    [[draw(frame, view) for view in frame.views] for draw in (renderer.hdmap, renderer.boxes)]
                    for renderer, frame in take.rendered()
                ]
            )
            return {
                "latents": torch.stack([to_latents(to_images(views)) for views in take.pictures]),
                "hdmap": drawings[:, 0],
                "boxes": drawings[:, 1],
                "text": embed(take.prompt),
                "front": np.array(take.cameras.index(rig.most_forward(take.cameras))),
            }

        return encode

    def conditioned(self, batch: Batch, generator: torch.Generator) -> tuple[Video, Conditioning]:
        frames, views = batch["latents"].shape[1:3]
        is_given = draw_given(batch["front"], frames, views, generator)
        return as_strip(batch["latents"]), drivedreamer2_conditioning(batch, is_given, self.info.vae.scaling_factor)

    def losses(self, model: nn.Module, batch: Batch, generator: torch.Generator) -> dict[str, Tensor]:
        return {"denoising": self.miss(model, batch, generator).square().mean()}

    def export(self, network: Any, folder: Path) -> None:
        super().export(network, folder)
        save_text_encoder(load_text_encoder(self.text_encoder), folder)


def draw_given(
    front: Int[Tensor, "clips"], frames: int, views: int, generator: torch.Generator
) -> Bool[Tensor, "clips frames views"]:
    """UniMVM's masks. The front video is never given if it is the only view."""
    odds = torch.tensor([share * (views > 1 or not mode[2]) for mode, share in MODES.items()])
    modes = torch.tensor(list(MODES))[torch.multinomial(odds, len(front), True, generator=generator)]
    first, photo, video = modes.T[..., None, None].to(front.device)
    is_first = torch.arange(frames, device=front.device)[:, None] == 0
    is_front = torch.arange(views, device=front.device) == front[:, None, None]
    return (first & is_first) | (photo & is_first & is_front) | (video & is_front)
