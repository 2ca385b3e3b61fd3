"""What the JSON files of a run must hold. They are read as plain dictionaries, with any further fields kept."""

from typing import Annotated, Any, Literal, NotRequired

import numpy as np
from pydantic import AfterValidator, ConfigDict, Field, NonNegativeInt, with_config
from typing_extensions import TypedDict

from roadcast.formats.fields import ByKey, Four, Quaternion, Triple
from roadcast.geometry.camera import MAX_SIDE
from roadcast.geometry.rig import MAX_CAMERAS
from roadcast.scene.classes import Category
from roadcast.scene.items import Items

MAX_FRAMES = 100_000
Frames = Annotated[int, Field(ge=1, le=MAX_FRAMES)]
Rate = Annotated[float, Field(ge=0.1, le=240)]
_Pixel = Annotated[int, Field(ge=0, le=MAX_SIDE)]
_Number = Annotated[str, Field(pattern=r"^[1-9][0-9]{0,4}$")]
_Seconds = Annotated[float, Field(ge=-1e11, le=1e11)]
_Matrix = Annotated[list[Four], Field(min_length=4, max_length=4)]


class _Settings(TypedDict):
    cameras: Annotated[Items[str], Field(min_length=1, max_length=MAX_CAMERAS)]
    size: Annotated[list[Annotated[int, Field(ge=8, le=MAX_SIDE)]], Field(min_length=2, max_length=2)]
    frames: Frames
    fps: Rate
    start: _Seconds | None


class _Licensed(TypedDict, total=False):
    licence: str | None
    unused: Items[str]


@with_config(ConfigDict(extra="allow"))
class Report(TypedDict):
    format: NotRequired[Literal[1]]
    settings: _Settings
    labels: Literal["none", "partial", "exact"]
    model: _Licensed
    forecaster: NotRequired[_Licensed | None]
    story: NotRequired[_Licensed | None]
    notes: Items[str]


class _Poses(TypedDict):
    frame: NonNegativeInt
    time: _Seconds
    world_from_ego: _Matrix
    world_from_camera: ByKey[_Matrix]


class _Box(TypedDict):
    frame: NonNegativeInt
    track: str
    category: Category


class _Box2D(_Box):
    camera: str
    box: Annotated[list[_Pixel], Field(min_length=4, max_length=4)]
    visible: Annotated[float, Field(ge=0)]


class _Box3D(_Box):
    centre: Triple
    size: Triple
    rotation: Quaternion


def _in_motion(rows: list[_Poses]) -> list[_Poses]:
    if (np.diff([row["time"] for row in rows]) < 1e-3).any():
        raise ValueError("times must increase from frame to frame")
    matrices = [matrix for row in rows for matrix in (row["world_from_ego"], *row["world_from_camera"].values())]
    turns = np.reshape(matrices, (-1, 4, 4))[:, :3, :3]
    if not (np.allclose(turns @ turns.mT, np.eye(3), atol=0.01) and (np.linalg.det(turns) > 0).all()):
        raise ValueError("a pose is not a rotation and a translation")
    return rows


LABELS: dict[str, Any] = {
    "calibration": dict[str, Any],
    "poses": Annotated[Items[_Poses], AfterValidator(_in_motion)],
    "boxes2d": Items[_Box2D],
    "boxes3d": Items[_Box3D],
    "instances": Annotated[dict[_Number, str], Field(fail_fast=True)],
}
