"""Smooth motion through timed states."""

import functools
from typing import Any, Self

import numpy as np
import scipy
from jaxtyping import Complex, Float
from numpy.typing import ArrayLike

from roadcast.errors import InputError
from roadcast.geometry import pose

PRESETS = ("left", "right", "straight", "stop")
SPEED, MAX_SPEED = 7.0, 150.0
"""A named trajectory's unless it is given another, and the limit, in m/s."""
_TURN_RADIUS = 18.0
_STRIDE = 0.1  # metres that must be covered before a direction of travel means anything


class Trajectory:
    """Rows `t, x, y, heading, z, pitch, roll`, joined by cubics that do not overshoot and held at both ends."""

    def __init__(self, rows: ArrayLike) -> None:
        given = np.asarray(rows, dtype=float)
        self.times = given[:, 0]
        self.states = np.pad(given[:, 1:], ((0, 0), (0, 7 - given.shape[1])))
        self.states[:, [2, 4, 5]] = np.unwrap(self.states[:, [2, 4, 5]], axis=0)
        self.distances = distances_along(self.states[:, :2])

    @functools.cached_property
    def curve(self) -> Any:
        """None for a single state."""
        return scipy.interpolate.PchipInterpolator(self.times, self.states) if len(self.times) > 1 else None

    @classmethod
    def from_poses(cls, times: ArrayLike, poses: pose.Pose) -> Self:
        return cls(np.column_stack([np.asarray(times), pose.to_state(poses)]))

    @classmethod
    def from_path(cls, rows: ArrayLike) -> Self:
        """The ego's path in its own frame at time 0, from rows `t, x, y` and optionally `heading`."""
        path = np.asarray(rows, dtype=float)
        if path.ndim != 2 or path.shape[1] not in (3, 4) or not len(path):
            raise InputError("a trajectory needs rows of t, x, y and optionally heading")
        if not np.isfinite(path).all():
            raise InputError(f"point {np.argwhere(~np.isfinite(path))[0, 0] + 1} of the trajectory is NaN or infinite")
        if (late := np.flatnonzero(np.diff(path[:, 0]) <= 0)).size:
            before, after = path[late[0] : late[0] + 2, 0]
            raise InputError(f"trajectory times must increase, but t = {after:g} follows t = {before:g}")
        if not 0 <= path[0, 0] <= 60:
            raise InputError(f"trajectory times count in seconds from the first frame, but start at {path[0, 0]:g}")
        if np.abs(path).max() > 1e8:
            raise InputError(f"the trajectory holds {np.abs(path).max():g}; its units must be metres and seconds")
        if path[0, 0] > 0:
            path = np.vstack([np.zeros(path.shape[1]), path])
        if np.hypot(*path[0, 1:3]) > 0.5 or np.any(np.cos(path[0, 3:]) < np.cos(0.2)):
            raise InputError("a trajectory is in the car's own frame at time 0, so it starts at x = y = heading = 0")
        if len(path) < 2:
            raise InputError("a trajectory needs a point after time 0")
        speeds = np.linalg.norm(np.diff(path[:, 1:3], axis=0), axis=1) / np.diff(path[:, 0])
        if speeds.max() > MAX_SPEED:
            raise InputError(f"the trajectory reaches {speeds.max():.0f} m/s; its units must be metres and seconds")
        travel = _directions_of_travel(path[:, 1:3])
        if path.shape[1] == 3:
            return cls(np.column_stack([path, travel]))
        as_degrees, as_radians = (np.abs(scale * path[:, 3] - travel).mean() for scale in (np.pi / 180, 1))
        if np.abs(np.sin(path[:, 3] - travel)).mean() > 0.3 and as_degrees < as_radians / 10:
            raise InputError("the trajectory's headings do not follow its path; they must be radians, left positive")
        return cls(path)

    @classmethod
    def preset(cls, name: str, duration: float, speed: float) -> Self:
        """Drive straight, stop within two seconds, or turn through a right angle and drive on."""
        times = np.linspace(0, max(duration, 0.1), int(duration * 20) + 3)
        braking = np.minimum(times, 2.0)
        travelled = speed * (braking - braking**2 / 4 if name == "stop" else times)
        side = {"left": 1, "right": -1}.get(name, 0)
        turned = np.minimum(travelled / _TURN_RADIUS, np.pi / 2) * abs(side)
        beyond = travelled - turned * _TURN_RADIUS
        x = _TURN_RADIUS * np.sin(turned) + beyond * np.cos(turned)
        y = _TURN_RADIUS * (1 - np.cos(turned)) + beyond * np.sin(turned)
        return cls(np.column_stack([times, x, side * y, side * turned]))

    @property
    def end(self) -> float:
        return float(self.times[-1])

    def state(self, times: ArrayLike) -> Float[np.ndarray, "*batch 6"]:
        held = np.clip(times, self.times[0], self.end)
        return self.curve(held) if self.curve else np.broadcast_to(self.states[0], (*np.shape(held), 6))

    def pose(self, times: ArrayLike) -> pose.Pose:
        return pose.from_state(self.state(times))

    def travelled(self, time: float) -> float:
        return float(np.interp(time, self.times, self.distances))


def distances_along(points: Float[np.ndarray, "n 2"] | Complex[np.ndarray, "n"]) -> Float[np.ndarray, "n"]:
    """From the start of a polyline to each of its points, which are rows of x, y or numbers x + iy."""
    steps = np.diff(points, axis=0)
    return np.r_[0, (np.abs(steps) if steps.ndim == 1 else np.linalg.norm(steps, axis=1)).cumsum()]


def _directions_of_travel(points: Float[np.ndarray, "n 2"]) -> Float[np.ndarray, "n"]:
    """Headings that start at 0, hold while the car stands, and do not flip when it reverses."""
    anchor = points[0]
    along: list[float] = [0.0]
    known: list[float] = [0.0]
    travelled = distances_along(points)
    last = 0.0
    for point, distance in zip(points, travelled, strict=True):
        step = point - anchor
        if np.hypot(*step) >= _STRIDE:
            turn = np.arctan2(step[1], step[0]) - known[-1]
            known.append(known[-1] + (turn + np.pi / 2) % np.pi - np.pi / 2)
            along.append((last + distance) / 2)  # a chord is parallel to the path at its middle
            anchor, last = point, distance
    if len(known) == 1:
        return np.zeros(len(points))
    rate = (known[-1] - known[-2]) / (along[-1] - along[-2])
    return np.interp(travelled, np.r_[along, last], np.r_[known, known[-1] + rate * (last - along[-1])])
