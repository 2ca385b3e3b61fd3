"""What GenieDrive's forecaster is told of the ego, and what its head's answers mean.

A move is six values: a step in x and y, then a turn as a quaternion. A slot is a move with three rates after it.
"""

from abc import ABC, abstractmethod

import numpy as np
from jaxtyping import Float

from roadcast.geometry import pose
from roadcast.geometry.pose import Pose
from roadcast.occupancy.sequence import COMMANDS, HISTORY, INTERVAL, Drive, Poses

Move = Float[np.ndarray, "6"]
Slot = Float[np.ndarray, "9"]
MOVE_VALUES, SLOT_VALUES, SLOTS = 6, 9, 9
_EMPTY = np.array([0.0, 0, 1, 1, 1, 1, 0, 0, 0])


class Ego(ABC):
    """The ego in the course of one forecast."""

    def __init__(self, drive: Drive) -> None:
        self.drive, self.step = drive, 0
        self.world_from_ego: Pose = drive.past[-1]
        """Where it is, by the future poses if there are any, and otherwise by the head's moves."""
        self._slots = [_EMPTY] * SLOTS + self._recall(drive.past)

    def slots(self) -> Float[np.ndarray, "9 9"]:
        return np.array(self._slots[-SLOTS:])

    def command(self) -> int:
        return COMMANDS.index(self.drive.commands[self.step])

    def advance(self, predicted: Move) -> Pose:
        """Take the next step, and give `next_from_current`."""
        current, given = self.world_from_ego, None if self.drive.future is None else self.drive.future[self.step]
        self.world_from_ego, slot = self._follow(predicted, given)
        self._slots.append(slot)
        self.step += 1
        return pose.invert(self.world_from_ego) @ current

    def true_moves(self) -> list[Move]:
        """What the head should answer at each step whose pose is given."""
        ends = [] if self.drive.future is None else list(self.drive.future)
        return list(map(self.move, [self.drive.past[-1], *ends], ends))

    @staticmethod
    @abstractmethod
    def move(start: Pose, end: Pose) -> Move: ...

    @abstractmethod
    def _recall(self, past: Poses) -> list[Slot]: ...

    @abstractmethod
    def _follow(self, predicted: Move, given: Pose | None) -> tuple[Pose, Slot]: ...


class CorrectedEgo(Ego):
    """Steps in the ego's own frame and true yaw rates, so that neither the map's origin nor its north matters."""

    @staticmethod
    def move(start: Pose, end: Pose) -> Move:
        relative = pose.invert(start) @ end
        return np.r_[relative[:2, 3], pose.to_quaternion(relative)]

    def _slot(self, start: Pose, end: Pose) -> Slot:
        move = self.move(start, end)
        return np.r_[move, move[:2] / INTERVAL, _yaw(move[2:]) / INTERVAL]

    def _recall(self, past: Poses) -> list[Slot]:
        recent = past[-HISTORY:]
        return list(map(self._slot, recent[:-1], recent[1:]))

    def _follow(self, predicted: Move, given: Pose | None) -> tuple[Pose, Slot]:
        level_move = pose.from_state([*predicted[:2], _yaw(predicted[2:]), 0, 0, 0])
        end = self.world_from_ego @ level_move if given is None else given
        return end, self._slot(self.world_from_ego, end)


class PublishedEgo(Ego):
    """The inputs that the authors' weights learned from, with their oddities.

    Steps are in the world's frame. Their "yaw" is the roll. Commands lag by a step. The slots go on from the head's
    moves even when the future is given; those turn about the world's axes, and list their rates in another order.
    """

    def __init__(self, drive: Drive) -> None:
        super().__init__(drive)
        self._believed = self.world_from_ego

    def command(self) -> int:
        return COMMANDS.index(self.drive.commands[max(self.step - 1, 0)])

    @staticmethod
    def move(start: Pose, end: Pose) -> Move:
        return np.r_[(end - start)[:2, 3], pose.to_quaternion(pose.invert(start) @ end)]

    def _recall(self, past: Poses) -> list[Slot]:
        slots = []
        for index in range(max(0, len(past) - 1 - HISTORY), len(past) - 1):
            earlier = max(index - 1, 0)  # rates look back, except at the very first pose
            rates = _odd_rates(past[earlier], past[earlier + 1], _roll(past[index]))
            slots.append(np.r_[self.move(past[index], past[index + 1]), rates])
        return slots

    def _follow(self, predicted: Move, given: Pose | None) -> tuple[Pose, Slot]:
        start, turn = self._believed, pose.from_quaternion(predicted[2:], (0, 0, 0))
        self._believed = end = pose.from_parts((turn @ start)[:3, :3], start[:3, 3] + [*predicted[:2], 0])
        return end if given is None else given, np.r_[predicted, np.roll(_odd_rates(start, end, _roll(end)), 1)]


def _yaw(wxyz: Float[np.ndarray, "4"]) -> float:
    w, x, y, z = wxyz
    return np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


def _roll(world_from_ego: Pose) -> float:
    return np.arctan2(world_from_ego[2, 1], world_from_ego[2, 2])


def _odd_rates(start: Pose, end: Pose, angle: float) -> Float[np.ndarray, "3"]:
    distance = np.hypot(*(end - start)[:2, 3])
    return np.array([-distance * np.sin(angle), distance * np.cos(angle), _roll(end) - _roll(start)]) / INTERVAL
