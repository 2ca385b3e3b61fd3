"""Footage of a diorama, with a real camera's faults."""

from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float

from roadcast.geometry import pose
from roadcast.geometry.camera import Camera, size_with_area
from roadcast.pipeline.recordings import Footage
from roadcast.render.photos.plates import make_plate
from roadcast.training.dioramas.cards import draw
from roadcast.training.dioramas.cuttings import Cuttings
from roadcast.training.dioramas.layout import UPRIGHT_TILES, Layout, Route

_PIXELS = 2 * 448 * 256


def film(cuttings: Sequence[Cuttings], times: Float[np.ndarray, "frames"], rng: np.random.Generator) -> Footage:
    """The footage's camera is not quite the one that filmed, as no real calibration is."""
    width, rows = size = size_with_area((int(rng.choice([133, 175, 175, 240, 333, 333])), 100), _PIXELS)
    focal = width / 2 / np.tan(np.radians(rng.uniform(50, 92)) / 2)
    intrinsics = (focal, focal, width / 2, rows * rng.uniform(0.44, 0.56))
    height, pitch, speed = rng.uniform(1.2, 1.8), rng.normal(0, 0.012), 3 * 8 ** rng.beta(2.5, 2)
    told = Camera.mounted(size, intrinsics, height * np.exp(rng.normal(0, 0.03)), pitch + rng.normal(0, 0.003))
    camera, route = Camera.mounted(size, intrinsics, height, pitch), Route(speed, rng)
    sway = np.sin(np.outer(times, rng.uniform(2, 9, 6)) + rng.uniform(0, 7, 6)) * [0, 0.03, 0.002, 0.01, 0.003, 0.004]
    poses = route.poses(speed * times) @ pose.from_state(sway)

    first = int(rng.integers(len(cuttings)))  # neighbours come from one drive, and so share a light
    chosen = [cuttings[(first + int(rng.integers(-25, 26))) % len(cuttings)] for _ in UPRIGHT_TILES]
    atlas = make_plate(np.vstack([cuttings[first].sky, cuttings[first].road, *(each.upright for each in chosen)]))
    cards = Layout(route, focal / 1.4, rng).cards()
    shade = 1 - rng.uniform(0, 0.25) * np.square(camera.rays() * 2 * focal / width).sum(axis=-1, keepdims=True) / 2
    drift, softness, grain = rng.normal(0, 0.06), rng.uniform(0.3, 0.8), rng.uniform(0, 3)
    images = []
    for time, world_from_ego in zip(times, poses, strict=True):
        image = cv2.GaussianBlur(draw(cards, atlas, camera, world_from_ego @ camera.ego_from_camera), (3, 3), softness)
        noise = grain * rng.standard_normal((rows, width, 1), np.float32)
        images.append((image * np.float32(shade * np.exp(drift * time)) + noise).clip(0, 255).astype(np.uint8))
    return Footage(images, times, told, poses)
