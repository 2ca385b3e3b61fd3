"""What drivers need to know of any map: its lanes' points, neighbours, junctions, rights of way and kerbs."""

import functools
from collections import Counter
from typing import NamedTuple

import numpy as np
import shapely
from jaxtyping import Complex, Shaped

from roadcast.errors import InputError
from roadcast.geometry.curves import within
from roadcast.scene.roadmap import RoadMap, Side, union
from roadcast.traffic.points import BRANCHES, POINT, SPACING, cells_of, link_sideways, nearest, walk

Places = Complex[np.ndarray, "n"]
SIGN = {"left": 1, "right": -1}
MAX_LANE_KILOMETRES = 20_000
_CORNERING = 2.6  # m/s^2
_CONNECTOR = 70.0  # a longer lane is not part of a junction
_LINK = 12.0  # a shorter lane between two that are, or after a signal, is
_STUB = 8.0  # a shorter lane after a signal only leads up to the junction
_SEARCH = 10  # lanes through one junction
_PROBES = np.array([0, -1.5, 1.5, 3, 6, -5, 5, 12, 24])  # metres along a lane


def other_side(side: str) -> Side:
    return "left" if side == "right" else "right"


def _shape(here: Places, before: Places, after: Places, middle: Places, far: Places) -> tuple[np.ndarray, np.ndarray]:
    """A lane's heading, and its curvature just ahead."""
    turned = np.abs(np.angle((far - middle) * np.conj(middle - here))) * (np.abs(far - middle) > 0.5)
    return np.angle(after - before), 2 * turned / np.maximum(np.abs(far - here), 1)


class Way(NamedTuple):
    """A way through one junction."""

    lanes: tuple[int, ...]
    """From the first inside it to the first beyond it."""
    turned: float


