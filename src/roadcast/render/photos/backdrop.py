"""A depth estimate with no learned part: open ground around the cameras, enclosed by upright walls.

A skyline that stands low is far away, so each column of a picture gets the distance at which something of a usual
height would reach its skyline. The ground that the ego drives on is open too.
"""

import numpy as np
import shapely
from jaxtyping import Float
from scipy import ndimage

from roadcast.geometry import pose
from roadcast.render.bodies import Bodies, make_bodies, place
from roadcast.render.photos.shot import Shot
from roadcast.scene.classes import OTHERS
from roadcast.scene.roadmap import outlines_of, segments_of

SKYLINE_HEIGHT = 17.0
"""Above the camera. With HALF_STREET, it was chosen for the best PSNR on the training clips."""
HALF_STREET = 12.0
CLEARANCE = 6.0
FARTHEST = 110.0
_STEP = np.radians(2)


def open_ground(shot: Shot, flat_from_ego: pose.Pose, surround: str) -> shapely.Geometry:
    """The ground that one picture shows to be open.

    `surround` says how the picture stands in for what it does not show, as `reproject.fold` does it: "turn" mirrors
    it all the way round, "street" mirrors it front to back, and "none" leaves that to other pictures.
    """
    x, y, z = np.moveaxis(shot.directions, -1, 0)
    top = np.where(shot.sky.any(axis=0), len(z) - 1 - shot.sky[::-1].argmax(axis=0), 0)
    columns = np.arange(z.shape[1])
    slope = z[top, columns] / np.hypot(x, y)[top, columns]
    slope = np.where(shot.sky.any(axis=0), slope, np.maximum(1.6 * slope, 0.45))  # it is somewhere above the picture
    horizon = np.abs(z).argmin(axis=0)
    bearings = (np.arctan2(y, x)[horizon, columns] - shot.camera.yaw + np.pi) % (2 * np.pi) - np.pi
    order = np.argsort(bearings)
    right, left = bearings[order[[0, -1]]]

    sampled = np.linspace(right, left, max(3, int((left - right) / _STEP)))
    nearness = np.interp(sampled, bearings[order], ndimage.median_filter(slope[order], 15)) / SKYLINE_HEIGHT
    nearness = np.minimum(nearness, np.abs(np.sin(sampled + shot.camera.yaw)) / HALF_STREET + 0.01)
    distances = 1 / ndimage.gaussian_filter1d(np.maximum(nearness, 1 / FARTHEST), 4, mode="nearest")

    if surround == "turn":
        around = np.arange(-np.pi, np.pi, _STEP)
        folded = left - np.abs((around - right) % (2 * (left - right)) - (left - right))
        sampled, distances = around, np.interp(folded, sampled, distances)
    elif surround == "street":
        sampled, distances = np.r_[sampled, np.pi - sampled[::-1]], np.r_[distances, distances[::-1]]
    else:  # reach a little behind, so that neighbouring pictures' shares overlap
        sampled, distances = (
            np.r_[right - 0.1, sampled, left + 0.1, np.pi],
            np.r_[distances[0], distances, distances[-1], 3],
        )
    angles = sampled + shot.camera.yaw
    outline = (distances * np.array([np.cos(angles), np.sin(angles), 0 * angles])).T + shot.camera.translation
    return shapely.Polygon(pose.apply(flat_from_ego, outline)[:, :2]).buffer(0)


def walls(ground: shapely.Geometry, top: float = 1000) -> Bodies:
    """Thin bodies along the outline of the open ground."""
    pieces: Float[np.ndarray, "n 2 2"] = segments_of(outlines_of(ground.buffer(1).buffer(-1).simplify(0.15)), 40)
    steps = pieces[:, 1] - pieces[:, 0]
    states = np.zeros((len(pieces), 6))
    states[:, :2], states[:, 2] = pieces.mean(axis=1), np.arctan2(steps[:, 1], steps[:, 0])
    sizes = np.column_stack([np.linalg.norm(steps, axis=1) + 0.02, np.tile([0.02, 2 * top], (len(steps), 1))])
    bodies = make_bodies(["wall"] * len(pieces), sizes, OTHERS)
    bodies["from_photo"] = True
    return place(bodies, pose.from_state(states))
