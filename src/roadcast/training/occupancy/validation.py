"""Scoring a forecaster in training."""

from collections.abc import Sequence

import numpy as np

from roadcast.evaluation.occupancy import AVERAGED, Confusion
from roadcast.occupancy.cues import STEPS
from roadcast.occupancy.sequence import Forecaster, GridSequence, drive_at
from roadcast.render.grid_views import from_above
from roadcast.training.trainer import Validation

_MOST, _SHOWN = 64, 6


def validate_forecaster(forecaster: Forecaster, sequences: Sequence[GridSequence]) -> Validation:
    """The mean mIoU at 1, 2 and 3 s, from the middle of each sequence. The picture has forecasts over their truths."""
    pooled = {seconds: Confusion() for seconds in AVERAGED}
    sheet: list[np.ndarray] = []
    for index in range(0, len(sequences), -(-len(sequences) // _MOST)):
        sequence = sequences[index]
        now = (len(sequence.grids) - STEPS + 2) // 2
        grids = forecaster(drive_at(sequence, now, STEPS)).grids
        for seconds, confusion in pooled.items():
            confusion.add(sequence.grids[now + 2 * seconds], grids[2 * seconds - 1])
        if len(sheet) < _SHOWN:
            sheet.append(
                np.vstack([from_above(labels, np.zeros((1, 3))) for labels in (grids[-1], sequence.grids[now + STEPS])])
            )
    figures = {f"miou_{seconds}s": confusion.miou() for seconds, confusion in pooled.items()}
    return Validation(float(np.mean(list(figures.values()))), figures, np.hstack(sheet))
