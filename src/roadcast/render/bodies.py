"""Shapes placed in the world, and the hierarchy of bounding boxes that finds them along a ray."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int, Shaped
from numpy.typing import ArrayLike

from roadcast.geometry import boxes, pose
from roadcast.jit import helper, inlined, kernel
from roadcast.render.catalogue import PARTS, SHAPES
from roadcast.render.solids import hit_part
from roadcast.render.vectors import (
    FAR,
    Vector,
    along,
    position,
    ramp,
    reciprocal,
    rotate,
    rotate_back,
    times,
    transform,
    unit,
    vector,
)

BODY = np.dtype(
    [
        ("unit_from_world", np.float64, (3, 4)),
        ("bounds", np.float64, 6),
        ("size", np.float64, 3),
        ("colour", np.float64, 3),
        ("parts", np.int64, 2),
        ("label", np.int64),
        ("instance", np.int64),  # 0 for scenery
        ("variety", np.float64),  # a random number of its own
        ("stride", np.float64),  # -1..1 through a step
        ("shows", np.int64),  # the material of a traffic light's lit lens
        ("painted", np.bool_),  # its colour was asked for
        ("running", np.bool_),  # not parked
        ("braking", np.bool_),
        ("from_photo", np.bool_),
    ],
    align=True,
)
Bodies = Shaped[np.ndarray, "bodies"]
_CONTACT = 0.45  # how far the dark patch under a vehicle reaches


def make_bodies(shapes: list[str], size: ArrayLike, label: ArrayLike, colour: ArrayLike = 0.5) -> Bodies:
    bodies = np.zeros(len(shapes), BODY)
    if shapes:
        bodies["parts"] = [SHAPES[shape] for shape in shapes]
        bodies["size"], bodies["label"], bodies["colour"] = size, label, colour
    return bodies


def place(bodies: Bodies, world_from_box: pose.Pose) -> Bodies:
    """Copies of the bodies with their centres at these poses."""
    placed = bodies.copy()
    placed["unit_from_world"] = pose.invert(world_from_box)[:, :3] / bodies["size"][..., None]
    placed["unit_from_world"][:, 2, 3] += 0.5
    corners = boxes.corners(world_from_box, bodies["size"])
    margin = (bodies["instance"] > 0)[:, None] * np.array([_CONTACT, _CONTACT, 0]) + 1e-6
    placed["bounds"] = np.hstack([corners.min(axis=1) - margin, corners.max(axis=1) + margin])
    return placed


class Hierarchy(NamedTuple):
    """Nodes in depth-first order, so a search needs no stack: go on to the next node, or skip the subtree."""

    bounds: Float[np.ndarray, "nodes 6"]
    links: Int[np.ndarray, "nodes 2"]
    """The node after this subtree, and the body of a leaf or else -1."""
    bodies: Bodies
    parts: Shaped[np.ndarray, "parts"]


def build_hierarchy(bodies: Bodies, eye: Float[np.ndarray, "3"]) -> Hierarchy:
    bounds, links = _split(np.ascontiguousarray(bodies["bounds"]), np.array(eye, dtype=float))
    return Hierarchy(bounds, links, bodies, PARTS)


@kernel
def _split(
    extents: Float[np.ndarray, "bodies 6"], eye: Float[np.ndarray, "3"]
) -> tuple[Float[np.ndarray, "nodes 6"], Int[np.ndarray, "nodes 2"]]:
    """Halve the space of centres on its longer side; the half nearer the eye comes first and hides the other."""
    count = len(extents)
    bounds, links = np.empty((max(2 * count - 1, 0), 6)), np.empty((max(2 * count - 1, 0), 2), np.int64)
    order = np.arange(count)
    pending = [(0, count)]
    for node in range(len(links)):
        start, end = pending.pop()
        links[node, 0] = node + 2 * (end - start) - 1
        links[node, 1] = order[start] if end - start == 1 else -1
        widest, axis, cut = -1.0, 0, 0.0
        for side in range(3):
            low, high, first, last = FAR, -FAR, FAR, -FAR
            for body in order[start:end]:
                low, high = min(low, extents[body, side]), max(high, extents[body, side + 3])
                centre = extents[body, side] + extents[body, side + 3]
                first, last = min(first, centre), max(last, centre)
            bounds[node, side], bounds[node, side + 3] = low, high
            if last - first > widest:
                widest, axis, cut = last - first, side, (first + last) / 2
        middle = start
        for at in range(start, end):
            if (extents[order[at], axis] + extents[order[at], axis + 3] < cut) == (2 * eye[axis] < cut):
                order[at], order[middle] = order[middle], order[at]
                middle += 1
        if end - start > 1:
            middle = middle if start < middle < end else (start + end) // 2
            pending.append((middle, end))
            pending.append((start, middle))
    return bounds, links


@helper
def in_world(body: Any, point: Vector) -> Vector:
    """A point of a body's unit box."""
    matrix, size = body["unit_from_world"], vector(body["size"])
    return rotate_back(matrix, times(along(point, position(matrix), -1.0), times(size, size)))


