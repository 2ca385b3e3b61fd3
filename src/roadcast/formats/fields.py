"""Types of values that several JSON formats hold."""

import math
from typing import Annotated

from pydantic import AfterValidator, Field
from typing_extensions import TypedDict

from roadcast.geometry import pose
from roadcast.scene.items import Item
from roadcast.scene.roadmap import Coordinate


def _unit(rotation: list[float]) -> list[float]:
    if not abs(math.hypot(*rotation) - 1) <= 0.02:
        raise ValueError("must be a unit quaternion w, x, y, z")
    return rotation


ByKey = Annotated[dict[str, Item], Field(fail_fast=True)]
"""As `Items` is to a list."""
Triple = Annotated[list[Coordinate], Field(min_length=3, max_length=3)]
Four = Annotated[list[Coordinate], Field(min_length=4, max_length=4)]
Quaternion = Annotated[Four, AfterValidator(_unit)]
Microseconds = Annotated[float, Field(ge=0, le=2**53)]


class Placement(TypedDict):
    """A transform as nuScenes writes it."""

    translation: Triple
    rotation: Quaternion


def pose_of(placement: Placement) -> pose.Pose:
    return pose.from_quaternion(placement["rotation"], placement["translation"])
