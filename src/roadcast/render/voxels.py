"""Casting rays into an occupancy grid.

Whole pictures are made the other way round: voxels are merged into boxes, and each box is tested against just
the pixels that it may cover, sixteen at a time. That does the same ray-box arithmetic as a walk through the grid,
but never visits empty space. `walk` serves single rays.
"""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, UInt8

from roadcast.geometry import grid, pose
from roadcast.geometry.camera import Camera
from roadcast.geometry.search import count_below
from roadcast.jit import helper, in_parallel, kernel
from roadcast.render.vectors import FAR, Vector, along, position, reciprocal, rotate, transform
from roadcast.scene.classes import FREE

Labels = UInt8[np.ndarray, "x y z"]
_TILE = 4
_LANES = _TILE * _TILE
_DEPTH, _LABEL, _STRIDE = 3 * _LANES, 4 * _LANES, 5 * _LANES  # a tile: 1/direction in x, y and z, depth, label
_LONGEST = 6  # longer boxes cover too many pixels that they do not hit
_NEAR = 1e-3


def cast_occupancy(
    labels: Labels, cameras: Sequence[Camera]
) -> tuple[list[UInt8[np.ndarray, "height width"]], list[Float[np.ndarray, "height width"]]]:
    """Semantics and depth of an Occ3D grid for each camera. Where nothing is hit, they are FREE and 0."""
    boxes = merge(np.ascontiguousarray(labels, dtype=np.uint8))
    views = in_parallel(lambda view: splat(boxes, grid.INDEX_FROM_EGO @ view.ego_from_camera, view.rays()), cameras)
    return [semantics for semantics, _ in views], [depth for _, depth in views]


@kernel
def merge(labels: Labels) -> Float[np.ndarray, "boxes 7"]:
    """Cover the occupied voxels with boxes of one class each: low corner, high corner, class."""
    left = labels.copy()
    nx, ny, nz = left.shape
    boxes = np.empty((left.size, 7), np.float32)
    count = 0
    for x in range(nx):
        for y in range(ny):
            for z in range(nz):
                label = left[x, y, z]
                if label == FREE:
                    continue
                x1, y1, z1 = x + 1, y + 1, z + 1
                while z1 < nz and left[x, y, z1] == label:
                    z1 += 1
                while y1 < min(ny, y + _LONGEST) and _filled(left, label, x, x1, y1, y1 + 1, z, z1):
                    y1 += 1
                while x1 < min(nx, x + _LONGEST) and _filled(left, label, x1, x1 + 1, y, y1, z, z1):
                    x1 += 1
                left[x:x1, y:y1, z:z1] = FREE
                for column, value in enumerate((x, y, z, x1, y1, z1)):
                    boxes[count, column] = value
                boxes[count, 6] = label
                count += 1
    return boxes[:count].copy()


@helper
def _filled(labels: Labels, label: int, x0: int, x1: int, y0: int, y1: int, z0: int, z1: int) -> bool:
    for x in range(x0, x1):
        for y in range(y0, y1):
            for z in range(z0, z1):
                if labels[x, y, z] != label:
                    return False
    return True


def splat(
    boxes: Float[np.ndarray, "boxes 7"], index_from_camera: pose.Pose, rays: Float[np.ndarray, "height width 2"]
) -> tuple[UInt8[np.ndarray, "height width"], Float[np.ndarray, "height width"]]:
    """Semantics and depth of merged voxels for one camera."""
    return _splat(boxes, index_from_camera, np.linalg.inv(index_from_camera), rays)


