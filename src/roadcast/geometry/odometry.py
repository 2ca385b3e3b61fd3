"""Monocular visual odometry for a camera on a car, scaled by the camera's height above the road.

Matched features give each step's rotation and direction. The direction of travel, steady over the clip, fixes how
the camera is mounted, and so the ground plane. Each step's length is the one at which the road in one frame maps
best onto the road in the next, chosen so that the speed changes smoothly.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, UInt8
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from roadcast.errors import InputError
from roadcast.geometry import pose
from roadcast.geometry.camera import Camera
from roadcast.progress import track

WIDTH = 640
_SPEEDS = np.arange(0, 45, 0.25)
_ACCELERATION = 3.0  # m/s2 that cost about as much as one poorly matching frame
_FEWEST_MATCHES = 15
_NEAREST = 4.0

Grey = UInt8[np.ndarray, "height width"]
Matches = Float[np.ndarray, "n 2 3"]  # rays of one feature in two frames


@dataclass(frozen=True)
class Odometry:
    camera: Camera
    """With its estimated mounting."""
    world_from_ego: pose.Pose
    """For each frame; the first is the identity."""


def mount_from_travel(camera: Camera, forward: Float[np.ndarray, "3"]) -> Camera:
    """The camera mounted without roll so that the car's forward axis is this direction in its picture."""
    x, y, z = forward
    # Far from the direction of travel that axis says nothing about pitch, so the camera is taken to be level.
    pitch = -np.arctan(y / z) if abs(z) > 0.5 * np.linalg.norm(forward) else 0.0
    yaw = np.arctan2(x, z * np.cos(pitch) - y * np.sin(pitch))
    return camera.model_copy(update={"rotation": Camera.mounted(camera.size, pitch=pitch, yaw=yaw).rotation})


def from_camera_poses(camera: Camera, first_from_camera: pose.Pose, mounted: bool) -> Odometry:
    """The ego's motion from known camera poses. Unless `mounted`, the direction of travel tells how the camera sits."""
    steps = pose.invert(first_from_camera[:-1]) @ first_from_camera[1:]
    steps = steps[np.linalg.norm(steps[:, :3, 3], axis=1) > 0.05]
    if not mounted and len(steps) > 2:
        turns, lengths = Rotation.from_matrix(steps[:, :3, :3]).as_rotvec(), np.linalg.norm(steps[:, :3, 3], axis=1)
        travel = Rotation.from_rotvec(-turns / 2).apply(steps[:, :3, 3]) / lengths[:, None]
        straight = travel[lengths > 200 * np.linalg.norm(turns, axis=1)]
        _, down, ahead = np.median(travel, axis=0)
        if len(straight) > 2:
            camera = mount_from_travel(camera, np.median(straight, axis=0))
        elif abs(ahead) > 0.9:  # in a bend, a camera also moves sideways, which hides its yaw but not its pitch
            camera = mount_from_travel(camera, np.array([0, down, ahead]))
    return Odometry(camera, camera.ego_from_camera @ first_from_camera @ pose.invert(camera.ego_from_camera))


