"""A raster laid on the world, turned and perhaps mirrored so that traffic on it always keeps right."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
import shapely
from jaxtyping import Float, Int
from scipy import ndimage

from roadcast.geometry.curves import Points, from_xy, to_xy

SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Canvas:
    """Its own coordinates are metres from the first pixel's centre: x along the rows, y down the columns."""

    origin: complex
    direction: complex
    """Of its x axis, in the world."""
    mirrored: bool
    shape: tuple[int, int]
    pixel: float = 1.0

    @classmethod
    def around(cls, points: Points, margin: float, direction: complex, mirrored: bool) -> Self:
        """The smallest with this margin whose sides are multiples of 16 m."""
        frame = cls(complex(points[0]), direction, mirrored, (0, 0))
        placed = to_xy(frame.place(points))
        low, high = placed.min(axis=0), placed.max(axis=0)
        sides = 16 * np.ceil((high - low + 2 * margin + 0.013) / 16)
        corner = from_xy((low + high - sides) / 2 + [0.0137, 0.0291])  # round coordinates would tie between pixels
        return cls(complex(frame.lift(corner)), direction, mirrored, (int(sides[1]), int(sides[0])))

    def refined(self, factor: int) -> Self:
        """The same ground in smaller pixels, as `cv2.resize` lays them."""
        pixel = self.pixel / factor
        origin = complex(self.lift(np.array((pixel - self.pixel) / 2 * (1 + 1j))))
        return replace(self, origin=origin, shape=(self.shape[0] * factor, self.shape[1] * factor), pixel=pixel)

    def turn(self, directions: Points) -> Points:
        turned = directions / self.direction
        return turned.conj() if self.mirrored else turned

    def place(self, points: Points) -> Points:
        """From the world onto the canvas."""
        return self.turn(points - self.origin)

    def lift(self, points: Points) -> Points:
        """From the canvas into the world."""
        return self.origin + self.direction * (points.conj() if self.mirrored else points)

    def lift_shape(self, geometry: shapely.Geometry) -> shapely.Geometry:
        return shapely.transform(geometry, lambda pairs: to_xy(self.lift(from_xy(pairs))))

    def centres(self) -> Points:
        return self.pixel * (np.arange(self.shape[1]) + 1j * np.arange(self.shape[0])[:, None])

    def fixed_point(self, points: Points) -> Int[np.ndarray, "n 2"]:
        """World points as OpenCV's drawing calls take them."""
        return to_xy(self.place(points) / self.pixel * 2**SUBPIXEL_BITS).round().clip(-(2**30), 2**30).astype(np.int32)

    def stroke(self, picture: np.ndarray, lines: list[Points], colour: object, metres: float) -> None:
        pixels = [self.fixed_point(line) for line in lines]
        cv2.polylines(picture, pixels, False, colour, max(1, round(metres / self.pixel)), cv2.LINE_8, SUBPIXEL_BITS)

    def nearest(self, points: Points, directions: Points) -> tuple[Int[np.ndarray, "rows columns"], Points]:
        """For each pixel, about the nearest of these world poses, and the pixel's place ahead and to the left of it.

        Poses off the canvas are ignored. With none on it, the indices are -1 and the places are far ahead.
        """
        placed = self.place(points)
        cells = to_xy(placed / self.pixel).round().astype(int)[:, ::-1]
        inside = np.flatnonzero(((cells >= 0) & (cells < self.shape)).all(axis=1))[::-1]  # earlier poses win
        owner = np.full(self.shape, -1)
        if not len(inside):
            return owner, np.full(self.shape, 1e3 + 0j)
        owner[tuple(cells[inside].T)] = inside
        index = owner[tuple(ndimage.distance_transform_edt(owner < 0, return_distances=False, return_indices=True))]
        return index, (self.centres() - placed[index]) * self.turn(directions).conj()[index]


def sample(field: Float[np.ndarray, "rows columns"], points: Points) -> Float[np.ndarray, "*n"]:
    """A field of one-metre pixels, between their centres."""
    return ndimage.map_coordinates(field, [points.imag, points.real], order=1, mode="nearest")


def signed_distance(mask: np.ndarray, pixel: float) -> Float[np.ndarray, "rows columns"]:
    """Metres to the mask's outline, positive inside."""
    inside, outside = (cv2.distanceTransform(part.astype(np.uint8), cv2.DIST_L2, 5) for part in (mask, ~mask))
    return np.where(mask, inside - 0.5, 0.5 - outside).clip(-1e3, 1e3) * pixel


def shrunk(picture: np.ndarray, factor: int) -> np.ndarray:
    return cv2.resize(picture, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
