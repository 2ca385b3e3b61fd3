"""A grid in its classes' colours, from behind the ego and from above, with the ego and its path."""

import cv2
import numpy as np
from jaxtyping import Float

from roadcast.geometry import grid, pose
from roadcast.geometry.camera import EGO_FROM_OPTICAL
from roadcast.occupancy.sequence import Labels
from roadcast.render.birdseye import EGO_COLOUR, PATH_COLOUR, Picture
from roadcast.render.voxels import merge, splat
from roadcast.scene.classes import FREE, PALETTE, ROAD
from roadcast.scene.tracks import EGO_SIZE, REAR_AXLE_OFFSET

SIDE, WIDTH = 400, 600
_EGO = FREE + 1
_COLOURS = np.vstack([PALETTE[:FREE], (24, 27, 33), EGO_COLOUR]).astype(np.float32)
_EGO_BOX = np.array([(-0.5, -0.5, 0), (0.5, 0.5, 1)]) * EGO_SIZE + (REAR_AXLE_OFFSET, 0, 0)
_EGO_FROM_CAMERA = pose.from_state([-27, 0, 0, 22, 0.6, 0]) @ EGO_FROM_OPTICAL
_FOCAL = 520.0
_CENTRE = np.array([WIDTH - 1, SIDE - 1]) / 2
_RAYS = ((np.stack(np.meshgrid(np.arange(WIDTH), np.arange(SIDE)), axis=-1) - _CENTRE) / _FOCAL).astype(np.float32)
_BITS = 4


def from_behind(labels: Labels, path: Float[np.ndarray, "n 3"]) -> Picture:
    """`path` is in the ego frame."""
    own = np.append(pose.apply(grid.INDEX_FROM_EGO, _EGO_BOX), _EGO)
    boxes = np.vstack([merge(np.ascontiguousarray(labels)), own], dtype=np.float32)
    index_from_camera = grid.INDEX_FROM_EGO @ _EGO_FROM_CAMERA
    classes, depth = splat(boxes, index_from_camera, _RAYS)
    up = index_from_camera[2].astype(np.float32)
    levels = up[3] + depth * (_RAYS[..., 1] * up[1] + up[2])
    on_top = np.abs(levels - levels.round()) < 0.01
    recess = (depth - cv2.blur(np.where(depth > 0, depth, np.float32(90)), (7, 7))).clip(0, 2)
    light = np.where(on_top | (classes >= FREE), 0.86, 0.6) + 0.018 * levels * (classes < FREE) - 0.12 * recess
    picture = _lit(classes, light)
    seen = pose.apply(pose.invert(_EGO_FROM_CAMERA), path)
    seen = seen[seen[:, 2] > 1]
    return _with_path(picture, seen[:, :2] / seen[:, 2:] * _FOCAL + _CENTRE, classes)


def from_above(labels: Labels, path: Float[np.ndarray, "n 3"]) -> Picture:
    """The ego points up. What is higher is lighter, and vehicles and people show through the trees above them."""
    ranks = (labels != FREE) * np.arange(1, 17, dtype=np.uint8) + np.uint8(16) * (labels < ROAD)
    levels = ranks.argmax(axis=2)
    classes = np.take_along_axis(labels, levels[..., None], axis=2)[..., 0]
    (x0, y0, _), (x1, y1, _) = pose.apply(grid.INDEX_FROM_EGO, _EGO_BOX).round().astype(int)
    classes[x0:x1, y0:y1], levels[x0:x1, y0:y1] = _EGO, 12
    light = 0.72 + 0.025 * levels + 0.04 * (levels - np.roll(levels, (-1, -1), (0, 1))).clip(-4, 2)
    scale = SIDE // len(labels)
    classes, light = (values[::-1, ::-1].repeat(scale, 0).repeat(scale, 1) for values in (classes, light))
    return _with_path(_lit(classes, light), (SIDE - 1) / 2 - path[:, 1::-1] * scale / grid.VOXEL, classes)


def _lit(classes: np.ndarray, light: np.ndarray) -> Picture:
    light = np.where(classes == FREE, 1, light).astype(np.float32)
    return cv2.convertScaleAbs(_COLOURS.take(classes, axis=0) * light[..., None])


def _with_path(picture: Picture, pixels: Float[np.ndarray, "n 2"], classes: np.ndarray) -> Picture:
    """The line passes under the ego and other things."""
    line = (pixels.clip(-1e5, 1e5) * 2**_BITS).astype(np.int32)
    drawn = cv2.polylines(picture.copy(), [line], False, PATH_COLOUR, 2, cv2.LINE_AA, _BITS)
    return cv2.copyTo(drawn, ((classes >= ROAD) & (classes != _EGO)).astype(np.uint8), picture)
