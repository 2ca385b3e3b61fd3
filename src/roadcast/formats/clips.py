"""Footage from one camera: a KITTI-style clip, a folder of images or a video file."""

import functools
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float

from roadcast.errors import InputError
from roadcast.formats.files import read_text
from roadcast.formats.images import Picture, list_images, read_image
from roadcast.formats.poses_file import rigid
from roadcast.formats.video import read_video
from roadcast.geometry import pose
from roadcast.geometry.camera import Intrinsics

FOLDER_FPS = 10.0
KITTI_CAMERA_HEIGHT = 1.65
_LONGEST_STEP = 500.0  # metres from one image to the next


@dataclass(frozen=True)
class Clip:
    path: Path
    files: list[Path] | None = None
    """None for a video file."""
    times: Float[np.ndarray, "frames"] | None = None
    intrinsics: Intrinsics | None = None
    first_from_camera: pose.Pose | None = None
    camera_height: float | None = None

    def frames(self) -> Iterator[tuple[float, Callable[[], Picture]]]:
        """Each frame's time from the first, and a call that gives its pixels."""
        if self.files is None or self.times is None:
            return read_video(self.path)
        return (
            (float(time), functools.partial(read_image, file))
            for time, file in zip(self.times, self.files, strict=True)
        )


def open_clip(path: Path, fps: float = FOLDER_FPS) -> Clip:
    """`fps` is the rate of a folder with no `times.txt`."""
    if not path.is_dir():
        return Clip(path)
    number = next((number for number in (2, 0, 3, 1) if (path / f"image_{number}").is_dir()), None)
    files = list_images(path if number is None else path / f"image_{number}")
    if not files:
        raise InputError(f"{path}: has no images, and no image_0 or image_2 folder with some")
    times = np.arange(len(files)) / fps
    if (path / "times.txt").exists():
        times = _table(path / "times.txt", len(files), 1)[:, 0]
        if (np.diff(times) <= 0).any():
            raise InputError(f"{path / 'times.txt'}: times must increase")
    intrinsics, zero_from_camera, poses = None, np.eye(4), None
    if (path / "calib.txt").exists():
        projection = _projection(path / "calib.txt", f"P{number or 0}")
        fx, fy, cx, cy = projection[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()
        intrinsics = (fx, fy, cx, cy)
        zero_from_camera = pose.shift(*-np.linalg.solve(projection[:, :3], projection[:, 3]))
    if (path / "poses.txt").exists():
        rows = _table(path / "poses.txt", len(files), 12).reshape(-1, 3, 4)
        poses = rigid(rows, str(path / "poses.txt"), [f"pose {n + 1}" for n in range(len(rows))]) @ zero_from_camera
        if (steps := np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1)).max(initial=0) > _LONGEST_STEP:
            raise InputError(f"{path / 'poses.txt'}: two poses are {steps.max():.0f} m apart; they must be in metres")
        poses = pose.invert(poses[0]) @ poses
    return Clip(path, files, times - times[0], intrinsics, poses, None if number is None else KITTI_CAMERA_HEIGHT)


def _numbers(text: str, path: Path) -> Float[np.ndarray, "rows columns"]:
    try:
        values = np.loadtxt(io.StringIO(text), ndmin=2) if text.strip() else np.empty((0, 0))
    except ValueError as error:
        raise InputError(f"{path}: {str(error).split(';')[0]}") from error
    if not (np.abs(values) < 1e20).all():
        raise InputError(f"{path}: holds NaN, infinite or huge numbers")
    return values


def _table(path: Path, rows: int, columns: int) -> Float[np.ndarray, "rows columns"]:
    values = _numbers(read_text(path, 256), path)
    if values.shape != (rows, columns):
        raise InputError(
            f"{path}: needs {columns} numbers on each of {rows} lines, one for each image, "
            f"but has {values.shape[1]} on {values.shape[0]}"
        )
    return values


def _projection(path: Path, name: str) -> Float[np.ndarray, "3 4"]:
    entries = {
        key.strip().upper(): rest for key, _, rest in (line.partition(":") for line in read_text(path, 1).splitlines())
    }
    values = _numbers(entries.get(name, ""), path).ravel()
    if len(values) != 12 or min(values[[0, 5, 10]]) <= 0:
        raise InputError(f"{path}: needs a line '{name}:' with the 12 numbers of a projection matrix")
    return values.reshape(3, 4)
