"""Where a ray enters one part of a shape. Everything is in the shape's unit box."""

import math
from typing import Any

from roadcast.jit import helper
from roadcast.render.shapes import BLOCK, LEAVES, POST, WHEEL
from roadcast.render.vectors import FAR, Vector, along, dot, scale, solid_noise, times, vector

_UP = (0.0, 0.0, 1.0)


@helper
def hit_part(part: Any, stride: float, size: Vector, origin: Vector, direction: Vector) -> tuple[float, Vector]:
    """Distance and outward normal; FAR for a miss, and for a ray that starts inside a closed part."""
    if part["solid"] == BLOCK:
        return _hit_block(part, stride * part["swing"], origin, direction)
    return _hit_round(part, size, origin, direction)


@helper
def _clip(
    span: tuple[float, float, Vector], normal: Vector, offset: float, origin: Vector, direction: Vector
) -> tuple[float, float, Vector]:
    """Narrow a ray's (enter, leave, entry normal) to the half-space normal . p <= offset."""
    enter, leave, entry = span
    closing, gap = dot(normal, direction), offset - dot(normal, origin)
    if abs(closing) < 1e-14:
        return (enter, leave, entry) if gap >= 0 else (FAR, -FAR, entry)
    distance = gap / closing
    if closing > 0:
        return enter, min(leave, distance), entry
    return (distance, leave, normal) if distance > enter else span


@helper
def _hit_block(part: Any, swing: float, origin: Vector, direction: Vector) -> tuple[float, Vector]:
    low, high, top = vector(part["low"]), vector(part["high"]), part["top"]
    origin = origin[0], origin[1], origin[2] - low[2]
    rise = high[2] - low[2]
    span = _clip((-FAR, FAR, _UP), _UP, rise, origin, direction)
    span = _clip(span, (0.0, 0.0, -1.0), 0.0, origin, direction)
    back, front = low[0] + swing, high[0] + swing
    span = _clip(span, (-rise, 0.0, top[0] - back), -back * rise, origin, direction)
    span = _clip(span, (rise, 0.0, front - top[1]), front * rise, origin, direction)
    if span[0] > span[1]:
        return FAR, _UP
    span = _clip(span, (0.0, -rise, top[2] - low[1]), -low[1] * rise, origin, direction)
    enter, leave, normal = _clip(span, (0.0, rise, high[1] - top[3]), high[1] * rise, origin, direction)
    return (enter if 0 < enter <= leave else FAR), normal


@helper
def _hit_round(part: Any, size: Vector, origin: Vector, direction: Vector) -> tuple[float, Vector]:
    """An ellipsoid, or a cylinder: an ellipsoid that ignores one axis, with two caps."""
    low, high, solid = vector(part["low"]), vector(part["high"]), part["solid"]
    squeeze = (
        2 / (high[0] - low[0]),
        0.0 if solid == WHEEL else 2 / (high[1] - low[1]),
        0.0 if solid == POST else 2 / (high[2] - low[2]),
    )
    start, step = times(along(origin, along(low, high, 1.0), -0.5), squeeze), times(direction, squeeze)
    speed = dot(step, step) + 1e-30
    closest = -dot(start, step) / speed
    passing = along(start, step, closest)
    thickness = 1 - dot(passing, passing)
    if thickness <= 0:
        return FAR, _UP
    half = math.sqrt(thickness / speed)
    if solid == LEAVES:  # shells of noise, thinner towards the rim, give a ragged outline and dappled shade
        for depth in (-1.0, -0.4, 0.5):
            distance = closest + depth * half
            point = times(along(origin, direction, distance), size)
            if distance > 0 and 0.6 * solid_noise(point, 1.3) + solid_noise(point, 4.5) > 0.22 - 0.42 * thickness:
                return distance, times(along(start, step, distance), squeeze)
        return FAR, _UP
    span = closest - half, closest + half, times(along(start, step, closest - half), squeeze)
    if solid in (WHEEL, POST):
        axis = _UP if solid == POST else (0.0, 1.0, 0.0)
        span = _clip(span, axis, dot(axis, high), origin, direction)
        span = _clip(span, scale(axis, -1.0), -dot(axis, low), origin, direction)
    return (span[0] if 0 < span[0] <= span[1] else FAR), span[2]
