"""A video model for drafts that are already rendered, as when they are scored."""

from collections.abc import Iterator, Sequence

import numpy as np

from roadcast.formats.files import PathLike, validating
from roadcast.formats.images import Picture
from roadcast.geometry.camera import Camera
from roadcast.pipeline.video_models import open_model
from roadcast.pipeline.video_models.base import Drafted, Options, Plan
from roadcast.scene.scene import Scene


class Finisher:
    def __init__(self, model: PathLike, steps: int | None = None, device: str = "auto") -> None:
        with validating(""):
            self.model = open_model(model, Options(steps=steps, device=device))
        self.description, self._loaded = self.model.description, False

    def finish(self, drafts: Sequence[Drafted], cameras: Sequence[Camera], scene: Scene) -> Iterator[Sequence[Picture]]:
        times = np.array([drafted.frame.moment.time for drafted in drafts])
        fps = (len(times) - 1) / np.ptp(times) if len(times) > 1 else self.model.fps
        plan = Plan(scene, tuple(cameras), times, float(fps), [])
        self.model.check(plan)
        if not self._loaded:
            self.model.load()
            self._loaded = True
        return self.model.finish(drafts, plan)
