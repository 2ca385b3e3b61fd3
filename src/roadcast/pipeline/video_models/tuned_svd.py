"""What the models of the `genscene` and `drivedreamer2` recipes share in `generate`.

A long video is made in rounds of the trained length, each of which starts from the last frame of the one before.
"""

import itertools
import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from roadcast.checkpoints.svd_folder import UNET, VAE
from roadcast.formats.images import Picture
from roadcast.models.svd import Images, Latents, encode_images
from roadcast.pipeline.video_models.base import Drafted, Options, Plan
from roadcast.pipeline.video_models.full_size import FullSize
from roadcast.sampling.diffusion import Conditioning, draw_noise, sample
from roadcast.sampling.memory import Part
from roadcast.sampling.svd import decode, decoder_part


class TunedSvd(FullSize):
    denoiser = UNET

    def __init__(self, name: str, folder: Path, options: Options) -> None:
        super().__init__(name, folder, options)
        info = self.info
        self.size, self.frames, self.fps, self.multiple = info.size, info.frames, info.fps, info.vae.reduction
        self.front_only = len(info.cameras) == 1

    @abstractmethod
    def rehearsal(self, views: int, size: tuple[int, int], latent: tuple[int, int, int]) -> Conditioning:
        """One round's conditions, without values."""

    def other_parts(self) -> dict[str, Part]:
        return {}

    def check(self, plan: Plan) -> None:
        super().check(plan)
        info, views, size = self.info, len(plan.cameras), plan.cameras[0].size
        channels, rows, columns = info.vae.latent_channels, size[1] // self.multiple, size[0] // self.multiple

        def denoise(unet: Any, _: int) -> object:
            inputs = self.rehearsal(views, size, (channels, rows, columns)).inputs
            return unet(torch.empty(1, info.frames, channels, rows, views * columns), torch.empty(1), **inputs)

        parts = {UNET: Part(info.build, denoise, half=torch.float16), VAE: decoder_part(info.vae, size, info.frames)}
        self.make_room(parts | self.other_parts(), math.ceil((len(plan.times) - 1) / (info.frames - 1)))
        if (views, size) != (len(info.cameras), info.size) or not 0.75 <= plan.fps / info.fps <= 1.25:
            plan.notes.append(
                f"The model was trained on {', '.join(info.cameras)} at {info.size[0]}x{info.size[1]} and "
                f"{info.fps:g} fps; elsewhere its pictures may fall apart."
            )

    def finish(self, drafts: Iterable[Drafted], plan: Plan) -> Iterator[Sequence[Picture]]:
        self.generator = torch.Generator().manual_seed(plan.scene.seed)
        pending = iter(drafts)
        first = next(pending)
        stretches = iter(lambda: list(itertools.islice(pending, self.info.frames - 1)), [])
        return self.rounds(first, stretches, plan)

    @abstractmethod
    def rounds(self, first: Drafted, stretches: Iterator[list[Drafted]], plan: Plan) -> Iterator[Sequence[Picture]]:
        """Each frame's pictures. A stretch is the new frames of one round; the last may be short."""

    def encode(self, images: Images) -> Latents:
        with self.placement.using(vae := self.networks[VAE]):
            return self.info.vae.scaling_factor * encode_images(vae, images)

    def denoise(self, shape: Sequence[int], conditioning: Conditioning) -> Latents:
        """One round, from frames of this shape."""
        noise = draw_noise((1, self.info.frames, *shape), self.generator, self.placement.device)
        with self.placement.using(unet := self.networks[UNET]):
            return sample(unet, noise, conditioning, self.sampling, self.placement.batches(UNET))[0]

    def decode(self, latents: Latents) -> Images:
        with self.placement.using(vae := self.networks[VAE]):
            return decode(vae, latents, self.placement.parts[VAE].chunk)
