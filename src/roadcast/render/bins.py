"""The parts of all bodies, sorted into the cells of a picture, for rays that share an origin or a direction.

A camera's ray, or one towards the sun, is a single point of such a picture. It is tested only against the parts
whose outline holds that point, the nearest first.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from roadcast.geometry import pose
from roadcast.geometry.camera import Camera
from roadcast.jit import helper, inlined, kernel
from roadcast.render.bodies import Hierarchy, in_world
from roadcast.render.shapes import BALL, BLOCK, LEAVES
from roadcast.render.solids import hit_part
from roadcast.render.vectors import (
    FAR,
    Vector,
    along,
    dot,
    mix,
    rotate,
    rotate_back,
    transform,
    unit,
    vector,
)

Window = tuple[float, float, float, float]
"""The least u and v, then the greatest."""
_NEAR, _SLACK = 1e-3, 1e-4
_CELL_PIXELS, _MOST_CELLS = 4, 128
_SUN_WINDOW, _SUN_CELLS = (-110.0, -110.0, 110.0, 110.0), 80  # metres around the eye; the rim's cells hold the rest


class Bins(NamedTuple):
    corner: tuple[float, float]
    density: tuple[float, float]
    """Cells in a unit of u and of v."""
    side: int
    starts: Int[np.ndarray, "cells"]
    listed: Int[np.ndarray, "listed"]
    """Rows of `outlines`, grouped by cell."""
    outlines: Float[np.ndarray, "parts 7"]
    """Each part's window, its least depth, its body and its row of the tree's parts."""


def _camera_window(camera: Camera) -> Window:
    low, high = camera.ray_bounds().astype(float)
    margin = (high - low) / min(camera.size)  # for rays between the pixels
    return *low - margin, *high + margin


def camera_outlines(tree: Hierarchy, camera: Camera, world_from_camera: pose.Pose) -> Float[np.ndarray, "parts 7"]:
    """As in `Bins`, body by body."""
    return _outlines(tree, pose.invert(world_from_camera), True, _camera_window(camera))


def camera_bins(tree: Hierarchy, camera: Camera, world_from_camera: pose.Pose) -> Bins:
    side = min(max(camera.size) // _CELL_PIXELS, _MOST_CELLS)
    return _sort(camera_outlines(tree, camera, world_from_camera), _camera_window(camera), side)


def sun_bins(tree: Hierarchy, to_sun: Vector, eye: Float[np.ndarray, "3"]) -> tuple[Bins, pose.Pose]:
    """The bins, and `sun_from_world`, whose z is the depth in sunlight."""
    x, y, z = to_sun
    level = np.hypot(x, y)
    axes = np.array([(-y / level, x / level, 0), (x * z / level, y * z / level, -level), (-x, -y, -z)])
    sun_from_world = pose.from_parts(axes, -axes @ eye)
    outlines = _outlines(tree, sun_from_world, False, (-FAR, -FAR, FAR, FAR))
    return _sort(outlines, _SUN_WINDOW, _SUN_CELLS), sun_from_world


def _sort(outlines: Float[np.ndarray, "parts 7"], window: Window, side: int) -> Bins:
    density = side / (window[2] - window[0]), side / (window[3] - window[1])
    outlines = outlines[np.argsort(outlines[:, 4])]
    return Bins(window[:2], density, side, *_list(outlines, window[:2], density, side), outlines)


@helper
def _extent(part: Any, stride: float) -> tuple[Vector, Vector]:
    """A part's bounds in its body's unit box."""
    low, high, top, swing = vector(part["low"]), vector(part["high"]), part["top"], stride * part["swing"]
    if part["solid"] != BLOCK:
        return low, high
    return (
        (min(low[0] + swing, top[0]), min(low[1], top[2]), low[2]),
        (max(high[0] + swing, top[1]), max(high[1], top[3]), high[2]),
    )


@helper
def _corner(body: Any, view_from_world: pose.Pose, low: Vector, high: Vector, bits: int) -> Vector:
    local = high[0] if bits & 1 else low[0], high[1] if bits & 2 else low[1], high[2] if bits & 4 else low[2]
    return transform(view_from_world, in_world(body, local))


@helper
def _outline(corners: Float[np.ndarray, "8 3"], perspective: bool, window: Window, row: Float[np.ndarray, "7"]) -> bool:
    """Fill in a box's window and least depth, and say whether it shows. Its edges are cut just before a camera."""
    left, top, right, bottom, near = FAR, FAR, -FAR, -FAR, FAR
    for bits in range(8):
        here = vector(corners[bits])
        near = min(near, here[2])
        behind = perspective and here[2] < _NEAR
        for edge in range(3 if behind else 1):
            u, v, depth = here
            if behind:
                there = vector(corners[bits ^ (1 << edge)])
                if there[2] < _NEAR:
                    continue
                u, v, depth = along(here, along(there, here, -1.0), (_NEAR - depth) / (there[2] - depth))
            if perspective:
                u, v = u / depth, v / depth
            left, top, right, bottom = min(left, u), min(top, v), max(right, u), max(bottom, v)
    row[0], row[1], row[2], row[3], row[4] = left - _SLACK, top - _SLACK, right + _SLACK, bottom + _SLACK, near - _NEAR
    return left < window[2] and top < window[3] and right > window[0] and bottom > window[1]


