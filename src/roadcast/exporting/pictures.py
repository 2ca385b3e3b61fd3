"""A run's frames as JPEG files."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from roadcast.errors import InputError
from roadcast.formats.images import Picture
from roadcast.formats.run import Run
from roadcast.geometry.camera import Camera

_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)


def write_frames(
    run: Run, camera: str, files: dict[int, Path], change: Callable[[Picture], Picture] = lambda picture: picture
) -> None:
    """Write the frames that have a file."""
    last = max(files)
    for frame, picture in enumerate(run.frames(camera)):
        if frame in files:
            files[frame].parent.mkdir(parents=True, exist_ok=True)
            files[frame].write_bytes(cv2.imencode(".jpg", cv2.cvtColor(change(picture), cv2.COLOR_RGB2BGR), _JPEG)[1])
        if frame == last:
            return
    raise InputError(f"{run.folder}: the pictures of {camera} end before frame {last}; generate the run again")


def straighten(camera: Camera) -> tuple[Camera, Callable[[Picture], Picture]]:
    """A pinhole camera that sees nothing beyond this one's picture, and the call that turns that into its own."""
    if not any(camera.distortion):
        return camera, lambda picture: picture
    rays = camera.rays()
    left, right, top, bottom = rays[:, 0, 0].max(), rays[:, -1, 0].min(), rays[0, :, 1].max(), rays[-1, :, 1].min()
    fx, fy = float((camera.width - 1) / (right - left)), float((camera.height - 1) / (bottom - top))
    intrinsics = (fx, fy, float(-fx * left), float(-fy * top))
    pinhole = camera.model_copy(update={"intrinsics": intrinsics, "distortion": (0.0,) * 5})
    sources = camera.to_pixels(pinhole.rays()).astype(np.float32)
    return pinhole, lambda picture: cv2.remap(picture, sources, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
