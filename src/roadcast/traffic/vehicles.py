"""The state of everyone in a simulation, and how it moves: a kinematic bicycle that steers along lanes."""

import math
from typing import Any

import numpy as np
from jaxtyping import Float, Shaped

from roadcast.jit import helper
from roadcast.traffic.points import BRANCHES, Points, wrapped

STEP = 0.1
"""Seconds."""
MAX_BRAKING, MAX_SIDEWAYS = 8.5, 7.0
"""m/s^2."""
NOWHERE = 1e9
AGENT = np.dtype(
    [
        *((name, np.float64) for name in ("x", "y", "heading", "speed", "acceleration", "length", "width")),
        *((name, np.float64) for name in ("cos", "sin")),  # of the heading, renewed at each step
        ("odometer", np.float64),
        ("planned", np.float64),  # its next acceleration
        ("wanted_speed", np.float64),  # negative to reverse
        ("rate", np.float64),  # the acceleration or braking with which it seeks that speed
        ("halt", np.float64),  # the odometer reading at which to stand
        ("headway", np.float64),  # seconds
        ("standstill", np.float64),  # the gap that it keeps when standing
        ("deference", np.float64),  # seconds of head start that it gives to others
        # Its offset to the left of the lane goes smoothly from one value to another between two odometer readings.
        *((name, np.float64) for name in ("offset_from", "offset_to", "shift_start", "shift_end")),
        ("curvature", np.float64),  # of its path when it has no lane
        ("point", np.int32),  # the last lane point that it passed, or -1
        ("route", np.int32, 24),  # the points that it prefers where lanes branch
        ("cleared", np.int32),  # the stop sign at which it has stood
        ("ignored", np.int32),  # an agent to which it does not react
        ("meets", np.int64),  # a bit for each of the first agents whose path crosses its own
        *((name, np.bool_) for name in ("present", "on_foot", "scripted", "wanders", "picks_lanes", "runs_lights")),
        ("sudden", np.bool_),  # others react to it only when they must
    ],
    align=True,
)
Agents = Shaped[np.ndarray, "agents"]
STATE = ("x", "y", "heading", "present")
States = Float[np.ndarray, "steps agents 4"]
"""The fields of `STATE`."""


def new_agents(count: int) -> Agents:
    agents = np.zeros(count, AGENT)
    for name, value in {"rate": 2, "halt": NOWHERE, "headway": 1.2, "standstill": 2.2, "present": True}.items():
        agents[name] = value
    for name in ("point", "route", "cleared", "ignored"):
        agents[name] = -1
    return agents


def states_of(agents: Agents) -> Float[np.ndarray, "agents 4"]:
    return np.column_stack([agents[name] for name in STATE])


@helper
def rear_length(length: float) -> float:
    """From the centre to the rear axle."""
    return min(0.317 * length, 0.6 + 0.2 * length)


def least_radius(length: float) -> float:
    return min(1.1 * length, 3.2 + 0.4 * length)


_least_radius = helper(least_radius)


@helper
def offset_at(agent: Any, odometer: float) -> float:
    if odometer >= agent["shift_end"]:
        return agent["offset_to"]
    share = min(max((odometer - agent["shift_start"]) / max(agent["shift_end"] - agent["shift_start"], 1e-6), 0), 1)
    return agent["offset_from"] + (agent["offset_to"] - agent["offset_from"]) * (0.5 - 0.5 * math.cos(math.pi * share))


@helper
def is_shifting(agent: Any) -> bool:
    return agent["odometer"] < agent["shift_end"]


@helper
def beside(point: Any, x: float, y: float) -> tuple[float, float]:
    """How far a place lies ahead of something with a pose, and to its left."""
    dx, dy, cos, sin = x - point["x"], y - point["y"], point["cos"], point["sin"]
    return dx * cos + dy * sin, dy * cos - dx * sin


@helper
def following(points: Points, agent: Any, index: int, number: int) -> int:
    """The next point for agent `number`: on its route, or by chance if it wanders, or else straight on."""
    choices = points[index]["next"]
    if choices[1] < 0:
        return choices[0]
    for choice in choices:
        for wanted in agent["route"]:
            if choice == wanted and choice >= 0:
                return choice
    chance = choices[(number * 7919 + index * 104729) // 5 % BRANCHES]
    return chance if agent["wanders"] and chance >= 0 else choices[0]


@helper
def shift(points: Points, agent: Any, point: int, offset: float, metres: float) -> None:
    """Follow `point`'s lane from now on, and reach an offset from it within so many metres."""
    agent["point"] = point
    agent["offset_from"], agent["offset_to"] = beside(points[point], agent["x"], agent["y"])[1], offset
    agent["shift_start"], agent["shift_end"] = agent["odometer"], agent["odometer"] + metres


@helper
def _course(points: Points, agent: Any, number: int, travel: float) -> float:
    """The direction in which its centre should move: along the lane, and back towards it."""
    here = points[agent["point"]]
    onward = following(points, agent, agent["point"], number)
    while onward >= 0 and beside(points[onward], agent["x"], agent["y"])[0] > 0:
        agent["point"], here = onward, points[onward]
        onward = following(points, agent, onward, number)
    ahead, aside = beside(here, agent["x"], agent["y"])
    heading = here["heading"]
    if onward >= 0:
        span, drift = beside(here, points[onward]["x"], points[onward]["y"])
        span = max(span, 0.5)
        heading += wrapped(points[onward]["heading"] - heading) * min(max((ahead + travel / 2) / span, 0), 1.5)
        aside -= drift * min(max(ahead / span, 0), 1) ** 2
    now = offset_at(agent, agent["odometer"])
    slope = (offset_at(agent, agent["odometer"] + travel) - now) / travel
    return heading + math.asin(min(max(slope + (now - aside) / (4 + agent["speed"]), -0.8), 0.8))


@helper
def move(points: Points, agent: Any, number: int) -> None:
    """One step at its acceleration. The centre slips by an angle b from the heading, which turns by sin(b) / rear."""
    before = agent["speed"]
    backwards = before < 0 or (before == 0 and agent["wanted_speed"] < 0)
    agent["speed"] = max(abs(before) + agent["acceleration"] * STEP, 0.0) * (-1 if backwards else 1)
    travel = (before + agent["speed"]) / 2 * STEP
    if abs(travel) < 1e-6:
        return
    rear = 0.0 if agent["on_foot"] else rear_length(agent["length"])
    curvature = agent["curvature"]
    if agent["point"] >= 0:
        # Solved for the heading at the end of the step, which keeps it steady at any speed.
        turn = wrapped(_course(points, agent, number, travel) - agent["heading"]) if travel > 0 else 0.0
        curvature = math.sin(turn) / (rear + abs(travel))
    if not agent["on_foot"]:
        limit = min(1 / _least_radius(agent["length"]), MAX_SIDEWAYS * (STEP / travel) ** 2)
        curvature = min(max(curvature, -limit), limit)
    course = agent["heading"] + math.asin(curvature * rear) + curvature * travel / 2
    agent["x"] += travel * math.cos(course)
    agent["y"] += travel * math.sin(course)
    agent["heading"] += curvature * travel
    agent["odometer"] += abs(travel)
