"""A road map as the layers of nuScenes' map expansion."""

import uuid
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import shapely
from jaxtyping import Complex, Float

from roadcast.formats.nuscenes.index import Row
from roadcast.formats.nuscenes.origin import Bounds
from roadcast.formats.nuscenes.schema import token
from roadcast.scene.roadmap import Area, Lane, Line, RoadMap, Signal, union

LAYERS: dict[str, type] = dict.fromkeys(
    ("polygon", "line", "node", "drivable_area", "road_segment", "road_block", "lane", "ped_crossing", "walkway",
     "stop_line", "carpark_area", "road_divider", "lane_divider", "traffic_light", "lane_connector"), list
) | {"arcline_path_3": dict, "connectivity": dict}  # fmt: skip
PATTERNS = {"dashed": "DOUBLE_DASHED", "solid": "SINGLE_SOLID", "double": "DOUBLE_SOLID"}
"""With the colour, a lane divider's `segment_type`."""
_STOPS = {"light": "TRAFFIC_LIGHT", "stop": "STOP_SIGN", "yield": "YIELD"}
_MILLIMETRE, _SIMPLER, _ARC_TOLERANCE = 1e-3, 0.01, 0.05
_SIGNAL_REACH, _LIGHT_HEIGHT = 20.0, 3.8


