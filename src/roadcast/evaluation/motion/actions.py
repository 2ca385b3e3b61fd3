"""The tests of what one actor does alone. Each yields every occasion on which it does so."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
from numpy.lib.stride_tricks import sliding_window_view

from roadcast.evaluation.motion.cases import Expectation
from roadcast.evaluation.motion.movement import RATE, STILL, Movement, Shift, runs
from roadcast.evaluation.motion.road import inside
from roadcast.scene.roadmap import Signal, union


class Event(NamedTuple):
    start: int
    moment: int | None = None
    """The sample that counts for the order of events, if not the start."""


Events = Iterator[Event]


def on_side(left: float, side: str | None) -> bool:
    return side is None or (left > 0) == (side == "left")


def speed_fits(speed: float, wanted: float | None) -> bool:
    return wanted is None or abs(speed - wanted) <= max(0.5, 0.08 * wanted)


def distance_fits(low: float, high: float, wanted: float | None) -> bool:
    """People measure between bumpers or between centres, so anything from `low` to `high` is the distance."""
    return wanted is None or low - (slack := max(1.5, 0.15 * wanted)) <= wanted <= high + slack


def move(who: Movement, _: Expectation) -> Events:
    return (Event(first) for first, last in runs(who.speed > STILL) if who.travelled[last] - who.travelled[first] > 1)


def stand(who: Movement, asked: Expectation) -> Events:
    for first, last in runs(who.speed < STILL, 1):
        if asked.seconds is None or abs((last - first) / RATE - asked.seconds) <= max(1, 0.25 * asked.seconds):
            yield Event(first)


def hold_speed(who: Movement, asked: Expectation) -> Events:
    if asked.speed is None:
        if who.speed.min() > STILL and np.ptp(who.speed) <= max(1.5, 0.15 * who.speed.max()):
            yield Event(0)
    elif len(who.speed) >= (window := round(1.5 * RATE)):
        fits = np.array([speed_fits(speed, asked.speed) for speed in who.speed])
        yield from map(Event, np.flatnonzero(sliding_window_view(fits, window).all(axis=1)).tolist())


def _speed_changes(who: Movement, sign: int, wanted: float | None) -> Events:
    for first, last in runs(sign * who.acceleration > 0.15):
        before, after = who.speed[[first, last]]
        plain = np.flatnonzero(sign * who.acceleration[first : last + 1] > 0.5)
        if len(plain) and abs(after - before) >= min(2, max(0.6 * before, 0.8)) and speed_fits(after, wanted):
            yield Event(first + int(plain[0]))


def accelerate(who: Movement, asked: Expectation) -> Events:
    return _speed_changes(who, 1, asked.speed)


def brake(who: Movement, asked: Expectation) -> Events:
    return _speed_changes(who, -1, asked.speed)


def brake_hard(who: Movement, _: Expectation) -> Events:
    return (Event(first) for first, _ in runs(who.acceleration < -4.5, 0.3))


def stop(who: Movement, _: Expectation) -> Events:
    for first, _last in runs(who.speed < STILL, 0.2):
        if first and who.speed[:first].max() > 0.8:
            slowing = runs(who.acceleration[:first] < -0.5)
            yield Event(slowing[-1][0] if slowing else first, first)


def stop_at_line(who: Movement, asked: Expectation) -> Events:
    marks = shapely.union_all([union(who.road.map.crossings), *who.road.junctions])
    for event in stop(who, asked):
        place, facing = who.place[event.moment], who.facing[event.moment]
        probes = place + facing * np.r_[0, who.track.size[0] / 2 + np.arange(8)]
        if (marked := inside(marks, probes)).any() and not marked[0]:
            yield event


def start(who: Movement, asked: Expectation) -> Events:
    for event in move(who, asked):
        if event.start and (who.velocity / who.facing).real[event.start] > 0:
            yield event


def reverse(who: Movement, asked: Expectation) -> Events:
    for first, last in runs((who.velocity / who.facing).real < -0.1):
        if (metres := who.travelled[last] - who.travelled[first]) > 1 and distance_fits(metres, metres, asked.distance):
            yield Event(first)


def _at_kerb(who: Movement, sample: int, side: str | None) -> bool:
    """Out of the lane's middle, with the edge of the road within 1.2 m of its flank."""
    flank = 1j * who.facing[sample] * (who.track.size[1] / 2 + 1.2)
    beyond = ~inside(who.road.surface, who.place[sample] + np.array([flank, -flank]))
    return who.lane.distance[sample] > 0.5 and bool(beyond[{"left": [0], "right": [1], None: [0, 1]}[side]].any())


