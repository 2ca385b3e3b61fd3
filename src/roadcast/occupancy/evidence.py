"""What the history says of each voxel of a later grid, once it is moved by the ego's motion.

Each old voxel votes for the eight new ones around its true place, so four grids locate a thin wall more finely than
one does. Where no grid reaches, the last one's edge votes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from roadcast.geometry import grid, pose
from roadcast.jit import helper, kernel
from roadcast.occupancy.sequence import HISTORY, Labels
from roadcast.occupancy.warp import in_indices
from roadcast.scene.classes import FREE

# A voxel's features: votes for each class, then its occupancy by each grid (newest first), by the edge, by the band
# inside the edge, and that of its six neighbours.
_BY_GRID, _BY_EDGE, _BY_BAND, _AROUND = FREE, FREE + HISTORY, FREE + HISTORY + 1, FREE + HISTORY + 2
VOXEL_FEATURES = _AROUND + 6
_HEIGHT = grid.SHAPE[2]
_PLACED = 2 * _HEIGHT + FREE  # a column's features: its occupancy by all grids and by the last, its classes, its place
COLUMN_FEATURES = _PLACED + HISTORY + 11
_INSETS = (0, 2, 5, 9, 14, 20)
_FAINT = 0.03


class Window(NamedTuple):
    x: int = 0
    y: int = 0
    side: int = grid.SHAPE[0]


class Evidence(NamedTuple):
    columns: Float[np.ndarray, "side side column_features"]
    voxels: Int[np.ndarray, "n 3"]
    """Those with a vote, counted from the window's corner. All others are free."""
    features: Float[np.ndarray, "n voxel_features"]


def gather_evidence(
    history: Sequence[Labels], new_from_old: pose.Pose, step: int, window: Window, warp: bool = True
) -> Evidence:
    """`history` is oldest first, with a move for each grid. Without `warp`, the move is only described."""
    moves = pose.shift(-window.x, -window.y, 0) @ in_indices(new_from_old if warp else np.eye(4) + 0 * new_from_old)
    backs = pose.invert(moves)[::-1].astype(np.float32)
    x, y = np.ogrid[: window.side, : window.side]
    x, y = x.astype(np.float32) + 0.5, y.astype(np.float32) + 0.5
    middle = grid.SHAPE[0] / 2
    old = [[row[0] * x + row[1] * y + (row[3] - middle) for row in back[:3]] for back in backs]
    inside = np.array([middle - np.maximum(np.abs(u), np.abs(v)) for u, v, _ in old])
    seen = (inside + 0.5).clip(0, 1)
    shares = 1 / seen.sum(axis=0).clip(1)

    slots = np.full((window.side + 2, window.side + 2, _HEIGHT + 2), -1, np.int32)  # with a margin for neighbours
    voxels, features = np.empty((slots.size, 3), np.int32), np.zeros((slots.size, VOXEL_FEATURES), np.float32)
    count = 0
    for age, (labels, move) in enumerate(zip(history[::-1], moves[::-1], strict=True)):
        count = _splat(labels, move, shares, _BY_GRID + age, slots, voxels, features, count)
    count = _continue_edge(history[-1], backs[0], 1 - seen.max(axis=0), slots, voxels, features, count)
    columns = np.zeros((window.side, window.side, COLUMN_FEATURES), np.float32)
    _summarise(slots, voxels[:count], features[:count], columns)

    ahead, left = (x + window.x) / middle - 1, (y + window.y) / middle - 1
    last = new_from_old[-1]
    density = np.log1p(np.count_nonzero(history[-1] != FREE)) - 10
    place = [*seen, *[0] * (HISTORY - len(seen)), (-inside[0] / 40).clip(-1, 3), step / 4, density, ahead, left]
    place += [np.hypot(ahead, left), np.hypot(*old[0][:2]) / middle, (old[0][2] + middle).clip(-4, 4) / 2]
    place += [last[0, 3] / 20, last[1, 3] / 10, last[1, 0] * 2]
    for index, values in enumerate(place):
        columns[..., _PLACED + index] = values
    return Evidence(columns, voxels[:count], features[:count])


