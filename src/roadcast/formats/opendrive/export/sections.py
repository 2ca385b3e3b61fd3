"""A road's cross-section: its lanes, the shoulders and pavements beside them, and the paint on their borders."""

import itertools
from collections.abc import Iterator

import numpy as np
import shapely
from scenariogeneration import xodr

from roadcast.formats.opendrive.export.bundles import Band, Bundle
from roadcast.formats.opendrive.reference import Values
from roadcast.geometry.curves import to_xy
from roadcast.scene.roadmap import RoadMap, segments_of, union

_PROBE, _REACH = 0.1, 12.0  # metres between the points that feel for a kerb, and to the last
_TOLERANCE, _VERGE_TOLERANCE = 0.05, 0.12
_ON_BORDER = 0.45  # paint this near is a border's
_MARKS = {"solid": "solid", "dashed": "broken", "double": "solid_solid"}
_PAINT_WIDTH = 0.15


def add_verges(roads: list[Bundle], road_map: RoadMap) -> None:
    """Outwards from its lanes, a road gets the rest of the drivable area, any gap after that, and the walkway."""
    driven = shapely.union_all([road.polygon() for road in roads])
    areas = driven, union(road_map.drivable), union(road_map.walkways)
    steps = np.arange(_PROBE / 2, _REACH, _PROBE)

    def reach(inside: np.ndarray, start: Values) -> Values:
        return _PROBE * np.argmin(np.c_[inside | (steps < start[:, None]), np.zeros(len(inside), bool)], axis=1)

    for road, side in itertools.product(roads, (-1, 1)):
        s, edge = road.stations, road.border(side)
        offsets = edge[:, None] + side * steps
        probes = road.axis.point(s[:, None], offsets)
        before, after = np.clip([s - 2, s + 2], 0, s[-1])
        curvature = (road.axis.heading(after) - road.axis.heading(before)) / (after - before)
        unfolded = offsets * curvature[:, None] < 0.9
        x, y = probes.real, probes.imag
        near = shapely.clip_by_rect(areas, x.min() - 1, y.min() - 1, x.max() + 1, y.max() + 1)
        shapely.prepare(near)  # in the whole map, each probe would count all the edges to one side of it
        on_lane, paved, walked = (shapely.contains_xy(area, x, y) for area in near)
        free = unfolded & ~(on_lane & (steps > _PROBE))
        room, kerb = reach(free, 0 * s), reach(paved & free, 0 * s)
        gap = reach(~walked & ~paved & free, kerb)
        back = reach(walked & ~paved & free, gap)
        shared = (kerb == room) & (room < _REACH - _PROBE)  # with the road that lies beyond
        kerb = np.where(shared & on_lane.any(axis=1), np.minimum(kerb / 2 + _PROBE, kerb), kerb)
        widths = np.where(back > gap, [gap - kerb, back - gap], 0)
        for kind, width in zip(("shoulder", "none", "sidewalk"), [kerb, *widths], strict=True):
            if width.max() > 2.5 * _PROBE:
                road.add(side, Band(kind), road.border(side) + side * width)


class Paint:
    def __init__(self, road_map: RoadMap) -> None:
        lines = [line for line in road_map.lines if line.kind != "stop"]
        parts = [segments_of(shapely.LineString(line.points), 10) for line in lines]
        self.styles = [(line.pattern, line.colour) for line, part in zip(lines, parts, strict=True) for _ in part]
        segments = np.concatenate([np.zeros((0, 2, 2)), *parts])
        self.headings = np.angle((segments[:, 1] - segments[:, 0]) @ [1, 1j])
        self.tree = shapely.STRtree(shapely.linestrings(segments))

    def marks(self, road: Bundle, border: Values) -> Iterator[xodr.RoadMark]:
        s, t = ((values[:-1] + values[1:]) / 2 for values in (road.stations, border))
        places = shapely.points(to_xy(road.axis.point(s, t)))
        near, segment = self.tree.query_nearest(places, _ON_BORDER, all_matches=False)
        along = np.abs(np.sin(self.headings[segment] - road.axis.heading(s[near]))) < 0.3
        found = {index: self.styles[own] for index, own in zip(near[along], segment[along], strict=True)}
        for style, stretch in itertools.groupby(range(len(s)), found.get):
            start = round(float(road.stations[next(stretch)]), 4)
            if style:
                yield xodr.RoadMark(_MARKS[style[0]], _PAINT_WIDTH, soffset=start, color=style[1])
            else:
                yield xodr.RoadMark("none", soffset=start)


def _ramps(stations: Values, values: Values, tolerance: float) -> Iterator[dict[str, float]]:
    """Records `a + b ds` that follow the values, each with its `s`."""
    corners = shapely.get_coordinates(
        shapely.linestrings(stations, values).simplify(tolerance, preserve_topology=False)
    ).tolist()
    for (start, first), (end, last) in itertools.pairwise(corners):
        yield {"s": round(start, 4), "a": round(first, 4), "b": round((last - first) / (end - start), 9)}


def cross_section(road: Bundle, paint: Paint) -> tuple[xodr.Lanes, dict[int, xodr.Lane]]:
    """Also the lanes by their ids."""
    lanes, centre = xodr.Lanes(), road.centre
    by_id = {0: xodr.Lane("none")}
    section = xodr.LaneSection(0, by_id[0])
    for ramp in _ramps(road.stations, road.borders[centre], _TOLERANCE):
        lanes.add_laneoffset(xodr.LaneOffset(**ramp))
    for mark in paint.marks(road, road.borders[centre]):
        by_id[0].add_roadmark(mark)
    for index in [*range(centre, len(road.bands)), *reversed(range(centre))]:
        band, number = road.bands[index], road.id_of(index)
        widths = road.borders[index + 1] - road.borders[index]
        first, *others = _ramps(road.stations, widths, _TOLERANCE if band.lane else _VERGE_TOLERANCE)
        lane = by_id[number] = xodr.Lane(band.kind, first["a"], first["b"])
        for ramp in others:
            lane.add_lane_width(ramp["a"], ramp["b"], soffset=ramp["s"])
        for mark in paint.marks(road, road.borders[index + (number > 0)]) if band.lane else ():
            lane.add_roadmark(mark)
        (section.add_left_lane if number > 0 else section.add_right_lane)(lane)
    return lanes.add_lanesection(section), by_id
