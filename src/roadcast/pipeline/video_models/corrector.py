"""The small model, and others of its kind. Their painter finishes simulated scenes, and their corrector the rest."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from roadcast.checkpoints.painter_folder import load_painter
from roadcast.formats.images import Picture
from roadcast.geometry import rig
from roadcast.jit import in_parallel
from roadcast.models.conditions import make_strip
from roadcast.models.painter import Painter
from roadcast.pipeline.video_models.base import SMALL_STEPS, Drafted, Plan, VideoModel
from roadcast.render.sheet import make_sheet
from roadcast.sampling.hardware import pick_device, prefers_bfloat16
from roadcast.sampling.painting import made_ready, paint

if TYPE_CHECKING:
    from roadcast.models.corrector import DraftCorrector


class Model(VideoModel):
    takes = ("steps",)
    most_steps = SMALL_STEPS

    def load(self) -> None:
        """The corrector is read when a frame first needs it."""
        self.steps = self.options.steps or 1
        self.device = pick_device(self.options.device)
        self.painter = load_painter(self.folder)
        self.description |= {
            "licence": (self.painter or self._corrector)[1],
            "steps": self.steps,
            "device": str(self.device),
            "precision": "bfloat16" if prefers_bfloat16(self.device) else "float32",
        }

    @functools.cached_property
    def _corrector(self) -> tuple["DraftCorrector", str | None]:
        from roadcast.checkpoints.corrector_folder import load_model

        network, info = load_model(self.folder)
        return network.to(self.device), info.licence

    def finish(self, drafts: Iterable[Drafted], plan: Plan) -> Iterator[Sequence[Picture]]:
        pending = iter(drafts)
        first = next(pending)
        if self.painter and all(view.shaded.all() for view in first.frame.views):
            self.description["licence"] = self.painter[1]
            painter = made_ready(self.painter[0], self.device)
            yield from (_painted(painter, drafted) for drafted in itertools.chain([first], pending))
        else:
            yield from self._corrected(itertools.chain([first], pending), plan)

    def live(self, plan: Plan) -> Callable[[Drafted], Sequence[Picture]]:
        if self.painter:
            return functools.partial(_painted, made_ready(self.painter[0], self.device))
        reference: list[Drafted] = []

        def correct_one(drafted: Drafted) -> Sequence[Picture]:
            reference[:] = reference or [drafted]
            return list(self._corrected([*reference, drafted], plan))[-1]

        return correct_one

    def _corrected(self, drafts: Iterable[Drafted], plan: Plan) -> Iterator[Sequence[Picture]]:
        from roadcast.sampling.sampler import correct

        network, self.description["licence"] = self._corrector
        scene, (width, height) = plan.scene, plan.cameras[0].size
        strips = (
            make_strip(frame.views, given, frame.moment.time, frame.moment.world_from_ego) for frame, given in drafts
        )
        for pictures in correct(
            network, strips, rig.is_ring(plan.cameras), self.steps, scene.seed, bool(scene.map.drivable)
        ):
            yield list(pictures[:, :height, :width])


def _painted(painter: Painter, drafted: Drafted) -> list[Picture]:
    sheets = in_parallel(functools.partial(make_sheet, drafted.frame.moment), drafted.frame.views)
    return [paint(painter, sheet) for sheet in sheets]
