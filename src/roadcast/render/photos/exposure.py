"""Each camera sets its own exposure, and changes it so that its pictures stay about equally bright."""

import itertools

import cv2
import numpy as np
from jaxtyping import UInt8

from roadcast.render.photos.shot import Shot

Pixels = UInt8[np.ndarray, "rows columns 3"]
_MOST = 1.5  # the largest gain, and the inverse of the smallest
_DIM = (40, 90)  # mean grey levels between which a camera runs out of gain, and so stops adapting
_SHOULDER = 10  # the higher, the nearer to white a level must be to count as burnt out


def adaptation(before: Pixels, now: Pixels) -> float:
    """The gain with which a camera would bring a view back to the brightness of an earlier one."""
    was, has = (np.dot(cv2.mean(picture)[:3], (0.299, 0.587, 0.114)) + 1 for picture in (before, now))
    return float(np.clip(was / has, 1 / _MOST, _MOST) ** np.interp(was, _DIM, (0, 1)))


def exposed(picture: Pixels, gain: float) -> Pixels:
    """White stays white, as what is burnt out is mostly far brighter."""
    levels = np.linspace(0, 1, 256)
    curve = 255 * levels * gain ** (1 - levels**_SHOULDER if gain < 1 else 1)
    return cv2.LUT(picture, curve.round().clip(0, 255).astype(np.uint8))


def exposures(shots: list[Shot]) -> dict[str, float]:
    """How bright each camera makes the same thing, relative to the others, from the overlaps of their shots."""
    equations, differences = [0.05 * np.eye(len(shots))], [np.zeros(len(shots))]
    for (a, first), (b, second) in itertools.permutations(enumerate(shots), 2):
        directions = first.directions[::4, ::4].reshape(-1, 3) @ second.camera.ego_from_camera[:3, :3]
        left, right, top, bottom = second.camera.bounds()
        x, y, z = directions.T
        shared = (x > left * z) & (x < right * z) & (y > top * z) & (y < bottom * z)
        if shared.sum() > 50:
            last = np.subtract(second.small_camera.size, 1)
            columns, rows = second.small_camera.project(directions[shared]).clip(0, last).round().astype(int).T
            here, there = first.small_image[::4, ::4].reshape(-1, 3)[shared], second.small_image[rows, columns]
            equations.append(np.eye(len(shots))[a] - np.eye(len(shots))[b])
            differences.append(np.log((here.mean() + 1) / (there.mean() + 1)))
    logs = np.linalg.lstsq(np.vstack(equations), np.hstack(differences))[0]
    return {shot.camera.name: float(np.exp(log)) for shot, log in zip(shots, logs, strict=True)}
