"""A grid's connected objects, regrouped so that each is one vehicle or person."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Complex

from roadcast.geometry import grid
from roadcast.occupancy.objects import MAX_OBJECTS, Objects, find_objects, measure
from roadcast.occupancy.sequence import Labels
from roadcast.scene.classes import CLASSES
from roadcast.scene.tracks import EGO_SIZE, REAR_AXLE_OFFSET, USUAL_SIZES

Size = tuple[float, float, float]


class Build(NamedTuple):
    least: Size
    most: Size


BUILDS = {
    "bicycle": Build((1.6, 0.55, 1.1), (1.9, 0.7, 1.8)),
    "bus": Build((8.0, 2.4, 2.9), (18.5, 2.9, 4.3)),
    "car": Build((4.0, 1.75, 1.45), (5.8, 2.05, 2.3)),
    "construction_vehicle": Build((4.0, 2.0, 2.2), (12.0, 3.2, 4.2)),
    "motorcycle": Build((1.9, 0.7, 1.2), (2.3, 0.9, 1.7)),
    "pedestrian": Build((0.6, 0.6, 1.6), (0.7, 0.65, 1.85)),
    "trailer": Build((3.0, 1.8, 1.8), (16.0, 2.9, 4.2)),
    "truck": Build((5.0, 2.0, 2.1), (18.5, 2.8, 4.2)),
}
_ANGLES = np.radians(np.arange(0, 90, 1.5))
_SLACK = 0.7  # metres by which a footprint of voxels may exceed the largest of its kind
_GAP = 1.7  # the widest gap between two pieces of one vehicle


def axis_of(outlines: list[Complex[np.ndarray, "n"]]) -> float:
    """The direction of the long sides of the rectangles that these footprints hug most closely."""
    costs, spans = np.zeros(len(_ANGLES)), np.zeros((len(_ANGLES), 2))
    for points in outlines:
        turned = points * np.exp(-1j * _ANGLES[:, None])
        both = np.stack([turned.real, turned.imag], axis=1)
        low, high = both.min(axis=2, keepdims=True), both.max(axis=2, keepdims=True)
        # The area alone cannot tell an L, as lidar sees a car, from its diagonal.
        costs += (high - low).prod(axis=1)[:, 0] + np.minimum(both - low, high - both).min(axis=1).sum(axis=1) / 2
        spans += (high - low)[..., 0]
    best = costs.argmin()
    return float(_ANGLES[best] + np.pi / 2 * spans[best].argmax())


def bounds(points: Complex[np.ndarray, "n"], heading: float) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest distances along a heading, and to its left."""
    turned = points * np.exp(-1j * heading)
    return np.array([turned.real.min(), turned.imag.min()]), np.array([turned.real.max(), turned.imag.max()])


def places_of(voxels: np.ndarray) -> Complex[np.ndarray, "n"]:
    return grid.centres(voxels)[:, :2] @ [1, 1j]


def detect(labels: Labels) -> Objects:
    """Cars that touch are parted, the pieces of a half-seen one are joined, and the ego's own body is left out."""
    found = find_objects(labels)
    places = places_of(found.voxels)
    own = (np.abs(found.centres[:, :2] - (REAR_AXLE_OFFSET, 0)) < np.divide(EGO_SIZE[:2], 2)).all(axis=1)
    groups: list[tuple[int, np.ndarray]] = []
    for label in np.unique(found.labels[~own]).tolist():
        members = [np.flatnonzero(found.owners == one) for one in np.flatnonzero((found.labels == label) & ~own)]
        pieces = [piece for whole in members for piece in _parted(whole, places, CLASSES[label])]
        groups += [(label, whole) for whole in _joined(pieces, places, CLASSES[label])]
    groups = sorted(groups, key=lambda group: -len(group[1]))[:MAX_OBJECTS]
    kept = np.concatenate([np.empty(0, int), *(members for _, members in groups)])
    owners = np.repeat(np.arange(len(groups)), [len(members) for _, members in groups])
    return measure(np.array([label for label, _ in groups], np.uint8), found.voxels[kept], owners)


def _excess(points: Complex[np.ndarray, "n"], name: str) -> tuple[float, np.ndarray]:
    """A footprint's axis, and its length and width as shares of the largest of its kind."""
    axis = axis_of([np.unique(points)])
    low, high = bounds(points, axis)
    return axis, (high - low) / np.add(BUILDS[name].most[:2], _SLACK)


def _parted(members: np.ndarray, places: Complex[np.ndarray, "n"], name: str) -> list[np.ndarray]:
    axis, excess = _excess(places[members], name)
    if excess.max() <= 1:
        return [members]
    low, high = bounds(places[members], axis)
    pitch = np.add(USUAL_SIZES[name][:2], 0.3)
    # End to end, or side by side: whichever fills the footprint more evenly.
    counts = [np.maximum(1, np.round((high - low) / cell)) for cell in (pitch, pitch[::-1])]
    misfits = [
        np.abs((high - low) / count - cell).sum() for count, cell in zip(counts, (pitch, pitch[::-1]), strict=True)
    ]
    count = counts[np.argmin(misfits)]
    turned = places[members] * np.exp(-1j * axis)
    cells = ((np.c_[turned.real, turned.imag] - low) / (high - low + 1e-6) * count).astype(int) @ [1000, 1]
    return [members[cells == cell] for cell in np.unique(cells)]


def _joined(pieces: list[np.ndarray], places: Complex[np.ndarray, "n"], name: str) -> list[np.ndarray]:
    if BUILDS[name].most[1] < 1:  # people and bicycles stand close together
        return pieces
    wholes: list[np.ndarray] = []
    for piece in sorted(pieces, key=len, reverse=True)[:MAX_OBJECTS]:
        points = np.unique(places[piece])
        for index, whole in enumerate(wholes):
            if abs(places[whole[0]] - points[0]) > 1.5 * BUILDS[name].most[0]:
                continue
            near = np.abs(np.unique(places[whole])[:, None] - points).min() < _GAP
            if near and _excess(places[np.r_[whole, piece]], name)[1].max() <= 1:
                wholes[index] = np.r_[whole, piece]
                break
        else:
            wholes.append(piece)
    return wholes
