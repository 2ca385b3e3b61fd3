"""A map's lanes stand alone. Those that run side by side from end to end are bundled into one road."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

from roadcast.formats.opendrive.export.axis import Axis, as_points
from roadcast.formats.opendrive.reference import Values
from roadcast.geometry.curves import to_xy
from roadcast.scene.roadmap import Lane, Side

_STEP = 1.0
_ABEAM = 0.25  # metres by which the ends of a road's lanes may be staggered
_STRETCH = 0.2  # the share by which a lane's width may change, to share a border and keep its centre


class Band(NamedTuple):
    """What lies between two borders."""

    kind: str
    lane: Lane | None = None
    direction: int = 0
    """1 if its traffic runs with `s`, and -1 against."""


class Bundle:
    """A road to be. Its bands and borders are in order from right to left."""

    def __init__(self, lane: Lane, keep: Side) -> None:
        self.first, self.keep, self.axis = lane, keep, Axis(lane.centre)
        self.stations = np.linspace(0, self.axis.length, int(self.axis.length / _STEP) + 3)
        self.bands = [Band("driving", lane, 1)]
        self.borders = [np.full_like(self.stations, side * lane.width / 2) for side in (-1, 1)]

    def border(self, side: int) -> Values:
        """The outermost on the left, 1, or on the right, -1."""
        return self.borders[-(side > 0)]

    def add(self, side: int, band: Band, border: Values) -> None:
        self.bands.insert(len(self.bands) * (side > 0), band)
        self.borders.insert(len(self.borders) * (side > 0), border)

    @property
    def centre(self) -> int:
        """The border that is lane 0."""
        forward = [index for index, band in enumerate(self.bands) if band.direction > 0]
        return forward[-1] + 1 if self.keep == "right" else forward[0]

    def id_of(self, index: int) -> int:
        return index - self.centre + (index >= self.centre)

    def lanes(self) -> Iterator[tuple[Lane, int, int]]:
        """Each with its id and direction."""
        return ((band.lane, self.id_of(index), band.direction) for index, band in enumerate(self.bands) if band.lane)

    def polygon(self) -> shapely.Geometry:
        right, left = (self.axis.point(self.stations, self.border(side)) for side in (-1, 1))
        return shapely.make_valid(shapely.polygons(to_xy(np.r_[right, left[::-1]])), method="structure")

    def take(self, lane: Lane, side: int) -> bool:
        """Adds the lane on that side, if that is where it lies."""
        ends = self.axis.locate(as_points([lane.centre[0], lane.centre[-1]]))[0]
        direction, outermost = 1 if ends[0] < ends[1] else -1, self.bands[-(side > 0)].direction
        may_oppose = side == (1 if self.keep == "right" else -1) and outermost > 0
        if (direction != outermost and not may_oppose) or lane.speed_limit != self.first.speed_limit:
            return False
        if np.abs(ends[::direction] - [0, self.axis.length]).max() > _ABEAM:
            return False
        dense = shapely.get_coordinates(shapely.segmentize(shapely.LineString(lane.centre), _STEP)) @ [1, 1j]
        s, t = self.axis.locate(dense[::direction])
        widths = 2 * side * (np.interp(self.stations, s, t) - self.border(side))
        if np.abs(widths / lane.width - 1).max() > _STRETCH:
            return False
        self.add(side, Band("driving", lane, direction), self.border(side) + side * widths)
        return True


def bundle(lanes: list[Lane], keep: Side) -> list[Bundle]:
    ends = KDTree([point for lane in lanes for point in (lane.centre[0], lane.centre[-1])])
    left, bundles = set(range(len(lanes))), []
    for index, first in enumerate(lanes):
        if index not in left:
            continue
        left.remove(index)
        bundles.append(road := Bundle(first, keep))
        for side in (-1, 1):
            while True:
                place = road.axis.point(0, road.border(side)[0] + side * first.width / 2)
                near = sorted({end // 2 for end in ends.query_ball_point([place.real, place.imag], 1.0)} & left)
                if (taken := next((other for other in near if road.take(lanes[other], side)), None)) is None:
                    break
                left.remove(taken)
    return bundles
