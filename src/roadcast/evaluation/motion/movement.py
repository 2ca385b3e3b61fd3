"""One track at even steps, measured against the lanes and against other tracks."""

import functools
from typing import NamedTuple

import numpy as np
import shapely
from jaxtyping import Bool, Float

from roadcast.evaluation.motion.road import Match, Places, Road, complex_of, onto_segments, unit
from roadcast.geometry.trajectory import distances_along
from roadcast.scene.tracks import Track

RATE = 10
"""Samples a second."""
STILL = 0.3
"""Slower than this, in m/s, is standing."""
Series = Float[np.ndarray, "n"]
_CORNERS = np.array([0.5 + 0.5j, -0.5 + 0.5j, -0.5 - 0.5j, 0.5 - 0.5j])


def runs(holds: Bool[np.ndarray, "n"], seconds: float = 0) -> list[tuple[int, int]]:
    """The first and last sample of each stretch that holds for at least so long."""
    edges = np.flatnonzero(np.diff(np.r_[0, holds, 0])).reshape(-1, 2).tolist()
    return [(first, end - 1) for first, end in edges if end - first >= seconds * RATE]


class Shift(NamedTuple):
    """A sideways move across the lanes."""

    first: int
    last: int
    left: float


class Movement:
    def __init__(self, track: Track, times: Series, road: Road) -> None:
        self.track, self.times, self.road = track, times, road
        states = track.trajectory().state(times)
        self.place, self.heading = complex_of(states[:, :2]), states[:, 2]
        self.facing = np.exp(1j * self.heading)
        self.velocity = np.gradient(self.place) * RATE
        self.speed = np.abs(self.velocity)
        self.acceleration = np.gradient(self.speed) * RATE
        self.travelled = distances_along(self.place)

    @functools.cached_property
    def lane(self) -> Match:
        return self.road.match(self.place, None if self.track.category == "pedestrian" else self.facing)

    @functools.cached_property
    def along(self) -> Places:
        """The road's direction, the way that this track faces."""
        return self.lane.direction * np.where((self.lane.direction / self.facing).real < 0, -1, 1)

    @functools.cached_property
    def shifts(self) -> list[Shift]:
        """Turns, whether at a junction or right round, are left out."""
        drift = (self.velocity / self.along).imag * ~self.road.connector[self.lane.lane]
        drift = np.convolve(drift, np.ones(5) / 5)[2:-2]
        found = []
        for first, last in sorted(runs(drift > 0.1) + runs(drift < -0.1)):
            if np.ptp(self.heading[max(first - RATE, 0) : last + RATE]) < 1.25:
                found.append(Shift(first, last, drift[first : last + 1].sum() / RATE))
        return found

    @functools.cached_property
    def boxes(self) -> np.ndarray:
        length, width, _ = self.track.size
        corners = self.place[:, None] + self.facing[:, None] * (_CORNERS.real * length + 1j * _CORNERS.imag * width)
        return shapely.polygons(np.stack([corners.real, corners.imag], axis=-1))

    def gap(self, other: "Movement") -> Series:
        """Between the two boxes."""
        return shapely.distance(self.boxes, other.boxes)

    def range(self, other: "Movement") -> Series:
        """Between the two centres."""
        return np.abs(self.place - other.place)

    def seen_from(self, other: "Movement") -> Places:
        """Ahead + 1j * left, along the road: on a bend, a chord lies midway between the directions at its ends."""
        bend = np.angle((self.along / other.along) ** 2) / 2
        return (self.place - other.place) / (other.along * np.exp(0.5j * bend * (np.abs(bend) < 0.9)))

    def on_path_of(self, other: "Movement") -> Places:
        """Distance along + 1j * left of the other's whole path, which is continued straight on for 40 m."""
        moved = np.r_[True, np.diff(other.travelled // 0.5) > 0]
        path = np.r_[other.place[moved], other.place[-1] + 40 * other.along[-1]]
        spans = np.diff(path)
        offsets = onto_segments(self.place, path[:-1], spans)
        best = np.abs(offsets).argmin(axis=1)
        offset = offsets[np.arange(len(best)), best]
        station = other.travelled[moved][best] + ((self.place - path[best]) / unit(spans[best])).real
        return station + 1j * np.copysign(np.abs(offset), offset.imag)
