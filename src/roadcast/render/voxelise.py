"""A moment of a scene as an Occ3D grid. Like grids made from lidar, it holds surfaces, not interiors."""

import numpy as np

from roadcast.geometry import grid, pose
from roadcast.jit import helper, lean_kernel
from roadcast.occupancy.sequence import INTERVAL, GridSequence
from roadcast.render.bodies import Hierarchy, first_hit
from roadcast.render.ground import Ground
from roadcast.render.moment import Moment
from roadcast.render.tracer import ground_label
from roadcast.render.vectors import Vector, along, rotate, scale, transform
from roadcast.render.voxels import Labels
from roadcast.render.world import World
from roadcast.scene.classes import FREE, ROAD
from roadcast.scene.scene import Scene


def voxelise(moment: Moment) -> Labels:
    """The map, the scenery and the agents around the ego. Where the scene has a grid, that replaces the first two."""
    stage, labels = moment.stage, np.full(grid.SHAPE, FREE, np.uint8)
    flat_from_index = pose.invert(stage.ego_from_world) @ np.linalg.inv(grid.INDEX_FROM_EGO)
    _scan(stage.tree, stage.ground, flat_from_index, labels)
    if stage.voxels.size:
        cells = np.argwhere(labels >= ROAD)
        sources = np.floor(pose.apply(stage.index_from_world @ flat_from_index, cells + 0.5)).astype(int)
        covered = ((sources >= 0) & (sources < grid.SHAPE)).all(axis=1)
        labels[tuple(cells[covered].T)] = stage.voxels[tuple(sources[covered].T)]
    return labels


def levelled(scene: Scene) -> World:
    """The scene on flat ground, where its scenery stands in the same place for every pose."""
    tracks = [track.model_copy(update={"states": [row[:4] for row in track.states]}) for track in scene.tracks]
    return World(scene.model_copy(update={"tracks": tracks}), [])


def grid_times(world: World) -> np.ndarray:
    return np.arange(world.ego.times[0], world.ego.end + 0.01, INTERVAL)


def voxelise_scene(scene: Scene) -> GridSequence:
    world = levelled(scene)
    times = grid_times(world)
    return GridSequence([voxelise(world.at(time)) for time in times], world.ego.pose(times))


@helper
def _axis(number: int) -> Vector:
    return 1.0 * (number % 3 == 0), 1.0 * (number % 3 == 1), 1.0 * (number % 3 == 2)


@helper
def _mark_row(
    tree: Hierarchy, world_from_index: pose.Pose, start: Vector, step: Vector, length: int, labels: Labels
) -> None:
    """Mark each voxel in which a ray, given in indices, enters something."""
    origin, direction, travelled = transform(world_from_index, start), rotate(world_from_index, step), 0.0
    while True:
        distance, body, _, _ = first_hit(tree, along(origin, direction, travelled), direction, length - travelled)
        if body < 0:
            return
        travelled += distance + 1e-3
        x, y, z = along(start, step, min(travelled, length - 1e-3))
        labels[int(x), int(y), int(z)] = tree.bodies[body]["label"]


@lean_kernel
def _scan(tree: Hierarchy, ground: Ground, world_from_index: pose.Pose, labels: Labels) -> None:
    """Send a ray each way along every row of voxels, then lay the ground."""
    for axis in range(3):
        ahead, length = _axis(axis), labels.shape[axis]
        for a, b in np.ndindex(labels.shape[(axis + 1) % 3], labels.shape[(axis + 2) % 3]):
            start = along(scale(_axis(axis + 1), a + 0.5), _axis(axis + 2), b + 0.5)
            _mark_row(tree, world_from_index, start, ahead, length, labels)
            _mark_row(tree, world_from_index, along(start, ahead, length), scale(ahead, -1.0), length, labels)
    up = rotate(world_from_index, (0.0, 0.0, 1.0))
    for x, y in np.ndindex(labels.shape[:2]):
        foot = transform(world_from_index, (x + 0.5, y + 0.5, 0.0))
        height = -foot[2] / up[2]
        if 0 <= height < labels.shape[2]:
            labels[x, y, : int(height)] = FREE
            labels[x, y, int(height)] = ground_label(ground, along(foot, up, height))
