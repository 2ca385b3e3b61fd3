"""Physical checks of any scene: collisions, leaving the road, driving the wrong way and impossible dynamics."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from roadcast.geometry.curves import within
from roadcast.jit import lean_kernel
from roadcast.scene.classes import VEHICLES
from roadcast.scene.scene import Scene
from roadcast.scene.tracks import short_id
from roadcast.traffic.contact import touching
from roadcast.traffic.network import Network
from roadcast.traffic.points import Cells, Points, nearest

LIMITS = {"acceleration": 9.5, "sideways acceleration": 8.0, "curvature": 0.5}
"""m/s^2, m/s^2 and 1/m."""
_INTERVAL, _MOST_STEPS = 0.1, 6000
WHEELS = np.array([[0.3 + 0.42j], [0.3 - 0.42j], [-0.3 + 0.42j], [-0.3 - 0.42j]])  # of the length and width
_AGAINST_TRAFFIC = ("overtake", "u_turn", "swerve", "wrong_way", "collide", "cross", "dart_out", "walk_along")


class Fault(NamedTuple):
    tracks: tuple[str, ...]
    time: float
    what: str

    def __str__(self) -> str:
        return f"{' and '.join(map(short_id, self.tracks))} {self.what} at {self.time:.1f} s"


class _Rows(NamedTuple):
    """Every track at even steps, one track after another."""

    track: Int[np.ndarray, "n"]
    step: Int[np.ndarray, "n"]
    time: Float[np.ndarray, "n"]
    boxes: Float[np.ndarray, "n 5"]
    vehicle: Bool[np.ndarray, "n"]
    moved: Bool[np.ndarray, "n"]


def check_scene(
    scene: Scene, span: tuple[float, float] | None = None, network: Network | None = None
) -> dict[str, list[Fault] | None]:
    """Each check's faults, the first for each track; None for a check that needs a map which the scene lacks.

    What the scene's story asked for, such as a crash or passing in the oncoming lane, is no fault.
    `span` limits the checks to a stretch of time; by default it is that of the ego's track.
    """
    states = np.vstack([_table(track.states)[:, :4] for track in scene.tracks])
    owners = np.repeat(np.arange(len(scene.tracks)), [len(track.states) for track in scene.tracks])
    start, end = span or (scene.ego.states[0][0], scene.ego.states[-1][0])
    rows = _sample(scene, states, owners, start, end)
    during = (states[:, 0] >= start) & (states[:, 0] <= end)
    network = network or Network(scene.map)
    return {
        "collisions": list(_collisions(scene, rows)),
        "off_road": _firsts(scene, rows, _off_road(rows, network), "left the road") if scene.map.drivable else None,
        "wrong_way": _firsts(scene, rows, _wrong_way(scene, rows, network), "drove the wrong way")
        if scene.map.lanes
        else None,
        "dynamics": list(_dynamics(scene, states[during], owners[during])),
    }


def faults_of(scene: Scene, network: Network | None = None) -> list[Fault]:
    return [fault for found in check_scene(scene, network=network).values() for fault in found or ()]


def _table(rows: list[list[float]]) -> Float[np.ndarray, "rows columns"]:
    return np.fromiter(itertools.chain.from_iterable(rows), float).reshape(len(rows), -1)


def _sample(
    scene: Scene, states: Float[np.ndarray, "states 4"], owners: Int[np.ndarray, "states"], start: float, end: float
) -> _Rows:
    interval = max(_INTERVAL, (end - start) / _MOST_STEPS)
    spans = np.array([(track.states[0][0], track.states[-1][0]) for track in scene.tracks])
    present = np.where((spans[:, :1] == spans[:, 1:]), [start, end], spans)
    first = np.ceil((np.maximum(present[:, 0], start) - start) / interval - 1e-6).astype(int)
    counts = np.maximum(np.floor((np.minimum(present[:, 1], end) - start) / interval + 1e-6).astype(int) - first + 1, 0)
    track = np.repeat(np.arange(len(spans)), counts)
    step = np.arange(len(track)) - np.repeat(counts.cumsum() - counts - first, counts)
    time = start + step * interval
    offsets = np.cumsum(spans[:, 1] - spans[:, 0] + 1) - spans[:, 1]  # all tracks lie on one axis
    wanted, axis = np.clip(time, *spans[track].T) + offsets[track], states[:, 0] + offsets[owners]
    poses = [np.interp(wanted, axis, column) for column in (states[:, 1], states[:, 2], np.unwrap(states[:, 3]))]
    sizes = np.array([item.size[:2] for item in scene.tracks])
    vehicle = np.array([item.category in VEHICLES for item in scene.tracks])[track]
    moved = (np.hypot(np.diff(poses[0], prepend=np.inf), np.diff(poses[1], prepend=0)) > 1e-3) | (step == first[track])
    return _Rows(track, step, time, np.column_stack([*poses, sizes[track]]), vehicle, moved)


def _firsts(scene: Scene, rows: _Rows, faulty: Int[np.ndarray, "faulty"], what: str) -> list[Fault]:
    earliest = faulty[np.unique(rows.track[faulty], return_index=True)[1]]
    return [Fault((scene.tracks[rows.track[row]].id,), float(rows.time[row]), what) for row in earliest]


def _crashes(scene: Scene) -> dict[frozenset[str], float]:
    events = scene.story.events if scene.story else []
    return {frozenset((event.agent, event.target or "")): event.end for event in events if event.call == "collide"}


def _collisions(scene: Scene, rows: _Rows) -> Iterator[Fault]:
    pairs, asked = touching(rows.step, rows.boxes), _crashes(scene)
    earliest = np.unique(np.sort(rows.track[pairs], axis=1), axis=0, return_index=True)[1]
    for one, two in pairs[earliest]:
        names = scene.tracks[rows.track[one]].id, scene.tracks[rows.track[two]].id
        if frozenset(names) not in asked:
            yield Fault(names, float(rows.time[one]), "collided")


def _off_road(rows: _Rows, network: Network) -> Int[np.ndarray, "faulty"]:
    """A vehicle is off the road if any wheel is."""
    chosen = np.flatnonzero(rows.vehicle & rows.moved)
    x, y, heading, length, width = rows.boxes[chosen].T
    wheels = x + 1j * y + np.exp(1j * heading) * (WHEELS.real * length + 1j * WHEELS.imag * width)
    return chosen[~within(network.area, wheels).all(axis=0)]


@lean_kernel
def _find_opposed(points: Points, cells: Cells, boxes: Float[np.ndarray, "n 5"], found: Bool[np.ndarray, "n"]) -> None:
    """Whether each box is in a lane that runs against it, and in none that does not."""
    for row, box in enumerate(boxes):
        astray = nearest(points, cells, box[0], box[1], box[2], 1.6)[1] > 2.4
        found[row] = astray and nearest(points, cells, box[0], box[1], box[2] + np.pi, 0.8)[1] < 1.7


def _wrong_way(scene: Scene, rows: _Rows, network: Network) -> Int[np.ndarray, "faulty"]:
    chosen = rows.vehicle & rows.moved & (rows.step % 3 == 0)
    numbers = {track.id: number for number, track in enumerate(scene.tracks)}
    for event in scene.story.events if scene.story else ():
        if event.call in _AGAINST_TRAFFIC and event.agent in numbers:
            lasting = event.call in ("wrong_way", "collide")
            excused = lasting | (event.start <= rows.time) & (rows.time <= event.end + 3)
            chosen &= ~(excused & (rows.track == numbers[event.agent]))
    opposed = np.empty(chosen.sum(), bool)
    _find_opposed(network.points, network.cells, rows.boxes[chosen], opposed)
    return np.flatnonzero(chosen)[opposed]


def _dynamics(
    scene: Scene, states: Float[np.ndarray, "states 4"], owners: Int[np.ndarray, "states"]
) -> Iterator[Fault]:
    """From the differences between a vehicle's own states. The moment of a crash that was asked for is left out."""
    times, same = states[:, 0], np.diff(owners) == 0
    seconds = np.where(same, np.diff(times), 1)
    steps, turns = np.diff(states[:, 1] + 1j * states[:, 2]), np.angle(np.exp(1j * np.diff(states[:, 3])))
    speeds = np.abs(steps) / seconds * np.sign((steps * np.exp(-1j * states[:-1, 3])).real)
    measures = {
        "acceleration": np.r_[0, np.abs(np.diff(speeds)) / (seconds[1:] + seconds[:-1]) * 2 * same[:-1]][: len(same)],
        "sideways acceleration": np.abs(speeds * turns / seconds),
        "curvature": np.abs(turns) / (np.abs(steps) + 0.05),
    }
    judged = same & np.array([track.category in VEHICLES for track in scene.tracks])[owners[1:]]
    for names, time in _crashes(scene).items():
        crashed = np.array([track.id in names for track in scene.tracks])[owners[1:]]
        judged &= ~(crashed & (np.abs(times[1:] - time) < 0.35))
    for name, values in measures.items():
        faulty = np.flatnonzero(judged & (values > LIMITS[name]))
        for row in faulty[np.unique(owners[faulty], return_index=True)[1]]:
            yield Fault(
                (scene.tracks[owners[row]].id,),
                float(times[row]),
                f"had {'an' if name == 'acceleration' else 'a'} {name} of {values[row]:.1f}",
            )
