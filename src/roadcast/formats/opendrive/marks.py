"""Paint: lane marks, stop lines and crosswalks."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import shapely

from roadcast.formats.opendrive.document import in_order, number
from roadcast.formats.opendrive.reference import Points
from roadcast.formats.opendrive.roads import DRIVEN, MAX_OFFSET, PAVED, Road
from roadcast.formats.opendrive.signals import STOP_LINE, directions
from roadcast.geometry.curves import to_xy
from roadcast.scene.roadmap import Area, Line, areas_of, points_of

_PATTERNS = {
    "solid": "solid",
    "broken": "dashed",
    "broken broken": "dashed",
    "botts dots": "dashed",
    "solid solid": "double",
    "solid broken": "double",
    "broken solid": "double",
}
_CROSSWALK = "1000003"  # as a signal, it starts at its station and its value is its depth
_JOIN = 0.05


def painted_lines(roads: list[Road]) -> list[Line]:
    """Marks are joined across sections and roads, so that their dashes keep their rhythm."""
    strokes: dict[tuple[Any, Any, Any], list[shapely.Geometry]] = defaultdict(list)
    for road in roads:
        for style, stroke in _strokes(road):
            strokes[style].append(stroke)
    lines = [
        Line(points=points_of(part), kind=kind, pattern=pattern, colour=colour)
        for (kind, pattern, colour), paths in strokes.items()
        for part in shapely.get_parts(shapely.line_merge(shapely.multilinestrings(_ends_snapped(paths))))
        if part.length > _JOIN
    ]
    return lines + [line for road in roads for line in _stop_lines(road)]


def _ends_snapped(paths: list[shapely.Geometry]) -> list[shapely.Geometry]:
    """Without repeats: two roads that share a border often both mark it."""
    joints: dict[tuple[float, ...], np.ndarray] = {}
    distinct = {}
    for path in paths:
        points = shapely.get_coordinates(path)
        for end in (0, -1):
            points[end] = joints.setdefault(tuple((points[end] / _JOIN).round()), points[end].copy())
        distinct[frozenset(map(tuple, points[[0, -1]])), round(path.length)] = shapely.linestrings(points)
    return list(distinct.values())


def _strokes(road: Road) -> Iterator[tuple[tuple[str, str, str], shapely.Geometry]]:
    for strip in road.strips.values():
        marks = in_order(strip.lane.iterfind("roadMark"), "sOffset", strip.stations[0])
        bounds = np.clip([*(start for start, _ in marks), np.inf], *strip.stations[[0, -1]])
        sides = [strip, road.beside(strip, 1)] if strip.id else [road.strips.get((strip.section, i)) for i in (1, -1)]
        between_lanes = all(side and side.kind in {*DRIVEN, "bidirectional"} for side in sides)
        for (_, mark), start, end in zip(marks, bounds[:-1], bounds[1:], strict=True):
            if (pattern := _PATTERNS.get(mark.get("type", ""))) and end > start:
                stations = strip.between(start, end)
                kind = "edge" if pattern == "solid" and not between_lanes else "divider"
                colour = "yellow" if mark.get("color") in ("yellow", "orange") else "white"
                yield (kind, pattern, colour), road.line(stations, np.interp(stations, strip.stations, strip.outer))


def _stop_lines(road: Road) -> Iterator[Line]:
    for signal in road.element.iterfind(f"signals/signal[@type='{STOP_LINE}']"):
        for direction in directions(signal, road):
            if span := road.span(s := number(signal, "s"), DRIVEN, direction):
                yield Line(points=points_of(road.line(np.array([s, s]), np.array(span))), kind="stop", pattern="solid")


def crosswalks(road: Road) -> list[Area]:
    outlines = [_outline(road, thing) for thing in road.element.iterfind("objects/object[@type='crosswalk']")]
    for signal in road.element.iterfind(f"signals/signal[@type='{_CROSSWALK}']"):
        start = number(signal, "s")
        end = start + directions(signal, road)[0] * number(signal, "value", 4.0, MAX_OFFSET)
        if span := road.span((start + end) / 2, PAVED):
            outlines.append(road.reference.point([start, end, end, start], np.repeat(span, 2)))
    shapes = [Area(outline=to_xy(outline).tolist()).polygon() for outline in outlines if len(outline) > 2]
    return [area for shape in shapes for area in areas_of(shape)]


def _outline(road: Road, thing: Element) -> Points:
    def offset(element: Element, name: str) -> float:
        return number(element, name, 0.0, MAX_OFFSET)

    def station(element: Element) -> float:
        return number(element, "s", limit=road.reference.end + MAX_OFFSET)

    if corners := thing.findall(".//cornerRoad"):
        return road.reference.point(
            [station(corner) for corner in corners], [offset(corner, "t") for corner in corners]
        )
    local = np.array([complex(offset(corner, "u"), offset(corner, "v")) for corner in thing.iter("cornerLocal")])
    if not len(local):
        local = (
            offset(thing, "length") * np.array([1, -1, -1, 1]) + offset(thing, "width") * np.array([1j, 1j, -1j, -1j])
        ) / 2
    heading = road.reference.heading(station(thing)) + number(thing, "hdg", 0.0)
    return road.reference.point(station(thing), offset(thing, "t")) + local * np.exp(1j * heading)
