"""Whether a surface keeps its colour from frame to frame, and from camera to camera, by a run's own geometry."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt16

from roadcast.evaluation.video.verdict import Means, Verdict
from roadcast.evaluation.video.videos import Video, View, spread
from roadcast.formats.images import Picture
from roadcast.formats.run import Run
from roadcast.geometry import pose
from roadcast.geometry.camera import Camera
from roadcast.scene.classes import FREE

_SKY = 1e5  # metres
_DEPTH_TOLERANCE = 0.05
_FEWEST_PIXELS = 100
_GAIN = 4  # of the error in a figure
_PROTOCOL = {
    "error": "the mean absolute difference of RGB, from 0 to 255, after a bilinear warp",
    "pixels": f"those seen in both pictures: the same agent or none, at a depth within {_DEPTH_TOLERANCE:.0%}",
}


@dataclass(frozen=True)
class _Sight:
    picture: Picture
    depth: Float[np.ndarray, "height width"]
    instances: UInt16[np.ndarray, "height width"]
    camera: Camera
    world_from_camera: pose.Pose


def _sight(run: Run, view: View, frame: int, picture: Picture) -> _Sight:
    assert view.camera and view.world_from_camera is not None
    depth = np.where(run.semantics(view.name, frame) == FREE, _SKY, run.depth(view.name, frame))
    return _Sight(picture, depth, run.instances(view.name, frame), view.camera, view.world_from_camera[frame])


def _carry(
    source: _Sight, target: _Sight, moves: dict[int, pose.Pose]
) -> tuple[Float[np.ndarray, "height width 3"], Bool[np.ndarray, "height width"]]:
    """The source's picture as the target sees it, and where that is known. `moves` take agents back to the source."""
    points = pose.apply(target.world_from_camera, target.camera.directions() * target.depth[..., None])
    for number in moves.keys() & np.unique(target.instances).tolist():
        agent = target.instances == number
        points[agent] = pose.apply(moves[number], points[agent])
    points = pose.apply(pose.invert(source.world_from_camera), points)
    depth = points[..., 2]
    there = points[..., :2] / depth[..., None].clip(min=1e-3)
    bounds = 1.5 * source.camera.bounds()  # far outside the picture, a distorting lens folds back into it
    pixels = source.camera.to_pixels(there.clip(bounds[::2], bounds[1::2])).astype(np.float32)
    inside = ((pixels >= 0) & (pixels <= np.subtract(source.camera.size, 1))).all(axis=2)

    def fetch(values: np.ndarray, method: int = cv2.INTER_NEAREST) -> np.ndarray:
        return cv2.remap(values.astype(np.float32), pixels, None, method)

    seen = fetch(source.depth)
    same = np.where(target.depth == _SKY, seen == _SKY, np.abs(seen - depth) < _DEPTH_TOLERANCE * depth)
    known = inside & same & (target.depth > 0) & (depth > 0) & (fetch(source.instances) == target.instances)
    return fetch(source.picture, cv2.INTER_LINEAR), known


def _compare(means: Means, row: str, source: _Sight, target: _Sight, moves: dict[int, pose.Pose]) -> list[Picture]:
    """Adds a measurement if enough is seen in both, and gives its pictures."""
    carried, known = _carry(source, target, moves)
    if known.sum() < _FEWEST_PIXELS:
        return []
    error = np.abs(carried - target.picture)
    means.add(row, error=error[known].mean(), share_of_pixels=known.mean())
    return [
        target.picture,
        *((shown * known[..., None]).clip(0, 255).astype(np.uint8) for shown in (carried, _GAIN * error)),
    ]


def _agent_poses(run: Run) -> dict[int, dict[int, pose.Pose]]:
    """`world_from_box` by frame and instance number."""
    numbers = {track: int(number) for number, track in run.labels("instances").items()}
    poses: dict[int, dict[int, pose.Pose]] = defaultdict(dict)
    for row in run.labels("boxes3d"):
        poses[row["frame"]][numbers[row["track"]]] = pose.from_quaternion(row["rotation"], row["centre"])
    return poses


def judge_flicker(videos: Sequence[Video], samples: int) -> Verdict:
    verdict = Verdict(
        _PROTOCOL | {"pairs": "consecutive generated frames, along the flow of the depth, poses and boxes"}
    )
    means = Means("pairs")
    for video in videos:
        if not (run := video.labelled):
            continue
        agents = _agent_poses(run)
        for view in video.views:
            later = spread(sorted({frame + 1 for frame in view.scored}.intersection(view.scored)), samples)
            frames = sorted({*later, *(frame - 1 for frame in later)})
            sights = ((f, _sight(run, view, f, picture)) for f, picture in zip(frames, view.read(frames), strict=True))
            shown: list[Picture] = []
            for (_, before), (frame, after) in itertools.pairwise(sights):
                if frame in later:
                    then, now = agents[frame - 1], agents[frame]
                    moves = {number: then[number] @ pose.invert(now[number]) for number in then.keys() & now.keys()}
                    shown = _compare(means, view.name, before, after, moves) or shown
            if shown:
                verdict.show(f"{video.path}, {view.name}: a frame, the last carried to it, the error x{_GAIN}", *shown)
    verdict.scores = means.scores()
    return verdict.or_else("needs a run with depth labels and two generated frames in a row")


def judge_overlap(videos: Sequence[Video], samples: int) -> Verdict:
    verdict = Verdict(_PROTOCOL | {"pairs": "two cameras' generated frames of one moment, through the depth"})
    means = Means("pairs")
    for video in videos:
        if not (run := video.labelled):
            continue
        for views in filter(_may_overlap, itertools.combinations(video.views, 2)):
            frames = spread(sorted(set(views[0].scored).intersection(views[1].scored)), samples)
            name, shown = " and ".join(view.name for view in views), list[Picture]()
            for frame, *pictures in zip(frames, *(view.read(frames) for view in views), strict=True):
                target, source = (_sight(run, v, frame, picture) for v, picture in zip(views, pictures, strict=True))
                shown = _compare(means, name, source, target, {}) or shown
            if shown:
                verdict.show(f"{video.path}, {name}: the first, the second carried to it, the error x{_GAIN}", *shown)
    verdict.scores = means.scores()
    return verdict.or_else("needs a run with depth labels and two generated views that overlap")


def _may_overlap(views: tuple[View, View]) -> bool:
    first, second = (view.camera for view in views if view.camera)
    return bool(np.cos(first.yaw - second.yaw) > np.cos((first.field_of_view + second.field_of_view) / 2))
