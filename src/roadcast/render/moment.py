"""One moment of a scene: where everyone is, and all that a camera needs to look at them."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from roadcast.geometry import pose
from roadcast.geometry.camera import Camera
from roadcast.render.bodies import Bodies
from roadcast.render.glare import add_glare
from roadcast.render.lamps import Lamps
from roadcast.render.precipitation import Precipitation
from roadcast.render.tracer import Shadows, Stage, Surfaces, shadows_of, trace_view
from roadcast.render.voxels import splat
from roadcast.scene.classes import FREE


class Snapshot(NamedTuple):
    """Where the ego and the agents are, whether their tracks or a running simulation put them there."""

    time: float
    flat_from_world: pose.Pose
    world_from_ego: pose.Pose
    ego_velocity: Float[np.ndarray, "3"]
    agents: list[int]
    bodies: Bodies
    world_from_box: pose.Pose


@dataclass(frozen=True)
class Moment:
    time: float
    stage: Stage
    flat_from_world: pose.Pose
    world_from_ego: pose.Pose
    agents: list[int]
    """Which of the scene's agents are present. They are the stage's first bodies."""
    flat_from_box: pose.Pose
    voxel_boxes: Float[np.ndarray, "boxes 7"] | None
    lamps: Lamps
    precipitation: Precipitation | None
    ego_velocity: Float[np.ndarray, "3"]

    @functools.cached_property
    def _shadows(self) -> Shadows:
        return shadows_of(self.stage)

    def look(self, camera: Camera, world_from_camera: pose.Pose, photos: bool, threads: int = 1) -> Surfaces:
        flat_from_camera = self.flat_from_world @ world_from_camera
        shape = (camera.height, camera.width)
        if self.voxel_boxes is None:
            semantics, depth = np.full(shape, FREE, np.uint8), np.zeros(shape, np.float32)
        else:
            semantics, depth = splat(self.voxel_boxes, self.stage.index_from_world @ flat_from_camera, camera.rays())
        out = Surfaces(
            depth, np.empty(shape, np.int32), semantics, np.zeros((*shape, 3), np.uint8), np.empty(shape, bool)
        )
        trace_view(self.stage, self._shadows, camera, flat_from_camera, photos, threads, out)
        if not photos:
            add_glare(self.stage, self.lamps, camera, flat_from_camera, out)
            if self.precipitation:
                self.precipitation.draw(self.time, self.ego_velocity, self.stage.light, camera, flat_from_camera, out)
        return out
