"""The vehicles and people in a grid, and which is which from one grid to the next."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.optimize import linear_sum_assignment

from roadcast.geometry import grid, pose
from roadcast.occupancy.sequence import Labels, Poses
from roadcast.scene.classes import CLASSES, FREE, ROAD

_STRIDES = {"bicycle": 3, "construction_vehicle": 5, "pedestrian": 1}
_STRIDES |= dict.fromkeys(["bus", "car", "motorcycle", "trailer", "truck"], 8)
STRIDE = np.array([_STRIDES.get(name, 0) for name in CLASSES], float)
"""For each class, a long step between two grids, in metres. It is 0 for what cannot move."""
MOVABLE = STRIDE > 0
MAX_OBJECTS = 400
"""In a grid with more, the smallest count as scenery."""
UNSEEN = -1
_SIDESTEP = 1.2  # metres across its own length that a vehicle may move in a step
_NO_MATCH = 6.0  # the cost above which an object is new


class Objects(NamedTuple):
    """Connected footprints of one movable class each, in the grid's ego frame."""

    labels: Int[np.ndarray, "n"]
    centres: Float[np.ndarray, "n 3"]
    """The middle of the footprint, at half the object's height."""
    axes: Float[np.ndarray, "n"]
    """The direction of the length, in radians. A grid does not tell front from back."""
    sizes: Float[np.ndarray, "n 3"]
    columns: Int[np.ndarray, "n"]
    """The footprint's area."""
    cut: Bool[np.ndarray, "n"]
    """Whether it touches the grid's edge."""
    voxels: Int[np.ndarray, "voxels 3"]
    owners: Int[np.ndarray, "voxels"]


def find_objects(labels: Labels) -> Objects:
    flat = np.flatnonzero(labels.ravel() < ROAD)
    flat = flat[MOVABLE[labels.ravel()[flat]]]
    voxels, classes = np.column_stack(np.unravel_index(flat, labels.shape)), labels.ravel()[flat]
    owners, count = np.zeros(len(flat), int), 0
    for label in np.unique(classes):
        own, footprints = classes == label, np.zeros(labels.shape[:2], np.uint8)
        footprints[voxels[own, 0], voxels[own, 1]] = 1
        found, numbers = cv2.connectedComponents(footprints, connectivity=8)
        owners[own] = count + numbers[voxels[own, 0], voxels[own, 1]] - 1
        count += found - 1
    kept = np.isin(owners, np.argsort(-np.bincount(owners), kind="stable")[:MAX_OBJECTS])
    _, first, owners = np.unique(owners[kept], return_index=True, return_inverse=True)
    return measure(classes[kept][first], voxels[kept], owners)


def measure(labels: Int[np.ndarray, "n"], voxels: Int[np.ndarray, "v 3"], owners: Int[np.ndarray, "v"]) -> Objects:
    _, first = np.unique(np.ravel_multi_index((owners, *voxels.T[:2]), (MAX_OBJECTS, *grid.SHAPE[:2])), True)
    whose, points = owners[first], grid.centres(voxels[first])[:, :2]
    columns = np.bincount(whose, minlength=len(labels))
    starts = np.cumsum(columns) - columns
    middles = np.add.reduceat(points, starts) / columns[:, None]
    offsets = (points - middles[whose]) @ [1, 1j]
    axes = np.angle(np.add.reduceat(offsets**2, starts)) / 2
    aligned = offsets * np.exp(-1j * axes[whose])
    length, width = (
        np.maximum.reduceat(x, starts) - np.minimum.reduceat(x, starts) for x in (aligned.real, aligned.imag)
    )
    heights = grid.centres(voxels)[:, 2]
    bottom, top = np.full(len(labels), np.inf), np.full(len(labels), -np.inf)
    np.minimum.at(bottom, owners, heights)
    np.maximum.at(top, owners, heights)
    cut = np.maximum.reduceat(np.abs(points).max(axis=1), starts) > -grid.MINIMUM[0] - grid.VOXEL
    sizes = np.column_stack([length, width, top - bottom]) + grid.VOXEL
    return Objects(labels, np.column_stack([middles, (top + bottom) / 2]), axes, sizes, columns, cut, voxels, owners)


def without(labels: Labels, objects: Objects, chosen: Bool[np.ndarray, "n"]) -> Labels:
    cleared = labels.copy()
    cleared[tuple(objects.voxels[chosen[objects.owners]].T)] = FREE
    return cleared


def follow(frames: Sequence[Objects], world_from_ego: Poses) -> Int[np.ndarray, "n frames"]:
    """For each object of the last of a few frames, its number in every frame, or UNSEEN.

    Each pairing with the frame before implies a velocity, which the frames before that must bear out.
    """
    now, count = frames[-1], len(frames[-1].labels)
    numbers = np.full((count, len(frames)), UNSEEN)
    numbers[:, -1] = np.arange(count)
    if len(frames) < 2:
        return numbers
    now_from_then = pose.invert(world_from_ego[-1]) @ world_from_ego
    places = [
        pose.apply(move, frame.centres)[:, :2] @ [1, 1j] for move, frame in zip(now_from_then, frames, strict=True)
    ]
    before, steps = frames[-2], places[-1][:, None] - places[-2]
    stride = STRIDE[now.labels]
    sidestep = np.where(now.sizes[:, 0] > 1.5 * np.maximum(now.sizes[:, 1], 1), _SIDESTEP, stride)
    aligned = steps * np.exp(-1j * now.axes[:, None])
    costs = 1.5 * np.hypot(aligned.real / stride[:, None], aligned.imag / sidestep[:, None])
    costs += 2 * np.abs(np.log((now.columns[:, None] + 4) / (before.columns + 4))) * ~(now.cut[:, None] | before.cut)
    costs[(now.labels[:, None] != before.labels) | (costs > _NO_MATCH)] = _NO_MATCH
    mine, theirs = np.nonzero(costs < _NO_MATCH)
    earlier = np.full((len(mine), len(frames)), UNSEEN)
    earlier[:, -2], earlier[:, -1] = theirs, mine
    place, step = places[-2][theirs], steps[mine, theirs]
    for index in range(len(frames) - 3, -1, -1):
        expected, slack = place - step, 0.8 + 0.25 * np.abs(step)
        gaps = np.where(now.labels[mine, None] == frames[index].labels, np.abs(expected[:, None] - places[index]), 1e3)
        gaps = np.column_stack([gaps - frames[index].cut, slack])  # the last column stands for no match
        nearest = gaps.argmin(axis=1)
        found = nearest < len(places[index])
        then = pose.apply(pose.invert(now_from_then[index]), np.column_stack([expected.real, expected.imag, 0 * slack]))
        visible = np.abs(then[:, :2]).max(axis=1) < -grid.MINIMUM[0]
        costs[mine, theirs] += np.where(found, gaps.min(axis=1).clip(0) / slack, np.where(visible, 1.5, 0.5))
        earlier[found, index] = nearest[found]
        actual = np.where(found, np.append(places[index], 0)[nearest], expected)
        place, step = actual, place - actual
    paired = np.zeros(costs.shape, bool)
    paired[linear_sum_assignment(np.minimum(costs, _NO_MATCH))] = True
    chosen = (paired & (costs < _NO_MATCH))[mine, theirs]
    numbers[mine[chosen]] = earlier[chosen]
    return numbers
