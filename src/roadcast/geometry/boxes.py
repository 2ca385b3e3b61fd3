"""Oriented boxes, and line segments as a camera sees them."""

import itertools

import numpy as np
from jaxtyping import Bool, Float

from roadcast.geometry import pose
from roadcast.geometry.camera import Camera

UNIT_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
"""Corners 4 to 7 are the front face."""
EDGES = np.array([(a, b) for a, b in itertools.combinations(range(8), 2) if (a ^ b).bit_count() == 1])
NEAR = 0.05


def corners(frame_from_box: pose.Pose, size: Float[np.ndarray, "*batch 3"]) -> Float[np.ndarray, "*batch 8 3"]:
    return pose.apply(frame_from_box, UNIT_CORNERS * size[..., None, :])


def contains(frame_from_box: pose.Pose, size: Float[np.ndarray, "3"], points: Float[np.ndarray, "n 3"]) -> np.ndarray:
    return (np.abs(pose.apply(pose.invert(frame_from_box), points)) <= size / 2).all(axis=-1)


def project_segments(
    camera: Camera, segments: Float[np.ndarray, "n 2 3"]
) -> tuple[Float[np.ndarray, "kept points 2"], Bool[np.ndarray, "n"]]:
    """Pixel polylines of the visible parts of camera-frame segments, and which segments have one.

    Clipping comes before projection, so a segment that passes behind the camera does not flip across the picture.
    """
    low, high = camera.ray_bounds()
    (left, top), (right, bottom) = low - 0.01, high + 0.01
    planes = np.array([[1, 0, -left], [-1, 0, right], [0, 1, -top], [0, -1, bottom], [0, 0, 1]])
    start, end = np.moveaxis(segments @ planes.T - [0, 0, 0, 0, NEAR], 1, 0)
    crossing = start / np.where(start == end, 1, start - end)
    enter = np.where(start < 0, crossing, 0).max(axis=-1)
    leave = np.where(end < 0, crossing, 1).min(axis=-1)
    kept = (enter < leave) & ~((start < 0) & (end < 0)).any(axis=-1)
    along = np.stack([enter[kept], leave[kept]], axis=1)[..., None]
    clipped = segments[kept, :1] * (1 - along) + segments[kept, 1:] * along
    ends = clipped[..., :2] / clipped[..., 2:]
    steps = np.linspace(0, 1, 9 if any(camera.distortion) else 2)[:, None]
    return camera.to_pixels(ends[:, :1] * (1 - steps) + ends[:, 1:] * steps), kept
