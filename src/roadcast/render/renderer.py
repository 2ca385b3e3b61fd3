"""The renderer's front door: a scene, its photos and its grids in; controls for each camera out."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, UInt8, UInt16

from roadcast.geometry import pose
from roadcast.geometry.camera import Camera
from roadcast.jit import cores, in_parallel
from roadcast.render import labels
from roadcast.render.moment import Moment
from roadcast.render.photos.album import Album, Reprojection
from roadcast.render.photos.shot import Shot
from roadcast.render.wireframes import Wireframes
from roadcast.render.world import Grid, World
from roadcast.scene.classes import FREE
from roadcast.scene.scene import Scene


@dataclass(frozen=True)
class Controls:
    """What geometry says about one camera's picture at one moment."""

    camera: Camera
    world_from_camera: pose.Pose
    draft: UInt8[np.ndarray, "height width 3"]
    seen: Float[np.ndarray, "height width"]
    """1 where a photo showed this very point."""
    shaded: Bool[np.ndarray, "height width"]
    """Where the draft is simulated rather than taken from a photo."""
    guessed: Bool[np.ndarray, "height width"]
    """Where the depth is only an estimate."""
    parallax: Float[np.ndarray, "height width 2"]
    """How many pixels that estimate has moved a point; were it half as far away, it would move about twice as many."""
    exposure: float
    """The gain by which the camera would have adapted since its latest photo. The draft is without it."""
    depth: Float[np.ndarray, "height width"]
    """Metres along the optical axis; 0 for the sky."""
    semantics: UInt8[np.ndarray, "height width"]
    instances: UInt16[np.ndarray, "height width"]
    boxes: list[labels.Box2D]


@dataclass(frozen=True)
class Frame:
    moment: Moment
    views: list[Controls]


class Renderer:
    """Renders a scene at any time. `until` is the last time that will be asked for, where photos are given."""

    def __init__(
        self,
        scene: Scene,
        cameras: Sequence[Camera],
        shots: Sequence[Shot] = (),
        grids: Sequence[Grid] = (),
        until: float | None = None,
    ) -> None:
        self.cameras = tuple(cameras)
        self._mounts = {camera.name: camera.ego_from_camera for camera in cameras}
        self.world = World(scene, list(grids))
        until = self.world.ego.end if until is None else until
        self.album = Album(self.world, list(shots), self.cameras, until) if shots else None

    def render(self, time: float, world_from_cameras: Mapping[str, pose.Pose] | None = None) -> Frame:
        """`world_from_cameras` moves the named cameras from where the ego's track puts them."""
        return self.draw(self.world.at(time, self.album.walls if self.album else None), world_from_cameras)

    def draw(
        self, moment: Moment, world_from_cameras: Mapping[str, pose.Pose] | None = None, boxes: bool = True
    ) -> Frame:
        """Without `boxes`, the views' lists of 2D boxes stay empty."""
        sources = self.album.sources(moment) if self.album else []

        def view(camera: Camera) -> Controls:
            world_from_camera = (world_from_cameras or {}).get(
                camera.name, moment.world_from_ego @ self._mounts[camera.name]
            )
            surfaces = moment.look(camera, world_from_camera, self.album is not None, cores() // len(self.cameras) or 1)
            shape = surfaces.depth.shape
            if self.album:
                photos = self.album.colour(moment, sources, camera, world_from_camera, surfaces)
            else:
                photos = Reprojection(
                    np.zeros(shape, np.float32), np.zeros((*shape, 2), np.float32), np.zeros(shape, bool)
                )
            surfaces.depth[surfaces.semantics == FREE] = 0
            return Controls(
                camera,
                world_from_camera,
                surfaces.colour,
                photos.seen,
                surfaces.shaded,
                photos.guessed,
                photos.parallax,
                photos.exposure,
                surfaces.depth,
                surfaces.semantics,
                labels.instances(moment, surfaces),
                labels.boxes2d(moment, camera, world_from_camera, surfaces) if boxes else [],
            )

        return Frame(moment, in_parallel(view, self.cameras))

    @functools.cached_property
    def _wireframes(self) -> Wireframes:
        return Wireframes(self.world)

    def hdmap(self, frame: Frame, view: Controls) -> UInt8[np.ndarray, "height width 3"]:
        """Road boundaries in red, crossings in green and dividers in blue, on black."""
        return self._wireframes.draw_map(np.zeros_like(view.draft), frame.moment, view.camera, view.world_from_camera)

    def boxes(
        self, frame: Frame, view: Controls, over: np.ndarray | None = None
    ) -> UInt8[np.ndarray, "height width 3"]:
        """The 3D boxes' edges, on black or on a copy of a picture."""
        picture = np.zeros_like(view.draft) if over is None else over.copy()
        return self._wireframes.draw_boxes(picture, frame.moment, view.camera, view.world_from_camera)
