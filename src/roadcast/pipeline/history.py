"""A user's grids and poses, checked against one another, as the past from which to forecast."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from roadcast.errors import InputError
from roadcast.formats.class_mapping import Classes
from roadcast.formats.grid_folder import sequence_of
from roadcast.formats.occ3d import as_occupancy, read_occupancy
from roadcast.formats.poses_file import take_poses
from roadcast.formats.scene_file import load_scene
from roadcast.formats.trajectory_csv import choose_trajectory
from roadcast.geometry.trajectory import SPEED, Trajectory
from roadcast.occupancy.identities import Sighted, agents_at
from roadcast.occupancy.sequence import HISTORY, INTERVAL, Labels, Poses
from roadcast.occupancy.warp import agreement

_FITTING = 0.3  # the least agreement of the last two grids' scenery; even two sparse lidar sweeps reach 0.8


class Past(NamedTuple):
    history: list[Labels]
    poses: Poses
    """Up to the last grid."""
    future: Poses
    agents: list[Sighted]
    """Of the last grid, if the history came with a scene."""

    def path(self, trajectory: Any, duration: float, speed: float | None) -> Trajectory:
        """From the last grid on. A named one keeps the car's latest speed unless it is given another."""
        travelled = np.diff(self.poses[-2:, :3, 3], axis=0)
        latest = float(np.linalg.norm(travelled)) / INTERVAL if len(travelled) else SPEED
        return choose_trajectory(trajectory, duration, latest if speed is None else speed)

    def along(self, trajectory: Any, steps: int, speed: float | None) -> Poses:
        path = self.path(trajectory, steps * INTERVAL, speed)
        if path.end < steps * INTERVAL - 0.01:
            raise InputError(f"the trajectory ends at {path.end:g} s, but {steps} steps take {steps * INTERVAL:g} s")
        return self.poses[-1] @ path.pose(INTERVAL * np.arange(1, steps + 1))


def read_past(history: Any, poses: Any, classes: Classes, ahead: int) -> Past:
    """The last `ahead` poses are the future's. A sequence's folder or scene brings the poses of its own grids."""
    items = [history] if isinstance(history, str | os.PathLike) or getattr(history, "ndim", 0) == 3 else list(history)
    if not items:
        raise InputError("the history needs at least one grid")
    known: Poses | None
    agents: list[Sighted] = []
    first = Path(items[0]) if isinstance(items[0], str | os.PathLike) else None
    if len(items) == 1 and first and (first.is_dir() or first.suffix.lower() == ".json"):
        scene = load_scene(first)
        recorded, known = sequence_of(scene, first)
        agents = agents_at(scene, max(scene.occupancy, key=lambda item: item.time))
        count, grids = len(recorded), list(recorded[-HISTORY:])
    else:
        count, known = len(items), np.eye(4)[None] if len(items) == 1 else None
        grids = [
            read_occupancy(item, classes)
            if isinstance(item, str | os.PathLike)
            else as_occupancy(np.asarray(item), "a grid of the history", classes)
            for item in items[-HISTORY:]
        ]
    if poses is None:
        if ahead:
            raise InputError(
                "say where the car goes: --poses that go on past the history, a --trajectory, or --commands-only"
            )
        if known is None:
            raise InputError(f"{count} grids need --poses: a row-major 3x4 world_from_ego for each, a line each")
        return Past(grids, known, known[:0], agents)
    given, source = take_poses(poses)
    if len(given) < count + ahead:
        needs = f"{count} grids" + f" and {ahead} future steps" * bool(ahead)
        raise InputError(f"{source}: has {len(given)} poses, but {needs} need {count + ahead}")
    past = Past(grids, given[: len(given) - ahead], given[len(given) - ahead :], agents)
    if len(grids) > 1 and (share := agreement(grids[-2], grids[-1], past.poses[-2:])) < _FITTING:
        raise InputError(
            f"{source}: does not fit the history: moved by poses {len(past.poses) - 1} and {len(past.poses)}, only "
            f"{share:.0%} of the buildings and plants of the last two grids meet. Grids go oldest first, and "
            + (f"the last {ahead} poses are the future" if ahead else "the poses end at the last grid")
        )
    return past
