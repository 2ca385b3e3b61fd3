"""Light that is added to a finished picture: the glow around lamps, and what a wet road mirrors.

These passes read the labels and write only colours. They take the camera to be roughly upright, so that the
reflection of a point lies straight below it.
"""

import math

import numpy as np
from jaxtyping import Float, UInt8

from roadcast.geometry import pose
from roadcast.geometry.camera import Camera
from roadcast.jit import helper, lean_kernel
from roadcast.render import shapes
from roadcast.render.bodies import Bodies
from roadcast.render.lamps import Lamps
from roadcast.render.tracer import GROUND, SKY, Stage, Surfaces
from roadcast.render.vectors import Rays, Vector, along, clamp, grain, pixel_ray, position, ramp, rotate, scale, vector
from roadcast.scene.classes import ROAD, TERRAIN

Mirror = Float[np.ndarray, "height channels"]
"""A row holds its pixels' colours one after another."""
_MARGIN = 1.35  # what lies a little outside the picture still shines into it
_ROUGHNESS = 0.035  # radians over which a wet road smears a reflection


def in_view(camera: Camera, points: Float[np.ndarray, "n 3"]) -> tuple[np.ndarray, Float[np.ndarray, "kept 2"]]:
    """Which camera-frame points lie in or near the picture, and their pixels."""
    limits = np.abs(camera.rays()[[0, 0, -1, -1], [0, -1, 0, -1]]).max(axis=0)
    limits = limits * (1 if any(camera.distortion) else _MARGIN)  # a lens may fold over beyond its picture
    x, y, z = points.T
    kept = np.flatnonzero((z > 0.5) & (np.abs(x) < limits[0] * z) & (np.abs(y) < limits[1] * z))
    return kept, camera.project(points[kept])


def add_glare(stage: Stage, lamps: Lamps, camera: Camera, flat_from_camera: pose.Pose, out: Surfaces) -> None:
    light, focal = stage.light, camera.intrinsics[1]
    points = pose.apply(pose.invert(flat_from_camera), lamps["position"])
    kept, pixels = in_view(camera, points)
    lamps, depths = lamps[kept], points[kept, 2]
    towards = flat_from_camera[:3, 3] - lamps["position"]
    distances = np.linalg.norm(towards, axis=1)
    facing = np.clip((towards * lamps["facing"]).sum(axis=1) / distances, 0, 1)
    seen = np.where(lamps["material"] == shapes.LAMP, 1, facing**2) * np.exp(-0.5 * light.haze * distances)
    seen *= 1 + (lamps["material"] >= shapes.RED) * (1 - light.darkness)  # a signal must outshine the day
    seen *= _unhidden(out, pixels, depths)
    spots = np.column_stack([pixels, depths, lamps["position"][:, 2], lamps["colour"] * seen[:, None]])[seen > 0.01]
    if light.wetness > 0:
        mirror = _mirror(stage, spots, flat_from_camera, camera, out)
        _reflect(mirror, light.haze, flat_from_camera, camera.rays(), focal, out)
    halo = (0.08 + 0.07 * light.darkness) * (1 + min(30 * light.haze, 1.0))
    _glow(spots, halo, 0.25 + 0.25 * light.darkness, focal, out.colour)


def _unhidden(out: Surfaces, pixels: Float[np.ndarray, "n 2"], depths: Float[np.ndarray, "n"]) -> np.ndarray:
    """The share of the pixels around each lamp that show nothing well before it."""
    around = pixels.round().astype(int)[:, None] + [(0, 0), (-1, 0), (1, 0), (0, -1)]
    x, y = np.clip(around, 0, np.subtract(out.depth.shape[::-1], 1)).T
    return (out.depth[y, x] > depths * 0.98 - 0.6).mean(axis=0)


@helper
def _linear(colour: UInt8[np.ndarray, "height width 3"], y: int, x: int) -> Vector:
    red, green, blue = scale(vector(colour[y, x]), 1 / 255)
    return red * red, green * green, blue * blue


@helper
def _brighten(colour: UInt8[np.ndarray, "height width 3"], y: int, x: int, kept: float, added: Vector) -> None:
    before = _linear(colour, y, x)
    for channel in range(3):
        old = before[channel] * kept
        lit = old + (1 - old) * added[channel] / (1 + 0.6 * added[channel])
        colour[y, x, channel] = 255 * math.sqrt(clamp(lit)) + 0.5


@lean_kernel
def _glow(spots: Float[np.ndarray, "n 7"], size: float, strength: float, focal: float, colour: np.ndarray) -> None:
    """`spots` are rows of x, y, depth, height and colour. A glow is `size` metres wide, but never lost in a pixel."""
    height, width = colour.shape[:2]
    for spot in spots:
        radius = focal * (min(size / spot[2], 0.025) + 0.012 * size)
        reach = radius * (3 + 2 * math.sqrt(strength * max(spot[4], spot[5]))) + 1
        for y in range(max(int(spot[1] - reach), 0), min(int(spot[1] + reach) + 1, height)):
            for x in range(max(int(spot[0] - reach), 0), min(int(spot[0] + reach) + 1, width)):
                squared = (x - spot[0]) ** 2 + (y - spot[1]) ** 2
                if squared < reach * reach:
                    amount = strength * (1 - squared / reach**2) ** 2 / (1 + squared / radius**2) ** 1.5
                    _brighten(colour, y, x, 1.0, scale(vector(spot[4:]), amount))


