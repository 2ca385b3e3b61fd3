"""The tests of a scene's weather, road and traffic."""

from collections.abc import Iterator

import numpy as np
import shapely

from roadcast.evaluation.motion.cases import Case
from roadcast.evaluation.motion.encounters import lies
from roadcast.evaluation.motion.movement import Movement
from roadcast.evaluation.motion.road import complex_of
from roadcast.scene.classes import VEHICLES
from roadcast.scene.roadmap import segments_of
from roadcast.scene.scene import Scene

NEAR = 60.0
"""Metres from the ego within which a thing matters."""
IN_SIGHT = 100.0
_PER_100_METRES = {"light": (0.01, 2.0), "heavy": (2.5, np.inf)}
_BUSY_HEADWAY = 3.0  # seconds; fast traffic is heavy at wider spacings
_PACES = {"slow": (0, 7), "medium": (5, 15), "fast": (11, np.inf)}


def road_features(ego: Movement) -> set[str]:
    road, path = ego.road, shapely.multipoints(np.column_stack([ego.place.real, ego.place.imag]))
    ends = [road.abreast(ego.place[at], ego.along[at]) for at in (0, -1)]  # either may lie on a ramp
    divided = any(len(own) > 1 and not (np.abs(own[:, None] - opposite) < 5.5).any() for own, opposite in ends)
    opposite = ends[-1][1]
    junctions = {road.junction_kind(junction) for junction in road.junctions if path.distance(junction) < 40}
    signals = {signal.kind for signal in road.map.signals if path.distance(shapely.Point(signal.position)) < NEAR}
    bend = np.unwrap(np.angle(ego.lane.direction**2)) / 2 * (not junctions)
    bends = {
        "curve_left": (bend - np.minimum.accumulate(bend)).max(),
        "curve_right": (np.maximum.accumulate(bend) - bend).max(),
    }
    holds = {
        "street": road.map.setting == "town",
        "country": road.map.setting == "country" and not divided,
        "highway": divided and not road.map.walkways,
        "junction": bool(junctions),
        "on_ramp": bool(road.on_ramp),
        "off_ramp": bool(road.off_ramp),
        "lights": "light" in signals,
        "no_lights": "light" not in signals,
        "stop_sign": "stop" in signals,
        "crossing": any(path.distance(area.polygon()) < 30 for area in road.map.crossings),
        "one_way": not len(opposite),
        "curve": max(bends.values()) > 0.15,
        **{name: angle > 0.15 for name, angle in bends.items()},
    }
    return {name for name, held in holds.items() if held} | junctions | {f"keep_{road.map.keep}"}


def setting_faults(case: Case, scene: Scene, ego: Movement) -> Iterator[str]:
    for name in ("weather", "time_of_day"):
        if getattr(case, name) not in (None, getattr(scene, name)):
            yield f"the {name.replace('_', ' ')} is {getattr(scene, name)}, not {getattr(case, name)}"
    if missing := set(case.road) - road_features(ego):
        yield f"the road lacks: {', '.join(sorted(missing))}"
    if case.lanes and case.lanes != (lanes := len(ego.road.abreast(ego.place[0], ego.along[0])[0])):
        yield f"the ego's side of the road has {lanes} lanes, not {case.lanes}"
    if case.density or case.pace or case.traffic_only:
        yield from _traffic_faults(case, scene, ego)


def _traffic_faults(case: Case, scene: Scene, ego: Movement) -> Iterator[str]:
    """Judged at the start, from the vehicles in lanes near the ego. Parked ones are not traffic."""

    def in_place(place: complex) -> bool:
        return all(lies((place - ego.place[0]) / ego.along[0], where) for where in case.traffic_only)

    vehicles = [Movement(track, ego.times[:5], ego.road) for track in scene.agents if track.category in VEHICLES]
    near = [one for one in vehicles if abs(one.place[0] - ego.place[0]) < IN_SIGHT and one.lane.distance[0] < 1.2]
    if case.traffic_only and not (near and all(in_place(one.place[0]) for one in near)):
        yield f"{sum(in_place(one.place[0]) for one in near)} of {len(near)} vehicles are {' '.join(case.traffic_only)}"
    if case.density == "empty" and len(near) > 2:
        yield f"{len(near)} vehicles are near, so the road is not empty"
    if case.density in _PER_100_METRES:
        lanes = [lane for lane, turning in zip(scene.map.lanes, ego.road.connector, strict=True) if not turning]
        pieces = segments_of([shapely.LineString(lane.centre) for lane in lanes], 2)
        starts, ends = complex_of(pieces[:, 0]), complex_of(pieces[:, 1])
        seen = np.abs(starts - ego.place[0]) < IN_SIGHT
        metres = sum(abs(end - start) for start, end in zip(starts[seen], ends[seen], strict=True) if in_place(start))
        low, high = _PER_100_METRES[case.density]
        density = 100 * len(near) / max(metres, 1)
        busy = case.density == "heavy" and sum(one.speed[0] for one in near) * _BUSY_HEADWAY > metres
        if not (busy or low <= density <= high):
            yield f"{density:.1f} vehicles in 100 m of lane is not {case.density} traffic"
    if case.pace:
        speeds = [one.speed[0] for one in near]
        low, high = _PACES[case.pace]
        if sum(low <= speed <= high for speed in speeds) <= len(speeds) / 2:
            yield f"most vehicles are not {case.pace}: their speeds are {sorted(round(v) for v in speeds)} m/s"
