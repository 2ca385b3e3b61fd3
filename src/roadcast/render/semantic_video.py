"""The semantic maps that GenieDrive's video model reads: an Occ3D grid seen from a camera, in the authors' colours."""

import numpy as np
from jaxtyping import UInt8

from roadcast.geometry import grid, pose
from roadcast.render.renderer import Controls
from roadcast.scene.classes import FREE, MANMADE, OTHERS

# By Occ3D class, as RGB. The authors list each triple reversed, and OpenCV's writer turns it round.
COLOURS = np.array(
    [
        (161, 155, 222),
        (203, 192, 255),
        (0, 255, 255),
        (245, 150, 0),
        (255, 255, 0),
        (0, 127, 255),
        (0, 0, 255),
        (150, 240, 255),
        (0, 60, 135),
        (240, 32, 160),
        (255, 0, 255),
        (137, 137, 139),
        (75, 0, 75),
        (80, 240, 150),
        (250, 230, 230),
        (0, 175, 0),
        (127, 255, 0),
        (50, 120, 255),
    ],
    dtype=np.uint8,
)


def semantic_map(view: Controls, world_from_ego: pose.Pose) -> UInt8[np.ndarray, "height width 3"]:
    """What lies beside or above the grid is empty, like the sky. A photo's guessed walls are manmade."""
    index_from_camera = grid.INDEX_FROM_EGO @ pose.invert(world_from_ego) @ view.world_from_camera
    depth = view.depth[..., None]
    cells = pose.apply(index_from_camera, np.concatenate([view.camera.rays() * depth, depth], axis=-1))
    inside = (cells[..., :2] >= 0).all(axis=-1) & (cells <= grid.SHAPE).all(axis=-1)
    classes = np.where(view.guessed & (view.semantics == OTHERS), MANMADE, view.semantics)
    return COLOURS[np.where(inside, classes, FREE)]
