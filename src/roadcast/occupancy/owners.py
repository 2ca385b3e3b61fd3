"""Which box each voxel of a thing belongs to."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from roadcast.geometry import grid, pose
from roadcast.occupancy.sequence import Labels
from roadcast.scene.classes import ROAD

NOBODY = -1
_ANY_CLASS, _OWN_CLASS = 0.3, 1.6  # metres beyond a box
_ABOVE = 2.5  # a box and a grid may disagree this much about a slope


class Box(NamedTuple):
    label: int
    pose: pose.Pose
    """Of its centre."""
    size: Float[np.ndarray, "3"]


def owners_of(
    labels: Labels, ego_from_box: pose.Pose, sizes: Float[np.ndarray, "boxes 3"], classes: Int[np.ndarray, "boxes"]
) -> tuple[Int[np.ndarray, "voxels 3"], Int[np.ndarray, "voxels"]]:
    """The voxels of things, and for each the nearest box that claims it. A box reaches further for its own class."""
    voxels = np.argwhere(labels < ROAD)
    points, own = grid.centres(voxels), labels[tuple(voxels.T)]
    owners, nearest = np.full(len(voxels), NOBODY), np.full(len(voxels), np.inf)
    in_range = np.abs(ego_from_box[:, :2, 3]).max(axis=1) < _OWN_CLASS + sizes[:, :2].max(axis=1) - grid.MINIMUM[0]
    for box in np.flatnonzero(in_range):
        beyond = np.abs(pose.apply(pose.invert(ego_from_box[box]), points)) - sizes[box] / 2
        outside, alike = beyond[:, :2].max(axis=1), own == classes[box]
        reach = np.where(alike, min(_OWN_CLASS, 1.5 * sizes[box, :2].max()), _ANY_CLASS)
        distances = np.where((outside < reach) & (beyond[:, 2] < _ABOVE), outside + _OWN_CLASS * ~alike, np.inf)
        owners[distances < nearest] = box
        nearest = np.minimum(nearest, distances)
    return voxels, owners
