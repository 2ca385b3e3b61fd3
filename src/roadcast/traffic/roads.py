"""The road builder. Its junction, crossing, curve or ramp lies at the origin, and the main road runs along x.

Points are complex numbers. Everything is laid out for driving on the right, and mirrored for the left.
"""

import functools
import itertools
from collections import defaultdict
from typing import Any, Literal, NamedTuple

import numpy as np
import shapely

from roadcast.geometry.curves import Points
from roadcast.scene.roadmap import Area, Lane, Line, RoadMap, Side, Signal, areas_of
from roadcast.traffic.script import HIGHWAYS, JUNCTIONS, Control, RoadKind

MERGING_LANE = 150.0
_PARKING, _PAVEMENT, _CORNER, _BLOCK = 2.5, 3.8, 7.0, 100.0
_RING, _RING_WIDTH = 17.0, 7.5


class Layout(NamedTuple):
    kind: RoadKind
    lanes: int
    lane_width: float
    reach: float
    """How far each road runs from the origin."""
    curve: str | None = None
    radius: float = 100.0
    rural: bool = False
    one_way: bool = False
    keep: Side = "right"
    parking: bool = False
    crossing: bool = False
    control: Control = "none"
    second_junction: str | None = None
    """Left, right or straight: on which exit a second crossroads lies."""
    turns_from_any_lane: bool = False


class _Axis(NamedTuple):
    """A centre line, with the unit direction at each of its points."""

    points: Points
    directions: Points

    def beside(self, left: float) -> Points:
        return self.points + 1j * left * self.directions

    def strip(self, right: float, left: float) -> Points:
        return np.concatenate([self.beside(right), self.beside(left)[::-1]])


def _straight(start: complex, end: complex) -> _Axis:
    return _Axis(np.array([start, end], complex), np.full(2, (end - start) / abs(end - start), complex))


def _bent(start: complex, heading: float, bends: list[tuple[float, float]]) -> _Axis:
    """Pieces given as length and angle turned."""
    counts = [int(np.sqrt(length * abs(angle)) * 2.5) + 1 for length, angle in bends]  # chords within 2 cm
    lengths, turns = np.repeat(np.array(bends) / np.array(counts)[:, None], counts, axis=0).T
    headings = heading + np.r_[0, turns.cumsum()]
    return _Axis(start + np.r_[0, (lengths * np.exp(1j * (headings[:-1] + turns / 2))).cumsum()], np.exp(1j * headings))


def _joining(start: complex, leaving: complex, end: complex, arriving: complex) -> Points:
    """A Bezier curve between two points with unit directions; for a right angle, nearly a quarter circle."""
    handle, t = 0.39 * abs(end - start), np.linspace(0, 1, 13)[:, None]
    controls = np.array([start, start + handle * leaving, end - handle * arriving, end])
    return np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3]) @ controls


@functools.lru_cache(maxsize=64)
def build_road(layout: Layout) -> RoadMap:
    builder = _Builder(layout)
    if layout.kind == "roundabout":
        builder.roundabout()
    elif layout.kind in JUNCTIONS:
        builder.junctions()
    else:
        builder.open_road()
    return builder.finish()


