"""What a voxel's neighbours say about its looks. None of this moves a surface."""

import math

from roadcast.jit import helper
from roadcast.render.vectors import Vector
from roadcast.render.voxels import Labels
from roadcast.scene.classes import FREE, ROAD, TERRAIN

_KNEE, _UPPER_FLOOR = 4.5, 10.5  # levels 0.8 and 3.2 m up


@helper
def is_ground(label: int) -> bool:
    return ROAD <= label <= TERRAIN


@helper
def _at(labels: Labels, x: int, y: int, z: int) -> int:
    inside = 0 <= x < labels.shape[0] and 0 <= y < labels.shape[1] and 0 <= z < labels.shape[2]
    return labels[x, y, z] + 0 if inside else FREE


@helper
def count_around(labels: Labels, cell: Vector, label: int, reach: int, depth: int) -> int:
    """Voxels of a class within `reach` columns and `depth` levels of a place, which is given in indices."""
    x, y, z = math.floor(cell[0]), math.floor(cell[1]), math.floor(cell[2])
    count = 0
    for i in range(x - reach, x + reach + 1):
        for j in range(y - reach, y + reach + 1):
            for k in range(z - depth, z + depth + 1):
                count += _at(labels, i, j, k) == label
    return count


@helper
def is_post(labels: Labels, cell: Vector, label: int) -> bool:
    """Whether this is a pole or a trunk: slender, and with something of its class above or below."""
    return count_around(labels, cell, label, 2, 0) <= 4 and count_around(labels, cell, label, 0, 2) >= 3


@helper
def is_rooted(labels: Labels, cell: Vector, label: int) -> bool:
    return count_around(labels, (cell[0], cell[1], _KNEE), label, 0, 1) >= 2


@helper
def is_tall(labels: Labels, cell: Vector, label: int) -> bool:
    return count_around(labels, (cell[0], cell[1], _UPPER_FLOOR), label, 2, 1) >= 5


@helper
def _spline(offset: float) -> tuple[float, float]:
    """The quadratic B-spline and its slope."""
    if abs(offset) < 0.5:
        return 0.75 - offset * offset, -2 * offset
    rest = 1.5 - abs(offset)
    return rest * rest / 2, -math.copysign(rest, offset)


@helper
def blurred(labels: Labels, cell: Vector) -> tuple[float, Vector]:
    """Smoothed occupancy, which is a half on a flat wall, and the direction in which it falls."""
    x, y, z = math.floor(cell[0]), math.floor(cell[1]), math.floor(cell[2])
    density, dx, dy, dz = 0.0, 0.0, 0.0, 0.0
    for i in range(x - 1, x + 2):
        wx, sx = _spline(cell[0] - i - 0.5)
        for j in range(y - 1, y + 2):
            wy, sy = _spline(cell[1] - j - 0.5)
            for k in range(z - 1, z + 2):
                if _at(labels, i, j, k) != FREE:
                    wz, sz = _spline(cell[2] - k - 0.5)
                    density += wx * wy * wz
                    dx, dy, dz = dx - sx * wy * wz, dy - wx * sy * wz, dz - wx * wy * sz
    return density, (dx, dy, dz)
