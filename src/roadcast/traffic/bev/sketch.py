"""The two ends of road diffusion: tracks onto a canvas, and fields on that canvas into a `RoadMap`."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy import ndimage

from roadcast.errors import InputError
from roadcast.geometry.curves import line_of
from roadcast.scene.roadmap import Lane, RoadMap, Side, areas_of, points_of
from roadcast.scene.tracks import Track
from roadcast.traffic.bev.canvas import Canvas
from roadcast.traffic.bev.conditions import conditions_of
from roadcast.traffic.bev.fields import Fields
from roadcast.traffic.bev.graph import connect, mended, run_on, split_at
from roadcast.traffic.bev.guides import TOWN_SPEED, guides_of, side_roads
from roadcast.traffic.bev.kerbs import trace_road
from roadcast.traffic.bev.paint import paint_lines, trace_crossings
from roadcast.traffic.bev.paths import paths_of, poses_of, vehicles_of
from roadcast.traffic.bev.ridges import trace_lanes

MARGIN = 36.0
MAX_SIDE, MAX_AREA = 5000, 1_500_000
"""Of the canvas, in metres and square metres."""
_PAVEMENT = 3.0


class Sketch:
    """Tracks on a canvas that lies along the ego, so that neither their place nor their bearing matters."""

    def __init__(self, tracks: Sequence[Track], keep: Side, seed: int) -> None:
        if keep not in ("left", "right"):
            raise InputError(f"traffic keeps left or right, not {keep!r}")
        if not 0 <= seed < 2**63:
            raise InputError("the seed must be from 0 to 2**63 - 1")
        self.keep, self.seed, self.paths = keep, seed, paths_of(tracks)
        self.vehicles = vehicles_of(self.paths)
        self.canvas = Canvas.around(poses_of(self.vehicles)[0], MARGIN, self.paths[0].directions[0], keep == "left")
        rows, columns = self.canvas.shape
        if max(rows, columns) > MAX_SIDE or rows * columns > MAX_AREA:
            raise InputError(
                f"the vehicles need a map of {columns} by {rows} m; road diffusion's limits are {MAX_SIDE} m a side "
                f"and {MAX_AREA / 1e6} square kilometres"
            )
        guides = guides_of(self.paths, rows + columns)
        guides += side_roads(self.paths, guides, rows + columns, self.canvas.mirrored, seed)
        self.conditions = conditions_of(self.canvas, self.paths, guides)

    def vectorise(self, fields: Fields) -> RoadMap:
        """The tracks choose among patches of road and among ways through junctions; they never add to the road."""
        canvas, domain, lift = self.canvas, self.conditions.domain, self.canvas.lift_shape
        road, exits = trace_road(fields.kerb, domain, self.conditions.guide, canvas.place(poses_of(self.vehicles)[0]))
        lanes = mended(trace_lanes(fields, domain, road), road)
        inner = ndimage.binary_erosion(domain, iterations=8)  # a network mistakes the canvas's edge for a junction
        crossings = trace_crossings(fields._replace(crossings=np.where(inner, fields.crossings, -1.5)), lanes, road)
        lanes = [run_on(lane, exits) for lane in lanes]
        paintable = road.buffer(-0.15) - shapely.union_all(crossings).buffer(1)
        drives = [canvas.place(path.points) for path in self.vehicles if path.moving]
        pieces, successors = split_at(lanes, connect(lanes, road, drives))
        town = self.paths[0].speed < TOWN_SPEED or any(path.category == "pedestrian" for path in self.paths)
        return RoadMap(
            drivable=areas_of(lift(road)),
            walkways=areas_of(lift(road.buffer(_PAVEMENT, quad_segs=4).simplify(0.02) - road)) if town else [],
            crossings=[area for band in crossings for area in areas_of(lift(band))],
            lines=paint_lines(lanes, paintable, self.keep == "right", lift),
            lanes=[
                Lane(
                    id=f"lane-{number}",
                    centre=points_of(lift(line_of(piece.points).simplify(0.02))),
                    width=round(piece.width, 2),
                    successors=[f"lane-{other}" for other in successors[number]],
                )
                for number, piece in enumerate(pieces)
            ],
            keep=self.keep,
            setting="town" if town else "country",
        )
