"""What a road model is told: the paper's picture of the trajectories, and what geometry can work out from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from roadcast.geometry.curves import Points
from roadcast.scene.classes import CLASSES, PALETTE, VEHICLES
from roadcast.traffic.bev.canvas import Canvas, shrunk
from roadcast.traffic.bev.guides import SHARP
from roadcast.traffic.bev.paths import PosePath, poses_of, vehicles_of

ORANGE, YELLOW = (255, 128, 0), (255, 255, 0)
REACH = 28.0
"""A road is generated this far from the guides and the vehicles."""
USUAL_LANE = 3.5
CHANNELS = 15
DOMAIN, GUIDE_X, GUIDE_Y, UNDER_MOVING, UNDER_STANDING = 0, 1, 2, 8, 11
_STRIPS = 2 * int(REACH) + 1


@dataclass(frozen=True)
class Conditions:
    channels: Float[np.ndarray, "channels rows columns"]
    """All between -1 and 1. Only GUIDE_X and GUIDE_Y change when the canvas is turned."""
    strips: Int[np.ndarray, "rows columns"]
    """Pixels with one number lie along one road at one offset from its guide, so they mostly show the same thing."""

    @property
    def domain(self) -> Bool[np.ndarray, "rows columns"]:
        return self.channels[DOMAIN] > 0

    @property
    def guide(self) -> Points:
        """The direction of the nearest guide."""
        return self.channels[GUIDE_X] + 1j * self.channels[GUIDE_Y]


def colour_of(path: PosePath) -> tuple[int, ...]:
    if path.ego or path.category in VEHICLES:
        return ORANGE if path.ego else YELLOW
    return {"pedestrian": (0, 160, 255), "bicycle": (200, 0, 255)}.get(
        path.category, tuple((PALETTE[CLASSES.index(path.category)] // 2).tolist())
    )


def trajectory_picture(canvas: Canvas, paths: Sequence[PosePath]) -> UInt8[np.ndarray, "rows columns 3"]:
    """The ground that each thing sweeps, in its colour on black, with the ego on top."""
    picture = np.zeros((*canvas.shape, 3), np.uint8)
    for path in reversed(paths):
        canvas.stroke(picture, [path.swept().points], colour_of(path), max(path.size[1], 1.0))
    return picture


def conditions_of(canvas: Canvas, paths: Sequence[PosePath], guides: Sequence[PosePath]) -> Conditions:
    points, directions = poses_of(guides)
    index, from_guide = canvas.nearest(points, directions)
    guide = canvas.turn(directions)[index]
    offset = np.clip(np.copysign(np.abs(from_guide), from_guide.imag), -REACH, REACH)
    offset = np.where(np.abs(from_guide.real) < 2, from_guide.imag.clip(-REACH, REACH), offset)
    phase = np.exp(2j * np.pi * offset / USUAL_LANE) * _fading(from_guide, 16)
    channels = [guide.real, guide.imag, offset / REACH, phase.real, phase.imag]

    domain = np.abs(from_guide) < REACH
    for moving in (True, False):
        points, directions = poses_of([path.swept() for path in vehicles_of(paths) if path.moving == moving])
        nearest, from_path = canvas.nearest(points, directions)
        heading = np.r_[canvas.turn(directions), 0][nearest] * guide.conj() * _fading(from_path, 8)
        gap = np.hypot(from_path.imag, np.maximum(np.abs(from_path.real) - 1, 0))
        channels += [heading.real, heading.imag, _fading(gap, 3)]
        domain |= gap < REACH / 2

    picture = shrunk(trajectory_picture(canvas.refined(2), paths), 2).transpose(2, 0, 1) / 255
    strips = _sections(guides)[index] * _STRIPS + (offset + REACH).round().astype(int)
    return Conditions((np.stack([domain, *channels, *picture]) * domain).astype(np.float32), strips)


def _fading(offsets: Points, metres: float) -> Float[np.ndarray, "rows columns"]:
    return np.maximum(1 - np.abs(offsets) / metres, 0)


def _sections(guides: Sequence[PosePath]) -> Int[np.ndarray, "poses"]:
    """A number for each stretch of a guide between sharp turns, and for each turn."""
    starts = []
    for guide in guides:
        padded = np.pad(guide.directions, 6, "edge")
        sharp = np.abs(np.angle(padded[12:] / padded[:-12])) > 12 * SHARP
        starts.append(np.r_[True, sharp[1:] != sharp[:-1]])
    return np.concatenate(starts).cumsum() - 1
