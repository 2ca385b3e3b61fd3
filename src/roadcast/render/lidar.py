"""A spinning lidar, cast against a scene's shapes and its ground."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt8

from roadcast.geometry import pose
from roadcast.jit import kernel
from roadcast.render.bodies import first_hit
from roadcast.render.tracer import Stage, ground_label
from roadcast.render.vectors import along
from roadcast.render.world import Moment
from roadcast.scene.classes import FREE

MOUNT = (0.94, 0.0, 1.84)
"""Where nuScenes' 32-beam lidar stands in the ego frame."""
REACH = 70.0
_ELEVATIONS, _AZIMUTHS = np.radians(np.linspace(-30.67, 10.67, 32)), np.linspace(0, 2 * np.pi, 1084, endpoint=False)
_BEAMS = np.stack(
    np.broadcast_arrays(
        np.outer(np.cos(_ELEVATIONS), np.cos(_AZIMUTHS)),
        np.outer(np.cos(_ELEVATIONS), np.sin(_AZIMUTHS)),
        np.sin(_ELEVATIONS)[:, None],
    ),
    axis=-1,
).reshape(-1, 3)


class Sweep(NamedTuple):
    points: Float[np.ndarray, "n 3"]
    """In the ego frame."""
    labels: UInt8[np.ndarray, "n"]
    instances: Int[np.ndarray, "n"]
    """The agent's number, or 0."""


def scan(moment: Moment) -> Sweep:
    flat_from_ego = moment.flat_from_world @ moment.world_from_ego
    distances, labels, instances = (
        np.zeros(len(_BEAMS)),
        np.full(len(_BEAMS), FREE, np.uint8),
        np.zeros(len(_BEAMS), int),
    )
    origin = tuple(pose.apply(flat_from_ego, np.array([MOUNT]))[0])
    _cast(moment.stage, origin, _BEAMS @ flat_from_ego[:3, :3].T, distances, labels, instances)
    hit = labels != FREE
    return Sweep(MOUNT + _BEAMS[hit] * distances[hit, None], labels[hit], instances[hit])


@kernel
def _cast(
    stage: Stage,
    origin: tuple[float, float, float],
    beams: Float[np.ndarray, "n 3"],
    distances: Float[np.ndarray, "n"],
    labels: UInt8[np.ndarray, "n"],
    instances: Int[np.ndarray, "n"],
) -> None:
    for beam in range(len(beams)):
        direction = (beams[beam, 0], beams[beam, 1], beams[beam, 2])
        to_ground = -origin[2] / direction[2] if direction[2] < -1e-4 else 2 * REACH
        distances[beam], body, _, _ = first_hit(stage.tree, origin, direction, min(to_ground, REACH), False)
        if body >= 0:
            labels[beam], instances[beam] = stage.tree.bodies[body]["label"], stage.tree.bodies[body]["instance"]
        elif to_ground < REACH:
            labels[beam] = ground_label(stage.ground, along(origin, direction, to_ground))
