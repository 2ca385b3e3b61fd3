"""Scoring a model in training against its draft, on the held-out examples."""

from collections.abc import Callable

import cv2
import numpy as np

from roadcast.evaluation.pixels import psnr, sharpness
from roadcast.models.filters import Images
from roadcast.training.examples import Example
from roadcast.training.library import Library
from roadcast.training.trainer import Validation


def against_draft(library: Library, correct: Callable[[Example], Images]) -> Validation:
    """The score is the gain in PSNR over the draft, less a decibel for every tenth of sharpness lost."""
    gains, crispness, sheet = [], [], []
    for index, example in enumerate(library.validation()):
        output = (127.5 * correct(example) + 128).clamp(0, 255).byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()
        for draft, ours, truth in zip(example["draft"][1:, 0], output[1:], example["target"][1:, 0], strict=True):
            gains.append(psnr(ours, truth) - psnr(draft, truth))
            crispness.append((sharpness(ours), sharpness(draft)))
        if index < 8:
            sheet.append(np.hstack([cv2.resize(picture, (448, 224)) for picture in (draft, ours, truth)]))
    gain, ratio = float(np.mean(gains)), float(np.divide(*np.mean(crispness, axis=0)))
    return Validation(gain - 10 * max(0, 1 - ratio), {"psnr_gain": gain, "sharpness_ratio": ratio}, np.vstack(sheet))
