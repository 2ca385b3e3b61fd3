"""A photo split into layers that can move apart: its agents, the background behind them, and the sky behind that."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from roadcast.geometry import pose
from roadcast.geometry.camera import Camera
from roadcast.jit import inlined
from roadcast.render.photos.shot import Shot
from roadcast.render.vectors import FAR

_LEVELS = 6
_RIM, _SHADOW = 0.02, 0.12


class Plate(NamedTuple):
    """An image and its halvings, end to end. The fourth channel says how much of a pixel is sky."""

    pixels: UInt8[np.ndarray, "values 4"]
    levels: Int[np.ndarray, "levels 3"]
    """Start, width and height."""


class Source(NamedTuple):
    """All that a kernel needs of one photo. Positions in the picture run from 0 to 1."""

    photo: Plate
    background: Plate
    sky: Plate
    instances: Int[np.ndarray, "rows columns"]
    depth: Float[np.ndarray, "rows columns"]
    intrinsics: tuple[float, float, float, float]
    distortion: tuple[float, float, float, float, float]
    bounds: tuple[float, float, float, float]
    level_from_camera: Float[np.ndarray, "3 3"]
    """Removes the camera's pitch and roll."""


def make_source(
    shot: Shot, instances: Int[np.ndarray, "rows columns"], depth: Float[np.ndarray, "rows columns"], moving: list[int]
) -> Source:
    """`instances` and `depth` are what the scene's geometry puts in the shot's small picture.

    The background loses the shadows of the `moving` instances, which would stay behind on the road.
    """
    camera, size = shot.camera, shot.camera.size
    covered = cv2.dilate((instances > 0).astype(np.uint8), np.ones((3, 3), np.uint8))
    sky = shot.sky & (covered == 0)
    if shot.depth is not None:
        measured = cv2.resize(shot.depth, shot.small_camera.size, interpolation=cv2.INTER_NEAREST_EXACT)
        sky &= measured == 0
        depth = np.where(measured > 0, measured, np.where(sky, FAR, depth))
    skyness = cv2.resize(cv2.GaussianBlur(255 * sky.astype(np.uint8), (0, 0), 0.7), size)
    background = photo = make_plate(np.dstack([shot.image, skyness]))
    if covered.any():
        covered |= with_shadows(instances, moving, _RIM, _SHADOW)
        behind = cv2.resize(fill_rows(shot.small_image, covered == 0), size)
        background = make_plate(np.dstack([cv2.copyTo(behind, cv2.resize(covered, size), shot.image.copy()), skyness]))
    open_sky = spread(shot.small_image, sky if sky.any() else ~sky)

    fx, fy, cx, cy = camera.intrinsics
    level_from_ego = pose.invert(Camera.mounted(size, yaw=camera.yaw).ego_from_camera)
    left, right, top, bottom = camera.bounds().tolist()
    return Source(
        photo,
        background,
        make_plate(cv2.cvtColor(open_sky, cv2.COLOR_RGB2RGBA)),
        instances.astype(np.int32),
        depth.astype(np.float32),
        (fx / size[0], fy / size[1], (cx + 0.5) / size[0], (cy + 0.5) / size[1]),
        camera.distortion,
        (left, right, top, bottom),
        np.ascontiguousarray((level_from_ego @ camera.ego_from_camera)[:3, :3]),
    )


def with_shadows(
    instances: Int[np.ndarray, "rows columns"], numbers: list[int], rim: float, shadow: float
) -> UInt8[np.ndarray, "rows columns"]:
    """1 on these instances, grown around and below by these shares of each one's height."""
    grown = np.zeros(instances.shape, np.uint8)
    for number in numbers:
        outline = instances == number
        around, below = (2 + round(share * outline.any(axis=1).sum()) for share in (rim, shadow))
        reach = np.ones((around + below + 1, 2 * around + 1), np.uint8)
        grown |= cv2.dilate(outline.astype(np.uint8), reach, anchor=(around, below))
    return grown


