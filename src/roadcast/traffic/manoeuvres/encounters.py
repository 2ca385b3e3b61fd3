"""Manoeuvres in which one vehicle meets, follows or hits another."""

import math

import numpy as np
from jaxtyping import Complex

from roadcast.geometry.trajectory import distances_along
from roadcast.scene.roadmap import Side
from roadcast.scene.tracks import EGO
from roadcast.traffic import calls
from roadcast.traffic.actor import Act, Actor, hold, until
from roadcast.traffic.contact import overlap
from roadcast.traffic.manoeuvres.lanes import move_over
from roadcast.traffic.vehicles import MAX_BRAKING


def follow(me: Actor, call: calls.Follow, side: Side) -> Act:
    target = me.company[call.target]
    me.aim(max(me.pace, target.pace) + 3)
    if me.way is None:
        me.state["route"] = target.state["route"]
    gap = call.gap or 4 + 1.1 * target.pace
    me.state["standstill"] = min(2.2, gap / 2)
    me.state["headway"] = (gap - me.state["standstill"]) / max(target.pace, 1)
    yield from hold(call.seconds)


def give_way(me: Actor, call: calls.Yield, side: Side) -> Act:
    target = me.company[call.target]
    if call.when is None:
        crosses = target.role.on_foot or target.role.place.startswith("cross") or me.way is not None
        yield from until(lambda: me.nearing(target, 3 if me.meets(target) or not crosses else 1.5, 10), 6, seen=False)
    me.aim(min(0.4 * me.pace, me.state["wanted_speed"]), 2.8)
    yield from hold(1.5)
    yield from until(lambda: not me.meets(target) and not me.nearing(target, 3, -me.length), 12)
    me.state["deference"] = 0
    me.aim(me.pace)


def oncoming(me: Actor, call: calls.Oncoming, side: Side) -> Act:
    ego = me.company[EGO]
    if not me.role.first("turn", "swerve", "collide", "u_turn"):
        yield from until(lambda: me.nearing(ego, 2.5), seen=False)
        yield from until(lambda: me.sees(ego).real < 0 or me.speed == 0 or len(me.role.agent.do) > 1)


def wrong_way(me: Actor, call: calls.WrongWay, side: Side) -> Act:
    ego, network = me.company[EGO], me.network
    if me is ego and me.point < 0:  # it starts against the traffic of a one-way road
        me.routine = _against_traffic(me)
        yield from hold(3)
        return
    if me is ego:
        while me.beside(network.centre_side) >= 0:
            yield from move_over(me, network.centre_side, 2.5)
        yield from until(lambda: network.across_centre(me.point), seen=False)
        yield from me.shift(me.point, network.across_centre(me.point) or 0, 3)
        yield from hold(2)
        return
    me.routine = _against_traffic(me)
    yield from until(lambda: me.nearing(ego, 4.2), seen=False)
    yield from until(lambda: me.sees(ego).real < 0 or me.speed == ego.speed == 0)


def _against_traffic(me: Actor) -> Act:
    while (point := me.network.nearest(me.place, me.state["heading"] + math.pi, 1.0)) >= 0 and not me.crashed:
        reach = 6 + 0.5 * me.speed
        goal = me.network.pose(max(me.network.ahead(point, -reach), 0))[0] - me.place
        me.state["curvature"] = 2 * (goal / me.direction).imag / abs(goal) ** 2
        yield True


def cross_traffic(me: Actor, call: calls.CrossTraffic | calls.RunRedLight, side: Side) -> Act:
    junction, index = me.network.points["junction"], me.role.agent.do.index(call)  # type: ignore[arg-type]
    me.resume()
    if me.role.agent.calls[index + 1 :] and call.call == "cross_traffic":
        return  # what it does at the junction comes next
    entry = me.network.last[me.network.approach_from(me.point) or 0]
    line = me.network.pose(entry)[0]
    yield from until(lambda: junction[me.point] or abs(line - me.place) < me.length / 2 + 0.8 * me.speed, seen=False)
    yield from until(lambda: junction[me.point])
    if not me.role.agent.calls[index + 1 :]:
        yield from until(lambda: not junction[me.point])


run_red_light = cross_traffic


def collide(me: Actor, call: calls.Collide, side: Side) -> Act:
    target, backwards = me.company[call.target], me.role.first("reverse") is not None
    if not backwards:
        me.resume()
    if target.role.first("cut_in"):
        yield from until(lambda: abs(me.sees(target).imag) < 1.2, seen=False)
    facing = (target.direction / me.direction).real
    meeting = None if facing > 0.8 and not target.role.on_foot else _meeting(me, target)
    aside = me.sees(target).imag
    steers = meeting is None and abs(aside) > (me.width + target.width) / 2 and not target.role.on_foot
    steers &= not target.role.first("pull_out")  # it comes into the lane by itself
    steering = me.shift(me.point, me.state["offset_to"] + aside, 3)
    while not overlap(me.box, target.box):
        if backwards:
            me.halt_in(10)
        elif meeting is not None:
            mine, theirs = (
                metres - actor.state["odometer"] for metres, actor in zip(meeting, (me, target), strict=True)
            )
            me.aim(min(max(mine * max(target.speed, 1) / max(theirs, 1), 1.5), 1.5 * me.pace + 2), 3)
        elif facing > 0.8 and steers:
            me.aim(max(target.speed + min(max(me.sees(target).real, -4), 4), 2), 3)
        elif facing > 0.8:
            stopping = target.speed > 0 and target.role.first("stop", "stop_at_line")  # that comes first
            me.aim(target.speed + me.gap_to(target) / 6 if stopping else max(me.pace, target.speed + 4), 2.5)
        if steers and me.nearing(target, 3, 1):
            next(steering, None)
        yield me.nearing(target, 1.5, 2)
    _crash(me, target, facing)


def _crash(me: Actor, target: Actor, facing: float) -> None:
    """Both skid to a stop, from their common speed if they were going the same way."""
    weights = [actor.length * actor.width for actor in (me, target)]
    common = (weights[0] * me.speed * me.direction + weights[1] * target.speed * target.direction) / sum(weights)
    for actor in (me, target):
        actor.crashed, actor.state["curvature"] = True, 0
        actor.state["speed"] = max((common / actor.direction).real, 0) * (facing > 0.5)
        actor.aim(0, MAX_BRAKING * 0.7)


def _course(actor: Actor) -> Complex[np.ndarray, "n"]:
    """The next hundred metres or so of its route."""
    if actor.point < 0:
        return actor.place + np.arange(0, 40, 0.5) * actor.direction
    places, point, points, route = [actor.place], actor.point, actor.network.points, set(actor.state["route"]) - {-1}
    while len(places) < 70:
        point = next((choice for choice in points["next"][point] if choice in route), points["next"][point, 0])
        if point < 0:
            break
        places.append(complex(points["x"][point], points["y"][point]))
    return np.array(places)


def _meeting(me: Actor, other: Actor) -> tuple[float, float] | None:
    """The odometer readings of both where their routes first meet."""
    courses = _course(me), _course(other)
    apart = np.abs(courses[0][:, None] - courses[1])
    if apart.min() > 1.6:
        return None
    at = np.argwhere(apart < 1.6)[0]
    mine, theirs = (
        actor.state["odometer"] + distances_along(course)[index]
        for actor, course, index in zip((me, other), courses, at, strict=True)
    )
    return mine, theirs
