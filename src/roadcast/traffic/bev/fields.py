"""A road map as smooth fields of one-metre pixels, whose contours and ridges are exact to a fraction of a pixel."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np
import shapely
from jaxtyping import Bool, Float
from scipy import ndimage
from scipy.spatial import KDTree

from roadcast.geometry.curves import Points, from_xy, resampled, runs, tangents, to_xy, within
from roadcast.scene.roadmap import RoadMap, outlines_of, union
from roadcast.traffic.bev.canvas import SUBPIXEL_BITS, Canvas, shrunk, signed_distance
from roadcast.traffic.bev.paths import STEP, PosePath, poses_of

CHANNELS = 5
_KERB_RANGE, _CROSSING_RANGE = 3.0, 1.5
FINE = 3
_WIDEST = 3.9  # a map's lanes that are wider than this include a parking strip


class Fields(NamedTuple):
    kerb: Float[np.ndarray, "rows columns"]
    """Metres to the road's boundary, positive on the road."""
    lanes: Float[np.ndarray, "rows columns"]
    """A cosine across each lane: 1 on its centre, and 0 on its dividers, in junctions and where there is no lane."""
    direction: Points
    """Of travel, on the canvas; 0 where there is no lane."""
    crossings: Float[np.ndarray, "rows columns"]
    """Metres to a crossing's outline, positive inside."""

    def packed(self, guide: Points) -> Float[np.ndarray, "channels rows columns"]:
        """Between -1 and 1, with directions measured from the guide's."""
        direction = self.direction * guide.conj()
        crossings = (self.crossings / _CROSSING_RANGE + 1) / 2
        channels = [self.kerb / _KERB_RANGE, self.lanes, direction.real, direction.imag, crossings.clip(0)]
        return np.stack(channels).clip(-1, 1).astype(np.float32)

    @classmethod
    def unpacked(cls, channels: Float[np.ndarray, "channels rows columns"], guide: Points) -> Self:
        kerb, lanes, along, across, crossings = channels
        return cls(kerb * _KERB_RANGE, lanes, (along + 1j * across) * guide, (2 * crossings - 1) * _CROSSING_RANGE)


class Survey:
    """A map made ready to be rasterised many times."""

    def __init__(self, road_map: RoadMap) -> None:
        self.map = road_map
        self.road, self.crossings = union(road_map.drivable), union(road_map.crossings)
        shapely.prepare(self.road)
        centres = {lane.id: resampled(from_xy(lane.centre), STEP) for lane in road_map.lanes}
        self.lanes = {
            lane.id: PosePath(centres[lane.id], tangents(centres[lane.id]), size=(0.0, lane.width))
            for lane in road_map.lanes
        }
        self.points, self.directions = poses_of(list(self.lanes.values()))
        self.widths = np.concatenate([np.full(len(lane.points), lane.size[1]) for lane in self.lanes.values()])
        bends = [np.abs(np.angle(lane.directions / lane.directions[0])).max() for lane in self.lanes.values()]
        self.straight = np.repeat(np.less(bends, 0.3), [len(lane.points) for lane in self.lanes.values()])
        self.tree = KDTree(to_xy(self.points))
        self.plain = ~self._shared() & within(self.road, self.points)

    def _shared(self) -> Bool[np.ndarray, "poses"]:
        """Where lanes cross, fork or merge."""
        first, second = self.tree.query_pairs(2.3, output_type="ndarray").T
        apart = np.abs(((self.points[second] - self.points[first]) / self.directions[first]).imag) > 0.7
        clash = apart | (np.abs(np.angle(self.directions[second] / self.directions[first])) > 0.6)
        shared = np.zeros(len(self.points), bool)
        shared[first[clash]] = shared[second[clash]] = True
        start = 0
        for lane in self.lanes.values():  # scraps of a lane inside a junction belong to it
            own, start = shared[start : start + len(lane.points)], start + len(lane.points)
            if own.any() and len(own) < 45:
                for stretch in runs(~own):
                    own[stretch] = stretch.stop - stretch.start < 7 or 0 < stretch.start < stretch.stop < len(own)
        return shared

    def fields(
        self,
        canvas: Canvas,
        road: Bool[np.ndarray, "fine_rows fine_columns"] | None = None,
        shown: Bool[np.ndarray, "poses"] | None = None,
    ) -> Fields:
        """`road` replaces the map's own, on the canvas refined by FINE. By default the plain lanes are `shown`."""
        road = covered(canvas.refined(FINE), self.road) if road is None else road
        crossings = covered(canvas.refined(FINE), self.crossings) & road
        kerb, crossing = (shrunk(signed_distance(mask, 1 / FINE), FINE) for mask in (road, crossings))
        poses = np.flatnonzero(self.plain if shown is None else shown)
        index, from_lane = canvas.nearest(self.points[poses], self.directions[poses])
        index = np.r_[poses, 0][index]
        across = np.abs(from_lane.imag) / np.minimum(self.widths[index], _WIDEST)
        in_lane = (np.abs(from_lane.real) < 1.5) & (across < 0.55) & (kerb > -0.5)
        wave = np.cos(np.pi * across.clip(0, 0.5)) ** 2 * in_lane
        direction = ndimage.gaussian_filter(canvas.turn(self.directions)[index] * in_lane, 0.6)
        return Fields(kerb, wave, direction, crossing)


def rings_of(area: shapely.Geometry) -> Sequence[Points]:
    return [from_xy(shapely.get_coordinates(ring)) for ring in outlines_of(area)]


def covered(canvas: Canvas, area: shapely.Geometry) -> Bool[np.ndarray, "rows columns"]:
    mask = np.zeros(canvas.shape, np.uint8)
    cv2.fillPoly(mask, [canvas.fixed_point(ring) for ring in rings_of(area)], 1, cv2.LINE_8, SUBPIXEL_BITS)
    return mask > 0