def estimate_odometry(
    images: Iterable[UInt8[np.ndarray, "height width 3"]],
    times: Float[np.ndarray, "frames"],
    camera: Camera,
    mounted: bool,
) -> Odometry:
    """`camera` gives the intrinsics and the height, and if `mounted` also the rotation on the car."""
    small = camera.scaled((WIDTH, max(8, round(WIDTH * camera.height / camera.width))))
    sift, contrast = cv2.SIFT_create(1200, contrastThreshold=0.015), cv2.createCLAHE(2.0, (4, 4))
    greys, matches, previous = [], [], None
    for image in track(images, "Following the camera", len(times)):
        grey = cv2.cvtColor(cv2.resize(image, small.size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY)
        greys.append(cv2.undistort(grey, small.matrix, np.array(small.distortion)) if any(small.distortion) else grey)
        features = sift.detectAndCompute(contrast.apply(greys[-1]), None)
        if previous:
            matches.append(_match(previous, features, small))
        previous = features
    if not matches:
        return Odometry(camera, np.eye(4)[None])
    if np.mean([len(pairs) < _FEWEST_MATCHES for pairs in matches]) > 0.5:
        raise InputError("the footage has too little in common from frame to frame to follow the camera's motion")

    pixel = 1 / small.intrinsics[0]
    free = [_free_motion(pairs, pixel) for pairs in matches]
    directions = [direction for _, direction in free if direction is not None]
    if not mounted and len(directions) > max(2, len(free) // 5):
        camera = mount_from_travel(camera, np.median(directions, axis=0))
    forward, _, up = camera.ego_from_camera[:3, :3]
    turns = [_driven_motion(pairs, guess, forward, pixel) for pairs, (guess, _) in zip(matches, free, strict=True)]

    intervals = np.diff(times)
    costs, plane = [], up / camera.translation[2]
    for step, (pairs, turn, interval) in enumerate(zip(matches, turns, intervals, strict=True)):
        lengths = _SPEEDS * interval
        mismatch = _road_mismatch(greys[step : step + 2], small.matrix, turn, forward, plane, lengths)
        # Reflections on the glass match best at a standstill, so rule out what the features' motion contradicts.
        costs.append(mismatch + (lengths < _shortest_step(pairs, turn, forward, pixel)))
    poses = [np.eye(4)]
    for turn, length in zip(turns, _smoothest_speeds(costs, intervals) * intervals, strict=True):
        poses.append(poses[-1] @ pose.from_parts(turn.as_matrix(), length * _chord(turn, forward)))
    return Odometry(camera, camera.ego_from_camera @ np.array(poses) @ pose.invert(camera.ego_from_camera))


def _match(first: tuple, second: tuple, camera: Camera) -> Matches:
    if min(len(first[0]), len(second[0])) < 2:
        return np.empty((0, 2, 3))
    candidates = cv2.BFMatcher().knnMatch(first[1], second[1], k=2)
    good = [best for best, next_best in candidates if best.distance < 0.75 * next_best.distance]
    pixels = np.array([(first[0][match.queryIdx].pt, second[0][match.trainIdx].pt) for match in good]).reshape(-1, 2, 2)
    return np.pad(pixels, ((0, 0), (0, 0), (0, 1)), constant_values=1) @ np.linalg.inv(camera.matrix).T


def _free_motion(pairs: Matches, pixel: float) -> tuple[Rotation, Float[np.ndarray, "3"] | None]:
    """The second camera's rotation and direction in the first's frame. The direction is None if it hardly moved."""
    moved = pairs[np.linalg.norm(pairs[:, 0] - pairs[:, 1], axis=1) > pixel]  # drops the bonnet, and dirt on the glass
    if len(moved) < max(_FEWEST_MATCHES, len(pairs) / 4):
        return Rotation.identity(), None
    first, second = moved[:, 0, :2].copy(), moved[:, 1, :2].copy()
    essential, inliers = cv2.findEssentialMat(second, first, np.eye(3), cv2.USAC_ACCURATE, 0.999, 0.7 * pixel)
    if essential is None:
        return Rotation.identity(), None
    count, rotation, direction, _ = cv2.recoverPose(
        essential[:3], second, first, np.eye(3), distanceThresh=300, mask=inliers
    )[:4]
    turn = Rotation.from_matrix(rotation)
    if turn.magnitude() > 0.8:
        return Rotation.identity(), None
    return turn, direction.ravel() if count >= _FEWEST_MATCHES else None


def _chord(turn: Rotation, forward: Float[np.ndarray, "3"]) -> Float[np.ndarray, "3"]:
    """A car on an arc moves halfway between its old and new headings."""
    return forward / 2 + turn.apply(forward) / 2


def _driven_motion(pairs: Matches, guess: Rotation, forward: Float[np.ndarray, "3"], pixel: float) -> Rotation:
    """Refine a rotation, given that the car moves nearly along its own axis."""
    if len(pairs) < _FEWEST_MATCHES:
        return Rotation.identity()

    def errors(values: Float[np.ndarray, "6"]) -> Float[np.ndarray, "n"]:
        turn = Rotation.from_rotvec(values[:3])
        lines = np.cross(_chord(turn, forward) + values[3:], turn.apply(pairs[:, 1]))
        distances = (lines * pairs[:, 0]).sum(axis=1) / (np.hypot(lines[:, 0], lines[:, 1]) + 1e-6)
        return np.r_[distances / pixel, 20 * values[3:]]

    fits = [
        least_squares(errors, np.r_[start.as_rotvec(), 0, 0, 0], loss="cauchy", f_scale=0.7, max_nfev=15)
        for start in (guess, Rotation.identity())
    ]
    return Rotation.from_rotvec(min(fits, key=lambda fit: fit.cost).x[:3])


def _shortest_step(pairs: Matches, turn: Rotation, forward: Float[np.ndarray, "3"], pixel: float) -> float:
    """A step any shorter would put the features that stream past fastest within _NEAREST metres."""
    if len(pairs) < _FEWEST_MATCHES:
        return 0.0
    first, second = pairs[:, 0], turn.apply(pairs[:, 1])
    parallax, baseline = np.cross(second, first), np.cross(second, _chord(turn, forward))
    size = np.linalg.norm(baseline, axis=1) + 1e-9
    along = (parallax * baseline).sum(axis=1) / size
    still_world = (np.linalg.norm(np.cross(parallax, baseline), axis=1) / size < pixel) & (along > pixel) & (size > 0.1)
    return _NEAREST * float(np.percentile(np.where(still_world, along / size, 0), 75))


def _road_mismatch(
    greys: list[Grey],
    matrix: Float[np.ndarray, "3 3"],
    turn: Rotation,
    forward: Float[np.ndarray, "3"],
    up_over_height: Float[np.ndarray, "3"],
    lengths: Float[np.ndarray, "candidates"],
) -> Float[np.ndarray, "candidates"]:
    """One minus the correlation of fine road texture, seen from above, for each length of step."""
    up = up_over_height / np.linalg.norm(up_over_height)
    foot = -up / np.linalg.norm(up_over_height)
    ahead = np.array([0, 0, 1]) - up[2] * up
    ahead /= np.linalg.norm(ahead)
    bottom = np.linalg.solve(matrix, [matrix[0, 2], len(greys[0]) - 1, 1])
    nearest = np.clip(bottom @ ahead / max(-bottom @ up_over_height, 1e-3), 4, 15)
    # Takes the pixels of a 10 x 7 m patch of road to points in the second camera's frame.
    patch = np.column_stack(
        [0.06 * np.cross(ahead, up), 0.12 * ahead, foot + nearest * ahead - 3.5 * np.cross(ahead, up)]
    )

    def from_above(grey: Grey, points: Float[np.ndarray, "3 3"]) -> Float[np.ndarray, "pixels"]:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        view = cv2.warpPerspective(grey, matrix @ points, (117, 84), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        view = view.astype(np.float32)
        texture = np.tanh((cv2.blur(view, (3, 3)) - cv2.blur(view, (3, 15))).ravel() / 4)  # lane lines say nothing
        return texture / (np.linalg.norm(texture) + 1)

    later, chord, turned = from_above(greys[1], patch), _chord(turn, forward), turn.as_matrix() @ patch
    return np.array(
        [1 - later @ from_above(greys[0], turned + np.outer(length * chord, [0, 0, 1])) for length in lengths]
    )


def _smoothest_speeds(costs: list[np.ndarray], intervals: Float[np.ndarray, "steps"]) -> Float[np.ndarray, "steps"]:
    """Viterbi's algorithm over speeds."""
    total, choices = costs[0], []
    for cost, interval in zip(costs[1:], intervals[1:], strict=True):
        options = total + 0.1 * ((_SPEEDS[:, None] - _SPEEDS) / (_ACCELERATION * interval + 0.25)) ** 2
        choices.append(options.argmin(axis=1))
        total = cost + options.min(axis=1)
    path = [int(total.argmin())]
    for choice in reversed(choices):
        path.append(choice[path[-1]])
    return _SPEEDS[path[::-1]]
