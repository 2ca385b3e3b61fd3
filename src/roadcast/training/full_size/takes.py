"""Recordings cut into the clips that a model learns from. Such a clip is called a take."""

import functools
import hashlib
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, UInt8

from roadcast.geometry import pose, rig
from roadcast.geometry.camera import fit
from roadcast.pipeline.prompt import scene_prompt
from roadcast.pipeline.recordings import grids_of
from roadcast.render.photos.shot import Shot
from roadcast.render.renderer import Frame, Renderer
from roadcast.training.full_size.settings import Shape
from roadcast.training.full_size.sources import Opened, Recording, Times

RATE_TOLERANCE = 0.25
"""A recording whose rate is this close to the wanted one keeps all its frames, as nuScenes does in Vista."""
MAX_VALIDATION = 32


@dataclass(frozen=True, eq=False)
class Cut:
    """Where a take lies in its recording."""

    recording: Recording
    times: dict[str, Times]
    """Of each wanted camera's frames."""
    held_out: bool

    @functools.cached_property
    def key(self) -> str:
        parts = self.recording.name, self.recording.stamp, {name: times.tolist() for name, times in self.times.items()}
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def cut(recording: Recording, shape: Shape) -> list[Cut]:
    """With no official split, a long recording's last take is held out, and those that overlap it are dropped."""
    known = {name.upper(): name for name in recording.times}
    if any(name.upper() not in known for name in shape.cameras):
        return []
    cameras = {name: recording.times[name] for name in (known[wanted.upper()] for wanted in shape.cameras)}
    lead = next(iter(cameras.values()))
    gaps = np.diff(lead) if len(lead) > 1 else np.ones(1)
    usual = gaps[gaps < 2.5 * np.median(gaps)].mean()
    interval = usual if abs(1 / usual - shape.fps) <= RATE_TOLERANCE * shape.fps else 1 / shape.fps
    windows = []
    for start in lead[:: max(1, round(shape.stride / usual))]:
        wanted = start + np.arange(shape.frames) * interval
        window = {name: _nearest(times, wanted) for name, times in cameras.items()}
        if all(np.diff(times).all() and np.abs(times - wanted).max() < 0.75 * interval for times in window.values()):
            windows.append((start, window))
    if recording.held_out is not None or not windows or windows[-1][0] - windows[0][0] < 3 * shape.frames * interval:
        return [Cut(recording, window, bool(recording.held_out)) for _, window in windows]
    limit, last = windows[-1][0] - (shape.frames - 0.25) * interval, Cut(recording, windows[-1][1], True)
    return [*(Cut(recording, window, False) for start, window in windows if start < limit), last]


def _nearest(times: Times, wanted: Times) -> Times:
    return times[np.interp(wanted, times, np.arange(len(times))).round().astype(int)]


def split(cuts: list[Cut]) -> tuple[list[Cut], list[Cut]]:
    """For training and for validation, which gets an even choice of those held out."""
    held = [cut for cut in cuts if cut.held_out]
    return [cut for cut in cuts if not cut.held_out], held[:: max(1, -(-len(held) // MAX_VALIDATION))]


class Take:
    """One clip of all views. Each part is read or rendered when it is first asked for."""

    def __init__(self, cut: Cut, opened: Opened, shape: Shape, earlier: "Take | None" = None) -> None:
        """An `earlier` take of the same recording hands on its renderer."""
        self.cut, (self.scene, self._picture) = cut, opened
        self._plain: Renderer | None = earlier._plain if earlier else None
        self.cameras = rig.clockwise(
            [camera.resized(shape.size) for camera in rig.select(self.scene.rig or (), list(cut.times))]
        )
        """In the strip's order, at the size of the pictures."""
        self.times = cut.times[rig.most_forward(self.cameras).name]
        """On the scene's clock."""
        self.prompt = scene_prompt(self.scene)

    @functools.cached_property
    def pictures(self) -> UInt8[np.ndarray, "frames views height width 3"]:
        views = [
            [fit(self._picture(camera.name, time), camera.size) for time in self.cut.times[camera.name]]
            for camera in self.cameras
        ]
        return np.stack(views, axis=1)

    @functools.cached_property
    def path(self) -> Float[np.ndarray, "frames 2"]:
        """The ego's positions in its own frame at the start."""
        poses = self.scene.ego_trajectory().pose(self.times)
        return (pose.invert(poses[0]) @ poses)[:, :2, 3].astype(np.float32)

    def rendered(self, reprojected: bool = False) -> Iterator[tuple[Renderer, Frame]]:
        """Each frame's controls, with every camera where it was when its own shutter fired.

        `reprojected` lays the first pictures over the drafts. The renderer also draws the map and the boxes.
        """
        ego = self.scene.ego_trajectory()
        poses = {camera.name: ego.pose(self.cut.times[camera.name]) @ camera.ego_from_camera for camera in self.cameras}
        if reprojected:
            firsts = zip(self.pictures[0], self.cameras, strict=True)
            shots = [Shot(picture, camera, self.times[0], poses[camera.name][0]) for picture, camera in firsts]
            renderer = Renderer(self.scene, self.cameras, shots, grids_of(self.scene), self.times[-1])
        else:
            renderer = self._plain = self._plain or Renderer(self.scene, self.cameras, grids=grids_of(self.scene))
        # A shutter may fire just before the first annotations, where no track exists yet.
        for index, time in enumerate(self.times.clip(ego.times[0], ego.end).tolist()):
            yield renderer, renderer.render(time, {name: path[index] for name, path in poses.items()})


def open_takes(cuts: Iterable[Cut], shape: Shape) -> Iterator[Take]:
    """One recording is open at a time, so its cuts should follow each other."""
    for recording, group in itertools.groupby(cuts, lambda cut: cut.recording):
        # All of its cuts decide what is opened, so that estimated poses do not depend on which are asked for.
        opened = recording.open(np.unique([list(each.times.values()) for each in cut(recording, shape)]))
        take = None
        for each in group:
            yield (take := Take(each, opened, shape, take))
