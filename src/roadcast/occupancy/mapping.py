"""The road map that a sequence's ground amounts to."""

import cv2
import numpy as np
import shapely
from jaxtyping import Bool

from roadcast.geometry import grid, pose
from roadcast.geometry.trajectory import distances_along
from roadcast.occupancy.ground import floor_of
from roadcast.occupancy.sequence import GridSequence
from roadcast.scene.classes import OTHER_FLAT, ROAD, SIDEWALK
from roadcast.scene.roadmap import RoadMap, areas_of
from roadcast.scene.tracks import Track

_GUESSED = 4.0  # metres from a ground voxel within which the ground is taken to be the same
_SPACING = 10.0  # metres between the grids that are mapped
_FINER = 4
_BEYOND, _HALF_WIDTH, _PAVEMENT, _VERGE = 300.0, 5.2, 3.0, 1.0
_ON_PAVEMENTS = ("pedestrian", "bicycle")


def road_map(sequence: GridSequence, agents: list[Track]) -> RoadMap:
    """Roads and pavements with smooth outlines.

    Where no grid shows ground, a road runs along the ego's path and under the vehicles.
    """
    poses = sequence.world_from_ego
    places = poses[:, :2, 3]
    legs = distances_along(places) // _SPACING
    areas = []
    for index in {*np.unique(legs, return_index=True)[1].tolist(), len(poses) - 1}:
        floor = floor_of(sequence.grids[index])
        known = floor.distances < _GUESSED
        masks = known & (floor.labels == ROAD), known & np.isin(floor.labels, (SIDEWALK, OTHER_FLAT)), known
        seen_off_road = (floor.distances == 0) & (floor.labels != ROAD)
        areas.append([_outline(mask, poses[index]) for mask in (*masks, seen_off_road)])
    road, walkway, known, off_road = shapely.union_all(areas, axis=0)
    ends = places[0] - _BEYOND * poses[0, :2, 0], places[-1] + _BEYOND * poses[-1, :2, 0]
    guess = shapely.LineString([ends[0], *places, ends[1]]).buffer(_HALF_WIDTH, cap_style="flat")
    vehicles = [track for track in agents if track.category not in _ON_PAVEMENTS]
    driven = shapely.union_all([guess, *(_swept(track, _VERGE) for track in vehicles)])
    # A vehicle hides the ground under it, so the nearest that shows may be a kerb's.
    hidden = (_swept(track, grid.VOXEL / 2) for track in vehicles)
    road |= shapely.union_all([area for area in hidden if (area & road).area > area.area / 4]).difference(off_road)
    unknown = guess.buffer(_PAVEMENT) - (certain := known.buffer(-1))
    road = (road | driven - certain).buffer(0.8).buffer(-1.4).buffer(0.6).simplify(0.04)
    return RoadMap(drivable=areas_of(road), walkways=areas_of((walkway | unknown).buffer(0.2).simplify(0.04)))


def _swept(track: Track, margin: float) -> shapely.Geometry:
    _, x, y, heading = np.transpose(track.states)[:4]
    places, reach = x + 1j * y, np.exp(1j * heading) * track.size[0] / 2
    path = np.r_[places[0] - reach[0], places, places[-1] + reach[-1]]
    return shapely.linestrings(path.real, path.imag).simplify(0.1).buffer(track.size[1] / 2 + margin, quad_segs=2)


def _outline(mask: Bool[np.ndarray, "200 200"], world_from_ego: pose.Pose) -> shapely.Geometry:
    smooth = cv2.resize(cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 1.5), None, fx=_FINER, fy=_FINER)
    rings, _ = cv2.findContours((smooth > 0.5).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    lines = []
    for ring in (ring[:, 0, ::-1] for ring in rings if cv2.contourArea(ring) > 10 * _FINER**2):
        points = np.pad(grid.MINIMUM[:2] + (ring + 0.5) * grid.VOXEL / _FINER, ((0, 0), (0, 1)))
        lines.append(shapely.LinearRing(pose.apply(world_from_ego, points)[:, :2]).simplify(0.1))
    return shapely.build_area(shapely.union_all(lines)).buffer(0)
