"""A `log_map_archive_*.json` as a `RoadMap`, in the city's frame."""

from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import shapely
from pydantic import BaseModel, Field

from roadcast.errors import InputError
from roadcast.formats.fields import ByKey
from roadcast.formats.files import PathLike, read_json, validating
from roadcast.scene.items import Items
from roadcast.scene.roadmap import Area, Coordinate, Lane, Line, RoadMap, areas_of, points_of, union

MAX_MEGABYTES = 64
MAX_EXTENT = 20_000.0
_SEAM = 0.05  # neighbouring areas are joined across gaps of twice this


class _Point(BaseModel):
    x: Coordinate
    y: Coordinate


_Path = Annotated[Items[_Point], Field(min_length=2)]


class _Area(BaseModel):
    area_boundary: Annotated[Items[_Point], Field(min_length=3)]


class _Crossing(BaseModel):
    edge1: _Path
    edge2: _Path


class _Segment(BaseModel):
    id: int
    lane_type: Literal["VEHICLE", "BUS", "BIKE"]
    successors: Items[int]
    left_lane_boundary: _Path
    right_lane_boundary: _Path
    left_lane_mark_type: str
    right_lane_mark_type: str
    left_neighbor_id: int | None = None
    right_neighbor_id: int | None = None


class _Archive(BaseModel):
    drivable_areas: ByKey[_Area]
    lane_segments: ByKey[_Segment]
    pedestrian_crossings: ByKey[_Crossing] = Field(default_factory=dict)


def read_argoverse2_map(json_file: PathLike) -> RoadMap:
    """Drivable area, crossings, paint, and the lanes of cars and buses. Heights are dropped."""
    archive: _Archive = read_json(Path(json_file), _Archive, MAX_MEGABYTES)
    outlines = [_xy(area.area_boundary) for area in archive.drivable_areas.values()]
    crossings = [_xy(row.edge1 + row.edge2[::-1]) for row in archive.pedestrian_crossings.values()]
    segments = list(archive.lane_segments.values())
    if not outlines:
        raise InputError(f"{json_file}: has no drivable area")
    sides = [_xy(row.left_lane_boundary + row.right_lane_boundary) for row in segments]
    if np.ptp(np.vstack(outlines + crossings + sides), axis=0).max() > MAX_EXTENT:
        raise InputError(f"{json_file}: spans more than the limit of {MAX_EXTENT / 1000:g} km")
    driven = {row.id: row for row in segments if row.lane_type != "BIKE"}
    with validating(json_file):
        drivable = union(Area(outline=outline) for outline in outlines)
        return RoadMap(
            drivable=areas_of(drivable.buffer(_SEAM, join_style="mitre").buffer(-_SEAM, join_style="mitre")),
            crossings=[area for outline in crossings for area in areas_of(shapely.MultiPoint(outline).convex_hull)],
            lines=_paint(segments),
            lanes=[_lane(row, driven) for row in driven.values()],
        )


def _xy(points: list[_Point]) -> list[tuple[float, float]]:
    return [(point.x, point.y) for point in points]


def _lane(row: _Segment, driven: dict[int, _Segment]) -> Lane:
    sides = [shapely.LineString(_xy(side)) for side in (row.left_lane_boundary, row.right_lane_boundary)]
    shares = np.linspace(0, 1, min(int(sides[0].length) + 3, 500))
    left, right = (shapely.get_coordinates(side.interpolate(shares, normalized=True)) for side in sides)
    middle = (left + right) / 2
    width = np.median(sum(shapely.distance(shapely.points(middle), side) for side in sides))
    return Lane(
        id=str(row.id),
        centre=points_of(shapely.LineString(middle).simplify(0.02)),
        width=max(round(float(width), 2), 0.01),
        successors=[str(other) for other in row.successors if other in driven],
    )


def _paint(segments: list[_Segment]) -> list[Line]:
    """Neighbours list the line between them twice, and in pieces; here it is whole and once."""
    strokes: dict[tuple[Any, Any, Any], list[shapely.Geometry]] = defaultdict(list)
    for row in segments:
        for path, mark, neighbour in (
            (row.left_lane_boundary, row.left_lane_mark_type, row.left_neighbor_id),
            (row.right_lane_boundary, row.right_lane_mark_type, row.right_neighbor_id),
        ):
            if "SOLID" in mark or "DASH" in mark:
                pattern = "dashed" if "SOLID" not in mark else "solid" if mark.count("_") == 1 else "double"
                kind = "edge" if pattern == "solid" and neighbour is None else "divider"
                strokes[kind, pattern, "yellow" if "YELLOW" in mark else "white"].append(shapely.LineString(_xy(path)))
    return [
        Line(points=points_of(part), kind=kind, pattern=pattern, colour=colour)
        for (kind, pattern, colour), paths in strokes.items()
        for part in shapely.get_parts(shapely.line_merge(shapely.union_all(paths)))
        if part.length > 0
    ]
