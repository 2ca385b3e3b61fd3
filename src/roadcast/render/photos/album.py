"""The photos of a scene, and how they colour a new view."""

import functools
from typing import NamedTuple

import numpy as np
import shapely
from jaxtyping import Bool, Float

from roadcast.geometry import pose, rig
from roadcast.geometry.camera import Camera
from roadcast.render import labels
from roadcast.render.light import matched_to
from roadcast.render.photos import backdrop
from roadcast.render.photos.plates import Source, make_source
from roadcast.render.photos.reproject import BEYOND, SKIP, Canvas, blank_canvas, meet_depth_map, paint, resolve
from roadcast.render.photos.shot import Shot
from roadcast.render.tracer import GROUND, VOXEL, Surfaces
from roadcast.render.vectors import FAR
from roadcast.render.world import Moment, World
from roadcast.scene.classes import FREE, OTHERS, ROAD

MOMENTS = 8
"""How many moments' photos serve one frame."""
_WELL_SEEN = 0.15
_STANDING = 2.0  # metres covered in a whole track


class Reprojection(NamedTuple):
    seen: Float[np.ndarray, "height width"]
    parallax: Float[np.ndarray, "height width 2"]
    guessed: Bool[np.ndarray, "height width"]


class Album:
    def __init__(self, world: World, shots: list[Shot], cameras: tuple[Camera, ...], until: float) -> None:
        self.world, self.shots = world, shots
        photographed = {shot.camera.name: shot.camera for shot in shots}
        self.ring = rig.is_ring(rig.clockwise(list(photographed.values())))
        self.street = self.ring or any(camera.name not in photographed for camera in cameras)
        surround = "none" if self.ring else "street" if self.street else "turn"

        start = min(shot.time for shot in shots)
        route = world.route(np.linspace(start, max(until, start), 200), 10, 25)
        grounds = [route.buffer(backdrop.CLEARANCE)]
        for shot in shots:
            flat_from_ego = world.flat_from_world(shot.time) @ world.ego.pose(shot.time)
            grounds.append(backdrop.open_ground(shot, flat_from_ego, surround))
        if world.scene.map.drivable:
            grounds.append((world.road | world.walkway).buffer(1.5) & route.buffer(backdrop.FARTHEST))
        self.walls = backdrop.walls(shapely.union_all(grounds))
        self.source = functools.lru_cache(maxsize=(MOMENTS + 2) * len(photographed))(self._make_source)
        if world.agents.tracks:
            world.light = matched_to(world.light, np.vstack([shot.small_image.reshape(-1, 1, 3) for shot in shots]))
            world.agents.use_photos(sorted({agent for shot in shots for agent in self._well_seen(shot)}))

    def _survey(self, shot: Shot, agents: list[int]) -> tuple[Moment, Surfaces]:
        moment = self.world.at(shot.time + shot.delay, self.walls, agents)
        return moment, moment.look(shot.small_camera, shot.world_from_camera, photos=True)

    def _well_seen(self, shot: Shot) -> list[int]:
        """Agents that the photo shows, counting those that stand there before their tracks begin."""
        standing = [index for index, path in enumerate(self.world.agents.paths) if path.travelled(path.end) < _STANDING]
        moment, surfaces = self._survey(shot, sorted({*self.world.agents.present(shot.time), *standing}))
        found = labels.boxes2d(moment, shot.small_camera, shot.world_from_camera, surfaces)
        return [box.agent for box in found if box.visible > _WELL_SEEN]

    def _make_source(self, shot: Shot) -> Source:
        moment, surfaces = self._survey(shot, self.world.agents.present(shot.time))
        return make_source(shot, labels.instances(moment, surfaces), surfaces.depth)

    def sources(self, moment: Moment) -> list[tuple[Shot, Source, pose.Pose]]:
        """The photos for a moment, best first, each with `source_from_world` for every layer of a canvas."""
        times = sorted({shot.time for shot in self.shots}, key=lambda time: (time > moment.time + 0.1, abs(time - moment.time)))
        rank = {time: place for place, time in enumerate(times[: MOMENTS * len({s.camera.name for s in self.shots})])}
        world_from_box = pose.invert(moment.flat_from_world) @ moment.flat_from_box
        chosen = []
        for shot in sorted((shot for shot in self.shots if shot.time in rank), key=lambda shot: rank[shot.time]):
            then_from_now = np.tile(np.eye(4), (len(self.world.agents.tracks) + 1, 1, 1))
            then = self.world.agent_boxes(shot.time + shot.delay, moment.agents)[1]
            then_from_now[np.array(moment.agents, dtype=int) + 1] = then @ pose.invert(world_from_box)
            chosen.append((shot, self.source(shot), pose.invert(shot.world_from_camera) @ then_from_now))
        return chosen

    def colour(
        self,
        moment: Moment,
        sources: list[tuple[Shot, Source, pose.Pose]],
        camera: Camera,
        world_from_camera: pose.Pose,
        surfaces: Surfaces,
    ) -> Reprojection:
        """Fill in the colours of `surfaces`, and bring its depth and semantics into line with the photos."""
        layer = labels.instances(moment, surfaces).astype(np.int32)
        layer[surfaces.shaded] = SKIP
        canvas = blank_canvas(camera, surfaces.depth, layer)
        # Among photos of one moment, the one that looks the same way comes first.
        axis = world_from_camera[:3, 2]
        order = {shot.camera.name: -axis @ shot.world_from_camera[:3, 2] for shot, _, _ in reversed(sources)}
        first = len(order)
        sources = sorted(sources[:first], key=lambda item: order[item[0].camera.name]) + sources[first:]
        views = [(source, source_from_world @ world_from_camera) for _, source, source_from_world in sources]

        measured = np.full(layer.shape, FAR, np.float32)
        for (shot, _, _), (source, source_from_view) in zip(sources, views, strict=True):
            if shot.depth is not None:
                meet_depth_map(canvas, source, source_from_view[0], measured)
        guessed = (layer == 0) & (surfaces.what != VOXEL) & (measured == FAR)
        np.copyto(surfaces.depth, measured, where=measured < FAR)
        if self.ring:  # the road that no camera sees, under the car, continues the road ahead
            road = (surfaces.what == GROUND) & (surfaces.semantics == ROAD)
            canvas.miss[road], canvas.nearest[road] = -1, np.argmin([abs(shot.camera.yaw) for shot, _, _ in sources])
        self._paint(canvas, views)

        colour, skyness, seen, parallax = (canvas.paint[..., part] for part in (slice(3), 3, 4, slice(5, 7)))
        skyness *= guessed & (surfaces.what != GROUND)
        if skyness.any():
            beyond = blank_canvas(camera, surfaces.depth, np.where(skyness > 0, BEYOND, SKIP))
            self._paint(beyond, views)
            colour = colour + skyness[..., None] * (beyond.paint[..., :3] - colour)
            seen = seen + skyness * (beyond.paint[..., 4] - seen)
            surfaces.depth[skyness > 0.5], surfaces.semantics[skyness > 0.5] = FAR, FREE
        if not self.world.scene.map.drivable:
            surfaces.semantics[surfaces.what == GROUND] = OTHERS
        np.copyto(surfaces.colour, colour + 0.5, casting="unsafe", where=~surfaces.shaded[..., None])
        return Reprojection(seen, parallax * guessed[..., None], guessed)

    def _paint(self, canvas: Canvas, views: list[tuple[Source, pose.Pose]]) -> None:
        for folding in (0, 2 if self.street else 1):
            for number, (source, source_from_view) in enumerate(views):
                paint(canvas, source, number, source_from_view, folding)
        resolve(canvas)
