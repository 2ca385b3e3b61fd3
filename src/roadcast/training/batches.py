"""From stored examples to varied batches."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from roadcast.models.conditions import GUESSED, PARALLAX, SHADED, Conditions
from roadcast.models.corrector import HORIZON, references_of, to_images, to_unit
from roadcast.models.decoder import shrunk
from roadcast.models.filters import Images
from roadcast.training.examples import CROP, FUTURE, Example
from roadcast.training.library import Library

MAPPED = 0.35
"""The share of batches that are treated as scenes with a map, in which no pixel moves. No footage has a real one."""


def fitting(kinds: Mapping[str, float], mapped: bool) -> Mapping[str, float]:
    """A diorama's draft is far worse than one with a map, so it would teach such scenes too much doubt."""
    return {kind: weight for kind, weight in kinds.items() if not (mapped and kind == "diorama")}


class Pictures(NamedTuple):
    """Every view of every frame of a batch."""

    draft: Images
    reference: Images
    cues: Images
    truth: Images
    guide: Images
    seconds: Float[Tensor, "images"]


def pictures_of(conditions: Conditions, target: Tensor, guide: Tensor) -> Pictures:
    draft, cues, truth, guide = map(to_images, (conditions.draft, conditions.cues, target, guide))
    seconds = conditions.times.clamp(max=HORIZON)[..., None].expand(target.shape[:3]).flatten()
    return Pictures(
        to_unit(draft), references_of(conditions.draft), cues.float(), to_unit(truth), guide.float(), seconds
    )


class Singles(NamedTuple):
    """Predicted frames, each from an example of its own, as they are stored."""

    draft: Tensor
    cues: Tensor
    target: Tensor
    guide: Tensor
    times: Tensor
    reference: Tensor
    mapped: bool

    def pictures(self, device: torch.device) -> Pictures:
        draft, cues, target, guide, times, reference = (x.to(device, non_blocking=True) for x in self[:-1])
        draft, reference, truth = (to_unit(to_images(x)) for x in (draft, reference, target))
        cues, guide = (to_images(x).float() for x in (cues, guide))
        return Pictures(draft, shrunk(reference), cues, truth, guide, times.clamp(max=HORIZON).flatten())


def draw_singles(
    library: Library, kinds: Mapping[str, float], count: int, mapped: bool, rng: np.random.Generator
) -> Singles:
    names = library.draw(fitting(kinds, mapped), count, rng)
    pairs = [varied(library, name, mapped, rng, (0, int(rng.integers(FUTURE)) + 1)) for name in names]
    parts = [*((key, 1) for key in Singles._fields[:5]), ("draft", 0)]
    tensors = [torch.from_numpy(np.stack([pair[key][frame, None] for pair in pairs])) for key, frame in parts]
    return Singles._make([*tensors, mapped])


def varied(
    library: Library, name: tuple[str, int], mapped: bool, rng: np.random.Generator, frames: Sequence[int] | None = None
) -> Example:
    example = library.load(*name, frames)
    if name[0] in ("generated", "ring") and "footage" in library.counts:
        # Generated boxes and poses are exact. Only footage may teach how far to trust a photo's pixels.
        example["guide"][..., 3] *= example["cues"][..., SHADED]
    if name[0] != "ring":
        example = cropped(example, rng)
    return recoloured(boxed(example, rng) if mapped else example, rng)


def boxed(example: Example, rng: np.random.Generator) -> Example:
    """Marks a few rectangles as tracked agents, which footage has none of. Real boxes fit no better than the rest."""
    cues = example["cues"].copy()
    size = np.array(cues.shape[2:4])
    for _ in range(rng.integers(6)):
        middle, reach = size * rng.uniform((0.35, 0), (0.75, 1)), size * rng.uniform(0.02, 0.17)
        (top, left), (bottom, right) = np.maximum([middle - reach, middle + reach], 0).astype(int)
        box = cues[:, :, top:bottom, left:right]
        box[..., GUESSED], box[..., PARALLAX] = 0, 0
    return {**example, "cues": cues}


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
    saturation = 0 if rng.random() < 0.2 else rng.uniform(0.5, 1.3)
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.59, 0.11])

    def change(pictures: np.ndarray) -> np.ndarray:
        flat = pictures.reshape(-1, *pictures.shape[-2:])
        return cv2.transform(cv2.LUT(flat, curve[None]), mixing).reshape(pictures.shape)

    return {**example, "draft": change(example["draft"]), "target": change(example["target"])}
