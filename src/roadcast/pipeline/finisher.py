"""The step from drafts to finished pictures: a model, or nothing."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from roadcast.formats.files import PathLike
from roadcast.formats.images import Picture
from roadcast.geometry import rig
from roadcast.geometry.camera import Camera
from roadcast.render.renderer import Frame
from roadcast.scene.scene import Scene

DRAFT = "draft"


class Drafted(NamedTuple):
    frame: Frame
    given: Sequence[Picture | None]
    """For each view, the real picture if there is one."""


class Finisher:
    """Imports torch only if there is a model to run."""

    def __init__(self, model: PathLike, steps: int = 1, device: str = "auto") -> None:
        self.steps, self.network = steps, None
        self.description: dict[str, Any] = {"name": DRAFT, "licence": None}
        if model != DRAFT:
            from roadcast.checkpoints.folder import load_model
            from roadcast.sampling.hardware import pick_device, prefers_bfloat16

            where = pick_device(device)
            network, info = load_model(model)
            self.network = network.to(where)
            precision = "bfloat16" if prefers_bfloat16(where) else "float32"
            self.description = {
                "name": str(model),
                "licence": info.licence,
                "steps": steps,
                "device": str(where),
                "precision": precision,
            }

    def finish(self, drafts: Iterable[Drafted], cameras: Sequence[Camera], scene: Scene) -> Iterator[Sequence[Picture]]:
        if self.network is None:
            for frame, given in drafts:
                yield [view.draft if real is None else real for view, real in zip(frame.views, given, strict=True)]
            return
        from roadcast.models.conditions import make_strip
        from roadcast.sampling.sampler import correct

        strips = (
            make_strip(frame.views, given, frame.moment.time, frame.moment.world_from_ego) for frame, given in drafts
        )
        for pictures in correct(
            self.network, strips, rig.is_ring(cameras), self.steps, scene.seed, bool(scene.map.drivable)
        ):
            yield list(pictures[:, : cameras[0].height, : cameras[0].width])