def park(who: Movement, asked: Expectation) -> Events:
    return (event for event in stop(who, asked) if _at_kerb(who, event.moment or 0, asked.side))


def pull_out(who: Movement, asked: Expectation) -> Events:
    for event in move(who, asked):
        parked = who.speed[max(event.start - 1, 0)] < 1 and _at_kerb(who, event.start, asked.side)
        if parked and who.lane.distance[event.start :].min() < 0.5:
            yield event


def _passages(who: Movement) -> Iterator[tuple[Event, float, bool]]:
    """Each way into a junction, the angle turned in it, and whether it was left again."""
    for junction in who.road.junctions:
        for first, last in runs(inside(junction, who.place)):
            if who.travelled[last] - who.travelled[first] > 4:
                turned = who.heading[last] - who.heading[first]
                yield Event(first, min(first + RATE, last)), turned, last < len(who.place) - 1


def turn(who: Movement, asked: Expectation) -> Events:
    for event, turned, finished in _passages(who):
        if (0.8 if finished else 0.3) < abs(turned) < 2.5 and on_side(turned, asked.side):
            yield event


def go_straight(who: Movement, _: Expectation) -> Events:
    return (event for event, turned, finished in _passages(who) if abs(turned) < (0.5 if finished else 0.15))


def u_turn(who: Movement, _: Expectation) -> Events:
    """Headings inside a junction do not count, since a roundabout swings them further than the turn does."""
    free = ~inside(shapely.union_all(who.road.junctions), who.place)
    free[-1] = True
    opposed = (np.abs(who.heading[:, None] - who.heading) > 2.7) & (np.abs(who.place[:, None] - who.place) < 45)
    for _first, last in runs(np.triu(opposed & free[:, None] & free).any(axis=1)):
        yield Event(last)


def lane_changes(who: Movement) -> Iterator[Shift]:
    """One that the end of the scene cuts short counts from 1 m."""
    for shift in who.shifts:
        cut_short = shift.last >= len(who.place) - 2 and abs(shift.left) > 1
        if cut_short or (abs(shift.left) > 2.3 and who.lane.distance[[shift.first, shift.last]].max() < 1.2):
            yield shift


def change_lane(who: Movement, asked: Expectation) -> Events:
    return (Event(shift.first) for shift in lane_changes(who) if on_side(shift.left, asked.side))


def swerve(who: Movement, asked: Expectation) -> Events:
    shifts = [shift for shift in who.shifts if abs(shift.left) > 0.5]
    for out, back in itertools.pairwise(shifts):
        if out.left * back.left < 0 and back.first - out.last < 4 * RATE and on_side(out.left, asked.side):
            yield Event(out.first)


def merge(who: Movement, _: Expectation) -> Events:
    ramp = np.isin(who.lane.lane, who.road.on_ramp)
    return (Event(shift.first) for shift in lane_changes(who) if ramp[shift.first] and not ramp[shift.last])


def exit_(who: Movement, _: Expectation) -> Events:
    for first, last in runs(np.isin(who.lane.lane, who.road.off_ramp)):
        if who.travelled[last] - who.travelled[first] > 25:
            yield Event(first)


def wrong_way(who: Movement, _: Expectation) -> Events:
    against = ((who.facing / who.lane.direction).real < -0.8) & (who.lane.distance < 1.2) & (who.speed > 1)
    return (Event(first) for first, _ in runs(against, 1.5))


def _lines_passed(who: Movement) -> Iterator[tuple[Signal, int]]:
    for signal, place, direction in who.road.stop_lines():
        local = (who.place - place) / direction
        passing = (local.real[:-1] < 0) & (local.real[1:] >= 0) & (np.abs(local.imag[1:]) < 2)
        yield from ((signal, sample) for sample in np.flatnonzero(passing).tolist())


def run_red_light(who: Movement, _: Expectation) -> Events:
    return (Event(sample) for signal, sample in _lines_passed(who) if signal.aspect(who.times[sample]) == "red")


def run_stop_sign(who: Movement, _: Expectation) -> Events:
    for signal, sample in _lines_passed(who):
        if signal.kind == "stop" and who.speed[np.abs(who.travelled - who.travelled[sample] + 5) < 8].min() > 1:
            yield Event(sample)


ALONE = {
    test.__name__.rstrip("_"): test
    for test in (
        move, stand, hold_speed, accelerate, brake, brake_hard, stop, stop_at_line, start, reverse, park, pull_out,
        turn, go_straight, u_turn, change_lane, swerve, merge, exit_, wrong_way, run_red_light, run_stop_sign,
    )
}  # fmt: skip
