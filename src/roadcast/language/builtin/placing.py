"""From sketches to the script's agents: where each starts, and how fast."""

import copy
import re
from typing import Any

from roadcast.language.builtin.clause import call
from roadcast.language.builtin.outline import Outline
from roadcast.language.builtin.sketch import Sketch
from roadcast.traffic.casting import FLOWS
from roadcast.traffic.roles import KINDS
from roadcast.traffic.script import THINGS

Fields = dict[str, Any]
_SIDED = ("cut_in", "pull_out", "cross_traffic", "run_red_light", "cross", "dart_out", "walk_along")
_PURSUITS = ("overtake", "follow", "collide", "cut_in", "dart_out")
_APART = 17.0  # metres, where the sentence says only "behind" or "ahead"


def agents_of(outline: Outline, sketch: Sketch) -> list[Fields]:
    """One for each member of its party."""
    fields = dict(sketch.fields)
    _lane(outline, sketch, fields)
    _distance(outline, sketch, fields)
    _speed(outline, sketch, fields)
    if sketch is outline.ego:
        fields = {
            key: value
            for key, value in fields.items()
            if key == "speed" or value in ("left", "right", "kerb_left", "kerb_right")
        }
    agents = [{"id": sketch.id, "kind": sketch.kind, **fields, "do": sketch.steps}]
    mirrored = any(phrase.has("each_side") for phrase in (sketch.party, *outline.parse.actions))
    for step in sketch.steps if mirrored else ():
        step |= {"side": step.get("side", outline.keep)} if step["call"] in (*_SIDED, "overtake") else {}
    walk = sketch.last("cross", "dart_out", "walk_along")
    spacing = 1.9 if sketch.kind == "pedestrian" else 3.0 if sketch.kind in THINGS else 7.0 * sketch.parked
    place = (
        f"pavement_{(walk or {}).get('side') or sketch.side or outline.keep}"
        if sketch.kind == "pedestrian"
        else fields.get("place", "same")
    )
    for number, member in enumerate(outline.members(sketch)[1:], 1):
        own = {key: value for key, value in fields.items() if key != "ahead"}
        row = {"place": place, "ahead": round(spacing * number, 1), "of": sketch.id} if spacing else {}
        steps = copy.deepcopy([{key: value for key, value in step.items() if key != "behind"} for step in sketch.steps])
        if mirrored and number % 2:
            own, row, steps = _mirrored(own), _mirrored(row), [_mirrored(step) for step in steps]
        agents.append({"id": member.id, "kind": member.kind, **own, **row, "do": steps})
    return agents


def _mirrored(fields: Fields) -> Fields:
    swap = {"left": "right", "right": "left"}
    return {
        key: re.sub("left|right", lambda found: swap[found[0]], value) if key in ("side", "place") else value
        for key, value in fields.items()
    }


def _lane(outline: Outline, sketch: Sketch, fields: Fields) -> None:
    side, is_ego = sketch.side, sketch is outline.ego
    if sketch.has(*_SIDED, "merge", "wrong_way") and not sketch.has("overtake"):  # the step says where it starts
        if (step := sketch.last(*_SIDED)) and side and (not is_ego or step["call"] == "pull_out"):
            step.setdefault("side", side)
        crosses = (sketch.last("cross_traffic", "run_red_light") or {}).get("side")
        overruled = crosses and sketch.place not in ("left", "right", "oncoming")
        if overruled or sketch.has("wrong_way") or (sketch.place == "same" and not sketch.has("run_red_light")):
            fields.pop("place", None)
    elif sketch.parked:
        fields["place"] = f"kerb_{side or outline.keep}"
    elif place := outline.by_compass(sketch):
        fields["place"] = place
    elif (
        not side
        or "place" in fields
        or (side == outline.keep and sketch.has("exit") and not sketch.has("change_lane"))
        or (is_ego and outline.road.get("lanes") == 1)
    ):
        return
    elif sketch.kind == "bicycle" and side == outline.keep and sketch.only("cruise"):
        if not any(step.get("target") == sketch.id for other in outline.sketches for step in other.steps):
            fields["place"], sketch.steps[:] = f"kerb_{side}", sketch.steps or call("cruise")
    elif sketch.kind in ("pedestrian", *THINGS):
        fields["place"] = f"pavement_{side}" if sketch.kind == "pedestrian" else f"kerb_{side}"
    else:
        crosses = sketch.party.find("side", ("from", side)) and (outline.has_junction or outline.ego.has("yield"))
        fields["place"] = f"cross_{side}" if crosses else side


def _distance(outline: Outline, sketch: Sketch, fields: Fields) -> None:
    if sketch is outline.ego or sketch.has(*_PURSUITS):
        return
    if sketch.relation == "behind":
        fields.setdefault("ahead", -_APART)
    for relation, other, metres in sketch.party.relations[:1]:
        if not other.relations and relation != "from_behind":
            fields |= {
                "of": outline.sketch(other).id,
                "ahead": {"ahead": 1, "behind": -1, "beside": 0}[relation] * (metres or _APART),
            }
            fields.setdefault("place", "left" if relation == "beside" else "same")
    for relation, other, metres in outline.ego.party.relations:
        if other is sketch.party and relation != "from_behind" and not outline.ego.has("cut_in", "follow", "overtake"):
            if relation == "beside":
                fields.setdefault("place", "left")
            elif metres or relation == "ahead":
                fields.setdefault("ahead", (1 if relation == "behind" else -1) * (metres or _APART))


def _speed(outline: Outline, sketch: Sketch, fields: Fields) -> None:
    """Turn "slow" and "fast" into a speed."""
    settled = (
        "speed" in fields
        or sketch.parked
        or sketch.kind in THINGS
        or sketch.has("dart_out", "pull_out", "wait", "start")
    )
    if settled or outline.traffic.get("density") == "jam":
        return
    usual = outline.ego.fields.get("speed") or FLOWS.get(outline.road.get("kind", ""), 10)
    top = KINDS[sketch.kind].top_speed  # type: ignore[index]
    if sketch.pace == "slow":
        fields["speed"] = round(min(usual, top) / 2, 1)
    if sketch.pace == "fast" and not sketch.has("overtake"):
        fields["speed"] = round(min(usual + 6, 2 * top, 60), 1)
