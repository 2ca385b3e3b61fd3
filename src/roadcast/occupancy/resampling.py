"""Labelled points, and grids of another layout, as Occ3D grids."""

from typing import Annotated, Literal, Self

import numpy as np
from jaxtyping import Float, UInt8
from pydantic import Field, model_validator

from roadcast.geometry import grid
from roadcast.geometry.camera import Record
from roadcast.occupancy.sequence import Labels
from roadcast.scene.classes import FREE

Direction = Literal["forward", "back", "left", "right", "up", "down"]
_AXES = {"forward": 0, "back": 0, "left": 1, "right": 1, "up": 2, "down": 2}


class Layout(Record):
    """How a grid lies in the ego frame."""

    voxel: Annotated[float, Field(ge=0.02, le=5)] = grid.VOXEL
    corner: tuple[float, float, float] = tuple(grid.MINIMUM.tolist())
    """The least x, y and z that it covers: its rear, right, bottom corner."""
    axes: tuple[Direction, Direction, Direction] = ("forward", "left", "up")
    """The way in which each of the array's indices grows."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({_AXES[direction] for direction in self.axes}) < 3:
            raise ValueError("the axes need one each of forward or back, left or right, and up or down")
        return self


def vote(points: Float[np.ndarray, "n 3"], labels: UInt8[np.ndarray, "n"]) -> Labels:
    """Each voxel takes the commonest class of its points, given in the ego frame. A tie goes to the lower number."""
    cells, inside = grid.locate(points)
    voxels, which = np.unique(np.ravel_multi_index(tuple(cells.T), grid.SHAPE), return_inverse=True)
    votes = np.bincount(which * FREE + labels[inside], minlength=len(voxels) * FREE).reshape(-1, FREE)
    result = np.full(grid.SHAPE, FREE, np.uint8)
    result.flat[voxels] = votes.argmax(axis=1)
    return result


def resample(labels: UInt8[np.ndarray, "a b c"], layout: Layout) -> Labels:
    """Finer voxels vote, and free ones have no vote, so thin things survive. What the grid does not cover is free."""
    labels = np.flip(labels, tuple(axis for axis, way in enumerate(layout.axes) if way in ("back", "right", "down")))
    labels = labels.transpose(np.argsort([_AXES[way] for way in layout.axes]))
    if layout.voxel < grid.VOXEL:
        occupied = labels != FREE
        return vote(layout.corner + (np.argwhere(occupied) + 0.5) * layout.voxel, labels[occupied])
    centres = grid.centres(np.arange(max(grid.SHAPE))[:, None])
    sources = np.floor((centres - layout.corner) / layout.voxel).clip(-1, labels.shape).astype(int) + 1
    picks = [sources[:count, axis] for axis, count in enumerate(grid.SHAPE)]
    return np.pad(labels, 1, constant_values=FREE)[np.ix_(*picks)]
