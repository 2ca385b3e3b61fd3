"""An OpenDRIVE file as a `RoadMap`. Elevation is ignored."""

import logging
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
import shapely

from roadcast.errors import InputError
from roadcast.formats.files import PathLike, about, validating
from roadcast.formats.opendrive import graph, marks, signals
from roadcast.formats.opendrive.document import load, number
from roadcast.formats.opendrive.links import Linker
from roadcast.formats.opendrive.roads import Road
from roadcast.formats.opendrive.surfaces import surfaces
from roadcast.scene.roadmap import Lane, RoadMap, Setting, Signal, points_of, union

MAX_KILOMETRES = 500
MAX_LANE_KILOMETRES = 3000
MAX_LANES = 50_000
MAX_GEOMETRIES = 50_000
MAX_IN_ROAD = 2000
_SETBACK = 0.5
_log = logging.getLogger(__name__)


def read_opendrive(path: PathLike) -> RoadMap:
    """The drivable area, pavements, paint, crossings, lane graph and signals. Lights have no states."""
    root = load(Path(path))
    with about(path), validating(""):
        _check_size(root)
        return _road_map(root)


def _check_size(root: Element) -> None:
    if root.find("include") is not None:
        raise InputError("<include> is not followed; export the network as one file")
    if len(root.findall("road/lanes/laneSection")) + len(root.findall("road/lanes/laneSection/*/lane")) > MAX_LANES:
        raise InputError(f"has more than the limit of {MAX_LANES:,} lanes and lane sections")
    if len(root.findall("road/planView/geometry")) > MAX_GEOMETRIES:
        raise InputError(f"has more than the limit of {MAX_GEOMETRIES:,} geometries")
    total = lanes = 0.0
    for road in root.iterfind("road"):
        with about(f"road {road.get('id')}"):
            length = sum(abs(number(piece, "length")) + 1 for piece in road.iterfind("planView/geometry")) / 1000
            if max(len(road.findall(path)) for path in ("lanes/laneSection", ".//lane", "signals/*")) > MAX_IN_ROAD:
                raise InputError(f"has more than the limit of {MAX_IN_ROAD:,} lanes, lane sections or signals")
        total += length
        lanes += length * max((len(part.findall("*/lane")) for part in road.iterfind("lanes/laneSection")), default=0)
    if total > MAX_KILOMETRES or lanes > MAX_LANE_KILOMETRES:
        raise InputError(f"exceeds the limit of {MAX_KILOMETRES} km of road or {MAX_LANE_KILOMETRES} km of lanes")


def _road_map(root: Element) -> RoadMap:
    by_id: dict[str, Road] = {}
    posts, crossings = {}, []
    for element in root.iterfind("road"):
        with about(f"road {element.get('id')}"):
            road = Road(element)
            if by_id.setdefault(road.id, road) is not road:
                raise InputError("another road has the same id")
            posts[road] = signals.posts(road)
            crossings += marks.crosswalks(road)
    roads = list(by_id.values())
    named = {element.get("id"): post for own in posts.values() for element, post in own.items()}
    linker = Linker()
    for road in roads:
        with about(f"road {road.id}"):
            linker.add(road, list(signals.holds(road, posts[road], named)))
    linker.link(by_id, root.findall("junction"))
    if dropped := graph.drop_far_links(linker.runs):
        _log.warning("%d lane links join ends over %g m apart and were left out.", dropped, graph.MAX_GAP)
    lanes, held = graph.as_lanes(graph.tidy(linker.runs))
    if not lanes:
        raise InputError("has no lane to drive in")
    if any(number(row, name, 0.0) for row in root.iterfind("road/elevationProfile/elevation") for name in "bcd"):
        _log.info("The road's elevation is ignored: it is flat, and a bridge lies on the road below it.")
    drivable, walkways = surfaces(roads)
    road_area = union(drivable).buffer(_SETBACK) if held else shapely.Polygon()
    found = [_signal(post, own, road_area) for post, own in held.items()]
    return RoadMap(
        drivable=drivable,
        walkways=walkways,
        crossings=crossings,
        lines=marks.painted_lines(roads),
        lanes=lanes,
        signals=sorted(found, key=lambda signal: (signal.position, signal.kind)),
        keep="left" if sum(road.reference.end * (road.keeps_left - 0.5) for road in roads) > 0 else "right",
        setting=_setting(roads, bool(walkways)),
    )


def _signal(post: signals.Post, lanes: list[Lane], road_area: shapely.Geometry) -> Signal:
    """One that hangs over the road is moved to the roadside."""
    place = shapely.Point(post.position.real, post.position.imag)
    position = points_of(shapely.shortest_line(place, road_area.boundary) if road_area.contains(place) else place)[-1]
    nearest = min(lanes, key=lambda lane: place.distance(shapely.Point(lane.centre[-1])))
    heading = np.angle(complex(*nearest.centre[-1]) - complex(*nearest.centre[-2]))
    return Signal(kind=post.kind, position=position, heading=float(heading), lanes=[lane.id for lane in lanes])


def _setting(roads: list[Road], has_pavements: bool) -> Setting:
    """That of most of the roads that state a type; if none does, a town has pavements."""
    urban = 0.0
    for road in roads:
        ends = [*(start for start, _ in road.types[1:]), road.reference.end]
        for (start, record), end in zip(road.types, ends, strict=False):
            kind = record.get("type", "")
            urban += (end - start) * (kind.startswith(("town", "lowSpeed")) - (kind in ("rural", "motorway")))
    return "town" if urban > 0 or (urban == 0 and has_pavements) else "country"
