"""Binds a case's actors to a scene's tracks, and lists what the best binding fails to show."""

import itertools
from collections.abc import Iterator

import numpy as np

from roadcast.evaluation.motion.actions import ALONE, Event
from roadcast.evaluation.motion.cases import Case, Expectation
from roadcast.evaluation.motion.encounters import TOGETHER, TOUCHING, Cast, apart
from roadcast.evaluation.motion.movement import RATE, Movement
from roadcast.evaluation.motion.road import Road
from roadcast.evaluation.motion.setting import IN_SIGHT, NEAR, setting_faults
from roadcast.scene.classes import VEHICLES
from roadcast.scene.scene import Scene
from roadcast.scene.tracks import EGO

_GROUPS = {"vehicle": VEHICLES, "thing": ("others", "barrier", "traffic_cone")}
_SLACK = RATE // 2  # of the order of events
_MOST_CANDIDATES = 8  # for one actor, the nearest first


def judge(case: Case, scene: Scene) -> list[str]:
    """Why the scene fails the case; nothing if it passes."""
    if case.refused:
        return ["made a scene, but should have been refused"]
    if not scene.map.lanes:
        return ["the map has no lanes to judge by"]
    named, crashed = _movements(scene)
    ego = named.pop(EGO)
    faults = list(setting_faults(case, scene, ego))
    allowed = {option.does for asked in case.expect if not asked.never for option in (asked, *asked.otherwise)}
    if crashed and "collide" not in allowed:
        faults.append("there is a collision that was not asked for")
    near = sorted((one for one in named.values() if one.range(ego).min() < NEAR), key=lambda one: one.range(ego).min())
    candidates = []
    for kinds in case.actors.values():
        listed = [kinds] if isinstance(kinds, str) else kinds
        categories = [category for kind in listed for category in _GROUPS.get(kind, (kind,))]
        candidates.append([one for one in near if one.track.category in categories][:_MOST_CANDIDATES])
    casts = [chosen for chosen in itertools.product(*candidates) if len(set(chosen)) == len(chosen)]
    if not casts:
        found = ", ".join(one.track.category for one in near) or "nobody"
        return [*faults, f"the actors {case.actors} are not all near the ego; found {found}"]
    unmet = (list(_unmet(case, {EGO: ego, **dict(zip(case.actors, chosen, strict=True))})) for chosen in casts)
    return faults + min(unmet, key=len)


def _movements(scene: Scene) -> tuple[dict[str, Movement], bool]:
    """The tracks that are not background, up to the first contact between them, and whether there is one."""
    road, start, end = Road(scene.map), scene.ego.states[0][0], scene.ego.states[-1][0]
    times = start + np.arange(max(round((end - start) * RATE), 1) + 1) / RATE
    named = [Movement(track, times, road) for track in scene.tracks if "." not in track.id]
    touching = [one.gap(two) <= TOUCHING for one, two in itertools.combinations(named, 2)]
    contacts = [int(samples.argmax()) for samples in touching if samples.any()]
    if contacts:
        named = [Movement(one.track, times[: max(min(contacts), 1) + 1], road) for one in named]
    return {one.track.id: one for one in named}, bool(contacts)


def _events(asked: Expectation, cast: Cast) -> Iterator[Event]:
    who = cast[asked.who]
    found = (
        ALONE[asked.does](who, asked) if asked.does in ALONE else TOGETHER[asked.does](who, cast[asked.of], asked, cast)
    )
    for event in found:
        seen = asked.does == "begin" or who.range(cast[EGO])[event.start : event.start + 3 * RATE].min() < IN_SIGHT
        if seen and (not asked.at or _begins_at(who, cast[asked.at[1]], event.start, asked.at[0])):
            yield event
    for other in asked.otherwise:
        yield from _events(other, cast)


def _begins_at(who: Movement, other: Movement, start: int, metres: float) -> bool:
    """A move takes a moment to show, so the distance may have been reached just before."""
    return any(apart(who, other, sample, metres) for sample in range(max(start - _SLACK, 0), start + 1))


def _unmet(case: Case, cast: Cast) -> Iterator[str]:
    happened: dict[int | None, int] = {}
    for index, asked in enumerate(case.expect):
        moments = [event.start if event.moment is None else event.moment for event in _events(asked, cast)]
        in_order = moments
        if asked.after in happened:
            # Doing the same thing again takes a second occasion.
            before = case.expect[asked.after or 0]
            slack = -1 if (before.who, before.does, before.of) == (asked.who, asked.does, asked.of) else _SLACK
            in_order = [moment for moment in moments if moment >= happened[asked.after] - slack]
        if in_order:
            happened[index] = min(in_order)
        if asked.never and in_order:
            yield f"seen at {min(in_order) / RATE:.1f} s, but ruled out: {asked}"
        elif not asked.never and not in_order:
            yield f"{'out of order' if moments else 'not seen'}: {asked}"
