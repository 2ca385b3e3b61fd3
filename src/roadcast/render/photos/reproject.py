"""Colouring a view's surfaces from photos. Each pixel looks up where its surface point lay in each photo."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from roadcast.geometry import camera, pose
from roadcast.jit import helper, inlined, kernel, lean_kernel
from roadcast.render.photos.plates import Source, sample
from roadcast.render.vectors import (
    FAR,
    Vector,
    along,
    clamp,
    dot,
    position,
    ramp,
    rotate,
    rotate_back,
    scale,
    transform,
)

SKIP, BEYOND = -2, -1
"""Layers of a canvas beside 0, the background, and an agent's instance number. BEYOND is the sky, at infinity."""
_FEATHER = 0.05  # of a picture's width, over which it yields to the next
_HIDDEN = 0.004  # the weight of a photo in which something else covers the point
_TOP_ROWS = 0.12
_ROOF = 0.22
_MARCH = 64
_distort = helper(camera.distort)


class Canvas(NamedTuple):
    rays: Float[np.ndarray, "height width 2"]
    pixel: float
    depth: Float[np.ndarray, "height width"]
    layer: Int[np.ndarray, "height width"]
    paint: Float[np.ndarray, "height width 8"]
    """Weighted sums of red, green, blue, sky, seen and the parallax in x and y; then the weight."""
    miss: Float[np.ndarray, "height width"]
    """How far outside the nearest photo a point lies. Negative where `nearest` is set by hand, and blended in."""
    nearest: Int[np.ndarray, "height width"]


def blank_canvas(view: camera.Camera, depth: np.ndarray, layer: np.ndarray) -> Canvas:
    miss, nearest = np.full(depth.shape, FAR, np.float32), np.zeros(depth.shape, np.int32)
    paint = np.zeros((*depth.shape, 8), np.float32)
    return Canvas(view.rays(), 1 / view.intrinsics[0], depth, layer.astype(np.int32), paint, miss, nearest)


@inlined
def _locate(source: Source, point: Vector) -> tuple[float, float]:
    """Where a camera-frame point lies in the picture, from 0 to 1; far outside if the lens does not cover it."""
    left, right, top, bottom = source.bounds
    x, y, z = point
    if z < 1e-3 or abs(x) > 1.4 * max(-left, right) * z or abs(y) > 1.4 * max(-top, bottom) * z:
        return -1.0, -1.0
    x, y = _distort(x / z, y / z, source.distortion)
    return source.intrinsics[0] * x + source.intrinsics[2], source.intrinsics[1] * y + source.intrinsics[3]


@inlined
def _texel(source: Source, u: float, v: float) -> tuple[int, int]:
    rows, columns = source.depth.shape
    return min(int(v * rows), rows - 1), min(int(u * columns), columns - 1)


@helper
def mirror(value: float, low: float, high: float) -> float:
    return high - abs((value - low) % (2 * (high - low)) - (high - low))


@inlined
def fold(source: Source, point: Vector, street: bool) -> tuple[float, float, float]:
    """Where to borrow from for a point that the picture does not show, and how far above the picture it lies.

    Ground that is too near is mirrored along the line of sight, so lane lines run on. So is what lies beside a
    `street`, which is also mirrored front to back. Otherwise the picture is mirrored at its left and right edges,
    all the way round. Upwards, its top rows repeat. The result is seamless at every edge.
    """
    left, right, top, bottom = source.bounds
    x, y, z = rotate(source.level_from_camera, point)
    if not street:
        distance, bearing = math.hypot(x, z), mirror(math.atan2(x, z), math.atan(left), math.atan(right))
        x, z = distance * math.sin(bearing), distance * math.cos(bearing)
    down = max(math.tan(math.atan(bottom) + math.asin(source.level_from_camera[1, 2])), 0.02)
    nearest = max(x / min(left, -0.02), x / max(right, 0.02), y / down, 0.1)
    x, y, z = rotate_back(source.level_from_camera, (x, y, nearest + abs(nearest - abs(z))))
    z = max(z, 0.01)
    above = max(top - y / z, 0.0)
    y = mirror(y / z, top, top + _TOP_ROWS * (bottom - top)) if above > 0 else min(y / z, bottom)
    u, v = _locate(source, (min(max(x / z, left), right), y, 1.0))
    return mirror(u, 0.0, 1.0), mirror(v, 0.0, 1.0), above


