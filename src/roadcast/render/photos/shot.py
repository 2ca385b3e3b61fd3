"""A real picture with its camera, and the sky found in it."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8

from roadcast.geometry import pose
from roadcast.geometry.camera import Camera

ANALYSIS_WIDTH = 400


@dataclass(frozen=True, eq=False)
class Shot:
    image: UInt8[np.ndarray, "height width 3"]
    camera: Camera
    """At the size of the image."""
    time: float
    world_from_camera: pose.Pose
    depth: Float[np.ndarray, "rows columns"] | None = None
    """Metres along the optical axis, at any size; 0 where unknown."""
    delay: float = 0.0
    """How long after `time` the shutter fired."""

    @functools.cached_property
    def small_camera(self) -> Camera:
        """The size at which the picture is analysed."""
        shrink = min(1, ANALYSIS_WIDTH / max(self.camera.size))
        return self.camera.scaled(
            (max(8, round(self.camera.width * shrink)), max(8, round(self.camera.height * shrink)))
        )

    @functools.cached_property
    def small_image(self) -> UInt8[np.ndarray, "rows columns 3"]:
        return cv2.resize(self.image, self.small_camera.size, interpolation=cv2.INTER_AREA)

    @functools.cached_property
    def directions(self) -> Float[np.ndarray, "rows columns 3"]:
        """The small picture's rays in the ego frame."""
        return self.small_camera.directions() @ self.camera.ego_from_camera[:3, :3].T

    @functools.cached_property
    def sky(self) -> Bool[np.ndarray, "rows columns"]:
        return find_sky(self.small_image, self.directions[..., 2] > 0)


def find_sky(
    image: UInt8[np.ndarray, "rows columns 3"], above_horizon: Bool[np.ndarray, "rows columns"]
) -> Bool[np.ndarray, "rows columns"]:
    """Sky is smooth, bright or blue, and reaches the top of the picture."""
    if not above_horizon.any():
        return above_horizon
    red, green, blue = np.moveaxis(cv2.blur(image, (3, 3)).astype(np.float32), -1, 0)
    bright = np.percentile(blue[above_horizon], 97)
    contrast = cv2.morphologyEx(np.ascontiguousarray(image[..., 2]), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    is_blue = (blue > 1.2 * red + 8) & (blue > green) & (blue > 0.4 * bright)
    coloured = above_horizon & (is_blue | ((blue > 0.62 * bright) & (blue > 0.88 * red)))
    smooth = cv2.morphologyEx((coloured & (contrast < 16)).astype(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    _, regions, stats, _ = cv2.connectedComponentsWithStats(smooth, connectivity=4)
    is_sky = (stats[:, cv2.CC_STAT_TOP] < 0.06 * len(image)) & (stats[:, cv2.CC_STAT_AREA] > 0.003 * smooth.size)
    is_sky[0] = False
    sky = is_sky[regions].astype(np.uint8)
    for _ in range(6):  # take in the rough rim, and the edges of clouds
        sky = cv2.dilate(sky, np.ones((3, 3), np.uint8)) & (coloured & (contrast < 60))
    if not sky.any() or above_horizon.all():
        return sky > 0
    _, regions = cv2.connectedComponents(1 - sky)
    return ~np.isin(regions, regions[~above_horizon])  # what does not reach the ground is a dark cloud
