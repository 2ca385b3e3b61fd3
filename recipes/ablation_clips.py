"""The ablations' data: tiny clips of six cameras, rendered or from DDAD, and the two tasks that are set on them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from einops import rearrange, reduce
from jaxtyping import Bool, Float
from safetensors.torch import load_file
from torch import Tensor

from roadcast.checkpoints.folder import write_weights
from roadcast.formats.images import Picture, read_image
from roadcast.geometry import pose, rig
from roadcast.geometry.camera import Camera, fit
from roadcast.progress import track
from roadcast.render.photos.shot import Shot
from roadcast.render.renderer import Renderer
from roadcast.scene.classes import CLASSES
from roadcast.scene.scene import Scene
from roadcast.scene.tracks import ego_track
from roadcast.traffic.samples import lasting_scene

DRAWN, SHRINK = (96, 48), 3
"""Pictures are drawn at this size, and averaged down to 32x16."""
TIMES = np.array([0, 0.2, 0.4])
FRONT = 1
Clips = dict[str, Tensor]
"""`target`, `draft`, `path` and, if rendered, `semantics`. Each begins with the axes clips, views and frames."""
Video = Float[Tensor, "clips views frames 3 rows columns"]


class Task(NamedTuple):
    target: Video
    base: Video
    """What the network corrects. It equals the target wherever that is given."""
    given: Bool[Tensor, "clips views frames 1 1 1"]
    path: Float[Tensor, "clips views frames 2"]
    """Each camera's positions, ahead of it and to its left at the first frame."""


def _clip(
    cameras: Sequence[Camera], times: np.ndarray, world_from_ego: pose.Pose, pictures: list[list[Picture]]
) -> dict[str, np.ndarray]:
    """Each view's draft is that of `generate --image`: its own first picture and the ego's path, and nothing else."""
    scene, drafts, paths = Scene(tracks=[ego_track(times, world_from_ego)]), [], []
    for camera, (first, *_) in zip(cameras, pictures, strict=True):
        mounts = world_from_ego @ camera.ego_from_camera
        renderer = Renderer(scene, [camera], [Shot(first, camera, times[0], mounts[0])])
        drafts.append([first, *(renderer.render(time).views[0].draft for time in times[1:])])
        paths.append((pose.invert(mounts[0]) @ mounts)[:, [2, 0], 3] * [1, -1])
    return {"target": np.array(pictures), "draft": np.array(drafts), "path": np.array(paths, np.float32)}


def _rendered(seed: int) -> dict[str, np.ndarray]:
    scene, cameras = lasting_scene(seed, 6), [camera.resized(DRAWN) for camera in rig.NUSCENES]
    renderer, times = Renderer(scene, cameras), np.random.default_rng(seed).uniform(0, 5) + TIMES
    views = list(zip(*(renderer.render(time).views for time in times), strict=True))
    clip = _clip(cameras, times, scene.ego_trajectory().pose(times), [[at.draft for at in view] for view in views])
    return clip | {"semantics": np.array([[at.semantics for at in view] for view in views])}


def _stacked(clips: Sequence[dict[str, np.ndarray]]) -> Clips:
    return {key: torch.from_numpy(np.stack([clip[key] for clip in clips])) for key in clips[0]}


def rendered(seeds: range, cache: Path) -> Clips:
    """One clip from each seed's scene."""
    if not (file := cache / f"clips-{seeds.start}-{seeds.stop}.safetensors").exists():
        write_weights(_stacked([_rendered(seed) for seed in track(seeds, "Rendering")]), file, None)
    return load_file(file)


def ddad(folder: Path) -> dict[str, Clips]:
    """One real clip. The cameras that face the rear come apart, because they see much of the car's own body."""
    log, cameras = json.loads((folder / "scene.json").read_text()), []
    for name, row in log["cameras"].items():
        ((fx, _, cx), (_, fy, cy), _), mount = row["intrinsics"], np.array(row["camera_to_vehicle"])
        place = {"translation": tuple(mount[:3, 3]), "rotation": tuple(pose.to_quaternion(mount))}
        camera = Camera(name=name, width=row["width"], height=row["height"], intrinsics=(fx, fy, cx, cy), **place)
        cameras.append(camera.resized(DRAWN))
    times, poses = (np.array([frame[key] for frame in log["frames"]]) for key in ("time_s", "vehicle_to_world"))
    files = [[folder / frame["images"][camera.name]["file"] for frame in log["frames"]] for camera in cameras]
    pictures = [[fit(read_image(file), DRAWN) for file in view] for view in files]
    clip = _stacked([_clip(cameras, times, pose.invert(poses[0]) @ poses, pictures)])
    forward = torch.tensor([abs(camera.yaw) < np.pi / 2 for camera in cameras])
    halves = {"DDAD, forward": forward, "DDAD, rear": ~forward}
    return {name: {key: part[:, views] for key, part in clip.items()} for name, views in halves.items()}


def _small(pictures: Tensor) -> Video:
    return reduce(pictures / 127.5 - 1, "b v t (h y) (w x) c -> b v t c h w", "mean", y=SHRINK, x=SHRINK)


def prediction(clips: Clips, draft: bool) -> Task:
    """The later frames from the first. Each view is a clip of its own."""
    target = _small(clips["target"])
    base = _small(clips["draft"]) if draft else target[:, :, :1].expand_as(target)
    given = torch.zeros(*target.shape[:3], 1, 1, 1, dtype=torch.bool)
    given[:, :, 0] = True
    return Task(*(rearrange(part, "b v ... -> (b v) 1 ...") for part in (target, base, given, clips["path"])))


def class_colours(clips: Clips) -> Float[Tensor, "classes 3"]:
    classes = clips["semantics"].flatten()
    sums = [classes.bincount(channel.flatten().double(), len(CLASSES)) for channel in clips["target"].unbind(-1)]
    return (torch.stack(sums, dim=1) / classes.bincount(minlength=len(CLASSES)).clamp(min=1)[:, None]).float()


def outpainting(clips: Clips, colours: Float[Tensor, "classes 3"]) -> Task:
    """The other views from their semantic maps and the front video, which alone shows the weather and the light."""
    target = _small(clips["target"])
    given = torch.zeros(*target.shape[:3], 1, 1, 1, dtype=torch.bool)
    given[:, FRONT] = True
    return Task(target, torch.where(given, target, _small(colours[clips["semantics"].int()])), given, clips["path"])
