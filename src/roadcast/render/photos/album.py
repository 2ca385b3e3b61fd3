"""The photos of a scene, and how they colour a new view."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import shapely
from jaxtyping import Bool, Float

from roadcast.geometry import pose, rig
from roadcast.geometry.camera import Camera, fit
from roadcast.render import labels
from roadcast.render.bodies import Bodies
from roadcast.render.light import matched_to
from roadcast.render.moment import Moment
from roadcast.render.photos import backdrop
from roadcast.render.photos.exposure import adaptation, exposures
from roadcast.render.photos.plates import Source, make_source
from roadcast.render.photos.reproject import BEYOND, SKIP, Canvas, blank_canvas, meet_depth_map, paint, resolve
from roadcast.render.photos.shot import Shot
from roadcast.render.tracer import GROUND, VOXEL, Surfaces
from roadcast.render.vectors import FAR
from roadcast.render.world import World
from roadcast.scene.classes import FREE, OTHERS, ROAD

RECENT = 8
"""How many photos for each camera serve one frame."""
_WELL_SEEN = 0.15
_STANDING = 2.0  # metres covered in a whole track
_MOVING = 1.0  # metres in the second after a photo


class Reprojection(NamedTuple):
    seen: Float[np.ndarray, "height width"]
    parallax: Float[np.ndarray, "height width 2"]
    guessed: Bool[np.ndarray, "height width"]
    exposure: float = 1.0


class Placed(NamedTuple):
    """A photo as it stands to one moment."""

    shot: Shot
    source: Source
    source_from_world: Float[np.ndarray, "layers 4 4"]
    """For the background, and then for each agent, which is first taken back to where it was."""


def _latest_first(time: float) -> Callable[[Shot], tuple[bool, float]]:
    """A key for sorting: the latest photo, then older ones, then those still to come."""
    return lambda shot: (shot.time > time + 0.1, abs(shot.time - time))


class Album:
    def __init__(self, world: World, shots: list[Shot], cameras: tuple[Camera, ...], until: float) -> None:
        self.world, self.shots = world, shots
        firsts = {shot.camera.name: shot for shot in sorted(shots, key=lambda shot: -shot.time)}
        self._by_camera = {name: [shot for shot in shots if shot.camera.name == name] for name in firsts}
        self.exposures = exposures(list(firsts.values()))
        self.ring = rig.is_ring(rig.clockwise([shot.camera for shot in firsts.values()]))
        self.street = self.ring or any(camera.name not in firsts for camera in cameras)
        self.walls = self._walls(until)
        self.source = functools.lru_cache(maxsize=(RECENT + 2) * len(firsts))(self._make_source)
        if world.agents.tracks:
            world.light = matched_to(world.light, np.vstack([shot.small_image.reshape(-1, 1, 3) for shot in shots]))
            seen = {agent for shot in shots for agent in self._well_seen(shot)}
            world.agents.use_photos(sorted(agent for agent in seen if not world.agents.tracks[agent].simulated))

    def _walls(self, until: float) -> Bodies:
        world, start = self.world, min(shot.time for shot in self.shots)
        route = world.route(np.linspace(start, max(until, start), 200), 10, 25)
        paved = (world.road | world.walkway).buffer(0.5) & route.buffer(backdrop.FARTHEST) | route.buffer(3)
        grounds = [route.buffer(backdrop.CLEARANCE)]
        if world.scene.map.drivable:
            grounds.append(paved)
        for shot in self.shots:
            world_from_ego = shot.world_from_camera @ pose.invert(shot.camera.ego_from_camera)
            surround = "none" if self.ring else "street" if self.street else "turn"
            grounds.append(backdrop.open_ground(shot, world.flat_from_world(shot.time) @ world_from_ego, surround))
        walls = backdrop.walls(shapely.union_all(grounds))
        if not world.scene.map.drivable:
            return walls
        # Railings, hedges and parked things line a pavement. Laid on the ground, they would smear.
        eye_level = min(shot.camera.translation[2] for shot in self.shots)
        return np.concatenate([walls, backdrop.walls(paved, top=eye_level)], dtype=walls.dtype)

    def _survey(self, shot: Shot, agents: list[int]) -> tuple[Moment, Surfaces]:
        moment = self.world.at(shot.time + shot.delay, self.walls, agents, hulls=True)
        return moment, moment.look(shot.small_camera, shot.world_from_camera, photos=True)

    def _well_seen(self, shot: Shot) -> list[int]:
        """Agents that the photo shows, counting those that stand there before their tracks begin."""
        paths = self.world.agents.paths
        standing = [index for index, path in enumerate(paths) if path.travelled(path.end) < _STANDING]
        moment, surfaces = self._survey(shot, sorted({*self.world.present(shot.time), *standing}))
        found = labels.boxes2d(moment, shot.small_camera, shot.world_from_camera, surfaces)
        return [box.agent for box in found if box.visible > _WELL_SEEN]

    def _make_source(self, shot: Shot) -> Source:
        moment, surfaces = self._survey(shot, self.world.present(shot.time))
        instances, paths = labels.instances(moment, surfaces), self.world.agents.paths
        moving = [
            number
            for number in np.unique(instances[instances > 0]).tolist()
            if paths[number - 1].travelled(shot.time + 1) - paths[number - 1].travelled(shot.time) > _MOVING
        ]
        return make_source(shot, instances, surfaces.depth, moving)

    def sources(self, moment: Moment) -> list[Placed]:
        box_from_world = pose.invert(moment.flat_from_box) @ moment.flat_from_world
        chosen = []
        for shot in sorted(self.shots, key=_latest_first(moment.time))[: RECENT * len(self.exposures)]:
            then_from_now = np.tile(np.eye(4), (len(self.world.agents.tracks) + 1, 1, 1))
            bodies, then = self.world.agent_boxes(shot.time + shot.delay, moment.agents)
            then[:, :3, :3] *= (bodies["size"] / moment.stage.tree.bodies["size"][: len(bodies)])[:, None]
            then_from_now[np.array(moment.agents, dtype=int) + 1] = then @ box_from_world
            chosen.append(Placed(shot, self.source(shot), pose.invert(shot.world_from_camera) @ then_from_now))
        return chosen

    def colour(
        self, moment: Moment, sources: list[Placed], camera: Camera, world_from_camera: pose.Pose, surfaces: Surfaces
    ) -> Reprojection:
        """Fill in the colours of `surfaces`, and bring its depth and semantics into line with the photos."""
        layer = labels.instances(moment, surfaces).astype(np.int32)
        layer[surfaces.shaded] = SKIP
        canvas = blank_canvas(camera, surfaces.depth, layer)
        # Among the latest photos, the one that looks the same way comes first.
        latest = [item for item in sources if item.shot.time == sources[0].shot.time]
        latest.sort(key=lambda item: -world_from_camera[:3, 2] @ item.shot.world_from_camera[:3, 2])
        sources = latest + sources[len(latest) :]
        transforms = [item.source_from_world @ world_from_camera for item in sources]

        def paint_all(canvas: Canvas) -> Float[np.ndarray, "height width 8"]:
            for folding in (0, 2 if self.street else 1):
                for number, (shot, source, _) in enumerate(sources):
                    gain = self.exposures.get(camera.name, 1.0) / self.exposures[shot.camera.name]
                    paint(canvas, source, number, transforms[number], gain, folding)
            resolve(canvas)
            return canvas.paint

        measured = np.full(layer.shape, FAR, np.float32)
        for (shot, source, _), source_from_view in zip(sources, transforms, strict=True):
            if shot.depth is not None:
                meet_depth_map(canvas, source, source_from_view[0], measured)
        guessed = (layer == 0) & (surfaces.what != VOXEL) & (measured == FAR)
        np.copyto(surfaces.depth, measured, where=measured < FAR)
        ground = surfaces.what == GROUND
        if self.ring:  # the road that no camera sees, under the car, continues the road ahead
            road = ground & (surfaces.semantics == ROAD)
            canvas.miss[road], canvas.nearest[road] = -1, np.argmin([abs(item.shot.camera.yaw) for item in sources])

        painted = paint_all(canvas)
        skyness = painted[..., 3] * (guessed & ~ground)
        if skyness.any():
            beyond = paint_all(blank_canvas(camera, surfaces.depth, np.where(skyness > 0, BEYOND, SKIP)))
            painted += skyness[..., None] * (beyond - painted)
            surfaces.depth[skyness > 0.5], surfaces.semantics[skyness > 0.5] = FAR, FREE
        if not self.world.scene.map.drivable:
            surfaces.semantics[ground] = OTHERS
        np.copyto(surfaces.colour, painted[..., :3] + 0.5, casting="unsafe", where=~surfaces.shaded[..., None])
        own = min(self._by_camera.get(camera.name, ()), key=_latest_first(moment.time), default=None)
        exposure = adaptation(fit(own.small_image, camera.size), surfaces.colour) if own else 1.0
        return Reprojection(painted[..., 4], painted[..., 5:7] * guessed[..., None], guessed, exposure)
