"""Instances and 2D boxes, read off the same rays as the picture."""

from typing import NamedTuple

import numpy as np
from jaxtyping import UInt16

from roadcast.geometry import boxes, pose
from roadcast.geometry.camera import Camera
from roadcast.render.tracer import Surfaces, silhouette
from roadcast.render.world import Moment


class Box2D(NamedTuple):
    agent: int
    """Its index in `Scene.agents`."""
    box: tuple[int, int, int, int]
    """x0, y0, x1, y1 around the whole outline within the picture, hidden parts included. x1 and y1 are exclusive."""
    visible: float
    """The share of that outline that nothing hides."""


def instances(moment: Moment, surfaces: Surfaces) -> UInt16[np.ndarray, "height width"]:
    return np.r_[0, moment.stage.tree.bodies["instance"]].astype(np.uint16)[np.maximum(surfaces.what + 1, 0)]


def boxes2d(moment: Moment, camera: Camera, world_from_camera: pose.Pose, surfaces: Surfaces) -> list[Box2D]:
    """A box for each agent that shows in at least one pixel."""
    tree, flat_from_camera = moment.stage.tree, moment.flat_from_world @ world_from_camera
    counts = np.bincount(surfaces.what[surfaces.what >= 0])[: len(moment.agents)]
    shown = np.flatnonzero(counts)
    corners = boxes.corners(pose.invert(flat_from_camera) @ moment.flat_from_box[shown], tree.bodies["size"][shown])
    found = []
    for body, points in zip(shown.tolist(), corners, strict=True):
        low, high = np.zeros(2), np.array(camera.size)
        if points[:, 2].min() > boxes.NEAR and not any(camera.distortion):
            pixels = camera.project(points)
            low, high = np.clip([pixels.min(axis=0), pixels.max(axis=0) + 2], 0, camera.size)
        window = tuple(int(value) for value in (*low, *high))
        left, top, right, bottom, whole = silhouette(tree, body, flat_from_camera, camera.rays(), window)
        found.append(
            Box2D(moment.agents[body], (left, top, right, bottom), min(1.0, int(counts[body]) / max(whole, 1)))
        )
    return found
