"""From a policy's action to the ego's curvature and acceleration."""

from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from jaxtyping import Float

from roadcast.errors import InputError
from roadcast.geometry.trajectory import distances_along
from roadcast.traffic.vehicles import MAX_BRAKING

Control = Literal["steering", "waypoints"]
MAX_CURVATURE, MAX_PULL = 0.22, 3.0
"""1/m and m/s^2."""
WAYPOINTS, WAYPOINT_INTERVAL = 6, 0.5
_WAYPOINT_REACH = 200.0


def action_space(control: Control) -> spaces.Box:
    if control == "steering":
        return spaces.Box(-1, 1, (2,))
    return spaces.Box(-_WAYPOINT_REACH, _WAYPOINT_REACH, (WAYPOINTS, 2))


def command(action: Any, control: Control, speed: float) -> tuple[float, float]:
    """The curvature and acceleration that an action asks for. What lies beyond the car's limits is clipped."""
    shape = (2,) if control == "steering" else (WAYPOINTS, 2)
    try:
        values = np.asarray(action, dtype=float)
    except (TypeError, ValueError, RuntimeError):
        values = np.empty(0)
    if values.shape != shape or not np.isfinite(values).all():
        meaning = "steering and acceleration" if control == "steering" else "x and y of each waypoint"
        given = " ".join(repr(action).split())
        raise InputError(f"an action must be finite numbers of the shape {shape}, {meaning}; not {given:.80}")
    steering, pedal = np.clip(values if control == "steering" else _track(values, speed), -1, 1).tolist()
    return steering * MAX_CURVATURE, pedal * (MAX_PULL if pedal > 0 else MAX_BRAKING)


def as_action(curvature: float, acceleration: float) -> Float[np.ndarray, "2"]:
    pedal = acceleration / (MAX_PULL if acceleration > 0 else MAX_BRAKING)
    return np.array([curvature / MAX_CURVATURE, pedal], np.float32).clip(-1, 1)


def pursue(path: Float[np.ndarray, "n 2"], speed: float) -> float:
    """Pure pursuit: the curvature of the arc from the rear axle to a point of a path in the ego frame."""
    along = np.linalg.norm(path[0]) + distances_along(path)
    goal = complex(np.interp(3 + 0.35 * speed, along, path @ [1, 1j]))
    return 2 * goal.imag / max(abs(goal), 1.0) ** 2


def _track(waypoints: Float[np.ndarray, "waypoints 2"], speed: float) -> Float[np.ndarray, "2"]:
    """Follow the waypoints' path, and be as far along it in a second as they are."""
    path = np.vstack([(0, 0), waypoints.clip(-_WAYPOINT_REACH, _WAYPOINT_REACH)])
    second = round(1 / WAYPOINT_INTERVAL)
    metres = distances_along(path)[second] * (path[second, 0] > 0)
    stops = metres < speed / 2
    return as_action(pursue(path, speed), -(speed**2) / (2 * max(metres, 0.01)) if stops else 2 * (metres - speed))
