"""Training pairs: a few frames as the draft predicts them, and as they really look.

They come from real footage, still photos, dioramas and generated scenes. Every draft is made by the renderer that
`generate` uses, so its faults are the real ones.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from jaxtyping import Float

from roadcast.evaluation.pixels import psnr
from roadcast.formats.images import Picture
from roadcast.geometry import pose, rig
from roadcast.geometry.camera import fit, size_with_area
from roadcast.geometry.horizon import estimate_pitch
from roadcast.geometry.trajectory import Trajectory
from roadcast.models.conditions import make_strip, pad
from roadcast.models.corrector import HORIZON, CorrectorConfig
from roadcast.pipeline.recordings import Footage, plain_camera
from roadcast.render.photos.exposure import adaptation, exposed
from roadcast.render.photos.shot import Shot
from roadcast.render.renderer import Controls, Renderer
from roadcast.scene.roadmap import RoadMap
from roadcast.scene.scene import Scene
from roadcast.scene.tracks import ego_track
from roadcast.traffic.samples import street_scene
from roadcast.training.dioramas.cuttings import Cuttings
from roadcast.training.dioramas.drive import film

Example = dict[str, np.ndarray]
"""`draft`, `cues`, `path` and `times` as in `Conditions`, then `target` and `guide`: see `_guide`."""
CROP = (384, 192)
RING_VIEW = (224, 128)
FUTURE = CorrectorConfig().window


def from_footage(footage: Footage, span: range, rng: np.random.Generator, augment: bool) -> Example | None:
    """None where the draft does not beat holding the first frame, which means that the poses are wrong.

    Odometry fails more often on sparse frames, so those must win by a margin.
    """
    interval = float(np.median(np.diff(footage.times)))
    offsets = np.maximum(np.round(_draw_times(rng) / interval), 1).astype(int)
    offsets = np.minimum(np.r_[0, np.maximum(offsets[1:], np.arange(1, FUTURE + 1))], max(1, int(HORIZON / interval)))
    offsets = np.minimum(offsets, len(span) - 1)
    indices = span.start + rng.integers(len(span) - offsets[-1]) + offsets
    times = footage.times[indices] - footage.times[indices[0]]
    if augment and rng.random() < 0.12:  # played backwards, it is a rear camera
        indices = indices[0] + indices[-1] - indices
    clip = Footage([footage.images[index] for index in indices], times, footage.camera, footage.world_from_ego[indices])
    example = _predicted(_adapting(_panned(clip, rng), rng) if augment and rng.random() < 0.6 else clip, rng)
    first, draft, target = example["draft"][0, 0], example["draft"][1, 0], example["target"][1, 0]
    return example if psnr(draft, target) > psnr(first, target) + (1.5 if interval > 0.3 else -0.1) else None


def shot_of(image: Picture) -> Shot:
    """A still from a usual camera, pitched as the street's lines suggest."""
    size = (image.shape[1], image.shape[0])
    camera = plain_camera(size, None, None, estimate_pitch(image, plain_camera(size, None, None)) or 0)
    return Shot(image, camera, 0, camera.ego_from_camera)


def from_still(image: Picture, rng: np.random.Generator) -> Example:
    """The still is the last frame. Reprojected backwards, it makes the earlier ones, and so the photo."""
    camera, times = shot_of(image).camera, _draw_times(rng)
    poses = _drive(times, rng.uniform(2, 11), rng.normal(0, 0.25))
    scene = Scene(tracks=[ego_track(times, poses)])
    renderer = Renderer(scene, [camera], [Shot(image, camera, times[-1], poses[-1] @ camera.ego_from_camera)])
    views = [renderer.render(time).views[0] for time in times[:-1]]
    real = [view.seen for view in views] + [np.ones(image.shape[:2], np.float32)]
    return _predicted(Footage([view.draft for view in views] + [image], times, camera, poses), rng, real)


def from_diorama(cuttings: Sequence[Cuttings], rng: np.random.Generator) -> Example:
    return _predicted(_adapting(film(cuttings, _draw_times(rng), rng), rng), rng)


