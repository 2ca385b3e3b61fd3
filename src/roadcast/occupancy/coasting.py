"""Carrying tracks on beyond the grids' edges, so that things do not appear or vanish 40 m away."""

import numpy as np
from jaxtyping import Float

from roadcast.geometry import grid, pose
from roadcast.occupancy.sequence import INTERVAL, Poses
from roadcast.scene.tracks import Track

_COASTING = 4  # steps for which a moving object drives on
_KNOWN = 3  # sightings that show how something moves
_HALF_STEP = 0.49  # a grid serves for so long on either side of its time
Row = Float[np.ndarray, "5"]


def prolonged(tracks: list[Track], poses: Poses) -> list[Track]:
    """Tracks with a row of t, x, y, heading, z for each step go straight on until a grid or another track objects."""
    if len(poses) == 1:
        return tracks
    taken: list[list[tuple[float, ...]]] = [[] for _ in poses]
    for track in tracks:
        for row in track.states:
            taken[round(row[0] / INTERVAL)].append((*row[1:4], *track.size[:2]))

    def is_open(row: Row, track: Track) -> bool:
        step = round(row[0] / INTERVAL)
        in_grid = pose.apply(pose.invert(poses[step]), row[None, [1, 2, 4]])[0, :2]
        x, y, heading, length, width = np.reshape(taken[step], (-1, 5)).T
        gaps, turns = (x + 1j * y - complex(*row[1:3])) * np.exp(-1j * row[3]), np.exp(1j * (heading - row[3]))
        along = 2 * np.abs(gaps.real) < track.size[0] + length * np.abs(turns.real) + width * np.abs(turns.imag) + 1
        aside = 2 * np.abs(gaps.imag) < track.size[1] + length * np.abs(turns.imag) + width * np.abs(turns.real)
        return np.abs(in_grid).max() > -grid.MINIMUM[0] - track.size[0] / 2 and not (along & aside).any()

    def beyond(track: Track, end: Row, inner: Row, way: int, most: int) -> list[Row]:
        stride, left = np.r_[way * INTERVAL, (end - inner)[1:3], 0, 0], round(end[0] / INTERVAL)
        left, reach = left if way < 0 else len(poses) - 1 - left, 0
        while reach < min(most, left) and is_open(row := end + (reach + 1) * stride, track):
            taken[round(row[0] / INTERVAL)].append((*row[1:4], *track.size[:2]))
            reach += 1
        return [end + min(reach + _HALF_STEP, left) * stride] if left else []

    result = []
    for track in tracks:
        rows = np.array(track.states)
        stands = not np.ptp(rows[:, 1:3], axis=0).any()
        most = 0 if len(rows) < _KNOWN else len(poses) if stands else _COASTING
        before, after = beyond(track, rows[0], rows[:2][-1], -1, most), beyond(track, rows[-1], rows[-2:][0], 1, most)
        rows = np.array([*before, *rows, *after]).round(3)
        result.append(track.model_copy(update={"states": (rows[[0, -1]] if stands else rows).tolist()}))
    return result
