"""Manoeuvres of pedestrians, and of cyclists who cross as they do."""

import cmath
import math

from roadcast.scene.roadmap import Side
from roadcast.scene.tracks import EGO
from roadcast.traffic import calls
from roadcast.traffic.actor import Act, Actor, hold, until
from roadcast.traffic.network import SIGN


def _face(me: Actor, direction: complex) -> None:
    me.state["curvature"] = min(max(cmath.phase(direction / me.direction), -1), 1) / max(0.35 * me.speed, 0.6)


def _road_direction(me: Actor, towards: complex) -> complex:
    """That of the nearest lane, or its opposite if that is nearer to `towards`."""
    point = me.network.nearest(me.place, 0.0, math.pi)
    direction = me.network.pose(point)[1] if point >= 0 and not me.network.points["junction"][point] else towards
    return direction if (direction / towards).real > 0 else -direction


def _along_road(me: Actor, towards: complex) -> Act:
    while True:
        towards = _road_direction(me, towards)
        _face(me, towards)
        yield True


def walk_along(me: Actor, call: calls.WalkAlong, side: Side) -> Act:
    me.resume()
    ego = me.company[EGO]
    me.routine = _along_road(me, -ego.direction if call.towards_ego else ego.direction)
    yield from hold(call.seconds)


def _go_across(me: Actor, warning: float, waits: bool) -> Act:
    """Cross so as to step into the ego's lane `warning` seconds before the ego would be there."""
    ego, network = me.company[EGO], me.network
    across = me.direction
    if me.role.first("walk_along") is not None:
        across = -1j * SIGN[me.role.side] * _road_direction(me, ego.direction)
    turning = ego.way is not None and abs(ego.way.turned) > 0.6 and abs((across / ego.direction).real) > 0.7
    to_lane = max(abs(ego.sees(me).imag) - 1.6, 0)
    if turning and ego.way is not None:
        to_lane = abs(((network.pose(network.first[ego.way.lanes[-1]])[0] - me.place) / across).real) - 1.6
    if waits and (ego.state["wanted_speed"] > 0 or me.state["sudden"] or ego.role.first("pull_out")):
        yield from until(lambda: ego.nearing(me, warning + to_lane / me.pace, 5 - 3 * turning), 12, seen=False)
    me.aim(me.pace, 4)
    me.routine = None
    entry = me.place + across * (1.6 if me.role.first("walk_along") is None else 2.6)
    far = entry + across * network.kerb_distance(entry, across)
    for _ in until(lambda: (me.direction / across).real > 0.995):
        _face(me, across)
        yield False
    me.state["curvature"] = 0
    yield from until(lambda: turning or abs(ego.sees(me).imag) < 1.6 + 2.2 * me.pace or ego.speed < 1, 6, seen=False)
    if _is_steered_round(me) and not me.state["sudden"]:
        ego.state["ignored"] = me.number
        me.halt_in(max(abs(ego.sees(me).imag) - 1.3, 0.3))
        yield from until(lambda: ego.sees(me).real < -ego.length, 8)
    me.halt_in(abs(far - me.place) + 1.2)
    yield from until(
        lambda: ((far - me.place) / across).real < 0 or (not turning and ((me.place - ego.place) / across).real > 3.2)
    )


def _is_steered_round(me: Actor) -> bool:
    """Whether the ego swerves away from it and does not stop. It then holds back, a step into the ego's lane."""
    ego = me.company[EGO]
    if "swerve" not in ego.role.agent.calls or ego.role.first("stop", "yield", "collide"):
        return False
    return SIGN[ego.role.sides[ego.role.agent.calls.index("swerve")]] * ego.sees(me).imag < 0


def cross(me: Actor, call: calls.Cross, side: Side) -> Act:
    ego = me.company[EGO]
    early = 3 * ego.role.only_cruises  # so that the ego need not brake
    return _go_across(me, 0.9 + ego.speed / 14 - 0.5 * (me.pace > 3) + early, call.when is None)


def dart_out(me: Actor, call: calls.DartOut, side: Side) -> Act:
    me.state["sudden"], me.pace = True, me.role.agent.speed or max(me.pace, 3.2)
    return _go_across(me, 0.25 + me.company[EGO].speed / 12, call.when is None)
