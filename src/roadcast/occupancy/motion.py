"""How the objects of a history have moved, and carrying them on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Float, Int

from roadcast.geometry import grid, pose
from roadcast.occupancy.objects import UNSEEN, Objects, find_objects, follow, without
from roadcast.occupancy.sequence import Labels, Poses
from roadcast.occupancy.warp import paint

_STILL = 0.2  # metres in a step, below which movement is the grid's own jitter
_SAME_PLACE = 0.85  # the share of a footprint that an object standing still keeps


class Followed(NamedTuple):
    """The objects of the last grid, through the history. Places are x + iy in that grid's ego frame."""

    frames: list[Objects]
    numbers: Int[np.ndarray, "n frames"]
    places: Complex[np.ndarray, "n frames"]
    """Where an object was unseen, its last place."""
    overlaps: Float[np.ndarray, "n frames"]
    """The share of the smaller of its footprints, then and now, that lies on the other."""
    turns: Float[np.ndarray, "frames"]
    """Each frame's heading."""

    @property
    def now(self) -> Objects:
        return self.frames[-1]

    def steps(self) -> Complex[np.ndarray, "n"]:
        """Each object's movement in one step: a straight line's fit, or none if it seems to stand."""
        seen = self.numbers != UNSEEN
        ages = np.arange(seen.shape[1]) - np.average(np.indices(seen.shape)[1], axis=1, weights=seen, keepdims=True)
        steps = (seen * ages * self.places).sum(axis=1) / (seen * ages**2).sum(axis=1).clip(1e-6)
        standing = np.where(seen, self.overlaps, 1).min(axis=1) >= _SAME_PLACE
        return np.where(standing | (np.abs(steps) < _STILL), 0, steps)


def follow_history(history: Sequence[Labels], world_from_ego: Poses) -> Followed:
    """The poses end at the last grid."""
    frames, poses = [find_objects(labels) for labels in history], world_from_ego[-len(history) :]
    numbers, now = follow(frames, poses), frames[-1]
    places = np.repeat(now.centres[:, :2] @ [[1], [1j]], len(frames), axis=1)
    overlaps = np.zeros(numbers.shape)
    footprints = _footprints(now, np.eye(4))
    moves = pose.invert(poses[-1]) @ poses
    for index, (frame, now_from_then) in enumerate(zip(frames, moves, strict=True)):
        seen = np.flatnonzero(numbers[:, index] != UNSEEN)
        theirs = numbers[seen, index]
        places[seen, index] = pose.apply(now_from_then, frame.centres[theirs])[:, :2] @ [1, 1j]
        earlier = _footprints(frame, now_from_then)
        both = (footprints != UNSEEN) & (earlier != UNSEEN)
        same = footprints[both][numbers[footprints[both], index] == earlier[both]]
        shared = np.bincount(same, minlength=len(numbers))[seen]
        overlaps[seen, index] = shared / np.minimum(now.columns[seen], frame.columns[theirs])
    return Followed(frames, numbers, places, overlaps, np.arctan2(moves[:, 1, 0], moves[:, 0, 0]))


def _footprints(objects: Objects, now_from_then: pose.Pose) -> Int[np.ndarray, "200 200"]:
    cells, inside = grid.locate(pose.apply(now_from_then, grid.centres(objects.voxels))[:, :2])
    owners = np.full(grid.SHAPE[:2], UNSEEN)
    owners[tuple(cells.T)] = objects.owners[inside]
    return owners


def carry(
    labels: Labels,
    objects: Objects,
    shifts: Complex[np.ndarray, "n"],
    turns: Float[np.ndarray, "n"],
    new_from_old: pose.Pose,
) -> None:
    """Draw the objects that have a shift into a later grid, each turned about its centre and shifted, whole."""
    moving = shifts[objects.owners] != 0
    in_all = turns + np.arctan2(new_from_old[1, 0], new_from_old[0, 0])
    points, rows = grid.lattice(objects.voxels[moving], in_all[objects.owners[moving]])
    owners = objects.owners[moving][rows]
    centres = (objects.centres[:, :2] @ [1, 1j])[owners]
    places = centres + shifts[owners] + (points[:, :2] @ [1, 1j] - centres) * np.exp(1j * turns[owners])
    moved = np.column_stack([places.real, places.imag, points[:, 2]])
    paint(labels, pose.apply(new_from_old, moved), objects.labels[owners])


def standing_grids(
    history: Sequence[Labels], followed: Followed, shifts: Complex[np.ndarray, "n steps"]
) -> list[Labels]:
    """The history with only those objects that are still there and stay put."""
    grids = []
    for labels, frame, numbers in zip(history, followed.frames, followed.numbers.T, strict=True):
        grids.append(without(labels, frame, ~np.isin(np.arange(len(frame.labels)), numbers[~shifts.any(axis=1)])))
    return grids
