"""How everyone reacts: IDM+ for speed, MOBIL for lanes, and first come, first served where paths cross."""

import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from roadcast.jit import helper, kernel
from roadcast.traffic.foresight import DISTANCE, RANK, SAMPLES, X, Y, first_approach, lay_path, obstruction
from roadcast.traffic.points import SPACING, Points, norm
from roadcast.traffic.vehicles import MAX_BRAKING, NOWHERE, STEP, Agents, beside, is_shifting, move, shift

_PULL, _COMFORT = 3.0, 2.5  # IDM's a and b
_POLITENESS, _WORTHWHILE, _SAFE_BRAKING = 0.3, 0.4, 2.0  # MOBIL's p, threshold and b_safe
_LEAVES_UNSEEN = 90.0  # metres from the ego beyond which background traffic drives off the map
_CAST_ROOM = 45.0


class Memory(NamedTuple):
    paths: Float[np.ndarray, "agents samples 4"]
    bounds: Float[np.ndarray, "agents 4"]
    counts: Int[np.ndarray, "agents"]
    crosses: Bool[np.ndarray, "agents"]
    first: Int[np.ndarray, "agents agents"]
    """Where two paths cross: 1 if the earlier agent goes first, -1 if the later does."""


def new_memory(count: int) -> Memory:
    paths, first = np.empty((count, SAMPLES, 4)), np.zeros((count, count), np.int8)
    return Memory(paths, np.empty((count, 4)), np.zeros(count, np.int64), np.zeros(count, bool), first)


@helper
def _distance(agent: Any, other: Any) -> float:
    return norm(agent["x"] - other["x"], agent["y"] - other["y"])


@helper
def _idm(agent: Any, gap: float, leader_speed: float, leader_braking: float) -> float:
    """The interaction term of the Intelligent Driver Model, capped near the braking that is really needed."""
    speed = abs(agent["speed"])
    closing = speed - leader_speed
    wanted = agent["standstill"] + max(0.0, speed * (agent["headway"] + closing / (2 * math.sqrt(_PULL * _COMFORT))))
    needed = max(closing, 0.0) ** 2 / (2 * max(gap - 0.6 * agent["standstill"], 0.05)) + leader_braking
    return max(_PULL * (1 - (wanted / max(gap, 0.05)) ** 2), -1.25 * needed - (0.8 if gap > 0.8 else MAX_BRAKING))


@helper
def _stopping(agent: Any, room: float) -> float:
    """The acceleration that brings it to rest after `room` metres, braking evenly."""
    needed = agent["speed"] ** 2 / (2 * max(room, 0.01))
    return -max(needed, 1.0) if room < 0.15 else -needed if needed > 1.8 else min(_PULL, room)


@helper
def _react_to_box(agent: Any, other: Any, path: Float[np.ndarray, "samples 4"]) -> bool:
    """Brake for another that is on its path, if it is."""
    if beside(agent, other["x"], other["y"])[0] * (agent["wanted_speed"] + 1e-9) < 0:
        return False
    distance, speed = obstruction(path, other, agent["width"] / 2 + (0.05 if agent["on_foot"] else 0.25))
    if distance == NOWHERE:
        return False
    gap = distance - agent["length"] / 2
    if speed < -0.5:  # each has its share of the gap to stop in
        gap *= (agent["speed"] + 1) / (agent["speed"] + 1 - speed)
    braking = max(-other["acceleration"], 0.0) * (speed > 0.5)
    agent["planned"] = min(agent["planned"], _idm(agent, gap, max(speed, 0.0), braking))
    return True


@helper
def _claim(agent: Any, room: float, rank: float) -> float:
    """When it would reach a crossing point, less its right of way. One that cannot stop comes before all others."""
    if room < agent["speed"] ** 2 / (2 * 7.5) - 0.3:
        return room - 1000
    return (
        room / max(agent["speed"], agent["wanted_speed"] + 0.1 if agent["on_foot"] else 2.5) + rank + agent["deference"]
    )


@helper
def _give_way(agent: Any, room: float, other: Any, other_room: float) -> None:
    """Either stop short of the crossing point, or fall in behind the other as if both were in one lane."""
    alike = math.cos(agent["heading"] - other["heading"]) > 0.75 and not other["on_foot"]
    gap = room - other_room - other["length"] - (0.0 if alike else agent["width"] + (2.0 if other["on_foot"] else 6.0))
    short = room - (0.0 if agent["on_foot"] else 2.0 if other["on_foot"] else 0.8)
    if other["sudden"] and 3 < agent["speed"] < math.sqrt(2 * 4 * max(short, 0.0)):
        return
    behind = _idm(agent, gap, other["speed"], 0.0) if gap > 0 else -MAX_BRAKING
    agent["planned"] = min(agent["planned"], max(behind, _stopping(agent, short)))