class Expansion:
    """The part of a map within `region`, moved by `shift`. Tokens follow from `key`."""

    def __init__(self, road: RoadMap, region: Bounds, shift: Float[np.ndarray, "2"], key: str) -> None:
        self._region, self._shift, self._key = shapely.box(*region), shift, key
        self.layers: dict[str, Any] = {name: kind() for name, kind in LAYERS.items()}
        self.drivable = self._cut(union(road.drivable))
        area = self._add("drivable_area", polygon_tokens=[self._polygon(part) for part in self.drivable])
        for part in self._areas(road.walkways):
            self._add("walkway", polygon_token=self._polygon(part))
        for part in self._areas(road.crossings):
            self._add("ped_crossing", polygon_token=self._polygon(part), road_segment_token=None)
        self._centres: list[shapely.Geometry] = []
        self._add_segments(self._add_lanes(road.lanes), area)
        self._add_paint(road.lines, self._add_signals(road.signals))

    def _cut(self, shape: shapely.Geometry) -> list[shapely.Geometry]:
        moved = shapely.transform(shape & self._region, lambda points: points + self._shift)
        return _parts(moved, shapely.get_dimensions(shape))

    def _areas(self, areas: list[Area]) -> list[shapely.Geometry]:
        return [part for area in areas for part in self._cut(area.polygon())]

    def _add(self, layer: str, **fields: Any) -> str:
        name = str(uuid.UUID(token(self._key, layer, len(self.layers[layer]))))
        self.layers[layer].append({"token": name, **fields})
        return name

    def _nodes(self, points: Iterable[Any]) -> list[str]:
        return [self._add("node", x=x, y=y) for x, y in np.round(list(points), 3).tolist()]

    def _line(self, points: Iterable[Any]) -> str:
        return self._add("line", node_tokens=self._nodes(points))

    def _polygon(self, shape: shapely.Geometry) -> str:
        holes = [{"node_tokens": self._nodes(hole.coords[:-1])} for hole in shape.interiors]
        return self._add("polygon", exterior_node_tokens=self._nodes(shape.exterior.coords[:-1]), holes=holes)

    def _add_lanes(self, lanes: list[Lane]) -> list[shapely.Geometry]:
        """Returns the connectors' outlines. A connector joins two lanes and shares its ground with another."""
        pieces = [(lane, part) for lane in lanes for part in self._cut(shapely.LineString(lane.centre))]
        self._centres = [part for _, part in pieces]
        starts = {lane.id: at for at, (lane, part) in enumerate(pieces) if self._is_at(part.coords[0], lane.centre[0])}
        outgoing, incoming = defaultdict(list), defaultdict(list)
        for at, (lane, part) in enumerate(pieces):
            if self._is_at(part.coords[-1], lane.centre[-1]):
                outgoing[at] = [starts[name] for name in lane.successors if name in starts]
                for other in outgoing[at]:
                    incoming[other].append(at)
        cores = shapely.STRtree([part.buffer(lane.width / 4, cap_style="flat") for lane, part in pieces])
        tokens, connectors = [], []
        for at, (lane, part) in enumerate(pieces):
            strip = part.buffer(lane.width / 2, quad_segs=2, cap_style="flat")
            strip = max(_parts(strip, 2) or _parts(part.buffer(lane.width / 2), 2), key=shapely.area)
            met = set(cores.query(cores.geometries[at], "intersects")) - {at, *incoming[at], *outgoing[at]}
            if met and incoming[at] and outgoing[at]:
                connectors.append(strip)
                tokens.append(self._add("lane_connector", polygon_token=self._polygon(strip)))
            else:
                tokens.append(self._add_lane(strip, part, lane.width))
            self.layers["arcline_path_3"][tokens[-1]] = _arcs(_complex(part.segmentize(2)))
        for at, name in enumerate(tokens):
            links = {"incoming": incoming[at], "outgoing": outgoing[at]}
            self.layers["connectivity"][name] = {way: [tokens[other] for other in links[way]] for way in links}
        return connectors

    def _is_at(self, moved: tuple[float, float], point: tuple[float, float]) -> bool:
        return bool(np.abs(moved - self._shift - point).max() < 2 * _MILLIMETRE)

    def _add_lane(self, strip: shapely.Geometry, centre: shapely.Geometry, width: float) -> str:
        points = _complex(centre)
        across = np.exp(1j * np.angle(np.diff(points)[[0, -1], None])) * [0.5j * width, -0.5j * width]
        first, last = (self._line(np.c_[edge.real, edge.imag]) for edge in points[[0, -1], None] + across)
        return self._add(
            "lane",
            polygon_token=self._polygon(strip),
            lane_type="CAR",
            from_edge_line_token=first,
            to_edge_line_token=last,
            left_lane_divider_segments=[],
            right_lane_divider_segments=[],
        )

    def _add_segments(self, connectors: list[shapely.Geometry], area: str) -> None:
        """Junctions and the roads between. They overlap a little, so that their union has no cracks.

        Junctions come last, because the devkit's masks paint a hole over whatever came before.
        """
        drivable = shapely.union_all(self.drivable)
        junctions = shapely.union_all(shapely.convex_hull(shapely.get_parts(shapely.union_all(connectors))))
        for is_junction, shape in ((False, drivable - junctions.buffer(-3 * _SIMPLER)), (True, drivable & junctions)):
            for part in _parts(shape, 2):
                fields = {"is_intersection": is_junction, "drivable_area_token": area}
                self._add("road_segment", polygon_token=self._polygon(part), **fields)

    def _add_signals(self, signals: list[Signal]) -> list[tuple[shapely.Geometry, str, list[str]]]:
        """Returns each one's place, its kind of stop line and, of a light, its token."""
        added = []
        for signal in signals:
            for place in self._cut(shapely.Point(signal.position)):
                lights = []
                if signal.kind == "light":
                    x, y = place.coords[0]
                    fields = {
                        "line_token": self._line([(x, y), (x - np.cos(signal.heading), y - np.sin(signal.heading))]),
                        "pose": {"tx": x, "ty": y, "tz": _LIGHT_HEIGHT, "rx": 0, "ry": 0, "rz": signal.heading + np.pi},
                    }
                    unknown = {"from_road_block_token": "", "items": []}
                    lights = [self._add("traffic_light", traffic_light_type="VERTICAL", **fields, **unknown)]
                added.append((place, _STOPS[signal.kind], lights))
        return added

    def _add_paint(self, lines: list[Line], signals: list[tuple[shapely.Geometry, str, list[str]]]) -> None:
        """The expansion has no layer for the lines along a road's edges."""
        lanes = shapely.STRtree(self._centres)
        for line in lines:
            for part in self._cut(shapely.LineString(line.points)):
                if line.kind == "stop":
                    near = [signal for signal in signals if part.dwithin(signal[0], _SIGNAL_REACH)]
                    _, kind, lights = min(near, key=lambda one: part.distance(one[0]), default=(None, "YIELD", []))
                    for bar in _parts(part.buffer(0.2, cap_style="flat"), 2):
                        links = {"ped_crossing_tokens": [], "traffic_light_tokens": lights, "road_block_token": ""}
                        self._add("stop_line", polygon_token=self._polygon(bar), stop_line_type=kind, **links)
                elif line.kind == "divider" and _parts_traffic(part, lanes):
                    self._add("road_divider", line_token=self._line(part.coords), road_segment_token=None)
                elif line.kind == "divider":
                    nodes, style = self._nodes(part.coords), f"{PATTERNS[line.pattern]}_{line.colour.upper()}"
                    segments = [{"node_token": node, "segment_type": style} for node in nodes]
                    path = self._add("line", node_tokens=nodes)
                    self._add("lane_divider", line_token=path, lane_divider_segments=segments)


