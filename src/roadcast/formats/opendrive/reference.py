"""A road's reference line, from which everything else is measured: `s` along it and `t` to its left."""

from typing import TypeAlias
from xml.etree.ElementTree import Element

import numpy as np
from jaxtyping import Complex, Float
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike

from roadcast.errors import InputError
from roadcast.formats.opendrive.document import in_order, number
from roadcast.geometry.trajectory import distances_along

Points: TypeAlias = Complex[np.ndarray, "n"]
Values: TypeAlias = Float[np.ndarray, "n"]
_STEP = 0.25
_DOT = 1e-6  # roads of no length exist, and carry links
_SHARPEST = 100.0  # curvature, per metre


class Reference:
    def __init__(self, road: Element) -> None:
        pieces: list[tuple[Values, Points, Values]] = []
        for start, geometry in in_order(road.iterfind("planView/geometry"), "s"):
            if (length := number(geometry, "length")) < 0:
                raise InputError("a <geometry> has a negative length")
            if pieces and abs(start - pieces[-1][0][-1]) > 1:
                raise InputError(f"a <geometry> starts at s = {start:g}, but the last ends at {pieces[-1][0][-1]:g}")
            along, points, headings = (
                _shape(geometry, length) if length > _DOT else _clothoid(np.array([0, _DOT]), 0, 0)
            )
            origin, heading = complex(number(geometry, "x"), number(geometry, "y")), number(geometry, "hdg")
            pieces.append((start + along, origin + points * np.exp(1j * heading), heading + headings))
        if not pieces:
            raise InputError("its <planView> has no <geometry>")
        stations, self._points, headings = map(np.concatenate, zip(*pieces, strict=True))
        self._stations, self._headings = np.maximum.accumulate(stations), np.unwrap(headings)
        self.start, self.end = float(self._stations[0]), float(self._stations[-1])

    def heading(self, s: ArrayLike) -> Values:
        return np.interp(np.asarray(s, float), self._stations, self._headings)

    def point(self, s: ArrayLike, t: ArrayLike) -> Points:
        """Beyond its ends the line runs straight on."""
        inside = np.clip(s, self.start, self.end)
        offset = np.subtract(s, inside) + 1j * np.asarray(t)
        return np.interp(inside, self._stations, self._points) + offset * np.exp(1j * self.heading(inside))


def _shape(geometry: Element, length: float) -> tuple[Values, Points, Values]:
    """Distances, points and headings of one piece, in the frame of its start."""
    along = np.linspace(0, length, int(length / _STEP) + 5)
    for shape in geometry:
        match shape.tag:
            case "line":
                return _clothoid(along[[0, -1]], 0, 0)
            case "arc":
                return _clothoid(along, *[number(shape, "curvature", limit=_SHARPEST)] * 2)
            case "spiral":
                return _clothoid(along, *(number(shape, name, limit=_SHARPEST) for name in ("curvStart", "curvEnd")))
            case "poly3":
                curve = Polynomial([0, 1]) + 1j * Polynomial([number(shape, name) for name in "abcd"])
                reach = np.interp(length, distances_along(curve(along)), along)  # its length is along the curve, not u
                return _cubic(curve, along * reach / length, length)
            case "paramPoly3":
                curve = Polynomial([complex(number(shape, f"{name}U"), number(shape, f"{name}V")) for name in "abcd"])
                return _cubic(curve, along if shape.get("pRange") == "arcLength" else along / length, length)
    raise InputError("a <geometry> is none of line, arc, spiral, poly3 and paramPoly3")


def _clothoid(along: Values, first: float, last: float) -> tuple[Values, Points, Values]:
    def heading(s: Values) -> Values:
        return s * (first + (last - first) * s / (2 * along[-1]))

    ends, middles = np.exp(1j * heading(along)), np.exp(1j * heading((along[:-1] + along[1:]) / 2))
    steps = np.diff(along) * (ends[:-1] + 4 * middles + ends[1:]) / 6  # Simpson's rule
    return along, np.concatenate([[0], steps.cumsum()]), heading(along)


def _cubic(curve: Polynomial, parameters: Values, length: float) -> tuple[Values, Points, Values]:
    points = curve(parameters)
    along = distances_along(points)
    if along[-1] == 0 or abs(along[-1] - length) > 1 + length / 4:
        raise InputError(f"a cubic <geometry> is {along[-1]:.4g} m long but states {length:.4g} m; check its pRange")
    nudge = parameters[-1] * 1e-6  # the derivative may vanish at an end
    tangents = curve.deriv()(np.clip(parameters, nudge, parameters[-1] - nudge))
    return along * length / along[-1], points, np.angle(tangents)
