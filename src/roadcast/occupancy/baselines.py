"""Forecasts that learn nothing, which any model must beat."""

import numpy as np

from roadcast.errors import InputError
from roadcast.geometry import pose
from roadcast.occupancy.motion import carry, follow_history
from roadcast.occupancy.objects import without
from roadcast.occupancy.sequence import Drive, Forecaster, GridSequence, Poses
from roadcast.occupancy.warp import warp
from roadcast.scene.classes import FREE, ROAD


def _future(drive: Drive) -> Poses:
    if drive.future is None:
        raise InputError("a baseline needs the future poses; only a trained model follows commands alone")
    return drive.future


def copy(drive: Drive) -> GridSequence:
    return GridSequence([drive.history[-1]] * len(_future(drive)), _future(drive))


def ego_warp(drive: Drive) -> GridSequence:
    moves = pose.invert(_future(drive)) @ drive.past[-1]
    return GridSequence([warp(drive.history[-1], move) for move in moves], _future(drive))


def constant_velocity(drive: Drive) -> GridSequence:
    """Ego-warp, with objects carried on in straight lines, and the edge's scenery continued beyond it."""
    followed = follow_history(drive.history, drive.past)
    steps, grids = followed.steps(), []
    standing = without(drive.history[-1], followed.now, steps != 0)
    scenery = np.where(standing < ROAD, FREE, standing).astype(np.uint8)
    for count, move in enumerate(pose.invert(_future(drive)) @ drive.past[-1], 1):
        grids.append(np.minimum(warp(standing, move), warp(scenery, move, fill=True)))
        carry(grids[-1], followed.now, count * steps, np.zeros(len(steps)), move)
    return GridSequence(grids, _future(drive))


BASELINES: dict[str, Forecaster] = {"copy": copy, "ego-warp": ego_warp, "constant-velocity": constant_velocity}
