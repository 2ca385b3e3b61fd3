"""Manoeuvres that take a vehicle to another lane, to the kerb or through a junction."""

import math

from roadcast.scene.roadmap import Side
from roadcast.scene.tracks import EGO
from roadcast.traffic import calls
from roadcast.traffic.actor import Act, Actor, hold, until
from roadcast.traffic.network import SIGN, other_side
from roadcast.traffic.vehicles import least_radius


def move_over(me: Actor, side: str, seconds: float, careful: bool = True) -> Act:
    """Change lane. A careful driver who finds no gap drops back until there is one."""
    me.resume()
    wanted = me.state["wanted_speed"]

    def possible() -> bool:
        return me.beside(side) >= 0 and (not careful or me.is_clear(me.beside(side)))

    yield from until(possible, 1.0, seen=False)
    if not possible():
        me.aim(0.65 * wanted)
        yield from until(possible, seen=False)
        me.aim(wanted)
    yield from me.shift(me.beside(side), 0, seconds)


def change_lane(me: Actor, call: calls.ChangeLane, side: Side) -> Act:
    yield from move_over(me, side, 3.2)


def cut_out(me: Actor, call: calls.CutOut, side: Side) -> Act:
    yield from move_over(me, side, 2.3)


def cut_in(me: Actor, call: calls.CutIn, side: Side) -> Act:
    target = me.company[call.target]
    gap = call.gap or 2.5 + 0.12 * target.speed
    while abs(error := gap + 0.5 - me.lead_over(target)) > 0.5 and (error > 0 or call.gap):
        me.aim(max(target.speed + min(max(math.copysign(1.5, error) + error, -3), 5), me.pace * (error > 0)), 2.5)
        yield False
    # It gives the target cause to brake only if the script has the target do so.
    settled = 0.6 * target.speed if target.role.first("brake", "stop", "collide") else target.speed + 0.5
    me.aim(me.role.agent.speed or max(settled, min(me.pace, 4)), 1.8)
    yield from move_over(me, side, 2.4, careful=False)


def overtake(me: Actor, call: calls.Overtake, side: Side) -> Act:
    target, cruising = me.company[call.target], me.pace
    passing = max(cruising, target.speed + 5) if target.speed else min(cruising, 13)
    me.aim(cruising)
    behind = abs(me.sees(target).imag) < (me.width + target.width) / 2 + 0.6
    borrows = behind and me.beside(side) < 0
    if behind:
        me.state["standstill"] = 2 + 2 * me.length  # leaves room to steer out
        queue = [other for other in me.company.values() if me.sees(other).real > 0 and abs(me.sees(other).imag) < 2]
        yield from until(
            lambda: any(me.nearing(other, 3.5, 9 + 0.9 * me.speed + me.length) for other in [target, *queue]),
            seen=False,
        )
    if borrows:
        yield from until(lambda: not _is_opposed(me, target), seen=False)
    me.aim(passing, 2.2)
    me.state["standstill"], home = 2.2, me.state["offset_to"]
    if borrows:
        width = me.network.points["width"][me.point]
        yield from me.shift(me.point, SIGN[side] * min(width, abs(me.sees(target).imag * SIGN[side] + 3.1)), 2.4)
    elif behind:
        yield from move_over(me, side, 2.6)
    while me.lead_over(target) < 2 + 0.2 * target.speed:
        if target.state["wanted_speed"] > passing - 4 and me.number:
            me.aim(passing := target.state["wanted_speed"] + 5, 3)
        elif target.state["wanted_speed"] > passing - 1:  # it has sped up, and the ego gives up
            return me.aim(cruising)
        yield True
    if call.move_back and borrows:
        yield from me.shift(me.point, home, 2.4)
    elif call.move_back and (behind or me.beside(other_side(side)) >= 0):
        yield from until(lambda: me.beside(other_side(side)) >= 0 and me.is_clear(me.beside(other_side(side))))
        yield from move_over(me, other_side(side), 2.6, careful=False)
    me.aim(max(me.pace, target.speed + 1), 1.0 if me.pace == cruising else 2.2)


def _is_opposed(me: Actor, target: Actor) -> bool:
    """Whether a scripted agent that comes the other way would arrive before the pass is over."""
    reach = me.gap_to(target) + 25 + 8 * me.pace
    others = (other for other in me.company.values() if (other.direction / me.direction).real < -0.7)
    return any(-2 < me.sees(other).real < reach + 8 * other.speed for other in others if other.speed > 0.5)


