"""A trajectory as a table with the columns t, x, y and optionally heading."""

import os
from pathlib import Path

from numpy.typing import ArrayLike

from roadcast.errors import InputError
from roadcast.formats.files import PathLike, about, read_lines
from roadcast.formats.table import find_table
from roadcast.geometry.trajectory import PRESETS, Trajectory

MAX_MEGABYTES = 32
_UNITS = {"t": {"s", "sec", "seconds"}, "x": {"m"}, "y": {"m"}, "heading": {"rad", "radians"}}
_ALIASES = {"time": "t", "yaw": "heading"}


def read_trajectory(path: Path) -> Trajectory:
    lines = read_lines(path, MAX_MEGABYTES)
    with about(path):
        if not (table := find_table(lines, lambda name: _ALIASES.get(name, name), {"t", "x", "y"}.issubset)):
            raise InputError("no header line names the columns t, x and y")
        wanted = [name for name in _UNITS if name in table.names]
        for name in wanted:
            table.check_unit(name, _UNITS[name])
        return Trajectory.from_path([row for _, row in table.rows(wanted)])


def choose_trajectory(given: PathLike | ArrayLike, duration: float, speed: float) -> Trajectory:
    """A named manoeuvre of that duration and speed, a CSV file, or rows."""
    if isinstance(given, str) and given.lower() in PRESETS:
        return Trajectory.preset(given.lower(), duration, speed)
    if not isinstance(given, str | os.PathLike):
        return Trajectory.from_path(given)
    if not Path(given).exists():
        raise InputError(f"unknown trajectory {str(given)!r}: give {', '.join(PRESETS)} or a CSV file that exists")
    return read_trajectory(Path(given))
