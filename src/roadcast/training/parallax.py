"""The first stage of training the draft corrector: its encoder alone learns to amend the depth estimate.

That takes many more pictures than the rest does, and a picture costs the encoder a small part of a whole step.
"""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor, nn

from roadcast.formats.files import staged_file
from roadcast.models.corrector import to_images, to_unit
from roadcast.models.patches import PatchEncoder, flow_of
from roadcast.training.batches import cropped, recoloured, stacked
from roadcast.training.examples import FUTURE, Example
from roadcast.training.library import Library
from roadcast.training.losses import flow_loss
from roadcast.training.trainer import Validation

WEIGHTS = "encoder.safetensors"
MORE_PICTURES = 4
"""Its batch, against that of the second stage."""


class ParallaxRecipe:
    def __init__(self, library: Library, batch: int) -> None:
        self.library, self.batch = library, batch

    def build(self) -> PatchEncoder:
        return PatchEncoder()

    def pace(self, parameter: str) -> float:
        return 1.0

    def export(self, model: PatchEncoder, folder: Path) -> None:
        with staged_file(folder / WEIGHTS) as staging:
            staging.write_bytes(save({name: tensor.cpu() for name, tensor in model.state_dict().items()}))

    def losses(self, model: nn.Module, rng: np.random.Generator, device: torch.device) -> dict[str, Tensor]:
        names = self.library.draw(("footage", "generated"), self.batch, rng)
        frames = [self.library.load(*name, frame=int(rng.integers(FUTURE)) + 1) for name in names]
        return {"flow": _flow_loss(model, [recoloured(cropped(frame, rng), rng) for frame in frames], device)[0]}

    @torch.inference_mode()
    def validate(self, model: PatchEncoder) -> Validation:
        device = next(model.parameters()).device
        examples = (self.library.load("validation", index) for index in range(self.library.counts["validation"]))
        losses, slides = zip(*(_flow_loss(model, [example], device) for example in examples), strict=True)
        loss = float(torch.stack(losses).mean())
        picture = (128 + 128 * slides[0][-1].permute(1, 2, 0)).clamp(0, 255).byte().cpu().numpy()
        return Validation(-loss, {"flow_loss": loss}, picture)


def _flow_loss(model: nn.Module, batch: list[Example], device: torch.device) -> tuple[Tensor, Tensor]:
    conditions, _, guide = stacked(batch, device)
    cues = to_images(conditions.cues).float()
    slide = model(to_images(to_unit(conditions.draft)), cues).slide
    return flow_loss(flow_of(slide, cues), to_images(guide).float(), cues), slide
