"""Recorded data as the renderer takes it: a scene's photos and grids, and footage with its camera's motion."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float

from roadcast.errors import InputError
from roadcast.formats.clips import Clip
from roadcast.formats.files import validating
from roadcast.formats.images import Picture, read_depth, read_image
from roadcast.formats.occ3d import read_occupancy
from roadcast.geometry import odometry, pose, rig
from roadcast.geometry.camera import Camera, Intrinsics, fit
from roadcast.render.photos.shot import Shot
from roadcast.render.world import Grid
from roadcast.scene.scene import Photo, Scene
from roadcast.scene.tracks import ego_track

CAMERA_HEIGHT = 1.5
FOOTAGE_WIDTH = 1280
"""Wider footage is shrunk to this, to bound memory."""
MAX_FOOTAGE = 3000
_ODOMETRY_INTERVAL = 0.09


def load_shot(scene: Scene, photo: Photo) -> Shot:
    camera = rig.select(scene.rig or (), [photo.camera])[0]
    image = read_image(photo.file)
    world_from_ego = pose.from_state(photo.ego_state or scene.ego_trajectory().state(photo.time + photo.delay))
    depth = read_depth(photo.depth) if photo.depth else None
    if photo.depth and depth is not None:
        check_shape(photo.depth, depth.shape[1::-1], camera)
    check_shape(photo.file, image.shape[1::-1], camera)
    camera = camera.scaled(image.shape[1::-1])
    return Shot(image, camera, photo.time, world_from_ego @ camera.ego_from_camera, depth, photo.delay)


def check_shape(path: Path, size: tuple[int, int], camera: Camera) -> None:
    """A picture may be a scaled copy of what its camera took, but not a crop."""
    if abs(size[0] * camera.height / (size[1] * camera.width) - 1) > 0.03:
        raise InputError(
            f"{path}: {size[0]}x{size[1]} is not the shape of {camera.name}, {camera.width}x{camera.height}"
        )


def grids_of(scene: Scene) -> list[Grid]:
    placed = zip(scene.occupancy, scene.frames_of(scene.occupancy), strict=True) if scene.occupancy else ()
    return [Grid(item.time, frame, functools.partial(read_occupancy, item.file)) for item, frame in placed]


def plain_camera(
    size: tuple[int, int], intrinsics: Intrinsics | None, height: float | None, pitch: float = 0.0
) -> Camera:
    """The one camera of a photo or a clip that comes with no rig."""
    height = CAMERA_HEIGHT if height is None else height
    if not 0.1 <= height <= 10:
        raise InputError(f"the camera height must be 0.1 to 10 metres, not {height:g}")
    if not abs(pitch) <= 0.8:
        raise InputError(f"the camera pitch must be -0.8 to 0.8 radians, not {pitch:g}")
    if intrinsics:
        fx, fy, cx, cy = intrinsics
        if not (0 < cx < size[0] and 0 < cy < size[1] and all(0.1 < focal / max(size) < 20 for focal in (fx, fy))):
            raise InputError(
                f"the intrinsics {intrinsics} do not fit a {size[0]}x{size[1]} picture; give fx fy cx cy in its pixels"
            )
    with validating("the camera"):
        return Camera.mounted(size, intrinsics, height, pitch)


@dataclass(frozen=True)
class Footage:
    """Frames from one camera, and where the car was for each."""

    images: list[Picture]
    times: Float[np.ndarray, "frames"]
    camera: Camera
    world_from_ego: pose.Pose

    def scene(self) -> Scene:
        return Scene(tracks=[ego_track(self.times, self.world_from_ego)], rig=(self.camera,))

    def shot(self, index: int) -> Shot:
        world_from_camera = self.world_from_ego[index] @ self.camera.ego_from_camera
        return Shot(self.images[index], self.camera, float(self.times[index]), world_from_camera)


@dataclass(frozen=True)
class Frames:
    """Pictures picked from a clip."""

    indices: list[int]
    times: Float[np.ndarray, "frames"]
    images: list[Picture]
    size: tuple[int, int]
    """Before they were shrunk."""


def pick_frames(clip: Clip, wanted: Float[np.ndarray, "frames"] | None = None) -> Frames:
    """The frames nearest to the wanted times, and enough between to follow the motion; by default the whole clip."""
    stamps = []
    for time, _ in clip.frames():
        stamps.append(time)
        if wanted is not None and time >= wanted[-1]:
            break
    chosen = set() if wanted is None else set(np.interp(wanted, stamps, range(len(stamps))).round().astype(int))
    images: list[Picture] = []
    indices, times, size = [], [-np.inf], (0, 0)
    for index, (time, load) in zip(range(len(stamps)), clip.frames(), strict=False):
        if time > times[-1] and (index in chosen or time - times[-1] >= _ODOMETRY_INTERVAL):
            if len(images) == MAX_FOOTAGE:
                raise InputError(f"{clip.path}: needs more than the limit of {MAX_FOOTAGE} frames; split it into parts")
            image = load()
            if images and image.shape[1::-1] != size:
                raise InputError(f"{clip.path}: frame {index} is {image.shape[1]}x{image.shape[0]}, unlike the first")
            size = image.shape[1::-1]
            shrunk = (FOOTAGE_WIDTH, round(size[1] * FOOTAGE_WIDTH / size[0]))
            images.append(fit(image, shrunk) if size[0] > FOOTAGE_WIDTH else image)
            indices.append(index)
            times.append(time)
    return Frames(indices, np.array(times[1:]), images, size)


def clip_camera(
    clip: Clip, frames: Frames, intrinsics: Intrinsics | None, height: float | None, pitch: float = 0.0
) -> Camera:
    return plain_camera(
        frames.size, intrinsics or clip.intrinsics, clip.camera_height if height is None else height, pitch
    )


def follow(clip: Clip, frames: Frames, camera: Camera, mounted: bool = False, bonnet: float = 0.0) -> Footage:
    """Add the clip's own poses, or else estimated ones. Unless `mounted`, the camera's rotation is estimated too.

    `bonnet` is the share of the rows to cut from the bottom.
    """
    columns, rows = frames.images[0].shape[1::-1]
    camera = camera.scaled((columns, rows)).cropped(0, 0, columns, round(rows * (1 - bonnet)))
    images = [image[: camera.height] for image in frames.images]
    if clip.first_from_camera is None:
        motion = odometry.estimate_odometry(images, frames.times, camera, mounted)
        return Footage(images, frames.times, motion.camera, motion.world_from_ego)
    motion = odometry.from_camera_poses(camera, clip.first_from_camera, mounted)
    return Footage(images, frames.times, motion.camera, motion.world_from_ego[frames.indices])