@kernel
def _splat(
    boxes: Float[np.ndarray, "boxes 7"],
    index_from_camera: pose.Pose,
    camera_from_index: pose.Pose,
    rays: Float[np.ndarray, "height width 2"],
) -> tuple[UInt8[np.ndarray, "height width"], Float[np.ndarray, "height width"]]:
    height, width = rays.shape[:2]
    rows, columns = -(-height // _TILE), -(-width // _TILE)
    tiles = np.empty(rows * columns * _STRIDE, np.float32)
    # The span of x/z in each column of tiles, and of y/z in each row: true for any lens.
    across, down = np.empty((2, columns)), np.empty((2, rows))
    across[0], across[1], down[0], down[1] = FAR, -FAR, FAR, -FAR
    for row in range(rows):
        for column in range(columns):
            _start_tile(tiles, across, down, row, column, rays, index_from_camera)

    eye = position(index_from_camera)
    for box in boxes:
        left, right, top, bottom = _extent(box, camera_from_index, across[0, 0], across[1, -1])
        if left > across[1, -1] or right < across[0, 0] or top > down[1, -1] or bottom < down[0, 0]:
            continue
        low = np.float32(box[0] - eye[0]), np.float32(box[1] - eye[1]), np.float32(box[2] - eye[2])
        high = np.float32(box[3] - eye[0]), np.float32(box[4] - eye[1]), np.float32(box[5] - eye[2])
        first, last = count_below(across[1], left), count_below(across[0], right)
        for row in range(count_below(down[1], top), count_below(down[0], bottom)):
            for column in range(first, last):
                _test_tile(tiles, np.uint64((row * columns + column) * _STRIDE), low, high, box[6])

    semantics, depth = np.empty((height, width), np.uint8), np.empty((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            lane = (y // _TILE * columns + x // _TILE) * _STRIDE + y % _TILE * _TILE + x % _TILE
            semantics[y, x] = tiles[lane + _LABEL]
            depth[y, x] = 0 if tiles[lane + _LABEL] == FREE else tiles[lane + _DEPTH]
    return semantics, depth


@helper
def _start_tile(
    tiles: Float[np.ndarray, "values"],
    across: Float[np.ndarray, "2 columns"],
    down: Float[np.ndarray, "2 rows"],
    row: int,
    column: int,
    rays: Float[np.ndarray, "height width 2"],
    index_from_camera: pose.Pose,
) -> None:
    start = np.uint64((row * across.shape[1] + column) * _STRIDE)
    left, right, top, bottom = across[0, column], across[1, column], down[0, row], down[1, row]
    for lane in range(_LANES):
        y = np.uint64(min(row * _TILE + lane // _TILE, rays.shape[0] - 1))
        x = np.uint64(min(column * _TILE + lane % _TILE, rays.shape[1] - 1))
        u, v = np.float64(rays[y, x, 0]), np.float64(rays[y, x, 1])
        left, right, top, bottom = min(left, u), max(right, u), min(top, v), max(bottom, v)
        direction = rotate(index_from_camera, (u, v, 1.0))
        for axis in range(3):
            tiles[start + np.uint64(axis * _LANES + lane)] = direction[axis]
    across[0, column], across[1, column], down[0, row], down[1, row] = left, right, top, bottom
    for lane in range(_DEPTH):
        value = tiles[start + np.uint64(lane)]
        tiles[start + np.uint64(lane)] = np.float32(1) / (
            value if abs(value) > np.float32(1e-12) else np.float32(1e-12)
        )
    for lane in range(_LANES):
        tiles[start + np.uint64(_DEPTH + lane)] = FAR
        tiles[start + np.uint64(_LABEL + lane)] = FREE


@helper
def _extent(
    box: Float[np.ndarray, "7"], camera_from_index: pose.Pose, view_left: float, view_right: float
) -> tuple[float, float, float, float]:
    """Bounds on x/z and y/z over the part of a box in front of the camera; empty if there is none."""
    corner = transform(camera_from_index, (np.float64(box[0]), np.float64(box[1]), np.float64(box[2])))
    edge_x = rotate(camera_from_index, (np.float64(box[3] - box[0]), 0.0, 0.0))
    edge_y = rotate(camera_from_index, (0.0, np.float64(box[4] - box[1]), 0.0))
    edge_z = rotate(camera_from_index, (0.0, 0.0, np.float64(box[5] - box[2])))
    reach = abs(edge_x[0]) + abs(edge_y[0]) + abs(edge_z[0])
    farthest = corner[2] + max(edge_x[2], 0.0) + max(edge_y[2], 0.0) + max(edge_z[2], 0.0)
    if (
        farthest <= 0
        or corner[0] - reach > abs(view_right) * farthest
        or corner[0] + reach < -abs(view_left) * farthest
    ):
        return FAR, -FAR, FAR, -FAR
    left, right, top, bottom = FAR, -FAR, FAR, -FAR
    for bits in range(8):
        x, y, z = along(along(along(corner, edge_x, bits & 1), edge_y, bits >> 1 & 1), edge_z, bits >> 2)
        if z < _NEAR:
            return -FAR, FAR, -FAR, FAR
        left, right, top, bottom = min(left, x / z), max(right, x / z), min(top, y / z), max(bottom, y / z)
    return left, right, top, bottom


@helper
def _test_tile(tiles: Float[np.ndarray, "values"], start: np.uint64, low: tuple, high: tuple, label: float) -> None:
    # Unsigned indices and a fixed count let the compiler turn this loop into a few vector instructions.
    for lane in range(_LANES):
        at = start + np.uint64(lane)
        ix, iy, iz = tiles[at], tiles[at + np.uint64(_LANES)], tiles[at + np.uint64(2 * _LANES)]
        x0, x1, y0, y1, z0, z1 = low[0] * ix, high[0] * ix, low[1] * iy, high[1] * iy, low[2] * iz, high[2] * iz
        enter = max(max(min(x0, x1), min(y0, y1)), max(min(z0, z1), np.float32(0)))
        leave = min(min(max(x0, x1), max(y0, y1)), max(z0, z1))
        depth, known = tiles[at + np.uint64(_DEPTH)], tiles[at + np.uint64(_LABEL)]
        hit = (enter <= leave) & (enter < depth)
        tiles[at + np.uint64(_DEPTH)] = enter if hit else depth
        tiles[at + np.uint64(_LABEL)] = label if hit else known


@helper
def walk(labels: Labels, origin: Vector, direction: Vector) -> tuple[float, int]:
    """Step voxel by voxel along a ray given in grid indices. Returns the distance and class of the first hit."""
    inverse = reciprocal(direction[0]), reciprocal(direction[1]), reciprocal(direction[2])
    distance, leave = 0.0, FAR
    for axis in range(3):
        low, high = -origin[axis] * inverse[axis], (labels.shape[axis] - origin[axis]) * inverse[axis]
        distance, leave = max(distance, min(low, high)), min(leave, max(low, high))
    if distance >= leave:
        return FAR, FREE
    start = along(origin, direction, distance + 1e-9)
    x, y, z = math.floor(start[0]), math.floor(start[1]), math.floor(start[2])
    while 0 <= x < labels.shape[0] and 0 <= y < labels.shape[1] and 0 <= z < labels.shape[2]:
        if labels[x, y, z] != FREE:
            return distance, labels[x, y, z] + 0
        to_x = (x + (inverse[0] > 0) - origin[0]) * inverse[0]
        to_y = (y + (inverse[1] > 0) - origin[1]) * inverse[1]
        to_z = (z + (inverse[2] > 0) - origin[2]) * inverse[2]
        distance = min(to_x, to_y, to_z)
        if to_x <= min(to_y, to_z):
            x += 1 if inverse[0] > 0 else -1
        elif to_y <= to_z:
            y += 1 if inverse[1] > 0 else -1
        else:
            z += 1 if inverse[2] > 0 else -1
    return FAR, FREE
