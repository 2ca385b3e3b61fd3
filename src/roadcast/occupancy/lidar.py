"""Labelled lidar sweeps as grids, gathered over time as Occ3D's are."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8

from roadcast.geometry import boxes, pose
from roadcast.occupancy.objects import MOVABLE
from roadcast.occupancy.owners import Box
from roadcast.occupancy.resampling import vote
from roadcast.occupancy.sequence import Labels, Poses
from roadcast.scene.classes import FREE
from roadcast.scene.tracks import EGO_SIZE, REAR_AXLE_OFFSET

REACH = 20
"""How many sweeps before and after a grid's own are gathered into it."""
_CLEARANCE = 0.5  # metres around the ego's box, for its mirrors and for larger cars


class Cloud(NamedTuple):
    points: Float[np.ndarray, "n 3"]
    labels: UInt8[np.ndarray, "n"]

    def where(self, chosen: np.ndarray) -> "Cloud":
        return Cloud(self.points[chosen], self.labels[chosen])

    def moved(self, new_from_old: pose.Pose) -> "Cloud":
        return Cloud(pose.apply(new_from_old, self.points), self.labels)


class Sweep(NamedTuple):
    """In the ego frame of its time."""

    cloud: Cloud
    boxes: dict[str, Box]
    """By track."""


class _Parts(NamedTuple):
    still: Cloud
    loose: Cloud
    """Of things that can move but have no box."""
    boxed: dict[str, tuple[pose.Pose, Cloud]]
    """For each track, `ego_from_box` and its points in the box's frame."""


def _split(sweep: Sweep) -> _Parts:
    from_centre = np.abs(sweep.cloud.points[:, :2] - (REAR_AXLE_OFFSET, 0))
    own = (from_centre < np.divide(EGO_SIZE[:2], 2) + _CLEARANCE).all(axis=1) & (sweep.cloud.points[:, 2] < 2.5)
    cloud = sweep.cloud.where(~own & (sweep.cloud.labels != FREE))
    loose, boxed = cloud.where(MOVABLE[cloud.labels]), {}
    for track, box in sweep.boxes.items():
        inside = (loose.labels == box.label) & boxes.contains(box.pose, box.size, loose.points)
        boxed[track] = box.pose, loose.where(inside).moved(pose.invert(box.pose))
        loose = loose.where(~inside)
    return _Parts(cloud.where(~MOVABLE[cloud.labels]), loose, boxed)


def gatherer(sweep_at: Callable[[int], Sweep], world_from_ego: Poses, reach: int = REACH) -> Callable[[int], Labels]:
    """A call that gives each sweep's grid. Scenery is gathered through the poses, and objects through their boxes."""
    parts_at = functools.lru_cache(2 * reach + 1)(lambda index: _split(sweep_at(index)))

    def gather(now: int) -> Labels:
        own, now_from_then = parts_at(now), pose.invert(world_from_ego[now]) @ world_from_ego
        clouds = [own.loose]
        for index in range(max(0, now - reach), min(len(world_from_ego), now + reach + 1)):
            still, _, boxed = parts_at(index)
            clouds.append(still.moved(now_from_then[index]))
            clouds += [cloud.moved(own.boxed[track][0]) for track, (_, cloud) in boxed.items() if track in own.boxed]
        return vote(*map(np.concatenate, zip(*clouds, strict=True)))

    return gather


def with_heights(world_from_ego: Poses) -> Poses:
    """nuScenes' poses tilt with a hill but keep z = 0, which would smear its road. A car climbs as it is tilted."""
    if np.ptp(world_from_ego[:, 2, 3]) > 0:
        return world_from_ego
    ups, steps = world_from_ego[:-1, :3, 2] + world_from_ego[1:, :3, 2], np.diff(world_from_ego[:, :2, 3], axis=0)
    climbed = world_from_ego.copy()
    climbed[1:, 2, 3] -= np.cumsum((ups[:, :2] * steps).sum(axis=1) / ups[:, 2])
    return climbed