def _mirror(
    stage: Stage, spots: Float[np.ndarray, "n 7"], flat_from_camera: pose.Pose, camera: Camera, out: Surfaces
) -> Mirror:
    """What a wet road would show at each pixel."""
    focal, sky = camera.intrinsics[1], np.multiply(0.5, stage.light.zenith).astype(np.float32)
    mirror, nearest = np.tile(np.tile(sky, camera.width), (camera.height, 1)), np.full_like(out.depth, np.inf)
    _turn_over(stage.tree.bodies, flat_from_camera, camera.rays(), focal, out, nearest, mirror)
    _smear(np.float32(min(1.0, 2 / (_ROUGHNESS * focal))), mirror)
    _add_streaks(spots, focal, mirror)
    return mirror


@lean_kernel
def _smear(blend: np.float32, mirror: Mirror) -> None:
    """A blur down the picture, then up."""
    height, channels = mirror.shape
    for y in range(1, height):
        for at in range(channels):
            mirror[y, at] = mirror[y - 1, at] + blend * (mirror[y, at] - mirror[y - 1, at])
    for y in range(height - 2, -1, -1):
        for at in range(channels):
            mirror[y, at] = mirror[y + 1, at] + blend * (mirror[y, at] - mirror[y + 1, at])


@lean_kernel
def _reflect(mirror: Mirror, haze: float, flat_from_camera: pose.Pose, rays: Rays, focal: float, out: Surfaces) -> None:
    height, width = out.depth.shape
    eye = position(flat_from_camera)
    for y in range(height):
        for x in range(width):
            if out.what[y, x] == GROUND and out.semantics[y, x] != TERRAIN:
                depth = np.float64(out.depth[y, x])
                direction = rotate(flat_from_camera, pixel_ray(rays, y, x))
                east, north, _ = along(eye, direction, depth)
                blur = 0.5 * depth / focal * math.sqrt(depth / eye[2])
                puddles = ramp(-0.25, 0.3, grain(east, north, 2.6, blur) + 0.5 * grain(north, east, 0.5, blur))
                film = (0.5 + 0.5 * puddles) * (1 + 0.9 * grain(east, north, 0.09, 0.5 * blur))
                share = film * (0.07 + 0.48 * clamp(1 + direction[2]) ** 6) * math.exp(-haze * depth)
                share *= 1.0 if out.semantics[y, x] == ROAD else 0.5
                _brighten(out.colour, y, x, 1 - 0.6 * share, scale(vector(mirror[y, 3 * x : 3 * x + 3]), share))


@lean_kernel
def _turn_over(
    bodies: Bodies,
    flat_from_camera: pose.Pose,
    rays: Rays,
    focal: float,
    out: Surfaces,
    nearest: Float[np.ndarray, "height width"],
    mirror: Mirror,
) -> None:
    """Draw each point of the picture as far below the ground as it is above."""
    height, width = out.depth.shape
    for y in range(height):
        for x in range(width):
            what = out.what[y, x]
            if what == GROUND:
                continue
            rise = rotate(flat_from_camera, pixel_ray(rays, y, x))[2]
            depth = np.float32(1e6) if what == SKY else out.depth[y, x]
            row = y + int(2 * focal * (rise + flat_from_camera[2, 3] / depth) + 0.5)
            colour, first = _linear(out.colour, y, x), row - 1
            if y + 1 < height and out.what[y + 1, x] == GROUND and what >= 0 and bodies[what]["instance"] > 0:
                colour, first = (0.0, 0.0, 0.0), y  # a vehicle's underside
            for target in range(max(first, 0), min(row + 1, height)):
                if depth < nearest[target, x]:
                    nearest[target, x] = depth
                    for channel in range(3):
                        mirror[target, 3 * x + channel] = colour[channel]


@lean_kernel
def _add_streaks(spots: Float[np.ndarray, "n 7"], focal: float, mirror: Mirror) -> None:
    """Lamps are so bright that even the far tail of the smear shows, as a streak towards the eye."""
    height, width = len(mirror), mirror.shape[1] // 3
    for spot in spots:
        drop = spot[3] * focal / spot[2]
        foot, middle, length = spot[1] + drop, spot[1] + 2 * drop, 0.24 * focal
        strength = 1.0 / (1 + spot[2] / 40)
        for y in range(max(int(foot), 0), min(int(middle + length), height)):
            lengthwise = ramp(foot - 1, middle, y) * clamp(1 - max(y - middle, 0.0) / length) ** 2
            radius = focal * (0.3 / spot[2] + 0.003) + 0.04 * (y - foot)
            for x in range(max(int(spot[0] - radius), 0), min(int(spot[0] + radius) + 2, width)):
                amount = strength * lengthwise * clamp(1 - ((x - spot[0]) / radius) ** 2) ** 2
                for channel in range(3):
                    mirror[y, 3 * x + channel] += amount * spot[4 + channel]
