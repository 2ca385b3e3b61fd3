"""The tests of what one actor does in relation to another."""

from collections.abc import Mapping

import numpy as np
import shapely

from roadcast.evaluation.motion.actions import Event, Events, distance_fits, lane_changes, on_side, speed_fits
from roadcast.evaluation.motion.cases import Expectation
from roadcast.evaluation.motion.movement import RATE, STILL, Movement, runs
from roadcast.evaluation.motion.road import inside

Cast = Mapping[str, Movement]
HALF_LANE = 1.6
TOUCHING = 0.05


def lies(offset: complex, place: str) -> bool:
    """Whether something at ahead + 1j * left is in that place."""
    ahead, left = offset.real, offset.imag
    sides = {"left": left > HALF_LANE, "right": left < -HALF_LANE, "same_lane": abs(left) <= HALF_LANE}
    return {"ahead": ahead > 0, "behind": ahead < 0, **sides}[place]


def apart(one: Movement, two: Movement, sample: int, wanted: float | None) -> bool:
    gap = min(one.gap(two)[sample], abs(one.seen_from(two)[sample].real))
    return distance_fits(gap, one.range(two)[sample], wanted)


def _same_way(who: Movement, of: Movement) -> np.ndarray:
    return (who.facing / of.facing).real > 0.5


def begin(who: Movement, of: Movement, asked: Expectation, _: Cast) -> Events:
    placed = all(lies(who.seen_from(of)[0], place) for place in asked.place)
    if placed and apart(who, of, 0, asked.distance) and speed_fits(who.speed[0], asked.speed):
        yield Event(0)


def cut_in(who: Movement, of: Movement, asked: Expectation, _: Cast) -> Events:
    offset = who.seen_from(of)
    for first, last, left in who.shifts:
        entered = first + int(np.argmax(np.abs(offset[first : last + 1].imag) < HALF_LANE))
        close = offset[entered].real > 0 and who.gap(of)[entered] < max(20, 1.5 * of.speed[first])
        arrived = abs(offset[first].imag) > HALF_LANE > abs(offset[last].imag) and abs(left) > 1.2
        if arrived and close and _same_way(who, of)[last] and on_side(-left, asked.side):
            yield Event(first)


def cut_out(who: Movement, of: Movement, asked: Expectation, _: Cast) -> Events:
    offset = who.seen_from(of)
    for first, _last, left in lane_changes(who):
        if 0 < offset[first].real < 70 and lies(offset[first], "same_lane") and on_side(left, asked.side):
            yield Event(first)


def overtake(who: Movement, of: Movement, asked: Expectation, _: Cast) -> Events:
    offset, clear = who.seen_from(of), (who.track.size[0] + of.track.size[0]) / 2
    with_it = _same_way(who, of) | (of.speed < STILL)
    for level in np.flatnonzero((offset.real[:-1] < 0) & (offset.real[1:] >= 0) & with_it[1:]).tolist():
        beside = abs(offset[level]) < 8 and on_side(offset[level].imag, asked.side)
        in_front = ((who.place - of.place) / who.along).real[level:].max() > clear
        if beside and in_front:
            out = [shift.first for shift in who.shifts if shift.first < level and shift.left * offset[level].imag > 2]
            yield Event(out[-1] if out else level, level)


def follow(who: Movement, of: Movement, asked: Expectation, _: Cast) -> Events:
    offset, gap, centres = of.seen_from(who), who.gap(of), who.range(of)
    behind = (offset.real > 0) & (np.abs(offset.imag) < HALF_LANE) & _same_way(who, of) & (who.speed > 1)
    if asked.distance is None:
        behind &= gap < np.maximum(30, 3.5 * who.speed)
    else:
        behind &= [distance_fits(low, high, asked.distance) for low, high in zip(gap, centres, strict=True)]
    return (Event(first, last - RATE) for first, last in runs(behind, 1.5))


