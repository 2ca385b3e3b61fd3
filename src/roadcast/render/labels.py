"""Instances and 2D boxes, read off the same rays as the picture."""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt16

from roadcast.geometry import pose
from roadcast.geometry.camera import Camera
from roadcast.jit import lean_kernel
from roadcast.render.bins import camera_outlines
from roadcast.render.bodies import Hierarchy
from roadcast.render.moment import Moment
from roadcast.render.solids import hit_part
from roadcast.render.tracer import Surfaces
from roadcast.render.vectors import FAR, Rays, pixel_ray, position, rotate, transform


class Box2D(NamedTuple):
    agent: int
    """Its index in `Scene.agents`."""
    box: tuple[int, int, int, int]
    """x0, y0, x1, y1 around the whole outline within the picture, hidden parts included. x1 and y1 are exclusive."""
    visible: float
    """The share of that outline that nothing hides."""


def instances(moment: Moment, surfaces: Surfaces) -> UInt16[np.ndarray, "height width"]:
    numbers = np.r_[0, moment.stage.tree.bodies["instance"]].astype(np.uint16)
    return numbers.take(surfaces.what + 1, mode="clip")


def boxes2d(moment: Moment, camera: Camera, world_from_camera: pose.Pose, surfaces: Surfaces) -> list[Box2D]:
    """A box for each agent that shows in at least one pixel."""
    tree, flat_from_camera = moment.stage.tree, moment.flat_from_world @ world_from_camera
    agents = tree._replace(bodies=tree.bodies[: len(moment.agents)])
    counts = np.bincount(surfaces.what[(surfaces.what >= 0) & (surfaces.what < len(moment.agents))])
    shown = np.flatnonzero(counts)
    outlines = camera_outlines(agents, camera, flat_from_camera)
    outlines = outlines[np.isin(outlines[:, 5], shown)]
    windows = [np.searchsorted(edges, outlines[:, side]) for side, edges in enumerate(_pixel_edges(camera))]
    parts = np.column_stack([*windows, outlines[:, 5:].astype(int)])
    found, marks = np.tile([*camera.size, 0, 0, 0], (len(counts), 1)), np.full_like(surfaces.what, -1)
    _cover(agents, parts, flat_from_camera, camera.rays(), surfaces.what, marks, found)
    return [
        Box2D(moment.agents[body], (left, top, right, bottom), int(counts[body]) / whole)
        for body, (left, top, right, bottom, whole) in zip(shown.tolist(), found[shown].tolist(), strict=True)
    ]


@functools.lru_cache(maxsize=32)
def _pixel_edges(camera: Camera) -> tuple[Float[np.ndarray, "pixels"], ...]:
    """The greatest x/z of each column and y/z of each row, then the least. They rise, with any lens."""
    across, down = np.moveaxis(camera.rays(), -1, 0)
    return across.max(axis=0), down.max(axis=1), across.min(axis=0), down.min(axis=1)


@lean_kernel
def _cover(
    tree: Hierarchy,
    parts: Int[np.ndarray, "parts 6"],
    world_from_camera: pose.Pose,
    rays: Rays,
    what: Int[np.ndarray, "height width"],
    marks: Int[np.ndarray, "height width"],
    found: Int[np.ndarray, "bodies 5"],
) -> None:
    """Find the left, top, right, bottom and count of the pixels that each body would cover with nothing before it.

    `parts` are rows of a window of pixels, a body and a part, body by body. `marks` keeps a pixel from counting twice.
    """
    for row in parts:
        number, body, part, own = row[4], tree.bodies[row[4]], tree.parts[row[5]], found[row[4]]
        start = transform(body["unit_from_world"], position(world_from_camera))
        for y in range(row[1], row[3]):
            for x in range(row[0], row[2]):
                if marks[y, x] == number:
                    continue
                step = rotate(body["unit_from_world"], rotate(world_from_camera, pixel_ray(rays, y, x)))
                if what[y, x] == number or hit_part(part, body, start, step, FAR)[0] < FAR:
                    marks[y, x] = number
                    own[0], own[1], own[2], own[3] = (
                        min(own[0], x),
                        min(own[1], y),
                        max(own[2], x + 1),
                        max(own[3], y + 1),
                    )
                    own[4] += 1
