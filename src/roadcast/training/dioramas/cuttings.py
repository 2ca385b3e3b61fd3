"""What a diorama takes from a real picture: its skyline, a piece of its road, and its sky."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import UInt8

from roadcast.geometry import pose
from roadcast.render.photos.plates import spread
from roadcast.render.photos.shot import Shot

TILE = (512, 192)
ROAD = (6.0, 3.6)
"""The metres along and across that a road's tile shows."""
_LOWEST = 0.06  # of a picture's width; a lower skyline has too few pixels
Tile = UInt8[np.ndarray, "192 512 4"]


class Cuttings(NamedTuple):
    upright: Tile
    """From the skyline down to the horizon. The sky is transparent."""
    road: Tile
    sky: Tile


def cut(shot: Shot) -> Cuttings | None:
    """None if too little stands above the horizon, or if the picture has no ground."""
    camera, above = shot.camera, shot.directions[..., 2].min(axis=1) > 0
    scale = camera.height / len(above)
    top, horizon = round(scale * (shot.sky.mean(axis=1) < 0.9).argmax()), round(scale * above.sum())
    if horizon - top < _LOWEST * camera.width or horizon > 0.85 * camera.height:
        return None
    opacity = cv2.resize(255 * (1 - cv2.dilate(shot.sky.astype(np.uint8), np.ones((2, 2), np.uint8))), camera.size)
    upright = np.dstack([shot.image, opacity])[top:horizon]
    width = round(camera.width * TILE[1] / len(upright))
    upright = cv2.resize(upright, (width, TILE[1]), interpolation=cv2.INTER_AREA)
    upright = np.pad(upright, ((0, 0), (0, max(0, TILE[0] - width)), (0, 0)), "symmetric")
    start = (upright.shape[1] - TILE[0]) * (opacity[:, : camera.width // 2].mean() < opacity.mean())

    nearest = camera.translation[2] * camera.intrinsics[1] / (camera.height - horizon)
    x, y = np.meshgrid(nearest + np.linspace(0.5, 0.5 + ROAD[0], TILE[0]), np.linspace(-0.5, 0.5, TILE[1]) * ROAD[1])
    pixels = camera.project(pose.apply(pose.invert(camera.ego_from_camera), np.dstack([x, y, 0 * x])))
    road = cv2.remap(shot.image, pixels.astype(np.float32), None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)

    sky = spread(shot.small_image, shot.sky) if shot.sky.any() else np.full_like(shot.small_image, 235)
    sky = cv2.resize(sky[above], TILE)
    return Cuttings(upright[:, start : start + TILE[0]], *(cv2.cvtColor(x, cv2.COLOR_RGB2RGBA) for x in (road, sky)))
