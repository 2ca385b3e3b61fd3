"""The vector map of a scene, in the world frame."""

from collections.abc import Iterable
from typing import Annotated, Literal

import numpy as np
import shapely
from jaxtyping import Float
from pydantic import Field, PositiveFloat

from roadcast.geometry.camera import Record

Coordinate = Annotated[float, Field(ge=-1e8, le=1e8)]
Point = tuple[Coordinate, Coordinate]
Polyline = Annotated[list[Point], Field(min_length=2)]
Ring = Annotated[list[Point], Field(min_length=3)]


class Area(Record):
    outline: Ring
    holes: list[Ring] = Field(default_factory=list)

    def polygon(self) -> shapely.Geometry:
        return shapely.make_valid(shapely.Polygon(self.outline, self.holes), method="structure", keep_collapsed=False)


class Line(Record):
    """Paint on the road."""

    points: Polyline
    kind: Literal["divider", "edge", "stop"] = "divider"
    pattern: Literal["solid", "dashed", "double"] = "dashed"
    colour: Literal["white", "yellow"] = "white"


class Lane(Record):
    id: str
    centre: Polyline
    """In the direction of travel."""
    width: PositiveFloat = 3.5
    successors: list[str] = Field(default_factory=list)


class RoadMap(Record):
    drivable: list[Area] = Field(default_factory=list)
    walkways: list[Area] = Field(default_factory=list)
    crossings: list[Area] = Field(default_factory=list)
    lines: list[Line] = Field(default_factory=list)
    lanes: list[Lane] = Field(default_factory=list)


def union(areas: Iterable[Area]) -> shapely.Geometry:
    return shapely.union_all([area.polygon() for area in areas])


def points_of(geometry: shapely.Geometry) -> list[tuple[float, float]]:
    """Its coordinates, to the millimetre."""
    return [(x, y) for x, y in shapely.get_coordinates(geometry).round(3).tolist()]


def areas_of(geometry: shapely.Geometry) -> list[Area]:
    return [
        Area(outline=points_of(part.exterior), holes=[points_of(hole) for hole in part.interiors])
        for part in shapely.get_parts(geometry)
        if isinstance(part, shapely.Polygon) and part.area > 0
    ]


def segments_of(lines: shapely.Geometry | list[shapely.Geometry], longest: float) -> Float[np.ndarray, "n 2 2"]:
    """The straight pieces of lines, none longer than `longest`."""
    points, owner = shapely.get_coordinates(shapely.segmentize(shapely.get_parts(lines), longest), return_index=True)
    pieces = np.stack([points[:-1], points[1:]], axis=1)
    return pieces[(owner[:-1] == owner[1:]) & (points[:-1] != points[1:]).any(axis=1)]


def outlines_of(geometry: shapely.Geometry) -> list[shapely.Geometry]:
    return list(shapely.get_rings(shapely.get_parts(geometry)))
