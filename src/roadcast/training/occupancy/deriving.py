"""Grid sequences derived from tracks and maps, for those who have few recorded grids or none."""

from collections.abc import Sequence

import numpy as np

from roadcast.occupancy.sequence import HISTORY, INTERVAL, GridSequence
from roadcast.render.voxelise import grid_times, levelled, voxelise
from roadcast.scene.scene import Scene
from roadcast.scene.tracks import EGO
from roadcast.traffic.samples import lasting_scene
from roadcast.training.occupancy.scanning import scanned_sequence

FIRST_SEED = 10**9
"""Generated scenes start here, so that those of smaller seeds stay unseen."""
SHORTEST, LONGEST = HISTORY + 6, 18
"""The grids in a sequence."""
_STYLES = {"exact": 0.45, "dense": 0.2, "gathered": 0.2, "single": 0.15}
_SWEEPS = {"dense": 4, "gathered": 1, "single": 0}
_RECORDED, _ANOTHER_EGO = 0.6, 0.6


def derive(recorded: Sequence[Scene], rng: np.random.Generator) -> GridSequence:
    """A stretch of a recorded or generated scene, with a new roadside, as exact voxels or as a lidar would see it."""
    scene = (
        _retold(recorded[int(rng.integers(len(recorded)))], rng)
        if recorded and rng.random() < _RECORDED
        else _generated(rng)
    )
    world = levelled(scene.model_copy(update={"seed": int(rng.integers(FIRST_SEED, 2**62))}))
    times = grid_times(world)
    times = times[rng.integers(max(1, len(times) - LONGEST + 1)) :][:LONGEST]
    style = rng.choice(list(_STYLES), p=list(_STYLES.values()))
    if style == "exact":
        return GridSequence([voxelise(world.at(time)) for time in times], world.ego.pose(times))
    return scanned_sequence(world, times, _SWEEPS[style], rng)


def _generated(rng: np.random.Generator) -> Scene:
    scene = lasting_scene(int(rng.integers(FIRST_SEED, 2 * FIRST_SEED)), (LONGEST - 1) * INTERVAL)
    return _retold(scene, rng) if rng.random() < 0.3 else scene


def _retold(scene: Scene, rng: np.random.Generator) -> Scene:
    """Often from the seat of another car that moves, which multiplies the few real drives."""
    cars = [
        agent
        for agent in scene.agents
        if agent.category == "car"
        and agent.states[-1][0] - agent.states[0][0] >= SHORTEST * INTERVAL
        and np.ptp(np.array(agent.states)[:, 1:3], axis=0).max() > 15
    ]
    if not cars or rng.random() > _ANOTHER_EGO:
        return scene
    chosen = cars[rng.integers(len(cars))].id
    swapped = {chosen: EGO, EGO: chosen}
    return scene.model_copy(
        update={"tracks": [one.model_copy(update={"id": swapped.get(one.id, one.id)}) for one in scene.tracks]}
    )
