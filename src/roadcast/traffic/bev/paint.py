"""The lines between lanes and along their outer edges."""

from collections.abc import Callable, Sequence

import numpy as np
import shapely
from scipy import ndimage

from roadcast.scene.roadmap import Line, points_of
from roadcast.traffic.bev.curves import Points, faired, line_of, runs
from roadcast.traffic.bev.ridges import Neighbours, Ribbon

_SHORTEST = 6.0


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
                if len(shoulder) > 20 and shapely.contains_xy(paintable, shoulder.real, shoulder.imag).mean() > 0.85:
                    add(edge[stretch], kind="edge", pattern="solid")
    return lines