class Network:
    def __init__(self, road: RoadMap) -> None:
        self.map, self.keep, self.centre_side = road, road.keep, other_side(road.keep)
        self.area = union(road.drivable)
        shapely.prepare(self.area)
        number = {lane.id: index for index, lane in enumerate(road.lanes)}
        self._resample()
        onward = ({number[name] for name in lane.successors if name in number} for lane in road.lanes)
        self.successors = [sorted(lanes, key=lambda to: abs(self.turned[to]))[:BRANCHES] for lanes in onward]
        self.cells = cells_of(self.points)
        link_sideways(self.points, self.cells, float(SIGN[self.centre_side]))
        held = {
            number[name]: index for index, signal in enumerate(road.signals) for name in signal.lanes if name in number
        }
        self._link_lanes(list(held))
        self._rank(held)

    def _resample(self) -> None:
        lanes = self.map.lanes
        corners = np.array([point for lane in lanes for point in lane.centre]).reshape(-1, 2) @ [1, 1j]
        sizes = np.array([len(lane.centre) for lane in lanes], int)
        ends = sizes.cumsum() - 1
        steps = np.abs(np.diff(corners, prepend=0))
        steps[ends - sizes + 1] = 1  # all lanes lie on one axis, a metre apart
        axis = steps.cumsum()
        starts, self.lengths = axis[ends - sizes + 1], axis[ends] - axis[ends - sizes + 1]
        if self.lengths.sum() > MAX_LANE_KILOMETRES * 1e3:
            raise InputError(f"the map has more than {MAX_LANE_KILOMETRES} km of lanes")
        counts = np.maximum(np.round(self.lengths / SPACING).astype(int), 1)
        self.last = counts.cumsum() - 1
        self.first = self.last - counts + 1
        lane = np.repeat(np.arange(len(lanes)), counts)
        along = (np.arange(len(lane)) - self.first[lane]) * (self.lengths / counts)[lane]
        around = np.clip(along + _PROBES[:, None], 0, self.lengths[lane]) + starts[lane]
        here, *probes = np.interp(around, axis, corners) if lanes else around
        # A gentle bend is measured over a longer stretch, which evens out the corners of its polyline.
        (heading, bend), (long_heading, long_bend) = (_shape(here, *probes[part]) for part in (np.s_[:4], np.s_[4:]))
        gentle = (bend < 0.03) & (long_bend < 0.02)
        heading, bend = np.where(gentle, long_heading, heading), np.where(gentle, long_bend, bend)

        points = self.points = np.zeros(len(lane), POINT)
        for link in ("next", "previous", "left", "right", "opposite", "signal"):
            points[link] = -1
        points["x"], points["y"], points["heading"] = here.real, here.imag, heading
        points["cos"], points["sin"] = np.cos(heading), np.sin(heading)
        points["lane"], points["width"] = lane, np.array([item.width for item in lanes])[lane]
        points["top_speed"] = np.sqrt(_CORNERING / np.maximum(bend, 1e-4))
        turns = np.angle(np.exp(1j * np.diff(points["heading"], prepend=0)))
        turns[self.first] = 0
        self.turned = np.bincount(lane, turns, len(lanes))

    def _link_lanes(self, held: list[int]) -> None:
        points, index = self.points, np.arange(len(self.points))
        points["next"][:, 0], points["previous"] = index + 1, index - 1
        points["next"][self.last, 0] = points["previous"][self.first] = -1
        joins = Counter(to for following in self.successors for to in following)
        branching = np.bincount(points["lane"], points["junction"], len(self.first)) > 0
        for lane in np.argsort(-np.abs(self.turned)).tolist():  # so that `previous` ends up the straightest
            following = self.successors[lane]
            points["next"][self.last[lane], : len(following)] = self.first[following]
            points["previous"][self.first[following]] = self.last[lane]
            branching[following] |= len(following) > 1
            branching[lane] |= any(joins[to] > 1 for to in following)
        self.in_junction = branching & (self.lengths < _CONNECTOR)
        entered = np.isin(
            np.arange(len(branching)),
            [to for lane in [*np.flatnonzero(self.in_junction), *held] for to in self.successors[lane]],
        )
        leaves = np.array([self.in_junction[following].any() for following in self.successors], bool)
        self.in_junction |= entered & leaves & (self.lengths < _LINK)
        points["junction"] = self.in_junction[points["lane"]]
        turning = (self.in_junction & (np.abs(self.turned) > 0.3))[points["lane"]]
        for side in SIGN:
            points[side][turning | turning[points[side]]] = -1

    def _rank(self, held: dict[int, int]) -> None:
        across = self.turned * SIGN[self.centre_side]
        rank = np.select([across > 0.9, across < -0.9], [3.0, 1.5]) * self.in_junction
        for lane, index in held.items():
            self.points["signal"][self.last[lane]] = index
            inside = self.successors[lane]
            beyond = [to for stub in inside if self.lengths[stub] < _STUB for to in self.successors[stub]]
            rank[inside + beyond] += {"light": 0, "stop": 3.5, "yield": 6}[self.map.signals[index].kind]
        self.points["rank"] = rank[self.points["lane"]]

    def pose(self, point: int, left: float = 0) -> tuple[complex, complex]:
        """The place beside a point, and the lane's unit direction there."""
        row = self.points[point]
        direction = complex(row["cos"], row["sin"])
        return complex(row["x"], row["y"]) + 1j * left * direction, direction

    def nearest(self, place: complex, heading: float, tolerance: float) -> int:
        return nearest(self.points, self.cells, place.real, place.imag, heading, tolerance)[0]

    def ahead(self, point: int, metres: float) -> int:
        return walk(self.points, int(point), float(metres))

    def lanes_beside(self, point: int, side: str) -> list[int]:
        """The point, then its neighbours out to the last lane on that side."""
        row = [int(point)]
        while (beside := int(self.points[side][row[-1]])) >= 0 and beside not in row:
            row.append(beside)
        return row

    def shifted(self, point: int, lanes_left: int) -> int:
        """The point so many lanes to the left, or -1."""
        row = self.lanes_beside(point, "left" if lanes_left > 0 else "right") if lanes_left else [point]
        return row[abs(lanes_left)] if abs(lanes_left) < len(row) else -1

    def across_centre(self, point: int) -> float | None:
        """How far to the left the oncoming lane lies, if it is the very next lane."""
        if (opposite := self.points["opposite"][point]) < 0:
            return None
        place, direction = self.pose(point)
        offset = ((self.pose(opposite)[0] - place) / direction).imag
        return offset if abs(offset) < 1.4 * self.points["width"][point] else None

    def kerb_distance(self, place: complex, direction: complex) -> float:
        """How far the road reaches from a place in a unit direction."""
        metres = np.arange(0, 45, 0.1)
        probes = place + metres * direction
        return float(metres[np.argmin(np.r_[within(self.area, probes)[:-1], False])])

    def kerb_offset(self, point: int, side: str, width: float) -> float:
        """How far to the left of a lane's centre something of this width stands at the kerb on one side."""
        place, direction = self.pose(point)
        room = self.kerb_distance(place, 1j * SIGN[side] * direction) - width / 2 - 0.3
        return SIGN[side] * min(max(room, 0), 3.6)

    @functools.cached_property
    def is_highway(self) -> bool:
        fast = [(lane.speed_limit or 0) > 22 for lane in self.map.lanes]
        return bool(self.lengths[fast].sum() > self.lengths.sum() / 2)

    @functools.cached_property
    def approaches(self) -> list[int]:
        """The lanes that lead into a junction."""
        inside = self.in_junction
        return [lane for lane, onward in enumerate(self.successors) if not inside[lane] and inside[onward].any()]

    def approach_from(self, point: int) -> int | None:
        """The lane from which one who drives straight on enters the next junction."""
        lane = int(self.points["lane"][point])
        for _ in range(4 * _SEARCH):
            following = self.successors[lane]
            if not following or (not self.in_junction[lane] and self.in_junction[following].any()):
                return lane if following else None
            lane = following[0]
        return None

    def ways(self, approach: int) -> list[Way]:
        """Every way through the junction at a lane's end, the shortest first."""
        found: list[Way] = []
        trails: list[tuple[int, ...]] = [(lane,) for lane in self.successors[approach]]
        while trails and len(found) + len(trails) < 200:
            trail = trails.pop(0)
            if not self.in_junction[trail[-1]] or not self.successors[trail[-1]]:
                entry, exit_ = self.points["heading"][[self.last[approach], self.first[trail[-1]]]]
                found.append(Way(trail, float(np.angle(np.exp(1j * (exit_ - entry))))))
            elif len(trail) < _SEARCH:
                trails += [(*trail, lane) for lane in self.successors[trail[-1]] if lane not in trail]
        return found

    def way(self, approach: int, direction: str) -> Way | None:
        """The way left, right, straight or back; or the "exit" that bears off on the kerb's side."""
        low, high = {"straight": (-0.6, 0.6), "back": (2.6, 4), "exit": (0.2, 2.6)}.get(direction, (0.75, 2.6))
        sign = SIGN.get(self.keep if direction == "exit" else direction)
        fitting = [way for way in self.ways(approach) if low < (sign * way.turned if sign else abs(way.turned)) < high]
        return min(fitting, key=lambda way: round(abs(way.turned), 1) * (direction == "straight"), default=None)

    @functools.cached_property
    def crossings(self) -> Shaped[np.ndarray, "polygons"]:
        return np.array([area.polygon() for area in self.map.crossings])
