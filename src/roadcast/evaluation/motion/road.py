"""What can be told from a map: the lane at a place, junctions, ramps and stop lines. Points are complex numbers."""

from typing import NamedTuple

import numpy as np
import shapely
from jaxtyping import Complex, Float, Int

from roadcast.scene.roadmap import RoadMap, Signal, union

Places = Complex[np.ndarray, "n"]
_CONNECTOR, _BENT = 70.0, 0.5  # a lane shorter in metres that turns by more radians belongs to a junction


def complex_of(points: object) -> Places:
    return np.asarray(points, float).reshape(-1, 2) @ np.array([1, 1j])


def unit(vectors: Places) -> Places:
    return np.exp(1j * np.angle(vectors))


def inside(area: shapely.Geometry, places: Places) -> np.ndarray:
    return shapely.contains_xy(area, places.real, places.imag)


def onto_segments(places: Places, starts: Places, spans: Places) -> Complex[np.ndarray, "places segments"]:
    """From the nearest point of each segment to each place, in the segment's frame: along + 1j * left."""
    local = (places[:, None] - starts) / unit(spans)
    return local - np.clip(local.real, 0, np.abs(spans))


class Match(NamedTuple):
    lane: Int[np.ndarray, "n"]
    direction: Places
    distance: Float[np.ndarray, "n"]


class Road:
    def __init__(self, road: RoadMap) -> None:
        self.map, self.surface = road, union(road.drivable)
        self.centres = [complex_of(lane.centre) for lane in road.lanes]
        self.centres = [centre[np.r_[True, np.diff(centre) != 0]] for centre in self.centres]
        pieces = [np.diff(centre) for centre in self.centres]
        self.starts, self.spans = np.concatenate([c[:-1] for c in self.centres]), np.concatenate(pieces)
        self.owner = np.repeat(np.arange(len(pieces)), [len(piece) for piece in pieces])
        self.final = unit(np.array([piece[-1] if len(piece) else 1 for piece in pieces]))
        self.turned = np.array([np.angle(piece[1:] / piece[:-1]).sum() for piece in pieces])
        self.number = {lane.id: index for index, lane in enumerate(road.lanes)}
        self.successors = [[self.number[to] for to in lane.successors if to in self.number] for lane in road.lanes]
        self.connector = (np.bincount(self.owner, np.abs(self.spans)) < _CONNECTOR) & (np.abs(self.turned) > _BENT)
        bends = [shapely.LineString(road.lanes[lane].centre).buffer(5) for lane in np.flatnonzero(self.connector)]
        self.junctions = [part.convex_hull.buffer(-4) for part in shapely.get_parts(shapely.union_all(bends))]
        self.on_ramp, self.off_ramp = ([], []) if self.junctions else (self._on_ramp(), self._off_ramp())

    def match(self, places: Places, facing: Places | None = None) -> Match:
        """The nearest lane to each place, preferring those that lie along `facing`, whichever way they run."""
        distances = np.abs(onto_segments(places, self.starts, self.spans))
        skew = 0 if facing is None else np.abs((facing[:, None] / unit(self.spans)).imag)
        best = np.argmin(distances + 4 * skew + 0.3 * self.connector[self.owner], axis=1)
        return Match(self.owner[best], unit(self.spans[best]), distances[np.arange(len(best)), best])

    def abreast(self, place: complex, facing: complex) -> tuple[np.ndarray, np.ndarray]:
        """How far to the left the lanes lie that run with `facing`, and those that run against it."""
        first, last = (self.starts - place) / facing, (self.starts + self.spans - place) / facing
        level = (first.real * last.real <= 0) & (np.abs(first.real - last.real) > 0.9 * np.abs(self.spans))
        first, last = first[level], last[level]
        left = (first.imag + (last - first).imag * first.real / (first - last).real).round()
        forward = last.real > first.real
        return np.unique(left[forward & (np.abs(left) < 25)]), np.unique(left[~forward & (np.abs(left) < 50)])

    def _on_ramp(self) -> list[int]:
        """The lanes that lead only to a dead end beside a lane that goes on."""
        ends = np.array([centre[-1] for centre in self.centres])
        beyond = self.match(ends + 15 * self.final).distance < 5
        ramp = [lane for lane, onward in enumerate(self.successors) if not onward and beyond[lane]]
        for lane in ramp:
            ramp += [before for before, onward in enumerate(self.successors) if onward == [lane] and before not in ramp]
        return ramp

    def _off_ramp(self) -> list[int]:
        """The lanes from the more bent branch of a fork onwards."""
        ramp = [max(fork, key=lambda to: abs(self.turned[to])) for fork in self.successors if len(fork) > 1]
        for lane in ramp:
            ramp += [onward for onward in self.successors[lane] if onward not in ramp]
        return ramp

    def stop_lines(self) -> list[tuple[Signal, complex, complex]]:
        """Each signal with the end of each lane that it holds, and the direction there."""
        held = [(s, self.number[name]) for s in self.map.signals for name in s.lanes if name in self.number]
        return [(signal, self.centres[lane][-1], self.final[lane]) for signal, lane in held]

    def junction_kind(self, junction: shapely.Geometry) -> str:
        if not self.surface.contains(junction.centroid):
            return "roundabout"
        reach = junction.buffer(4)
        entering = [inside(reach, centre[[0, -1]]).tolist() == [False, True] for centre in self.centres]
        headings = self.final[entering]
        arms = len(set((np.angle(headings / headings[:1]) / (np.pi / 2)).round().astype(int) % 4))
        return {3: "t_junction", 4: "crossroads"}.get(arms, "junction")
