"""A scene made ready for ray casting at any moment.

Rendering happens near the origin and on level ground. `flat_from_world` takes each moment there: it removes the
scene's offset, and the height and tilt of the road under the ego.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely
from jaxtyping import Float, Int
from scipy.spatial.transform import Rotation

from roadcast.geometry import boxes, grid, pose
from roadcast.occupancy.ground import Floor, floor_of
from roadcast.occupancy.owners import NOBODY, Box, owners_of
from roadcast.render.agents import Agents
from roadcast.render.bodies import Bodies, build_hierarchy, place
from roadcast.render.furnish import furnish
from roadcast.render.ground import WINDOW, Ground, build_ground, ground_segments
from roadcast.render.lamps import NO_POOLS, gather_pools, lit_lamps
from roadcast.render.light import make_light
from roadcast.render.moment import Moment, Snapshot
from roadcast.render.precipitation import Precipitation
from roadcast.render.signals import Signals
from roadcast.render.tracer import Stage
from roadcast.render.voxels import Labels, merge
from roadcast.scene.classes import FREE, ROAD, SIDEWALK, TERRAIN
from roadcast.scene.roadmap import union
from roadcast.scene.scene import Scene
from roadcast.scene.tracks import box_from_ego

SIGHT = 260.0
"""Things are drawn up to this distance."""
_RECENTRE = WINDOW - 2 * SIGHT
_SETTLE = 3.0
_UNMOVED = 0.02
Changes = dict[str, tuple[Box | None, Box | None]]
_ROAD_MAKERS = ("car", "truck", "bus")  # without a map, a road is laid under these
_NO_VOXELS = np.empty((0, 0, 0), np.uint8)


@dataclass(frozen=True)
class Grid:
    """Occupancy in the ego frame of its time, read when it is first needed."""

    time: float
    world_from_ego: pose.Pose
    load: Callable[[], Labels]


class World:
    def __init__(self, scene: Scene, grids: list[Grid]) -> None:
        self.scene, self.grids = scene, grids
        self.ego = scene.ego_trajectory()
        self.agents = Agents(scene.agents, scene.seed, scene.map.lanes)
        self.light = make_light(scene.weather, scene.time_of_day, scene.seed)
        self.precipitation = Precipitation(scene.weather, scene.seed) if Precipitation.falls_in(scene.weather) else None
        drivable = scene.map.drivable
        self.origin = np.array(drivable[0].outline[0] if drivable else scene.ego.states[0][1:3])
        self.road = self.local(union(drivable)) if drivable else self._road_under_tracks(bool(grids))
        self.signals = Signals(scene.map.signals, self.origin)
        self.in_country = scene.map.setting == "country"
        walkway = (
            self.local(union(scene.map.walkways)) if scene.map.walkways or self.in_country else self.road.buffer(3)
        )
        self.walkway = shapely.union_all([part for part in shapely.get_parts(walkway) if part.area > 0])
        shapely.prepare([self.road, self.walkway])
        self._ground = functools.lru_cache(maxsize=2)(self._build_ground)
        self.flat_from_world = functools.lru_cache(maxsize=4)(self._flat_from_world)
        self._voxels = functools.lru_cache(maxsize=2)(self._static_voxels)

    def local(self, geometry: shapely.Geometry) -> shapely.Geometry:
        return shapely.transform(geometry, lambda points: (points - self.origin).round(6))

    def route(self, times: Float[np.ndarray, "n"], before: float, after: float) -> shapely.LineString:
        """The ego's path at these times, continued straight on at both ends."""
        poses = self.ego.pose(times)
        points = poses[:, :2, 3]
        ends = points[0] - before * poses[0, :2, 0], points[-1] + after * poses[-1, :2, 0]
        return self.local(shapely.LineString([ends[0], *points, ends[1]])).simplify(0.05)

    def _routes(self, categories: tuple[str, ...] | None, margin: float) -> shapely.Geometry:
        tracks = [track for track in self.scene.tracks if categories is None or track.category in categories]
        paths = [shapely.LineString([row[1:3] for row in [track.states[0], *track.states]]) for track in tracks]
        radii = [track.size[1] / 2 + margin for track in tracks]
        return shapely.union_all(shapely.buffer(shapely.simplify(self.local(paths), 0.1), radii, quad_segs=3))

    def _road_under_tracks(self, has_grids: bool) -> shapely.Geometry:
        road = self.route(self.ego.times, SIGHT, SIGHT).buffer(5.2, cap_style="flat")
        return road if has_grids else (road | self._routes(_ROAD_MAKERS, 1.5)).buffer(3).buffer(-3).simplify(0.02)

    @functools.cached_property
    def furniture(self) -> Bodies:
        paved, routes = self.road | self.walkway, self._routes(None, 0.1)
        return furnish(self.road, paved, routes, self.signals.sight_lines, self.scene.map.setting, self.scene.seed)

    @functools.cached_property
    def segments(self) -> Float[np.ndarray, "n 6"]:
        lines = [
            line.model_copy(update={"points": (line.points - self.origin).round(6)}) for line in self.scene.map.lines
        ]
        crossings = [self.local(area.polygon()) for area in self.scene.map.crossings]
        return ground_segments(self.road, self.walkway, crossings, lines)

    def _build_ground(self, x: int, y: int) -> Ground:
        return build_ground(self.road, self.walkway, self.segments, np.array([x, y]) * _RECENTRE, self.in_country)

    def _flat_from_world(self, time: float) -> pose.Pose:
        poses = self.ego.pose(time + np.array([0, -1, -0.5, 0.5, 1]))  # the mean leaves out the suspension's sway
        level = Rotation.align_vectors([0, 0, 1], poses[:, :3, 2].mean(axis=0))[0].as_matrix()
        x, y, z = poses[0, :3, 3]
        return pose.from_parts(level, (x - self.origin[0], y - self.origin[1], 0)) @ pose.shift(-x, -y, -z)

    def ego_velocity(self, time: float) -> Float[np.ndarray, "3"]:
        """Over level ground."""
        times = np.clip(time + np.array([-0.1, 0.1]), self.ego.times[0], self.ego.end)
        return np.append(np.diff(self.ego.state(times)[:, :2], axis=0) / max(np.ptp(times), 1e-6), 0)

    def present(self, time: float) -> list[int]:
        return self.agents.present(time, self.ego.state(time)[:2], SIGHT)

    def agent_boxes(self, time: float, indices: list[int]) -> tuple[Bodies, pose.Pose]:
        """Bodies and `world_from_box`. Tracks without a height stand on the road under the ego."""
        bodies, world_from_box = self.agents.at(time, indices)
        standing = ~self.agents.has_height[indices]
        world_from_flat = pose.invert(self.flat_from_world(time))
        world_from_box[standing] = (
            world_from_flat @ pose.shift(-self.origin[0], -self.origin[1], 0) @ world_from_box[standing]
        )
        return bodies, world_from_box

    def _box(self, name: str, time: float, delay: float) -> Box | None:
        index = self.agents.ids.get(name)
        if index is None or index not in self.present(time):
            return None
        (body,), (world_from_box,) = self.agent_boxes(time + delay, [index])
        return Box(body["label"], world_from_box, body["size"])

    def changes(self, edited: "World", names: list[str], time: float, delay: float = 0.0) -> Changes:
        """Where these agents are here and in an edited world, if that differs, `delay` after a time."""
        found = {}
        for name in names:
            old, new = self._box(name, time, delay), edited._box(name, time, delay)
            both = old and new and np.abs(np.append(old.pose - new.pose, old.size - new.size)).max()
            if (old is None) != (new is None) or (both or 0) > _UNMOVED:
                found[name] = old, new
        return found

    def grid_owners(self, item: Grid, labels: Labels) -> tuple[Int[np.ndarray, "voxels 3"], Int[np.ndarray, "voxels"]]:
        """The voxels of things, and each one's agent. The ego follows the last agent."""
        present = self.present(item.time)
        bodies, world_from_box = self.agent_boxes(item.time, present)
        own_box = pose.invert(box_from_ego(self.scene.ego.size[2], self.scene.rear_axle_offset))
        voxels, owners = owners_of(
            labels,
            np.vstack([pose.invert(item.world_from_ego) @ world_from_box, [own_box]]),
            np.vstack([bodies["size"], self.scene.ego.size]),
            np.append(bodies["label"], FREE),
        )
        return voxels, np.array([*present, len(self.agents.tracks), NOBODY])[owners]

    def _static_voxels(self, index: int, simulated: bool) -> tuple[Labels, Float[np.ndarray, "boxes 7"], Floor]:
        """A grid without the things that tracks stand for, so that those move smoothly."""
        item = self.grids[index]
        labels = item.load().copy()
        voxels, owners = self.grid_owners(item, labels)
        labels[tuple(voxels[owners != NOBODY].T)] = FREE
        floor = floor_of(labels)
        if simulated:  # ground that lidar missed would be a pit
            unseen = floor.distances > grid.VOXEL
            if self.scene.map.drivable:
                points = grid.centres(np.c_[np.argwhere(unseen), floor.levels[unseen]])
                x, y = (pose.apply(item.world_from_ego, points)[:, :2] - self.origin).T
                covers = [shapely.contains_xy(area, x, y) for area in (self.road, self.walkway)]
                floor.labels[unseen] = np.select(covers, [ROAD, SIDEWALK], TERRAIN)
            floor.lay(labels, np.isfinite(floor.distances))
        return labels, merge(labels), floor

    def _scenery(self, time: float, eye: Float[np.ndarray, "3"]) -> Bodies:
        if not self.signals.signals:
            return self.furniture
        return np.concatenate([self.furniture, self.signals.at(time, eye, SIGHT)], dtype=self.furniture.dtype)

    def at(
        self, time: float, backdrop: Bodies | None = None, agents: list[int] | None = None, hulls: bool = False
    ) -> Moment:
        """Stage a moment, by default with the agents present then. A `backdrop` for photos replaces the furniture."""
        snapshot = self.snapshot(time, agents)
        if hulls:
            snapshot.bodies["parts"] = self.agents.hulls(snapshot.agents)
        return self.stage(snapshot, backdrop)

    def snapshot(self, time: float, agents: list[int] | None = None) -> Snapshot:
        agents = self.present(time) if agents is None else agents
        ego = self.flat_from_world(time), self.ego.pose(time), self.ego_velocity(time)
        return Snapshot(time, *ego, agents, *self.agent_boxes(time, agents))

    def stage(self, snapshot: Snapshot, backdrop: Bodies | None = None) -> Moment:
        time, flat_from_world, world_from_ego, velocity, agents, bodies, world_from_box = snapshot
        flat_from_ego = flat_from_world @ world_from_ego
        eye = flat_from_ego[:3, 3]
        scenery = self._scenery(time, eye) if backdrop is None else backdrop
        low, high = scenery["bounds"][:, :3], scenery["bounds"][:, 3:]
        centres = (low + high) / 2
        drawn = np.linalg.norm(centres[:, :2] - eye[:2], axis=1) < SIGHT
        voxels, voxel_boxes, index_from_flat = _NO_VOXELS, None, np.eye(4)
        floor = None
        if self.grids:
            nearest = int(np.argmin([abs(item.time - time) for item in self.grids]))
            voxels, voxel_boxes, floor = self._voxels(nearest, backdrop is None)
            index_from_flat = grid.INDEX_FROM_EGO @ pose.invert(flat_from_world @ self.grids[nearest].world_from_ego)
            if backdrop is None:
                cells = pose.apply(index_from_flat, centres)[:, :2]
                reach = np.maximum((high - low)[:, :2].max(axis=1, keepdims=True) / 2 / grid.VOXEL, 10)
                drawn &= ((cells < -reach) | (cells > grid.SHAPE[:2] + reach)).any(axis=1)
        flat_from_box = flat_from_world @ world_from_box
        if backdrop is None:
            _settle(flat_from_box, bodies["size"], floor, index_from_flat)
        tree = build_hierarchy(np.concatenate([place(bodies, flat_from_box), scenery[drawn]], dtype=bodies.dtype), eye)
        ground = self._ground(*np.round(eye[:2] / _RECENTRE).astype(int).tolist())
        lamps = lit_lamps(tree, self.light)
        pools = gather_pools(lamps, eye) if self.light.darkness and backdrop is None else NO_POOLS
        stage = Stage(tree, ground, self.light, pools, voxels, index_from_flat, pose.invert(flat_from_ego))
        placed = flat_from_world, world_from_ego, agents, flat_from_box
        return Moment(time, stage, *placed, voxel_boxes, lamps, self.precipitation, velocity)


def _settle(
    flat_from_box: pose.Pose, sizes: Float[np.ndarray, "boxes 3"], floor: Floor | None, index_from_flat: pose.Pose
) -> None:
    """Stand boxes on the ground as it is drawn: the voxels' where there are any, and else the plane, with no hills."""
    standing = sizes[:, 2] / 2
    if floor and np.isfinite(floor.distances).all():
        feet = boxes.corners(flat_from_box, sizes)[:, ::2]
        cells = pose.apply(index_from_flat, feet)
        cells[..., 2] = floor.top_at(cells[..., :2])
        inside = ((cells[..., :2] >= 0) & (cells[..., :2] <= grid.SHAPE[:2])).all(axis=-1)
        standing += (pose.apply(np.linalg.inv(index_from_flat), cells)[..., 2] * inside).mean(axis=1)
    np.copyto(flat_from_box[:, 2, 3], standing, where=np.abs(flat_from_box[:, 2, 3] - standing) < _SETTLE)
