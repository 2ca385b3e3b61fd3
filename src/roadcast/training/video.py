"""The recipe of the draft corrector: batches, losses and validation."""

from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from roadcast.checkpoints.corrector_folder import load_model, save_model
from roadcast.models.conditions import GIVEN
from roadcast.models.corrector import SIGMA_MAX, SIGMA_MIN, CorrectorConfig, DraftCorrector, to_images, to_unit
from roadcast.models.decoder import Decoded
from roadcast.models.filters import Images
from roadcast.sampling.sampler import sample_difference
from roadcast.training.batches import MAPPED, Pictures, fitting, pictures_of, stacked, varied
from roadcast.training.data import join_licences
from roadcast.training.examples import Example
from roadcast.training.library import Library
from roadcast.training.losses import LossWeights, look_losses, motion_losses
from roadcast.training.parts import Retoucher, load_part
from roadcast.training.trainer import Recipe, Validation
from roadcast.training.validation import against_draft

PURE_NOISE = 0.85
"""The share of clips trained at the highest noise level, which is all that one-step sampling uses."""
_SINGLE_VIEWS = {"footage": 2.0, "diorama": 1.0, "still": 1.0, "generated": 1.0}
_RINGS = 0.05  # of the batches
_PACES = {"genscene": 0.15, "surveyor": 0.02, "patches": 0.1, "decoder": 0.3}


class VideoRecipe(Recipe):
    def __init__(
        self,
        library: Library,
        network: CorrectorConfig,
        start_from: str | None,
        batch: int,
        surveyor: Path,
        decoder: Path,
        weights: LossWeights,
    ) -> None:
        """Without a model to start from, it starts from the folders in which those two parts were trained."""
        self.surveyor, self.decoder, self.weights = surveyor, decoder, weights
        self.library, self.network, self.start_from, self.batch = library, network, start_from, batch
        inherited = load_model(start_from)[1].licence if start_from else None
        self.licence = join_licences(inherited, library.data.licence)

    def build(self) -> DraftCorrector:
        if self.start_from:
            return load_model(self.start_from)[0].train()
        model = DraftCorrector(self.network)
        load_part(cast(nn.Module, model.surveyor), self.surveyor)
        load_part(Retoucher(model.patches, model.decoder), self.decoder)
        return model

    def pace(self, parameter: str) -> float:
        """At the full rate, the U-Net learns to drown its deepest level, and with it the trajectory."""
        return _PACES.get(parameter.partition(".")[0], 1.0)

    def export(self, model: DraftCorrector, folder: Path) -> None:
        save_model(model, folder, self.licence, self.start_from)

    def losses(self, model: nn.Module, rng: np.random.Generator, device: torch.device) -> dict[str, Tensor]:
        ring, mapped = rng.random() < _RINGS, rng.random() < MAPPED
        kinds, clips = (
            ({"ring": 1.0}, max(1, self.batch // 3)) if ring else (fitting(_SINGLE_VIEWS, mapped), self.batch)
        )
        batch = [varied(self.library, name, mapped, rng) for name in self.library.draw(kinds, clips, rng)]
        conditions, target, guide = stacked(batch, device)
        conditions = conditions._replace(mapped=mapped)
        levels = np.exp(rng.uniform(np.log(SIGMA_MIN), np.log(SIGMA_MAX / 2), clips))
        sigma = torch.tensor(
            np.where(rng.random(clips) < PURE_NOISE, SIGMA_MAX, levels), dtype=torch.float32, device=device
        )
        free = 1 - conditions.cues[..., :1, :1, GIVEN, None].float()
        noisy = to_unit(target) - to_unit(conditions.draft)
        generator = torch.Generator(device).manual_seed(int(rng.integers(2**62)))
        for clip in torch.nonzero(sigma < SIGMA_MAX)[:, 0]:  # the network is blind to the others' noise
            noisy[clip] += sigma[clip] * free[clip] * torch.randn(noisy.shape[1:], generator=generator, device=device)
        estimate = model(noisy, sigma, conditions)

        scored = torch.nonzero(free.flatten())[:, 0]
        decoded = Decoded(*(part[scored] for part in estimate.decoded))
        pictures = Pictures(*(part[scored] for part in pictures_of(conditions, target, guide)))
        return look_losses(decoded, pictures, self.weights) | motion_losses(decoded.flow, pictures)

    def validate(self, model: DraftCorrector) -> Validation:
        def correct(example: Example) -> Images:
            conditions = stacked([example], torch.device("cpu"))[0]
            difference = sample_difference(model, conditions, 1, torch.Generator()).cpu()
            return to_images(to_unit(conditions.draft) + difference)

        return against_draft(self.library, correct)
