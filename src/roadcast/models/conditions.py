"""What the draft corrector is told, and how that is read off the renderer's controls."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from jaxtyping import Float, UInt8
from torch import Tensor

from roadcast.geometry import pose
from roadcast.render.photos.exposure import exposed
from roadcast.render.renderer import Controls

MULTIPLE = 32
"""Views are padded to a multiple of this."""
SEEN, SHADED, GUESSED, NEARNESS, HEIGHT, GIVEN = range(6)
PARALLAX = slice(6, 8)
CUES = 8
_NEAR, _SKY = 6, 1e3  # metres: at which the nearness is 1, and at which the sky is put
SKY_NEARNESS = _NEAR / _SKY


class Conditions(NamedTuple):
    """Clips whose first frame is the reference."""

    draft: UInt8[Tensor, "clips frames views height width 3"]
    cues: Float[Tensor, "clips frames views half_height half_width cues"]
    path: Float[Tensor, "clips frames 2"]
    """The ego's positions in its frame at the reference."""
    times: Float[Tensor, "clips frames"]
    ring: bool
    mapped: bool = False
    """A map has placed the surfaces, which it does better than the network would, so no pixel is moved."""

    def to(self, device: torch.device) -> "Conditions":
        draft, cues, path, times = (tensor.to(device) for tensor in self[:4])
        return self._replace(draft=draft, cues=cues, path=path, times=times)


class Strip(NamedTuple):
    """One frame of all views, padded."""

    draft: UInt8[np.ndarray, "views height width 3"]
    cues: Float[np.ndarray, "views half_height half_width cues"]
    time: float
    world_from_ego: pose.Pose


def pad(picture: np.ndarray) -> np.ndarray:
    rows, columns = picture.shape[:2]
    return cv2.copyMakeBorder(picture, 0, -rows % MULTIPLE, 0, -columns % MULTIPLE, cv2.BORDER_REFLECT)


def make_strip(
    views: Sequence[Controls], given: Sequence[np.ndarray | None], time: float, world_from_ego: pose.Pose
) -> Strip:
    """Drafts get their camera's exposure. A view that is `given` as a real picture takes its draft's place."""
    pairs = list(zip(views, given, strict=True))
    drafts = [pad(exposed(view.draft, view.exposure) if real is None else real) for view, real in pairs]
    cues = [_cues(view, real is not None) for view, real in pairs]
    return Strip(np.stack(drafts), np.stack(cues), time, world_from_ego)


def _cues(view: Controls, given: bool) -> Float[np.ndarray, "half_height half_width cues"]:
    def half(layer: np.ndarray) -> np.ndarray:
        return pad(layer)[::2, ::2]

    depth, mount = half(view.depth), view.camera.ego_from_camera.astype(np.float32)
    distance = np.where(depth > 0, depth, np.float32(_SKY))
    cues = np.empty((*depth.shape, CUES), np.float32)
    cues[..., SEEN] = 1 if given else half(view.seen)
    cues[..., SHADED] = 0 if given else half(view.shaded.view(np.uint8))
    cues[..., GUESSED] = 0 if given else half(view.guessed.view(np.uint8))
    cues[..., NEARNESS] = np.minimum(_NEAR / distance, 2)
    cues[..., HEIGHT] = np.tanh((mount[2, 3] + distance * (half(view.camera.rays()) @ mount[2, :2] + mount[2, 2])) / 3)
    cues[..., GIVEN] = given
    cues[..., PARALLAX] = 0 if given else half(view.parallax).clip(-128, 128)
    return cues


def conditions_of(strips: Sequence[Strip], ring: bool, mapped: bool = False) -> Conditions:
    """A batch of one clip."""
    poses = pose.invert(strips[0].world_from_ego) @ np.array([strip.world_from_ego for strip in strips])
    times = np.array([strip.time - strips[0].time for strip in strips], np.float32)
    arrays = np.stack([strip.draft for strip in strips]), np.stack([strip.cues for strip in strips])
    draft, cues, path, times_ = (
        torch.from_numpy(x)[None] for x in (*arrays, poses[:, :2, 3].astype(np.float32), times)
    )
    return Conditions(draft, cues, path, times_, ring, mapped)
