"""The examples of a training run, made once on all cores and kept on disk."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from roadcast.formats.files import staged_file
from roadcast.formats.images import Picture, read_image
from roadcast.geometry.camera import fit, size_with_area
from roadcast.jit import in_parallel
from roadcast.pipeline.recordings import Footage
from roadcast.render.photos.shot import Shot
from roadcast.training import examples
from roadcast.training.data import TrainingData
from roadcast.training.dioramas.cuttings import Cuttings, cut
from roadcast.training.examples import Example
from roadcast.training.loading import make_all

SHARES = {"footage": 0.2, "diorama": 0.72, "still": 0.02, "generated": 0.05, "ring": 0.01}
VALIDATION = 0.04
_MOST_VALIDATION = 160
HELD_OUT = 0.15
"""The end of each long clip, which only validation sees."""
_LONG = 60  # frames
_TRIES = 30
_CUTTINGS = 300  # of frames, and again of stills; each takes 1.2 MB
_log = logging.getLogger(__name__)


class Library:
    def __init__(
        self, data: TrainingData, root: Path, count: int, seed: int, folder: Path, shares: dict[str, float] = SHARES
    ) -> None:
        self.data, self.root, self.seed, self.folder = data, root, seed, folder
        self.stills = [(file, source.bonnet) for source in data.stills for file in source.files(root)]
        lacking = {"footage": not data.training_clips, "still": not self.stills}
        lacking["diorama"] = all(lacking.values())
        shares = {kind: share * (not lacking.get(kind)) for kind, share in shares.items()}
        self.counts = {
            kind: max(1, round(count * share / sum(shares.values()))) for kind, share in shares.items() if share
        }
        self.counts["validation"] = min(max(1, round(count * VALIDATION)), _MOST_VALIDATION)
        self._footage: list[Footage] = []
        self._cuttings: list[Cuttings] = []

    def _file(self, kind: str, index: int) -> Path:
        return self.folder / f"{kind}-{index:06d}.safetensors"

    def load(self, kind: str, index: int, frames: Sequence[int] | None = None) -> Example:
        """A whole example, or some frames of it."""
        parts = [slice(None)] if frames is None else [slice(frame, frame + 1) for frame in frames]
        with safe_open(self._file(kind, index), "np") as stored:
            slices = {name: stored.get_slice(name) for name in stored.keys()}  # noqa: SIM118
            return {name: np.concatenate([whole[part] for part in parts]) for name, whole in slices.items()}

    def draw(self, kinds: Mapping[str, float], count: int, rng: np.random.Generator) -> list[tuple[str, int]]:
        """Names of random examples of these kinds, each example of a kind with the weight given for it."""
        sizes = np.array([self.counts.get(kind, 0) for kind in kinds])
        names, odds = list(kinds), sizes * list(kinds.values())
        return [(names[k], int(rng.integers(sizes[k]))) for k in rng.choice(len(kinds), count, p=odds / odds.sum())]

    def validation(self) -> Iterator[Example]:
        return (self.load("validation", index) for index in range(self.counts["validation"]))

    def _missing(self) -> list[tuple[str, int]]:
        names = [(kind, index) for kind, count in self.counts.items() for index in range(count)]
        return [name for name in names if not self._file(*name).exists()]

    def read_sources(self) -> None:
        """Reads, and so checks, whatever missing examples need. It writes nothing."""
        kinds = {kind for kind, _ in self._missing()}
        if kinds & {"footage", "diorama", "validation"}:
            self._footage = in_parallel(lambda source: source.read(self.root), self.data.clips)
        if "still" in kinds:
            in_parallel(lambda still: read_image(still[0]).shape, self.stills)
        if "diorama" in kinds:
            self._cuttings = self._cut()

    def _cut(self) -> list[Cuttings]:
        """Of pictures that training may see: frames by their clips' weights, and up to as many stills."""
        count = min(_CUTTINGS, self.counts["diorama"])
        share = count / (sum(source.weight for source in self.data.training_clips) or 1)
        shots: list[Shot] = []
        for source, footage in zip(self.data.clips, self._footage, strict=True):
            span = _span(len(footage.times), source.held_out, validating=False)
            shots += map(footage.shot, span[:: math.ceil(len(span) / (share * source.weight)) or 1])
        stills = self.stills[:: math.ceil(len(self.stills) / count) or 1]
        found = in_parallel(cut, shots) + in_parallel(lambda still: cut(examples.shot_of(_read_still(*still))), stills)
        return [cuttings for cuttings in found if cuttings]

    def fill(self, loaders: int = 0) -> None:
        """Make the examples that are not there yet. Each depends only on the seed and its own name."""
        make_all(self._write, self._missing(), loaders, "Making examples")
        self._footage, self._cuttings = [], []

    def _write(self, name: tuple[str, int]) -> None:
        kind, index = name
        example = self._make(kind, np.random.default_rng([self.seed, index, *kind.encode()]))
        with staged_file(self._file(kind, index)) as staging:
            staging.write_bytes(save({key: np.ascontiguousarray(array) for key, array in example.items()}))

    def _make(self, kind: str, rng: np.random.Generator) -> Example:
        if kind == "still":
            return examples.from_still(_read_still(*self.stills[rng.integers(len(self.stills))]), rng)
        if kind == "diorama" and self._cuttings:
            return examples.from_diorama(self._cuttings, rng)
        if kind in ("footage", "validation"):
            spans = [
                _span(len(footage.times), source.held_out, kind == "validation")
                for source, footage in zip(self.data.clips, self._footage, strict=True)
            ]
            weights = np.array(
                [source.weight * bool(span) for source, span in zip(self.data.clips, spans, strict=True)]
            )
            for _ in range(_TRIES if weights.any() else 0):
                clip = rng.choice(len(weights), p=weights / weights.sum())
                if example := examples.from_footage(self._footage[clip], spans[clip], rng, augment=rng.random() < 0.9):
                    return example
            if weights.any():
                _log.warning("The clips' poses do not explain their pictures; a generated example stands in.")
        return examples.from_generated(rng, ring=kind == "ring")


def _read_still(file: Path, bonnet: float) -> Picture:
    image = read_image(file)
    image = image[: round(len(image) * (1 - bonnet))]
    return fit(image, size_with_area(image.shape[1::-1], 900 * 512)) if image.size > 3 * 900 * 512 else image


def _span(frames: int, held_out: bool, validating: bool) -> range:
    if held_out:
        return range(frames if validating else 0)
    cut = round(frames * (1 - HELD_OUT)) if frames >= _LONG else frames
    return range(cut, frames) if validating else range(cut)
