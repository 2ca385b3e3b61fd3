"""A full-size GenScene in `generate`: the first frame and the ego's path in; one view out."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from roadcast.checkpoints.svd_folder import IMAGE_ENCODER
from roadcast.checkpoints.tuned_svd import GenSceneInfo
from roadcast.errors import InputError
from roadcast.formats.images import Picture
from roadcast.geometry import pose
from roadcast.models.svd import embed_images, to_images, to_pictures
from roadcast.pipeline.recordings import grids_of
from roadcast.pipeline.video_models.base import Drafted, Options, Plan
from roadcast.pipeline.video_models.tuned_svd import TunedSvd
from roadcast.render.photos.shot import Shot
from roadcast.render.renderer import Renderer
from roadcast.sampling.diffusion import Conditioning
from roadcast.sampling.memory import Part
from roadcast.sampling.svd import image_encoder_part
from roadcast.sampling.tuned_svd import draft_channels, genscene_conditioning


class Model(TunedSvd):
    record = GenSceneInfo

    def __init__(self, name: str, folder: Path, options: Options) -> None:
        super().__init__(name, folder, options)
        self.lookahead = 1.5 * self.frames / self.fps
        self.labels = "partial" if self.info.reads_draft else "none"

    def check(self, plan: Plan) -> None:
        if len(plan.cameras) > 1:
            raise InputError("GenScene draws one camera; leave out --cameras, or name only one")
        super().check(plan)

    def rehearsal(self, views: int, size: tuple[int, int], latent: tuple[int, int, int]) -> Conditioning:
        shapes = {
            "latents": (1, *latent),
            "embedding": (self.info.unet.image_context,),
            "path": (self.frames, 2),
            "draft": (self.frames, latent[0] + 1, *latent[1:]),
        }
        return genscene_conditioning(self.info, {name: torch.empty(1, *shape) for name, shape in shapes.items()})

    def other_parts(self) -> dict[str, Part]:
        return {IMAGE_ENCODER: image_encoder_part(self.info.image_encoder)}

    def rounds(self, first: Drafted, stretches: Iterator[list[Drafted]], plan: Plan) -> Iterator[Sequence[Picture]]:
        if first.given[0] is None:
            plan.notes.append("There is no photo, so GenScene starts from the draft's first frame.")
        yield first.pictures
        (picture,), start, ignored = first.pictures, first.frame.moment.time, 0
        latent = self.encode(to_images(picture[None]))
        for stretch in stretches:
            inputs = self._inputs(picture, start + np.arange(self.frames) / plan.fps, plan) | {"latents": latent}
            batch = {name: tensor[None].to(self.placement.device) for name, tensor in inputs.items()}
            latents = self.denoise(latent.shape[1:], genscene_conditioning(self.info, batch))
            pictures = to_pictures(self.decode(latents[: len(stretch) + 1]))
            yield from ([each] for each in pictures[1:])
            picture, latent, start = pictures[-1], latents[-1:], stretch[-1].frame.moment.time
            ignored += sum(drafted.given[0] is not None for drafted in stretch)
        if ignored:
            plan.notes.append(f"GenScene starts from one picture, so {ignored} later ones were not used.")

    def _inputs(self, reference: Picture, times: np.ndarray, plan: Plan) -> dict[str, Tensor]:
        """As in training, a round's draft is its own reference, reprojected."""
        poses, (camera,) = plan.scene.ego_trajectory().pose(times), plan.cameras
        inputs = {"path": torch.from_numpy((pose.invert(poses[0]) @ poses)[:, :2, 3]).float()}
        with self.placement.using(clip := self.networks[IMAGE_ENCODER]):
            inputs["embedding"] = embed_images(clip, to_images(reference[None]))[0]
        if self.info.reads_draft:
            shot = Shot(reference, camera, times[0], poses[0] @ camera.ego_from_camera)
            renderer = Renderer(plan.scene, plan.cameras, [shot], grids_of(plan.scene), times[-1])
            views = [renderer.render(time).views[0] for time in times.tolist()]
            inputs["draft"] = draft_channels(views, self.encode)
        return inputs
