"""The `<OpenDRIVE>` element of a map."""

import re
from collections import defaultdict
from xml.etree.ElementTree import Element

import numpy as np
import shapely
from scenariogeneration import xodr

from roadcast.errors import InputError
from roadcast.formats.opendrive.export.bundles import Bundle, bundle
from roadcast.formats.opendrive.export.furniture import Furniture
from roadcast.formats.opendrive.export.junctions import LaneEnd, Link, connect
from roadcast.formats.opendrive.export.sections import Paint, add_verges, cross_section
from roadcast.formats.opendrive.reader import MAX_KILOMETRES
from roadcast.scene.roadmap import RoadMap

_SHORTEST = 0.02
_TAGS, _CONTACTS = ("predecessor", "successor"), (xodr.ContactPoint.start, xodr.ContactPoint.end)


def plain_name(text: str) -> str:
    """Without what XML forbids or OpenSCENARIO gives a meaning, such as the $ of a parameter."""
    return re.sub(r"[^\w./+-]", "_", text)


def opendrive_of(road_map: RoadMap, name: str) -> Element | None:
    """None if the map has no lanes. Each road is named after its lanes, from right to left."""
    spans = {lane.id: (lane, np.ptp(lane.centre, axis=0).max()) for lane in road_map.lanes}
    if not (lanes := [lane for lane, span in spans.values() if span > _SHORTEST]):
        return None
    if sum(shapely.LineString(lane.centre).length for lane in lanes) > MAX_KILOMETRES * 1e3:
        raise InputError(f"the map has more than the limit of {MAX_KILOMETRES} km of lanes")
    topology = connect(bundle(lanes, road_map.keep))
    add_verges(topology.roads, road_map)
    writer, paint = _Writer(name, topology.connectors), Paint(road_map)
    for road in topology.roads:
        writer.add_road(road, paint, "town" if road_map.setting == "town" else "rural")
    for link in topology.plain:
        writer.link(*link)
        writer.link(*link[::-1])
    for number, links in enumerate(topology.junctions, len(topology.roads) + 1):
        writer.add_junction(number, links)
    Furniture(writer.roads, topology.connectors).add(road_map)
    root = writer.document.get_element()
    del root[0].attrib["date"]  # so that the same map gives the same file
    for signal in root.iterfind("road/signals/signal[@country='OPENDRIVE']"):
        signal.set("country", "OpenDRIVE")  # scenariogeneration capitalises it, which the schema refuses
    return root


class _Writer:
    def __init__(self, name: str, connectors: set[Bundle]) -> None:
        self.document, self.connectors = xodr.OpenDrive(name, revMinor="7"), connectors
        self.roads: dict[Bundle, xodr.Road] = {}
        self.lanes: dict[Bundle, dict[int, xodr.Lane]] = {}

    def add_road(self, road: Bundle, paint: Paint, kind: str) -> None:
        plan = xodr.PlanView()
        for start, heading, length, curvature in road.axis.pieces:
            shape = xodr.Arc(curvature, length) if curvature else xodr.Line(length)
            plan.add_fixed_geometry(shape, start.real, start.imag, heading)
        lanes, self.lanes[road] = cross_section(road, paint)
        name, rule = (
            " ".join(plain_name(lane.id) for lane, *_ in road.lanes()),
            "RHT" if road.keep == "right" else "LHT",
        )
        written = self.roads[road] = xodr.Road(len(self.roads) + 1, plan, lanes, name=name, rule=rule)
        written.add_type(xodr.RoadType[kind], speed=road.first.speed_limit)
        self.document.add_road(written)

    def _attach(self, own: LaneEnd, *target: object) -> None:
        road = self.roads[own.road]
        if getattr(road, _TAGS[own.at_end]) is None:
            (road.add_successor if own.at_end else road.add_predecessor)(*target)

    def link(self, own: LaneEnd, other: LaneEnd) -> None:
        self._attach(own, xodr.ElementType.road, self.roads[other.road].id, _CONTACTS[other.at_end])
        self.lanes[own.road][own.lane].add_link(_TAGS[own.at_end], other.lane)

    def add_junction(self, number: int, links: list[Link]) -> None:
        is_direct = not any(end.road in self.connectors for end in links[0])
        lane_links = defaultdict(list)
        for before, after in links:
            for own, other in ((before, after), (after, before)):
                if own.road in self.connectors:
                    self.roads[own.road].road_type = number  # scenariogeneration's name for its junction
                    self.link(own, other)
                else:
                    self._attach(own, xodr.ElementType.junction, number)
            if before.road not in self.connectors:
                lane_links[before[:2], after[:2]].append((before.lane, after.lane))
        junction = xodr.Junction(f"junction {number}", number, "direct" if is_direct else "default")
        for ((incoming, _), (onward, at_end)), pairs in lane_links.items():
            connection = xodr.Connection(self.roads[incoming].id, self.roads[onward].id, _CONTACTS[at_end])
            for pair in pairs:
                connection.add_lanelink(*pair)
            junction.add_connection(connection)
        self.document.add_junction(junction)
