"""Things that move, as boxes over time."""

import re
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, field_validator

from roadcast.geometry import pose
from roadcast.geometry.camera import Record
from roadcast.geometry.trajectory import Trajectory
from roadcast.scene.classes import Category
from roadcast.scene.items import Items

EGO = "ego"
EGO_SIZE = (4.1, 1.75, 1.55)
REAR_AXLE_OFFSET = 1.3
USUAL_SIZES: dict[str, tuple[float, float, float]] = {
    "others": (0.7, 0.7, 1.0),
    "barrier": (0.6, 2.2, 1.0),
    "bicycle": (1.75, 0.6, 1.7),
    "bus": (11.0, 2.5, 3.2),
    "car": (4.5, 1.85, 1.55),
    "construction_vehicle": (6.5, 2.4, 3.0),
    "motorcycle": (2.1, 0.8, 1.6),
    "pedestrian": (0.65, 0.62, 1.74),
    "traffic_cone": (0.4, 0.4, 0.7),
    "trailer": (10.0, 2.5, 3.6),
    "truck": (7.6, 2.4, 3.2),
}
TOLERANCE = 1e-3
"""Seconds."""
_SMALLEST = 0.01

Length = Annotated[float, Field(ge=0.01, le=200)]
Channel = Annotated[int, Field(ge=0, le=255)]


class Track(Record):
    id: Annotated[str, Field(min_length=1, max_length=256)]
    category: Category
    size: tuple[Length, Length, Length]
    """Length, width, height."""
    states: Annotated[Items[Items[float]], Field(min_length=1)]
    """Rows `t, x, y, heading` of the box's centre; `z`, `pitch` and `roll` may follow."""
    colour: tuple[Channel, Channel, Channel] | None = None
    """Of its paint or clothes, in sRGB. By default the scene's seed chooses."""
    scale: Annotated[Items[tuple[float, Annotated[float, Field(ge=0, le=1)]]], Field(min_length=1)] | None = None
    """Rows of a time and the share of `size` that is drawn then, for something that comes or goes gradually."""
    simulated: bool | None = None
    """It is drawn even in a scene with photos, and never taken from them."""

    @field_validator("states")
    @classmethod
    def _check(cls, states: list[list[float]]) -> list[list[float]]:
        widths = {len(row) for row in states}
        if len(widths) > 1 or not 4 <= widths.pop() <= 7:
            raise ValueError("every row must be [t, x, y, heading], then optionally z, pitch, roll, all of one length")
        rows = np.array(states)
        if (np.diff(rows[:, 0]) <= 0).any():
            raise ValueError("times must increase from row to row")
        if np.abs(rows[:, 0]).max() > 1e11:
            raise ValueError("times must be in seconds")
        if np.abs(rows[:, 1:]).max() > 1e8:
            raise ValueError("positions must be within 100,000 km of the origin")
        return states

    @field_validator("scale")
    @classmethod
    def _in_order(cls, scale: list[tuple[float, float]] | None) -> list[tuple[float, float]] | None:
        return scale and sorted(scale)

    @property
    def has_height(self) -> bool:
        return len(self.states[0]) > 4

    def exists_at(self, time: float) -> bool:
        """From its first state to its last; with a single state, throughout."""
        return len(self.states) == 1 or self.states[0][0] - TOLERANCE < time < self.states[-1][0] + TOLERANCE

    def scale_at(self, time: float) -> float:
        return max(_SMALLEST, float(np.interp(time, *np.transpose(self.scale)))) if self.scale else 1.0

    def delayed(self, seconds: float) -> Self:
        states = [[row[0] + seconds, *row[1:]] for row in self.states]
        scale = self.scale and [(time + seconds, share) for time, share in self.scale]
        return self.model_copy(update={"states": states, "scale": scale})

    def trajectory(self) -> Trajectory:
        """The motion of the box's centre. Without `z`, the box stands on z = 0."""
        rows = np.array(self.states)
        return Trajectory(rows if self.has_height else np.column_stack([rows, np.full(len(rows), self.size[2] / 2)]))


def short_id(name: str) -> str:
    """The start of a dataset's token, which edits accept in its place. Other ids stay whole."""
    return name[:8] if re.fullmatch("[0-9a-f-]{24,}", name) else name


def box_from_ego(height: float, rear_axle_offset: float) -> pose.Pose:
    """The ego frame lies on the ground under the rear axle."""
    return pose.shift(-rear_axle_offset, 0, -height / 2)


def ego_track(
    times: ArrayLike,
    world_from_ego: pose.Pose,
    size: tuple[float, float, float] = EGO_SIZE,
    rear_axle_offset: float = REAR_AXLE_OFFSET,
) -> Track:
    states = pose.to_state(world_from_ego @ pose.invert(box_from_ego(size[2], rear_axle_offset)))
    return Track(id=EGO, category="car", size=size, states=np.column_stack([np.asarray(times), states]).tolist())
