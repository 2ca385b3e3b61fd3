"""The road's surface, from its field."""

from typing import NamedTuple

import cv2
import numpy as np
import shapely
from jaxtyping import Bool, Float
from scipy import ndimage

from roadcast.geometry.curves import Points, faired, from_xy, line_of, resampled, runs, to_xy, unit, within
from roadcast.traffic.bev.canvas import sample, signed_distance

RUN_ON = 260.0
"""How far a road continues beyond the generated part: as far as the renderer draws."""
_FINE = 3
_RIM = 2.0  # the outermost metres of the domain are not trusted


class Exit(NamedTuple):
    """Where a road leaves the generated part, and runs straight on."""

    first: complex
    second: complex
    direction: complex
    length: float = RUN_ON

    def strip(self) -> shapely.Geometry:
        ends = np.array([self.first, self.second])
        return shapely.Polygon(to_xy(np.r_[ends - 0.3 * self.direction, ends[::-1] + self.length * self.direction]))


def trace_road(
    kerb: Float[np.ndarray, "rows columns"], domain: Bool[np.ndarray, "rows columns"], guide: Points, vehicles: Points
) -> tuple[shapely.Geometry, list[Exit]]:
    """Of the patches of road, those are kept that a vehicle is on or that run right through the domain."""
    depth = signed_distance(np.pad(domain, 1), 1.0)[1:-1, 1:-1] - _RIM
    field = np.minimum(ndimage.gaussian_filter(kerb, 0.6), 3 * depth).astype(np.float32)
    mask = (cv2.resize(field, None, fx=_FINE, fy=_FINE, interpolation=cv2.INTER_CUBIC) > 0).astype(np.uint8)
    for operation, metres in ((cv2.MORPH_OPEN, 2.3), (cv2.MORPH_CLOSE, 1.0)):
        mask = cv2.morphologyEx(
            mask, operation, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (round(metres * _FINE),) * 2)
        )
    contours, tree = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    parents = tree[0, :, 3] if contours else np.empty(0)
    patches, exits = [], []
    for outer in np.flatnonzero(parents < 0):
        holes = [hole for hole in np.flatnonzero(parents == outer) if cv2.contourArea(contours[hole]) > 50 * _FINE**2]
        if cv2.contourArea(contours[outer]) < 6 * _FINE**2:
            continue
        borders = [(from_xy(contours[ring][:, 0]) + 0.5 + 0.5j) / _FINE - 0.5 - 0.5j for ring in (outer, *holes)]
        rings, found = zip(*(_faired_ring(border, depth, guide) for border in borders), strict=True)
        outline, *inner = map(to_xy, rings)
        patch = shapely.make_valid(shapely.Polygon(outline, inner), method="structure", keep_collapsed=False)
        own = [way for ways in found for way in ways]
        if within(patch, vehicles).any() or (len(own) > 1 and patch.area > 400):
            patches.append(patch)
            exits += own
    road = shapely.union_all(patches)
    for number in np.argsort([-abs(way.first - way.second) for way in exits]):
        exits[number] = _until_road(exits[number], road)
        road |= exits[number].strip()
    return road.buffer(0.4, quad_segs=3).buffer(-0.4, quad_segs=3).simplify(0.02), exits


def _faired_ring(ring: Points, depth: Float[np.ndarray, "rows columns"], guide: Points) -> tuple[Points, list[Exit]]:
    ring = resampled(ndimage.gaussian_filter1d(ring, 1.5, mode="wrap")[np.r_[: len(ring), 0]], 1.0)[:-1]
    rim = sample(depth, ring) < 1.5
    ring, rim = (np.roll(values, -rim.argmax()) for values in (ring, rim))
    kerbs = [_faired_kerb(ring[stretch]) for stretch in runs(~rim) if stretch.stop - stretch.start > 3]
    if not rim.any() or not kerbs:
        return _faired_kerb(np.tile(ring, 3))[len(ring) : 2 * len(ring)], []
    exits = []
    for leaving, returning in zip(kerbs, kerbs[1:] + kerbs[:1], strict=True):
        outwards = unit(np.array([leaving[-1] - leaving[-8:][0], returning[0] - returning[:8][-1]]))
        direction, mouth = unit(outwards.sum()), returning[0] - leaving[-1]
        middle = leaving[-1] + mouth / 2
        along = guide[round(middle.imag), round(middle.real)]
        if guided := abs(agreement := (direction * along.conjugate()).real) > 0.85:
            direction = unit(along * agreement)
        parallel = (outwards[0] / outwards[1]).real > 0.97
        leaves = sample(depth, middle + direction * np.array([10.0])) < 0.5 * sample(depth, np.array([middle]))
        width = abs((mouth * direction.conjugate()).imag)
        if leaves and (guided or parallel) and 3 < width < 50 and width > 0.4 * abs(mouth):
            exits.append(Exit(leaving[-1], returning[0], complex(direction)))
    return np.concatenate(kerbs), exits


def _faired_kerb(points: Points) -> Points:
    return faired(points, 60, corner=0.35)


def _until_road(way: Exit, road: shapely.Geometry) -> Exit:
    """It ends where it meets another road."""
    middle = (way.first + way.second) / 2
    met = line_of(middle + way.direction * np.array([4, way.length])) & road
    if met.is_empty:
        return way
    return way._replace(length=float(np.abs(from_xy(shapely.get_coordinates(met)) - middle).min()) + 3)
