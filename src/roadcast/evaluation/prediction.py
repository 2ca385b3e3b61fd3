"""Predicting the next moments of real footage from one frame, beside the draft and two plain baselines."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from roadcast.errors import InputError
from roadcast.evaluation.pixels import laplacian_variance, psnr, sharpness
from roadcast.evaluation.video.videos import photos_by
from roadcast.formats.clips import open_clip
from roadcast.formats.images import Picture
from roadcast.formats.scene_file import load_scene
from roadcast.geometry import pose, rig
from roadcast.geometry.camera import Camera, Intrinsics, default_size, fit
from roadcast.pipeline.finisher import Finisher
from roadcast.pipeline.recordings import clip_camera, follow, grids_of, load_shot, pick_frames
from roadcast.pipeline.video_models.base import Drafted
from roadcast.progress import track
from roadcast.render.photos.exposure import adaptation, exposed
from roadcast.render.photos.shot import Shot
from roadcast.render.renderer import Renderer
from roadcast.scene.scene import Scene

_SLACK = 0.06  # seconds by which a frame may miss the horizon


@dataclass(frozen=True)
class Recording:
    """One camera's real frames within a scene."""

    scene: Scene
    times: list[float]
    shot: Callable[[int], Shot]


def open_recording(path: Path, intrinsics: Intrinsics | None, camera_height: float | None) -> Recording:
    """A scene gives its most forward camera's photos, with its tracks and map. A clip gives only poses."""
    if path.suffix.lower() != ".json" and not (path / "scene.json").exists():
        clip = open_clip(path)
        frames = pick_frames(clip)
        footage = follow(clip, frames, clip_camera(clip, frames, intrinsics, camera_height))
        return Recording(footage.scene(), footage.times.tolist(), footage.shot)
    scene = load_scene(path)
    if not scene.rig or not scene.photos:
        raise InputError(f"{path}: has no photos to compare with")
    photos = photos_by(scene, rig.most_forward(scene.rig).name)
    return Recording(scene, [photo.time for photo in photos], lambda index: load_shot(scene, photos[index]))


def through_ground_plane(photo: Picture, camera: Camera, photo_from_view: pose.Pose, wall: float) -> Picture:
    """The photo seen from elsewhere, if it showed level ground and then a wall. Beyond it, its edge pixels repeat."""
    rays = camera.directions()
    nearness = np.maximum(-rays @ camera.ego_from_camera[2, :3] / camera.translation[2], 1 / wall)
    points = rays @ photo_from_view[:3, :3].T + nearness[..., None] * photo_from_view[:3, 3]
    points[..., 2] = np.maximum(points[..., 2], 1e-3)
    pixels = camera.project(points).astype(np.float32)
    return cv2.remap(photo, pixels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def score_prediction(
    recording: Recording, finisher: Finisher, horizon: float, every: int, wall: float
) -> dict[str, Any]:
    times = np.array(recording.times)
    ends = np.searchsorted(times, times + horizon + _SLACK)
    starts = [i for i in range(0, len(times), every) if ends[i] > i + 1 and times[-1] >= times[i] + horizon - _SLACK]
    if not starts:
        raise InputError(f"the recording has no frame with {horizon:g} s of frames after it")
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    all_grids = grids_of(recording.scene)
    for start in track(starts, "Predicting"):
        shots = [recording.shot(index) for index in range(start, ends[start])]
        camera = shots[0].camera.resized(default_size(shots[0].camera.size))
        grids = [grid for grid in all_grids if grid.time <= times[start] + _SLACK]
        renderer = Renderer(recording.scene, [camera], shots[:1], grids, shots[-1].time)
        frames = [renderer.render(shot.time + shot.delay, {camera.name: shot.world_from_camera}) for shot in shots]
        real = [fit(shot.image, camera.size) for shot in shots]
        drafts = [Drafted(frame, [None if index else real[0]]) for index, frame in enumerate(frames)]
        finished = list(finisher.finish(drafts, [camera], recording.scene))
        photo_from_world = pose.invert(shots[0].world_from_camera)
        for index, truth in list(enumerate(real))[1:]:
            view = frames[index].views[0]
            plane = through_ground_plane(real[0], camera, photo_from_world @ shots[index].world_from_camera, wall)
            rivals = {
                "model": finished[index][0],
                "exposed_draft": exposed(view.draft, view.exposure),
                "draft": view.draft,
                "exposed_ground_plane": exposed(plane, adaptation(real[0], plane)),
                "ground_plane": plane,
                "hold": real[0],
                "real": truth,
            }
            for name, picture in rivals.items():
                if name != "real":
                    scores[name]["psnr"].append(psnr(picture, truth))
                    if index == len(real) - 1:
                        scores[name]["psnr_at_horizon"].append(psnr(picture, truth))
                scores[name]["sharpness"].append(sharpness(picture))
                scores[name]["laplacian_variance"].append(laplacian_variance(picture))
    return {
        "model": finisher.description,
        "protocol": {
            "horizon": horizon,
            "every": every,
            "wall": wall,
            "size": camera.size,
            "starts": len(starts),
            "frames": len(scores["model"]["psnr"]),
        },
        "scores": {
            name: {key: round(float(np.mean(values)), 3) for key, values in row.items()} for name, row in scores.items()
        },
    }
