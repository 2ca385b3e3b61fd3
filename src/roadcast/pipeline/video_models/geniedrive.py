"""GenieDrive's video model, which paints the scene's semantic maps in the look of a first frame.

A long video is made in rounds, each starting from the last frame of the one before. The authors keep the model's copy
of that frame, which repeats it at each join. Here rounds share it: 81 + 80 + 80 frames make 241. What the copy gets
wrong is added back to the frames that follow, fading out, so that the picture does not jump.
"""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from roadcast.checkpoints.wan_folder import CODEC, TRANSFORMER, WanInfo
from roadcast.errors import InputError
from roadcast.formats.images import Picture
from roadcast.models.wan_codec import FRAME_STRIDE, Videos, squeeze
from roadcast.pipeline.recordings import grids_of
from roadcast.pipeline.video_models.base import Drafted, Options, Plan
from roadcast.pipeline.video_models.full_size import FullSize
from roadcast.render.renderer import Renderer
from roadcast.render.semantic_video import SemanticVideo
from roadcast.sampling import wan
from roadcast.sampling.diffusion import draw_noise, sample

FADE = 8
"""Frames over which a round leaves the picture that it starts from."""
_ASPECT_TOLERANCE = 0.03


class _Cue(NamedTuple):
    """What a round needs of one frame, for each view."""

    maps: Sequence[Picture]
    given: Sequence[Picture | None]


class Model(FullSize):
    record, denoiser = WanInfo, TRANSFORMER
    labels = "partial"  # it invents what lies beyond the grid
    frames = 37

    def __init__(self, name: str, folder: Path, options: Options) -> None:
        super().__init__(name, folder, options)
        self.footage = self.info.footage
        self.size, self.fps = self.footage.picture_size, self.footage.fps

    def check(self, plan: Plan) -> None:
        footage, views, (width, height) = self.footage, len(plan.cameras), plan.cameras[0].size
        if abs(width / height / footage.aspect - 1) > _ASPECT_TOLERANCE:
            usual, similar = "x".join(map(str, footage.picture_size)), f"{width}x{round(width / footage.aspect)}"
            raise InputError(
                f"the model {self.name} knows one shape of picture: give --size {usual}, or another in that shape "
                f"such as {similar}, not {width}x{height}"
            )
        length = min(footage.frames, len(plan.times))
        parts = {
            TRANSFORMER: wan.denoiser_part(self.info.network, self.info.codec, views, length, footage.size),
            CODEC: wan.codec_part(self.info.codec, length, footage.size),
        }
        self.make_room(parts, max(1, -(-(len(plan.times) - 1) // (footage.frames - 1))))

        photographed = {photo.camera for photo in plan.scene.photos}
        drafted = [camera.name for camera in plan.cameras if camera.name not in photographed]
        notes = {
            f"The model learned from {footage.views} views together; this run has {views}.": views != footage.views,
            f"The model learned motion at {footage.fps:g} fps; this run has {plan.fps:g}.": plan.fps != footage.fps,
            f"The model draws {footage.size[0]} pixels across, so the pictures are enlarged.": width > footage.size[0],
            f"With no photo from {', '.join(drafted)}, the model may keep the draft's look.": bool(drafted),
            "With no occupancy, the semantic maps have an invented roadside, which is not the photos'.": (
                bool(photographed) and not plan.scene.occupancy
            ),
        }
        plan.notes.extend(note for note, applies in notes.items() if applies)

    def finish(self, drafts: Iterable[Drafted], plan: Plan) -> Iterator[Sequence[Picture]]:
        generator, drafts = torch.Generator().manual_seed(plan.scene.seed), iter(drafts)
        bare = Renderer(plan.scene, plan.cameras, grids=grids_of(plan.scene)) if plan.scene.photos else None
        opening, video = next(drafts), SemanticVideo(self.footage.map_rate, bare)
        cues = (_Cue(video.maps(frame), given) for frame, given in itertools.chain([opening], drafts))
        pictures = opening.pictures
        window, shared = list(itertools.islice(cues, self.footage.frames)), 0
        while len(window) > shared:
            for last in itertools.islice(self._round(window, pictures, generator), shared, None):
                yield last
            pictures, shared = last, 1
            window = [window[-1]._replace(given=last), *itertools.islice(cues, self.footage.frames - 1)]

    def _round(self, cues: list[_Cue], first: Sequence[Picture], generator: torch.Generator) -> Iterator[list[Picture]]:
        size = first[0].shape[1], first[0].shape[0]
        videos = self._paint(cues + cues[-1:] * (-(len(cues) - 1) % FRAME_STRIDE), first, generator)
        misses = np.subtract(first, squeeze(videos[:, 0], size), dtype=np.float32)
        misses[[real is None for real in cues[0].given]] = 0  # a draft is never shown, so there is nothing to join
        for index, cue in enumerate(cues):
            painted = squeeze(videos[:, index], size)
            if index < FADE:
                painted = (painted + (1 - index / FADE) * misses).round().clip(0, 255).astype(np.uint8)
            yield [own if real is None else real for own, real in zip(painted, cue.given, strict=True)]

    def _paint(self, cues: list[_Cue], first: Sequence[Picture], generator: torch.Generator) -> Videos:
        """A view that is given throughout is held, so that the others can attend to it."""
        size, device = self.footage.size, self.placement.device
        network, codec = self.networks[TRANSFORMER], self.networks[CODEC]
        given = list(zip(*(cue.given for cue in cues), strict=True))
        held = torch.tensor([len(cues) > 1 and all(real is not None for real in view) for view in given], device=device)
        with self.placement.using(codec):
            maps = np.stack([squeeze(cue.maps, size) for cue in cues], axis=1)
            batch = {name: x[None] for name, x in wan.encode_conditions(codec, maps, squeeze(first, size)).items()}
            known = torch.zeros_like(batch["semantics"])
            for view in held.nonzero().flatten().tolist():
                known[:, view] = codec.encode(squeeze(given[view], size)[None])
        conditioning = wan.conditioning(batch, codec.prompts)
        conditioning = dataclasses.replace(conditioning, given=known, held=held.view(1, -1, 1, 1, 1, 1))
        with self.placement.using(network):
            latents = sample(network, draw_noise(known.shape, generator, device), conditioning, self.sampling)
        del conditioning  # with its keys and values
        with self.placement.using(codec):
            return codec.decode(latents[0])
