"""What the full-size models share in `generate`: their sampler's options, a plan for memory, and loading by it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from roadcast.checkpoints.folder import read_info
from roadcast.geometry.camera import Record
from roadcast.models.noise import Sampling
from roadcast.pipeline.video_models.base import Options, VideoModel
from roadcast.sampling.hardware import pick_device
from roadcast.sampling.layers import compile_if_it_pays
from roadcast.sampling.memory import Part, plan_memory


class FullSize(VideoModel):
    """A subclass's `check` calls `make_room`."""

    takes: tuple[str, ...] = ("steps", "guidance", "fast", "memory")
    record: ClassVar[type[Record]]
    """Of its folder's config."""
    denoiser: ClassVar[str]
    """The part that `--fast` may compile."""

    def __init__(self, name: str, folder: Path, options: Options) -> None:
        super().__init__(name, folder, options)
        self.info = read_info(folder, self.record)
        self.sampling: Sampling = self.info.sampling.adjusted(options.fast, options.steps, options.guidance)
        self.parts: Mapping[str, Part] = {}

    def make_room(self, parts: Mapping[str, Part], rounds: int) -> None:
        """Refuses a job that does not fit. A model that serves further runs stays as the first one placed it."""
        if not self.parts:
            self.placement = plan_memory(parts, pick_device(self.options.device), self.options.memory)
            self.parts = parts
        self.passes = 2 * rounds * self.sampling.steps
        self.description |= {
            "licence": self.info.licence,
            "steps": self.sampling.steps,
            "rounds": rounds,
            "device": str(self.placement.device),
            "sampling": self.sampling.model_dump(),
            "memory": self.placement.describe(),
        }

    def read_networks(self) -> dict[str, Any]:
        return {name: self.placement.load(self.folder, name, part.build) for name, part in self.parts.items()}

    def load(self) -> None:
        self.networks = self.read_networks()
        if self.options.fast:
            compile_if_it_pays(self.networks[self.denoiser], self.placement.device, self.passes)
