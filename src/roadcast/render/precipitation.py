"""Rain and snow as particles that fall through the world, so that all cameras and frames agree on them.

One box of particles repeats without end, and a camera sees the copy around itself.
"""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from roadcast.geometry import pose
from roadcast.geometry.camera import Camera
from roadcast.jit import lean_kernel
from roadcast.render.glare import in_view
from roadcast.render.light import Light
from roadcast.render.tracer import Surfaces
from roadcast.render.vectors import clamp
from roadcast.scene.scene import Weather


class _Kind(NamedTuple):
    number: int
    fall: float
    """Metres a second."""
    flutter: float
    radius: float
    exposure: float
    """The seconds of its path that one picture shows."""
    opacity: float


_KINDS = {"rain": _Kind(9000, 8.0, 0.0, 0.004, 0.04, 0.5), "snow": _Kind(14000, 1.1, 0.2, 0.011, 0.008, 0.95)}
_BOX = np.array([20.0, 20.0, 8.0])
_SMEAR = 0.3  # the share of the ego's speed that slants the streaks; all of it would lay them flat


class Precipitation:
    def __init__(self, weather: Weather, seed: int) -> None:
        self.kind = _KINDS[weather]
        rng = np.random.default_rng([seed, 3])
        # Column by column, numpy works along the particles and not along their three axes.
        self.starts = np.asfortranarray(rng.uniform(0, _BOX, (self.kind.number, 3)))
        self.sizes = rng.uniform(0.6, 1.3, self.kind.number)
        self.velocities = np.outer([*rng.uniform(-0.8, 0.8, 2), -self.kind.fall], 0.6 + 0.4 * self.sizes).T
        self.phases = rng.uniform(0, 2 * np.pi, (self.kind.number, 3)).astype(np.float32, order="F")

    @staticmethod
    def falls_in(weather: Weather) -> bool:
        return weather in _KINDS

    def places(self, time: float) -> Float[np.ndarray, "n 3"]:
        places = self.starts + self.velocities * time
        return places + self.kind.flutter * np.sin(self.phases + 1.7 * time) if self.kind.flutter else places

    def draw(
        self,
        time: float,
        ego_velocity: Float[np.ndarray, "3"],
        light: Light,
        camera: Camera,
        flat_from_camera: pose.Pose,
        out: Surfaces,
    ) -> None:
        kind, rotation = self.kind, flat_from_camera[:3, :3]
        offsets = self.places(time) - flat_from_camera[:3, 3]
        offsets -= _BOX * np.rint(offsets / _BOX)
        points = offsets @ rotation
        kept, heads = in_view(camera, points)
        points, sizes = points[kept], self.sizes[kept]
        earlier = points - kind.exposure * (self.velocities[kept] - _SMEAR * ego_velocity) @ rotation
        earlier[:, 2] = np.maximum(earlier[:, 2], 0.4)
        tails = heads + (earlier[:, :2] / earlier[:, 2:] - points[:, :2] / points[:, 2:]) * camera.intrinsics[:2]
        fade = np.clip(5 - 10 * np.abs(offsets[kept] / _BOX).max(axis=1), 0, 1)  # none pops in at the box's side
        radii = kind.radius * sizes * camera.intrinsics[1] / np.maximum(points[:, 2], 1.0)
        rows = np.column_stack([heads, tails, points[:, 2], radii, kind.opacity * fade * sizes.clip(max=1)])
        _strokes(rows, (250 if kind.flutter else 225) * (1 - 0.3 * light.darkness), out)


@lean_kernel
def _strokes(rows: Float[np.ndarray, "n 7"], grey: float, out: Surfaces) -> None:
    """Soft strokes, given as both ends, depth, radius and opacity, wherever nothing nearer hides them."""
    height, width = out.depth.shape
    for row in rows:
        x0, y0, dx, dy, depth = row[0], row[1], row[2] - row[0], row[3] - row[1], row[4]
        reach, opacity = max(row[5], 0.4) + 0.5, row[6] * min(row[5] / 0.5, 1.0)  # thinner than a pixel is fainter
        squared = dx * dx + dy * dy + 1e-9
        for y in range(max(int(min(y0, y0 + dy) - reach), 0), min(int(max(y0, y0 + dy) + reach) + 1, height)):
            for x in range(max(int(min(x0, x0 + dx) - reach), 0), min(int(max(x0, x0 + dx) + reach) + 1, width)):
                share = clamp(((x - x0) * dx + (y - y0) * dy) / squared)
                cover = reach - math.sqrt((x - x0 - share * dx) ** 2 + (y - y0 - share * dy) ** 2)
                if cover > 0 and out.depth[y, x] > depth:
                    amount = opacity * min(cover, 1.0) * (1 - 0.6 * share)
                    for channel in range(3):
                        out.colour[y, x, channel] += amount * (grey - out.colour[y, x, channel]) + 0.5
