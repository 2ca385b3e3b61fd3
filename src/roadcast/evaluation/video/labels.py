"""Label agreement: whether a detector sees the vehicles that a run's labels name, and no others."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np
from jaxtyping import Bool, Float
from scipy.optimize import linear_sum_assignment

from roadcast.evaluation.video.verdict import Verdict
from roadcast.evaluation.video.videos import Video, spread
from roadcast.formats.images import Picture
from roadcast.progress import track

Boxes = Float[np.ndarray, "boxes 4"]
Detector = Callable[[Picture], Boxes]
MIN_HEIGHT, MIN_VISIBLE, MIN_IOU = 20, 0.5, 0.4
_SOUGHT = ("car", "truck", "bus")
_ALSO_VEHICLES = ("trailer", "construction_vehicle")
_GREEN, _RED, _YELLOW = (40, 220, 90), (255, 50, 50), (255, 220, 0)


def _areas(boxes: Boxes) -> Float[np.ndarray, "boxes"]:
    return (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)


def _shared(first: Boxes, second: Boxes) -> Float[np.ndarray, "first second"]:
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    return sides.clip(min=0).prod(axis=2)


def found_boxes(labels: Boxes, detections: Boxes) -> Bool[np.ndarray, "labels"]:
    """One detection finds one label at most."""
    shared = _shared(labels, detections)
    close = shared > MIN_IOU * (_areas(labels)[:, None] + _areas(detections) - shared)
    rows, columns = linear_sum_assignment(close, maximize=True)
    return np.isin(range(len(labels)), rows[close[rows, columns]])


def _unlabelled(labels: Boxes, detections: Boxes) -> Bool[np.ndarray, "detections"]:
    """A label's box includes hidden parts and a detection's does not, so lying inside one is enough."""
    return ~(_shared(detections, labels) > MIN_IOU * _areas(detections)[:, None]).any(axis=1)


def _boxes(rows: Sequence[dict[str, Any]]) -> Boxes:
    return np.reshape([row["box"] for row in rows], (-1, 4))


def _judge_frame(picture: Picture, rows: list[dict[str, Any]], detect: Detector) -> Counter:
    """Also draws the outcome on the picture."""
    sought = _boxes([row for row in rows if row["category"] in _SOUGHT and row["visible"] > MIN_VISIBLE])
    sought, detections = sought[sought[:, 3] - sought[:, 1] >= MIN_HEIGHT], detect(picture)
    found, large = found_boxes(sought, detections), detections[detections[:, 3] - detections[:, 1] >= MIN_HEIGHT]
    extra = large[_unlabelled(_boxes(rows), large)]
    for boxes, colour in ((sought[found], _GREEN), (sought[~found], _RED), (extra, _YELLOW)):
        for box in boxes.round().astype(int).tolist():
            cv2.rectangle(picture, box[:2], box[2:], colour)
    return Counter(
        found=int(found.sum()), labelled=len(sought), detections=len(large), without_label=len(extra), frames=1
    )


def judge_labels(videos: Sequence[Video], detect: Detector, protocol: dict[str, Any], samples: int) -> Verdict:
    """A run's given frames are real, so they have a row of their own: what the detector makes of real pictures."""
    verdict = Verdict(
        protocol
        | {
            "labelled": f"{', '.join(_SOUGHT)}; {MIN_HEIGHT} pixels high or more; over {MIN_VISIBLE:.0%} visible",
            "found": f"matched one to one at an IoU above {MIN_IOU}",
            "without_label": f"{MIN_HEIGHT} pixels high or more, and at most {MIN_IOU:.0%} inside any vehicle's label",
        }
    )
    totals: dict[str, Counter] = defaultdict(Counter)
    for video in videos:
        rows = defaultdict(list)
        for row in video.labelled.labels("boxes2d") if video.labelled else ():
            if row["category"] in _SOUGHT + _ALSO_VEHICLES:
                rows[row["camera"], row["frame"]].append(row)
        for view in video.views if video.labelled else ():
            for name, chosen in ((view.name, view.scored), (f"{view.name}, given frames", view.given)):
                frames, drawn = spread(chosen, samples), []
                for frame, picture in zip(frames, track(view.read(frames), "Detecting", len(frames)), strict=True):
                    totals[name].update(_judge_frame(picture, rows[view.name, frame], detect))
                    drawn += [picture] if frame in spread(frames, 3) else []
                if drawn:
                    verdict.show(f"{video.path}, {name}: found (green), missed (red), without a label (yellow)", *drawn)
    for name, total in totals.items():
        verdict.scores[name] = {
            "share_found": total["found"] / total["labelled"] if total["labelled"] else None
        } | total
    return verdict.or_else("no labelled run has a frame to score")