def _parts(shape: shapely.Geometry, dimensions: int) -> list[shapely.Geometry]:
    """Its points, lines or polygons, without needless nodes. They stay valid when rounded to the millimetre."""
    parts = shapely.get_parts(shapely.set_precision(shapely.get_parts(shape.simplify(_SIMPLER)), _MILLIMETRE))
    return [part for part in parts if shapely.get_dimensions(part) == dimensions and not part.is_empty]


def _complex(line: shapely.Geometry) -> Complex[np.ndarray, "n"]:
    return shapely.get_coordinates(line) @ [1, 1j]


def _course(line: shapely.Geometry, near: shapely.Geometry) -> complex:
    """The line's direction where it passes a point."""
    stations = np.clip(line.project(near) + np.array([-0.5, 0.5]), 0, line.length)
    return complex(np.diff(_complex(line.interpolate(stations)))[0])


def _parts_traffic(line: shapely.Geometry, lanes: shapely.STRtree) -> bool:
    """Whether the lanes on its two sides run opposite ways."""
    middle = line.interpolate(0.5, normalized=True)
    sides = _complex(middle) + 1.5 * np.exp(1j * np.angle(_course(line, middle))) * np.array([1j, -1j])
    _, found = lanes.query_nearest(shapely.points(sides.real, sides.imag), max_distance=3, all_matches=False)
    courses = [_course(lane, middle) for lane in lanes.geometries[found]]
    return len(courses) == 2 and (courses[0] * courses[1].conjugate()).real < 0


def _arcs(points: Complex[np.ndarray, "n"]) -> list[Row]:
    """Circular arcs and straight lines through a path, which is halved until each piece fits."""
    middle = len(points) // 2
    start, end = points[0], points[-1]
    chord = abs(end - start)
    half_turn = float(np.angle((end - points[middle]) * np.conj(points[middle] - start))) if len(points) > 2 else 0.0
    half_turn *= abs(half_turn) * chord / 4 > _ARC_TOLERANCE / 5  # the arc's height over its chord
    heading, curvature = float(np.angle(end - start)) - half_turn, 2 * np.sin(half_turn) / max(chord, _MILLIMETRE)
    local = (np.r_[points, (points[1:] + points[:-1]) / 2] - start) * np.exp(-1j * heading)
    error = np.abs(local.imag - curvature * np.abs(local) ** 2 / 2).max()
    if len(points) > 2 and (error > _ARC_TOLERANCE or abs(half_turn) > 1):
        return _arcs(points[: middle + 1]) + _arcs(points[middle:])
    length = round(float(chord / np.sinc(half_turn / np.pi)), 4)
    return [
        {
            "start_pose": np.round([start.real, start.imag, heading], 6).tolist(),
            "end_pose": np.round([end.real, end.imag, heading + 2 * half_turn], 6).tolist(),
            "shape": "RSR" if half_turn < 0 else "LSL",
            "radius": round(float(1 / abs(curvature)), 4) if half_turn else 1000.0,
            "segment_length": [length, 0.0, 0.0] if half_turn else [0.0, length, 0.0],
        }
    ]
