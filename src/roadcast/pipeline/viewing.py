"""Pictures to look at: a scene's plan, and a run's stored labels drawn over its frames."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

import cv2
import numpy as np

from roadcast.formats.images import Picture
from roadcast.formats.run import Run
from roadcast.geometry import boxes, pose
from roadcast.pipeline.plan import SAME_MOMENT
from roadcast.pipeline.recordings import load_shot
from roadcast.render.birdseye import PlanView
from roadcast.render.world import World
from roadcast.scene.classes import CLASSES, OTHERS, PALETTE
from roadcast.scene.scene import Scene

_TINT = 0.6
_NEAREST, _FARTHEST = 3.0, 120.0  # metres at the ends of the depth's colour scale
_GLIMPSE = 0.2  # of an agent: if less shows, its edges would only cross what hides it
_BITS = 4
Row = dict[str, Any]


def plan_of(scene: Scene, side: int, framed: Scene | None = None) -> PlanView:
    photos = [] if scene.map.drivable else [photo for photo in scene.photos if abs(photo.time) <= SAME_MOMENT]
    return PlanView(World(scene, []), side, [load_shot(scene, photo) for photo in photos], framed)


def overlaid(run: Run, camera: str, labels: Collection[str]) -> Iterator[Picture]:
    """A camera's frames. Only the agents that it sees get boxes."""
    pictures = run.frames(camera)
    lens = next(view for view in run.rig if view.name == camera)
    solids = {(row["frame"], row["track"]): row for row in run.labels("boxes3d")} if "boxes3d" in labels else {}
    seen: dict[int, list[Row]] = defaultdict(list)
    for row in run.labels("boxes2d"):
        if row["camera"] == camera:
            seen[row["frame"]].append(row)
    for frame, (picture, poses) in enumerate(zip(pictures, run.labels("poses"), strict=True)):
        for colours, known in _tints(run, camera, frame, labels):
            cv2.copyTo(cv2.addWeighted(picture, 1 - _TINT, colours, _TINT, 0), known.astype(np.uint8), picture)
        camera_from_world = pose.invert(np.array(poses["world_from_camera"][camera]))
        for row in seen[frame]:
            colour, (left, top, right, bottom) = PALETTE[CLASSES.index(row["category"])].tolist(), row["box"]
            if "boxes2d" in labels:
                cv2.rectangle(picture, (left, top), (right - 1, bottom - 1), colour)
            if "boxes3d" in labels and row["visible"] >= _GLIMPSE:
                run.require((frame, row["track"]) in solids, "labels/boxes3d.json", "lacks a box that boxes2d.json has")
                solid = solids[frame, row["track"]]
                camera_from_box = camera_from_world @ pose.from_quaternion(solid["rotation"], solid["centre"])
                edges = boxes.corners(camera_from_box, np.array(solid["size"]))[boxes.EDGES]
                lines = (boxes.project_segments(lens, edges)[0] * 2**_BITS).round().astype(np.int32)
                cv2.polylines(picture, list(lines), False, colour, 1, cv2.LINE_AA, _BITS)
        yield picture


def _tints(run: Run, camera: str, frame: int, labels: Collection[str]) -> Iterator[tuple[Picture, np.ndarray]]:
    """Each dense label's colours, and where it has a value."""
    if "depth" in labels:
        depth = run.depth(camera, frame)
        nearness = np.log(_FARTHEST / depth.clip(_NEAREST, _FARTHEST)) / np.log(_FARTHEST / _NEAREST)
        yield _spectrum(255 * nearness), depth > 0
    if "semantics" in labels:
        classes = run.semantics(camera, frame)
        yield PALETTE.take(classes, axis=0), classes != OTHERS  # which a photo's pixels are
    if "instances" in labels:
        numbers = run.instances(camera, frame)
        yield _spectrum(numbers.astype(int) * 89 % 216 + 20), numbers > 0  # successive numbers get distant colours


def _spectrum(levels: np.ndarray) -> Picture:
    """From blue at 0 to red at 255."""
    return cv2.cvtColor(cv2.applyColorMap(levels.astype(np.uint8), cv2.COLORMAP_TURBO), cv2.COLOR_BGR2RGB)
