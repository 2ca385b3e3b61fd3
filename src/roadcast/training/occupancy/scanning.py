"""Grids with the faults of real ones: made from lidar points, on uneven ground, with imperfect poses."""

import numpy as np
from jaxtyping import Float

from roadcast.geometry import grid, pose
from roadcast.occupancy.sequence import GridSequence
from roadcast.occupancy.warp import paint
from roadcast.render.lidar import scan
from roadcast.render.world import World
from roadcast.scene.classes import FREE, SIDEWALK, TERRAIN, VEGETATION

_WAVES = 6


class _Hills:
    def __init__(self, rng: np.random.Generator) -> None:
        lengths = np.exp(rng.uniform(np.log(15), np.log(400), _WAVES))
        self.waves = rng.normal(size=(2, _WAVES)) * 2 * np.pi / lengths
        self.heights, self.phases = rng.uniform(0, 0.003) * lengths * rng.random(_WAVES), rng.uniform(0, 7, _WAVES)

    def at(self, points: Float[np.ndarray, "... 3"]) -> Float[np.ndarray, "..."]:
        return np.sin(points[..., :2] @ self.waves + self.phases) @ self.heights

    def under(self, poses: pose.Pose) -> pose.Pose:
        """Level poses, raised and tilted onto the ground."""
        here, ahead, left = self.at(pose.apply(poses, np.array([(0, 0, 0), (2, 0, 0), (0, 2, 0)]))).T
        return poses @ pose.from_state(
            np.column_stack([*np.zeros((3, len(here))), here, (here - ahead) / 2, (left - here) / 2])
        )


def scanned_sequence(
    world: World, times: Float[np.ndarray, "n"], sweeps_per_grid: int, rng: np.random.Generator
) -> GridSequence:
    """Each grid gathers all the drive's sweeps, with agents' points following their boxes, as in Occ3D.

    With no sweeps per grid to gather, each grid is its own sweep alone.
    """
    every = max(sweeps_per_grid, 1)
    times = np.linspace(times[0], times[-1], (len(times) - 1) * every + 1)
    hills, error = _Hills(rng), rng.uniform(0, 1) * np.array([0.04, 0.04, 0.002, 0.03, 0.003, 0.002])
    lift = np.zeros(FREE)
    lift[[SIDEWALK, TERRAIN]] = rng.uniform(0, 0.2), rng.uniform(0, 0.35)
    blur = np.full(FREE, 0.02)
    blur[[TERRAIN, VEGETATION]] = rng.uniform(0.02, 0.08), rng.uniform(0.1, 0.45)
    moments = [world.at(time) for time in times]
    poses = hills.under(world.ego.pose(times))
    boxes = np.tile(np.eye(4), (len(times), len(world.scene.tracks), 1, 1))  # by instance; 0 is the scenery
    present = np.zeros(boxes.shape[:2], bool)
    sweeps = []
    for index, moment in enumerate(moments):
        numbers = np.add(moment.agents, 1).astype(int)
        present[index, 0] = present[index, numbers] = True
        boxes[index, numbers] = hills.under(pose.invert(moment.flat_from_world) @ moment.flat_from_box)
        points, labels, instances = scan(moment)
        near = np.abs(points).max(axis=1) < 12  # many more points than voxels
        returned = rng.random(len(points)) < np.where(near, 0.85 / every**1.5, 0.85)
        points = pose.apply(moment.world_from_ego, points + rng.normal(size=points.shape) * blur[labels, None])
        points[:, 2] += hills.at(points) + lift[labels]
        believed = poses[index] @ pose.from_state(rng.normal(size=6) * error) @ pose.invert(poses[index])
        points = _moved(pose.invert(boxes[index]), instances, pose.apply(believed, points))
        sweeps.append((points[returned], labels[returned], instances[returned]))
    whole = [np.concatenate(parts) for parts in zip(*sweeps, strict=True)]
    grids = []
    for index in range(0, len(times), every):
        points, labels, instances = whole if sweeps_per_grid else sweeps[index]
        shown = present[index, instances]
        grids.append(np.full(grid.SHAPE, FREE, np.uint8))
        paint(
            grids[-1], _moved(pose.invert(poses[index]) @ boxes[index], instances[shown], points[shown]), labels[shown]
        )
    return GridSequence(grids, poses[::every])


def _moved(moves: pose.Pose, instances: np.ndarray, points: Float[np.ndarray, "n 3"]) -> Float[np.ndarray, "n 3"]:
    moved, agents = pose.apply(moves[0], points), np.flatnonzero(instances)
    moved[agents] = pose.apply(moves[instances[agents]], points[agents, None])[:, 0]
    return moved
