"""The ground of a grid, and the road map that a sequence's ground amounts to."""

from typing import NamedTuple

import cv2
import numpy as np
import scipy
import shapely
from jaxtyping import Bool, Float, Int, UInt8

from roadcast.geometry import grid, pose
from roadcast.geometry.trajectory import distances_along
from roadcast.occupancy.sequence import GridSequence, Labels
from roadcast.scene.classes import FREE, OTHER_FLAT, ROAD, SIDEWALK, TERRAIN
from roadcast.scene.roadmap import RoadMap, areas_of
from roadcast.scene.tracks import Track

_LEVEL = int(-grid.MINIMUM[2] / grid.VOXEL)  # of the voxel that holds z = 0
_GUESSED = 4.0  # metres from a ground voxel within which the ground is taken to be the same
_SPACING = 10.0  # metres between the grids that are mapped
_FINER = 4
_BEYOND, _HALF_WIDTH, _PAVEMENT, _VERGE = 300.0, 5.2, 3.0, 1.0
_ON_PAVEMENTS = ("pedestrian", "bicycle")


class Floor(NamedTuple):
    """For each column of a grid, the top ground voxel of the nearest column that has one."""

    levels: Int[np.ndarray, "200 200"]
    labels: UInt8[np.ndarray, "200 200"]
    distances: Float[np.ndarray, "200 200"]

    def top_at(self, cells: Float[np.ndarray, "*batch 2"]) -> Float[np.ndarray, "*batch"]:
        """The ground's upper face, with its steps smoothed. Both are in continuous indices."""
        return scipy.ndimage.map_coordinates(
            self.levels + 1.0, np.moveaxis(cells - 0.5, -1, 0), order=1, mode="nearest"
        )

    def height_at(self, points: Float[np.ndarray, "*batch 2"]) -> Float[np.ndarray, "*batch"]:
        """The middle of the ground's voxels, where its true surface most likely lies. Both are in metres."""
        return grid.MINIMUM[2] + (self.top_at((points - grid.MINIMUM[:2]) / grid.VOXEL) - 0.5) * grid.VOXEL

    def lay(self, labels: Labels, columns: Bool[np.ndarray, "200 200"]) -> None:
        """Give ground to those of these columns that have none, where its place is free."""
        x, y = np.nonzero(columns & (self.distances > 0))
        z = self.levels[x, y]
        labels[x, y, z] = np.where(labels[x, y, z] == FREE, self.labels[x, y], labels[x, y, z])


def floor_of(labels: Labels) -> Floor:
    ground = (labels >= ROAD) & (labels <= TERRAIN)
    if not ground.any():
        shape = labels.shape[:2]
        return Floor(np.full(shape, _LEVEL), np.full(shape, TERRAIN, np.uint8), np.full(shape, np.inf))
    levels = labels.shape[2] - 1 - ground[..., ::-1].argmax(axis=2)
    distances, (x, y) = scipy.ndimage.distance_transform_edt(~ground.any(axis=2), grid.VOXEL, return_indices=True)
    return Floor(levels[x, y], labels[x, y, levels[x, y]], distances)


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
        areas.append([_outline(mask, poses[index]) for mask in masks])
    road, walkway, known = shapely.union_all(areas, axis=0)
    ends = places[0] - _BEYOND * poses[0, :2, 0], places[-1] + _BEYOND * poses[-1, :2, 0]
    guess = shapely.LineString([ends[0], *places, ends[1]]).buffer(_HALF_WIDTH, cap_style="flat")
    driven = shapely.union_all([guess, *(_swept(track) for track in agents if track.category not in _ON_PAVEMENTS)])
    unknown = guess.buffer(_PAVEMENT) - (certain := known.buffer(-1))
    road = (road | driven - certain).buffer(0.8).buffer(-1.4).buffer(0.6).simplify(0.04)
    return RoadMap(drivable=areas_of(road), walkways=areas_of((walkway | unknown).buffer(0.2).simplify(0.04)))


def _swept(track: Track) -> shapely.Geometry:
    _, x, y, heading = np.transpose(track.states)[:4, :, None]
    ends = (x + 1j * y + np.exp(1j * heading) * track.size[0] * np.array([-0.5, 0.5])).ravel()
    return shapely.linestrings(ends.real, ends.imag).simplify(0.1).buffer(track.size[1] / 2 + _VERGE, quad_segs=2)


def _outline(mask: Bool[np.ndarray, "200 200"], world_from_ego: pose.Pose) -> shapely.Geometry:
    smooth = cv2.resize(cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 1.5), None, fx=_FINER, fy=_FINER)
    rings, _ = cv2.findContours((smooth > 0.5).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    lines = []
    for ring in (ring[:, 0, ::-1] for ring in rings if cv2.contourArea(ring) > 10 * _FINER**2):
        points = np.pad(grid.MINIMUM[:2] + (ring + 0.5) * grid.VOXEL / _FINER, ((0, 0), (0, 1)))
        lines.append(shapely.LinearRing(pose.apply(world_from_ego, points)[:, :2]).simplify(0.1))
    return shapely.build_area(shapely.union_all(lines)).buffer(0)
