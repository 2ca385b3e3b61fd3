"""The built road that a cast needs."""

import math

import numpy as np

from roadcast.errors import InputError
from roadcast.traffic.casting import Cast
from roadcast.traffic.network import SIGN, other_side
from roadcast.traffic.roads import Layout
from roadcast.traffic.roles import AT_JUNCTION, Role
from roadcast.traffic.script import HIGHWAYS, JUNCTIONS, Control, RoadKind, Script

_SIGHT = 280.0


def road_kind(script: Script) -> RoadKind:
    """The kind that its manoeuvres need; failing that, the one it names, or one that suits its speeds."""
    road, calls, places = script.road, script.calls, {agent.place for agent in script.cast}
    junction = bool(calls & {*AT_JUNCTION} or places & {"cross_left", "cross_right"} or road.control or road.light)
    junction |= "stop_at_line" in calls and not road.crossing
    needs: dict[RoadKind, bool] = {
        "on_ramp": "merge" in calls or "ramp" in places,
        "off_ramp": "exit" in calls,
        "crossroads": junction,
    }
    wanted = [kind for kind, needed in needs.items() if needed]
    if len(wanted) > 1:
        raise InputError(f"a built road cannot be both {' and '.join(wanted)}; give a map that has both with --road")
    if road.kind in ("t_junction", "roundabout") and wanted == ["crossroads"]:
        return road.kind
    if wanted or road.kind:
        return wanted[0] if wanted else road.kind or "street"
    speeds = [item.speed or 0 for agent in script.cast for item in (agent, *agent.do) if hasattr(item, "speed")]
    people = any(agent.kind in ("pedestrian", "bicycle") for agent in script.cast)
    return "street" if max(speeds) <= 22 else "country" if people or calls & {"oncoming", "u_turn"} else "highway"


def ignored_settings(script: Script, built: bool) -> list[str]:
    """What the script says of the road that does not take effect."""
    road, kind = script.road, road_kind(script)
    if not built:
        asked = road.model_dump(exclude_defaults=True, include={"kind", "lanes", "curve", "one_way", "keep"})
        sought = ("crossroads", "on_ramp", "off_ramp")
        return [f"{name} {value} (the map decides)" for name, value in asked.items() if value not in sought]
    kept = (None, kind, "street", "country") if kind in JUNCTIONS else (None, kind, "highway")
    ignored = [f"{road.kind} (the manoeuvres need a {kind})"] * (road.kind not in kept)
    return ignored + ["curve (a built junction's roads are straight)"] * bool(road.curve and kind in JUNCTIONS)


def control_of(script: Script) -> Control | None:
    """How the script needs its junction to be controlled, if it cares."""
    calls = script.calls
    lit = script.road.light or "run_red_light" in calls or ("stop_at_line" in calls and not script.road.crossing)
    return script.road.control or ("lights" if lit else None)


def expected_seconds(cast: Cast) -> float:
    steps = (8 + role.lead_up(()) / max(role.pace, 1) for role in cast.order)
    return max(cast.script.duration or 0, *steps)


def layout_for(cast: Cast, rng: np.random.Generator, turns_from_any_lane: bool) -> Layout:
    road, kind, roles, calls = cast.script.road, cast.kind, cast.order, cast.script.calls
    far_kerb = any(_uses_kerb(role, other_side(cast.keep)) for role in roles)
    opposed = bool(calls & {"oncoming", "u_turn"}) or any(role.place == "oncoming" for role in roles)
    one_way = kind in ("street", "country") and (road.one_way or (far_kerb and not opposed))
    if road.one_way and (opposed or not one_way):
        raise InputError("a built one-way road has no junction and no oncoming traffic")
    kerbside = bool(calls & {"park", "swerve", "u_turn"}) or any(role.place.startswith("kerb") for role in roles)
    kerbside |= any(role.size[0] > 7 and role.first("turn") for role in roles)  # for the room that it needs
    walkers = any(role.crossing for role in roles)
    turns = [step.direction for step in cast.ego.agent.do if step.call == "turn"]
    if len(turns) > 2 or (len(turns) > 1 and kind == "roundabout"):
        raise InputError("a built road has two junctions or one roundabout at most; give a map with --road")
    top = max(getattr(item, "speed", None) or 0 for role in roles for item in (role, *role.agent.do))
    top = max(top, *(role.pace for role in roles)) + 5 * ("accelerate" in calls)
    priority = calls & {"yield", *AT_JUNCTION[1:]} or len(roles) > 1
    return Layout(
        kind=kind,
        lanes=_lanes(cast, opposed, rng),
        lane_width=3.7 if kind in HIGHWAYS else (3.3, 3.5)[rng.integers(2)],
        reach=200 * math.ceil((_SIGHT + top * expected_seconds(cast)) / 200),
        curve=road.curve,
        radius=50 * math.ceil(max(50, top**2 / 2.2) / 50) if road.curve else 100,
        rural="country" in (kind, road.kind),
        one_way=one_way,
        keep=cast.keep,
        parking=kerbside
        or (road.parking if road.parking is not None else kind == "street" and not walkers and rng.random() < 0.75),
        crossing=road.crossing and kind not in JUNCTIONS,
        control=(control_of(cast.script) or ("none" if priority else "lights")) if kind in JUNCTIONS else "none",
        second_junction=turns[0] if len(turns) > 1 else None,
        turns_from_any_lane=turns_from_any_lane and kind in JUNCTIONS,
    )


def _uses_kerb(role: Role, side: str) -> bool:
    parks = any(call == "park" and role.sides[index] == side for index, call in enumerate(role.agent.calls))
    return parks or (role.place == f"kerb_{side}" and bool(role.agent.do) and not role.first("wait"))


def _lanes(cast: Cast, opposed: bool, rng: np.random.Generator) -> int:
    """In each direction."""
    given, kind, calls = cast.script.road.lanes, cast.kind, cast.script.calls
    driving = [role for role in cast.order if role.lane is not None]
    borrows = given == 1 or (given is None and (kind == "country" or (opposed and kind == "street")))
    visited = [
        lane
        for role in driving
        for lane in role.lanes_visited(("overtake",) if borrows and role.may_borrow(cast.keep) else ())
    ]
    where = [SIGN[side] for side in cast.script.traffic.where if side in SIGN]
    needed = max(visited + where) - min(visited + where) + 1
    if "u_turn" in calls and kind != "roundabout":
        lengths = [role.size[0] for role in cast.order if role.first("u_turn")]
        needed = max(needed, 2 + (max(lengths) > 5) + (max(lengths) > 9))
    if kind == "roundabout" and max(needed, given or 1) > 1:
        raise InputError("a built roundabout has one lane, which leaves no room for this script")
    if given and given < needed and "u_turn" not in calls:
        raise InputError(f"the script's road has {given} lane(s) each way, but its agents need {needed}")
    if kind in HIGHWAYS:
        return max(needed, given or 3)
    single = (
        borrows
        or opposed
        or bool(calls & {"cross", "dart_out"})
        or kind == "roundabout"
        or (len(cast.order) > 1 and (kind in JUNCTIONS or cast.script.road.crossing))
    )
    return max(
        needed,
        given or (1 if single or (cast.ego.place not in SIGN and rng.random() < 0.3) else 2),
        2 * (cast.ego.place in SIGN),
    )
