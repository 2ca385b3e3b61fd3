"""Reading a run: the folder that `generate` writes."""

import functools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, UInt8, UInt16

from roadcast.errors import InputError
from roadcast.formats.files import PathLike, about, read_json, require_folder
from roadcast.formats.images import DEPTH_STEPS, Picture, in_order, list_images, open_image, read_image
from roadcast.formats.run_contents import LABELS, Report
from roadcast.formats.scene_file import load_rig, load_scene
from roadcast.formats.video import read_video
from roadcast.geometry.camera import Camera
from roadcast.scene.classes import FREE
from roadcast.scene.scene import Scene

FORMAT = 1
MAX_LABEL_MEGABYTES = 4096
CONTENTS = (
    "scene.json",
    "scene_files",
    "report.json",
    "script.json",
    "video.mp4",
    "cameras",
    "labels",
    "frames",
    "controls",
)


def frame_file(folder: Path, frame: int) -> Path:
    return folder / f"{frame:06d}.png"


def is_run(folder: Path) -> bool:
    return (folder / "report.json").is_file() and (folder / "cameras").is_dir()


def find_runs(folder: PathLike) -> list[Path]:
    """The folder itself if it is a run, or else the runs directly inside it, in order. Hidden ones are unfinished."""
    require_folder(folder := Path(folder))
    if is_run(folder):
        return [folder]
    if runs := in_order(inner for inner in folder.iterdir() if not inner.name.startswith(".") and is_run(inner)):
        return runs
    raise InputError(f"{folder}: is not a run and holds none; roadcast generate and roadcast batch write them")


class Run:
    """Each file is checked when it is read, in itself and against the report."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        with about(f"{folder}: is not a run"):
            self.report: dict[str, Any] = read_json(self.folder / "report.json", Report, 16)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @property
    def cameras(self) -> list[str]:
        return self.report["settings"]["cameras"]

    @property
    def rig(self) -> tuple[Camera, ...]:
        """The cameras at the size of the pictures."""
        cameras, size = load_rig(self.folder / "labels/calibration.json"), tuple(self.report["settings"]["size"])
        fits = [(camera.name, camera.size) for camera in cameras] == [(name, size) for name in self.cameras]
        self.require(fits, "labels/calibration.json", "does not have the cameras and size in report.json")
        return cameras

    @property
    def licences(self) -> dict[str, str]:
        """Those of the models that made it, by each one's role."""
        parts = {"video model": "model", "forecaster": "forecaster", "road model": "story"}
        return {role: name for role, part in parts.items() if (name := (self.report.get(part) or {}).get("licence"))}

    @property
    def scene(self) -> Scene:
        scene = load_scene(self.folder)
        fits = {track.id for track in scene.agents} == self._tracks
        self.require(fits, "scene.json", "does not have the tracks in labels/instances.json")
        return scene

    def frames(self, camera: str) -> Iterator[Picture]:
        """From the lossless files if the run has them, or else decoded from the video."""
        if (self.folder / (name := f"frames/{self._known(camera)}")).is_dir():
            return self._checked(name, map(read_image, list_images(self.folder / name)))
        name = f"cameras/{camera}.mp4"
        return self._checked(name, (load() for _, load in read_video(self.folder / name)))

    def depth(self, camera: str, frame: int) -> Float[np.ndarray, "height width"]:
        """Metres along the optical axis; 0 where there is none."""
        return self._picture("depth", camera, frame, np.uint16).astype(np.float32) / DEPTH_STEPS

    def semantics(self, camera: str, frame: int) -> UInt8[np.ndarray, "height width"]:
        return self._picture("semantics", camera, frame, np.uint8, FREE)

    def instances(self, camera: str, frame: int) -> UInt16[np.ndarray, "height width"]:
        return self._picture("instances", camera, frame, np.uint16)

    def labels(self, name: str) -> Any:
        """The content of `labels/<name>.json`: calibration, poses, boxes2d, boxes3d or instances."""
        if name not in LABELS:
            raise InputError(f"unknown labels {name!r}; a run has {', '.join(LABELS)}")
        file, frames, cameras = f"labels/{name}.json", self.report["settings"]["frames"], set(self.cameras)
        rows = read_json(self.folder / file, LABELS[name], MAX_LABEL_MEGABYTES, values=math.inf)
        if name == "poses":
            fits = len(rows) == frames and all(row["world_from_camera"].keys() == cameras for row in rows)
            self.require(fits, file, "does not have the frames and cameras in report.json")
        elif name.startswith("boxes"):
            fits = all(row["frame"] < frames and (name == "boxes3d" or row["camera"] in cameras) for row in rows)
            self.require(fits, file, "names a frame or camera that is not in report.json")
            self.require({row["track"] for row in rows} <= self._tracks, file, "names a track not in instances.json")
        return rows

    def require(self, is_sound: object, file: object, fault: str) -> None:
        if not is_sound:
            raise InputError(f"{self.folder / str(file)}: {fault}; generate the run again")

    @functools.cached_property
    def _tracks(self) -> set[str]:
        return set(self.labels("instances").values())

    def _known(self, camera: str) -> str:
        if camera not in self.cameras:
            raise InputError(f"unknown camera {camera!r}; the run has {', '.join(self.cameras)}")
        return camera

    def _checked(self, name: str, pictures: Iterator[Picture]) -> Iterator[Picture]:
        (width, height), frames, count = self.report["settings"]["size"], self.report["settings"]["frames"], 0
        fault = f"does not hold the {frames} frames of {width}x{height} in report.json"
        for count, picture in enumerate(pictures, 1):
            self.require(count <= frames and picture.shape[:2] == (height, width), name, fault)
            yield picture
        self.require(count == frames, name, fault)

    def _picture(self, kind: str, camera: str, frame: int, dtype: type, most: int = 2**16) -> np.ndarray:
        file, (width, height) = (
            frame_file(Path("labels", kind, self._known(camera)), frame),
            self.report["settings"]["size"],
        )
        picture = np.array(open_image(self.folder / file))
        fits = (picture.shape, picture.dtype) == ((height, width), dtype) and picture.max() <= most
        self.require(fits, file, f"is not {width}x{height} pixels of {kind}")
        return picture
