"""Lanes, traced along the ridges of their field."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import shapely
from jaxtyping import Float, Int
from scipy import ndimage
from scipy.spatial import KDTree

from roadcast.geometry.curves import Points, faired, resampled, tangents, to_xy, unit, within
from roadcast.traffic.bev.canvas import sample
from roadcast.traffic.bev.fields import Fields

_FINE = 3
_STRIDE = 2.0
_SEED, _FADED = 0.6, 0.25  # a trace starts at this height, and stops where the ridge stands out less on either side
_SHORTEST = 9.0
_NEIGHBOUR = 5.0  # lanes whose centres are nearer than this share a divider
_TRIED, _IN_LANE = 1, 2
_ACROSS = np.linspace(-1.2, 1.2, 9)


@dataclass(frozen=True, eq=False)
class Ribbon:
    """A lane on the canvas: points about a metre apart, in the direction of travel."""

    points: Points
    width: float

    @cached_property
    def directions(self) -> Points:
        return tangents(self.points)


class Neighbours:
    """Finds the lanes beside a lane."""

    def __init__(self, centres: Sequence[Points]) -> None:
        self.centres, self.points = centres, np.concatenate(centres)
        self.directions = np.concatenate([tangents(centre) for centre in centres])
        self.owners = np.repeat(np.arange(len(centres)), [len(centre) for centre in centres])
        self.tree = KDTree(to_xy(self.points))

    def beside(self, lane: int, side: int) -> tuple[Int[np.ndarray, "n"], Float[np.ndarray, "n"], np.ndarray]:
        """For each of its points: the lane to the left (1) or right (-1) or else -1, how far off, and if it opposes."""
        points, directions = self.centres[lane], tangents(self.centres[lane])
        near = self.tree.query(to_xy(points + 3.4j * side * directions))[1]
        offset, turn = (self.points[near] - points) / directions, (self.directions[near] / directions).real
        gap = side * offset.imag
        found = (self.owners[near] != lane) & (np.abs(offset.real) < 1) & (np.abs(turn) > 0.95) & (gap < _NEIGHBOUR)
        return np.where(found & (gap > 0), self.owners[near], -1), gap, turn < 0


def trace_lanes(fields: Fields, domain: np.ndarray, road: shapely.Geometry) -> list[Ribbon]:
    wave = (fields.lanes * (ndimage.binary_erosion(domain, iterations=2) & (fields.kerb > 0))).astype(np.float32)
    tracer = _Tracer(wave, fields.direction)
    rows, columns = np.nonzero((wave > _SEED) & (np.abs(fields.direction) > 0.2))
    shapely.prepare(road)
    strength = ndimage.uniform_filter(np.abs(fields.direction), 3)[rows, columns] + wave[rows, columns]
    seeds = (columns + 1j * rows)[np.argsort(-strength)]
    centres = [centre for seed in seeds[within(road, seeds)] if len(centre := tracer.through(seed))]
    if not centres:
        return []
    neighbours = Neighbours(centres)
    return [Ribbon(centre, _width(tracer, neighbours, lane)) for lane, centre in enumerate(centres)]


class _Tracer:
    def __init__(self, wave: Float[np.ndarray, "rows columns"], direction: Points) -> None:
        self.fine = cv2.resize(wave, None, fx=_FINE, fy=_FINE, interpolation=cv2.INTER_LANCZOS4)
        self.direction = direction
        self.taken = np.zeros(wave.shape, np.uint8)

    def height(self, points: Points) -> Float[np.ndarray, "*n"]:
        return sample(self.fine, (points + 0.5 + 0.5j) * _FINE - 0.5 - 0.5j)

    def _cell(self, point: complex) -> tuple[int, int]:
        rows, columns = len(self.taken), len(self.taken[0])
        return min(max(round(point.imag), 0), rows - 1), min(max(round(point.real), 0), columns - 1)

    def _follow(self, point: complex, heading: complex) -> list[complex]:
        points: list[complex] = []
        while len(points) < 5000:
            profile = self.height(point + 1j * heading * np.r_[-2, _ACROSS, 2])
            heights = profile[1:-1]
            prominence = heights.max() - max(profile[:5].min(), profile[-5:].min())
            if prominence < _FADED or self.taken[self._cell(point)] == _IN_LANE:
                break
            weights = np.maximum(heights - heights.max() / 2, 0)
            shift = float(weights @ _ACROSS / weights.sum())
            point += 1j * heading * shift
            flow = self.direction[self._cell(point)] / heading
            flow *= np.sign(flow.real)
            if abs(np.angle(flow)) > 0.6 or (len(points) > 8 and abs(point - points[0]) < 1.5 * _STRIDE):
                break
            points.append(point)
            heading *= np.exp(1j * (np.angle(flow) * min(1, 1.5 * abs(flow)) + 0.1 * shift))
            point += _STRIDE * heading
        return points

    def through(self, seed: complex) -> Points:
        """The lane through a point; empty if it is known already or too short."""
        if self.taken[self._cell(seed)]:
            return np.empty(0, complex)
        heading = complex(unit(self.direction[self._cell(seed)]))
        ahead = self._follow(seed, heading)
        closed = len(ahead) > 8 and abs(ahead[-1] - ahead[0]) < 3 * _STRIDE
        points = np.array(([] if closed else self._follow(seed, -heading)[:0:-1]) + ahead or [seed])
        long_enough = (len(points) - 1) * _STRIDE >= _SHORTEST
        marks = to_xy(np.r_[points, points[-1]]).round().astype(np.int32)
        cv2.polylines(self.taken, [marks], False, _IN_LANE if long_enough else _TRIED, 2)
        if not long_enough:
            return np.empty(0, complex)
        points = faired(resampled(points, 1.0), 70, corner=0.3)
        agreement = (sample(self.direction, points) / tangents(points)).real.sum()
        return points if agreement > 0 else points[::-1]


def _width(tracer: _Tracer, neighbours: Neighbours, lane: int) -> float:
    """As generated, never clamped: the spacing to the lanes beside it, or with none the breadth of its ridge."""
    points = neighbours.centres[lane]
    gaps = np.concatenate([gap[other >= 0] for other, gap, _ in (neighbours.beside(lane, side) for side in (1, -1))])
    if len(gaps) > len(points) / 2:
        return float(np.median(gaps))
    heights = tracer.height(points[:, None] + 1j * tangents(points)[:, None] * np.linspace(-3, 3, 61))
    profile = np.median(heights, axis=0)
    # A cosine is half way down to its trough when half way out.
    flanks = [np.argmax(side <= (side[0] + side.min()) / 2) for side in (profile[30:], profile[30::-1])]
    return 2 * 0.1 * max(float(sum(flanks)) - 1, 1)
