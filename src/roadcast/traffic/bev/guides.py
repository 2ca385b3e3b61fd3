"""Guides: lines that run along each road that traffic shows, and on past its last vehicle."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from roadcast.geometry.curves import Points, even_stations, runs, to_xy, unit
from roadcast.scene.classes import VEHICLES
from roadcast.traffic.bev.paths import STEP, PosePath, poses_of, vehicles_of

MAX_GUIDES = 24
TOWN_SPEED = 20.0
"""An ego that gets faster than this is on an open road."""
SHARP = 1 / 25
"""A path that curves more than this is turning into another road."""
_SAME_ROAD = 13.0  # paths this near each other,
_PARALLEL = np.radians(25)  # and this well aligned, share a road
_PROBE = 14.0  # how far beyond its ends a path is taken to lead
_STRIDE = 2.0


def guides_of(paths: Sequence[PosePath], beyond: float) -> list[PosePath]:
    """The ego's guide, then one for each road that another vehicle comes from or leaves by, then roundabouts.

    Each is continued along the traffic near it, and then straight on for `beyond` metres.
    """
    ego, *others = (_in_one_lane(path) for path in vehicles_of(paths))
    flow = _Flow([ego, *others])
    guides = [flow.continued(_out_of_turns(_before_u_turn(ego)), beyond, True, True)]
    known = _Flow(guides)
    driven = [path for path in (ego, *others) if path.moving and path.drives_forwards]
    for path in sorted(driven, key=lambda path: -len(path.points)):
        course = _out_of_turns(path)
        back = _probe(-course.directions[::-1])
        probed = course.continued(back, _probe(course.directions))
        for stretch in runs(~known.runs_beside(probed)):
            behind, ahead = stretch.start == 0, stretch.stop == len(probed.points)
            if (behind or ahead) and probed.part(stretch).moving and len(guides) < MAX_GUIDES:
                # At least the path's own last few metres, and none of the probe.
                first = min(max(stretch.start - len(back), 0), len(course.points) - 4)
                guides.append(
                    flow.continued(course.part(slice(first, max(stretch.stop - len(back), 4))), beyond, behind, ahead)
                )
                known = _Flow(guides)
    return guides + _roundabouts(driven)


def _probe(directions: Points) -> Points:
    """Offsets straight on from a path's end, unless the vehicle was still steering there."""
    steady = len(directions) > 8 and np.abs(np.angle(directions[-8:] / directions[-1])).max() < 0.1
    return directions[-1] * np.arange(STEP, _PROBE * steady, STEP)


def _before_u_turn(path: PosePath) -> PosePath:
    """The road carries on where a vehicle turns round in it."""
    heading, span = np.unwrap(np.angle(path.directions)), int(32 / STEP)
    earlier = heading[np.maximum(np.arange(len(heading)) - span, 0)]
    for end in np.flatnonzero(np.abs(heading - earlier) > 2.7)[:1]:
        start = max(end - span, 0)
        return path.part(slice(start + int(np.argmax(np.abs(heading[start:] - heading[start]) > 0.03))))
    return path


