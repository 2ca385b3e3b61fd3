"""The recipe of the draft corrector: batches, losses and validation."""

from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from roadcast.checkpoints.folder import load_model, save_model
from roadcast.evaluation.pixels import psnr, sharpness
from roadcast.models.conditions import GIVEN
from roadcast.models.corrector import SIGMA_MAX, SIGMA_MIN, CorrectorConfig, DraftCorrector, to_images, to_unit
from roadcast.sampling.sampler import sample_difference
from roadcast.training.batches import cropped, recoloured, stacked
from roadcast.training.examples import Example
from roadcast.training.library import SHARES, Library
from roadcast.training.losses import LossWeights, contrast_loss, flow_loss, pixel_loss
from roadcast.training.trainer import Validation

PURE_NOISE = 0.85
"""The share of clips trained at the highest noise level, which is all that one-step sampling uses."""


class VideoRecipe:
    def __init__(
        self,
        library: Library,
        network: CorrectorConfig,
        start_from: str | None,
        batch: int,
        encoder: Path,
        weights: LossWeights,
    ) -> None:
        """Without a model to start from, it starts from the `encoder` file that `ParallaxRecipe` wrote."""
        self.encoder, self.weights = encoder, weights
        self.library, self.network, self.start_from, self.batch = library, network, start_from, batch
        inherited = load_model(start_from)[1].licence if start_from else None
        self.licence = " AND ".join(dict.fromkeys(filter(None, [inherited, library.data.licence]))) or None

    def build(self) -> DraftCorrector:
        if self.start_from:
            return load_model(self.start_from)[0].train()
        model = DraftCorrector(self.network)
        model.patches.load_state_dict(load_file(self.encoder))
        return model

    def pace(self, parameter: str) -> float:
        """At the full rate, the U-Net learns to drown its deepest level, and with it the trajectory."""
        return 0.15 if parameter.startswith("genscene.") else 0.5 if parameter.startswith("patches.") else 1.0

    def export(self, model: DraftCorrector, folder: Path) -> None:
        save_model(model, folder, self.licence)

    def _draw(self, rng: np.random.Generator) -> list[Example]:
        library = self.library
        if library.draw(tuple(SHARES), 1, rng)[0][0] == "ring":
            return [
                recoloured(library.load(*name), rng) for name in library.draw(("ring",), max(1, self.batch // 3), rng)
            ]
        names = library.draw(("footage", "still", "generated"), self.batch, rng)
        return [recoloured(cropped(library.load(*name), rng), rng) for name in names]

    def losses(self, model: nn.Module, rng: np.random.Generator, device: torch.device) -> dict[str, Tensor]:
        conditions, target, guide = stacked(self._draw(rng), device)
        draft, target = to_unit(conditions.draft), to_unit(target)
        levels = np.exp(rng.uniform(np.log(SIGMA_MIN), np.log(SIGMA_MAX / 2), len(draft)))
        sigma = torch.tensor(
            np.where(rng.random(len(draft)) < PURE_NOISE, SIGMA_MAX, levels), dtype=torch.float32, device=device
        )
        free = 1 - conditions.cues[..., :1, :1, GIVEN, None].float()
        noisy = target - draft
        generator = torch.Generator(device).manual_seed(int(rng.integers(2**62)))
        for clip in torch.nonzero(sigma < SIGMA_MAX)[:, 0]:  # the network is blind to the others' noise
            noisy[clip] += sigma[clip] * free[clip] * torch.randn(noisy.shape[1:], generator=generator, device=device)
        estimate = model(noisy, sigma, conditions)

        scored = torch.nonzero(free.flatten())[:, 0]
        output, truth = to_images(draft + estimate.difference)[scored], to_images(target)[scored]
        guide = to_images(guide)[scored].float()
        seconds = conditions.times[..., None].expand(free.shape[:3]).flatten()[scored]
        return {
            "pixels": pixel_loss(output, truth, guide[:, 3:], estimate.moved[scored], seconds, self.weights.restraint),
            "contrast": contrast_loss(output, truth, guide[:, 3:], self.weights.crispness),
            "flow": flow_loss(estimate.flow[scored], guide, to_images(conditions.cues)[scored].float()),
        }

    def validate(self, model: DraftCorrector) -> Validation:
        """The score is the gain in PSNR over the draft, less a decibel for every tenth of sharpness lost."""
        gains, crispness, sheet = [], [], []
        for index in range(self.library.counts["validation"]):
            example = self.library.load("validation", index)
            conditions = stacked([example], torch.device("cpu"))[0]
            difference = sample_difference(model, conditions, 1, torch.Generator())[0].cpu().numpy()
            output = (example["draft"] + 127.5 * difference + 0.5).clip(0, 255).astype(np.uint8)
            for draft, ours, truth in zip(
                example["draft"][1:, 0], output[1:, 0], example["target"][1:, 0], strict=True
            ):
                gains.append(psnr(ours, truth) - psnr(draft, truth))
                crispness.append((sharpness(ours), sharpness(draft)))
            if index < 8:
                sheet.append(np.hstack([cv2.resize(picture, (448, 224)) for picture in (draft, ours, truth)]))
        gain, ratio = float(np.mean(gains)), float(np.divide(*np.mean(crispness, axis=0)))
        return Validation(
            gain - 10 * max(0, 1 - ratio), {"psnr_gain": gain, "sharpness_ratio": ratio}, np.vstack(sheet)
        )