def from_generated(rng: np.random.Generator, ring: bool) -> Example:
    """A generated drive, predicted from its first pictures, from its front video or from the scene alone."""
    times = _draw_times(rng)
    scene = street_scene(int(rng.integers(2**31, 2**32)), duration=5).replace(
        weather=rng.choice(["clear", "rain", "fog", "snow"], p=[0.65, 0.25, 0.05, 0.05]),
        time_of_day=rng.choice(["day", "dusk", "night"], p=[0.84, 0.1, 0.06]),
    )
    start = rng.uniform(0, 2.4)
    poses = scene.ego_trajectory().pose(start + times)
    poses = poses @ pose.from_state(np.outer(times * rng.normal(0, 0.25) + rng.normal(0, 0.08), np.eye(6)[2]))
    scene = scene.replace(tracks=[ego_track(start + times, poses), *scene.agents])
    if ring:
        cameras = [camera.resized(RING_VIEW) for camera in rig.NUSCENES]
    else:
        cameras = [rig.NUSCENES[rng.choice(6, p=[0.06, 0.64, 0.06, 0.06, 0.12, 0.06])].resized((448, 256))]
    task = rng.choice(
        ["scene", "photo", "labelled photo", "front video"], p=[0.2, 0.1, 0.4, 0.3] if ring else [0.1, 0.4, 0.5, 0]
    )

    sharp = Renderer(scene, [camera.scaled((2 * camera.width, 2 * camera.height)) for camera in cameras])
    plain = Renderer(scene, cameras)
    frames = [(sharp if task == "scene" or time == 0 else plain).render(start + time) for time in times]
    shots = [
        Shot(view.draft, view.camera, frame.moment.time, view.world_from_camera)
        for frame in (frames if task == "front video" else frames[:1])
        for view in (frame.views[1:2] if task == "front video" else frame.views)
    ]
    known = scene if task == "labelled photo" else scene.replace(tracks=[scene.ego], map=RoadMap())
    renderer = plain if task == "scene" else Renderer(known, cameras, shots)
    targets = [[fit(view.draft, cameras[0].size) for view in frame.views] for frame in frames]
    given = np.zeros((len(times), len(cameras)), bool)
    given[np.s_[:, 1] if task == "front video" else 0] = task != "scene"
    return _example(renderer, start + times, poses, targets, given)


def _draw_times(rng: np.random.Generator) -> Float[np.ndarray, "frames"]:
    interval = rng.choice([0.1, 0.2, 0.4], p=[0.6, 0.25, 0.15])
    latest = rng.uniform(0, 1.2) if rng.random() < 0.88 else rng.uniform(1.2, HORIZON)
    return np.r_[0, max(latest, FUTURE * interval) - interval * np.arange(FUTURE)[::-1]]


def _drive(times: Float[np.ndarray, "frames"], speed: float, turn_rate: float) -> pose.Pose:
    turned = turn_rate * times
    chord = speed * times * np.sinc(turned / (2 * np.pi))
    return Trajectory(np.column_stack([times, chord * np.cos(turned / 2), chord * np.sin(turned / 2), turned])).pose(
        times
    )


