"""The `Scene`, which `scene.json` stores."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from roadcast.errors import InputError
from roadcast.geometry import pose
from roadcast.geometry.camera import Record
from roadcast.geometry.rig import Rig
from roadcast.geometry.trajectory import Trajectory
from roadcast.scene.items import Items
from roadcast.scene.roadmap import RoadMap
from roadcast.scene.story import Story
from roadcast.scene.tracks import EGO, REAR_AXLE_OFFSET, Track, box_from_ego, ego_track

MAX_TRACKS = 65535  # instance pictures have 16 bits
Weather = Literal["clear", "rain", "fog", "snow"]
TimeOfDay = Literal["day", "dusk", "night"]
State = tuple[float, float, float, float, float, float]
"""x, y, heading, z, pitch, roll."""


class Photo(Record):
    """A real picture from one of the rig's cameras."""

    camera: str
    time: float
    """The frame that it belongs to."""
    file: Path
    delay: float = 0.0
    """How long after `time` the shutter fired."""
    ego_state: State | None = None
    """The ego frame at that moment, if the track does not give it."""
    depth: Path | None = None


class Occupancy(Record):
    """An Occ3D file, in the ego frame of its time."""

    time: float
    file: Path
    ego_state: State | None = None
    """That frame, if the track does not give it."""


class Scene(Record):
    format: Literal[1] = 1
    name: str = ""
    weather: Weather = "clear"
    time_of_day: TimeOfDay = "day"
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """Chooses the roadside and the colours of things."""
    rear_axle_offset: Annotated[float, Field(ge=-50, le=50)] = REAR_AXLE_OFFSET
    """From the centre of the ego's box back to its rear axle."""
    map: RoadMap = RoadMap()
    tracks: Annotated[Items[Track], Field(max_length=MAX_TRACKS)]
    rig: Rig | None = None
    photos: Items[Photo] = Field(default_factory=list)
    occupancy: Items[Occupancy] = Field(default_factory=list)
    forecaster: dict[str, str | None] | None = None
    """The model that made the grids, with its licence."""
    story: Story | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        counts = Counter(track.id for track in self.tracks)
        if EGO not in counts:
            raise ValueError(f'one track must have the id "{EGO}"')
        if len(counts) < len(self.tracks):
            raise ValueError(f"more than one track has the id {counts.most_common(1)[0][0]!r}")
        if unknown := {photo.camera for photo in self.photos} - {camera.name for camera in self.rig or ()}:
            raise ValueError(f"a photo names the camera {unknown.pop()!r}, which is not in the scene's rig")
        return self

    @property
    def ego(self) -> Track:
        return next(track for track in self.tracks if track.id == EGO)

    @property
    def agents(self) -> list[Track]:
        """Every track but the ego's. An agent's instance number is its place here, counted from 1."""
        return [track for track in self.tracks if track.id != EGO]

    def ego_trajectory(self) -> Trajectory:
        """`world_from_ego` over time."""
        box = self.ego.trajectory()
        mount = box_from_ego(self.ego.size[2], self.rear_axle_offset)
        return Trajectory.from_poses(box.times, box.pose(box.times) @ mount)

    def checked_time(self, time: float | None) -> float:
        """A time within the ego's track: by default 0, or its first if it does not include 0."""
        first, last = self.ego.states[0][0], self.ego.states[-1][0]
        time = time if time is not None else 0 if first <= 0 <= last else first
        if not first <= time <= last:
            raise InputError(f"the start {time:g} s is outside the scene, which runs from {first:g} to {last:g} s")
        return time

    def frames_of(self, grids: list[Occupancy]) -> pose.Pose:
        """`world_from_ego` of each of these grids."""
        ego = self.ego_trajectory()
        return pose.from_state(np.reshape([item.ego_state or ego.state(item.time) for item in grids], (-1, 6)))

    def starting_at(self, start: float) -> Self:
        """The same scene on a clock that reads 0 at `start`."""
        tracks = [track.delayed(-start) for track in self.tracks]
        photos, grids = (
            [item.model_copy(update={"time": item.time - start}) for item in items]
            for items in (self.photos, self.occupancy)
        )
        signals = [
            signal.model_copy(update={"states": [(time - start, aspect) for time, aspect in signal.states]})
            for signal in self.map.signals
        ]
        road = self.map.model_copy(update={"signals": signals})
        story = self.story and self.story.starting_at(start)
        return self.replace(map=road, tracks=tracks, photos=photos, occupancy=grids, story=story)

    def steered(self, path: Trajectory) -> Self:
        """The ego follows `path` from where it is at time 0. Other tracks, photos and grids stay where they are."""
        old = self.ego_trajectory()

        def pinned(item: Photo | Occupancy, time: float) -> Photo | Occupancy:
            return item.model_copy(update={"ego_state": item.ego_state or tuple(old.state(time).tolist())})

        ego = ego_track(path.times, old.pose(0) @ path.pose(path.times), self.ego.size, self.rear_axle_offset)
        return self.replace(
            tracks=[ego, *self.agents],
            story=None,
            photos=[pinned(photo, photo.time + photo.delay) for photo in self.photos],
            occupancy=[pinned(item, item.time) for item in self.occupancy],
        )

    def replace(self, **changes: object) -> Self:
        """A checked copy with some fields changed."""
        return self.model_validate({**dict(self), **changes})
