"""The road map as exact lookups: what covers a point of the ground, and how much paint lies on it.

Each cell of a coarse grid knows what covers its centre and lists the segments nearby. Crossing an outline on
the way from the centre to a point flips that cover, so edges stay sharp at any distance.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from jaxtyping import Float, Int

from roadcast.jit import inlined
from roadcast.render.vectors import bilinear, clamp, ramp
from roadcast.scene.roadmap import Line, outlines_of, segments_of

ON_ROAD, ON_WALKWAY, WHITE, YELLOW = 1, 2, 4, 8
WINDOW = 640.0
"""The side of the square that one `Ground` covers."""
_CELL = 2.0
_REACH = 0.6  # segments are listed in cells this near, for the width of paint and kerbs
_DASH, _GAP = 3.0, 5.0


class Ground(NamedTuple):
    corner: tuple[float, float]
    cover: Int[np.ndarray, "side side"]
    starts: Int[np.ndarray, "cells"]
    segments: Float[np.ndarray, "listed 6"]
    """Start, end, kind and width; grouped by cell."""
    farmed: Float[np.ndarray, "side side"]
    """1 well away from the road, where fields lie. In a town it is empty."""


def ground_segments(
    road: shapely.Geometry, walkway: shapely.Geometry, crossings: list[shapely.Geometry], lines: list[Line]
) -> Float[np.ndarray, "n 6"]:
    groups = [(outlines_of(road), ON_ROAD, 0.0), (outlines_of(walkway), ON_WALKWAY, 0.0)]
    groups += [(_zebra(crossing), WHITE, 0.5) for crossing in crossings if crossing.area > 0]
    groups += [
        (_strokes(line), YELLOW if line.colour == "yellow" else WHITE, 0.4 if line.kind == "stop" else 0.13)
        for line in lines
    ]
    pieces = [(segments_of(strokes, _CELL).reshape(-1, 4), kind, width) for strokes, kind, width in groups if strokes]
    return np.vstack([np.empty((0, 6)), *(np.c_[ends, np.tile(rest, (len(ends), 1))] for ends, *rest in pieces)])


def _strokes(line: Line) -> list[shapely.Geometry]:
    path = shapely.LineString(line.points)
    if path.length == 0:
        return []
    if line.pattern == "dashed":
        stations = np.arange(0, path.length, _DASH + _GAP)[:, None] + [0, _DASH]
        dashes = shapely.linestrings(shapely.get_coordinates(path.interpolate(stations)).reshape(-1, 2, 2))
        return list(dashes[shapely.length(dashes) > 0])  # the last may start at the very end
    return [path.offset_curve(-0.13), path.offset_curve(0.13)] if line.pattern == "double" else [path]


def _zebra(crossing: shapely.Geometry) -> list[shapely.Geometry]:
    a, b, c = shapely.get_coordinates(crossing.oriented_envelope)[:3]
    short, long = sorted([a - b, c - b], key=lambda side: float(side @ side))
    length = np.linalg.norm(long)
    starts = b + np.arange(0.6, length - 0.25, 1.0)[:, None] * long / length
    return list(shapely.intersection(shapely.linestrings(np.stack([starts, starts + short], axis=1)), crossing))


def build_ground(
    road: shapely.Geometry,
    walkway: shapely.Geometry,
    segments: Float[np.ndarray, "n 6"],
    centre: Float[np.ndarray, "2"],
    country: bool,
) -> Ground:
    side = round(WINDOW / _CELL)
    corner = centre - WINDOW / 2 + [0.01373, 0.02917]  # keeps cell centres off outlines with round coordinates
    x, y = np.meshgrid(*(corner[:, None] + (np.arange(side) + 0.5) * _CELL), indexing="ij")
    cover = ON_ROAD * shapely.contains_xy(road, x, y) + ON_WALKWAY * shapely.contains_xy(walkway, x, y)

    ends = segments[:, :4].reshape(-1, 2, 2) - corner
    first, last = (ends.min(axis=1) - _REACH) // _CELL, (ends.max(axis=1) + _REACH) // _CELL
    cells = first[:, None] + np.argwhere(np.ones((3, 3)))
    segment, which = np.nonzero(((cells <= last[:, None]) & (cells >= 0) & (cells < side)).all(axis=-1))
    keys = cells[segment, which] @ [side, 1]
    order = np.argsort(keys, kind="stable")
    starts = np.searchsorted(keys[order], np.arange(side * side + 1))
    farmed = cv2.GaussianBlur((cover == 0).astype(np.float32), (0, 0), 2) if country else np.empty((0, 0), np.float32)
    return Ground(
        (float(corner[0]), float(corner[1])), cover.astype(np.int64), starts, segments[segment[order]], farmed
    )


@inlined
def _cell(ground: Ground, x: float, y: float) -> tuple[int, int, int, int]:
    """Its indices, or -1 outside the window, and its range of segments."""
    i, j = math.floor((x - ground.corner[0]) / _CELL), math.floor((y - ground.corner[1]) / _CELL)
    side = len(ground.cover)
    if not (0 <= i < side and 0 <= j < side):
        return -1, -1, 0, 0
    return i, j, ground.starts[i * side + j], ground.starts[i * side + j + 1]


@inlined
def cover_at(ground: Ground, x: float, y: float) -> int:
    """ON_ROAD and ON_WALKWAY as bits."""
    i, j, start, end = _cell(ground, x, y)
    if i < 0:
        return 0
    cover = ground.cover[i, j]
    cx, cy = ground.corner[0] + (i + 0.5) * _CELL, ground.corner[1] + (j + 0.5) * _CELL
    for at in range(start, end):
        row = ground.segments[at]
        if row[4] < WHITE:
            ax, ay, bx, by, px, py = row[0] - cx, row[1] - cy, row[2] - cx, row[3] - cy, x - cx, y - cy
            straddles = (px * ay > py * ax) != (px * by > py * bx)
            if straddles and (ax * by > ay * bx) != ((ax - px) * (by - py) > (ay - py) * (bx - px)):
                cover ^= int(row[4])
    return cover


@inlined
def farmed_at(ground: Ground, x: float, y: float) -> float:
    u, v = (x - ground.corner[0]) / _CELL - 0.5, (y - ground.corner[1]) / _CELL - 0.5
    inside = 0 <= u < len(ground.farmed) - 1 and 0 <= v < len(ground.farmed) - 1
    return ramp(0.84, 0.94, bilinear(ground.farmed, u, v)) if inside else 1.0


@inlined
def marks_at(ground: Ground, x: float, y: float, blur: float, smear: tuple[float, float]) -> tuple[float, float, float]:
    """The shares of white and yellow paint in a pixel, and the distance to the road's edge up to _REACH.

    The pixel covers `blur` metres in every direction, and the vector `smear` more along the line of sight.
    """
    _, _, start, end = _cell(ground, x, y)
    white, yellow, edge = 0.0, 0.0, _REACH
    for at in range(start, end):
        row = ground.segments[at]
        dx, dy = row[2] - row[0], row[3] - row[1]
        length = math.sqrt(dx * dx + dy * dy)
        dx, dy = dx / length, dy / length
        ahead, aside = (x - row[0]) * dx + (y - row[1]) * dy, abs((y - row[1]) * dx - (x - row[0]) * dy)
        if row[4] == ON_ROAD:
            edge = min(edge, max(aside, -ahead, ahead - length))
        elif row[4] >= WHITE and -0.005 <= ahead <= length + 0.005:
            width = blur + abs(smear[1] * dx - smear[0] * dy)
            share = min(clamp((row[5] / 2 - aside) / width + 0.5), row[5] / width)
            if row[4] == WHITE:
                white = max(white, share)
            else:
                yellow = max(yellow, share)
    return white, yellow, edge