def _panned(clip: Footage, rng: np.random.Generator) -> Footage:
    """A narrower camera that turns within the real one's view. Real turns are rare in the footage."""
    camera = clip.camera
    width = max(min(camera.width, 480), round(camera.width * rng.uniform(0.5, 0.85)))
    height = min(round(camera.height * (0.9 if width < camera.width else 1)), round(width / 1.6))
    narrow = camera.cropped((camera.width - width) // 2, (camera.height - height) // 2, width, height)
    room = 0.9 * (camera.field_of_view - narrow.field_of_view) / 2
    sweep = np.clip(rng.normal(0, 0.35) * clip.times[-1], -2 * room, 2 * room)
    yaws = sweep * (clip.times / clip.times[-1] - 0.5) + rng.uniform(-1, 1) * (room - abs(sweep) / 2)
    turns = pose.from_state(np.outer(yaws, np.eye(6)[2]))
    mount = camera.ego_from_camera[:3, :3]
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    images = [
        cv2.warpPerspective(
            image,
            camera.matrix @ mount.T @ turn[:3, :3] @ mount @ np.linalg.inv(narrow.matrix),
            narrow.size,
            flags=flags,
            borderMode=cv2.BORDER_REFLECT,
        )
        for image, turn in zip(clip.images, turns, strict=True)
    ]
    return replace(clip, images=images, camera=narrow, world_from_ego=clip.world_from_ego @ turns)


def _adapting(clip: Footage, rng: np.random.Generator) -> Footage:
    """Through a camera that makes up for some or all of each change in brightness, as the real ones do."""
    share = rng.uniform(0.5, 1.1)
    return replace(clip, images=[exposed(image, adaptation(clip.images[0], image) ** share) for image in clip.images])


def _predicted(clip: Footage, rng: np.random.Generator, real: Sequence[np.ndarray] | None = None) -> Example:
    width, height = size_with_area(clip.camera.size, int(448 * 256 * rng.uniform(0.8, 1.15)))
    size = (max(width // 32 * 32, CROP[0]), max(height // 32 * 32, CROP[1]))
    _, distinct = np.unique(clip.times, return_index=True)
    scene = Scene(tracks=[ego_track(clip.times[distinct], clip.world_from_ego[distinct])])
    renderer = Renderer(scene, [clip.camera.resized(size)], [clip.shot(0)])
    targets = [[fit(image, size)] for image in clip.images]
    example = _example(renderer, clip.times, clip.world_from_ego, targets, clip.times[:, None] == 0)
    if real is not None:  # the draft's own geometry made these frames, so their flow teaches nothing
        example["guide"][..., 2] = 0
        example["guide"][:, 0, ..., 3] = [fit(mask, size)[::2, ::2].clip(0, 1) for mask in real]
    return example


def _example(
    renderer: Renderer,
    times: Float[np.ndarray, "frames"],
    poses: pose.Pose,
    targets: list[list[Picture]],
    given: np.ndarray,
) -> Example:
    strips, guides = [], []
    for time, world_from_ego, pictures, flags in zip(times, poses, targets, given, strict=True):
        views = renderer.render(float(time)).views
        real = [picture if flag else None for picture, flag in zip(pictures, flags, strict=True)]
        strips.append(make_strip(views, real, time, world_from_ego))
        guides.append([_guide(view, picture) for view, picture in zip(views, pictures, strict=True)])
    return {
        "draft": np.stack([strip.draft for strip in strips]),
        "cues": np.stack([strip.cues for strip in strips]).astype(np.float16),
        "path": (pose.invert(poses[0]) @ poses)[:, :2, 3].astype(np.float32),
        "times": (times - times[0]).astype(np.float32),
        "target": np.array([[pad(picture) for picture in pictures] for pictures in targets]),
        "guide": np.array(guides, np.float16),
    }


def _guide(view: Controls, target: Picture) -> Float[np.ndarray, "half_height half_width 4"]:
    """Optical flow from the target to the draft, whether to trust it, and whether the target's pixel is real."""
    guide = np.zeros((*target.shape[:2], 4), np.float32)
    guide[..., 3] = 1
    if np.abs(view.parallax).max() > 0.5:
        greys = [cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in (target, view.draft)]
        matcher = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        there, back = matcher.calc(*greys, None), matcher.calc(*greys[::-1], None)
        lands = there + np.indices(target.shape[:2], np.float32)[::-1].transpose(1, 2, 0)
        astray = np.linalg.norm(there + cv2.remap(back, lands, None, cv2.INTER_LINEAR), axis=-1)
        guide[..., :2] = there
        guide[..., 2] = (astray < 1.5 + 0.15 * np.linalg.norm(there, axis=-1)) * view.seen * view.guessed
    return pad(guide)[::2, ::2]
