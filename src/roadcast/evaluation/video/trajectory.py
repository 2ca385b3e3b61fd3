"""Trajectory following: the motion that visual odometry recovers from a video, against the motion asked for."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from jaxtyping import Float

from roadcast.errors import InputError
from roadcast.evaluation.video.verdict import Means, Verdict
from roadcast.evaluation.video.videos import Times, Video, View
from roadcast.formats.images import Picture
from roadcast.geometry import pose
from roadcast.geometry.odometry import estimate_odometry
from roadcast.geometry.trajectory import distances_along

SECONDS = 4.0
_INTERVAL = 0.09  # closer frames are skipped
_SLACK = 0.06
_CURVE = np.radians(15)
_STANDING, _SPEED_CHANGE, _LOW_SPEED = 0.5, 2.0, 20 / 3.6  # m/s
States = Float[np.ndarray, "frames 3"]  # x, y and heading, from the first


def category(times: Times, states: States) -> str:
    """One of ACT-Bench's nine. Only the 20 km/h is its own threshold; it publishes no code for the others."""
    travelled = distances_along(states[:, :2])
    moments = np.interp([times[0], times[0] + 0.5, times[-1] - 0.5, times[-1]], times, travelled)
    first, last = 2 * np.diff(moments)[::2]
    if abs(turn := np.unwrap(states[:, 2])[-1]) > _CURVE:
        return "curving_to_left" if turn > 0 else "curving_to_right"
    if last < _STANDING:
        return "stopping" if travelled[-1] > 2 * _STANDING else "stopped"
    if first < 2 * _STANDING < last:
        return "starting"
    if abs(last - first) > _SPEED_CHANGE:
        return "straight_accelerating" if last > first else "straight_decelerating"
    return f"straight_constant_{'high' if travelled[-1] / np.ptp(times) > _LOW_SPEED else 'low'}_speed"


def _stretches(view: View) -> Iterator[list[int]]:
    """Frames that span SECONDS, one stretch after another. Only the first frame of each may be a given one."""
    frames: list[int] = []
    scored = set(view.scored)
    for frame, time in enumerate(view.times):
        if not frames or frame not in scored:
            frames = [frame]
        elif time - view.times[frames[-1]] >= _INTERVAL:
            frames.append(frame)
            if time - view.times[frames[0]] >= SECONDS - _SLACK:
                yield frames
                frames = [frame]


def _motions(view: View, frames: list[int]) -> tuple[States, States | None]:
    """As asked, and as recovered if the estimator can follow it."""
    assert view.camera and view.world_from_camera is not None
    world_from_ego = view.world_from_camera[frames] @ pose.invert(view.camera.ego_from_camera)
    asked, pictures = pose.to_state(pose.invert(world_from_ego[0]) @ world_from_ego)[:, :3], list(view.read(frames))
    try:
        recovered = estimate_odometry(pictures, view.times[frames], view.camera, mounted=True)
    except InputError:
        return asked, None
    return asked, pose.to_state(recovered.world_from_ego)[:, :3]


def _plot(asked: States, recovered: States) -> Picture:
    """From above, driving to the right, on a grid of 5 m."""
    points = np.vstack([asked, recovered])[:, :2] * [1, -1]
    size = np.array([448, 256])
    scale = min(0.85 * size / np.maximum(np.ptp(points, axis=0), 10))
    origin = size / 2 - scale * (points.max(axis=0) + points.min(axis=0)) / 2
    picture = np.full((*size[::-1], 3), 255, np.uint8)
    picture[:, np.arange(origin[0] % (5 * scale), size[0], 5 * scale).astype(int)] = 225
    picture[np.arange(origin[1] % (5 * scale), size[1], 5 * scale).astype(int)] = 225
    paths = np.split((origin + scale * points).round().astype(np.int32), 2)
    for path, colour, width in zip(paths, ((70, 130, 230), (225, 70, 30)), (5, 2), strict=True):
        cv2.polylines(picture, [path], False, colour, width, cv2.LINE_AA)
    return picture


def judge_trajectory(videos: Sequence[Video], real: Sequence[Video]) -> Verdict:
    verdict = Verdict(
        {
            "estimator": "roadcast's visual odometry on the most forward camera, with its true mounting. ACT-Bench's "
            "published figures come from another estimator on other clips, and do not compare with these",
            "ade, fde": f"metres on the ground: the mean over {SECONDS:g} s, and at their end",
            "same_category": "the share of stretches whose recovered motion has the category asked for",
            "lost": "the share that the estimator cannot follow, which count as standing still",
            "real": "the estimator's own error, on the real clips that have poses",
        }
    )
    means = Means("stretches")
    for is_real, video in [(False, video) for video in videos] + [(True, video) for video in real]:
        view, stretches = video.front, 0
        if is_real and not means.rows:
            break
        for frames in _stretches(view) if view.world_from_camera is not None else ():
            asked, found = _motions(view, frames)
            recovered, times = np.zeros_like(asked) if found is None else found, view.times[frames]
            errors, kind = np.linalg.norm((asked - recovered)[1:, :2], axis=1), category(times, asked)
            for row in [f"real, {video.path.name}"] if is_real else ["all", kind]:
                same = category(times, recovered) == kind
                means.add(row, ade=errors.mean(), fde=errors[-1], same_category=same, lost=found is None)
            if (stretches := stretches + 1) == 1:
                caption = f"{video.path}, {kind}: true (blue) and recovered (red) from above, on a 5 m grid"
                verdict.show(caption, _plot(asked, recovered))
    verdict.scores = means.scores()
    return verdict.or_else(f"needs {SECONDS:g} s of generated frames in a run, or in a clip with poses and calibration")
