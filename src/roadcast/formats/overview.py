"""The frames of a run's `video.mp4`."""

from collections.abc import Sequence

import cv2
import numpy as np

from roadcast.formats.images import Picture
from roadcast.render.birdseye import BirdsEye, caption
from roadcast.render.renderer import Renderer

_OVERVIEW_WIDTH = 2048
_BIRDS_EYE_SHAPE = 0.75  # its width over its height


class Overview:
    """The views in rows beside a bird's-eye view, at a size that every player takes."""

    def __init__(self, renderer: Renderer) -> None:
        self.names = [camera.name for camera in renderer.cameras]
        self.columns = len(self.names) if len(self.names) < 4 else -(-len(self.names) // 2)
        self.rows = -(-len(self.names) // self.columns)
        width, height = np.multiply(renderer.cameras[0].size, (self.columns, self.rows))
        scene = renderer.world.scene
        beside = _BIRDS_EYE_SHAPE * height if scene.agents or scene.map.drivable else 0
        shrink = min(1, _OVERVIEW_WIDTH / (width + beside))
        width, height, beside = (max(2, int(side * shrink) // 2 * 2) if side else 0 for side in (width, height, beside))
        self.size, self.shrunk = (width, height), shrink < 1
        self.birds_eye = BirdsEye(renderer.world, (beside, height)) if beside else None

    def draw(self, time: float, pictures: Sequence[Picture]) -> Picture:
        height, width = pictures[0].shape[:2]
        sheet = np.zeros((self.rows * height, self.columns * width, 3), np.uint8)
        for index, (name, picture) in enumerate(zip(self.names, pictures, strict=True)):
            top, left = index // self.columns * height, index % self.columns * width
            sheet[top : top + height, left : left + width] = picture
            if len(self.names) > 1:
                caption(sheet[top : top + height, left : left + width], name)
        if self.shrunk:
            sheet = cv2.resize(sheet, self.size, interpolation=cv2.INTER_AREA)
        sheet = sheet[: self.size[1], : self.size[0]]
        return np.hstack([sheet, self.birds_eye.draw(time)]) if self.birds_eye else sheet
