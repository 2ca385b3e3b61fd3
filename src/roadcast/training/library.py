"""The examples of a training run, made once on all cores and kept on disk."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from roadcast.formats.files import staged_file
from roadcast.formats.images import read_image
from roadcast.geometry.camera import fit, size_with_area
from roadcast.jit import cores, in_parallel
from roadcast.pipeline.recordings import Footage
from roadcast.progress import track
from roadcast.training import examples
from roadcast.training.data import TrainingData
from roadcast.training.examples import Example

SHARES = {"footage": 0.63, "still": 0.1, "generated": 0.22, "ring": 0.05}
VALIDATION = 0.04
HELD_OUT = 0.15
"""The end of each long clip, which only validation sees."""
_LONG = 60  # frames
_TRIES = 30
_log = logging.getLogger(__name__)


class Library:
    def __init__(
        self, data: TrainingData, root: Path, count: int, seed: int, folder: Path, shares: dict[str, float] = SHARES
    ) -> None:
        self.data, self.root, self.seed, self.folder = data, root, seed, folder
        self.stills = [(file, source.bonnet) for source in data.stills for file in source.files(root)]
        lacking = {"footage": not data.training_clips, "still": not self.stills}
        shares = {kind: share * (not lacking.get(kind)) for kind, share in shares.items()}
        self.counts = {
            kind: max(1, round(count * share / sum(shares.values()))) for kind, share in shares.items() if share
        }
        self.counts["validation"] = max(1, round(count * VALIDATION))
        self._footage: list[Footage] = []

    def _file(self, kind: str, index: int) -> Path:
        return self.folder / f"{kind}-{index:06d}.safetensors"

    def load(self, kind: str, index: int, frames: Sequence[int] | None = None) -> Example:
        """A whole example, or some frames of it."""
        parts = [slice(None)] if frames is None else [slice(frame, frame + 1) for frame in frames]
        with safe_open(self._file(kind, index), "np") as stored:
            slices = {name: stored.get_slice(name) for name in stored.keys()}  # noqa: SIM118
            return {name: np.concatenate([whole[part] for part in parts]) for name, whole in slices.items()}

    def draw(self, kinds: dict[str, float], count: int, rng: np.random.Generator) -> list[tuple[str, int]]:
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
        if kinds & {"footage", "validation"}:
            self._footage = in_parallel(lambda source: source.read(self.root), self.data.clips)
        if "still" in kinds:
            in_parallel(lambda still: read_image(still[0]).shape, self.stills)

    def fill(self) -> None:
        """Make the examples that are not there yet. Each depends only on the seed and its own name."""
        missing, chunk = self._missing(), 4 * cores()
        for start in track(range(0, len(missing), chunk), "Making examples"):
            in_parallel(self._write, missing[start : start + chunk])
        self._footage = []

    def _write(self, name: tuple[str, int]) -> None:
        kind, index = name
        example = self._make(kind, np.random.default_rng([self.seed, index, *kind.encode()]))
        with staged_file(self._file(kind, index)) as staging:
            staging.write_bytes(save({key: np.ascontiguousarray(array) for key, array in example.items()}))

    def _make(self, kind: str, rng: np.random.Generator) -> Example:
        if kind == "still":
            file, bonnet = self.stills[rng.integers(len(self.stills))]
            image = read_image(file)
            image = image[: round(len(image) * (1 - bonnet))]
            if image.size > 3 * 900 * 512:
                image = fit(image, size_with_area(image.shape[1::-1], 900 * 512))
            return examples.from_still(image, rng)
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


def _span(frames: int, held_out: bool, validating: bool) -> range:
    if held_out:
        return range(frames if validating else 0)
    cut = round(frames * (1 - HELD_OUT)) if frames >= _LONG else frames
    return range(cut, frames) if validating else range(cut)
