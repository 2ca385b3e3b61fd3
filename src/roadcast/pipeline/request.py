"""What `generate` was asked for, checked before any work starts."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from roadcast.formats.run_contents import Frames, Rate
from roadcast.geometry.camera import Intrinsics
from roadcast.geometry.trajectory import PRESETS
from roadcast.pipeline.authoring import Brief
from roadcast.pipeline.video_models.base import Options
from roadcast.scene.scene import TimeOfDay, Weather

_SCRIPTING = ("road", "road_model", "reader", "reader_model")
Side = Annotated[int, Field(ge=32, le=4096)]


def _split_size(size: object) -> object:
    if not isinstance(size, str):
        return size
    if not (match := re.fullmatch(r"\s*(\d+)\s*[xX]\s*(\d+)\s*", size)):
        raise ValueError(f"{size!r} is not WIDTHxHEIGHT, such as 448x256")
    return match.groups()


def split_names(names: Any) -> list[str]:
    listed = [names] if isinstance(names, str) else names or ()
    return [part for name in listed for part in str(name).replace(",", " ").split()]


ViewSize = Annotated[tuple[Side, Side], BeforeValidator(_split_size)]
Names = Annotated[tuple[str, ...], BeforeValidator(split_names)]


class Request(Brief, Options):
    """`roadcast.generate` describes the fields."""

    scene: Any = None
    image: Any = None
    front_video: Path | None = None
    history: Any = ()
    poses: Any = None
    classes: Any = "occ3d"
    forecaster: str | Path = "occupancy"
    trajectory: Any = None
    model: str | Path = "small"
    weather: Weather | None = None
    time_of_day: TimeOfDay | None = None
    rig: Any = None
    cameras: Names = ()
    size: ViewSize | None = None
    frames: Frames | None = None
    fps: Rate | None = None
    start: float | None = None
    photos: Literal["first", "all", "none"] = "first"
    intrinsics: Intrinsics | None = None
    camera_height: float | None = None
    camera_pitch: float | None = None
    depth: Path | None = None
    lossless: bool = False
    controls: bool = False

    @property
    def preset(self) -> str | None:
        """The named manoeuvre that the ego drives, if any."""
        if self.trajectory is None:
            return (self.command or "straight") if self.has_history or not self.is_steered else None
        return (
            self.trajectory.lower() if isinstance(self.trajectory, str) and self.trajectory.lower() in PRESETS else None
        )

    @property
    def look(self) -> dict[str, str]:
        """The weather and the time of day, as far as they replace the scene's own."""
        return {name: value for name in ("weather", "time_of_day") if (value := getattr(self, name))}

    @property
    def is_scripted(self) -> bool:
        return self.text is not None or self.script is not None

    @property
    def has_history(self) -> bool:
        return self.history is not None and (isinstance(self.history, os.PathLike) or len(self.history) > 0)

    @property
    def has_scene(self) -> bool:
        return self.is_scripted or self.scene is not None or self.has_history

    @property
    def is_steered(self) -> bool:
        return self.has_scene or self.trajectory is not None or self.front_video is not None

    @property
    def has_picture(self) -> bool:
        return self.image is not None or self.front_video is not None

    @property
    def describes_camera(self) -> bool:
        return any(value is not None for value in (self.intrinsics, self.camera_height, self.camera_pitch))

    @model_validator(mode="after")
    def _check(self) -> Self:
        mistakes = {
            'give a sentence (try "a truck cuts in and we brake"), a --scene, --image, --front-video or --history': (
                not self.has_scene and not self.has_picture
            ),
            "a sentence or script makes its own scene and path; to use a scene's map, give it as the --road": (
                self.is_scripted and (self.scene is not None or self.trajectory is not None)
            ),
            "a sentence or script makes its own road, which a photo or video would not show; give one or the other": (
                self.is_scripted and self.has_picture
            ),
            "a history of grids makes its own scene, from its last grid on; give no sentence, scene or start": (
                self.has_history and (self.is_scripted or self.scene is not None or self.start is not None)
            ),
            "poses, classes and a forecaster apply only to a --history of grids": not self.has_history
            and (self.poses is not None or (self.classes, self.forecaster) != ("occ3d", "occupancy")),
            "a road and a reader apply only to a sentence or a script": not self.is_scripted
            and any(getattr(self, name) != Brief.model_fields[name].default for name in _SCRIPTING),
            "give either an image or a front video, not both": self.image is not None and self.front_video is not None,
            "a depth map needs the image that it belongs to": self.depth and self.image is None,
            "intrinsics, camera height and pitch describe an image or a front video; for a scene, give a rig": (
                self.describes_camera and not self.has_picture
            ),
            "a rig already has its intrinsics, heights and pitches; give one or the other": (
                self.describes_camera and self.rig is not None
            ),
            f"a speed applies only to the trajectories {', '.join(PRESETS)}": self.speed is not None
            and not self.preset,
            "a command or a goal steers a photo by itself; give it with an --image and no scene or trajectory": (
                (self.command or self.goal) and self.is_steered
            ),
            "give one of a command, a goal and a speed": sum(
                action is not None for action in (self.command, self.goal, self.speed)
            )
            > 1,
            "a photo or video decides the weather and the time of day; leave them out": self.look and self.has_picture,
            "a start time applies only to a scene": self.start is not None and not self.has_scene,
            "a scene's later photos cannot be kept on another trajectory": self.photos == "all"
            and self.trajectory is not None,
        }
        for message, made in mistakes.items():
            if made:
                raise ValueError(message)
        return self
