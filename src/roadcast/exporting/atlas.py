"""Giving each run a scene's name, a stretch of time and a place on its location's map."""

import logging
import math
from dataclasses import dataclass

import numpy as np

from roadcast.errors import InputError
from roadcast.exporting.sources import SPLITS, Source
from roadcast.formats.nuscenes.origin import Bounds
from roadcast.formats.nuscenes.schema import LOCATIONS
from roadcast.formats.nuscenes.sweeps import TRAINING_SCENES, UNUSED_SCENES, VALIDATION_SCENES

MARGIN = 100
"""Metres of map that are kept around the ego's path."""
MAX_SPAN = 5000
"""Of one drive, in metres along x or y."""
_GAP = 10
_EPOCH = 1_577_836_800  # the start of 2020
_PAUSE = 60  # seconds between scenes, so that sorting by time never mixes them
_OFFICIAL = {"train": TRAINING_SCENES, "val": VALIDATION_SCENES}
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Slot:
    source: Source
    name: str
    start: int
    """Its first timestamp, in microseconds."""
    region: Bounds
    shift: tuple[float, float, float]


def arrange(sources: list[Source]) -> tuple[list[Slot], dict[str, tuple[int, int]]]:
    """The slots, and each location's size in metres. Scenes lie side by side in rows, and are only ever shifted."""
    names, regions = _names(sources), [_region(source) for source in sources]
    sizes = np.array(regions)[:, 2:] - np.array(regions)[:, :2] + _GAP
    corners, canvases = np.zeros_like(sizes), {}
    for side, location in LOCATIONS.items():
        if members := [at for at, source in enumerate(sources) if source.keep == side]:
            corners[members] = _shelve(sizes[members])
            canvases[location] = tuple((corners + sizes)[members].max(axis=0).tolist())
    slots, second = [], _EPOCH
    for source, name, region, (x, y) in zip(sources, names, regions, corners.tolist(), strict=True):
        slots.append(Slot(source, name, second * 10**6, region, (x - region[0], y - region[1], -source.height)))
        second += math.ceil(source.frames / source.fps) + _PAUSE
    return slots, canvases


def _region(source: Source) -> Bounds:
    low, high = np.reshape(source.bounds, (2, 2))
    if (span := (high - low).max()) > MAX_SPAN:
        raise InputError(f"{source.folder}: the drive spans {span:.0f} m, over the limit of {MAX_SPAN}; split it up")
    return tuple((np.r_[np.floor(low) - MARGIN, np.ceil(high) + MARGIN]).astype(int).tolist())


def _shelve(sizes: np.ndarray) -> np.ndarray:
    """The corners of rectangles laid in rows, the tallest first, to fill something like a square."""
    width = math.sqrt(sizes.prod(axis=1).sum())
    corners, x, y, top = np.zeros_like(sizes), 0, 0, 0
    for at in np.argsort(-sizes[:, 1], kind="stable"):
        if x + sizes[at, 0] > width:
            x, y = 0, top
        corners[at] = x, y
        x, top = x + sizes[at, 0], max(top, y + sizes[at, 1])
    return corners


def _names(sources: list[Source]) -> list[str]:
    """Tools tell a scene's split by its name, so the official names come first."""
    counts = {split: sum(source.split == split for source in sources) for split in SPLITS}
    extra = {split: max(0, counts[split] - len(_OFFICIAL[split])) for split in SPLITS}
    if sum(extra.values()) > len(UNUSED_SCENES):
        raise InputError(f"{len(sources)} runs are more than nuScenes' four-digit names allow; export 9,000 at a time")
    for split in (split for split in SPLITS if extra[split]):
        _log.warning(
            "Only %d of the %d scenes of %s get official names. Tools must read splits.json to place the rest.",
            *(len(_OFFICIAL[split]), counts[split], split),
        )
    official, unused = {split: iter(sorted(_OFFICIAL[split])) for split in SPLITS}, iter(sorted(UNUSED_SCENES))
    return [next(official[source.split], None) or next(unused) for source in sources]
