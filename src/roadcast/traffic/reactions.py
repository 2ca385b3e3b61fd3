"""How fast to go on account of another: IDM+ behind it, and first come, first served where paths cross."""

import math
from typing import Any

from roadcast.jit import helper
from roadcast.traffic.foresight import DISTANCE, RANK, Path, first_approach, obstruction
from roadcast.traffic.points import SPACING
from roadcast.traffic.vehicles import MAX_BRAKING, NOWHERE, beside

_PULL, _COMFORT = 3.0, 2.5  # IDM's a and b
_COMMITTED = -1000  # the claim of one that cannot stop


@helper
def idm(agent: Any, gap: float, leader_speed: float, leader_braking: float) -> float:
    """The interaction term of the Intelligent Driver Model, capped near the braking that is really needed."""
    speed = abs(agent["speed"])
    closing = speed - leader_speed
    wanted = agent["standstill"] + max(0.0, speed * (agent["headway"] + closing / (2 * math.sqrt(_PULL * _COMFORT))))
    needed = max(closing, 0.0) ** 2 / (2 * max(gap - 0.6 * agent["standstill"], 0.05)) + leader_braking
    return max(_PULL * (1 - (wanted / max(gap, 0.05)) ** 2), -1.25 * needed - (0.8 if gap > 0.8 else MAX_BRAKING))


@helper
def stopping(agent: Any, room: float) -> float:
    """The acceleration that brings it to rest after `room` metres, braking evenly."""
    needed = agent["speed"] ** 2 / (2 * max(room, 0.01))
    return -max(needed, 1.0) if room < 0.15 else -needed if needed > 1.8 else min(_PULL, room)


@helper
def react_to_box(agent: Any, other: Any, path: Path) -> bool:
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
    agent["planned"] = min(agent["planned"], idm(agent, gap, max(speed, 0.0), braking))
    return True


@helper
def _claim(agent: Any, room: float, rank: float) -> float:
    """When it would reach a crossing point, less its right of way. One that cannot stop comes before all others."""
    if room < agent["speed"] ** 2 / (2 * 7.5) - 0.3:
        return room + _COMMITTED
    pace = max(agent["speed"], agent["wanted_speed"] + 0.1 if agent["on_foot"] else 2.5)
    return room / pace + rank + agent["deference"]


@helper
def _give_way(agent: Any, room: float, other: Any, other_room: float) -> None:
    """Either stop short of the crossing point, or fall in behind the other as if both were in one lane."""
    alike = math.cos(agent["heading"] - other["heading"]) > 0.75 and not other["on_foot"]
    gap = room - other_room - other["length"] - (0.0 if alike else agent["width"] + (2.0 if other["on_foot"] else 6.0))
    short = room - (0.0 if agent["on_foot"] else 2.0 if other["on_foot"] else 0.8)
    if other["sudden"] and 3 < agent["speed"] < math.sqrt(2 * 4 * max(short, 0.0)):
        return
    behind = idm(agent, gap, other["speed"], 0.0) if gap > 0 else -MAX_BRAKING
    agent["planned"] = min(agent["planned"], max(behind, stopping(agent, short)))


@helper
def negotiate(a: Any, b: Any, path_a: Path, path_b: Path, earlier: int) -> int:
    """Who goes first: 1 for `a`, -1 for `b`, 0 if their paths do not cross.

    The sign of `earlier` is the last step's choice, which stands while both can keep to it.
    """
    clearance = (a["width"] + b["width"]) / 2 + 0.45
    at_a = first_approach(path_a, path_b, clearance)
    at_b = first_approach(path_b, path_a, clearance) if at_a >= 0 else -1
    if at_b < 0:
        return 0
    room_a = path_a[at_a, DISTANCE] - SPACING / 2 - a["length"] / 2
    room_b = path_b[at_b, DISTANCE] - SPACING / 2 - b["length"] / 2
    claim_a, claim_b = _claim(a, room_a, path_a[at_a, RANK]), _claim(b, room_b, path_b[at_b, RANK])
    open_again = earlier == 0 or min(claim_a, claim_b) < _COMMITTED / 2 or (a if earlier > 0 else b)["speed"] < 0.5
    if (claim_a <= claim_b) if open_again else (earlier > 0):
        _give_way(b, room_b, a, room_a)
        return 1
    _give_way(a, room_a, b, room_b)
    return -1
