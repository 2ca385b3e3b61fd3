"""The ego's moves from step to step, and making them obey a command."""

import itertools

import numpy as np
from jaxtyping import Float

from roadcast.geometry import pose
from roadcast.occupancy.sequence import Command, Poses

Moves = Float[np.ndarray, "*batch steps 3"]
"""Ahead, left and turn, each in the frame that its step starts from."""
_SIDEWAYS = {"left": (3.0, np.inf), "straight": (-1.5, 1.5), "right": (-np.inf, -3.0)}  # clear of the commands' 2 m
_CURVATURES = np.outer(np.r_[0, np.geomspace(1e-4, 1 / 6, 150)], [1, -1]).ravel()  # gentlest first


def moves_between(world_from_ego: Poses) -> Moves:
    steps = pose.invert(world_from_ego[:-1]) @ world_from_ego[1:]
    return np.column_stack([steps[:, 0, 3], steps[:, 1, 3], np.arctan2(steps[:, 1, 0], steps[:, 0, 0])])


def driven(start: pose.Pose, moves: Moves) -> Poses:
    steps = pose.from_state(np.pad(moves, ((0, 0), (0, 3))))
    return np.array(list(itertools.accumulate(steps, np.matmul, initial=start))[1:])


def obeying(moves: Moves, command: Command) -> Moves:
    """Three seconds of moves, bent as little as takes them to the command's side, or as near as a car can turn."""
    turns = np.outer(_CURVATURES, moves[:, 0])
    bent = moves + np.stack([0 * turns, turns * moves[:, 0] / 2, turns], axis=-1)
    headings = bent[..., 2].cumsum(axis=1) - bent[..., 2]
    sideways = (bent[..., 0] * np.sin(headings) + bent[..., 1] * np.cos(headings)).sum(axis=1)
    return bent[np.abs(sideways - sideways.clip(*_SIDEWAYS[command])).round(2).argmin()]
