"""The Occ3D voxel grid: indexed [x, y, z] in the ego frame."""

import numpy as np
from jaxtyping import Bool, Float, Int

SHAPE = (200, 200, 16)
VOXEL = 0.4
MINIMUM = np.array([-40.0, -40.0, -1.0])
INDEX_FROM_EGO = np.diag([1 / VOXEL] * 3 + [1.0])
"""Takes metres to continuous indices, in which voxel i spans i to i + 1."""
INDEX_FROM_EGO[:3, 3] = -MINIMUM / VOXEL
_SLIGHT_TURN = 0.2  # radians
# With the centres, these come within half a voxel of any point, so no turn lets a voxel slip between them.
_AROUND = 0.18 * VOXEL * np.array([(1, 1, 0), (1, -1, 0), (-1, 1, 0), (-1, -1, 0)])


def centres(indices: Int[np.ndarray, "*batch 3"]) -> Float[np.ndarray, "*batch 3"]:
    return MINIMUM + (indices + 0.5) * VOXEL


def locate(points: Float[np.ndarray, "n axes"]) -> tuple[Int[np.ndarray, "inside axes"], Bool[np.ndarray, "n"]]:
    """The voxels of those points that lie in the grid, and which these are. Points without z get columns."""
    axes = points.shape[1]
    cells = np.floor(points * (1 / VOXEL) + INDEX_FROM_EGO[:axes, 3])
    inside = ((cells >= 0) & (cells < SHAPE[:axes])).all(axis=1)
    return cells[inside].astype(int), inside


def lattice(
    voxels: Int[np.ndarray, "n 3"], turns: Float[np.ndarray, "#n"] | float
) -> tuple[Float[np.ndarray, "points 3"], Int[np.ndarray, "points"]]:
    """Points that stand for voxels in a move, and each one's row. Centres alone would leave holes once turned."""
    turned = np.flatnonzero(np.broadcast_to(np.abs(turns) > _SLIGHT_TURN, len(voxels)))
    rows = np.concatenate([np.arange(len(voxels)), np.tile(turned, len(_AROUND))])
    points = centres(voxels[rows])
    points[len(voxels) :] += _AROUND.repeat(len(turned), axis=0)
    return points, rows
