"""Traffic lights, stop signs and yield signs: where they stand, and where they hold traffic."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal
from xml.etree.ElementTree import Element

from roadcast.formats.opendrive.document import number
from roadcast.formats.opendrive.roads import DRIVEN, MAX_OFFSET, Road

Kind = Literal["light", "stop", "yield"]
Ranges = tuple[tuple[float, float], ...]
STOP_LINE = "294"
# Codes of OpenDRIVE's own catalogue, and of Germany and the United States.
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("1000001", "1000008", "1000009", "1000010", "1000011", "1000012", "1000020"), "light"),
    **dict.fromkeys(("206", "R1-1"), "stop"),
    **dict.fromkeys(("205", "R1-2"), "yield"),
}
_NEAR = 15.0  # a signal belongs to a stop line or a road's end this near


@dataclass(frozen=True)
class Post:
    kind: Kind
    position: complex


@dataclass(frozen=True)
class Hold:
    """Traffic in one direction of a road waits for a post at this station."""

    post: Post
    station: float
    direction: int
    lanes: Ranges
    """Ranges of lane ids; with none, every lane."""

    def covers(self, lane: int, direction: int) -> bool:
        return direction == self.direction and (not self.lanes or _among(lane, self.lanes))


def _among(lane: int, ranges: Ranges) -> bool:
    return any(min(ids) <= lane <= max(ids) for ids in ranges)


def _validity(signal: Element) -> Ranges:
    return tuple((number(row, "fromLane"), number(row, "toLane")) for row in signal.iterfind("validity"))


def directions(signal: Element, road: Road) -> tuple[int, ...]:
    """Of the traffic that it is for. CARLA's towns state the opposite orientation, so its lanes decide."""
    stated, lanes = {"+": (1,), "-": (-1,)}.get(signal.get("orientation", ""), (1, -1)), _validity(signal)
    named = {
        road.direction(strip)
        for strip in (road.strips.values() if lanes else ())
        if strip.kind in DRIVEN and strip.lane.get("direction") != "both" and _among(strip.id, lanes)
    }
    return tuple(named) if named and named.isdisjoint(stated) else stated


def posts(road: Road) -> dict[Element, Post]:
    found = {}
    for signal in road.element.iterfind("signals/signal"):
        if kind := _KINDS.get(signal.get("type", "")):
            s, t = number(signal, "s", limit=road.reference.end + MAX_OFFSET), number(signal, "t", limit=MAX_OFFSET)
            found[signal] = Post(kind, complex(road.reference.point(s, t)))
    return found


def holds(road: Road, own: dict[Element, Post], by_id: dict[str | None, Post]) -> Iterator[Hold]:
    """Of the road's own signals, and of those that it refers to."""
    referred = {row: by_id.get(row.get("id")) for row in road.element.iterfind("signals/signalReference")}
    painted = road.element.iterfind(f"signals/signal[@type='{STOP_LINE}']")
    stop_lines = [(number(line, "s"), directions(line, road)) for line in painted]
    start, end = road.reference.start, road.reference.end
    for signal, post in {**own, **referred}.items():
        for direction in directions(signal, road):
            s = number(signal, "s")
            entry, leaving = (start, end)[::direction]
            places = [place for place, ways in stop_lines if direction in ways]
            near = sorted((place for place in places if abs(place - s) < _NEAR), key=lambda place: abs(place - s))
            station = near[0] if near else entry if road.junction else leaving if abs(leaving - s) < _NEAR else s
            if post:
                yield Hold(post, min(max(station, start), end), direction, _validity(signal))