@helper
def _negotiate(agents: Agents, memory: Memory, i: int, j: int) -> int:
    """Settle who of two goes first, if their paths cross. An earlier choice stands while both can keep to it."""
    a, b = agents[i], agents[j]
    path_a, path_b = memory.paths[i, : memory.counts[i]], memory.paths[j, : memory.counts[j]]
    clearance = (a["width"] + b["width"]) / 2 + 0.45
    at_a = first_approach(path_a, path_b, clearance)
    at_b = first_approach(path_b, path_a, clearance) if at_a >= 0 else -1
    if at_b < 0:
        return 0
    room_a = path_a[at_a, DISTANCE] - SPACING / 2 - a["length"] / 2
    room_b = path_b[at_b, DISTANCE] - SPACING / 2 - b["length"] / 2
    claim_a, claim_b = _claim(a, room_a, path_a[at_a, RANK]), _claim(b, room_b, path_b[at_b, RANK])
    first = memory.first[i, j]
    if first == 0 or min(claim_a, claim_b) < -500 or (a if first > 0 else b)["speed"] < 0.5:
        first = 1 if claim_a <= claim_b else -1
    if first > 0:
        _give_way(b, room_b, a, room_a)
    else:
        _give_way(a, room_a, b, room_b)
    if j < 63:
        a["meets"] |= 1 << j
        b["meets"] |= 1 << i
    return first


@helper
def _neighbour(points: Points, agents: Agents, number: int, point: int, forwards: bool) -> tuple[int, float]:
    """The nearest agent ahead of or behind a point in its lane, and the gap to it. -1 is nobody, -2 the lane's end."""
    agent = agents[number]
    for sample in range(0, 44, 4):
        found, least = -1, NOWHERE
        for index, other in enumerate(agents):
            if index == number or not other["present"] or abs(other["x"] - points[point]["x"]) > 7:
                continue
            along, aside = beside(points[point], other["x"], other["y"])
            arriving = (
                is_shifting(other)
                and abs(beside(points[point], points[other["point"]]["x"], points[other["point"]]["y"])[1]) < 1
            )
            distance = sample * SPACING + (along if forwards else -along)
            if abs(along) < 5 and (abs(aside) < 1.2 + other["width"] / 2 or arriving) and -1 < distance < least:
                found, least = index, distance
        if found >= 0:
            return found, least - (agent["length"] + agents[found]["length"]) / 2 - 1
        for _ in range(4):
            point = points[point]["next"][0] if forwards else points[point]["previous"]
            if point < 0:
                return (-2, (sample + 1) * SPACING) if forwards else (-1, NOWHERE)
    return -1, NOWHERE


@helper
def _prospects(points: Points, agents: Agents, number: int, point: int) -> tuple[float, float]:
    """In the lane of `point`: its own acceleration, and that of the agent that would follow it."""
    agent = agents[number]
    leader, ahead = _neighbour(points, agents, number, point, True)
    follower, behind = _neighbour(points, agents, number, point, False)
    if min(ahead, behind) < 2:
        return -MAX_BRAKING, -MAX_BRAKING
    own = _idm(agent, ahead, agents[leader]["speed"] if leader >= 0 else 0.0, 0.0)
    theirs = _idm(agents[follower], behind, agent["speed"], 0.0) if follower >= 0 else 0.0
    return min(own, agent["wanted_speed"] - agent["speed"], 1.0), min(theirs, 0.0)


@kernel
def is_clear(points: Points, agents: Agents, number: int, point: int) -> bool:
    """MOBIL's safety criterion for moving to the lane of `point`."""
    agent = agents[number]
    own, theirs = _prospects(points, agents, number, point)
    return min(own - min(agent["wanted_speed"] - agent["speed"], 0.0), theirs) > -_SAFE_BRAKING


@helper
def _pick_lane(points: Points, agents: Agents, number: int) -> None:
    agent = agents[number]
    for other in agents:  # the background leaves the script's manoeuvres alone
        near = _distance(agent, other) < _CAST_ROOM + 1.5 * agent["speed"]
        if other["scripted"] and not other["picks_lanes"] and near and not agent["scripted"]:
            return
    here = points[agent["point"]]
    now = _prospects(points, agents, number, agent["point"])[0]
    for point in (here["left"], here["right"]):
        if point >= 0 and now < 1 - _WORTHWHILE:
            own, theirs = _prospects(points, agents, number, point)
            if min(own, theirs) > -0.7 and own - now + _POLITENESS * theirs > _WORTHWHILE:
                shift(points, agent, point, 0.0, max(3.5 * agent["speed"], 3 * agent["length"]))
                return


