"""Polylines whose points are complex numbers, x + iy. Dividing by a direction turns into its frame."""

import numpy as np
import scipy
import shapely
from jaxtyping import Bool, Complex, Float
from numpy.typing import ArrayLike

from roadcast.geometry.trajectory import distances_along

Points = Complex[np.ndarray, "*n"]


def from_xy(pairs: ArrayLike) -> Points:
    rows = np.asarray(pairs, dtype=float)
    return rows[..., 0] + 1j * rows[..., 1]


def to_xy(points: Points | complex) -> Float[np.ndarray, "*n 2"]:
    return np.stack([np.real(points), np.imag(points)], axis=-1)


def line_of(points: Points) -> shapely.LineString:
    return shapely.LineString(to_xy(points))


def within(area: shapely.Geometry, points: Points) -> Bool[np.ndarray, "*n"]:
    return shapely.contains_xy(area, points.real, points.imag)


def unit(vectors: Points) -> Points:
    return vectors / np.maximum(np.abs(vectors), 1e-9)


def even_stations(length: float, step: float) -> Float[np.ndarray, "n"]:
    """At least two. Round lengths stay clear of the ties that would let rounding errors change the count."""
    return np.linspace(0, length, int(length / step + 0.013) + 2)


def resampled(points: Points, step: float) -> Points:
    along = distances_along(points)
    return np.interp(even_stations(along[-1], step), along, points)


def tangents(points: Points) -> Points:
    return unit(np.gradient(points))


def runs(flags: np.ndarray) -> list[slice]:
    """The stretches that are true."""
    return [slice(*ends) for ends in np.flatnonzero(np.diff(np.r_[0, flags, 0])).reshape(-1, 2)]


def faired(points: Points, reach: float, corner: float = np.inf) -> Points:
    """Points a metre apart, rid of wobbles shorter than about `reach` metres.

    A Whittaker smoother on the change of curvature, so that arcs keep their radius. It stiffens less where the curve
    would otherwise stray by more than `corner` metres.
    """
    count, stencil = len(points), np.array([-1, 3, -3, 1])
    if count < 5:
        return points
    stiffness = np.full(count - 3, (reach / (2 * np.pi)) ** 6)
    for _ in range(1 if np.isinf(corner) else 12):
        bands = np.zeros((4, count))
        bands[0] = 1
        for first, second in zip(*np.triu_indices(4), strict=True):
            bands[second - first, first : first + count - 3] += stencil[first] * stencil[second] * stiffness
        fair = points[0] + from_xy(scipy.linalg.solveh_banded(bands, to_xy(points - points[0]), lower=True))
        strays = np.convolve(
            np.abs(((points - fair) / unit(np.gradient(fair) + 1e-9)).imag) > corner, np.ones(4), "valid"
        )
        if not strays.any():
            break
        stiffness[strays > 0] /= 6
    return fair


def bridge(start: complex, leaving: complex, end: complex, arriving: complex) -> Points:
    """The cubic from one pose to another that is nearest to an arc, in points a metre apart."""
    handle = abs(end - start) / (3 * np.cos(np.angle(arriving / leaving) / 4) ** 2)
    t = np.linspace(0, 1, 24)
    second, third = start + handle * leaving, end - handle * arriving
    return resampled((1 - t) ** 3 * start + 3 * t * (1 - t) * ((1 - t) * second + t * third) + t**3 * end, 1.0)