@helper
def _hit_body(
    body: Any, parts: Shaped[np.ndarray, "parts"], origin: Vector, direction: Vector, limit: float
) -> tuple[float, int, Vector]:
    """Distance, part and unit-box normal of the first hit before `limit`; the part is -1 if there is none."""
    start, step = transform(body["unit_from_world"], origin), rotate(body["unit_from_world"], direction)
    found, normal = -1, (0.0, 0.0, 1.0)
    inverse = reciprocal(step[0]), reciprocal(step[1]), reciprocal(step[2])
    if _crosses((-0.501, -0.501, -0.001), (0.501, 0.501, 1.001), start, inverse, limit):
        for part in range(body["parts"][0], body["parts"][1]):
            distance, facing = hit_part(parts[part], body, start, step, limit)
            if distance < limit:
                limit, found, normal = distance, part, facing
    return limit, found, normal


@helper
def _crosses(low: Vector, high: Vector, origin: Vector, inverse: Vector, limit: float) -> bool:
    x0, x1 = (low[0] - origin[0]) * inverse[0], (high[0] - origin[0]) * inverse[0]
    y0, y1 = (low[1] - origin[1]) * inverse[1], (high[1] - origin[1]) * inverse[1]
    z0, z1 = (low[2] - origin[2]) * inverse[2], (high[2] - origin[2]) * inverse[2]
    enter = max(max(min(x0, x1), min(y0, y1)), max(min(z0, z1), 0.0))
    return enter <= min(min(max(x0, x1), max(y0, y1)), min(max(z0, z1), limit))


@helper
def first_hit(tree: Hierarchy, origin: Vector, direction: Vector, limit: float) -> tuple[float, int, int, Vector]:
    """Distance, body, part and world normal of the nearest hit before `limit`; the body is -1 if there is none."""
    bounds, links = tree.bounds, tree.links
    inverse = reciprocal(direction[0]), reciprocal(direction[1]), reciprocal(direction[2])
    found, found_part, normal = -1, -1, (0.0, 0.0, 1.0)
    node = np.uint64(0)
    while node < np.uint64(len(links)):
        low = bounds[node, 0], bounds[node, 1], bounds[node, 2]
        high = bounds[node, 3], bounds[node, 4], bounds[node, 5]
        if not _crosses(low, high, origin, inverse, limit):
            node = np.uint64(links[node, 0])
            continue
        body = links[node, 1]
        node += np.uint64(1)
        if body >= 0:
            limit, part, facing = _hit_body(tree.bodies[body], tree.parts, origin, direction, limit)
            if part >= 0:
                found, found_part, normal = body, part, facing
    if found >= 0:
        normal = unit(rotate_back(tree.bodies[found]["unit_from_world"], normal))
    return limit, found, found_part, normal


@inlined
def open_sky(tree: Hierarchy, point: Vector) -> float:
    """The share of skylight that agents leave to a point on the ground."""
    light, node = 1.0, 0
    while node < len(tree.links):
        box = tree.bounds[node]
        if not (box[0] < point[0] < box[3] and box[1] < point[1] < box[4]):
            node = tree.links[node, 0]
            continue
        index = tree.links[node, 1]
        node += 1
        if index >= 0 and tree.bodies[index]["instance"] > 0:
            body = tree.bodies[index]
            x, y, _ = transform(body["unit_from_world"], point)
            outside = max((abs(x) - 0.5) * body["size"][0], (abs(y) - 0.5) * body["size"][1])
            light *= 1 - min(0.45 * body["size"][1], 0.85) * ramp(_CONTACT, -0.3, outside)
    return light
