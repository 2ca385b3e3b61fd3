"""The paper's HD-map picture: boundaries in red, crossings in green and dividers in blue. Drawing and reading it."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import UInt8
from scipy import ndimage

from roadcast.geometry.curves import from_xy, unit
from roadcast.traffic.bev.canvas import Canvas, shrunk, signed_distance
from roadcast.traffic.bev.conditions import USUAL_LANE
from roadcast.traffic.bev.fields import Fields, Survey, rings_of
from roadcast.traffic.bev.paths import PosePath, poses_of, vehicles_of

PIXELS_A_METRE = 5
LINE_WIDTH = 0.5
_GAP = 1.0  # breaks in a line of up to twice this many metres are closed
Picture = UInt8[np.ndarray, "rows columns 3"]


def map_picture(canvas: Canvas, survey: Survey) -> Picture:
    dividers = [from_xy(line.points) for line in survey.map.lines if line.kind != "stop"]
    layers = np.zeros((3, *canvas.shape), np.uint8)
    for layer, lines in zip(layers, (rings_of(survey.road), rings_of(survey.crossings), dividers), strict=True):
        canvas.stroke(layer, list(lines), 255, LINE_WIDTH)
    return np.ascontiguousarray(layers.transpose(1, 2, 0))


def fields_of_picture(picture: Picture, canvas: Canvas, paths: Sequence[PosePath]) -> Fields:
    """`picture` covers `canvas` at PIXELS_A_METRE.

    Lines alone say neither which side of a boundary is road nor which way a lane runs. The road is what vehicles
    mostly lie in, and a lane follows the nearest vehicle if that drives in it, or else keeps right.
    """
    boundary, outline, divider = (picture > 127).transpose(2, 0, 1)
    pixel, fine = 1 / PIXELS_A_METRE, canvas.refined(PIXELS_A_METRE)
    points, directions = poses_of(vehicles_of(paths))
    regions, radii = _enclosed(boundary)
    placed = fine.place(points) / pixel
    visits = ndimage.map_coordinates(regions, [placed.imag, placed.real], order=0)
    counts = np.bincount(visits, minlength=len(radii))
    road = ((counts == counts.max()) | ((counts > 0.1 * counts.max()) & (radii < 20)))[regions]
    patches, radii = _enclosed(outline)
    crossings = (radii < 4)[patches] & road

    kerb = signed_distance(road, pixel)
    room = np.minimum(kerb, LINE_WIDTH / 2 - signed_distance(divider, pixel)).clip(0)
    wave = np.sin(np.pi * room / USUAL_LANE) ** 2 * (room < USUAL_LANE)
    down, right = np.gradient(room)
    doubled = shrunk(np.dstack([right**2 - down**2, 2 * right * down]).astype(np.float32), PIXELS_A_METRE)
    doubled = ndimage.gaussian_filter(from_xy(doubled), 1.5)
    axis = 1j * unit(np.sqrt(doubled))

    kerb, wave, crossing = (shrunk(field, PIXELS_A_METRE) for field in (kerb, wave, signed_distance(crossings, pixel)))
    index, from_path = canvas.nearest(points, directions)
    heading = (canvas.turn(directions)[index] * axis.conj()).real
    down, right = np.gradient(ndimage.gaussian_filter(kerb, 1))
    inwards_is_left = ((right + 1j * down) * axis.conj()).imag
    vote = np.where((np.abs(from_path) < USUAL_LANE / 2) & (np.abs(heading) > 0.8), heading, inwards_is_left)
    return Fields(kerb, wave, axis * np.sign(vote) * (kerb > 0), crossing)


def _enclosed(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The regions that lines part, with the lines' pixels shared out, and the radius of the largest circle in each."""
    room = -signed_distance(lines, 1 / PIXELS_A_METRE)
    regions, count = ndimage.label(room > _GAP)
    radii = np.zeros(count + 1)
    np.maximum.at(radii, regions, room)
    nearest = ndimage.distance_transform_edt(regions == 0, return_distances=False, return_indices=True)
    return regions[tuple(nearest)], radii