def _roundabouts(paths: Sequence[PosePath]) -> list[PosePath]:
    """The whole circle, where a path bends one way and then follows a long, true arc the other way."""
    rings: dict[complex, PosePath] = {}
    for path in paths:
        bends = np.angle(path.directions[1:] / path.directions[:-1]) / STEP
        for side in (1, -1):
            for stretch in runs(side * bends > 1 / 35):
                entry = side * bends[max(stretch.start - 25, 0) : stretch.start].sum() * STEP
                if entry > -0.4 or side * bends[stretch].sum() * STEP < 0.8:
                    continue
                radius, part = 1 / np.median(bends[stretch]), path.part(stretch)
                centres = part.points + 1j * radius * part.directions
                centre = complex(centres[len(centres) // 2])
                new = all(abs(centre - other) > 20 for other in rings)
                if new and abs(radius) > 10 and np.median(np.abs(centres - centre)) < 0.5:
                    spokes = part.directions[0] * np.exp(1j * side * even_stations(2 * np.pi, STEP / abs(radius)))
                    rings[centre] = PosePath(centre - 1j * radius * spokes, spokes)
    return list(rings.values())


def _out_of_turns(path: PosePath) -> PosePath:
    """If it starts or ends part of the way round a corner, with the rest of that corner."""
    return path.continued(_rest_of_turn(-path.directions[::-1]), _rest_of_turn(path.directions))


def _in_one_lane(path: PosePath) -> PosePath:
    """Without its lane changes: brief, slight swings of the heading that shift it by a lane or two."""
    if len(path.points) < 12:
        return path
    heading = np.unwrap(np.angle(path.directions))
    window = 2 * int(np.clip(5 * path.speed, 30, 160)) + 1
    padding = min(window // 2, len(heading) - 1)
    # A change at either end is told from a curve by the steady stretch beside it.
    steady = np.ptp(heading) < 0.45 and np.mean(np.abs(heading - np.median(heading)) < 0.01) > 0.3
    padded = np.pad(heading, padding, "median" if steady else "edge")
    swing = heading - ndimage.median_filter(padded, window, mode="nearest")[padding:-padding]
    undone = np.zeros(len(swing))
    for stretch in runs(swing > 0.004) + runs(swing < -0.004):
        cut_short = stretch.start == 0 or stretch.stop == len(swing)
        if (cut_short or 1.5 < abs(swing[stretch].sum()) * STEP < 8) and np.abs(swing[stretch]).max() < 0.45:
            undone[stretch] = swing[stretch]
    turn = np.exp(-1j * undone)
    steps = np.diff(path.points) * unit(turn[1:] + turn[:-1])
    return replace(path, points=path.points[0] + np.r_[0, steps.cumsum()], directions=path.directions * turn)


def _arc(direction: complex, angle: float, radius: float) -> Points:
    """Offsets from a pose, along a turn to the left."""
    return (STEP * direction * np.exp(1j * even_stations(abs(angle), STEP / radius)[1:] * np.sign(angle))).cumsum()


def _rest_of_turn(directions: Points) -> Points:
    bends = np.angle(directions[1:] / directions[:-1])[::-1] / STEP
    if len(bends) > 5 and abs(bend := bends[:5].mean()) > SHARP:
        turned = abs(bends[np.logical_and.accumulate(bends / bend > 0.15)].sum()) * STEP
        if turned > 0.3 and (rest := -turned % (np.pi / 2)) < 1.3:
            return _arc(directions[-1], np.copysign(rest, bend), max(1 / abs(bend), 6))
    return np.empty(0, complex)


def side_roads(
    paths: Sequence[PosePath], guides: Sequence[PosePath], beyond: float, mirrored: bool, seed: int
) -> list[PosePath]:
    """Guides for roads that nobody drives: at random, off straight and slow stretches, where nothing is in the way."""
    main, found = guides[0], []
    rng, left = np.random.default_rng(seed), -1 if mirrored else 1
    busy, others = KDTree(to_xy(poses_of(paths)[0])), poses_of(guides[1:])[0]
    standing = poses_of([path for path in paths if not (path.moving and path.category in VEHICLES)])[0]
    for at in rng.uniform(60, 400, len(main.points) // 60).cumsum().astype(int):
        kind, around = rng.integers(3), slice(at - 30, at + 30)
        if around.stop > len(main.points) or paths[0].speed > TOWN_SPEED or busy.query(to_xy(main.points[at]))[0] > 15:
            continue
        start = main.part(slice(at, at + 1))
        if kind == 0:
            outwards = 1j * left * start.directions * np.arange(STEP, beyond, STEP)
            guide = replace(start, directions=1j * left * start.directions).continued(-outwards, outwards)
        else:  # as a car leaves that turns off to the left or to the right
            side = left if kind == 1 else -left
            corner = _arc(start.directions[0], side * np.pi / 2, 10)
            straight = corner[-1] + 1j * side * start.directions * np.arange(STEP, beyond, STEP)
            guide = start.continued(corner[:0], np.r_[corner, straight]).part(slice(5, None))
        line = KDTree(to_xy(guide.points))
        taken = np.r_[others, np.delete(main.points, slice(max(at - 70, 0), at + 70))]
        clear = all((line.query(to_xy(points))[0] > room).all() for points, room in ((standing, 9), (taken, 45)))
        if clear and np.abs(np.angle(main.directions[around] / start.directions)).max() < 0.2:
            found.append(guide)
    return found


class _Flow:
    """Which way the road runs near some paths, whichever way they drive along it."""

    def __init__(self, paths: Sequence[PosePath]) -> None:
        self.points, self.directions = poses_of(paths)
        self.moving = np.concatenate([np.full(len(path.points), path.moving) for path in paths])
        self.tree = KDTree(to_xy(self.points))

    def _turns(self, near: np.ndarray, directions: Points | complex) -> np.ndarray:
        return np.angle((self.directions[near] / directions) ** 2) / 2

    def runs_beside(self, path: PosePath) -> np.ndarray:
        distance, near = self.tree.query(to_xy(path.points), 24, distance_upper_bound=_SAME_ROAD)
        turns = self._turns(near % len(self.points), path.directions[:, None])
        return ((distance < _SAME_ROAD) & (np.abs(turns) < _PARALLEL)).any(axis=1)

    def continued(self, path: PosePath, beyond: float, behind: bool, ahead: bool) -> PosePath:
        nothing = np.empty(0, complex)
        return path.continued(
            self._follow(path.points[0], -path.directions[0], beyond) if behind else nothing,
            self._follow(path.points[-1], path.directions[-1], beyond) if ahead else nothing,
        )

    def _follow(self, start: complex, direction: complex, beyond: float) -> Points:
        steps: list[complex] = []
        point, alone, turned = start, 0.0, 0.0
        while alone < min(beyond, 120) and len(steps) < 1500:
            point += direction * _STRIDE / 2
            near = np.array(self.tree.query_ball_point((point.real, point.imag), _SAME_ROAD), int)
            near = near[np.abs(((self.points[near] - point) / direction).real) < _STRIDE]
            turns = self._turns(near, direction)
            along = (np.abs(turns) < _PARALLEL) & (abs(turned) < 2)  # the limit lets it out of a roundabout
            driven = along & self.moving[near]
            turn = 0.0
            if along.any():
                turn = 0.8 * _least(turns[driven]) if driven.any() else 0.1 * _least(turns[along])
            alone = 0.0 if along.any() else alone + _STRIDE
            direction, turned = direction * np.exp(1j * turn), turned + turn
            point += direction * _STRIDE / 2
            steps += [direction * STEP] * round(_STRIDE / STEP)
        return np.cumsum(steps + [direction * STEP] * int(max(beyond - alone, 0) / STEP))


def _least(turns: np.ndarray) -> float:
    """The mean of those nearest to straight on, so that a vehicle that turns off does not pull the road along."""
    sizes = np.abs(turns)
    return float(turns[sizes <= sizes.min() + 0.03].mean())