def yield_(who: Movement, of: Movement, _: Expectation, __: Cast) -> Events:
    path = of.on_path_of(who)
    shared = (np.abs(path.imag) < 2.2) & (path.real > 0)
    for first, last in runs(shared):
        goes_first = (path.real - who.travelled)[first : last + 1] > 0
        slow = (who.speed < np.maximum(2, 0.7 * np.maximum.accumulate(who.speed))) & (who.range(of) < 50)
        waits = np.flatnonzero(slow[: last + 1])
        if goes_first.all() and len(waits) and of.speed[first : last + 1].max() > STILL:
            yield Event(int(waits[0]))
            return


def oncoming(who: Movement, of: Movement, _: Expectation, __: Cast) -> Events:
    offset = who.seen_from(of)
    facing = ((who.facing / of.facing).real < -0.7) & (offset.real > 0) & (np.abs(offset.imag) < 25)
    return (Event(first) for first, _ in runs(facing & (who.speed > 1) & (who.range(of) < 100), 0.5))


def cross_traffic(who: Movement, of: Movement, asked: Expectation, _: Cast) -> Events:
    for junction in who.road.junctions:
        for first, last in runs(inside(junction, who.place)):
            arrival = np.flatnonzero(inside(junction, of.place))
            bearing = (who.facing[first] / of.facing[arrival[0] if len(arrival) else -1]).imag
            meets = who.range(of)[first : last + 1].min() < 40
            if abs(bearing) > 0.7 and on_side(-bearing, asked.side) and meets:
                yield Event(max(first - 2 * RATE, 0))


def collide(who: Movement, of: Movement, _: Expectation, __: Cast) -> Events:
    return (Event(first) for first, _ in runs(who.gap(of) <= TOUCHING))


def walk_along(who: Movement, of: Movement, asked: Expectation, _: Cast) -> Events:
    lengthwise = np.abs((who.velocity / who.along).real) > np.maximum(0.4, 0.85 * who.speed)
    for first, last in runs(lengthwise & (who.lane.distance > 1), 2):
        if on_side(who.seen_from(of)[first + who.range(of)[first : last + 1].argmin()].imag, asked.side):
            yield Event(first)


def _entries(who: Movement, of: Movement, side: str | None, beyond: float) -> list[tuple[int, int]]:
    """When it set off and when it reached the other's path ahead, if it got `beyond` that path's middle."""
    path, found = who.on_path_of(of), []
    for first, _ in runs(np.abs(path.imag) < HALF_LANE):
        origin = path.imag[max(first - 1, 0)]
        sideways = runs(-np.sign(origin) * np.gradient(path.imag)[: first + 1] * RATE > STILL)
        across = (-np.sign(origin) * path.imag[first:]).max() >= beyond or who.gap(of)[-1] <= TOUCHING
        if first and sideways and across and on_side(origin, side) and 0 < path.real[first] - of.travelled[first] < 60:
            found.append((sideways[-1][0], first))
    return found


def cross(who: Movement, of: Movement, asked: Expectation, _: Cast) -> Events:
    return (Event(begun) for begun, _ in _entries(who, of, asked.side, 1))


def dart_out(who: Movement, of: Movement, asked: Expectation, cast: Cast) -> Events:
    for begun, entered in _entries(who, of, asked.side, -HALF_LANE):
        hidden = True
        if asked.behind:
            cover, ends = cast[asked.behind], np.stack([of.place, who.place], axis=1)
            blocked = shapely.intersects(shapely.linestrings(ends.real, ends.imag), cover.boxes)
            hidden = bool((blocked & (who.gap(cover) < 5))[:entered].any())
        sudden = who.speed[begun : entered + 1].max() > 2 and who.gap(of)[entered] < max(20, 3 * of.speed[begun])
        if hidden and sudden:
            yield Event(begun)


TOGETHER = {
    test.__name__.rstrip("_"): test
    for test in (
        begin, cut_in, cut_out, overtake, follow, yield_, oncoming, cross_traffic, collide, walk_along, cross, dart_out,
    )
}  # fmt: skip
