"""Choosing, removing, inserting and moving tracks. Places are x + iy in the world frame."""

import itertools
from typing import NamedTuple

import numpy as np

from roadcast.errors import InputError
from roadcast.geometry.trajectory import distances_along
from roadcast.scene.routes import NEAR_LANE, lane_ahead, lane_behind, rows_along
from roadcast.scene.scene import Scene
from roadcast.scene.tracks import EGO, USUAL_SIZES, Track

_INSTANT = 0.005  # seconds
_NEAR = 3.0  # metres from a point to the box that it chooses
_PREFIX, _TOKEN = 6, 24  # characters: the shortest start that stands for an id, and the shortest such id
_ROLLING = 1.0  # m/s, above which a thing points along its path


class Timing(NamedTuple):
    start: float
    over: float
    """Seconds that the change takes."""
    first: float
    """The scene's first time."""

    @property
    def end(self) -> float:
        return self.start + self.over


class Motion(NamedTuple):
    """In the ego frame."""

    place: complex
    heading: float
    speed: float


def around(scene: Scene, time: float) -> list[tuple[Track, Motion]]:
    """The agents that exist at a time, nearest first."""
    own, found = scene.ego_trajectory().state(time), []
    for track in (track for track in scene.agents if track.exists_at(time)):
        path = track.trajectory()
        state, (early, late) = path.state(time), np.clip([time - 0.25, time + 0.25], path.times[0], path.end)
        speed = (path.travelled(late) - path.travelled(early)) / max(late - early, _INSTANT)
        place = complex(*state[:2] - own[:2]) * np.exp(-1j * own[2])
        found.append((track, Motion(place, float(np.angle(np.exp(1j * (state[2] - own[2])))), speed)))
    return sorted(found, key=lambda pair: abs(pair[1].place))


def place_of(point: str | tuple[float, float], otherwise: str) -> complex:
    """Of a pair of numbers, or of the text "X,Y"."""
    try:
        x, y = map(float, point.split(",") if isinstance(point, str) else point)
    except (TypeError, ValueError):
        raise InputError(f"{point!r} {otherwise}") from None
    return complex(x, y)


def choose(scene: Scene, which: str | tuple[float, float], time: float) -> Track:
    """By its id or the start of a long one, or the one nearest a point "X,Y" in the ego frame."""
    hint = "roadcast objects lists them"
    if isinstance(which, str):
        if which == EGO:
            raise InputError("the ego cannot be edited; steer it with --path, or with generate --trajectory")
        named = [track for track in scene.agents if track.id == which]
        if not named and len(which) >= _PREFIX:
            named = [track for track in scene.agents if len(track.id) >= _TOKEN and track.id.startswith(which)]
        if len(named) == 1:
            return named[0]
    place = place_of(which, f"is neither one object's id nor a point X,Y; {hint}")

    def gap(track: Track, motion: Motion) -> float:
        offset = (place - motion.place) * np.exp(-1j * motion.heading)
        return max(abs(offset.real) - track.size[0] / 2, abs(offset.imag) - track.size[1] / 2)

    nearest = min(around(scene, time), key=lambda pair: gap(*pair), default=None)
    if nearest is None or not gap(*nearest) <= _NEAR:
        where = f"{place.real:g},{place.imag:g} at {time:g} s"
        raise InputError(f"no tracked object is within {_NEAR:g} m of {where}; {hint}")
    return nearest[0]


def _span(track: Track, timing: Timing) -> tuple[float, float]:
    first, last = (track.states[0][0], track.states[-1][0]) if len(track.states) > 1 else (timing.first, np.inf)
    if last < timing.start:
        raise InputError(f"{track.id} is gone by {timing.start:g} s; it exists from {first:g} to {last:g} s")
    return first, last


def _with_states(track: Track, times: np.ndarray, states: np.ndarray, **changes: object) -> Track:
    rows = np.c_[times, states][:, : len(track.states[0])]
    return Track.model_validate({**dict(track), "states": rows.tolist(), **changes})


def removed(track: Track, timing: Timing) -> Track | None:
    """It ends at the start, or shrinks away. None if nothing of it is left."""
    first, last = _span(track, timing)
    end = min(timing.end - _INSTANT, last)
    if end <= max(first, timing.first):
        return None
    path = track.trajectory()
    times = np.r_[first, path.times[(path.times > first) & (path.times < end)], end]
    earlier = [row for row in track.scale or () if row[0] < timing.start]
    scale = [*earlier, (timing.start, track.scale_at(timing.start)), (timing.end, 0)] if timing.over else track.scale
    return _with_states(track, times, path.state(times), scale=scale)


