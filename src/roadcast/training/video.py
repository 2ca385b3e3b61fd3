"""The recipe of the draft corrector: batches, losses and validation."""

from pathlib import Path

import cv2
import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from roadcast.checkpoints.folder import load_model, save_model
from roadcast.evaluation.pixels import psnr, sharpness
from roadcast.models.conditions import GIVEN, PARALLAX, Conditions
from roadcast.models.corrector import SIGMA_MAX, SIGMA_MIN, CorrectorConfig, DraftCorrector, Images, to_images, to_unit
from roadcast.sampling.sampler import sample_difference
from roadcast.training.examples import CROP, Example
from roadcast.training.library import Library
from roadcast.training.trainer import Validation

PURE_NOISE = 0.85
"""The share of clips trained at the highest noise level, which is all that one-step sampling uses."""
CONTRAST_WEIGHTS = (1.0, 0.4, 0.3)
FLOW_WEIGHT = 0.01


class VideoRecipe:
    def __init__(self, library: Library, network: CorrectorConfig, start_from: str | None, batch: int) -> None:
        self.library, self.network, self.start_from, self.batch = library, network, start_from, batch
        inherited = load_model(start_from)[1].licence if start_from else None
        self.licence = " AND ".join(dict.fromkeys(filter(None, [inherited, library.data.licence]))) or None

    def build(self) -> DraftCorrector:
        return load_model(self.start_from)[0].train() if self.start_from else DraftCorrector(self.network)

    def export(self, model: DraftCorrector, folder: Path) -> None:
        save_model(model, folder, self.licence)

    def _draw(self, rng: np.random.Generator) -> list[Example]:
        counts = {kind: count for kind, count in self.library.counts.items() if kind != "validation"}
        if rng.random() < counts["ring"] / sum(counts.values()):
            chosen = [("ring", index) for index in rng.integers(counts["ring"], size=max(1, self.batch // 3))]
            return [_recoloured(self.library.load(*name), rng) for name in chosen]
        del counts["ring"]
        kinds = rng.choice(list(counts), self.batch, p=np.array(list(counts.values())) / sum(counts.values()))
        return [_recoloured(_cropped(self.library.load(kind, rng.integers(counts[kind])), rng), rng) for kind in kinds]

    def losses(self, model: nn.Module, rng: np.random.Generator, device: torch.device) -> dict[str, Tensor]:
        conditions, target, guide = _stack(self._draw(rng), device)
        draft, target = to_unit(conditions.draft), to_unit(target)
        levels = np.exp(rng.uniform(np.log(SIGMA_MIN), np.log(SIGMA_MAX / 2), len(draft)))
        sigma = torch.tensor(np.where(rng.random(len(draft)) < PURE_NOISE, SIGMA_MAX, levels), dtype=torch.float32, device=device)
        free = 1 - conditions.cues[..., :1, :1, GIVEN, None].float()
        noisy = target - draft
        generator = torch.Generator(device).manual_seed(int(rng.integers(2**62)))
        for clip in torch.nonzero(sigma < SIGMA_MAX)[:, 0]:  # the network is blind to the others' noise
            noisy[clip] += sigma[clip] * free[clip] * torch.randn(noisy.shape[1:], generator=generator, device=device)
        estimate = model(noisy, sigma, conditions)

        scored = torch.nonzero(free.flatten())[:, 0]
        output, truth = to_images(draft + estimate.difference)[scored], to_images(target)[scored]
        guide = to_images(guide)[scored].float()
        real, trusted = guide[:, 3:], guide[:, 2:3]
        # Past a second or so, the real future says little about any one pixel, and chasing it only blurs.
        foresight = (1.7 - 0.65 * conditions.times).clamp(0.15, 1)[..., None].expand(free.shape[:3]).flatten()[scored]
        errors = functional.avg_pool2d((output - truth).square().mean(dim=1, keepdim=True), 2) * real
        astray = ((estimate.flow[scored] - guide[:, :2]).square().sum(dim=1, keepdim=True) + 0.25).sqrt()
        return {
            "pixels": (foresight * (errors.mean(dim=(1, 2, 3)) + 1e-5).sqrt()).mean(),
            "contrast": _contrast_loss(output, truth, real),
            "flow": FLOW_WEIGHT * (astray * trusted).mean(),
        }

    def validate(self, model: DraftCorrector) -> Validation:
        """The score is the gain in PSNR over the draft, less a decibel for every tenth of sharpness lost."""
        gains, crispness, sheet = [], [], []
        for index in range(self.library.counts["validation"]):
            example = self.library.load("validation", index)
            conditions = _stack([example], torch.device("cpu"))[0]
            difference = sample_difference(model, conditions, 1, torch.Generator())[0].cpu().numpy()
            output = (example["draft"] + 127.5 * difference + 0.5).clip(0, 255).astype(np.uint8)
            for draft, ours, truth in zip(example["draft"][1:, 0], output[1:, 0], example["target"][1:, 0], strict=True):
                gains.append(psnr(ours, truth) - psnr(draft, truth))
                crispness.append((sharpness(ours), sharpness(draft)))
            if index < 8:
                sheet.append(np.hstack([cv2.resize(picture, (448, 224)) for picture in (draft, ours, truth)]))
        gain, ratio = float(np.mean(gains)), float(np.divide(*np.mean(crispness, axis=0)))
        return Validation(gain - 10 * max(0, 1 - ratio), {"psnr_gain": gain, "sharpness_ratio": ratio}, np.vstack(sheet))


def _contrast_loss(output: Images, truth: Images, real: Images) -> Tensor:
    """Each neighbourhood should have as much edge as the real one, at several scales, wherever the edges lie."""
    greys = torch.cat([output.mean(dim=1, keepdim=True), truth.mean(dim=1, keepdim=True)], dim=1)
    weight, total = functional.avg_pool2d(real, 16), torch.zeros((), device=output.device)
    for level, share in enumerate(CONTRAST_WEIGHTS):
        across, down = greys.diff(dim=3)[:, :, 1:], greys.diff(dim=2)[..., 1:]
        edges = functional.pad((across.square() + down.square() + 1e-5).sqrt(), (1, 0, 1, 0))
        ours, theirs = functional.avg_pool2d(edges, 32 >> level).split(1, dim=1)
        total = total + share * ((ours - theirs).abs() * weight).mean()
        greys = functional.avg_pool2d(greys, 2)
    return total


def _stack(batch: list[Example], device: torch.device) -> tuple[Conditions, Tensor, Float[Tensor, "... 4"]]:
    joined = {key: torch.from_numpy(np.stack([example[key] for example in batch])).to(device) for key in batch[0]}
    ring = joined["draft"].shape[2] > 1
    return Conditions(joined["draft"], joined["cues"], joined["path"], joined["times"], ring), joined["target"], joined["guide"]


def _cropped(example: Example, rng: np.random.Generator) -> Example:
    """A random window, mirrored half of the time."""
    (width, height), (rows, columns) = CROP, example["draft"].shape[2:4]
    top, left = 2 * rng.integers((rows - height) // 2 + 1), 2 * rng.integers((columns - width) // 2 + 1)
    side = rng.choice([-1, 1])
    window = dict(example)
    for key, step in (("draft", 1), ("target", 1), ("cues", 2), ("guide", 2)):
        part = example[key][:, :, top // step : (top + height) // step, left // step : (left + width) // step]
        window[key] = torch.from_numpy(part).flip(3).numpy() if side < 0 else part
    if side < 0:
        window["cues"][..., PARALLAX.start] *= -1
        window["guide"][..., 0] *= -1
        window["path"] = example["path"] * np.array([1, -1], np.float32)
    return window


def _recoloured(example: Example, rng: np.random.Generator) -> Example:
    """Another camera's tone curve, white balance and saturation, the same for draft and target."""
    gains = np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.04, 3))
    curve = (255 * gains * np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.25))).clip(0, 255).astype(np.uint8)
    saturation = 0 if rng.random() < 0.15 else rng.uniform(0.5, 1.3)
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.59, 0.11])

    def change(pictures: np.ndarray) -> np.ndarray:
        flat = pictures.reshape(-1, *pictures.shape[-2:])
        return cv2.transform(cv2.LUT(flat, curve[None]), mixing).reshape(pictures.shape)

    return {**example, "draft": change(example["draft"]), "target": change(example["target"])}
