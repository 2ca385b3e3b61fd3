"""Where a ray enters one part of a shape. Everything is in the shape's unit box."""

import math
from typing import Any

from roadcast.jit import helper, inlined
from roadcast.render.shapes import BLOCK, LEAVES, POST, WHEEL
from roadcast.render.vectors import FAR, Vector, along, dot, scale, solid_noise, times, unit, vector

_UP = (0.0, 0.0, 1.0)
_CURVED = 0.6


@inlined
def hit_part(part: Any, body: Any, origin: Vector, direction: Vector, limit: float) -> tuple[float, Vector]:
    """Distance and outward normal; FAR for a miss, for a ray from inside a closed part, and maybe beyond `limit`."""
    if part["solid"] == BLOCK:
        enter, leave, face = _hit_block(part, body["stride"] * part["swing"], origin, direction)
        if enter < limit and part["squeeze"][0] > 0:
            return _cut(part, vector(body["size"]), (enter, leave, face), origin, direction)
        return enter, face
    return _hit_round(part, vector(body["size"]), origin, direction, limit)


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
def _narrow(enter: float, leave: float, closing: float, gap: float) -> tuple[float, float, float]:
    """As `_clip`, without a branch. The distance at which the ray enters the half-space comes last."""
    distance = gap / (closing if abs(closing) >= 1e-14 else 1e-14)
    entry = distance if closing <= -1e-14 else -FAR
    return max(enter, entry), min(leave, FAR if closing <= -1e-14 else distance), entry


@inlined
def _hit_block(part: Any, swing: float, origin: Vector, direction: Vector) -> tuple[float, float, Vector]:
    """Where the ray enters and leaves, and the normal where it enters."""
    low, high, top = vector(part["low"]), vector(part["high"]), part["top"]
    origin = origin[0], origin[1], origin[2] - low[2]
    rise, back, front = high[2] - low[2], low[0] + swing, high[0] + swing
    rear, nose = (-rise, 0.0, top[0] - back), (rise, 0.0, front - top[1])
    right, left = (0.0, -rise, top[2] - low[1]), (0.0, rise, high[1] - top[3])
    enter, leave, at_top = _narrow(-FAR, FAR, direction[2], rise - origin[2])
    enter, leave, at_foot = _narrow(enter, leave, -direction[2], origin[2])
    enter, leave, at_rear = _narrow(enter, leave, dot(rear, direction), -back * rise - dot(rear, origin))
    enter, leave, at_nose = _narrow(enter, leave, dot(nose, direction), front * rise - dot(nose, origin))
    enter, leave, at_right = _narrow(enter, leave, dot(right, direction), -low[1] * rise - dot(right, origin))
    enter, leave, _ = _narrow(enter, leave, dot(left, direction), high[1] * rise - dot(left, origin))
    if not 0 < enter <= leave:
        return FAR, FAR, _UP
    if max(at_top, at_foot) == enter:
        return enter, leave, (0.0, 0.0, 1.0 if at_top == enter else -1.0)
    side = rear if at_rear == enter else nose if at_nose == enter else right if at_right == enter else left
    return enter, leave, side


@helper
def from_centre(part: Any, point: Vector) -> Vector:
    """In radii of the ellipsoid that cuts the part."""
    return times(along(point, vector(part["centre"]), -1.0), vector(part["squeeze"]))


@helper
def _chord(start: Vector, step: Vector) -> tuple[float, float, float]:
    """Of a ray through the unit ball: its middle, half its length, and the square of that in radii; 0 for a miss."""
    slowness = 1 / (dot(step, step) + 1e-30)
    closest = -dot(start, step) * slowness
    passing = along(start, step, closest)
    thickness = max(1 - dot(passing, passing), 0.0)
    return closest, math.sqrt(thickness * slowness), thickness


@helper
def _cut(
    part: Any, size: Vector, span: tuple[float, float, Vector], origin: Vector, direction: Vector
) -> tuple[float, Vector]:
    """A block within its ellipsoid. The normals of its flat faces lean the ellipsoid's way, so they look curved too."""
    squeeze, (enter, leave, face) = vector(part["squeeze"]), span
    start, step = from_centre(part, origin), times(direction, squeeze)
    closest, half, _ = _chord(start, step)
    distance = max(enter, closest - half)
    if distance >= min(leave, closest + half):
        return FAR, _UP
    outward = times(along(start, step, distance), squeeze)
    if distance > enter:
        return distance, outward
    to_metres = (1 / size[0], 1 / size[1], 1 / size[2])
    return distance, times(along(unit(times(face, to_metres)), unit(times(outward, to_metres)), _CURVED), size)


@inlined
def _hit_round(part: Any, size: Vector, origin: Vector, direction: Vector, limit: float) -> tuple[float, Vector]:
    """An ellipsoid, or a cylinder: an ellipsoid that ignores one axis, with two caps."""
    low, high, solid = vector(part["low"]), vector(part["high"]), part["solid"]
    squeeze = (
        2 / (high[0] - low[0]),
        0.0 if solid == WHEEL else 2 / (high[1] - low[1]),
        0.0 if solid == POST else 2 / (high[2] - low[2]),
    )
    start, step = times(along(origin, along(low, high, 1.0), -0.5), squeeze), times(direction, squeeze)
    closest, half, thickness = _chord(start, step)
    if thickness <= 0:
        return FAR, _UP
    if solid == LEAVES:  # shells of noise, thinner towards the rim, give a ragged outline and dappled shade
        for depth in (-1.0, -0.4, 0.5):
            distance = closest + depth * half
            if distance > limit:
                break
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
