"""The semantic maps that GenieDrive's video model reads: an Occ3D grid seen from a camera, in the authors' colours."""

import numpy as np
from jaxtyping import UInt8

from roadcast.geometry import grid, pose
from roadcast.render.renderer import Controls, Frame, Renderer
from roadcast.scene.classes import FREE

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
    """What lies beside or above the grid is empty, like the sky."""
    index_from_camera = grid.INDEX_FROM_EGO @ pose.invert(world_from_ego) @ view.world_from_camera
    cells = pose.apply(index_from_camera, view.camera.directions() * view.depth[..., None])
    inside = (cells[..., :2] >= 0).all(axis=-1) & (cells <= grid.SHAPE).all(axis=-1)
    return COLOURS[np.where(inside, view.semantics, FREE)]


class SemanticVideo:
    """Makes `rate` maps a second from frames that come in order, and holds each until the next.

    The surfaces guessed for photos have no classes, so frames made from photos need a `renderer` that has none.
    """

    def __init__(self, rate: float, renderer: Renderer | None = None) -> None:
        self.rate, self.renderer = rate, renderer
        self._index: int | None = None

    def maps(self, frame: Frame) -> list[UInt8[np.ndarray, "height width 3"]]:
        if (index := int(frame.moment.time * self.rate + 1e-6)) != self._index:
            if self.renderer:
                poses = {view.camera.name: view.world_from_camera for view in frame.views}
                frame = self.renderer.render(frame.moment.time, poses)
            self._index, self._maps = index, [semantic_map(view, frame.moment.world_from_ego) for view in frame.views]
        return self._maps
