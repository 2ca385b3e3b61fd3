"""The first two stages of training the draft corrector: its encoder alone, then its decoder alone.

They take many more pictures than the rest does, and without the U-Net a picture costs a small part of a whole step.
"""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from roadcast.formats.files import staged_file
from roadcast.models.decoder import Decoded, Decoder
from roadcast.models.filters import Images
from roadcast.models.patches import PatchEncoder, flow_of
from roadcast.sampling.hardware import prefers_bfloat16
from roadcast.training.batches import MAPPED, Pictures, draw_pictures, pictures_of, stacked
from roadcast.training.examples import Example
from roadcast.training.library import Library
from roadcast.training.losses import LossWeights, flow_loss, look_losses
from roadcast.training.trainer import Validation
from roadcast.training.validation import against_draft

_WEIGHTS = "weights.safetensors"


def load_part(part: nn.Module, folder: Path) -> None:
    """From the folder in which it was trained."""
    part.load_state_dict(load_file(folder / "model" / _WEIGHTS))


def _pictures_for(model: nn.Module, example: Example) -> Pictures:
    return pictures_of(*stacked([example], next(model.parameters()).device))


class _PartRecipe:
    def __init__(self, library: Library, batch: int) -> None:
        """`batch` is the last stage's, in clips. A step here takes a few single pictures for each."""
        self.library, self.batch = library, batch

    def export(self, model: nn.Module, folder: Path) -> None:
        with staged_file(folder / _WEIGHTS) as staging:
            staging.write_bytes(save({name: tensor.cpu() for name, tensor in model.state_dict().items()}))


class EncoderRecipe(_PartRecipe):
    """The encoder learns to amend the depth estimate."""

    def build(self) -> PatchEncoder:
        return PatchEncoder()

    def pace(self, parameter: str) -> float:
        return 1.0

    def losses(self, model: nn.Module, rng: np.random.Generator, device: torch.device) -> dict[str, Tensor]:
        pictures = draw_pictures(self.library, {"footage": 1, "generated": 1}, 4 * self.batch, False, rng, device)
        return {"flow": flow_loss(flow_of(model(pictures.draft, pictures.cues).slide, pictures.cues), pictures)}

    @torch.inference_mode()
    def validate(self, model: PatchEncoder) -> Validation:
        losses = []
        for example in self.library.validation():
            pictures = _pictures_for(model, example)
            slide = model(pictures.draft, pictures.cues).slide
            losses.append(float(flow_loss(flow_of(slide, pictures.cues), pictures)))
        loss = float(np.mean(losses))
        picture = (128 + 128 * slide[-1].permute(1, 2, 0)).clamp(0, 255).byte().cpu().numpy()
        return Validation(-loss, {"flow_loss": loss}, picture)


class DecoderRecipe(_PartRecipe):
    """The decoder learns to retouch, behind the finished encoder in the folder `encoder`."""

    def __init__(self, library: Library, batch: int, encoder: Path, weights: LossWeights) -> None:
        super().__init__(library, batch)
        self.encoder, self.weights = encoder, weights

    def build(self) -> Decoder:
        self.patches = PatchEncoder().requires_grad_(False)
        load_part(self.patches, self.encoder)
        return Decoder()

    def pace(self, parameter: str) -> float:
        return 2.5

    def _decode(self, model: nn.Module, pictures: Pictures, mapped: bool) -> Decoded:
        device = pictures.draft.device
        with torch.autocast(device.type, torch.bfloat16, enabled=prefers_bfloat16(device)):
            patches = self.patches.to(device)(pictures.draft, pictures.cues)
            return model(pictures.draft, pictures.reference, pictures.cues, patches, pictures.seconds, mapped)

    def losses(self, model: nn.Module, rng: np.random.Generator, device: torch.device) -> dict[str, Tensor]:
        mapped = rng.random() < MAPPED
        pictures = draw_pictures(self.library, {"footage": 3, "generated": 1}, 2 * self.batch, mapped, rng, device)
        return look_losses(self._decode(model, pictures, mapped), pictures, self.weights)

    @torch.no_grad()
    def validate(self, model: Decoder) -> Validation:
        def correct(example: Example) -> Images:
            return self._decode(model, _pictures_for(model, example), mapped=False).picture

        return against_draft(self.library, correct)
