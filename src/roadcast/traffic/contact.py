"""Which boxes touch, seen from above."""

import math

import numpy as np
from jaxtyping import Float, Int

from roadcast.jit import helper, lean_kernel
from roadcast.traffic.lineup import slanted
from roadcast.traffic.points import norm

Box = tuple[float, float, float, float, float]
"""x, y, heading, length, width."""


@lean_kernel
def overlap(a: Box, b: Box) -> bool:
    """No side of either box separates them."""
    cos, sin = abs(math.cos(a[2] - b[2])), abs(math.sin(a[2] - b[2]))
    for one, two in ((a, b), (b, a)):
        dx, dy, along, aside = two[0] - one[0], two[1] - one[1], math.cos(one[2]), math.sin(one[2])
        if 2 * abs(dx * along + dy * aside) > one[3] + two[3] * cos + two[4] * sin:
            return False
        if 2 * abs(dy * along - dx * aside) > one[4] + two[3] * sin + two[4] * cos:
            return False
    return True


@lean_kernel
def _sweep(
    keys: Float[np.ndarray, "n"], boxes: Float[np.ndarray, "n 5"], farthest: float, found: Int[np.ndarray, "room 2"]
) -> int:
    """Counts the pairs, and lists as many as there is room for. No box reaches beyond `farthest` from its centre."""
    count = 0
    for i in range(len(boxes)):
        a = _box(boxes[i])
        last = keys[i] + norm(a[3], a[4]) / 2 + farthest
        for j in range(i + 1, len(boxes)):
            if keys[j] > last:
                break
            b = _box(boxes[j])
            if 2 * norm(a[0] - b[0], a[1] - b[1]) < a[3] + a[4] + b[3] + b[4] and overlap(a, b):
                if count < len(found):
                    found[count, 0], found[count, 1] = i, j
                count += 1
    return count


@helper
def _box(row: Float[np.ndarray, "5"]) -> Box:
    return row[0], row[1], row[2], row[3], row[4]


def touching(steps: Int[np.ndarray, "n"], boxes: Float[np.ndarray, "n 5"]) -> Int[np.ndarray, "pairs 2"]:
    """The pairs of rows that overlap at the same step, the earliest first."""
    found = np.empty((len(boxes), 2), int)
    if not len(boxes):
        return found
    along, farthest = slanted(boxes[:, 0], boxes[:, 1]), np.hypot(boxes[:, 3].max(), boxes[:, 4].max()) / 2
    keys = steps * (np.ptp(along) + 2 * farthest + 1) + along  # each step has a stretch of its own
    order = np.argsort(keys)
    while (count := _sweep(keys[order], boxes[order], farthest, found)) > len(found):
        found = np.empty((count, 2), int)
    return order[found[:count]]
