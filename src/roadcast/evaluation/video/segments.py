"""Whether a segmenter that learned from real streets sees a run's semantic labels in its pictures."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from roadcast.evaluation.video.streets import FROM_OCC3D, IGNORED, SHARED, Segments
from roadcast.evaluation.video.verdict import Verdict
from roadcast.evaluation.video.videos import Video, View, spread
from roadcast.formats.images import Picture
from roadcast.formats.run import Run
from roadcast.progress import track
from roadcast.scene import classes

Confusion = Int[np.ndarray, "labelled predicted"]
Segmenter = Callable[[Picture], Segments]
_COLOURS = np.zeros((256, 3), np.uint8)
_COLOURS[: len(SHARED)] = [classes.PALETTE[classes.CLASSES.index(ours[0])] for _, ours in SHARED.values()]


def confusion(labels: Segments, predicted: Segments) -> Confusion:
    known, count = labels != IGNORED, len(SHARED)
    return np.bincount(count * labels[known] + predicted[known], minlength=count**2).reshape(count, count)


def agreement(frames: Iterable[Confusion]) -> dict[str, Any]:
    """Over all the frames' pixels together. A class that no label has is left out of the mean."""
    stack = np.array(list(frames))
    total = stack.sum(axis=0)
    right, labelled = total.diagonal(), total.sum(axis=1)
    ious = right / (labelled + total.sum(axis=0) - right).clip(min=1)
    by_class = {name: float(iou) if pixels else None for name, iou, pixels in zip(SHARED, ious, labelled, strict=True)}
    return {"miou": float(ious[labelled > 0].mean()), **by_class, "frames": len(stack)}


def exact_views(videos: Sequence[Video]) -> list[tuple[Run, View]]:
    """Other runs' semantics are guesses wherever a photo shows, so they say nothing about the model."""
    runs = [(video.run, video.views) for video in videos if video.run and video.run.report["labels"] == "exact"]
    return [(run, view) for run, views in runs for view in views]


def labelled_frames(run: Run, view: View, most: int) -> Iterator[tuple[Picture, Segments]]:
    frames = spread(view.scored, most)
    return zip(view.read(frames), (FROM_OCC3D[run.semantics(view.name, frame)] for frame in frames), strict=True)


def judge_segments(
    videos: Sequence[Video], segment: Segmenter, protocol: dict[str, Any], own: dict[str, Any], samples: int
) -> Verdict:
    """`own` is the segmenter's agreement with real pictures that it did not learn from."""
    verdict = Verdict(
        protocol
        | {name: f"CamVid's {', '.join(real)}; the run's {', '.join(ours)}" for name, (real, ours) in SHARED.items()}
        | {"miou": "the mean IoU of the classes that the labels have, over all the frames' pixels together"}
        | {"real, held out": "the same on the pictures of val"}
    )
    found = defaultdict(list)
    for run, view in exact_views(videos):
        shown = None
        for picture, labels in track(labelled_frames(run, view, samples), f"Segmenting {view.name}"):
            predicted = segment(picture)
            if (counts := confusion(labels, predicted)).any():
                found[view.name].append(counts)
                shown = picture, _COLOURS[labels], _COLOURS[predicted]
        if shown:
            verdict.show(f"{run.folder}, {view.name}: a frame, its labels, and what the segmenter sees", *shown)
    verdict.scores = {name: agreement(frames) for name, frames in found.items()}
    verdict.or_else("no run with exact labels has a frame to score").scores["real, held out"] = own
    return verdict
