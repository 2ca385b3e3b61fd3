"""What `generate` asks of a video model: its habits, then `check`, `load` and `finish`, in that order."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Float
from pydantic import Field

from roadcast.errors import InputError
from roadcast.formats.images import Picture
from roadcast.geometry.camera import Camera, Record
from roadcast.render.renderer import Frame
from roadcast.scene.scene import Scene

Labels = Literal["none", "partial", "exact"]
Command = Literal["left", "right", "straight", "stop"]
SMALL_STEPS = 4
"""The most denoising steps of the small model."""


class Options(Record):
    """The part of a request that is for the model. `roadcast.generate` describes the fields."""

    device: str = "auto"
    speed: Annotated[float, Field(ge=0, le=60)] | None = None
    steps: Annotated[int, Field(ge=1, le=1000)] | None = None
    guidance: Annotated[float, Field(ge=1, le=30)] | None = None
    fast: bool = False
    memory: Annotated[float, Field(gt=0)] | None = None
    prompt: Annotated[str, Field(max_length=2000)] | None = None
    command: Command | None = None
    goal: tuple[float, float] | None = None


@dataclass(frozen=True)
class Plan:
    scene: Scene
    """`scene.ego_trajectory()` gives the ego's poses, the future ones included."""
    cameras: tuple[Camera, ...]
    """In the strip's order, at the output's size."""
    times: Float[np.ndarray, "frames"]
    fps: float
    notes: list[str]
    """For the user and the report. A model may add to them."""
    steered: bool = True
    """False if nothing gave the ego's path, so that it is only assumed."""


class Drafted(NamedTuple):
    frame: Frame
    given: Sequence[Picture | None]
    """For each view, the real picture if there is one."""

    @property
    def pictures(self) -> list[Picture]:
        """For each view, the real picture or else the draft."""
        return [view.draft if real is None else real for view, real in zip(self.frame.views, self.given, strict=True)]


class VideoModel(ABC):
    """A subclass overrides the attributes that differ, in its body or from its folder's config in `__init__`."""

    takes: tuple[str, ...] = ()
    """The options that it uses, besides the device and the speed. Others are refused."""
    most_steps: int | None = None
    size: tuple[int, int] | None = None
    """Of a view, unless asked otherwise. None follows the input's shape."""
    multiple = 1
    """Of which a view's width and height must be."""
    fps = 10.0
    frames = 25
    front_only = False
    """Whether it draws only the rig's most forward camera, unless asked otherwise."""
    lookahead = 0.0
    """Seconds of the ego's path that it reads beyond the last frame."""
    labels: Labels = "exact"
    """The best that its pictures can agree with the scene's labels."""

    def __init__(self, name: str, folder: Path, options: Options) -> None:
        """Reads no weights."""
        self.name, self.folder, self.options = name, folder, options
        self.description: dict[str, Any] = {"name": name, "licence": None}
        """For the report, which is written after `finish`."""
        for option, field in Options.model_fields.items():
            if option not in ("device", "speed", *self.takes) and getattr(options, option) != field.default:
                raise InputError(f"the model {name} cannot use --{option}; leave it out, or give another --model")
        if self.most_steps and (options.steps or 1) > self.most_steps:
            raise InputError(f"the model {name} takes 1 to {self.most_steps} steps, not {options.steps}")

    def check(self, plan: Plan) -> None:
        """Refuses a plan that it cannot carry out, before any weights are read."""
        size = plan.cameras[0].size
        if any(side % self.multiple for side in size):
            width, height = (max(1, round(side / self.multiple)) * self.multiple for side in size)
            raise InputError(
                f"the model {self.name} needs sides that are multiples of {self.multiple}, such as --size "
                f"{width}x{height}, not {size[0]}x{size[1]}"
            )

    @abstractmethod
    def load(self) -> None:
        """Reads the weights."""

    @abstractmethod
    def finish(self, drafts: Iterable[Drafted], plan: Plan) -> Iterator[Sequence[Picture]]:
        """Each frame's pictures, one for each camera, in bounded memory.

        A draft is rendered and its labels are written when it is taken, which must precede yielding its pictures.
        """

    def live(self, plan: Plan) -> Callable[[Drafted], Sequence[Picture]]:
        """For a closed loop, in place of `finish`: it finishes each frame as it comes, at constant cost."""
        raise InputError(f"the model {self.name} makes whole clips, not one frame at a time; use small or draft")


class Draft(VideoModel):
    """Geometry alone."""

    takes = ("steps",)  # so that a command for the small model can be tried as a draft
    most_steps = SMALL_STEPS

    def load(self) -> None:
        """It has no weights."""

    def finish(self, drafts: Iterable[Drafted], plan: Plan) -> Iterator[Sequence[Picture]]:
        return (drafted.pictures for drafted in drafts)

    def live(self, plan: Plan) -> Callable[[Drafted], Sequence[Picture]]:
        return lambda drafted: drafted.pictures
