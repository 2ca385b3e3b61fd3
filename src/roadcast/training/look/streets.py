"""What the painter learns from: simulated views, and the teacher's view of real ones. Both are kept on disk."""

import itertools
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float, UInt8
from safetensors import safe_open
from safetensors.numpy import save
from safetensors.torch import load_file
from torch import Tensor

from roadcast.checkpoints.folder import write_weights
from roadcast.errors import InputError
from roadcast.formats.files import staged_file
from roadcast.formats.images import Picture, read_image
from roadcast.geometry import rig
from roadcast.geometry.camera import fit
from roadcast.models.filters import to_unit
from roadcast.progress import track
from roadcast.render.renderer import Renderer
from roadcast.render.sheet import make_sheet
from roadcast.traffic.samples import lasting_scene
from roadcast.training.data import TrainingData
from roadcast.training.loading import make_all
from roadcast.training.look.teacher import Teacher, glance

VIEW = (448, 256)
VIEWS = 4
"""Of each scene."""
_CAMERAS = (0.09, 0.55, 0.09, 0.06, 0.15, 0.06)
_ZOOMS = {1.0: 0.8, 0.5: 0.1, 2.0: 0.1}  # what a view of another size looks like in a window of this one
_SECONDS = 6


def pick_real(data: TrainingData, root: Path, count: int, rng: np.random.Generator) -> list[Picture]:
    """Frames spread over the clips, by their weights, and as many stills as there are, up to half of all."""
    stills = [(file, source.bonnet) for source in data.stills for file in source.files(root)]
    chosen = rng.permutation(len(stills))[: count // 2 if data.training_clips else count]
    pictures = [_framed(read_image(stills[index][0]), stills[index][1]) for index in chosen]
    share = (count - len(pictures)) / (sum(source.weight for source in data.training_clips) or 1)
    for source in data.training_clips:
        clip = source.open(root)
        length = sum(1 for _ in clip.frames())
        wanted = set(np.linspace(0, length - 1, max(2, round(share * source.weight))).astype(int))
        pictures += [_framed(load(), source.bonnet) for index, (_, load) in enumerate(clip.frames()) if index in wanted]
    if len(pictures) < 2:
        raise InputError("the painter learns its look from at least two real pictures; give --clips or --stills")
    return pictures


def _framed(picture: Picture, bonnet: float) -> Picture:
    return fit(picture[: round(len(picture) * (1 - bonnet))], VIEW)


class Real(NamedTuple):
    pictures: UInt8[Tensor, "pictures 3 rows columns"]
    whole: Float[Tensor, "pictures features"]
    patches: Float[Tensor, "pictures tokens twice_features"]
    """These two are the teacher's sight of a window of each."""


@torch.no_grad()
def store_real(pictures: list[Picture], teacher: Teacher, rng: np.random.Generator, file: Path) -> None:
    stacked = torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2)
    sights = [teacher(glance(to_unit(picture[None]), rng)) for picture in track(stacked, "Looking at real pictures")]
    whole, patches = (torch.cat(part).bfloat16() for part in zip(*sights, strict=True))
    write_weights(Real(stacked, whole, patches)._asdict(), file, None)


def load_real(file: Path) -> Real:
    return Real(**load_file(file))


class Simulated:
    """Views of generated scenes. The first twentieth of the scenes is for validation."""

    def __init__(self, scenes: int, seed: int, folder: Path) -> None:
        self.seed, self.folder = seed, folder
        self.held_out = range(max(1, scenes // 20))
        self.training = range(self.held_out.stop, self.held_out.stop + scenes)

    def _file(self, scene: int) -> Path:
        return self.folder / f"scene-{scene:06d}.safetensors"

    def load(
        self, scene: int, start: int, stop: int
    ) -> tuple[UInt8[Tensor, "views rows columns channels"], Bool[Tensor, "1"]]:
        """Some of its sheets, and whether it is a clear day, like most real footage."""
        with safe_open(self._file(scene), "pt") as stored:
            return stored.get_slice("sheets")[int(start) : int(stop)], stored.get_tensor("plain")

    def fill(self, loaders: int) -> None:
        missing = [scene for scene in itertools.chain(self.held_out, self.training) if not self._file(scene).exists()]
        make_all(self._write, missing, loaders, "Simulating streets")

    def _write(self, number: int) -> None:
        rng = np.random.default_rng([self.seed, number, *b"sheet"])
        scene = lasting_scene(int(rng.integers(2**31, 2**32)), _SECONDS)
        if rng.random() < 0.4:
            scene = scene.replace(weather="clear", time_of_day="day")
        cameras, times = [], []
        for _ in range(VIEWS):
            camera = rig.NUSCENES[rng.choice(6, p=_CAMERAS)].resized(VIEW)
            zoom, (fx, fy, cx, cy) = rng.choice(list(_ZOOMS), p=list(_ZOOMS.values())), camera.intrinsics
            cameras.append(camera.model_copy(update={"intrinsics": (zoom * fx, zoom * fy, cx, cy)}))
            times.append(rng.uniform(0, scene.ego.states[-1][0]))
        frames = [Renderer(scene, [camera]).render(time) for camera, time in zip(cameras, times, strict=True)]
        sheets = [make_sheet(frame.moment, frame.views[0]) for frame in frames]
        plain = (scene.weather, scene.time_of_day) == ("clear", "day")
        with staged_file(self._file(number)) as staging:
            staging.write_bytes(save({"sheets": np.stack(sheets), "plain": np.array([plain])}))