@kernel
def _splat(
    labels: Labels,
    move: pose.Pose,
    shares: np.ndarray,
    feature: int,
    slots: np.ndarray,
    voxels: np.ndarray,
    features: np.ndarray,
    count: int,
) -> int:
    side = len(shares)
    for x, y in np.ndindex(labels.shape[:2]):
        a = move[0, 0] * (x + 0.5) + move[0, 1] * (y + 0.5) + move[0, 3] - 0.5
        b = move[1, 0] * (x + 0.5) + move[1, 1] * (y + 0.5) + move[1, 3] - 0.5
        c = move[2, 0] * (x + 0.5) + move[2, 1] * (y + 0.5) + move[2, 3] - 0.5
        if min(a, b) < -_HEIGHT or max(a, b) > side + _HEIGHT:
            continue
        for z in range(_HEIGHT):
            if labels[x, y, z] == FREE:
                continue
            u, v, w = a + move[0, 2] * (z + 0.5), b + move[1, 2] * (z + 0.5), c + move[2, 2] * (z + 0.5)
            for corner in range(8):
                i, j, k = (
                    int(np.floor(u)) + corner // 4,
                    int(np.floor(v)) + corner // 2 % 2,
                    int(np.floor(w)) + corner % 2,
                )
                weight = (1 - abs(u - i)) * (1 - abs(v - j)) * (1 - abs(w - k))
                if weight > _FAINT and 0 <= i < side and 0 <= j < side and 0 <= k < _HEIGHT:
                    slot, count = _slot(slots, voxels, i, j, k, count)
                    features[slot, labels[x, y, z]] += weight * shares[i, j]
                    features[slot, feature] += weight
    return count


@kernel
def _continue_edge(
    labels: Labels,
    back: pose.Pose,
    unseen: np.ndarray,
    slots: np.ndarray,
    voxels: np.ndarray,
    features: np.ndarray,
    count: int,
) -> int:
    last = len(labels) - 1
    for x, y in np.ndindex(unseen.shape):
        if unseen[x, y] < _FAINT:
            continue
        a = back[0, 0] * (x + 0.5) + back[0, 1] * (y + 0.5) + back[0, 3]
        b = back[1, 0] * (x + 0.5) + back[1, 1] * (y + 0.5) + back[1, 3]
        c = back[2, 0] * (x + 0.5) + back[2, 1] * (y + 0.5) + back[2, 3]
        for inset in _INSETS:
            i = inset if a < 1 else last - inset if a > last else int(a)
            j = inset if b < 1 else last - inset if b > last else int(b)
            for z in range(_HEIGHT):
                k = int(np.floor(c + back[2, 2] * (z + 0.5)))
                if 0 <= k < _HEIGHT and labels[i, j, k] != FREE:
                    slot, count = _slot(slots, voxels, x, y, z, count)
                    features[slot, labels[i, j, k]] += unseen[x, y] * (0.12 if inset else 0.4)
                    features[slot, _BY_BAND if inset else _BY_EDGE] += unseen[x, y] * (0.2 if inset else 1.0)
    return count


@helper
def _slot(slots: np.ndarray, voxels: np.ndarray, x: int, y: int, z: int, count: int) -> tuple[int, int]:
    """A voxel's row of features, and how many rows are now in use."""
    if slots[x + 1, y + 1, z + 1] >= 0:
        return int(slots[x + 1, y + 1, z + 1]), count
    slots[x + 1, y + 1, z + 1], voxels[count, 0], voxels[count, 1], voxels[count, 2] = count, x, y, z
    return count, count + 1


@kernel
def _summarise(slots: np.ndarray, voxels: np.ndarray, features: np.ndarray, columns: np.ndarray) -> None:
    totals = np.zeros(len(voxels) + 1, np.float32)  # the slot -1 reads the last, which stays 0
    for slot in range(len(voxels)):
        x, y, z = voxels[slot, 0], voxels[slot, 1], voxels[slot, 2]
        for label in range(FREE):
            totals[slot] += features[slot, label]
            columns[x, y, 2 * _HEIGHT + label] = min(columns[x, y, 2 * _HEIGHT + label] + features[slot, label], 2)
        columns[x, y, z], columns[x, y, _HEIGHT + z] = totals[slot], features[slot, _BY_GRID]
    for slot in range(len(voxels)):
        x, y, z = voxels[slot, 0] + 1, voxels[slot, 1] + 1, voxels[slot, 2] + 1
        for index, side in enumerate((-1, 1)):
            features[slot, _AROUND + index] = totals[slots[x + side, y, z]]
            features[slot, _AROUND + 2 + index] = totals[slots[x, y + side, z]]
            features[slot, _AROUND + 4 + index] = totals[slots[x, y, z + side]]
