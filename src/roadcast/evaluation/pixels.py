"""Scores of one picture."""

import cv2
import numpy as np

from roadcast.formats.images import Picture


def psnr(picture: Picture, truth: Picture) -> float:
    """In decibels, over all pixels and channels; at most 60."""
    return min(float(cv2.PSNR(picture, truth)), 60.0)


def sharpness(picture: Picture) -> float:
    """The mean length of the grey picture's gradient between neighbouring pixels."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return float(np.hypot(np.diff(grey, axis=0)[:, 1:], np.diff(grey, axis=1)[1:]).mean())


def laplacian_variance(picture: Picture) -> float:
    """A second measure of sharpness, which weighs the finest and strongest edges most."""
    return float(cv2.Laplacian(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.CV_32F).var())
