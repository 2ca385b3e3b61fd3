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
from roadcast.geometry.camera import Camera, fit
from roadcast.render.photos.shot import Shot
from roadcast.render.world import Grid
from roadcast.scene.scene import Photo, Scene
from roadcast.scene.tracks import ego_track

CAMERA_HEIGHT = 1.5
FOOTAGE_WIDTH = 1280
"""Wider footage is shrunk to this, to bound memory."""
_ODOMETRY_INTERVAL = 0.09


def load_shot(scene: Scene, photo: Photo) -> Shot:
    camera = rig.select(scene.rig or (), [photo.camera])[0]
    image = read_image(photo.file)
    world_from_ego = pose.from_state(photo.ego_state) if photo.ego_state else scene.ego_trajectory().pose(photo.time + photo.delay)
    depth = read_depth(photo.depth) if photo.depth else None
    if photo.depth and depth is not None:
        check_shape(photo.depth, depth.shape[1::-1], camera)
    check_shape(photo.file, image.shape[1::-1], camera)
    camera = camera.scaled(image.shape[1::-1])
    return Shot(image, camera, photo.time, world_from_ego @ camera.ego_from_camera, depth, photo.delay)


def check_shape(path: Path, size: tuple[int, int], camera: Camera) -> None:
    """A picture may be a scaled copy of what its camera took, but not a crop."""
    if abs(size[0] * camera.height / (size[1] * camera.width) - 1) > 0.03:
        raise InputError(f"{path}: {size[0]}x{size[1]} is not the shape of {camera.name}, {camera.width}x{camera.height}")


def grids_of(scene: Scene) -> list[Grid]:
    return [Grid(item.time, functools.partial(read_occupancy, item.file)) for item in scene.occupancy]


def plain_camera(
    size: tuple[int, int], intrinsics: tuple[float, float, float, float] | None, height: float | None, pitch: float = 0.0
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
            raise InputError(f"the intrinsics {intrinsics} do not fit a {size[0]}x{size[1]} picture; give fx fy cx cy in its pixels")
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


def read_footage(
    clip: Clip,
    times: Float[np.ndarray, "frames"] | None = None,
    intrinsics: tuple[float, float, float, float] | None = None,
    height: float | None = None,
    camera: Camera | None = None,
    bonnet: float = 0.0,
) -> Footage:
    """The frames nearest to `times`, as far as the clip goes; by default about ten a second throughout.

    Poses are the clip's own, or else estimated. `camera` is a known calibration. `bonnet` is the share of the rows
    to cut from the bottom.
    """
    indices, stamps, images = _pick_frames(clip, times)
    size = images[0][1]
    if camera:
        check_shape(clip.path, size, camera)
    lens = camera or plain_camera(size, intrinsics or clip.intrinsics, clip.camera_height if height is None else height)
    columns, rows = images[0][0].shape[1::-1]
    lens = lens.scaled((columns, rows)).cropped(0, 0, columns, round(rows * (1 - bonnet)))
    pictures = [image[: lens.height] for image, _ in images]
    if clip.first_from_camera is None:
        motion = odometry.estimate_odometry(pictures, stamps, lens, mounted=camera is not None)
        return Footage(pictures, stamps, motion.camera, motion.world_from_ego)
    motion = odometry.from_camera_poses(lens, clip.first_from_camera, mounted=camera is not None)
    return Footage(pictures, stamps, motion.camera, motion.world_from_ego[indices])


def _pick_frames(
    clip: Clip, times: Float[np.ndarray, "frames"] | None
) -> tuple[list[int], Float[np.ndarray, "picked"], list[tuple[Picture, tuple[int, int]]]]:
    picked: dict[int, tuple[float, Picture, tuple[int, int]]] = {}

    def keep(index: int, time: float, image: Picture) -> None:
        size = (image.shape[1], image.shape[0])
        if picked and size != picked[0][2]:
            raise InputError(f"{clip.path}: frame {index} is {size[0]}x{size[1]}, unlike the first")
        shrunk = (FOOTAGE_WIDTH, round(size[1] * FOOTAGE_WIDTH / size[0]))
        picked[index] = time, fit(image, shrunk) if size[0] > FOOTAGE_WIDTH else image, size

    latest, previous = -np.inf, None
    for index, (time, load) in enumerate(clip.frames()):
        if previous and time <= previous[1]:
            continue
        if previous and times is not None:
            middle = (previous[1] + time) / 2
            if previous[0] not in picked and ((times >= previous[1]) & (times <= middle)).any():
                keep(previous[0], previous[1], previous[2]())
                latest = previous[1]
            if middle > times[-1]:
                break
        nearest = previous is not None and times is not None and ((times > (previous[1] + time) / 2) & (times <= time)).any()
        if nearest or time - latest >= _ODOMETRY_INTERVAL:
            keep(index, time, load())
            latest = time
        previous = index, time, load
    return list(picked), np.array([time for time, _, _ in picked.values()]), [item[1:] for item in picked.values()]
