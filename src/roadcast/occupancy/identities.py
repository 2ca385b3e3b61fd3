"""Who is who in a forecast. An agent's looks follow from its id, so it keeps the id that it had in the history."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from roadcast.geometry import pose
from roadcast.scene.scene import Occupancy, Scene
from roadcast.scene.tracks import Track

_SLACK = 1.0  # metres beyond half its length, by which two fits of one object may differ
_NO_MATCH = 1e3


class Sighted(NamedTuple):
    track: Track
    place: complex
    """x + iy in a grid's ego frame."""


def agents_at(scene: Scene, item: Occupancy) -> list[Sighted]:
    ego_from_world = pose.invert(scene.frames_of([item])[0])
    return [
        Sighted(track, complex(*(ego_from_world @ track.trajectory().pose(item.time))[:2, 3]))
        for track in scene.agents
        if track.exists_at(item.time)
    ]


def recognised(scene: Scene, known: Sequence[Sighted]) -> Scene:
    """The agents of its first grid take the ids and colours of those known there. The rest become forecast-car-1..."""
    if not known:
        return scene
    found = agents_at(scene, scene.occupancy[0])
    gaps = np.reshape([_gap(new, old) for new in found for old in known], (-1, len(known)))
    pairs = zip(*linear_sum_assignment(gaps), strict=True)
    earlier = {found[new].track.id: known[old].track for new, old in pairs if gaps[new, old] < _NO_MATCH}
    taken, tracks = {old.track.id for old in known}, [scene.ego]
    for track in scene.agents:
        if same := earlier.get(track.id):
            tracks.append(track.model_copy(update={"id": same.id, "colour": same.colour}))
        else:
            names = (f"forecast-{track.category}-{number}" for number in itertools.count(1))
            taken.add(name := next(name for name in names if name not in taken))
            tracks.append(track.model_copy(update={"id": name}))
    return scene.replace(tracks=tracks)


def _gap(new: Sighted, old: Sighted) -> float:
    gap = abs(new.place - old.place)
    return gap if new.track.category == old.track.category and gap < old.track.size[0] / 2 + _SLACK else _NO_MATCH
