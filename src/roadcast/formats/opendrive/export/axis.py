"""A reference line of lines and arcs, fitted to a polyline."""

from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import ArrayLike

from roadcast.formats.opendrive.reference import Points, Values
from roadcast.geometry.curves import to_xy
from roadcast.scene.roadmap import Point

_STRAY = 0.04  # metres by which an arc may cut a corner
_SHORTEST = 1e-4
_CHORD = 0.02  # radians


class Piece(NamedTuple):
    start: complex
    heading: float
    length: float
    curvature: float


def as_points(polyline: list[Point]) -> Points:
    return np.array(polyline) @ [1, 1j]


class Axis:
    """Each corner is rounded by an arc, so the heading is continuous and lanes beside it have no gaps."""

    def __init__(self, polyline: list[Point]) -> None:
        corners = shapely.get_coordinates(shapely.LineString(polyline).simplify(0.005, preserve_topology=False)) @ [
            1,
            1j,
        ]
        steps = np.diff(corners)
        lengths, headings = np.abs(steps), np.unwrap(np.angle(steps))
        turns = np.diff(headings)
        cuts = np.minimum(np.minimum(lengths[:-1], lengths[1:]) / 2, _STRAY / np.tan(np.abs(turns) / 4 + 1e-12))
        cuts, pieces = np.r_[0, cuts, 0], []
        for index, (heading, length) in enumerate(zip(headings, lengths, strict=True)):
            direction, before, after = np.exp(1j * heading), cuts[index], cuts[index + 1]
            pieces.append(Piece(corners[index] + before * direction, heading, length - before - after, 0.0))
            if after:
                turn = turns[index]
                arc = 2 * after * np.cos(turn / 2) / np.sinc(turn / 2 / np.pi)
                pieces.append(Piece(corners[index + 1] - after * direction, heading, arc, turn / arc))
        self.pieces = [piece for piece in pieces if piece.length > _SHORTEST]
        self._origins, self._headings, lengths, self._curvatures = map(np.array, zip(*self.pieces, strict=True))
        self._starts, self.length = lengths.cumsum() - lengths, float(lengths.sum())
        counts = (np.abs(lengths * self._curvatures) / _CHORD).astype(int) + 1
        samples = np.interp(np.arange(counts.sum() + 1), np.r_[0, counts.cumsum()], np.r_[self._starts, self.length])
        self.line = shapely.linestrings(to_xy(self.point(samples, 0)))

    def _within(self, s: ArrayLike) -> tuple[np.ndarray, Values]:
        piece = np.searchsorted(self._starts[1:], np.asarray(s), "right")
        return piece, s - self._starts[piece]

    def heading(self, s: ArrayLike) -> Values:
        piece, along = self._within(s)
        return self._headings[piece] + self._curvatures[piece] * along

    def point(self, s: ArrayLike, t: ArrayLike) -> Points:
        piece, along = self._within(s)
        half = self._curvatures[piece] * along / 2
        chord = along * np.sinc(half / np.pi) * np.exp(1j * (self._headings[piece] + half))
        return self._origins[piece] + chord + 1j * np.asarray(t) * np.exp(1j * (self._headings[piece] + 2 * half))

    def locate(self, points: Points) -> tuple[Values, Values]:
        """Their `s` and `t`. Beyond its ends the line runs straight on."""
        near = self.length * shapely.line_locate_point(self.line, shapely.points(to_xy(points)), normalized=True)
        offsets = (points - self.point(near, 0)) * np.exp(-1j * self.heading(near))
        return near + offsets.real, offsets.imag
