"""One step of the simulation: everyone plans a path, reacts to those near it, picks a lane and moves."""

import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from roadcast.geometry.search import count_below
from roadcast.jit import helper, inlined, lean_kernel
from roadcast.traffic.foresight import SAMPLES, Path, X, Y, lay_path
from roadcast.traffic.lane_choice import pick_lane
from roadcast.traffic.lineup import Lineup, line_up, new_lineup, station
from roadcast.traffic.points import Points, norm
from roadcast.traffic.reactions import negotiate, react_to_box, stopping
from roadcast.traffic.vehicles import (
    MAX_BRAKING,
    STEP,
    Agents,
    States,
    move,
    states_of,
)

_LEAVES_UNSEEN = 90.0  # metres from the ego beyond which background traffic drives off the map


class Memory(NamedTuple):
    paths: Float[np.ndarray, "agents samples 4"]
    bounds: Float[np.ndarray, "agents 4"]
    counts: Int[np.ndarray, "agents"]
    crosses: Bool[np.ndarray, "agents"]
    first: Int[np.ndarray, "agents agents"]
    """For two whose paths cross: the step until which their choice holds, negative if the later agent goes first."""
    lineup: Lineup


def new_memory(agents: Agents) -> Memory:
    count = len(agents)
    paths, bounds, first = np.empty((count, SAMPLES, 4)), np.empty((count, 4)), np.zeros((count, count), np.int32)
    return Memory(paths, bounds, np.zeros(count, np.int64), np.zeros(count, bool), first, new_lineup(agents))


@inlined
def _plan_alone(
    points: Points, agents: Agents, memory: Memory, aspects: Int[np.ndarray, "signals"], number: int
) -> None:
    """Its path, and the acceleration that it would choose on an empty road."""
    agent = agents[number]
    speed, wanted = abs(agent["speed"]), abs(agent["wanted_speed"])
    agent["meets"], agent["planned"], memory.counts[number] = 0, 0.0, 0
    if not agent["present"] or speed == wanted == 0:
        return
    to_halt = agent["halt"] - agent["odometer"]
    horizon = 14 if agent["on_foot"] else 18 + 3.5 * speed + speed**2 / 14
    horizon = min(horizon, 2 + (to_halt if wanted else speed**2 / (2 * agent["rate"]))) + agent["length"] / 2
    count, line, ends, allowed, crosses = lay_path(points, agent, number, aspects, horizon, memory.paths[number])
    memory.counts[number], memory.crosses[number] = count, crosses
    if (
        ends
        and not agent["scripted"]
        and norm(agent["x"] - agents[0]["x"], agent["y"] - agents[0]["y"]) > _LEAVES_UNSEEN
    ):
        agent["present"], memory.counts[number] = False, 0
    free = min(max((wanted - speed) / (0.3 if wanted else STEP), -agent["rate"]), agent["rate"])
    agent["planned"] = min(free, allowed, stopping(agent, min(line - agent["length"] / 2 - 0.8, to_halt)))


@helper
def _bound(agent: Any, path: Path, bounds: Float[np.ndarray, "4"]) -> None:
    """The least and greatest x and y of its box and its path."""
    cos, sin, length, width = abs(agent["cos"]), abs(agent["sin"]), agent["length"], agent["width"]
    half_x, half_y = (cos * length + sin * width) / 2, (sin * length + cos * width) / 2
    left, low, right, high = agent["x"] - half_x, agent["y"] - half_y, agent["x"] + half_x, agent["y"] + half_y
    for sample in range(len(path)):
        x, y = path[sample, X], path[sample, Y]
        left, right = min(left, x - width / 2), max(right, x + width / 2)
        low, high = min(low, y - width / 2), max(high, y + width / 2)
    bounds[0], bounds[1], bounds[2], bounds[3] = left - 0.35, low - 0.35, right + 0.35, high + 0.35


@inlined
def _react(agents: Agents, memory: Memory, i: int, j: int, tick: int) -> None:
    """Two agents to each other; `i` is the earlier."""
    a, b = agents[i], agents[j]
    path_a, path_b = memory.paths[i, : memory.counts[i]], memory.paths[j, : memory.counts[j]]
    a_follows = len(path_a) > 0 and a["ignored"] != j and react_to_box(a, b, path_a)
    b_follows = len(path_b) > 0 and b["ignored"] != i and react_to_box(b, a, path_b)
    apart = not (a_follows or b_follows or a["ignored"] == j or b["ignored"] == i)
    if apart and len(path_a) > 0 and len(path_b) > 0 and (memory.crosses[i] or memory.crosses[j]):
        first = negotiate(a, b, path_a, path_b, memory.first[i, j] if abs(memory.first[i, j]) == tick else 0)
        memory.first[i, j] = first * (tick + 1)
        if first and j < 63:
            a["meets"] |= 1 << j
            b["meets"] |= 1 << i


@inlined
def _react_in_pairs(agents: Agents, memory: Memory, tick: int) -> None:
    """All whose bounds overlap. The order does not matter, since each takes the least of its accelerations."""
    (order, stations), bounds, overhang = memory.lineup, memory.bounds, 0.0
    for rank, i in enumerate(order):
        overhang = max(overhang, stations[rank] - station(bounds[i, 0], bounds[i, 1]))
    for rank, i in enumerate(order):
        left, low, right, high = bounds[i, 0], bounds[i, 1], bounds[i, 2], bounds[i, 3]
        for j in order[rank + 1 : count_below(stations, station(right, high) + overhang)]:
            near = (left < bounds[j, 2]) & (bounds[j, 0] < right) & (low < bounds[j, 3]) & (bounds[j, 1] < high)
            if near and agents[i]["present"] and agents[j]["present"]:
                _react(agents, memory, min(i, j), max(i, j), tick)


@lean_kernel
def run(
    points: Points,
    agents: Agents,
    memory: Memory,
    aspects: Int[np.ndarray, "steps signals"],
    start: int,
    states: States,
) -> None:
    """Take some steps from tick `start` on, and fill in the states after each. The ego is the first agent."""
    for step in range(len(states)):
        for i, agent in enumerate(agents):
            agent["cos"], agent["sin"] = math.cos(agent["heading"]), math.sin(agent["heading"])
            _plan_alone(points, agents, memory, aspects[step], i)
            _bound(agent, memory.paths[i, : memory.counts[i]], memory.bounds[i])
        line_up(agents, memory.lineup)
        _react_in_pairs(agents, memory, start + step)
        for i, agent in enumerate(agents):
            its_turn = agent["picks_lanes"] and (start + step + i) % 8 == 0
            if its_turn and agent["speed"] > 4 and memory.counts[i] and not memory.crosses[i]:
                pick_lane(points, agents, memory.lineup, i)
        for i, agent in enumerate(agents):
            agent["acceleration"] = max(agent["planned"], -MAX_BRAKING)
            if memory.counts[i]:
                move(points, agent, i)
            state = states[step, i]
            state[0], state[1], state[2], state[3] = agent["x"], agent["y"], agent["heading"], agent["present"]


def coast(points: Points, agents: Agents, aspects: Int[np.ndarray, "steps signals"]) -> States:
    """Simulate with no script. Returns the states before each step."""
    states = np.empty((len(aspects), len(agents), 4))
    states[0] = states_of(agents)
    run(points, agents, new_memory(agents), aspects, 0, states[1:])
    return states
