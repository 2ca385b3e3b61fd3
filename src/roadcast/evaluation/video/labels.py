"""Label agreement: whether a detector sees the vehicles that a run's labels name, and no others."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cv2
import numpy as np
from jaxtyping import Bool, Float
from scipy.optimize import linear_sum_assignment

from roadcast.evaluation.video.verdict import Verdict
from roadcast.evaluation.video.videos import Video, View, photos_by, spread
from roadcast.formats.images import Picture
from roadcast.geometry.camera import fit
from roadcast.pipeline.recordings import load_shot
from roadcast.progress import track
from roadcast.render.renderer import Renderer

Boxes = Float[np.ndarray, "boxes 4"]
Labels = list[dict[str, Any]]  # as in boxes2d.json
Detector = Callable[[Picture], Boxes]
MIN_HEIGHT, MIN_VISIBLE, MIN_IOU = 20, 0.5, 0.4
_SOUGHT = ("car", "truck", "bus")
_VEHICLES = (*_SOUGHT, "trailer", "construction_vehicle")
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


def _boxes(rows: Labels) -> Boxes:
    return np.reshape([row["box"] for row in rows], (-1, 4))


def _judge_frame(picture: Picture, rows: Labels, detect: Detector) -> Counter:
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


def _run_frames(video: Video, view: View, samples: int) -> Iterator[tuple[Picture, Labels]]:
    if video.labelled:
        frames = spread(view.scored, samples)
        rows = [row for row in video.labelled.labels("boxes2d") if row["camera"] == view.name]
        for frame, picture in zip(frames, view.read(frames), strict=True):
            yield picture, [row for row in rows if row["frame"] == frame]


def _scene_photos(video: Video, view: View, samples: int) -> Iterator[tuple[Picture, Labels]]:
    """A scene's photos, labelled from its tracks as a run's frames are."""
    if (scene := video.scene) and scene.agents and view.camera:
        photos = photos_by(scene, view.name)
        for index in spread(view.scored, samples):
            shot = load_shot(scene, photos[index])
            renderer = Renderer(scene, [view.camera], [shot], until=shot.time)
            (drawn,) = renderer.render(shot.time + shot.delay, {view.name: shot.world_from_camera}).views
            tracks = renderer.world.agents.tracks
            rows = [{"category": tracks[i].category, "box": box, "visible": visible} for i, box, visible in drawn.boxes]
            yield fit(shot.image, view.size), rows


def judge_labels(
    videos: Sequence[Video], real: Sequence[Video], detect: Detector, protocol: dict[str, Any], samples: int
) -> Verdict:
    verdict = Verdict(
        protocol
        | {
            "labelled": f"{', '.join(_SOUGHT)}; {MIN_HEIGHT} pixels high or more; over {MIN_VISIBLE:.0%} visible",
            "found": f"matched one to one at an IoU above {MIN_IOU}",
            "without_label": f"{MIN_HEIGHT} pixels high or more, and at most {MIN_IOU:.0%} inside any vehicle's label",
            "real": "the same on the photos of the real scenes that have tracks",
        }
    )
    names = {view.name for video in videos for view in video.views}
    totals: dict[str, Counter] = defaultdict(Counter)
    for suffix, group, labelled_frames in (("", videos, _run_frames), (", real", real, _scene_photos)):
        for video, view in [(each, view) for each in group for view in each.views if view.name in names]:
            worst: list[tuple[int, Picture]] = []
            for picture, rows in track(labelled_frames(video, view, samples), f"Detecting in {view.name}"):
                counts = _judge_frame(picture, [row for row in rows if row["category"] in _VEHICLES], detect)
                totals[view.name + suffix].update(counts)
                faults = counts["labelled"] - counts["found"] + counts["without_label"]
                worst = heapq.nlargest(3, [*worst, (faults, picture)], key=lambda entry: entry[0])
            if worst:
                key = "found (green), missed (red), without a label (yellow)"
                verdict.show(f"{video.path}, {view.name}, the worst frames: {key}", *(entry[1] for entry in worst))
    for name, total in totals.items():
        share = total["found"] / total["labelled"] if total["labelled"] else None
        verdict.scores[name] = {"share_found": share, **total}
    return verdict.or_else("no labelled run has a frame to score")
