"""Manoeuvres that change an agent's speed."""

from roadcast.scene.roadmap import Side
from roadcast.scene.tracks import EGO
from roadcast.traffic import calls
from roadcast.traffic.actor import Act, Actor, hold, until
from roadcast.traffic.vehicles import NOWHERE

BRAKING = {"gentle": 1.6, "normal": 3.4, "hard": 7.0}
_PULLING = {"gentle": 1.0, "normal": 1.9, "hard": 3.0}
_SLOWED = {"gentle": 0.6, "normal": 0.35, "hard": 0.15}


def _reach(me: Actor, speed: float, rate: float) -> Act:
    """Ends at that speed, or when traffic has plainly kept it from it."""
    me.aim(speed, rate)
    yield from until(lambda: abs(me.speed - speed) < 0.25 if speed else me.speed == 0, abs(speed - me.speed) / rate + 2)


def cruise(me: Actor, call: calls.Cruise, side: Side) -> Act:
    me.resume()
    me.state["headway"] = min(me.state["headway"], 0.4)
    if call.speed is not None:
        me.pace = call.speed or me.pace
        yield from _reach(me, call.speed, 1.9)
    yield from hold(call.seconds)


def drive(me: Actor, call: calls.Drive, side: Side) -> Act:
    me.resume()
    me.state["picks_lanes"] = True
    yield from hold(call.seconds)
    me.state["picks_lanes"] = False


def accelerate(me: Actor, call: calls.Accelerate, side: Side) -> Act:
    before, gain = me.speed, 1.2 if me.role.on_foot else 6.0
    me.pace = max(before + gain, me.pace) if call.speed is None else call.speed
    me.state["headway"] = min(me.state["headway"], 0.6)
    yield from _reach(me, me.pace, _PULLING[call.force])
    yield from until(lambda: me.speed > before + (0.4 if call.speed is None else 0.95) * (me.pace - before))


def brake(me: Actor, call: calls.Brake, side: Side) -> Act:
    slowed = max(me.speed * _SLOWED[call.force], me.speed - 2.4 * BRAKING[call.force])
    yield from _reach(me, slowed if call.speed is None else call.speed, BRAKING[call.force])


def stop(me: Actor, call: calls.Stop, side: Side) -> Act:
    yield from _reach(me, 0, BRAKING[call.force])


def stop_at_line(me: Actor, call: calls.StopAtLine, side: Side) -> Act:
    network = me.network
    approach = network.approach_from(me.point)
    lines = [complex(*area.centroid.coords[0]) - 3.5 * me.direction for area in network.crossings]
    lines = [line for line in lines if abs(((line - me.place) / me.direction).imag) < 12]
    if approach is not None:
        end, direction = network.pose(network.last[approach])
        lines = [line for line in lines if abs(line - end) > 15] + [end + 2 * direction]
    ahead = [metres for line in lines if (metres := ((line - me.place) / me.direction).real - me.length / 2) > 0]
    me.resume()
    me.halt_in(min(ahead, default=NOWHERE) - 0.8)
    yield from until(lambda: me.state["acceleration"] < -1 or me.speed == 0, seen=False)
    yield from until(lambda: me.speed == 0)
    me.aim(0)


def wait(me: Actor, call: calls.Wait, side: Side) -> Act:
    me.aim(0, BRAKING["normal"])
    yield from until(lambda: me.speed == 0)
    yield from hold(call.seconds)


def start(me: Actor, call: calls.Start, side: Side) -> Act:
    me.pace = call.speed or me.pace
    me.aim(me.pace)
    if abs(me.state["offset_to"]) > 1.5 and me.role.agent.kind != "bicycle" and me.point >= 0:  # it stands at the kerb
        next(me.shift(me.point, 0, 4))
    yield from until(lambda: me.speed > 0.2, seen=False)
    yield from until(lambda: me.speed > 0.9 * (call.speed or min(me.pace, 4.5)))


def reverse(me: Actor, call: calls.Reverse, side: Side) -> Act:
    yield from _reach(me, 0, BRAKING["normal"])
    if me.number:
        yield from until(lambda: me.nearing(me.company[EGO], 4, 12), 4, seen=False)
    me.aim(-min(2.4, me.pace), 1.5)
    me.halt_in(call.distance)
    yield from until(lambda: me.speed < 0)
    yield from until(lambda: me.speed == 0)
    me.aim(0)
    if me.point >= 0:
        me.state["point"] = me.network.nearest(me.place, me.state["heading"], 1.0)
