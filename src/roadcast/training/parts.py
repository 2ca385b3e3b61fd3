"""The first two stages of training the draft corrector: its surveyor, then its patch encoder and decoder.

They take many more pictures than the rest does, and without the U-Net a picture costs a small part of a whole step.
"""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from roadcast.formats.files import staged_file
from roadcast.models.corrector import CorrectorConfig
from roadcast.models.decoder import Decoded, Decoder
from roadcast.models.filters import Images
from roadcast.models.patches import PatchEncoder, Slide, flow_of
from roadcast.models.surveyor import Surveyor, SurveyorConfig
from roadcast.sampling.hardware import prefers_bfloat16
from roadcast.training.batches import MAPPED, Pictures, Singles, draw_singles, pictures_of, stacked
from roadcast.training.examples import Example
from roadcast.training.library import Library
from roadcast.training.losses import LossWeights, look_losses, motion_losses
from roadcast.training.trainer import Recipe, Validation
from roadcast.training.validation import against_draft

_SURVEYED = {"footage": 2.5, "diorama": 1, "generated": 0.3}
_WEIGHTS = "weights.safetensors"


def load_part(part: nn.Module, folder: Path) -> None:
    """From the folder in which it was trained."""
    part.load_state_dict(load_file(folder / "model" / _WEIGHTS))


def _pictures_for(model: nn.Module, example: Example) -> Pictures:
    return pictures_of(*stacked([example], next(model.parameters()).device))


class _PartRecipe(Recipe):
    def __init__(self, library: Library, batch: int, network: CorrectorConfig) -> None:
        """`batch` is the last stage's, in clips. A step here takes a few single pictures for each."""
        self.library, self.batch, self.config = library, batch, network.surveyor or SurveyorConfig()

    def export(self, model: nn.Module, folder: Path) -> None:
        with staged_file(folder / _WEIGHTS) as staging:
            staging.write_bytes(save({name: tensor.cpu() for name, tensor in model.state_dict().items()}))


class SurveyorRecipe(_PartRecipe):
    """The surveyor learns to amend the depth estimate."""

    muon = 10.0

    def build(self) -> Surveyor:
        return Surveyor(self.config)

    def prepare(self, rng: np.random.Generator) -> Singles:
        return draw_singles(self.library, _SURVEYED, 4 * self.batch, False, rng)

    def losses(self, model: nn.Module, singles: Singles, device: torch.device) -> dict[str, Tensor]:
        pictures = singles.pictures(device)
        return motion_losses(flow_of(model(pictures.draft, pictures.cues), pictures.cues), pictures)

    @torch.inference_mode()
    def validate(self, model: Surveyor) -> Validation:
        losses = []
        for example in self.library.validation():
            pictures = _pictures_for(model, example)
            slide = model(pictures.draft, pictures.cues)
            losses.append(float(sum(motion_losses(flow_of(slide, pictures.cues), pictures).values())))
        loss = float(np.mean(losses))
        picture = (128 + 128 * slide[-1].permute(1, 2, 0)).clamp(0, 255).byte().cpu().numpy()
        return Validation(-loss, {"motion_loss": loss}, picture)


class Retoucher(nn.Module):
    def __init__(self, patches: PatchEncoder, decoder: Decoder) -> None:
        super().__init__()
        self.patches, self.decoder = patches, decoder

    def forward(self, pictures: Pictures, slide: Slide, mapped: bool) -> Decoded:
        patches = self.patches(pictures.draft, pictures.cues)._replace(slide=slide)
        return self.decoder(pictures.draft, pictures.reference, pictures.cues, patches, pictures.seconds, mapped)


class DecoderRecipe(_PartRecipe):
    """The patch encoder and the decoder learn to retouch, behind the finished surveyor in the folder `surveyor`."""

    def __init__(
        self, library: Library, batch: int, network: CorrectorConfig, surveyor: Path, weights: LossWeights
    ) -> None:
        super().__init__(library, batch, network)
        self.folder, self.weights = surveyor, weights

    def build(self) -> Retoucher:
        self.surveyor = Surveyor(self.config).requires_grad_(False)
        load_part(self.surveyor, self.folder)
        return Retoucher(PatchEncoder(), Decoder())

    def pace(self, parameter: str) -> float:
        return 2.5 if parameter.startswith("decoder") else 1.0

    def _decode(self, model: nn.Module, pictures: Pictures, mapped: bool) -> Decoded:
        device = pictures.draft.device
        with torch.autocast(device.type, torch.bfloat16, enabled=prefers_bfloat16(device)):
            return model(pictures, self.surveyor.to(device)(pictures.draft, pictures.cues), mapped)

    def prepare(self, rng: np.random.Generator) -> Singles:
        kinds = {"footage": 2, "diorama": 1, "generated": 1}
        return draw_singles(self.library, kinds, 2 * self.batch, rng.random() < MAPPED, rng)

    def losses(self, model: nn.Module, singles: Singles, device: torch.device) -> dict[str, Tensor]:
        pictures = singles.pictures(device)
        return look_losses(self._decode(model, pictures, singles.mapped), pictures, self.weights)

    @torch.no_grad()
    def validate(self, model: Retoucher) -> Validation:
        def correct(example: Example) -> Images:
            return self._decode(model, _pictures_for(model, example), mapped=False).picture

        return against_draft(self.library, correct)
