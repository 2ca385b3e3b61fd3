"""A forward camera's pitch, from where the lines of a street meet."""

import cv2
import numpy as np
from jaxtyping import UInt8

from roadcast.geometry.camera import Camera

_WIDTH = 640
_SUPPORT = 0.1  # the length of line that each side must contribute, as a share of the picture's width


def estimate_pitch(image: UInt8[np.ndarray, "height width 3"], camera: Camera) -> float | None:
    """Positive when the camera looks down. None unless ground lines from the left and the right clearly agree."""
    small = camera.scaled((_WIDTH, max(8, min(2 * _WIDTH, round(_WIDTH * camera.height / camera.width)))))
    grey = cv2.cvtColor(cv2.resize(image, small.size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY)
    found = cv2.createLineSegmentDetector().detect(cv2.createCLAHE(2.0, (4, 4)).apply(grey))[0]
    if found is None:
        return None
    ends = small.to_rays(found.reshape(-1, 2, 2).astype(float))
    steps, middles = ends[:, 1] - ends[:, 0], ends.mean(axis=1)
    lengths = np.linalg.norm(steps, axis=1) * small.intrinsics[0] / _WIDTH
    steepness = np.abs(np.sin(np.arctan2(steps[:, 1], steps[:, 0])))
    slanted = (lengths > 0.025) & (steepness > 0.12) & (steepness < 0.95)
    steps, middles, lengths = steps[slanted], middles[slanted], lengths[slanted]

    across, down = np.meshgrid(np.arange(-0.16, 0.16, 0.004), np.arange(-0.3, 0.3, 0.004))
    candidates = np.dstack([across, down]).reshape(-1, 1, 2)
    towards = middles - candidates
    cross = towards[..., 0] * steps[:, 1] - towards[..., 1] * steps[:, 0]
    error = cross / (np.linalg.norm(towards, axis=-1) * np.linalg.norm(steps, axis=-1) + 1e-9)
    votes = lengths * np.exp(-((error / 0.025) ** 2))
    below = towards[..., 1] > 0.02
    left, right = ((votes * below * (side * towards[..., 0] > 0)).sum(axis=1) for side in (-1, 1))
    best = np.argmax(np.sqrt(left * right) + 0.25 * votes.sum(axis=1))
    return float(-np.arctan(candidates[best, 0, 1])) if min(left[best], right[best]) > _SUPPORT else None
