"""Every kind of training data as recordings, which can be listed without reading their pictures."""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float

from roadcast.errors import InputError
from roadcast.formats.images import Picture, read_image
from roadcast.formats.nuscenes import vista
from roadcast.formats.nuscenes.reader import find_root, list_scenes, read_nuscenes
from roadcast.formats.nuscenes.splits import VALIDATION_SCENES
from roadcast.formats.nuscenes.sweeps import read_sweeps
from roadcast.formats.run import Run, is_run
from roadcast.formats.scene_file import load_scene
from roadcast.geometry import rig
from roadcast.pipeline.recordings import grids_of
from roadcast.progress import track
from roadcast.render.renderer import Renderer
from roadcast.scene.scene import Scene
from roadcast.scene.tracks import ego_track
from roadcast.training.data import ClipSource
from roadcast.training.full_size.settings import Shape, Sources

FRONT = "CAM_FRONT"
Times = Float[np.ndarray, "frames"]
Opened = tuple[Scene, Callable[[str, float], Picture]]
"""The scene with its rig, and a call that gives a camera's picture at one of its times."""


@dataclass(frozen=True, eq=False)
class Recording:
    kind: str
    name: str
    stamp: object
    """Changes when the recording does."""
    times: Mapping[str, Times]
    """Of each camera's frames, on the scene's clock."""
    open: Callable[[Times], Opened]
    """Told the times that will be asked for."""
    held_out: bool | None = None
    """None where no official split says."""
    weight: float = 1.0


def list_recordings(sources: Sources, shape: Shape) -> list[Recording]:
    found = [*map(_clip, sources.clips), *(_scene_or_run(Path(path), shape) for path in sources.scenes)]
    if sources.nuscenes and sources.annotations:
        root = find_root(sources.nuscenes)
        found += [recording for file in sources.annotations for recording in _annotated(root, Path(file))]
    elif sources.nuscenes:
        found += _nuscenes(find_root(sources.nuscenes), sources.occ3d)
    return found


def _stamp(*paths: Path) -> list[tuple[int, int] | None]:
    return [(path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None for path in paths]


def _from_files(
    scene: Callable[[], Scene], root: Path, files: Mapping[str, Mapping[float, str | Path]]
) -> tuple[dict[str, Times], Callable[[Times], Opened]]:
    return (
        {camera: np.array(sorted(frames)) for camera, frames in files.items()},
        lambda _: (scene(), lambda camera, time: read_image(root / files[camera][time])),
    )


def _nuscenes(root: Path, occ3d: str | None) -> Iterator[Recording]:
    for name, (version, row) in track(list_scenes(root).items(), "Listing nuScenes"):
        if version.name != "v1.0-test":
            scene = functools.partial(read_nuscenes, root, name, occ3d)
            times, opener = _from_files(scene, root, read_sweeps(root, version, row))
            stamp = _stamp(version / "sample_data.json", root / "maps/expansion", Path(occ3d or root / "gts") / name)
            yield Recording("nuScenes", name, stamp, times, opener, held_out=name in VALIDATION_SCENES)


def _annotated(root: Path, file: Path) -> Iterator[Recording]:
    def scene(clip: vista.Annotation) -> Scene:
        path = clip.trajectory()
        return Scene(tracks=[ego_track(path.times, path.pose(path.times))], rig=rig.BUILT_IN["front"])

    for number, clip in enumerate(track(vista.read_annotations(file), f"Listing {file.name}")):
        files = {index / vista.FPS: name for index, name in enumerate(clip.frames) if (root / name).is_file()}
        times, opener = _from_files(functools.partial(scene, clip), root, {FRONT: files} if files else {})
        yield Recording("Vista's annotations", f"{file.name}:{number}", clip, times, opener, file.stem.endswith("_val"))


def _clip(source: ClipSource) -> Recording:
    def opener(wanted: Times) -> Opened:
        footage = source.read(Path(), wanted)
        return footage.scene(), lambda _, time: footage.images[np.abs(footage.times - time).argmin()]

    clip = source.open(Path())
    times = {FRONT: np.unique([time for time, _ in clip.frames()])}
    stamp = source, _stamp(clip.path, clip.path / "poses.txt", *(clip.files or ()))
    return Recording("clips", source.path, stamp, times, opener, source.held_out or None, source.weight)


def _scene_or_run(path: Path, shape: Shape) -> Recording:
    """A run gives its frames, a scene its photos, and a scene without photos its drafts."""
    scene, stamp = load_scene(path), _stamp(path / "scene.json" if path.is_dir() else path)
    scene = scene.replace(rig=scene.rig or rig.NUSCENES)
    if is_run(path):
        return _run(Run(path), scene, stamp)
    if scene.photos:
        files = {
            name: {photo.time + photo.delay: photo.file for photo in scene.photos if photo.camera == name}
            for name in {photo.camera for photo in scene.photos}
        }
        return Recording("scenes", str(path), stamp, *_from_files(lambda: scene, path, files))

    def opener(_: Times) -> Opened:
        cameras = [camera.resized(shape.size) for camera in rig.select(scene.rig or (), shape.cameras)]
        render = functools.lru_cache(shape.frames)(Renderer(scene, cameras, grids=grids_of(scene)).render)
        names = [camera.name for camera in cameras]
        return scene.replace(rig=cameras), lambda camera, time: render(time).views[names.index(camera)].draft

    times = np.arange(scene.ego.states[0][0], scene.ego.states[-1][0] + 1e-6, 1 / shape.fps)
    return Recording("scenes", str(path), stamp, {camera.name: times for camera in scene.rig or ()}, opener)


def _run(run: Run, scene: Scene, stamp: object) -> Recording:
    try:
        size, frames, fps = (run.report["settings"][name] for name in ("size", "frames", "fps"))
    except KeyError as error:
        raise InputError(f"{run.folder}: is not a whole run; its report lacks {error}") from error

    def opener(wanted: Times) -> Opened:
        kept = set(np.round(wanted * fps).astype(int).tolist())

        @functools.cache
        def pictures(camera: str) -> dict[int, Picture]:
            return {index: picture for index, picture in enumerate(run.frames(camera)) if index in kept}

        cameras = [camera.resized(size) for camera in rig.select(scene.rig or (), run.cameras)]
        return scene.replace(rig=cameras, photos=[]), lambda camera, time: pictures(camera)[round(time * fps)]

    return Recording("runs", str(run.folder), stamp, dict.fromkeys(run.cameras, np.arange(frames) / fps), opener)
