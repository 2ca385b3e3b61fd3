"""What a video model is trained on: a list of clips and stills."""

import glob
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from jaxtyping import Float
from pydantic import Field, PositiveFloat

from roadcast.errors import InputError
from roadcast.formats.clips import FOLDER_FPS, Clip, open_clip
from roadcast.formats.images import in_order, list_images
from roadcast.formats.scene_file import ListedPath
from roadcast.geometry.camera import Intrinsics, Record
from roadcast.pipeline.recordings import Footage, clip_camera, follow, pick_frames
from roadcast.scene.items import Items

Bonnet = Annotated[float, Field(ge=0, le=0.5)]


class ClipSource(Record):
    path: ListedPath
    """A video, a KITTI-style clip, a folder of frames, or a pattern such as `frames/a_*.jpg`."""
    fps: PositiveFloat = FOLDER_FPS
    intrinsics: Intrinsics | None = None
    camera_height: float | None = None
    bonnet: Bonnet = 0.0
    """The share of the rows to cut from the bottom."""
    weight: PositiveFloat = 1.0
    held_out: bool = Field(False, repr=False)  # the full-size recipes' cache is keyed by the repr
    """Only validation sees it, so that scores also tell of a new place."""

    def open(self, root: Path) -> Clip:
        if (root / self.path).exists():
            return open_clip(root / self.path, self.fps)
        files = _matching(root, self.path)
        return Clip(root / self.path, files, np.arange(len(files)) / self.fps)

    def read(self, root: Path, wanted: Float[np.ndarray, "frames"] | None = None) -> Footage:
        """The whole clip at about 10 Hz or, given `wanted` times, the frames nearest to them too."""
        clip = self.open(root)
        frames = pick_frames(clip, wanted)
        if wanted is None and len(frames.times) < 5:
            raise InputError(f"{clip.path}: too short to train on; it needs five frames a tenth of a second apart")
        return follow(clip, frames, clip_camera(clip, frames, self.intrinsics, self.camera_height), bonnet=self.bonnet)


class StillSource(Record):
    path: ListedPath
    """A photo, a folder of them or a pattern."""
    bonnet: Bonnet = 0.0

    def files(self, root: Path) -> list[Path]:
        files = list_images(root / self.path) if (root / self.path).is_dir() else _matching(root, self.path)
        if not files:
            raise InputError(f"{root / self.path}: has no images")
        return files


class TrainingData(Record):
    format: Literal[1] = 1
    licence: str | None = None
    clips: Items[ClipSource] = Field(default_factory=list)
    stills: Items[StillSource] = Field(default_factory=list)

    @property
    def training_clips(self) -> list[ClipSource]:
        return [clip for clip in self.clips if not clip.held_out]


def join_licences(*licences: str | None) -> str | None:
    """The terms of a model that inherits all of these."""
    return " AND ".join(dict.fromkeys(filter(None, licences))) or None


def _matching(root: Path, pattern: str) -> list[Path]:
    names = [pattern] if (root / pattern).is_file() else glob.glob(pattern, root_dir=root)  # noqa: PTH207 (may be absolute)
    if not names:
        raise InputError(f"{root / pattern}: no such file or folder")
    return in_order(root / name for name in names)
