"""A DriveDreamer-2 in `generate`: the map, the boxes, a prompt and whatever pictures are given in; all views out."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from roadcast.checkpoints.tuned_svd import DriveDreamer2Info, load_text_encoder
from roadcast.errors import InputError
from roadcast.formats.images import Picture
from roadcast.geometry import rig
from roadcast.models.svd import to_images, to_pictures
from roadcast.models.unimvm import to_views
from roadcast.pipeline.prompt import scene_prompt
from roadcast.pipeline.video_models.base import Drafted, Plan
from roadcast.pipeline.video_models.tuned_svd import TunedSvd
from roadcast.render.renderer import Renderer
from roadcast.sampling.diffusion import Conditioning
from roadcast.sampling.tuned_svd import drivedreamer2_conditioning


class Model(TunedSvd):
    record = DriveDreamer2Info
    takes = (*TunedSvd.takes, "prompt")
    labels = "partial"  # it is told the road and the boxes, and invents what stands beside them

    def check(self, plan: Plan) -> None:
        if self.info.unet.ring and not rig.is_ring(plan.cameras):
            raise InputError(f"the model {self.name} was trained with --ring, so its --cameras must see all round")
        super().check(plan)
        if not plan.scene.map.drivable:
            plan.notes.append("The scene has no map, which is all that tells DriveDreamer-2 how the car moves.")
        self.description["prompt"] = self.options.prompt or scene_prompt(plan.scene)

    def rehearsal(self, views: int, size: tuple[int, int], latent: tuple[int, int, int]) -> Conditioning:
        clip = (1, self.frames, views)
        drawing = torch.empty(*clip, size[1], size[0], 3, dtype=torch.uint8)
        text = torch.empty(1, self.info.unet.text_width)
        inputs = {"latents": torch.empty(*clip, *latent), "hdmap": drawing, "boxes": drawing, "text": text}
        return drivedreamer2_conditioning(inputs, torch.empty(clip, dtype=torch.bool), 1.0)

    def load(self) -> None:
        self.embed = functools.lru_cache(maxsize=64)(lambda prompt: load_text_encoder(self.folder).embed(prompt))
        self.embed(self.description["prompt"])  # the encoder is gone again before the other parts come
        super().load()

    def rounds(self, first: Drafted, stretches: Iterator[list[Drafted]], plan: Plan) -> Iterator[Sequence[Picture]]:
        renderer, carried = Renderer(plan.scene, plan.cameras), None
        for stretch in itertools.chain([next(stretches, [])], stretches):
            clip = [first, *stretch]
            latents = self._round(clip, carried, renderer)[: len(clip)]
            made = np.stack([to_pictures(self.decode(view)) for view in latents.unbind(dim=1)], axis=1)
            for drafted, views in itertools.islice(zip(clip, made, strict=True), carried is not None, None):
                yield [view if real is None else real for view, real in zip(views, drafted.given, strict=True)]
            first, carried = clip[-1], latents[-1]

    def _round(self, clip: list[Drafted], carried: torch.Tensor | None, renderer: Renderer) -> torch.Tensor:
        """The latents by frame and view. A short clip's last map and boxes are held until the round is full."""
        (width, height), views, device = renderer.cameras[0].size, len(renderer.cameras), self.placement.device
        channels, rows, columns = self.info.vae.latent_channels, height // self.multiple, width // self.multiple
        is_given = torch.zeros(self.frames, views, dtype=torch.bool, device=device)
        is_given[: len(clip)] = torch.tensor([[real is not None for real in drafted.given] for drafted in clip])
        latents = torch.zeros(self.frames, views, channels, rows, columns, device=device)
        if photos := [real for drafted in clip for real in drafted.given if real is not None]:
            latents[is_given] = self.encode(to_images(np.stack(photos)))
        if carried is not None:
            latents[0, ~is_given[0]], is_given[0] = carried[~is_given[0]], True
        inputs = {"latents": latents, "text": self.embed(self.description["prompt"])}
        for name, draw in (("hdmap", renderer.hdmap), ("boxes", renderer.boxes)):
            drawings = [[draw(frame, view) for view in frame.views] for frame, _ in clip]
            inputs[name] = torch.from_numpy(np.array(drawings + drawings[-1:] * (self.frames - len(clip))))
        batch = {name: tensor[None].to(device) for name, tensor in inputs.items()}
        conditioning = drivedreamer2_conditioning(batch, is_given[None], self.info.vae.scaling_factor)
        strip = self.denoise((channels, rows, views * columns), conditioning)
        return torch.where(is_given[..., None, None, None], latents, to_views(strip[None], views).view_as(latents))
