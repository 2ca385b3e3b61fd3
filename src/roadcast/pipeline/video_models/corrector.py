"""The small model, and others of its kind, which correct the draft."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from roadcast.checkpoints.corrector_folder import load_model
from roadcast.errors import InputError
from roadcast.formats.images import Picture
from roadcast.geometry import rig
from roadcast.models.conditions import make_strip
from roadcast.pipeline.video_models.base import Drafted, Plan, VideoModel
from roadcast.sampling.hardware import pick_device, prefers_bfloat16
from roadcast.sampling.sampler import correct

MAX_STEPS = 4


class Model(VideoModel):
    takes = ("steps",)

    def load(self) -> None:
        self.steps = self.options.steps or 1
        if self.steps > MAX_STEPS:
            raise InputError(f"the model {self.name} takes 1 to {MAX_STEPS} steps, not {self.steps}")
        device = pick_device(self.options.device)
        network, info = load_model(self.folder)
        self.network = network.to(device)
        precision = "bfloat16" if prefers_bfloat16(device) else "float32"
        self.description |= {
            "licence": info.licence,
            "steps": self.steps,
            "device": str(device),
            "precision": precision,
        }

    def finish(self, drafts: Iterable[Drafted], plan: Plan) -> Iterator[Sequence[Picture]]:
        scene, (width, height) = plan.scene, plan.cameras[0].size
        strips = (
            make_strip(frame.views, given, frame.moment.time, frame.moment.world_from_ego) for frame, given in drafts
        )
        for pictures in correct(
            self.network, strips, rig.is_ring(plan.cameras), self.steps, scene.seed, bool(scene.map.drivable)
        ):
            yield list(pictures[:, :height, :width])

    def live(self, plan: Plan) -> Callable[[Drafted], Sequence[Picture]]:
        reference: list[Drafted] = []

        def finish_one(drafted: Drafted) -> Sequence[Picture]:
            reference[:] = reference or [drafted]
            return list(self.finish([*reference, drafted], plan))[-1]

        return finish_one
