"""What every forecaster takes and gives."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol, get_args

import numpy as np
from jaxtyping import Float, UInt8

from roadcast.geometry import pose

Labels = UInt8[np.ndarray, "200 200 16"]
Poses = Float[np.ndarray, "times 4 4"]
Command = Literal["right", "left", "straight"]
COMMANDS: tuple[Command, ...] = get_args(Command)
INTERVAL = 0.5
"""Seconds between grids."""
HISTORY = 4
"""The most grids that a forecaster looks back on."""
_COMMAND_STEPS, _COMMAND_OFFSET = 6, 2.0


class GridSequence(NamedTuple):
    """Grids half a second apart, each in the ego frame of its time. `grids` may read its files on demand."""

    grids: Sequence[Labels]
    world_from_ego: Poses


class Drive(NamedTuple):
    """A forecast to make."""

    history: Sequence[Labels]
    """One to four grids, oldest first."""
    past: Poses
    """`world_from_ego` up to the last grid. It may start before the first."""
    commands: Sequence[Command]
    """One for each step to forecast: the command in force when that step begins."""
    future: Poses | None
    """`world_from_ego` at the end of each step, or None if the commands alone steer."""


class Forecaster(Protocol):
    def __call__(self, drive: Drive) -> GridSequence:
        """A grid for each step, with the poses that were given or that the commands led to."""


def commands_along(world_from_ego: Poses) -> list[Command]:
    """At each pose, the side to which the car has moved by at least 2 m three seconds later, or at the last pose."""
    later = np.minimum(np.arange(len(world_from_ego)) + _COMMAND_STEPS, len(world_from_ego) - 1)
    sideways = (pose.invert(world_from_ego) @ world_from_ego[later])[:, 1, 3]
    return ["left" if y >= _COMMAND_OFFSET else "right" if y <= -_COMMAND_OFFSET else "straight" for y in sideways]


def drive_at(sequence: GridSequence, now: int, steps: int) -> Drive:
    """The forecast whose truth is the sequence's grids `now + 1` to `now + steps`."""
    poses = sequence.world_from_ego
    history = [sequence.grids[index] for index in range(max(0, now + 1 - HISTORY), now + 1)]
    return Drive(history, poses[: now + 1], commands_along(poses[now:])[:steps], poses[now + 1 : now + 1 + steps])