def make_plate(image: UInt8[np.ndarray, "height width 4"]) -> Plate:
    levels = [image]
    for _ in range(_LEVELS - 1):
        rows, columns = levels[-1].shape[:2]
        levels.append(cv2.resize(levels[-1], (max(columns // 2, 2), max(rows // 2, 2)), interpolation=cv2.INTER_AREA))
    sizes = np.array([level.shape[1::-1] for level in levels])
    starts = np.r_[0, sizes.prod(axis=1).cumsum()[:-1]]
    return Plate(np.concatenate([level.reshape(-1, 4) for level in levels]), np.column_stack([starts, sizes]))


def fill_rows(image: UInt8[np.ndarray, "rows columns 3"], known: Bool[np.ndarray, "rows columns"]) -> np.ndarray:
    """Fill gaps from their left and right, which keeps road below and buildings above."""
    filled = spread(image, known) if known.any() else image.copy()
    columns = np.arange(image.shape[1])
    for row in np.flatnonzero(known.any(axis=1) & ~known.all(axis=1)):
        across = [np.interp(columns, columns[known[row]], channel[known[row]]) for channel in image[row].T]
        filled[row] = (np.transpose(across) + filled[row]) / 2
    return cv2.blur(filled, (3, 3))


def spread(image: UInt8[np.ndarray, "rows columns 3"], known: Bool[np.ndarray, "rows columns"]) -> np.ndarray:
    """Continue the known pixels smoothly over the rest."""
    pyramid = [np.dstack([image, np.ones(known.shape)]).astype(np.float32) * known[..., None]]
    while max(pyramid[-1].shape[:2]) > 1:
        pyramid.append(cv2.pyrDown(pyramid[-1]))
    colour = pyramid[-1][..., :3] / pyramid[-1][..., 3:]
    for level in reversed(pyramid[:-1]):
        weight = level[..., 3:]
        trust = np.minimum(4 * weight, 1)
        colour = trust * level[..., :3] / np.maximum(weight, 1e-6) + (1 - trust) * cv2.pyrUp(
            colour, dstsize=level.shape[1::-1]
        )
    return (colour + 0.5).clip(0, 255).astype(np.uint8)


@inlined
def sample(plate: Plate, u: float, v: float, width: float) -> tuple[float, float, float, float]:
    """The colour at (u, v), from the level whose pixels are about `width` wide."""
    texels, level = width * plate.levels[0, 1], 0
    while texels >= 2 and level < _LEVELS - 2:
        texels, level = texels / 2, level + 1
    fine = _bilinear(plate, level, u, v)
    share = min(2 * texels - 3, 1.0)
    if share <= 0:
        return fine
    coarse = _bilinear(plate, level + 1, u, v)
    return (
        fine[0] + share * (coarse[0] - fine[0]),
        fine[1] + share * (coarse[1] - fine[1]),
        fine[2] + share * (coarse[2] - fine[2]),
        fine[3] + share * (coarse[3] - fine[3]),
    )


@inlined
def _bilinear(plate: Plate, level: int, u: float, v: float) -> tuple[float, float, float, float]:
    start, columns, rows = plate.levels[level, 0], plate.levels[level, 1], plate.levels[level, 2]
    x, y = min(max(u * columns - 0.5, 0.0), columns - 1.001), min(max(v * rows - 0.5, 0.0), rows - 1.001)
    above = np.uint64(start + int(y) * columns + int(x))
    below, one = above + np.uint64(columns), np.uint64(1)
    x, y = x - int(x), y - int(y)
    a, b, c, d = plate.pixels[above], plate.pixels[above + one], plate.pixels[below], plate.pixels[below + one]
    wa, wb, wc, wd = (1 - x) * (1 - y), x * (1 - y), (1 - x) * y, x * y
    return (
        wa * a[0] + wb * b[0] + wc * c[0] + wd * d[0],
        wa * a[1] + wb * b[1] + wc * c[1] + wd * d[1],
        wa * a[2] + wb * b[2] + wc * c[2] + wd * d[2],
        wa * a[3] + wb * b[3] + wc * c[3] + wd * d[3],
    )