@helper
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
    if ends and not agent["scripted"] and _distance(agent, agents[0]) > _LEAVES_UNSEEN:
        agent["present"], memory.counts[number] = False, 0
    free = min(max((wanted - speed) / (0.3 if wanted else STEP), -agent["rate"]), agent["rate"])
    agent["planned"] = min(free, allowed, _stopping(agent, min(line - agent["length"] / 2 - 0.8, to_halt)))


@helper
def _bound(agent: Any, path: Float[np.ndarray, "samples 4"], bounds: Float[np.ndarray, "4"]) -> None:
    """The least and greatest x and y of its box and its path."""
    for axis in (X, Y):
        centre, along, across = (
            (agent["x"], agent["cos"], agent["sin"]) if axis == X else (agent["y"], agent["sin"], agent["cos"])
        )
        half = (abs(along) * agent["length"] + abs(across) * agent["width"]) / 2
        low, high = centre - half, centre + half
        for sample in range(len(path)):
            low, high = (
                min(low, path[sample, axis] - agent["width"] / 2),
                max(high, path[sample, axis] + agent["width"] / 2),
            )
        bounds[axis], bounds[2 + axis] = low - 0.35, high + 0.35


@helper
def _may_meet(a: Float[np.ndarray, "4"], b: Float[np.ndarray, "4"]) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


@helper
def _step(points: Points, agents: Agents, memory: Memory, aspects: Int[np.ndarray, "signals"], tick: int) -> None:
    for i, agent in enumerate(agents):
        agent["cos"], agent["sin"] = math.cos(agent["heading"]), math.sin(agent["heading"])
        _plan_alone(points, agents, memory, aspects, i)
        _bound(agent, memory.paths[i, : memory.counts[i]], memory.bounds[i])
    for i, a in enumerate(agents):
        for j in range(i + 1, len(agents) if a["present"] else 0):
            b, count_a, count_b = agents[j], memory.counts[i], memory.counts[j]
            if not b["present"] or not _may_meet(memory.bounds[i], memory.bounds[j]):
                memory.first[i, j] = 0
                continue
            a_follows = count_a > 0 and a["ignored"] != j and _react_to_box(a, b, memory.paths[i, :count_a])
            b_follows = count_b > 0 and b["ignored"] != i and _react_to_box(b, a, memory.paths[j, :count_b])
            apart = not (a_follows or b_follows or a["ignored"] == j or b["ignored"] == i)
            may_cross = apart and count_a > 0 and count_b > 0 and (memory.crosses[i] or memory.crosses[j])
            memory.first[i, j] = _negotiate(agents, memory, i, j) if may_cross else 0
    for i, agent in enumerate(agents):
        if (
            agent["picks_lanes"]
            and (tick + i) % 8 == 0
            and agent["speed"] > 4
            and memory.counts[i]
            and not memory.crosses[i]
        ):
            _pick_lane(points, agents, i)
    for i, agent in enumerate(agents):
        agent["acceleration"] = max(agent["planned"], -MAX_BRAKING)
        if memory.counts[i]:
            move(points, agent, i)


@kernel
def step(points: Points, agents: Agents, memory: Memory, aspects: Int[np.ndarray, "signals"], tick: int) -> None:
    """Advance everyone by one step. The ego is the first agent."""
    _step(points, agents, memory, aspects, tick)


@kernel
def coast(
    points: Points, agents: Agents, aspects: Int[np.ndarray, "steps signals"], memory: Memory
) -> Float[np.ndarray, "steps agents 4"]:
    """Simulate with no script. Returns x, y, heading and presence before each step."""
    states = np.empty((len(aspects), len(agents), 4))
    for tick in range(len(aspects)):
        record(agents, states[tick])
        _step(points, agents, memory, aspects[tick], tick)
    return states


@kernel
def record(agents: Agents, states: Float[np.ndarray, "agents 4"]) -> None:
    for i, agent in enumerate(agents):
        states[i, 0], states[i, 1], states[i, 2], states[i, 3] = (
            agent["x"],
            agent["y"],
            agent["heading"],
            agent["present"],
        )


@kernel
def steer_to(points: Points, agents: Agents, number: int, point: int, offset: float, metres: float) -> None:
    shift(points, agents[number], point, offset, metres)
