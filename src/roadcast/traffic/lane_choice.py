"""Changing lane, by MOBIL."""

import numpy as np

from roadcast.jit import helper, lean_kernel
from roadcast.traffic.lineup import Lineup, around, line_up
from roadcast.traffic.points import SPACING, Points, norm
from roadcast.traffic.reactions import idm
from roadcast.traffic.vehicles import MAX_BRAKING, NOWHERE, Agents, beside, is_shifting, shift

Index = int | np.int64
_POLITENESS, _WORTHWHILE, _SAFE_BRAKING = 0.3, 0.4, 2.0  # MOBIL's p, threshold and b_safe
_CAST_ROOM = 45.0
_NEAR = 15.0  # metres from a lane's point to one that is in the lane there, or on its way into it
_NOBODY, _LANE_END = -1, -2


@helper
def _neighbour(
    points: Points, agents: Agents, lineup: Lineup, number: int, point: Index, forwards: np.bool_
) -> tuple[int, float]:
    """The nearest agent ahead of or behind a point in its lane, and the gap to it."""
    agent = agents[number]
    for sample in range(0, 44, 4):
        here, found, least = points[point], _NOBODY, NOWHERE
        first, last = around(lineup, here["x"], here["y"], _NEAR)
        for index in lineup.order[first:last]:
            other = agents[index]
            if index == number or not other["present"] or abs(other["x"] - here["x"]) > 7:
                continue
            along, aside = beside(here, other["x"], other["y"])
            goal = points[other["point"]]
            arriving = is_shifting(other) and abs(beside(here, goal["x"], goal["y"])[1]) < 1
            distance = sample * SPACING + (along if forwards else -along)
            if abs(along) < 5 and (abs(aside) < 1.2 + other["width"] / 2 or arriving) and -1 < distance < least:
                found, least = index, distance
        if found >= 0:
            return found, least - (agent["length"] + agents[found]["length"]) / 2 - 1
        for _ in range(4):
            point = points[point]["next"][0] if forwards else points[point]["previous"]
            if point < 0:
                return (_LANE_END, (sample + 1) * SPACING) if forwards else (_NOBODY, NOWHERE)
    return _NOBODY, NOWHERE


@helper
def _prospects(points: Points, agents: Agents, lineup: Lineup, number: int, point: Index) -> tuple[float, float]:
    """In the lane of `point`: its own acceleration, and that of the agent that would follow it."""
    agent = agents[number]
    # numba would compile the search once for each literal.
    leader, ahead = _neighbour(points, agents, lineup, number, point, np.bool_(True))
    follower, behind = _neighbour(points, agents, lineup, number, point, np.bool_(False))
    if min(ahead, behind) < 2:
        return -MAX_BRAKING, -MAX_BRAKING
    own = idm(agent, ahead, agents[leader]["speed"] if leader >= 0 else 0.0, 0.0)
    theirs = idm(agents[follower], behind, agent["speed"], 0.0) if follower >= 0 else 0.0
    return min(own, agent["wanted_speed"] - agent["speed"], 1.0), min(theirs, 0.0)


@lean_kernel
def is_clear(points: Points, agents: Agents, lineup: Lineup, number: int, point: int) -> bool:
    """MOBIL's safety criterion for moving to the lane of `point`."""
    agent = agents[number]
    line_up(agents, lineup)
    own, theirs = _prospects(points, agents, lineup, number, point)
    return min(own - min(agent["wanted_speed"] - agent["speed"], 0.0), theirs) > -_SAFE_BRAKING


@helper
def pick_lane(points: Points, agents: Agents, lineup: Lineup, number: int) -> None:
    agent = agents[number]
    for other in agents:  # the cast comes first, and the background leaves its manoeuvres alone
        if agent["scripted"] or not other["scripted"]:
            break
        apart = norm(agent["x"] - other["x"], agent["y"] - other["y"])
        if not other["picks_lanes"] and apart < _CAST_ROOM + 1.5 * agent["speed"]:
            return
    here = points[agent["point"]]
    now = _prospects(points, agents, lineup, number, np.int64(agent["point"]))[0]
    for point in (np.int64(here["left"]), np.int64(here["right"])):
        if point >= 0 and now < 1 - _WORTHWHILE:
            own, theirs = _prospects(points, agents, lineup, number, point)
            if min(own, theirs) > -0.7 and own - now + _POLITENESS * theirs > _WORTHWHILE:
                shift(points, agent, int(point), 0.0, max(3.5 * agent["speed"], 3 * agent["length"]))
                return


@lean_kernel
def steer_to(points: Points, agents: Agents, number: int, point: int, offset: float, metres: float) -> None:
    shift(points, agents[number], point, offset, metres)
