"""Scores of generated roads against the tracks that they were drawn for, and against the true map."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
import shapely

from roadcast.formats.images import Picture
from roadcast.geometry.curves import from_xy, line_of, to_xy
from roadcast.pipeline.roads import Painter
from roadcast.progress import track
from roadcast.scene.classes import VEHICLES
from roadcast.scene.roadmap import RoadMap, union
from roadcast.scene.scene import Scene
from roadcast.traffic.bev.canvas import Canvas
from roadcast.traffic.bev.conditions import colour_of
from roadcast.traffic.bev.fields import Survey, covered
from roadcast.traffic.bev.paths import PosePath, paths_of, poses_of, vehicles_of
from roadcast.traffic.bev.sketch import Sketch

WINDOW = 40.0
"""Areas and lanes are measured this near the ego's path."""
LANE_WIDTHS = (2.7, 4.5)
AREA_FACTOR = 1.5
_TILE = 400


class Score(NamedTuple):
    positions: int
    on_road: int
    """Of the vehicles' positions: every state of every track."""
    driven: int
    in_lane: int
    """Of the metres that vehicles drive: those within a lane that runs their way."""
    widths: list[float]
    """Of each lane in the window."""
    area_ratio: float
    overlap: float
    """Intersection over union with the true road."""


def score_road(scene: Scene, road_map: RoadMap) -> Score:
    road, truth, paths = union(road_map.drivable), union(scene.map.drivable), paths_of(scene.tracks)
    positions = np.vstack(
        [np.array(item.states)[:, 1:3] for item in scene.tracks if item.category in VEHICLES] or [np.empty((0, 2))]
    )
    window = line_of(paths[0].swept().points).simplify(0.1).buffer(WINDOW)
    ours, real = road & window, truth & window
    points, directions = poses_of([path for path in vehicles_of(paths) if path.moving])
    in_lane = 0
    if road_map.lanes and len(points):
        survey = Survey(road_map)
        distance, near = survey.tree.query(to_xy(points), 16)
        near %= len(survey.points)
        along = (survey.directions[near] / directions[:, None]).real > np.cos(np.pi / 4)
        in_lane = int((along & (distance < np.hypot(survey.widths[near] / 2, 0.5))).any(axis=1).sum())
    return Score(
        len(positions),
        int(shapely.contains_xy(road, positions).sum()),
        len(points),
        in_lane,
        [lane.width for lane in road_map.lanes if window.intersects(shapely.LineString(lane.centre))],
        ours.area / real.area if real.area else np.nan,
        (ours & real).area / (ours | real).area if real.area else np.nan,
    )


def summarise(scores: Sequence[Score]) -> dict[str, float | None]:
    """Shares are pooled over all maps. A figure is None where there is nothing to measure."""
    widths = np.concatenate([score.widths for score in scores])
    ratios, overlaps = np.reshape([score[-2:] for score in scores if not np.isnan(score.area_ratio)], (-1, 2)).T
    shares = np.array([score.on_road / score.positions for score in scores if score.positions])
    positions, on_road, driven, in_lane = np.sum([score[:4] for score in scores], axis=0)
    figures = {
        "on_road": on_road / positions if positions else None,
        "on_road_worst_map": shares.min() if len(shares) else None,
        "in_lane": in_lane / driven if driven else None,
    }
    figures |= _spread("lane_width", widths, *LANE_WIDTHS) | _spread("area_ratio", ratios, 1 / AREA_FACTOR, AREA_FACTOR)
    figures["overlap"] = overlaps.mean() if len(overlaps) else None
    return {"maps": len(scores), "lanes": len(widths)} | {
        name: None if value is None else round(float(value), 4) for name, value in figures.items()
    }


def _spread(name: str, values: np.ndarray, low: float, high: float) -> dict[str, float | None]:
    figures: list[float | None] = (
        [float(np.mean((values >= low) & (values <= high))), *np.quantile(values, [0, 0.5, 1])]
        if len(values)
        else [None] * 4
    )
    return {f"{name}_{key}": figure for key, figure in zip(("within", "least", "median", "most"), figures, strict=True)}


def score_painter(
    painter: Painter, scenes: Sequence[Scene], seeds: int, rows: int
) -> tuple[list[list[Score]], list[Picture]]:
    """Each scene's scores, one for each seed. The first `rows` scenes also get a row of maps, the true one first."""
    scores, sheet = [], []
    for number, scene in enumerate(track(scenes, "Drawing roads")):
        sketches = (Sketch(scene.tracks, scene.map.keep, 1000 * number + seed) for seed in range(seeds))
        maps = [sketch.vectorise(painter(sketch)) for sketch in sketches]
        scores.append([score_road(scene, road_map) for road_map in maps])
        if number < rows:
            sheet.append(np.hstack([draw_map(road_map, paths_of(scene.tracks)) for road_map in (scene.map, *maps[:7])]))
    return scores, sheet


def draw_map(road_map: RoadMap, paths: Sequence[PosePath]) -> Picture:
    """From above, around the ego's path. Lanes are green if they run to the right of the picture, and else red."""
    ego = paths[0]
    frame = Canvas.around(ego.points, WINDOW + 10, ego.directions[0], True)  # mirrored, since pictures' rows run down
    side = max(frame.shape)
    origin = complex(frame.lift(np.array((frame.shape[1] - side + 1j * (frame.shape[0] - side)) / 2)))
    canvas = replace(frame, origin=origin, shape=(2 * _TILE, 2 * _TILE), pixel=side / (2 * _TILE))
    picture = np.full((*canvas.shape, 3), (28, 40, 28), np.uint8)
    for areas, grey in ((road_map.walkways, 55), (road_map.drivable, 95), (road_map.crossings, 200)):
        picture[covered(canvas, union(areas))] = grey
    for lane in road_map.lanes:
        centre = from_xy(lane.centre)
        rightwards = canvas.turn(centre[-1] - centre[0]).real > 0
        canvas.stroke(picture, [centre], (70, 190, 110) if rightwards else (220, 90, 90), 0)
    canvas.stroke(picture, [from_xy(line.points) for line in road_map.lines], (255, 255, 255), 0)
    for path in reversed(paths):
        canvas.stroke(picture, [path.swept().points], colour_of(path), 0.7)
    picture[-2:] = picture[:, -2:] = 0
    return cv2.resize(picture, (_TILE, _TILE), interpolation=cv2.INTER_AREA)
