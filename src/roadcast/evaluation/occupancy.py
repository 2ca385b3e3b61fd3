"""Scoring occupancy forecasts by the field's protocol: pooled confusion matrices, with no visibility mask."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from jaxtyping import UInt8

from roadcast.errors import InputError
from roadcast.occupancy.sequence import HISTORY, INTERVAL, Forecaster, GridSequence, drive_at
from roadcast.scene.classes import CLASSES, FREE

AVERAGED = (1, 2, 3)
"""The seconds whose scores make the headline mean."""


class Confusion:
    """Voxels counted by true and forecast class. Scores are in percent."""

    def __init__(self) -> None:
        self.counts = np.zeros((len(CLASSES), len(CLASSES)), np.int64)

    def add(self, truth: UInt8[np.ndarray, "*shape"], forecast: UInt8[np.ndarray, "*shape"]) -> None:
        """Voxels that are free in both enter no score, and are not counted."""
        either = np.flatnonzero(np.minimum(truth, forecast) != FREE)
        pairs = truth.ravel()[either].astype(np.intp) * len(CLASSES) + forecast.ravel()[either]
        self.counts += np.bincount(pairs, minlength=self.counts.size).reshape(self.counts.shape)

    def per_class(self) -> dict[str, float]:
        """A class that is wholly missed or wholly invented scores 0. One that neither side has gets no score."""
        hits = self.counts.diagonal()
        union = self.counts.sum(axis=0) + self.counts.sum(axis=1) - hits
        return {CLASSES[label]: float(100 * hits[label] / union[label]) for label in np.flatnonzero(union[:FREE])}

    def miou(self) -> float:
        return float(np.mean(list(self.per_class().values()) or 0))

    def iou(self) -> float:
        """Occupied against free."""
        return float(100 * self.counts[:FREE, :FREE].sum() / max(self.counts.sum(), 1))


def grids_needed(seconds: int) -> int:
    return HISTORY + round(min(seconds, AVERAGED[-1]) / INTERVAL)


def score_forecasters(
    forecasters: Mapping[str, Forecaster], sequences: Iterable[GridSequence], seconds: int = 6, every: int = 1
) -> dict[str, Any]:
    """Each forecasts from four grids and the true future poses.

    The horizons up to 3 s share their windows, as in the papers. Each later one takes those that last long enough.
    """
    per_second = round(1 / INTERVAL)
    least = grids_needed(seconds) - HISTORY
    windows = ((one, now) for one in sequences for now in range(HISTORY - 1, len(one.grids) - least, every))
    pooled = {name: [Confusion() for _ in range(seconds)] for name in forecasters}
    counts = np.zeros(seconds, int)
    for sequence, now in windows:
        reach = min(seconds, (len(sequence.grids) - 1 - now) // per_second)
        counts[:reach] += 1
        drive = drive_at(sequence, now, reach * per_second)
        truths = [sequence.grids[now + per_second * (second + 1)] for second in range(reach)]
        for name, forecaster in forecasters.items():
            grids = forecaster(drive).grids
            for second, truth in enumerate(truths):
                pooled[name][second].add(truth, grids[per_second * (second + 1) - 1])
    if not (reached := np.count_nonzero(counts)):
        raise InputError(f"no sequence is long enough: scoring needs {HISTORY + least} grids in a row")
    return {
        "protocol": "4 grids in, true future poses, pooled confusion matrix, no visibility mask",
        "windows": _by_horizon(counts[:reached].tolist()),
        "scores": {name: _summarise(horizons[:reached]) for name, horizons in pooled.items()},
    }


def _by_horizon(values: Iterable[Any]) -> dict[str, Any]:
    return {f"{second}s": value for second, value in enumerate(values, 1)}


def _summarise(horizons: list[Confusion]) -> dict[str, Any]:
    def with_mean(values: list[float]) -> dict[str, float]:
        mean = {"mean": round(float(np.mean(values[: len(AVERAGED)])), 2)}
        return _by_horizon(round(value, 2) for value in values) | mean

    classes = [{name: round(value, 2) for name, value in horizon.per_class().items()} for horizon in horizons]
    return {
        "miou": with_mean([horizon.miou() for horizon in horizons]),
        "iou": with_mean([horizon.iou() for horizon in horizons]),
        "classes": _by_horizon(classes),
    }