@helper
def _round_off(corners: Float[np.ndarray, "8 3"], perspective: bool, row: Float[np.ndarray, "7"]) -> None:
    """Narrow a box's window and least depth to those of the ellipsoid in it, if that lies before the camera."""
    centre = mix(vector(corners[0]), vector(corners[7]), 0.5)
    depths = _half_edges(corners, 2)
    near = centre[2] - math.sqrt(dot(depths, depths))
    if perspective and near < 0.1:
        return
    row[4] = near - _NEAR
    for axis in range(2):
        edges = _half_edges(corners, axis)
        middle, reach = centre[axis], math.sqrt(dot(edges, edges))
        if perspective:  # the two planes through the camera that touch it
            scale = centre[2] ** 2 - dot(depths, depths)
            middle = (centre[axis] * centre[2] - dot(edges, depths)) / scale
            reach = math.sqrt(max(middle**2 - (centre[axis] ** 2 - dot(edges, edges)) / scale, 0.0))
        row[axis], row[axis + 2] = middle - reach - _SLACK, middle + reach + _SLACK


@helper
def _half_edges(corners: Float[np.ndarray, "8 3"], axis: int) -> Vector:
    first = corners[0, axis]
    return (corners[1, axis] - first) / 2, (corners[2, axis] - first) / 2, (corners[4, axis] - first) / 2


@kernel
def _outlines(
    tree: Hierarchy, view_from_world: pose.Pose, perspective: bool, window: Window
) -> Float[np.ndarray, "parts 7"]:
    total = 0
    for body in tree.bodies:
        total += body["parts"][1] - body["parts"][0]
    rows, corners, count = np.empty((total, 7), np.float32), np.empty((8, 3)), 0
    for number, body in enumerate(tree.bodies):
        first, last = body["parts"][0], body["parts"][1]
        for part in range(first - 1, last):  # the whole body comes first, and may spare the rest
            low, high = (-0.5, -0.5, 0.0), (0.5, 0.5, 1.0)
            if part >= first:
                low, high = _extent(tree.parts[part], body["stride"])
            for bits in range(8):
                corners[bits, 0], corners[bits, 1], corners[bits, 2] = _corner(body, view_from_world, low, high, bits)
            shows = _outline(corners, perspective, window, rows[count])
            if part < first and not shows:
                break
            if part >= first and shows:
                if tree.parts[part]["solid"] in (BALL, LEAVES):
                    _round_off(corners, perspective, rows[count])
                rows[count, 5], rows[count, 6] = number, part
                count += 1
    return rows[:count]


@helper
def _cell(value: float, corner: float, density: float, side: int) -> int:
    return int(min(max((value - corner) * density, 0.0), side - 1.0))


@kernel
def _list(
    outlines: Float[np.ndarray, "parts 7"], corner: tuple[float, float], density: tuple[float, float], side: int
) -> tuple[Int[np.ndarray, "cells"], Int[np.ndarray, "listed"]]:
    """A counting sort, which keeps the outlines' order within a cell."""
    starts, listed = np.zeros(side * side + 2, np.uint32), np.empty(0, np.uint32)
    for counting in (True, False):
        for row, outline in enumerate(outlines):
            left, right = _cell(outline[0], corner[0], density[0], side), _cell(outline[2], corner[0], density[0], side)
            top, bottom = _cell(outline[1], corner[1], density[1], side), _cell(outline[3], corner[1], density[1], side)
            for line in range(top, bottom + 1):
                for cell in range(line * side + left, line * side + right + 1):
                    if not counting:
                        listed[starts[cell + 1]] = row
                    starts[cell + 1 + counting] += 1
        if counting:
            for cell in range(1, len(starts)):
                starts[cell] += starts[cell - 1]
            listed = np.empty(starts[-1], np.uint32)
    return starts, listed


@inlined
def hit_in_bins(
    tree: Hierarchy, bins: Bins, at: Vector, origin: Vector, direction: Vector, any_will_do: bool
) -> tuple[float, int, int, Vector]:
    """As `first_hit`, for the ray at u, v among the parts that begin before a depth, which `at` holds.

    That depth also limits the distance, unless `any_will_do`, which takes the first hit that it finds.
    """
    u, v, depth = at
    cell = _cell(v, bins.corner[1], bins.density[1], bins.side) * bins.side
    cell += _cell(u, bins.corner[0], bins.density[0], bins.side)
    limit, found, found_part, normal = FAR if any_will_do else depth, -1, -1, (0.0, 0.0, 1.0)
    outlines = bins.outlines
    for index in range(bins.starts[np.uint64(cell)], bins.starts[np.uint64(cell + 1)]):
        row = bins.listed[np.uint64(index)]
        if outlines[row, 4] > depth:
            break
        if (outlines[row, 0] < u) & (outlines[row, 1] < v) & (outlines[row, 2] > u) & (outlines[row, 3] > v):
            number, part = int(outlines[row, 5]), int(outlines[row, 6])
            body = tree.bodies[np.uint64(number)]
            start, step = transform(body["unit_from_world"], origin), rotate(body["unit_from_world"], direction)
            distance, facing = hit_part(tree.parts[np.uint64(part)], body, start, step, limit)
            if distance < limit or (distance == limit and part < found_part):
                depth, limit, found, found_part, normal = distance, distance, number, part, facing
                if any_will_do:
                    return limit, found, found_part, normal
    if found >= 0:
        normal = unit(rotate_back(tree.bodies[found]["unit_from_world"], normal))
    return limit, found, found_part, normal
