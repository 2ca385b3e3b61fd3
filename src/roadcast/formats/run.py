"""Reading a run: the folder that `generate` writes."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, UInt8, UInt16
from PIL import Image

from roadcast.errors import InputError
from roadcast.formats.files import PathLike, read_json, require_file
from roadcast.formats.images import DEPTH_STEPS, Picture, in_order, list_images, read_image
from roadcast.formats.scene_file import check_format, load_rig, load_scene
from roadcast.formats.video import read_video
from roadcast.geometry.camera import Camera
from roadcast.scene.scene import Scene

FORMAT = 1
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
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder}: " + ("is not a folder" if folder.exists() else "no such folder"))
    if is_run(folder):
        return [folder]
    if runs := in_order(inner for inner in folder.iterdir() if not inner.name.startswith(".") and is_run(inner)):
        return runs
    raise InputError(f"{folder}: is not a run and holds none; roadcast generate and roadcast batch write them")


class Run:
    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        check_format(self.folder / "report.json", 16, FORMAT)
        self.report: dict[str, Any] = read_json(self.folder / "report.json", dict[str, Any], 16)
        if not isinstance(settings := self.report.get("settings"), dict) or "cameras" not in settings:
            raise InputError(f"{folder}: is not a run: its report.json lists no cameras")

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @property
    def cameras(self) -> list[str]:
        return self.report["settings"]["cameras"]

    @property
    def rig(self) -> tuple[Camera, ...]:
        """The cameras at the size of the pictures."""
        return load_rig(self.folder / "labels" / "calibration.json")

    @property
    def licences(self) -> dict[str, str]:
        """Those of the models that made it, by each one's role."""
        parts = {"video model": "model", "forecaster": "forecaster", "road model": "story"}
        return {role: name for role, part in parts.items() if (name := (self.report.get(part) or {}).get("licence"))}

    @property
    def scene(self) -> Scene:
        return load_scene(self.folder)

    def frames(self, camera: str) -> Iterator[Picture]:
        """From the lossless files if the run has them, or else decoded from the video."""
        lossless = self.folder / "frames" / self._known(camera)
        if lossless.is_dir():
            return map(read_image, list_images(lossless))
        return (load() for _, load in read_video(self.folder / "cameras" / f"{camera}.mp4"))

    def depth(self, camera: str, frame: int) -> Float[np.ndarray, "height width"]:
        """Metres along the optical axis; 0 where there is none."""
        return self._picture("depth", camera, frame).astype(np.float32) / DEPTH_STEPS

    def semantics(self, camera: str, frame: int) -> UInt8[np.ndarray, "height width"]:
        return self._picture("semantics", camera, frame)

    def instances(self, camera: str, frame: int) -> UInt16[np.ndarray, "height width"]:
        return self._picture("instances", camera, frame)

    def labels(self, name: str) -> Any:
        """The content of `labels/<name>.json`: calibration, poses, boxes2d, boxes3d or instances."""
        file = self.folder / "labels" / f"{name}.json"
        require_file(file)
        try:
            return json.loads(file.read_bytes())
        except ValueError as error:
            raise InputError(f"{file}: is damaged: {error}") from error

    def _known(self, camera: str) -> str:
        if camera not in self.cameras:
            raise InputError(f"unknown camera {camera!r}; the run has {', '.join(self.cameras)}")
        return camera

    def _picture(self, kind: str, camera: str, frame: int) -> np.ndarray:
        file = frame_file(self.folder / "labels" / kind / self._known(camera), frame)
        require_file(file)
        try:
            with Image.open(file) as image:
                return np.array(image)
        except OSError as error:
            raise InputError(f"{file}: is damaged: {error}") from error
