"""Runs, video files, folders of frames, scenes and photos, all as views whose frames are read on demand."""

import functools
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from jaxtyping import Float

from roadcast.errors import InputError
from roadcast.formats.clips import Clip, open_clip
from roadcast.formats.images import SUFFIXES, Picture, read_image
from roadcast.formats.run import Run
from roadcast.formats.scene_file import load_scene
from roadcast.geometry import odometry, pose, rig
from roadcast.geometry.camera import Camera, fit
from roadcast.pipeline.plan import SAME_MOMENT
from roadcast.pipeline.recordings import plain_camera
from roadcast.scene.scene import Photo, Scene

PLAIN = "video"
"""The name of a view that no rig names."""
Size = tuple[int, int]
Times = Float[np.ndarray, "frames"]


@dataclass(frozen=True, eq=False)
class View:
    """One camera's frames."""

    name: str
    size: Size
    times: Times
    loaders: Callable[[], Iterable[Callable[[], Picture]]]
    scored: Sequence[int]
    """The frames to judge, which leaves out those that the model was given."""
    camera: Camera | None = None
    world_from_camera: pose.Pose | None = None

    def read(self, frames: Iterable[int]) -> Iterator[Picture]:
        """Each of these frames once, in order of time."""
        wanted = set(frames)
        read = 0
        for index, load in zip(range(max(wanted, default=-1) + 1), self.loaders(), strict=False):
            if index in wanted:
                read += 1
                yield fit(load(), self.size)
        if read < len(wanted):
            raise InputError(f"a run's {self.name} has fewer frames than its labels; generate the run again")

    def without(self, given: Container[int]) -> "View":
        return replace(self, scored=[frame for frame in self.scored if frame not in given])

    def resized(self, size: Size) -> "View":
        return replace(self, size=size, camera=self.camera and self.camera.resized(size))

    def frames_at(self, times: Times) -> list[int | None]:
        """For each time, the frame that shows it, if one does."""
        nearest = np.interp(times, self.times, range(len(self.times))).round().astype(int)
        slack = min(SAME_MOMENT, 0.5 * np.diff(times).min(initial=np.inf))
        return [int(i) if abs(self.times[i] - time) <= slack else None for i, time in zip(nearest, times, strict=True)]


@dataclass(frozen=True)
class Video:
    path: Path
    views: list[View]
    run: Run | None = None
    scene: Scene | None = None
    """If it is a scene's photos."""

    @property
    def front(self) -> View:
        if len(self.views) == 1:
            return self.views[0]
        name = rig.most_forward([view.camera for view in self.views if view.camera]).name
        return next(view for view in self.views if view.name == name)

    @property
    def labelled(self) -> Run | None:
        """The run, if its labels describe its pictures."""
        return self.run if self.run and self.run.report["labels"] != "none" else None

    def counterpart(self, name: str) -> View | None:
        """The view to compare with one of this name. Footage without a rig is compared with any."""
        if PLAIN in (name, self.views[0].name):
            return self.front
        return next((view for view in self.views if view.name == name), None)

    def with_views(self, change: Callable[[View], View]) -> "Video":
        return replace(self, views=[change(view) for view in self.views])


def spread(items: Sequence[int], most: int) -> list[int]:
    """At most so many, evenly spaced from the first to the last."""
    return [items[i] for i in np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


def open_video(path: Path, given: int = 0) -> Video:
    """The first `given` frames are not scored; nor are a run's frames that are its photos."""
    if (path / "report.json").exists():
        video = _open_run(Run(path))
    elif path.suffix.lower() == ".json" or (path / "scene.json").exists():
        video = _open_scene(path)
    else:
        is_photo = path.suffix.lower() in SUFFIXES and not path.is_dir()
        video = Video(path, [_clip_view(Clip(path, [path], np.zeros(1)) if is_photo else open_clip(path))])
    return video.with_views(lambda view: view.without(range(given)))


def _clip_view(clip: Clip) -> View:
    times = np.array([time for time, _ in clip.frames()])
    height, width = next(clip.frames())[1]().shape[:2]
    view = View(PLAIN, (width, height), times, lambda: (load for _, load in clip.frames()), range(len(times)))
    if clip.first_from_camera is None or clip.intrinsics is None:
        return view
    camera = plain_camera(view.size, clip.intrinsics, clip.camera_height)
    motion = odometry.from_camera_poses(camera, clip.first_from_camera, mounted=False)
    return replace(view, camera=motion.camera, world_from_camera=motion.world_from_ego @ motion.camera.ego_from_camera)


def photos_by(scene: Scene, camera: str) -> list[Photo]:
    return sorted((photo for photo in scene.photos if photo.camera == camera), key=lambda photo: photo.time)


def _open_scene(path: Path) -> Video:
    scene, views = load_scene(path), []
    for camera in scene.rig or ():
        if photos := photos_by(scene, camera.name):
            loaders = [functools.partial(read_image, photo.file) for photo in photos]
            times = np.array([photo.time for photo in photos])
            views.append(View(camera.name, camera.size, times, loaders.copy, range(len(photos)), camera))
    if not views:
        raise InputError(f"{path}: the scene has no photos; give a run that was generated from it")
    return Video(path, views, scene=scene)


def _open_run(run: Run) -> Video:
    poses, photos = run.labels("poses"), run.scene.photos
    times = np.array([row["time"] for row in poses])
    start = run.report["settings"]["start"] or 0  # puts it back on the clock of the scene that it came from
    slack = min(SAME_MOMENT, 0.5 / run.report["settings"]["fps"])

    def view(camera: Camera) -> View:
        taken = np.array([photo.time for photo in photos if photo.camera == camera.name])
        given = np.flatnonzero((np.abs(times[:, None] - taken) <= slack).any(axis=1)).tolist()
        path = np.array([row["world_from_camera"][camera.name] for row in poses])

        def loaders() -> Iterator[Callable[[], Picture]]:
            return (picture.copy for picture in run.frames(camera.name))

        return View(camera.name, camera.size, start + times, loaders, range(len(times)), camera, path).without(
            set(given)
        )

    return Video(run.folder, [view(camera) for camera in run.rig], run)
