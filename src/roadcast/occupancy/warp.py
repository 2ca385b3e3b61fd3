"""Moving a grid from one ego frame to another."""

import numpy as np
from jaxtyping import Float, Int
from scipy.ndimage import maximum_filter

from roadcast.geometry import grid, pose
from roadcast.jit import kernel
from roadcast.occupancy.sequence import Labels, Poses
from roadcast.scene.classes import FREE, MANMADE

_EGO_FROM_INDEX = np.linalg.inv(grid.INDEX_FROM_EGO)
_TOO_FEW = 500


def in_indices(new_from_old: pose.Pose) -> pose.Pose:
    """A transform between ego frames, as one between their grids' continuous indices."""
    return grid.INDEX_FROM_EGO @ new_from_old @ _EGO_FROM_INDEX


def warp(labels: Labels, new_from_old: pose.Pose, fill: bool = False) -> Labels:
    """The nearest old voxel for each new one. What comes into view is free, or with `fill` repeats the old edge."""
    moved = np.empty_like(labels)
    _gather(labels, in_indices(pose.invert(new_from_old)), fill, moved)
    return moved


def paint(labels: Labels, points: Float[np.ndarray, "n 3"], classes: Int[np.ndarray, "n"]) -> None:
    """Label the voxels in which these points of the ego frame lie."""
    cells, inside = grid.locate(points)
    labels[tuple(cells.T)] = classes[inside]


@kernel
def _gather(labels: Labels, old_from_new: pose.Pose, fill: bool, moved: Labels) -> None:
    length, width, height = labels.shape
    up = old_from_new[:, 2]
    for x, y in np.ndindex(length, width):
        a = old_from_new[0, 0] * (x + 0.5) + old_from_new[0, 1] * (y + 0.5) + old_from_new[0, 3]
        b = old_from_new[1, 0] * (x + 0.5) + old_from_new[1, 1] * (y + 0.5) + old_from_new[1, 3]
        c = old_from_new[2, 0] * (x + 0.5) + old_from_new[2, 1] * (y + 0.5) + old_from_new[2, 3]
        for z in range(height):
            i, j, k = np.floor(a + up[0] * (z + 0.5)), np.floor(b + up[1] * (z + 0.5)), np.floor(c + up[2] * (z + 0.5))
            if 0 <= k < height and (fill or (0 <= i < length and 0 <= j < width)):
                moved[x, y, z] = labels[int(min(max(i, 0), length - 1)), int(min(max(j, 0), width - 1)), int(k)]
            else:
                moved[x, y, z] = FREE


def agreement(earlier: Labels, later: Labels, world_from_ego: Poses) -> float:
    """The share of the earlier grid's buildings and plants that the two poses move to within a voxel of the later's.

    With too few of them to tell, it is 1.
    """
    moved = warp(earlier, pose.invert(world_from_ego[1]) @ world_from_ego[0])
    were, are = ((labels >= MANMADE) & (labels != FREE) for labels in (moved, later))
    near = maximum_filter(are, 3)
    return float(near[were].mean()) if were.sum() > _TOO_FEW else 1.0
