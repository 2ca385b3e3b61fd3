"""Sets of cameras on one car."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from roadcast.errors import InputError
from roadcast.geometry.camera import Camera

MAX_CAMERAS = 32


def _distinct(cameras: tuple[Camera, ...]) -> tuple[Camera, ...]:
    if len({camera.name.upper() for camera in cameras}) < len(cameras):
        raise ValueError("two cameras have the same name")
    return cameras


Rig = Annotated[
    tuple[Camera, ...], Field(min_length=1, max_length=MAX_CAMERAS, fail_fast=True), AfterValidator(_distinct)
]

# One nuScenes car's calibration: focal length, cx, cy, position, rotation.
_NUSCENES = {
    "FRONT_LEFT": (1272.60, 826.62, 479.75, (1.5239, 0.4946, 1.5093), (0.675727, -0.673627, 0.212140, -0.211228)),
    "FRONT": (1266.42, 816.27, 491.51, (1.7008, 0.0159, 1.5110), (0.499802, -0.503032, 0.499780, -0.497371)),
    "FRONT_RIGHT": (1260.85, 807.97, 495.33, (1.5508, -0.4934, 1.4957), (0.206035, -0.202694, 0.682451, -0.671361)),
    "BACK_RIGHT": (1259.51, 807.25, 501.20, (1.0149, -0.4806, 1.5624), (0.122810, -0.132401, -0.700431, 0.690496)),
    "BACK": (809.22, 829.22, 481.78, (0.0283, 0.0035, 1.5791), (0.503787, -0.497403, -0.494185, 0.504550)),
    "BACK_LEFT": (1256.74, 792.11, 492.78, (1.0357, 0.4848, 1.5910), (0.692419, -0.703162, -0.116483, 0.112033)),
}
NUSCENES = tuple(
    Camera(name=f"CAM_{name}", width=1600, height=900, intrinsics=(f, f, cx, cy), translation=at, rotation=turn)
    for name, (f, cx, cy, at, turn) in _NUSCENES.items()
)
BUILT_IN = {"nuscenes": NUSCENES, "front": NUSCENES[1:2]}


def select(rig: Sequence[Camera], names: Sequence[str]) -> tuple[Camera, ...]:
    """The named cameras, in any letter case."""
    known = {camera.name.upper(): camera for camera in rig}
    for name in names:
        if name.upper() not in known:
            raise InputError(f"unknown camera {name!r}; the rig has {', '.join(camera.name for camera in rig)}")
    return tuple(dict.fromkeys(known[name.upper()] for name in names))


def most_forward(rig: Sequence[Camera]) -> Camera:
    return min(rig, key=lambda camera: abs(camera.yaw))


def clockwise(rig: Sequence[Camera]) -> tuple[Camera, ...]:
    """The order of the strip: round from the left, which for nuScenes is FL, F, FR, BR, B, BL."""
    return tuple(sorted(rig, key=lambda camera: (np.radians(95) - camera.yaw) % (2 * np.pi)))


def is_ring(strip: Sequence[Camera]) -> bool:
    """Whether each view meets the next, and the last the first, with gaps of at most 10 degrees."""
    return len(strip) > 2 and all(
        (left.yaw - right.yaw) % (2 * np.pi) < (left.field_of_view + right.field_of_view) / 2 + np.radians(10)
        for left, right in zip(strip, [*strip[1:], strip[0]], strict=True)
    )
