"""A map's lanes as points about two metres apart, each linked to those ahead, behind and beside it."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Int, Shaped

from roadcast.geometry.search import count_below
from roadcast.jit import helper, lean_kernel

SPACING = 2.0
CELL = 8.0
BRANCHES = 4
_ROW = 2**26
POINT = np.dtype(
    [
        *((name, np.float64) for name in ("x", "y", "heading", "cos", "sin", "width")),
        ("top_speed", np.float64),  # that its bend allows
        ("rank", np.float64),  # the seconds of head start that it gives to crossing traffic
        ("next", np.int32, BRANCHES),  # the straightest first; -1 for none, as in the links below
        *((name, np.int32) for name in ("previous", "left", "right", "opposite", "lane", "signal")),
        ("junction", np.bool_),
    ],
    align=True,
)
Points = Shaped[np.ndarray, "points"]


class Cells(NamedTuple):
    """The points in the order of the grid cells that hold them."""

    keys: Int[np.ndarray, "points"]
    order: Int[np.ndarray, "points"]


def cells_of(points: Points) -> Cells:
    keys = (points["x"] // CELL).astype(np.int64) * _ROW + (points["y"] // CELL).astype(np.int64)
    order = np.argsort(keys, kind="stable")
    return Cells(keys[order], order)


@helper
def norm(x: float, y: float) -> float:
    """Several times faster than `math.hypot`."""
    return math.sqrt(x * x + y * y)


@helper
def wrapped(angle: float) -> float:
    return angle - 2 * math.pi * math.floor(angle / (2 * math.pi) + 0.5)


@helper
def _column(cells: Cells, x: float, y: float, column: int) -> tuple[int, int]:
    """The span of `cells.order` for three cells of a column beside a place."""
    key = (math.floor(x / CELL) + column) * _ROW + math.floor(y / CELL)
    return count_below(cells.keys, key - 1), count_below(cells.keys, key + 2)


@lean_kernel
def nearest(points: Points, cells: Cells, x: float, y: float, heading: float, tolerance: float) -> tuple[int, float]:
    """The nearest point within a cell's width that runs within `tolerance` of a heading, and its distance; or -1."""
    found, least = -1, CELL**2
    for column in range(-1, 2):
        first, last = _column(cells, x, y, column)
        for index in cells.order[first:last]:
            point = points[index]
            distance = (point["x"] - x) ** 2 + (point["y"] - y) ** 2
            if distance < least and abs(wrapped(point["heading"] - heading)) <= tolerance:
                found, least = index, distance
    return found, math.sqrt(least)


@lean_kernel
def link_sideways(points: Points, cells: Cells, centre_side: float) -> None:
    """Find each point's neighbours, and mark it as a junction if another lane crosses there.

    `centre_side` is 1 where oncoming traffic passes on the left, else -1.
    """
    for point in points:
        cos, sin = point["cos"], point["sin"]
        left = right = opposite = np.inf
        for column in range(-1, 2):
            first, last = _column(cells, point["x"], point["y"], column)
            for index in cells.order[first:last]:
                other = points[index]
                dx, dy = other["x"] - point["x"], other["y"] - point["y"]
                ahead, aside = abs(dx * cos + dy * sin), dy * cos - dx * sin
                if ahead > 1.6 or other["lane"] == point["lane"]:
                    continue
                turn = abs(wrapped(other["heading"] - point["heading"]))
                widths = 2 * abs(aside) / (point["width"] + other["width"])
                if turn < 0.35 and 0.65 < widths < 1.35:
                    if aside > 0 and ahead < left:
                        left, point["left"] = ahead, index
                    if aside < 0 and ahead < right:
                        right, point["right"] = ahead, index
                elif turn > 2.75 and aside * centre_side > 1.5 and ahead + abs(aside) < opposite:
                    opposite, point["opposite"] = ahead + abs(aside), index
                elif 0.7 < turn < 2.5 and abs(aside) < 1.2:
                    point["junction"] = True


@lean_kernel
def walk(points: Points, index: int, metres: float) -> int:
    """The point so far straight on, or back if negative; -1 if the lanes end first."""
    left = abs(metres)
    while index >= 0 and left > SPACING / 2:
        here = points[index]
        index = here["next"][0] if metres > 0 else here["previous"]
        if index >= 0:
            left -= max(norm(points[index]["x"] - here["x"], points[index]["y"] - here["y"]), 0.05)
    return index