class _Builder:
    def __init__(self, layout: Layout) -> None:
        self.layout, self.mirror = layout, layout.keep == "left"
        self.highway = layout.kind in HIGHWAYS
        self.median = 2.0 if self.highway else 0.0
        self.edge = self.median + layout.lanes * layout.lane_width
        self.kerb = self.edge + (3.2 if self.highway else _PARKING if layout.parking else 0.5)
        self.offsets = self.median + (np.arange(layout.lanes) + 0.5) * layout.lane_width
        self.surfaces: list[shapely.Geometry] = []
        self.island: shapely.Geometry = shapely.Polygon()
        self.centres: list[list[tuple[float, float]]] = []
        self.lines: list[Line] = []
        self.crossings: list[Area] = []
        self.signals: list[Signal] = []

    def _xy(self, points: Points) -> Any:
        return (points.conj() if self.mirror else points).view(float).reshape(-1, 2).round(3).tolist()

    def lane(self, centre: Points) -> str:
        self.centres.append(self._xy(np.ascontiguousarray(centre)))
        return str(len(self.centres) - 1)

    def paint(self, points: Points, **style: Any) -> None:
        self.lines.append(Line(points=self._xy(points), **style))

    def pave(self, outline: Points) -> None:
        self.surfaces.append(shapely.polygons(self._xy(outline)))

    def zebra(self, centre: complex, along: complex) -> None:
        far = _PARKING if self.layout.one_way else self.kerb
        self.crossings.append(
            Area(outline=self._xy(_straight(centre - 1.7 * along, centre + 1.7 * along).strip(-self.kerb, far)))
        )

    def signal(
        self, kind: Literal["light", "stop", "yield"], place: complex, facing: complex, lanes: list[str]
    ) -> None:
        heading = np.angle(facing) * (-1 if self.mirror else 1)
        self.signals.append(Signal(kind=kind, position=self._xy(np.array([place]))[0], heading=heading, lanes=lanes))

    def road(self, axis: _Axis, outer_edge: bool = True) -> list[str]:
        """Lanes, paint and surface along an axis. Returns the lanes that run with it, from the centre outwards."""
        width, one_way = self.layout.lane_width, self.layout.one_way
        centre_paint = "white" if self.mirror else "yellow"
        for side in (-1,) if one_way else (-1, 1):
            for offset in self.offsets[:-1]:
                self.paint(axis.beside(side * (offset + width / 2)))
            if outer_edge or side > 0:
                self.paint(axis.beside(side * self.edge), kind="edge", pattern="solid")
            if self.highway or one_way:
                self.paint(axis.beside(side * self.median), kind="edge", pattern="solid", colour=centre_paint)
            if self.highway:
                self.pave(axis.strip(side * self.kerb, side * (self.median - 0.9)))
        if not self.highway:
            self.pave(axis.strip(-self.kerb, _PARKING if one_way else self.kerb))
        if not self.highway and not one_way:
            self.paint(axis.points, pattern="double" if self.layout.lanes > 1 else "dashed", colour=centre_paint)
        for offset in () if one_way else self.offsets:
            self.lane(axis.beside(offset)[::-1])
        return [self.lane(axis.beside(-offset)) for offset in self.offsets]

    def open_road(self) -> None:
        layout = self.layout
        reach, angle = layout.reach, (0.6 if self.highway else 1.3) * (-1 if self.mirror else 1)
        turns = {"left": [angle], "right": [-angle], "winding": [angle / 2, -angle, angle, -angle, angle / 2]}
        bends = [(abs(turn) * layout.radius, turn) for turn in turns.get(layout.curve or "", [])]
        self.road(_straight(-reach, 0))
        outer, width = -1j * self.offsets[-1], layout.lane_width
        start = {"on_ramp": MERGING_LANE, "off_ramp": 60.0}.get(layout.kind, 0.0)
        if start:
            self.road(_straight(0, start), outer_edge=False)
        self.road(_bent(start, 0, [*bends, (reach, 0)]))
        if layout.crossing:
            self.zebra(-2, 1)
        if layout.kind == "on_ramp":
            back = _bent(outer - 1j * width, np.pi, [(70, 0.35), (reach, 0)])
            self._slip_road(_Axis(back.points[::-1], -back.directions[::-1]))
            merging = _straight(outer - 1j * width, outer - 1j * width + MERGING_LANE)
            self.lane(merging.points)
            self.paint(merging.beside(width / 2))
            self.paint(merging.beside(-width / 2), kind="edge", pattern="solid")
            self.pave(np.array([outer, *merging.beside(-width / 2 - 1.2), MERGING_LANE + 60 - 1j * self.edge]))
        if layout.kind == "off_ramp":
            leaving = _bent(outer, 0, [(65, -0.36)])
            self.lane(leaving.points)
            self.pave(leaving.strip(-self.kerb + self.offsets[-1], width / 2 + 1.2))
            self.paint(leaving.beside(-width / 2), kind="edge", pattern="solid")
            self._slip_road(_bent(leaving.points[-1], -0.36, [(80, -0.45), (reach, 0)]))

    def _slip_road(self, axis: _Axis) -> None:
        half = self.layout.lane_width / 2
        self.lane(axis.points)
        self.pave(axis.strip(-half - 1.2, half + 1.2))
        for side in (-half, half):
            self.paint(axis.beside(side), kind="edge", pattern="solid")

    def junctions(self) -> None:
        layout = self.layout
        arms = dict.fromkeys([-1, 1, -1j, 1j][: 3 if layout.kind == "t_junction" else 4], layout.reach)
        if layout.second_junction:
            onward = {"left": 1j, "right": -1j, "straight": 1}[layout.second_junction]
            onward = np.conj(onward) if self.mirror else onward
            if onward not in arms:
                arms[onward] = arms.pop(-onward)
            self._junction(
                onward * _BLOCK, dict.fromkeys([-1, 1, -1j, 1j], layout.reach) | {-onward: _BLOCK / 2}, "none"
            )
            arms[onward] = _BLOCK / 2
        self._junction(0, arms, layout.control)

    def _junction(self, centre: complex, arms: dict[Any, float], control: Control) -> None:
        """`arms` gives the length of the road in each unit direction."""
        mouth = self.kerb + _CORNER
        line, last = mouth + 2, len(self.offsets) - 1
        for out, length in arms.items():
            inbound = self.road(_straight(centre + out * length, centre + out * line))
            self.pave(_straight(centre + out * (line + 1), centre).strip(-self.kerb, self.kerb))
            if not self.layout.rural:
                self.zebra(centre + out * (mouth - 1.2), out)
            kerbside = centre + out * (line - 0.5 + 1j * (self.kerb + 0.7))
            if control in ("lights", "stop") or (control == "priority" and out.imag):
                self.paint(centre + out * (line + 1j * np.array([0, self.edge])), kind="stop", pattern="solid")
                self.signal("light" if control == "lights" else "stop", kerbside, -out, inbound)
            if control == "lights":  # a second head across the junction stays in view from the line
                self.signal("light", kerbside - out * 2 * (line - 1), -out, [])
            for onward, (index, offset) in itertools.product(arms, enumerate(self.offsets)):
                turning_lane = {1j: 0, -1j: last}.get(onward / -out, index)
                if onward != out and (index == turning_lane or self.layout.turns_from_any_lane):
                    start, end = centre + out * (line + 1j * offset), centre + onward * (line - 1j * offset)
                    self.lane(np.r_[start, _joining(start - 2 * out, -out, end - 2 * onward, onward), end])

    def roundabout(self) -> None:
        line, spread, offset = _RING + 15, 0.58, self.offsets[0]
        for out in (-1, 1, -1j, 1j):
            inbound = self.road(_straight(out * self.layout.reach, out * line))
            self.pave(_straight(out * (line + 1), 0).strip(-self.kerb, self.kerb))
            self.signal("yield", out * (line + 1j * (self.kerb + 1.4)), -out, inbound)
            entering, leaving = out * np.exp(1j * spread), out * np.exp(-1j * spread)
            self.lane(_joining(out * (line + 1j * offset), -out, _RING * entering, 1j * entering))
            self.lane(_joining(_RING * leaving, 1j * leaving, out * (line - 1j * offset), out))
            for first, last in ((-spread, spread), (spread, np.pi / 2 - spread)):
                self.lane(_RING * out * np.exp(1j * np.linspace(first, last, 12)))
        circle = np.exp(2j * np.pi * np.arange(48) / 48)
        self.pave((_RING + _RING_WIDTH / 2) * circle)
        self.paint((_RING - _RING_WIDTH / 2 + 0.4) * np.r_[circle, 1], kind="edge", pattern="solid")
        self.island = shapely.polygons(self._xy((_RING - _RING_WIDTH / 2) * circle))

    def finish(self) -> RoadMap:
        layout = self.layout
        road = shapely.union_all(self.surfaces, grid_size=0.001)
        if layout.kind in JUNCTIONS:
            radius = 16 if layout.kind == "roundabout" else _CORNER
            road = road.buffer(radius, join_style="mitre").buffer(-radius)
        town = not self.highway and not layout.rural
        walkway = road.buffer(_PAVEMENT, join_style="mitre") - road if town else shapely.Polygon()
        beginning = defaultdict(list)
        for index, centre in enumerate(self.centres):
            beginning[_node(centre[0])].append(str(index))
        return RoadMap(
            drivable=areas_of(road - self.island),
            walkways=areas_of(walkway),
            crossings=self.crossings,
            lines=self.lines,
            lanes=[
                Lane(id=str(index), centre=centre, width=layout.lane_width, successors=beginning[_node(centre[-1])])
                for index, centre in enumerate(self.centres)
            ],
            signals=self.signals,
            keep=layout.keep,
            setting="town" if town else "country",
        )


def _node(point: tuple[float, float]) -> tuple[int, int]:
    """Lanes that meet here are joined. The shift keeps round coordinates off the edge of a cell."""
    return round(point[0] * 10 + 0.137), round(point[1] * 10 + 0.137)
