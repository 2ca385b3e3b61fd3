"""What decides the result of a full-size run."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from roadcast.geometry.camera import Record
from roadcast.pipeline.request import ViewSize
from roadcast.training.data import ClipSource
from roadcast.training.trainer import Schedule


class Sources(Record):
    """All paths are absolute."""

    nuscenes: str | None = None
    occ3d: str | None = None
    annotations: tuple[str, ...] = ()
    """Vista's files, which choose the clips of `nuscenes` in place of its tables."""
    clips: tuple[ClipSource, ...] = ()
    scenes: tuple[str, ...] = ()
    """Scenes or runs."""
    licence: str | None = None


class Shape(Record):
    """Of the clips that a model learns from."""

    size: ViewSize
    frames: Annotated[int, Field(ge=1, le=256)]
    fps: Annotated[float, Field(ge=0.1, le=240)]
    cameras: Annotated[tuple[str, ...], Field(min_length=1, max_length=32)]
    stride: Annotated[float, Field(gt=0)] = 0.5
    """Seconds between the starts of neighbouring clips."""


class Settings(Record):
    format: Literal[1] = 1
    recipe: dict[str, JsonValue]
    sources: Sources
    shape: Shape
    batch: Annotated[int, Field(ge=1, le=4096)]
    """Clips in a step, over all processes."""
    micro_batch: Annotated[int, Field(ge=1, le=1024)]
    """Clips in one pass through the network."""
    lora_rank: Annotated[int, Field(ge=0, le=512)]
    schedule: Schedule
