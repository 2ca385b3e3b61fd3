"""Which boxes touch, seen from above."""

import math

import numpy as np
from jaxtyping import Float, Int

from roadcast.jit import kernel
from roadcast.traffic.points import norm

Box = tuple[float, float, float, float, float]
"""x, y, heading, length, width."""


@kernel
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


@kernel
def _sweep(
    steps: Int[np.ndarray, "n"], along: Float[np.ndarray, "n"], boxes: Float[np.ndarray, "n 5"]
) -> Int[np.ndarray, "m 2"]:
    pairs = [(0, 0)][:0]
    widest = (boxes[:, 3] + boxes[:, 4]).max()
    for i in range(len(boxes)):
        a = boxes[i]
        for j in range(i + 1, len(boxes)):
            b = boxes[j]
            if steps[j] != steps[i] or along[j] - along[i] > widest:
                break
            near = 2 * norm(a[0] - b[0], a[1] - b[1]) < a[3] + a[4] + b[3] + b[4]
            if near and overlap((a[0], a[1], a[2], a[3], a[4]), (b[0], b[1], b[2], b[3], b[4])):
                pairs.append((i, j))
    found = np.empty((len(pairs), 2), np.int64)
    for row, (i, j) in enumerate(pairs):
        found[row, 0], found[row, 1] = i, j
    return found


def touching(steps: Int[np.ndarray, "n"], boxes: Float[np.ndarray, "n 5"]) -> Int[np.ndarray, "pairs 2"]:
    """The pairs of rows that overlap at the same step, the earliest first."""
    if not len(boxes):
        return np.empty((0, 2), int)
    along = 0.8 * boxes[:, 0] + 0.6 * boxes[:, 1]  # roads seldom run square to this
    order = np.argsort(steps * (np.ptp(along) + 1) + along)
    return order[_sweep(steps[order], along[order], boxes[order])]
