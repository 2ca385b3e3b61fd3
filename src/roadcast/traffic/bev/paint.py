"""Crossings, and the lines between lanes and along their outer edges."""

from collections.abc import Callable, Sequence

import numpy as np
import shapely
from scipy import ndimage

from roadcast.geometry.curves import Points, faired, line_of, runs, unit, within
from roadcast.scene.roadmap import Line, points_of
from roadcast.traffic.bev.canvas import sample
from roadcast.traffic.bev.fields import Fields
from roadcast.traffic.bev.paths import PosePath
from roadcast.traffic.bev.ridges import Neighbours, Ribbon

_SHORTEST = 6.0
_CROSSING_WIDTH = 3.2
_ACROSS = np.arange(0, 26, 0.5)


def trace_crossings(fields: Fields, lanes: Sequence[Ribbon], road: shapely.Geometry) -> list[shapely.Geometry]:
    """Bands from kerb to kerb, square to a lane, wherever the field is high along most of such a band."""
    candidates = []
    for lane in lanes:
        course = PosePath(lane.points, lane.directions).continued(
            *(np.arange(1, 7) * lane.directions[end] * way for end, way in ((0, -1), (-1, 1)))
        )
        near = sample(fields.crossings, course.points) > -0.5
        for point, direction in zip(course.points[near], course.directions[near], strict=True):
            rays = point + 1j * direction * np.outer([1, -1], _ACROSS)
            paved = np.logical_and.accumulate(within(road, rays), axis=1)
            ends_at_kerbs = paved.any() and not paved[:, -1].any()
            if ends_at_kerbs and (height := sample(fields.crossings, rays[paved]).mean()) > -0.3:
                # Of the bands within one patch, the narrowest lies clear of the junction's corners.
                candidates.append((0.04 * paved.sum() - height, rays[[0, 1], paved.sum(axis=1)]))
    bands: dict[tuple[complex, complex], shapely.Geometry] = {}
    for _, ends in sorted(candidates, key=lambda candidate: candidate[0]):
        band = line_of(ends).buffer(_CROSSING_WIDTH / 2, cap_style="flat") & road
        middle, axis = ends.mean(), complex(unit(ends[1] - ends[0]))
        repeats = any(abs(middle - place) < 9 and abs((axis / way).real) > 0.8 for place, way in bands)
        if not repeats and not shapely.intersects(band, list(bands.values())).any():
            bands[middle, axis] = band
    return list(bands.values())


def paint_lines(
    lanes: Sequence[Ribbon],
    paintable: shapely.Geometry,
    yellow_centre: bool,
    lift: Callable[[shapely.Geometry], shapely.Geometry],
) -> list[Line]:
    if not lanes:
        return []
    neighbours, lines = Neighbours([lane.points for lane in lanes]), []
    centre_line = {"pattern": "double", "colour": "yellow"} if yellow_centre else {"pattern": "solid"}

    def add(points: Points, **style: str) -> None:
        if len(points) > _SHORTEST:
            for piece in shapely.get_parts(line_of(faired(points, 50, corner=0.3)).simplify(0.02) & paintable):
                if piece.length > _SHORTEST:
                    lines.append(Line.model_validate({"points": points_of(lift(piece)), **style}))

    for number, lane in enumerate(lanes):
        for side in (1, -1):
            other, gap, opposed = neighbours.beside(number, side)
            outwards = 1j * side * lane.directions
            for neighbour in np.unique(other[other > number]):  # the earlier of two lanes draws their divider
                for stretch in runs(other == neighbour):
                    style = centre_line if opposed[stretch].mean() > 0.5 else {}
                    add((lane.points + outwards * gap / 2)[stretch], **style)
            edge = lane.points + outwards * lane.width / 2
            alone = ~ndimage.binary_dilation(other >= 0, iterations=2)
            for stretch in runs(alone):
                shoulder = (edge + 0.3 * outwards)[stretch]
                if len(shoulder) > 20 and within(paintable, shoulder).mean() > 0.85:
                    add(edge[stretch], kind="edge", pattern="solid")
    return lines