def swerve(me: Actor, call: calls.Swerve, side: Side) -> Act:
    ego, home = me.company[EGO], me.state["offset_to"]
    opposed = me.role.place == "oncoming"
    if opposed:  # it drifts over and back before they meet
        yield from until(lambda: me.nearing(ego, 4.4), seen=False)
        me.state["ignored"] = 0
    slower = (
        other for other in me.company.values() if other.speed * (other.direction / me.direction).real < me.speed - 1
    )
    blocking = [
        other for other in slower if 0 < me.sees(other).real < 80 and abs(me.sees(other).imag) < 1.8 and not opposed
    ]
    clear = [SIGN[side] * me.sees(other).imag + (me.width + other.width) / 2 + 0.6 for other in blocking]
    yield from me.shift(me.point, home + SIGN[side] * max([call.distance, *clear]), 1.35)
    yield from hold(0.2)
    yield from until(lambda: all(me.lead_over(other) > 1 for other in blocking), 6)
    yield from me.shift(me.point, home, 1.5 if opposed else 1.9)
    me.state["ignored"] = -1


def park(me: Actor, call: calls.Park, side: Side) -> Act:
    while me.beside(side) >= 0:
        yield from move_over(me, side, 2.8)
    me.aim(min(me.pace, 5), 2.8)
    yield from until(lambda: me.speed < 5.5)
    metres = 8 + 2 * me.length
    offset = me.network.kerb_offset(max(me.network.ahead(me.point, metres), 0), side, me.width)
    steering = me.shift(me.point, offset, metres / 5)
    yield next(steering)
    me.state["shift_end"] = me.state["odometer"] + metres
    me.halt_in(metres + me.length)
    yield from until(lambda: me.speed == 0 and not me.shifting)
    me.aim(0)


def pull_out(me: Actor, call: calls.PullOut, side: Side) -> Act:
    ego = me.company[EGO]
    if me is not ego and call.when is None and not ego.role.first("collide"):
        yield from until(lambda: me.nearing(ego, 1.9 + ego.speed / 9, 8), 5, seen=False)
    me.aim(me.pace)
    yield from me.shift(me.point, 0, 4)


def merge(me: Actor, call: calls.Merge, side: Side) -> Act:
    side = me.network.centre_side
    yield from until(lambda: me.beside(side) >= 0, seen=False)
    yield from move_over(me, side, 3)


def _pass_junction(me: Actor, direction: str) -> Act:
    network = me.network
    way, me.way = me.way, None
    while way is None:
        approach = network.approach_from(me.point) if me.point >= 0 else None
        way = None if approach is None else network.way(approach, direction)
        side = direction if direction in SIGN else network.keep
        if way is not None:
            me.state["route"][: len(way.lanes)] = network.first[list(way.lanes)]
        elif me.beside(side) >= 0:
            yield from move_over(me, side, 2.8)
        else:
            yield False
    me.aim(me.pace)
    lanes = network.points["lane"]
    yield from until(lambda: lanes[me.point] in way.lanes, seen=False)
    yield from until(lambda: lanes[me.point] not in way.lanes[:-1])
    me.state["route"] = -1


def turn(me: Actor, call: calls.Turn, side: Side) -> Act:
    return _pass_junction(me, call.direction)


def take_exit(me: Actor, call: calls.Exit, side: Side) -> Act:
    return _pass_junction(me, "exit")


def u_turn(me: Actor, call: calls.UTurn, side: Side) -> Act:
    network, state = me.network, me.state
    if me.way is not None and abs(me.way.turned) > 2.6:  # round a roundabout
        return (yield from _pass_junction(me, "back"))
    me.aim(min(me.pace, 3.6), 2.8)
    yield from until(lambda: me.speed < 4)
    heading, state["point"] = state["heading"], -1
    state["curvature"], state["deference"] = SIGN[network.centre_side] / least_radius(me.length), -6
    yield from until(lambda: abs(state["heading"] - heading) > 0.8 * math.pi)
    point = network.nearest(me.place, heading + math.pi, 0.6)
    state["curvature"] = 0
    if point < 0:
        me.aim(0, 6)
        yield from until(lambda: False)
    yield from me.shift(point, 0, 1)
    me.aim(me.pace)
