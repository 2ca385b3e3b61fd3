"""The HD map and the 3D boxes as line drawings: DriveDreamer-2's two conditions."""

import cv2
import numpy as np
import shapely
from jaxtyping import Float, UInt8

from roadcast.geometry import boxes, pose
from roadcast.geometry.camera import Camera
from roadcast.render.moment import Moment
from roadcast.render.world import World
from roadcast.scene.classes import PALETTE
from roadcast.scene.roadmap import outlines_of, segments_of

BOUNDARY, CROSSING, DIVIDER = (255, 0, 0), (0, 255, 0), (0, 0, 255)
RANGE = 70.0
_SUBPIXEL_BITS = 4

Picture = UInt8[np.ndarray, "height width 3"]


class Wireframes:
    def __init__(self, world: World) -> None:
        road_map = world.scene.map
        layers = {
            BOUNDARY: outlines_of(world.road) if road_map.drivable else [],
            CROSSING: [ring for area in road_map.crossings for ring in outlines_of(world.local(area.polygon()))],
            DIVIDER: [
                world.local(shapely.LineString(line.points)) for line in road_map.lines if line.kind == "divider"
            ],
        }
        self.layers = {
            colour: np.pad(segments_of(lines, 4), ((0, 0), (0, 0), (0, 1))) for colour, lines in layers.items() if lines
        }

    def draw_map(self, picture: Picture, moment: Moment, camera: Camera, world_from_camera: pose.Pose) -> Picture:
        camera_from_flat = pose.invert(moment.flat_from_world @ world_from_camera)
        for colour, segments in self.layers.items():
            nearby = pose.apply(camera_from_flat, segments)
            _draw(picture, camera, nearby[np.linalg.norm(nearby[:, 0], axis=1) < RANGE], colour, 1 / 224)
        return picture

    def draw_boxes(self, picture: Picture, moment: Moment, camera: Camera, world_from_camera: pose.Pose) -> Picture:
        """Far to near in their classes' colours, with a cross on the front face."""
        bodies = moment.stage.tree.bodies[: len(moment.agents)]
        camera_from_box = pose.invert(moment.flat_from_world @ world_from_camera) @ moment.flat_from_box
        corners = boxes.corners(camera_from_box, bodies["size"])
        distances = np.linalg.norm(camera_from_box[:, :3, 3], axis=1)
        for body in np.argsort(-distances):
            if distances[body] < RANGE and corners[body, :, 2].max() > 0:
                edges = corners[body][np.vstack([boxes.EDGES, (4, 7), (5, 6)])]
                _draw(picture, camera, edges, PALETTE[bodies["label"][body]].tolist(), 1 / 448)
        return picture


def _draw(picture: Picture, camera: Camera, segments: Float[np.ndarray, "n 2 3"], colour: object, width: float) -> None:
    lines = (boxes.project_segments(camera, segments)[0] * 2**_SUBPIXEL_BITS).round().astype(np.int32)
    cv2.polylines(picture, list(lines), False, colour, max(1, round(width * camera.width)), cv2.LINE_AA, _SUBPIXEL_BITS)
