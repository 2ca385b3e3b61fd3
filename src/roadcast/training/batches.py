"""From stored examples to varied batches."""

import cv2
import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from roadcast.models.conditions import PARALLAX, Conditions
from roadcast.training.examples import CROP, Example


def stacked(batch: list[Example], device: torch.device) -> tuple[Conditions, Tensor, Float[Tensor, "... 4"]]:
    joined = {key: torch.from_numpy(np.stack([example[key] for example in batch])).to(device) for key in batch[0]}
    ring = joined["draft"].shape[2] > 1
    return (
        Conditions(joined["draft"], joined["cues"], joined["path"], joined["times"], ring),
        joined["target"],
        joined["guide"],
    )


def cropped(example: Example, rng: np.random.Generator) -> Example:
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


def recoloured(example: Example, rng: np.random.Generator) -> Example:
    """Another camera's tone curve, white balance and saturation, the same for draft and target."""
    gains = np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.04, 3))
    curve = (255 * gains * np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.25))).clip(0, 255).astype(np.uint8)
    saturation = 0 if rng.random() < 0.15 else rng.uniform(0.5, 1.3)
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.59, 0.11])

    def change(pictures: np.ndarray) -> np.ndarray:
        flat = pictures.reshape(-1, *pictures.shape[-2:])
        return cv2.transform(cv2.LUT(flat, curve[None]), mixing).reshape(pictures.shape)

    return {**example, "draft": change(example["draft"]), "target": change(example["target"])}
