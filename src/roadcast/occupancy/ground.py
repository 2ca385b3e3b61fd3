"""The ground of a grid."""

from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Bool, Float, Int, UInt8

from roadcast.geometry import grid
from roadcast.occupancy.sequence import Labels
from roadcast.scene.classes import FREE, ROAD, TERRAIN

_LEVEL = int(-grid.MINIMUM[2] / grid.VOXEL)  # of the voxel that holds z = 0


class Floor(NamedTuple):
    """For each column of a grid, the top ground voxel of the nearest column that has one."""

    levels: Int[np.ndarray, "200 200"]
    labels: UInt8[np.ndarray, "200 200"]
    distances: Float[np.ndarray, "200 200"]

    def top_at(self, cells: Float[np.ndarray, "*batch 2"]) -> Float[np.ndarray, "*batch"]:
        """The ground's upper face, with its steps smoothed. Both are in continuous indices."""
        return scipy.ndimage.map_coordinates(
            self.levels + 1.0, np.moveaxis(cells - 0.5, -1, 0), order=1, mode="nearest"
        )

    def height_at(self, points: Float[np.ndarray, "*batch 2"]) -> Float[np.ndarray, "*batch"]:
        """The middle of the ground's voxels, where its true surface most likely lies. Both are in metres."""
        return grid.MINIMUM[2] + (self.top_at((points - grid.MINIMUM[:2]) / grid.VOXEL) - 0.5) * grid.VOXEL

    def lay(self, labels: Labels, columns: Bool[np.ndarray, "200 200"]) -> None:
        """Give ground to those of these columns that have none, where its place is free."""
        x, y = np.nonzero(columns & (self.distances > 0))
        z = self.levels[x, y]
        labels[x, y, z] = np.where(labels[x, y, z] == FREE, self.labels[x, y], labels[x, y, z])


def floor_of(labels: Labels) -> Floor:
    ground = (labels >= ROAD) & (labels <= TERRAIN)
    if not ground.any():
        shape = labels.shape[:2]
        return Floor(np.full(shape, _LEVEL), np.full(shape, TERRAIN, np.uint8), np.full(shape, np.inf))
    levels = labels.shape[2] - 1 - ground[..., ::-1].argmax(axis=2)
    distances, (x, y) = scipy.ndimage.distance_transform_edt(~ground.any(axis=2), grid.VOXEL, return_indices=True)
    return Floor(levels[x, y], labels[x, y, levels[x, y]], distances)
