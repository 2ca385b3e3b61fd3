"""A spinning lidar, cast against a scene's shapes, its voxels and its ground."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt8

from roadcast.geometry import pose
from roadcast.jit import lean_kernel
from roadcast.render.bodies import first_hit
from roadcast.render.ground import marks_at
from roadcast.render.moment import Moment
from roadcast.render.tracer import Stage, ground_label
from roadcast.render.vectors import along, dot, rotate, transform, vector
from roadcast.render.voxels import walk
from roadcast.scene.classes import FREE, ROAD

MOUNT = (0.94, 0.0, 1.84)
"""Where nuScenes' 32-beam lidar stands in the ego frame."""
REACH = 70.0
ELEVATIONS, _AZIMUTHS = np.radians(np.linspace(-30.67, 10.67, 32)), np.linspace(0, 2 * np.pi, 1084, endpoint=False)
BEAMS = np.stack(
    np.broadcast_arrays(
        np.outer(np.cos(ELEVATIONS), np.cos(_AZIMUTHS)),
        np.outer(np.cos(ELEVATIONS), np.sin(_AZIMUTHS)),
        np.sin(ELEVATIONS)[:, None],
    ),
    axis=-1,
).reshape(-1, 3)
"""Unit vectors in the ego frame: ring by ring from the lowest, each anticlockwise from straight ahead."""
_ASPHALT, _PAINT, _OTHER_SURFACE = 0.15, 0.9, 0.35  # reflectances
_DIFFUSE = 0.4  # the share of a return that is left at a grazing angle


class Returns(NamedTuple):
    """What each of `BEAMS` met."""

    distances: Float[np.ndarray, "beams"]
    labels: UInt8[np.ndarray, "beams"]
    """FREE where nothing came back."""
    instances: Int[np.ndarray, "beams"]
    strengths: Float[np.ndarray, "beams"]
    """From 0 to 1."""


class Sweep(NamedTuple):
    points: Float[np.ndarray, "n 3"]
    """In the ego frame."""
    labels: UInt8[np.ndarray, "n"]
    instances: Int[np.ndarray, "n"]
    """The agent's number, or 0."""


def fire(moment: Moment) -> Returns:
    flat_from_ego = moment.flat_from_world @ moment.world_from_ego
    count = len(BEAMS)
    returns = Returns(np.zeros(count), np.full(count, FREE, np.uint8), np.zeros(count, int), np.zeros(count))
    origin = tuple(pose.apply(flat_from_ego, np.array([MOUNT]))[0])
    _cast(moment.stage, origin, BEAMS @ flat_from_ego[:3, :3].T, returns)
    return returns


def scan(moment: Moment) -> Sweep:
    distances, labels, instances, _ = fire(moment)
    hit = labels != FREE
    return Sweep(MOUNT + BEAMS[hit] * distances[hit, None], labels[hit], instances[hit])


@lean_kernel
def _cast(stage: Stage, origin: tuple[float, float, float], beams: Float[np.ndarray, "n 3"], out: Returns) -> None:
    """As in pictures, a voxel that a beam meets overrules the ground plane."""
    for beam in range(len(beams)):
        direction = (beams[beam, 0], beams[beam, 1], beams[beam, 2])
        limit, label, reflectance = 0.0, FREE, _OTHER_SURFACE
        if stage.voxels.size:
            start, step = transform(stage.index_from_world, origin), rotate(stage.index_from_world, direction)
            limit, label = walk(stage.voxels, start, step)
        if label == FREE:
            limit = -origin[2] / direction[2] if direction[2] < -1e-4 else 2 * REACH
        distance, body, _, normal = first_hit(stage.tree, origin, direction, min(limit, REACH))
        if body >= 0:
            found = stage.tree.bodies[body]
            label, out.instances[beam], reflectance = found["label"], found["instance"], max(vector(found["colour"]))
        elif limit < REACH:
            point = along(origin, direction, limit)
            label = ground_label(stage.ground, point) if label == FREE else label
            if label == ROAD:
                white, yellow, _ = marks_at(stage.ground, point[0], point[1], 0.02, (0.0, 0.0))
                reflectance = _ASPHALT + (_PAINT - _ASPHALT) * max(white, yellow)
        else:
            continue
        out.distances[beam], out.labels[beam] = distance, label
        out.strengths[beam] = reflectance * (_DIFFUSE + (1 - _DIFFUSE) * abs(dot(normal, direction)))
