"""What the painter reads of a simulated view: the draft, what each pixel shows, and noise that sticks to surfaces.

The noise is a function of the place in the world. Texture that is made from it therefore moves with its surface, is
the same in every camera, and is still there when the ego comes back. Agents have none.
"""

import math

import numpy as np
from jaxtyping import Float, UInt8

from roadcast.geometry import pose
from roadcast.jit import lean_kernel
from roadcast.render.moment import Moment
from roadcast.render.renderer import Controls
from roadcast.render.vectors import Rays, clamp, dot, pixel_ray, scale, solid_noise, transform
from roadcast.scene.classes import CLASSES, ROAD

Sheet = UInt8[np.ndarray, "height width 16"]
NOISE, NEARNESS, CLEARNESS, KINDS = 3, 7, 8, 9
"""Channels after the colour. Noise has four, from fine to coarse. A pixel is of one of seven kinds, or is sky."""
CHANNELS = 16
_FREQUENCIES = 1 / np.array([0.08, 0.25, 0.8, 2.6])  # of grains so many metres wide
_SKY = 150.0  # the haze in front of it, as a distance
_KINDS = (
    ("car", "truck", "bus", "trailer", "construction_vehicle"),
    ("others", "barrier", "bicycle", "motorcycle", "pedestrian", "traffic_cone"),
    ("driveable_surface",),
    ("other_flat", "sidewalk"),
    ("terrain",),
    ("manmade",),
    ("vegetation",),
)
THINGS, ROADWAY, BUILT = slice(KINDS, KINDS + 2), slice(KINDS + 2, KINDS + 3), slice(KINDS + 5, KINDS + 6)
_FLAGS = np.array([[255 * (name in kind) for kind in _KINDS] for name in CLASSES], np.uint8)


def make_sheet(moment: Moment, view: Controls) -> Sheet:
    sheet, camera = np.empty((*view.depth.shape, CHANNELS), np.uint8), view.camera
    flat_from_camera, haze = moment.flat_from_world @ view.world_from_camera, moment.stage.light.haze
    _fill(
        sheet, view.draft, view.depth, view.semantics, camera.rays(), 1 / camera.intrinsics[0], flat_from_camera, haze
    )
    return sheet


@lean_kernel
def _fill(
    sheet: Sheet,
    draft: UInt8[np.ndarray, "height width 3"],
    depth: Float[np.ndarray, "height width"],
    semantics: UInt8[np.ndarray, "height width"],
    rays: Rays,
    pixel: float,
    flat_from_camera: pose.Pose,
    haze: float,
) -> None:
    rows, columns = depth.shape
    for y in range(rows):
        for x in range(columns):
            for channel in range(3):
                sheet[y, x, channel] = draft[y, x, channel]
            for kind in range(CHANNELS - KINDS):
                sheet[y, x, KINDS + kind] = _FLAGS[semantics[y, x], kind]
            z = np.float64(depth[y, x]) if depth[y, x] > 0 else 1e4
            sheet[y, x, NEARNESS] = 255.5 * clamp(1 - math.log(max(z, 2.0) / 2) / 5)
            sheet[y, x, CLEARNESS] = 255.5 * math.exp(-haze * min(z, _SKY))
            # The lesser step to a neighbour is the surface's own slope, even at its edge.
            across = min(abs(depth[y, x - 1] - z), abs(depth[y, x + 1 - columns] - z))
            down = min(abs(depth[y - 1, x] - z), abs(depth[y + 1 - rows, x] - z))
            ray = pixel_ray(rays, y, x)
            footprint = math.sqrt((pixel * z) ** 2 + (0.6 * max(across, down)) ** 2 * dot(ray, ray))
            place = transform(flat_from_camera, scale(ray, z))
            for octave in range(len(_FREQUENCIES)):
                strength = clamp(1.6 - 2 * footprint * _FREQUENCIES[octave]) if semantics[y, x] >= ROAD else 0.0
                value = strength * solid_noise(place, _FREQUENCIES[octave]) if strength > 0 else 0.0
                sheet[y, x, NOISE + octave] = 255.5 * clamp(0.5 + 0.8 * value)
