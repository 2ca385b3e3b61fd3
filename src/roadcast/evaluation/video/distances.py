"""How far generated pictures or clips lie from real ones, as sets of a network's features."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np
from jaxtyping import Float

from roadcast.evaluation.video.verdict import Verdict
from roadcast.evaluation.video.videos import Video, View, spread
from roadcast.formats.images import Picture
from roadcast.progress import track

Features = Float[np.ndarray, "samples features"]
Sample = TypeVar("Sample")
_BLOCK = 1024


def frechet_distance(first: Features, second: Features) -> float:
    """|m1 - m2|^2 + tr(C1 + C2 - 2 (C1 C2)^(1/2)).

    With C = R'R, the root's trace is the sum of the singular values of R1 R2'. That stays exact where there are fewer
    samples than features, and a matrix square root does not.
    """
    first, second = first.astype(float), second.astype(float)
    a, b = (np.linalg.qr(x - x.mean(axis=0), mode="r") / np.sqrt(len(x) - 1) for x in (first, second))
    shift = np.square(first.mean(axis=0) - second.mean(axis=0)).sum()
    return float(shift + np.square(a).sum() + np.square(b).sum() - 2 * np.linalg.norm(a @ b.T, "nuc"))


def kernel_distance(first: Features, second: Features) -> float:
    """The unbiased squared MMD under KID's kernel, (x.y / d + 1)^3, over all pairs. It can fall below zero."""
    first, second = first.astype(float), second.astype(float)

    def kernel(products: np.ndarray) -> float:
        return float(((products / first.shape[1] + 1) ** 3).sum())

    def total(x: Features, y: Features) -> float:
        return sum(kernel(x[start : start + _BLOCK] @ y.T) for start in range(0, len(x), _BLOCK))

    within = sum((total(x, x) - kernel(np.square(x).sum(axis=1))) / (len(x) * (len(x) - 1)) for x in (first, second))
    return within - 2 * total(first, second) / (len(first) * len(second))


def frames_of(view: View, most: int) -> Iterator[Picture]:
    return view.read(spread(view.scored, most))


def clips_of(view: View, most: int, length: int, interval: float) -> Iterator[list[Picture]]:
    """Clips that do not overlap, of scored frames `interval` seconds apart. Slower footage gives none."""
    count = round((view.times[-1] - view.times[0]) / interval) + 1
    frames, scored = view.frames_at(view.times[0] + interval * np.arange(count)), set(view.scored)
    clips: list[Any] = []
    for usable, group in itertools.groupby(frames, scored.__contains__):
        stretch = list(dict.fromkeys(group)) if usable else []
        clips += [stretch[start : start + length] for start in range(0, len(stretch) - length + 1, length)]
    pictures = view.read(frame for index in spread(range(len(clips)), most) for frame in clips[index])
    return iter(lambda: list(itertools.islice(pictures, length)), [])


@dataclass
class Distance(Generic[Sample]):
    """A judge. It keeps the real footage's features, so it can be asked about several sets of videos."""

    embed: Callable[[Sample], Float[np.ndarray, "features"]]
    samples_of: Callable[[View, int], Iterator[Sample]]
    measure: Callable[[Features, Features], float]
    protocol: dict[str, Any]
    real: Sequence[Video]
    samples: int
    real_samples: int
    _known: dict[View, list[np.ndarray]] = field(default_factory=dict)

    def __call__(self, videos: Sequence[Video]) -> Verdict:
        views = defaultdict(list)
        for view in (view for video in videos for view in video.views):
            views[view.name].append(view)
        verdict = Verdict(self.protocol | {"floor": "one random half of the real samples against the other"})
        for name, group in views.items():
            real = [row for video in self.real for row in self._real_features(video.counterpart(name))]
            made = [row for view in group for row in self._features(view, self.samples)] if real else []
            counts = {"generated": len(made), "real": len(real)}
            if min(counts.values()) >= 2:
                verdict.scores[name] = self._row(np.array(made), np.array(real)) | counts
        samples = f"clips of {self.protocol['clips']}" if "clips" in self.protocol else "frames"
        return verdict.or_else(f"no view has 2 generated and 2 real {samples}")

    def _features(self, view: View, most: int) -> list[np.ndarray]:
        return [self.embed(sample) for sample in track(self.samples_of(view, most), f"Embedding {view.name}")]

    def _real_features(self, view: View | None) -> list[np.ndarray]:
        if view and view not in self._known:
            self._known[view] = self._features(view, self.real_samples)
        return self._known[view] if view else []

    def _row(self, made: Features, real: Features) -> dict[str, Any]:
        """Both distances depend on the count, so the floor comes with the distance at the floor's own count."""
        row: dict[str, Any] = {"distance": self.measure(made, real)}
        if (count := min(len(made), len(real) // 2)) >= 2:
            made, real = map(np.random.default_rng(0).permutation, (made, real))
            row |= {
                "floor": self.measure(real[:count], real[-count:]),
                "distance_at_floor_count": self.measure(made[:count], real[:count]),
                "floor_count": count,
            }
        return row
