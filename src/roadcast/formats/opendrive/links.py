"""Strips as runs in the direction of travel, joined as the file's links say."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from roadcast.errors import InputError
from roadcast.formats.opendrive.document import in_order, number
from roadcast.formats.opendrive.graph import Run
from roadcast.formats.opendrive.reference import Values
from roadcast.formats.opendrive.roads import DRIVEN, Road, Strip
from roadcast.formats.opendrive.signals import Hold

_UNITS = {"m/s": 1.0, "km/h": 1 / 3.6, "mph": 0.44704}
_LINKS = {"predecessor": 0, "successor": -1}
_NARROW = 2.0  # no car fits in less
_USUAL = 2.5
_End = tuple[Strip | None, int]
"""A strip, and 0 for its least `s` or -1 for its greatest."""


class Linker:
    def __init__(self) -> None:
        self.runs: list[Run] = []
        self._entering: dict[_End, list[Run]] = defaultdict(list)
        self._leaving: dict[_End, list[Run]] = defaultdict(list)
        self._tapers: list[tuple[_End, _End]] = []

    def add(self, road: Road, holds: list[Hold]) -> None:
        one_way = {strip.section for strip in road.strips.values() if strip.kind in DRIVEN}
        for strip in road.strips.values():
            widths = strip.widths
            tapers = widths[[0, -1]].min() < _NARROW and np.ptp(widths) > 0.05
            # Between other lanes, a two-way lane is only for turning.
            two_way = strip.kind == "bidirectional" and strip.section not in one_way
            if not (strip.kind in DRIVEN or two_way) or (widths.max() < _NARROW and not tapers):
                continue
            centre = strip.middle
            if tapers and (parent := _parent(road, strip)):
                centre = parent.middle + (centre - parent.middle) * widths / max(widths.max(), _USUAL)
                self._tapers += [((strip, end), (parent, end)) for end in (0, -1) if widths[end] < _NARROW]
            both = two_way or strip.lane.get("direction") == "both"
            for direction in (1, -1) if both else (road.direction(strip),):
                self._add_runs(
                    road, strip, centre, direction, [hold for hold in holds if hold.covers(strip.id, direction)]
                )

    def _add_runs(self, road: Road, strip: Strip, centre: Values, direction: int, holds: list[Hold]) -> None:
        """A strip is cut where traffic is held, and where its speed limit changes."""
        start, end = strip.stations[[0, -1]]
        own = in_order(strip.lane.iterfind("speed"), "sOffset", start)
        limits = [*((s, kind.find("speed")) for s, kind in road.types if not own or s < own[0][0]), *own]
        cuts = {s for s in [*(s for s, _ in limits), *(hold.station for hold in holds)] if start < s < end}
        runs = []
        for first, last in list(itertools.pairwise([start, *sorted(cuts), end]))[::direction]:
            stations = strip.between(first, last)
            speeds = [speed for s, speed in limits if s <= (first + last) / 2]
            entry, leaving = (first, last)[::direction]
            run = Run(
                road.id,
                strip.id,
                road.reference.point(stations, np.interp(stations, strip.stations, centre))[::direction],
                np.interp(stations, strip.stations, strip.widths)[::direction],
                _speed(speeds[-1]) if speeds else None,
                {hold.post for hold in holds if hold.station == leaving},
                {hold.post for hold in holds if hold.station == entry},
            )
            runs.append(run)
        for before, after in itertools.pairwise(runs):
            before.join(after)
        entry, leaving = (0, -1)[::direction]
        self._entering[strip, entry].append(runs[0])
        self._leaving[strip, leaving].append(runs[-1])
        self.runs += runs

    def link(self, roads: dict[str, Road], junctions: list[Element]) -> None:
        contacts = [contact for road in roads.values() for contact in _lane_contacts(road, roads)]
        contacts += [contact for junction in junctions for contact in _junction_contacts(junction, roads)]
        for contact in contacts:
            for source, target in (contact, contact[::-1]):
                for before, after in itertools.product(self._leaving[source], self._entering[target]):
                    before.join(after)
        for taper, parent in self._tapers:  # a lane that opens or closes branches from, or merges into, its neighbour
            for run, other in itertools.product(self._leaving[taper], self._leaving[parent]):
                for after in [] if run.successors else other.successors:
                    run.join(after)
            for run, other in itertools.product(self._entering[taper], self._entering[parent]):
                for before in [] if run.predecessors else other.predecessors:
                    before.join(run)


def _parent(road: Road, strip: Strip) -> Strip | None:
    """The full lane beside one that tapers."""
    neighbours = road.beside(strip, -1), road.beside(strip, 1)
    return next(
        (other for other in neighbours if other and other.kind in DRIVEN and other.widths.min() > _NARROW), None
    )


def _speed(record: Element | None) -> float | None:
    if record is None or record.get("max") in ("no limit", "undefined"):
        return None
    if (unit := record.get("unit", "m/s")) not in _UNITS:
        raise InputError(f"the speed unit {unit[:40]!r} is none of {', '.join(_UNITS)}")
    speed = round(number(record, "max") * _UNITS[unit], 3)
    return speed if 0 < speed <= 100 else None


def _outermost(road: Road | None, lane: int, end: int) -> _End:
    """A lane at one end of a road."""
    sections = road.sections[int(np.sign(lane))] if road else []
    return road.strips.get((sections[end], lane)) if road and sections else None, end


def _contact_point(element: Element) -> int:
    return -1 if element.get("contactPoint") == "end" else 0


def _lane_contacts(road: Road, roads: dict[str, Road]) -> Iterator[tuple[_End, _End]]:
    for strip, (tag, end) in itertools.product(road.strips.values(), _LINKS.items()):
        sections = road.sections[int(np.sign(strip.id))]
        for link in strip.lane.iterfind(f"link/{tag}"):
            lane = int(number(link, "id"))
            if strip.section != sections[end]:
                section = sections[sections.index(strip.section) + (1 if end else -1)]
                yield (strip, end), (road.strips.get((section, lane)), -1 - end)
            elif (other := road.element.find(f"link/{tag}")) is not None and other.get("elementType") != "junction":
                yield (strip, end), _outermost(roads.get(other.get("elementId", "")), lane, _contact_point(other))


def _junction_contacts(junction: Element, roads: dict[str, Road]) -> Iterator[tuple[_End, _End]]:
    for connection in junction.iterfind("connection"):
        incoming = roads.get(connection.get("incomingRoad", ""))
        onward = roads.get(connection.get("connectingRoad") or connection.get("linkedRoad", ""))
        if incoming and onward:
            contact = _contact_point(connection)
            place = onward.reference.point([onward.reference.start, onward.reference.end], 0)[contact]
            ends = incoming.reference.point([incoming.reference.start, incoming.reference.end], 0)
            named = [
                end
                for tag, end in _LINKS.items()
                for link in incoming.element.iterfind(f"link/{tag}[@elementType='junction']")
                if link.get("elementId") == junction.get("id")
            ]
            end = min(named or (0, -1), key=lambda end: abs(ends[end] - place))
            for link in connection.iterfind("laneLink"):
                source, target = int(number(link, "from")), int(number(link, "to"))
                yield _outermost(incoming, source, end), _outermost(onward, target, contact)
