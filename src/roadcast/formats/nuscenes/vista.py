"""Vista's annotation files: lists of front-camera clips of nuScenes, each with the ego's path."""

from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from roadcast.formats.files import read_json
from roadcast.geometry.trajectory import Trajectory
from roadcast.scene.items import Items

FPS = 12.0
_POINT_INTERVAL = 0.5


class Annotation(BaseModel):
    frames: Annotated[Items[str], Field(min_length=2)]
    """Paths from the nuScenes root."""
    traj: Annotated[list[FiniteFloat], Field(min_length=10, max_length=10)]
    """Five points, x right and y forward."""

    def trajectory(self) -> Trajectory:
        points = np.reshape(self.traj, (-1, 2))
        right, forward = (points - points[0]).T
        return Trajectory.from_path(np.column_stack([np.arange(len(points)) * _POINT_INTERVAL, forward, -right]))


def read_annotations(path: Path) -> list[Annotation]:
    return read_json(path, Items[Annotation], 512)
