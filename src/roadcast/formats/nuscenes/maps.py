"""The nuScenes map expansion, cut to the surroundings of one drive."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, NotRequired

import numpy as np
import shapely
from jaxtyping import Float
from pydantic import Field
from typing_extensions import TypedDict

from roadcast.errors import InputError
from roadcast.formats.fields import ByKey, Triple
from roadcast.formats.files import read_json, validating
from roadcast.formats.nuscenes.expansion import PATTERNS
from roadcast.scene.items import Items
from roadcast.scene.roadmap import Coordinate, Lane, Line, RoadMap, areas_of, points_of

_TURNS = {"L": 1, "S": 0, "R": -1}
_STYLES = {
    f"{name}_{colour.upper()}": {"pattern": pattern, "colour": colour}
    for pattern, name in PATTERNS.items()
    for colour in ("white", "yellow")
}


class _Node(TypedDict):
    token: str
    x: Coordinate
    y: Coordinate


class _Path(TypedDict):
    node_tokens: Items[str]


class _Line(_Path):
    token: str


class _Polygon(TypedDict):
    token: str
    exterior_node_tokens: Items[str]
    holes: Items[_Path]


class _Area(TypedDict):
    polygon_token: str | None


class _Drivable(TypedDict):
    polygon_tokens: Items[str | None]


class _Segment(TypedDict):
    segment_type: str | None


class _Divider(TypedDict):
    line_token: str
    lane_divider_segments: NotRequired[Items[_Segment]]


class _Arc(TypedDict):
    start_pose: Triple
    end_pose: Triple
    shape: Annotated[str, Field(pattern="^[LSR]{3}$")]
    radius: Annotated[float, Field(ge=1e-6, allow_inf_nan=False)]
    segment_length: Annotated[list[Annotated[float, Field(gt=-1, le=1e4)]], Field(min_length=3, max_length=3)]


class _Links(TypedDict):
    outgoing: NotRequired[Items[str]]


class _Layers(TypedDict):
    node: Items[_Node]
    line: Items[_Line]
    polygon: Items[_Polygon]
    drivable_area: Items[_Drivable]
    carpark_area: Items[_Area]
    walkway: Items[_Area]
    ped_crossing: Items[_Area]
    lane_divider: Items[_Divider]
    road_divider: Items[_Divider]
    arcline_path_3: NotRequired[ByKey[Items[_Arc]]]
    connectivity: NotRequired[ByKey[_Links]]


def read_map(path: Path, region: shapely.Geometry, shift: tuple[float, float], yellow_centre_lines: bool) -> RoadMap:
    """`shift` is taken off the file's coordinates before `region` applies."""
    layers = read_json(path, _Layers, 512)
    try:
        with validating(path):
            return _road(layers, region, shift, yellow_centre_lines)
    except KeyError as error:
        raise InputError(f"{path}: names the token {error}, which has no row") from error


def _road(layers: Any, region: shapely.Geometry, shift: tuple[float, float], yellow_centre_lines: bool) -> RoadMap:
    shapely.prepare(region)
    nodes = {node["token"]: (node["x"] - shift[0], node["y"] - shift[1]) for node in layers["node"]}
    polygons = {row["token"]: row for row in layers["polygon"]}
    lines = {row["token"]: [nodes[token] for token in row["node_tokens"]] for row in layers["line"]}

    def shapes(tokens: list[str]) -> list[shapely.Geometry]:
        found = []
        for row in map(polygons.__getitem__, filter(None, tokens)):
            rings = [row["exterior_node_tokens"], *(hole["node_tokens"] for hole in row["holes"])]
            outline, *holes = ([nodes[token] for token in ring] for ring in rings)
            if len(outline) > 2:
                polygon = shapely.Polygon(outline, [hole for hole in holes if len(hole) > 2])
                if region.intersects(polygon.envelope):
                    found.append(shapely.make_valid(polygon, method="structure", keep_collapsed=False) & region)
        return found

    def layer(name: str) -> list[shapely.Geometry]:
        return shapes([row["polygon_token"] for row in layers[name]])

    def paint(name: str, **style: Any) -> list[Line]:
        return [
            Line(points=points_of(path), **(style or _style(row)))
            for row in layers[name]
            if len(points := lines[row["line_token"]]) > 1 and region.intersects(path := shapely.LineString(points))
        ]

    drivable = shapes([token for row in layers["drivable_area"] for token in row["polygon_tokens"]])
    return RoadMap(
        drivable=areas_of(shapely.union_all(drivable + layer("carpark_area"))),
        walkways=[area for shape in layer("walkway") for area in areas_of(shape)],
        crossings=[area for shape in layer("ped_crossing") for area in areas_of(shape)],
        lines=paint("lane_divider")
        + paint(
            "road_divider",
            **({"pattern": "double", "colour": "yellow"} if yellow_centre_lines else {"pattern": "solid"}),
        ),
        lanes=_lanes(layers, region, np.array(shift)),
    )


def _style(divider: dict[str, Any]) -> dict[str, Any]:
    """How most of a lane divider is painted, where the map says."""
    kinds = Counter(segment["segment_type"] for segment in divider.get("lane_divider_segments", ()))
    return next((_STYLES[kind] for kind, _ in kinds.most_common() if kind in _STYLES), {})


def _lanes(layers: dict[str, Any], region: shapely.Geometry, shift: Float[np.ndarray, "2"]) -> list[Lane]:
    centres = {
        token: shapely.LineString(np.vstack([_arc_points(arc) for arc in arcs]) - shift).simplify(0.03)
        for token, arcs in layers.get("arcline_path_3", {}).items()
        if any(
            shapely.contains_xy(region, *(arc[end][:2] - shift)) for arc in arcs for end in ("start_pose", "end_pose")
        )
    }
    links = layers.get("connectivity", {})
    return [
        Lane(
            id=token,
            centre=points_of(centre),
            successors=[other for other in links.get(token, {}).get("outgoing", []) if other in centres],
        )
        for token, centre in centres.items()
    ]


def _arc_points(arc: dict[str, Any]) -> Float[np.ndarray, "n 2"]:
    """A Dubins path: three pieces that each turn left, turn right or run straight."""
    x, y, heading = arc["start_pose"]
    points = [np.array([complex(x, y)])]
    for letter, length in zip(arc["shape"], arc["segment_length"], strict=True):
        along = np.linspace(0, length, int(length) + 2)[1:]
        turned = along * _TURNS[letter] / arc["radius"]
        points.append(points[-1][-1] + along * np.sinc(turned / (2 * np.pi)) * np.exp(1j * (heading + turned / 2)))
        heading += turned[-1]
    joined = np.concatenate(points)
    return np.column_stack([joined.real, joined.imag])
