"""What a driver sees coming: its own path, what stands on that path, and where another's path crosses it."""

import math
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from roadcast.jit import helper
from roadcast.traffic.points import SPACING, Points, norm
from roadcast.traffic.vehicles import NOWHERE, beside, following, is_shifting, offset_at

X, Y, DISTANCE, RANK = range(4)
SAMPLES = 100
GO, AMBER, RED, STOP_SIGN = range(4)
Path = Float[np.ndarray, "samples 4"]


@helper
def lay_path(
    points: Points, agent: Any, number: int, aspects: Int[np.ndarray, "signals"], horizon: float, path: Path
) -> tuple[int, float, bool, float, bool]:
    """Fill in the path ahead, up to a line at which it must stop.

    Returns the number of samples, the distance to that line, whether the lanes end there, the acceleration that bends
    allow, and whether the path may cross other lanes.
    """
    x, y, distance, speed = agent["x"], agent["y"], 0.0, agent["speed"]
    path[0, X], path[0, Y], path[0, DISTANCE], path[0, RANK] = x, y, 0.0, 0.0
    index, count, allowed = agent["point"], 1, NOWHERE
    crosses = index < 0 or is_shifting(agent)
    backwards = math.pi * (agent["wanted_speed"] < 0)
    while count < len(path) and distance < horizon:
        rank = 0.0
        if agent["point"] < 0 or backwards:
            turned = agent["curvature"] * (distance + SPACING / 2)
            turned = min(max(turned, -2.0), 2.0)
            x += SPACING * math.cos(agent["heading"] + backwards + turned)
            y += SPACING * math.sin(agent["heading"] + backwards + turned)
        else:
            signal = points[index]["signal"]
            index = following(points, agent, index, number)
            if index < 0:
                return count, distance, True, allowed, crosses
            point = points[index]
            offset = offset_at(agent, agent["odometer"] + distance + SPACING)
            x, y = point["x"] - offset * point["sin"], point["y"] + offset * point["cos"]
            line = distance + norm(x - path[count - 1, X], y - path[count - 1, Y])
            if signal >= 0 and _must_stop(agent, signal, aspects[signal], line - agent["length"] / 2):
                return count, line, False, allowed, crosses
            braking = (point["top_speed"] ** 2 - speed**2) / (2 * max(line - 2, 2.0))
            if braking < -1.2 or line < 5:
                allowed = min(allowed, braking)
            rank, crosses = point["rank"], crosses or point["junction"]
        distance += norm(x - path[count - 1, X], y - path[count - 1, Y])
        path[count, X], path[count, Y], path[count, DISTANCE], path[count, RANK] = x, y, distance, rank
        count += 1
    return count, NOWHERE, False, allowed, crosses


@helper
def _must_stop(agent: Any, signal: int, aspect: int, room: float) -> bool:
    if aspect == GO or agent["runs_lights"] or room < -0.5 or agent["cleared"] == signal:
        return False
    if aspect == STOP_SIGN and agent["speed"] < 0.05 and room < 3:
        agent["cleared"] = signal
    return aspect != AMBER or agent["speed"] ** 2 < 2 * 3.5 * max(room, 0.1)


@helper
def _clipped(start: float, end: float, half: float, enter: float, leave: float) -> tuple[float, float]:
    step = end - start if abs(end - start) > 1e-9 else 1e-9
    first, second = (-half - start) / step, (half - start) / step
    return max(enter, min(first, second)), min(leave, max(first, second))


@helper
def obstruction(path: Path, other: Any, half_width: float) -> tuple[float, float]:
    """How far along a path of this half width another's box begins, and its speed along the path there."""
    half_x, half_y = other["length"] / 2 + half_width, other["width"] / 2 + half_width
    index = 1
    while index < len(path):
        apart = norm(path[index, X] - other["x"], path[index, Y] - other["y"]) - half_x - half_y
        if apart > 3:
            index += int(apart / 3)
            continue
        x0, y0 = beside(other, path[index - 1, X], path[index - 1, Y])
        x1, y1 = beside(other, path[index, X], path[index, Y])
        enter, leave = _clipped(x0, x1, half_x, 0.0, 1.0)
        enter, leave = _clipped(y0, y1, half_y, enter, leave)
        if enter <= leave:
            span = max(path[index, DISTANCE] - path[index - 1, DISTANCE], 1e-6)
            return path[index - 1, DISTANCE] + enter * span + half_width, other["speed"] * (x1 - x0) / span
        index += 1
    return NOWHERE, 0.0


@helper
def first_approach(path: Path, other: Path, clearance: float) -> int:
    """The first sample of a path that lies within `clearance` of another path, or -1."""
    index = 0
    while index < len(path):
        least, at = NOWHERE, 0
        while at < len(other):
            apart = norm(path[index, X] - other[at, X], path[index, Y] - other[at, Y])
            least = min(least, apart)
            at += max(1, int((apart - least) / 3))
        if least < norm(clearance, 0.4 * SPACING):
            return index
        index += max(1, int((least - clearance) / 3))
    return -1
