"""A driver that sees only the front camera: it keeps between the lane's lines, and brakes when the road is covered.

roadcast drive --policy examples/camera_policy.py:CameraPolicy
"""

import cv2
import numpy as np

from roadcast.geometry import pose, rig

CAMERA = rig.BUILT_IN["front"][0].resized((224, 128))
AHEAD, LEFT = np.arange(7.5, 30, 0.5), np.arange(-3, 3.01, 0.1)  # metres from the rear axle
GROUND = np.stack(np.meshgrid(AHEAD, LEFT, [0], indexing="ij"), axis=-1)[:, :, 0]
PIXELS = CAMERA.project(pose.apply(pose.invert(CAMERA.ego_from_camera), GROUND)).astype(np.float32)


class CameraPolicy:
    """A class gets a new instance for each episode, so it can remember things."""

    def __init__(self) -> None:
        self.lost = 0.0  # the speed that braking has cost, in m/s

    def __call__(self, observation: dict[str, np.ndarray]) -> tuple[float, float]:
        above = cv2.remap(observation["cameras"][0], PIXELS, None, cv2.INTER_LINEAR).astype(np.float32)
        grey = above.mean(axis=2)
        paint = (grey - np.maximum(np.roll(grey, 3, axis=1), np.roll(grey, -3, axis=1)))[2:16].clip(0).sum(axis=0)
        offsets = np.linspace(-0.8, 0.8, 17)
        fit = np.interp(offsets + 1.7, LEFT, paint) + np.interp(offsets - 1.7, LEFT, paint)
        steering = 0.07 * offsets[fit.argmax()] * (fit.max() > 60)

        # Asphalt, its paint and its shadows are grey. A road user is coloured, or has a very dark underside.
        lane = np.abs(LEFT) < 1.1
        odd = (np.ptp(above, axis=2) > 25) | (grey < 0.42 * np.quantile(grey, 0.7))
        covered = odd[:, lane].sum(axis=1) >= 3
        blocked = covered[AHEAD + self.lost < 22].sum() >= 2
        pedal = -0.7 * (self.lost < 14) if blocked else min(self.lost, 0.5)
        self.lost -= 0.1 * pedal * (3 if pedal > 0 else 8.5)
        return steering, pedal
