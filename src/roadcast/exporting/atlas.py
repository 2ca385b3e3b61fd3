"""Giving each run a scene's name, a stretch of time and a place on its location's map."""

import logging
import math
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from roadcast.errors import InputError
from roadcast.exporting.sources import SPLITS, Source
from roadcast.formats.nuscenes.origin import Bounds
from roadcast.formats.nuscenes.schema import LOCATIONS
from roadcast.formats.nuscenes.splits import TRAINING_SCENES, UNUSED_SCENES, VALIDATION_SCENES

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
    draws_map: bool
    """False if an earlier scene has the same region of the same map."""


def arrange(sources: list[Source]) -> tuple[list[Slot], dict[str, tuple[int, int]]]:
    """The slots, and each location's size in metres. Maps lie side by side in rows, and are only ever shifted."""
    tiles = [(source.ground, _region(source)) for source in sources]
    corners: dict[tuple[str, Bounds], list[int]] = {}
    canvases = {}
    for side, location in LOCATIONS.items():
        here = list(dict.fromkeys(tile for tile, source in zip(tiles, sources, strict=True) if source.keep == side))
        if here:
            sizes = np.array([np.subtract(region[2:], region[:2]) for _, region in here]) + _GAP
            laid = _shelve(sizes)
            corners |= dict(zip(here, laid.tolist(), strict=True))
            canvases[location] = tuple((laid + sizes).max(axis=0).tolist())
    slots, second, drawn = [], _EPOCH, set()
    for source, name, tile in zip(sources, _names(sources), tiles, strict=True):
        (x, y), (_, region) = corners[tile], tile
        shift = (x - region[0], y - region[1], -source.height)
        slots.append(Slot(source, name, second * 10**6, region, shift, tile not in drawn))
        drawn.add(tile)
        second += math.ceil(source.frames / source.fps) + _PAUSE
    return slots, canvases


def _region(source: Source) -> Bounds:
    low, high = np.reshape(source.bounds, (2, 2))
    if (span := (high - low).max()) > MAX_SPAN:
        raise InputError(f"{source.folder}: the drive spans {span:.0f} m, over the limit of {MAX_SPAN}; split it up")
    return tuple((np.r_[np.floor(low) - MARGIN, np.ceil(high) + MARGIN]).astype(int).tolist())


def _shelve(sizes: Int[np.ndarray, "n 2"]) -> Int[np.ndarray, "n 2"]:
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