@lean_kernel
def paint(
    canvas: Canvas,
    source: Source,
    number: int,
    source_from_view: Float[np.ndarray, "layers 4 4"],
    gain: float,
    folding: int,
) -> None:
    """Add one photo under those already on the canvas.

    `source_from_view` has a transform for each layer, since agents have moved. With `folding` 0 the photo paints
    what it shows. With 1, or 2 for a street, it paints what no photo showed and it came nearest to.
    """
    still = source_from_view[0]
    eye = rotate_back(still, scale(position(still), -1.0))  # the photo's viewpoint in this view's frame
    aspect = source.intrinsics[0] / source.intrinsics[1]
    for y in range(canvas.depth.shape[0]):
        last_x, last_layer, last_u, last_v = -2, SKIP, 0.0, 0.0
        for x in range(canvas.depth.shape[1]):
            layer, sums = canvas.layer[y, x], canvas.paint[y, x]
            if layer == SKIP or sums[7] > 0.995 or (folding and canvas.nearest[y, x] != number):
                continue
            if folding and sums[7] > 0 and canvas.miss[y, x] >= 0:
                continue
            ray = (np.float64(canvas.rays[y, x, 0]), np.float64(canvas.rays[y, x, 1]), 1.0)
            depth = 1e5 if layer == BEYOND else min(np.float64(canvas.depth[y, x]), 1e5)
            point = transform(source_from_view[max(layer, 0)], scale(ray, depth))
            weight, seen, above = 1.0 - sums[7], 0.0, 0.0
            if folding:
                u, v, above = fold(source, point, folding == 2 and layer != BEYOND)
            else:
                u, v = _locate(source, point)
                if not (0 < u < 1 and 0 < v < 1):
                    miss = 1 - point[2] / math.sqrt(dot(point, point) + 1e-9)
                    if miss < canvas.miss[y, x]:
                        canvas.miss[y, x], canvas.nearest[y, x] = miss, number
                    continue
                seen = _seen(source, layer, u, v, point[2])
                weight *= max(ramp(0.0, _FEATHER, min(u, 1 - u, v, 1 - v)), 1e-4) * max(seen, _HIDDEN)
                if canvas.miss[y, x] < 0:  # the bottom rows often show the car itself
                    weight *= ramp(0.92, 0.78, v)

            width = canvas.pixel * source.intrinsics[0] * depth * math.sqrt(dot(ray, ray) / (dot(point, point) + 1e-9))
            if x == last_x + 1 and layer == last_layer:  # a surface seen from a new side can be squeezed
                width = min(max(abs(u - last_u), abs(v - last_v) * aspect, width), 8 * width)
            last_x, last_layer, last_u, last_v = x, layer, u, v
            plate = source.sky if layer == BEYOND else source.photo if layer > 0 else source.background
            red, green, blue, sky = sample(plate, u, v, width)
            if above > 0:  # what reaches the top of the picture ends not far above it
                sky = max(sample(plate, u, 0.0, width)[3], sky, 255 * ramp(_ROOF, _ROOF + 0.01, above))
            for channel, value in enumerate(
                (min(gain * red, 255.0), min(gain * green, 255.0), min(gain * blue, 255.0))
            ):
                sums[channel] += weight * value
            sums[3] += weight * sky
            sums[4] += weight * seen
            sums[7] += weight
            unmoved = along(scale(ray, depth), eye, -1.0)  # the point's direction from the photo's viewpoint
            if layer == 0 and unmoved[2] > 0.2 * depth:
                sums[5] += weight * (ray[0] - unmoved[0] / unmoved[2]) / canvas.pixel
                sums[6] += weight * (ray[1] - unmoved[1] / unmoved[2]) / canvas.pixel


@inlined
def _seen(source: Source, layer: int, u: float, v: float, depth: float) -> float:
    """Whether the photo shows this layer at (u, v), and nothing nearer."""
    if layer == BEYOND:
        return sample(source.background, u, v, 0.01)[3] / 255
    texel = _texel(source, u, v)
    return ramp(1.6, 1.25, depth / source.depth[texel]) if source.instances[texel] == layer else 0.0


@lean_kernel
def meet_depth_map(
    canvas: Canvas, source: Source, source_from_view: pose.Pose, found: Float[np.ndarray, "h w"]
) -> None:
    """Step each background ray until it passes behind a photo's depth map, and keep the nearest such depth."""
    eye = position(source_from_view)
    for y in range(found.shape[0]):
        for x in range(found.shape[1]):
            if canvas.layer[y, x] != 0:
                continue
            ray = rotate(source_from_view, (np.float64(canvas.rays[y, x, 0]), np.float64(canvas.rays[y, x, 1]), 1.0))
            near, far, in_front = 0.0, 0.7, False
            for _ in range(_MARCH):
                near, far = far, far * 1.1
                gap = _gap(source, along(eye, ray, far))
                if gap <= 0 and in_front:
                    for _ in range(7):
                        middle = (near + far) / 2
                        near, far = (middle, far) if _gap(source, along(eye, ray, middle)) > 0 else (near, middle)
                    if _gap(source, along(eye, ray, far)) > -0.2:  # else the ray only passes behind something
                        found[y, x] = min(found[y, x], far)
                        break
                in_front = 0 < gap <= 1


@inlined
def _gap(source: Source, point: Vector) -> float:
    """How far in front of the depth map a point is, as a share of the depth; 2 outside the picture."""
    u, v = _locate(source, point)
    if not (0 < u < 1 and 0 < v < 1):
        return 2.0
    return 1 - point[2] / source.depth[_texel(source, u, v)]


@kernel
def resolve(canvas: Canvas) -> None:
    """Turn the sums into means."""
    for sums in canvas.paint.reshape(-1, 8):
        for channel in range(7):
            sums[channel] /= max(sums[7], 1e-20)
        sums[3] = clamp(sums[3] / 255)
