"""The vector map of a scene, in the world frame."""

from collections.abc import Iterable
from typing import Annotated, Literal

import numpy as np
import shapely
from jaxtyping import Float
from pydantic import Field

from roadcast.geometry.camera import Record
from roadcast.scene.items import Items

Coordinate = Annotated[float, Field(ge=-1e8, le=1e8)]
Point = tuple[Coordinate, Coordinate]
Polyline = Annotated[Items[Point], Field(min_length=2)]
Ring = Annotated[Items[Point], Field(min_length=3)]
Aspect = Literal["red", "amber", "green"]
Side = Literal["left", "right"]
Setting = Literal["town", "country"]


class Area(Record):
    outline: Ring
    holes: Items[Ring] = Field(default_factory=list)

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
    width: Annotated[float, Field(gt=0, le=1000)] = 3.5
    successors: Items[str] = Field(default_factory=list)
    speed_limit: Annotated[float, Field(gt=0, le=100)] | None = None
    """In m/s."""


class Signal(Record):
    """A traffic light or a sign, on a post."""

    kind: Literal["light", "stop", "yield"]
    position: Point
    heading: float
    """The direction of the traffic that it faces."""
    lanes: Items[str] = Field(default_factory=list)
    """It holds traffic at the ends of these."""
    states: Items[tuple[float, Aspect]] = Field(default_factory=list)
    """From which time on a light shows what. The first also holds earlier; with none, the light is dark."""

    def aspect(self, time: float) -> Aspect | None:
        shown = [state for state in self.states if state[0] <= time]
        return (max(shown) if shown else min(self.states))[1] if self.states else None


class RoadMap(Record):
    drivable: Items[Area] = Field(default_factory=list)
    walkways: Items[Area] = Field(default_factory=list)
    crossings: Items[Area] = Field(default_factory=list)
    lines: Items[Line] = Field(default_factory=list)
    lanes: Items[Lane] = Field(default_factory=list)
    signals: Items[Signal] = Field(default_factory=list)
    keep: Side = "right"
    """The side of the road that traffic drives on."""
    setting: Setting = "town"
    """What the roadside is furnished as."""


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
