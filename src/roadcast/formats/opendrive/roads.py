"""One `<road>` as strips of ground: one for each lane of each lane section."""

from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np
import shapely

from roadcast.errors import InputError
from roadcast.formats.opendrive.document import cubics, in_order, number
from roadcast.formats.opendrive.reference import Reference, Values
from roadcast.geometry.curves import to_xy

DRIVEN = {
    "driving", "entry", "exit", "onramp", "offramp", "connectingramp", "sliplane", "mwyentry", "mwyexit", "bus", "taxi",
    "hov",
}  # fmt: skip
PAVED = DRIVEN | {"bidirectional", "parking", "shoulder", "stop", "biking", "restricted", "roadworks", "tram", "shared"}
WALKED = {"sidewalk", "walking"}
MAX_OFFSET = 500.0
_STEP = 0.5
_TOLERANCE = 0.01
_SIDES = {"left": 1, "center": 0, "right": -1}


@dataclass(frozen=True, eq=False)
class Strip:
    lane: Element
    id: int
    kind: str
    section: int
    stations: Values
    inner: Values
    outer: Values
    """The `t` of the border that is farther from the centre lane."""

    @property
    def widths(self) -> Values:
        return np.abs(self.outer - self.inner)

    @property
    def middle(self) -> Values:
        return (self.inner + self.outer) / 2

    def between(self, first: float, last: float) -> Values:
        """Two stations, and its own that lie between them."""
        return np.concatenate([[first], self.stations[(self.stations > first) & (self.stations < last)], [last]])


class Road:
    def __init__(self, element: Element) -> None:
        self.element, self.id = element, element.get("id", "")
        self.junction = "" if element.get("junction") == "-1" else element.get("junction", "")
        self.keeps_left = element.get("rule") == "LHT"
        self.reference = Reference(element)
        self.types = in_order(element.iterfind("type"), "s")
        self.strips: dict[tuple[int, int], Strip] = {}
        """By section and lane id."""
        self.sections: dict[int, list[int]] = {}
        """The sections of each side, in order. The sides are 1, 0 and -1, from left to right."""
        offsets = in_order(element.iterfind("lanes/laneOffset"), "s")
        sections = list(enumerate(in_order(element.iterfind("lanes/laneSection"), "s")))
        for name, side in _SIDES.items():
            own = [row for row in sections if row[1][1].get("singleSide") != "true" or row[1][1].find(name) is not None]
            self.sections[side] = [index for index, _ in own]
            bounds = np.clip([*(start for _, (start, _) in own), np.inf], self.reference.start, self.reference.end)
            for (index, (_, section)), start, end in zip(own, bounds[:-1], bounds[1:], strict=True):
                stations = np.linspace(start, end, int((end - start) / _STEP) + 2)
                near = [row for row in offsets if row[0] <= end]
                near = near[max(sum(s <= start for s, _ in near) - 1, 0) :]
                self._add(section.findall(f"{name}/lane"), index, side, stations, cubics(near, stations))

    def _add(self, lanes: list[Element], section: int, side: int, stations: Values, inner: Values) -> None:
        for lane in sorted(lanes, key=lambda lane: abs(number(lane, "id"))):
            if np.sign(lane_id := int(number(lane, "id"))) != side:
                raise InputError(
                    f"lane {lane_id} is on the wrong side: ids are positive on the left, negative on the right"
                )
            widths, borders = (in_order(lane.iterfind(tag), "sOffset", stations[0]) for tag in ("width", "border"))
            width = side * (cubics(borders, stations) - inner) if borders and not widths else cubics(widths, stations)
            outer = inner + side * np.maximum(width, 0)
            if np.abs(outer).max() > MAX_OFFSET:
                raise InputError(f"lane {lane_id} lies more than {MAX_OFFSET:g} m from the reference line")
            kind = lane.get("type", "none").lower() if side else "none"
            self.strips[section, lane_id] = Strip(lane, lane_id, kind, section, stations, inner, outer)
            inner = outer

    def beside(self, strip: Strip, outwards: int) -> Strip | None:
        return self.strips.get((strip.section, strip.id + outwards * (1 if strip.id > 0 else -1)))

    def line(self, stations: Values, offsets: Values) -> shapely.LineString:
        points = to_xy(self.reference.point(stations, offsets))
        return shapely.simplify(shapely.linestrings(points), _TOLERANCE, preserve_topology=False)

    def polygon(self, strip: Strip) -> shapely.Geometry:
        inner, outer = (shapely.get_coordinates(self.line(strip.stations, t)) for t in (strip.inner, strip.outer))
        return shapely.make_valid(shapely.polygons([*inner, *outer[::-1]]), method="structure", keep_collapsed=False)

    def span(self, s: float, kinds: set[str], direction: int = 0) -> tuple[float, float] | None:
        """The least and greatest `t` of such lanes at a station; with a direction, of those that run that way."""
        s = min(max(s, self.reference.start), self.reference.end)
        borders = [
            float(np.interp(s, strip.stations, border))
            for strip in self.strips.values()
            if strip.kind in kinds and strip.stations[0] <= s <= strip.stations[-1]
            if direction in (0, self.direction(strip))
            for border in (strip.inner, strip.outer)
        ]
        return (min(borders), max(borders)) if borders else None

    def direction(self, strip: Strip) -> int:
        """1 if its traffic runs with `s`, else -1."""
        forwards = (strip.id > 0) == self.keeps_left
        return 1 if forwards != (strip.lane.get("direction") == "reversed") else -1
