"""From a past and its commands to a forecast, and to the scene that renders it."""

import contextlib
import importlib.metadata
import logging
import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from roadcast.errors import InputError
from roadcast.formats.files import PathLike, read_json
from roadcast.formats.grid_folder import check_sequence_folder, write_sequence
from roadcast.formats.scene_file import load_scene
from roadcast.geometry.trajectory import Trajectory
from roadcast.occupancy.identities import Sighted, recognised
from roadcast.occupancy.sequence import COMMANDS, INTERVAL, Drive, GridSequence, Labels, Poses, commands_along
from roadcast.pipeline.forecasters import Precision, load_forecaster
from roadcast.pipeline.history import Past
from roadcast.scene.scene import Scene

MAX_STEPS = 240
_log = logging.getLogger(__name__)


class Forecast(NamedTuple):
    folder: Path
    grids: Sequence[Labels]
    """One for each step, in the ego frame of its time."""
    world_from_ego: Poses
    report: dict[str, Any]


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
