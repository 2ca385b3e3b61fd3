"""From a user's grids, poses and commands to a forecast, and to the scene that renders it."""

import contextlib
import importlib.metadata
import logging
import math
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from roadcast.errors import InputError
from roadcast.formats.class_mapping import Classes
from roadcast.formats.files import PathLike, read_json
from roadcast.formats.grid_folder import check_sequence_folder, sequence_of, write_sequence
from roadcast.formats.occ3d import as_occupancy, read_occupancy
from roadcast.formats.poses_file import take_poses
from roadcast.formats.scene_file import load_scene
from roadcast.formats.trajectory_csv import choose_trajectory
from roadcast.geometry.trajectory import SPEED, Trajectory
from roadcast.occupancy.identities import Sighted, agents_at, recognised
from roadcast.occupancy.sequence import (
    COMMANDS,
    HISTORY,
    INTERVAL,
    Drive,
    GridSequence,
    Labels,
    Poses,
    commands_along,
)
from roadcast.occupancy.warp import agreement
from roadcast.pipeline.forecasters import Precision, load_forecaster
from roadcast.scene.scene import Scene

MAX_STEPS = 240
_FITTING = 0.3  # the least agreement of the last two grids' scenery; even two sparse lidar sweeps reach 0.8
_log = logging.getLogger(__name__)


class Forecast(NamedTuple):
    folder: Path
    grids: Sequence[Labels]
    """One for each step, in the ego frame of its time."""
    world_from_ego: Poses
    report: dict[str, Any]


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


def check_steps(steps: int) -> None:
    if not 1 <= steps <= MAX_STEPS:
        raise InputError(f"a forecast has 1 to {MAX_STEPS} steps of {INTERVAL} s, not {steps}")


def make_drive(past: Past, future: Poses | None, steps: int, commands: Sequence[str] = ()) -> Drive:
    """The last command holds on. With none, they are read off the future poses, or are all straight."""
    listed = [commands] if isinstance(commands, str) else commands
    words: list[Any] = [word for text in listed for word in text.lower().replace(",", " ").split()]
    if unknown := [word for word in words if word not in COMMANDS]:
        raise InputError(f"unknown command {unknown[0]!r}: give {', '.join(COMMANDS)}")
    if len(words) > steps:
        raise InputError(f"there are {len(words)} commands for {steps} steps; give at most one for each")
    words = words or (
        ["straight"] if future is None else commands_along(np.concatenate([past.poses[-1:], future]))[:-1]
    )
    return Drive(past.history, past.poses, words + words[-1:] * (steps - len(words)), future)


def write_forecast(
    drive: Drive,
    agents: list[Sighted],
    model: PathLike,
    out: Path,
    overwrite: bool = False,
    device: str = "auto",
    precision: Precision = "auto",
    commanded: bool = False,
    overview: bool = True,
) -> Forecast:
    """The folder is a grid sequence that starts at the last grid of the history, in which `agents` are known."""
    check_sequence_folder(out, overwrite)
    forecaster, description, reads_commands = load_forecaster(model, device, precision)
    unused = commanded and drive.future is not None and not reads_commands
    notes = [
        "The commands had no effect: this model follows the poses. Pass --commands-only to steer by them."
    ] * unused
    start = time.perf_counter()
    grids, poses = forecaster(drive)
    report = {
        "format": 1,
        "roadcast": importlib.metadata.version("roadcast"),
        "model": description,
        "history": len(drive.history),
        "steered_by": "commands" if drive.future is None else "poses",
        "commands": list(drive.commands),
        "notes": notes,
        "seconds": round(time.perf_counter() - start, 3),
    }
    whole = GridSequence([drive.history[-1], *grids], np.concatenate([drive.past[-1:], poses]))
    write_sequence(
        whole, out, overwrite, overview, report, lambda scene: recognised(scene, agents).replace(forecaster=description)
    )
    for note in notes:
        _log.warning(note)
    return Forecast(out, grids, poses, report)


def forecast_scene(past: Past, path: Trajectory, duration: float, model: PathLike, device: str, folder: Path) -> Scene:
    """The world along a path for `duration` seconds, with the last grid of the history at time 0."""
    steps = max(1, math.ceil(min(duration, path.end) / INTERVAL - 1e-6))
    check_steps(steps)
    future = past.poses[-1] @ path.pose(INTERVAL * np.arange(1, steps + 1))
    write_forecast(make_drive(past, future, steps), past.agents, model, folder, device=device, overview=False)
    return load_scene(folder).steered(path)


def forecaster_of(scene: Scene) -> dict[str, Any] | None:
    """The model that made a scene's grids. An older forecast names it only in the report beside them."""
    if scene.forecaster:
        return scene.forecaster
    report = {}
    for first in scene.occupancy[:1]:
        with contextlib.suppress(InputError):  # there is no report, or it is not ours
            report = read_json(first.file.parent.parent / "report.json", dict, 1)
    return report.get("model") if "steered_by" in report else None