def new_track(
    scene: Scene, category: str, motion: Motion, span: tuple[float, float], when: float, **fields: object
) -> Track:
    """Something that goes straight on between two times, with that motion at `when`. It is named like new-truck-1."""
    if (category := category.lower().replace(" ", "_")) not in USUAL_SIZES:
        raise InputError(f"cannot insert {category!r}; choose from {', '.join(USUAL_SIZES)}")
    taken = {track.id for track in scene.tracks}
    name = next(name for number in itertools.count(1) if (name := f"new-{category}-{number}") not in taken)
    x, y, own = scene.ego_trajectory().state(when)[:3]
    times = np.array([span[0], max(span[1], span[0] + 1)])
    ahead = motion.place + motion.speed * (times - when) * np.exp(1j * motion.heading)
    places = complex(x, y) + ahead * np.exp(1j * own)
    states = np.c_[times, places.real, places.imag, np.full(2, own + motion.heading)].tolist()
    fields["size"] = fields.get("size") or USUAL_SIZES[category]
    return Track.model_validate({"id": name, "category": category, "states": states, **fields})


def in_lane(scene: Scene, track: Track, speed: float, when: float) -> Track:
    """It follows the middle of the lane that it is nearest to at a time."""
    start, end, place = track.states[0][0], track.states[-1][0], complex(*track.trajectory().state(when)[:2])
    if (ahead := lane_ahead(scene.map, place, speed * (end - when))) is None:
        raise InputError(f"the {track.category} needs a lane, but none passes within {NEAR_LANE:g} m of that place")
    behind = lane_behind(scene.map, ahead, speed * (when - start))
    times = np.linspace(start, end, 2 + int(5 * (end - start)) * bool(speed))
    travelled = distances_along(behind)[-1] + speed * (times - when)
    return track.model_copy(update={"states": rows_along(np.r_[behind[::-1], ahead], times, travelled).tolist()})


def inserted(track: Track, timing: Timing, among_photos: bool) -> Track:
    """It grows from nothing, if the change takes time."""
    scale = [(timing.start, 0.0), (timing.end, 1.0)] if timing.over else track.scale
    return track.model_copy(update={"scale": scale, "simulated": among_photos or None})


def moved(track: Track, timing: Timing, shift: complex, turn: float, until: float) -> Track:
    """The rest of its path is turned about its place at the start, and shifted. One that always stands ends `until`."""
    first, last = _span(track, timing)
    path, at_once = track.trajectory(), not timing.over and timing.start <= max(first, timing.first)
    times = path.times
    if not at_once:
        easing = np.linspace(timing.start - _INSTANT * (not timing.over), timing.end, 21 if timing.over else 2)
        times = np.unique(np.r_[first, times, easing, max(until, timing.end)].clip(first, last).round(6))
    pivot = complex(*path.state(timing.start)[:2])

    def share(times: np.ndarray) -> np.ndarray:
        if not timing.over:
            return 1.0 * (at_once | (times > timing.start - _INSTANT / 2))
        return (1 - np.cos(np.pi * np.clip((times - timing.start) / timing.over, 0, 1))) / 2

    def places(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        old = path.state(times)[:, :2] @ [1, 1j]
        return old, pivot + (old - pivot) * np.exp(1j * turn * share(times)) + shift * share(times)

    states = path.state(times).copy()
    states[:, 0], states[:, 1] = (new := places(times)[1]).real, new.imag
    states[:, 2] += turn * share(times)
    if timing.over:
        was, now = np.subtract(places(times + _INSTANT), places(times - _INSTANT)) / (2 * _INSTANT)
        swerve = np.angle(now * was.conj() * np.exp(-1j * turn * share(times)))
        states[:, 2] += np.where(np.abs(was) > _ROLLING, (swerve + np.pi / 2) % np.pi - np.pi / 2, 0)
    return _with_states(track, times, states)


def relit(scene: Scene, **look: str | None) -> Scene:
    """In another `weather` or `time_of_day`, which its script then asks for too. None leaves one as it is."""
    changes = {name: value for name, value in look.items() if value}
    story = scene.story and scene.story.model_copy(update={"script": scene.story.script | changes})
    return scene.replace(**changes, story=story)
