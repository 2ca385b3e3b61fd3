"""Tracks as paths, without their times."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from roadcast.errors import InputError
from roadcast.geometry.curves import Points, even_stations, from_xy, unit
from roadcast.geometry.trajectory import distances_along
from roadcast.scene.classes import VEHICLES, Category
from roadcast.scene.tracks import EGO, Track

STEP = 1.0
MAX_KILOMETRES = 500
"""Of all paths together."""
_MOVING = 6.0  # metres from its start that a vehicle must get, to show which way a road runs


@dataclass(frozen=True)
class PosePath:
    """Poses at most a metre apart, ordered from tail to nose even if the vehicle reversed along them."""

    points: Points
    directions: Points
    category: Category = "car"
    size: tuple[float, float] = (4.5, 1.85)
    ego: bool = False
    speed: float = 10.0

    @classmethod
    def of(cls, track: Track) -> Self:
        rows = np.array(track.states)
        points, directions = from_xy(rows[:, 1:3]), np.exp(1j * rows[:, 3])
        along = distances_along(points)
        speed = float(np.max(np.diff(along) / np.diff(rows[:, 0]), initial=0))
        if np.abs(points - points[0]).max() < 1:  # a standing thing's track only jitters
            points, directions = points.mean(keepdims=True), directions.mean(keepdims=True)
        else:
            order = 1 if (np.diff(points) / directions[1:]).real.sum() > 0 else -1
            even = even_stations(along[-1], STEP)[::order]
            points, directions = np.interp(even, along, points), np.interp(even, along, directions)
        return cls(points, np.exp(1j * np.angle(directions)), track.category, track.size[:2], track.id == EGO, speed)

    @property
    def moving(self) -> bool:
        return bool(np.abs(self.points - self.points[0]).max() > _MOVING)

    @property
    def drives_forwards(self) -> bool:
        """A box that drifts sideways is a tracker's error, and says nothing of a road."""
        return bool((unit(np.diff(self.points)) / self.directions[1:]).real.mean() > 0.9)

    def part(self, stretch: slice) -> Self:
        return replace(self, points=self.points[stretch], directions=self.directions[stretch])

    def swept(self) -> Self:
        """From its first tail to its last nose."""
        ends = even_stations(max(self.size[0] - self.size[1], 0.02) / 2, STEP)[1:]
        return self.continued(-ends * self.directions[0], ends * self.directions[-1])

    def continued(self, behind: Points, ahead: Points) -> Self:
        """With more points, each given by its offset from that end."""
        before, after = (unit(np.diff(offsets, prepend=0)) for offsets in (behind, ahead))
        return replace(
            self,
            points=np.r_[self.points[0] + behind[::-1], self.points, self.points[-1] + ahead],
            directions=np.r_[-before[::-1], self.directions, after],
        )


def paths_of(tracks: Sequence[Track]) -> list[PosePath]:
    """The ego's comes first."""
    if not any(track.id == EGO for track in tracks):
        raise InputError(f'a road is drawn around the track with the id "{EGO}", and there is none')
    if sum(distances_along(from_xy(np.array(track.states)[:, 1:3]))[-1] for track in tracks) > 1000 * MAX_KILOMETRES:
        raise InputError(f"the tracks together are longer than road diffusion's limit of {MAX_KILOMETRES} km")
    return sorted(map(PosePath.of, tracks), key=lambda path: not path.ego)


def vehicles_of(paths: Sequence[PosePath]) -> list[PosePath]:
    return [path for path in paths if path.ego or path.category in VEHICLES]


def poses_of(paths: Sequence[PosePath]) -> tuple[Points, Points]:
    """All their points and all their directions."""
    nothing = np.empty(0, complex)
    return (
        np.concatenate([nothing, *(path.points for path in paths)]),
        np.concatenate([nothing, *(path.directions for path in paths)]),
    )
