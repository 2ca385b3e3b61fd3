"""The built-in reader: English to a script by rules, with no model and no download."""

import copy
import itertools
from typing import Any

from roadcast.errors import InputError
from roadcast.formats.files import validating
from roadcast.language.grammar import SUBORDINATE, Action, Parse
from roadcast.language.meaning import Meaning, Step, call
from roadcast.language.outline import Outline, Sketch
from roadcast.language.reading import Reading, check_length
from roadcast.language.words import Word, split
from roadcast.scene.tracks import EGO
from roadcast.traffic.casting import KINDS
from roadcast.traffic.script import THINGS, Script

_REACTIONS = ("brake", "stop", "swerve", "change_lane", "accelerate", "start", "cut_out")
_AT_A_PLACE = (
    "cross",
    "dart_out",
    "cross_traffic",
    "run_red_light",
    "wait",
    "walk_along",
    "oncoming",
    "cruise",
    "reverse",
    "wrong_way",
)
_SILENT = ("filler", "link", "article", "to", "be", "relation", "particle", "most")
_FLOWS = {"highway": 26, "on_ramp": 21, "off_ramp": 21, "country": 17}
_SWAPPED = (("turn", "yield"), ("turn", "run_red_light"), ("overtake", "yield"))
_REACTION_TIME = 0.7


def read(sentence: str) -> Reading:
    check_length(sentence)
    words = split(sentence)
    parse = Parse(words)
    outline = Outline(parse)
    made = _act(outline)
    for sketch in list(outline.sketches):
        outline.locate(sketch, sketch.party)
    ours = outline.sketches[0].steps
    if outline.road.get("light") == "turns_green" and not outline.sketches[0].has(
        "wait", "stop_at_line", "stop", "start", "brake"
    ):
        ours[:] = call("start") + [step for step in ours if step != {"call": "accelerate"}]
    _cue(outline, made)
    unused = _unused(words)
    _refuse_nonsense(outline, made, words, unused)
    if outline.two_way_pair and not any(_needs_two_lanes(sketch) for sketch in outline.sketches):
        outline.road["lanes"] = 1
    agents = [
        agent
        for sketch in outline.sketches
        if sketch is outline.sketch(sketch.party)
        for agent in _agents(outline, sketch)
    ]
    with validating("the sentence's script"):
        script = Script.model_validate(
            {**outline.look, "road": outline.road, "traffic": outline.traffic, "agents": agents}
        )
    return Reading(script, unused)


def _needs_two_lanes(sketch: Sketch) -> bool:
    return sketch.has("change_lane", "cut_in", "cut_out") or (
        sketch.side is not None and not sketch.parked and sketch.kind != "pedestrian"
    )


def _in_order(actions: list[Action]) -> list[Action]:
    """As they happen: "B after A" and "before B, A" both put A first."""
    ordered = list(actions)
    for index, action in enumerate(actions):
        opens = index == 0 or actions[index - 1].sentence != action.sentence
        if action.link == "after" and not opens and actions[index - 1].subjects == action.subjects:
            ordered[index - 1 : index + 1] = [action, actions[index - 1]]
        if action.link == "before" and opens and index + 1 < len(actions):
            ordered[index : index + 2] = [actions[index + 1], action]
    return ordered


def _act(outline: Outline) -> list[tuple[Action, Sketch, list[Step]]]:
    """Give every action's steps to its subjects, up to the first crash."""
    made, crashed = [], None
    for action in _in_order(outline.parse.actions):
        if (crashed is not None and action.link not in ("nested", "that", *SUBORDINATE)) or crashed not in (
            None,
            action.sentence,
        ):
            for word in action.words:
                word.used = False
            continue
        if action.verb.value in ("overtake", "collide", "follow", "tailgate", "cut", "block") and (
            action.passive or (action.verb.form == "ed" and action.object("by"))
        ):
            doer = action.object("by") or outline.latest_other(outline.parse.ego).party
            if action.verb.text != "stuck":
                action.objects, action.subjects = [(None, party) for party in action.subjects], [doer]
        for party in action.subjects:
            sketch = outline.sketch(party)
            if (steps := Meaning(outline, action, party).steps()) is not None:
                action.verb.used = True
                if repeated := _repeated(action, sketch, steps, made):
                    repeated.update(steps[0])
                    steps = [repeated]
                    sketch.steps[:] = [step for step in sketch.steps if step is not repeated]
                sketch.steps += steps
                made.append((action, sketch, steps))
                crashed = action.sentence if sketch.has("collide") else crashed
    return made


def _repeated(
    action: Action, sketch: Sketch, steps: list[Step], made: list[tuple[Action, Sketch, list[Step]]]
) -> Step | None:
    """The step that this action only says again, as a title and its description do."""
    if len(steps) != 1 or not sketch.steps or action.link == "then" or action.has("again"):
        return None
    last = sketch.steps[-1]
    same = last["call"] == steps[0]["call"] and all(steps[0].get(key, value) == value for key, value in last.items())
    apart = all(
        earlier.sentence < action.sentence for earlier, _, theirs in made if any(step is last for step in theirs)
    )
    return last if same and (apart or (last["call"] in ("turn", "wait") and action.link != "and")) else None


def _cue(outline: Outline, made: list[tuple[Action, Sketch, list[Step]]]) -> None:
    """Time the steps by one another, as the links between their clauses say."""
    for sketch in outline.sketches:
        _tidy(sketch)
    live = [
        (action, sketch, [step for step in steps if any(step is kept for kept in sketch.steps)])
        for action, sketch, steps in made
    ]
    cues: list[tuple[Sketch, Step, Sketch, Step | None, bool]] = []
    for index, (action, sketch, steps) in enumerate(live):
        same_sentence = [item for item in live if item[0].sentence == action.sentence]
        if action.verb.value == "be" and (metres := action.take("distance")):
            _cue_by_distance(outline, action, sketch, metres, same_sentence)
        if not steps:
            continue
        if seconds := action.take("delay"):
            first = steps[0] is sketch.steps[0]
            if first and not any(earlier for _, _, earlier in live[:index]):
                steps[0]["when"] = {"time": seconds}
            elif not first:
                sketch.steps.insert(
                    _index(sketch, steps[0]),
                    {
                        "call": "wait"
                        if sketch.steps[_index(sketch, steps[0]) - 1]["call"]
                        in ("stop", "stop_at_line", "park", "wait")
                        else "cruise",
                        "seconds": seconds,
                    },
                )
                continue
            else:
                steps[0]["when"] = {"delay": seconds}
        if (found := _cause(outline, live, index)) is not None:
            cues.append((sketch, steps[0], *found))
    for sketch, step, *_ in cues:
        _react_before_turning(sketch, step)
    waiting: set[tuple[str, str]] = set()
    for sketch, step, other, cause, ended in cues:
        when = step.get("when", {})
        if {"time", "within"} & when.keys() or (
            cause is not None and (other.id, sketch.id) in waiting and "when" in cause
        ):
            continue
        if (
            cause is None
            or (cause["call"] in _AT_A_PLACE and not ended)
            or (cause["call"] == "turn" and (other.fields.get("place") or other.has("cross_traffic")) and not ended)
        ):
            if cause is None and step["call"] in ("brake", "stop") and not other.parked and other.kind != "pedestrian":
                other.pace = other.pace or "slow"  # or there would be nothing to brake for
                other.fields |= (
                    {"speed": other.fields.get("speed", 0)}
                    if step["call"] == "stop" and "place" not in other.fields
                    else {}
                )
            step["when"] = {**when, "agent": other.id} if step["call"] in _REACTIONS[:4] else when
        else:
            step["when"] = {
                "agent": other.id,
                "step": _index(other, cause),
                "moment": "end" if ended else "start",
                "delay": when.get("delay", 0 if ended else _REACTION_TIME),
            }
        waiting.add((sketch.id, other.id))
        if not step["when"]:
            del step["when"]


def _index(sketch: Sketch, step: Step) -> int:
    return next(index for index, kept in enumerate(sketch.steps) if kept is step)


def _tidy(sketch: Sketch) -> None:
    """Plain driving before or after a manoeuvre is no step of its own, and to yield comes before the turn."""
    steps = sketch.steps
    if any(step["call"] != "cruise" or len(step) > 1 for step in steps):
        steps[:] = [
            step
            for index, step in enumerate(steps)
            if step != {"call": "cruise"} or (index and steps[index - 1]["call"] == "stop")
        ]
    else:
        del steps[1:]
    for index, (step, following) in enumerate(itertools.pairwise(list(steps))):
        if (step["call"], following["call"]) in _SWAPPED:
            steps[index : index + 2] = [following, step]
    if sketch.has("collide"):  # it steers into its target by itself
        steps[:] = [step for step in steps if step["call"] not in ("change_lane", "swerve", "yield")]


def _react_before_turning(sketch: Sketch, step: Step) -> None:
    """One who turns and must stop for something stops first, and then finishes the turn."""
    index = _index(sketch, step)
    if index and step["call"] in ("brake", "stop") and sketch.steps[index - 1]["call"] == "turn":
        sketch.steps[index - 1 : index + 1] = [step, sketch.steps[index - 1]]


def _cause(
    outline: Outline, live: list[tuple[Action, Sketch, list[Step]]], index: int
) -> tuple[Sketch, Step | None, bool] | None:
    """Whose step sets this action off, and whether at its end."""
    action, sketch, steps = live[index]
    reacts = steps[0]["call"] in _REACTIONS
    if steps[0]["call"] in (
        "cruise",
        "wait",
        "yield",
        "follow",
        "collide",
        "walk_along",
        "oncoming",
        "cross_traffic",
        "run_red_light",
        "dart_out",
        "stop_at_line",
        "wrong_way",
    ):
        return None
    later = list(
        itertools.takewhile(
            lambda item: item[0].sentence == action.sentence and item[0].link != "then", live[index + 1 :]
        )
    )
    for following, other, theirs in later:
        if other is sketch and theirs:
            break
        if (
            other is not sketch
            and (following.link in ("when", "after") or (reacts and following.link in ("nested", "that")))
            and (theirs or reacts)
        ):
            if reacts or following.link == "after":
                return other, _key_step(other, theirs), following.link == "after"
    named = [
        party
        for item, _, _ in [live[index], *(item for item in later if item[0].verb.value == "avoid")]
        for _, party in item.objects
    ]
    if reacts and named and named[0] is not sketch.party and named[0].kind != "ego":
        other = outline.sketch(named[0])
        return other, other.steps[-1] if other.steps else None, False
    for earlier, other, theirs in reversed(live[:index]):
        if other is sketch and theirs and theirs[0]["call"] not in ("cruise", "follow", "wait", "turn"):
            return None
        if other is not sketch and (theirs or other.id != EGO):
            cause = _key_step(other, theirs)
            ended = action.link == "then" or earlier.link in ("after", "until") or action.link == "before"
            passive = cause is None or cause["call"] in ("cruise", "wait", "follow", "walk_along")
            if steps[0]["call"] == "cross":
                return (other, cause, False) if cause and cause["call"] == "stop_at_line" else None
            if (
                (reacts or (ended and not passive and steps[0]["call"] != "turn"))
                and action.link not in ("nested", "that", "when", "while")
                and not (passive and other.id == EGO)
            ):
                return (
                    other,
                    cause,
                    (ended and not passive)
                    or (steps[0]["call"] == "start" and not passive and cause is not None and cause["call"] != "start"),
                )
            return None
    others = [other for other in outline.sketches[1:] if not other.steps and not other.parked and other.side is None]
    if (
        sketch.id == EGO
        and steps[0] is sketch.steps[0]
        and steps[0]["call"] in _REACTIONS[:4]
        and others
        and others[0].fields.get("relation") != "behind"
    ):
        return others[0], None, False
    return None


def _key_step(sketch: Sketch, steps: list[Step]) -> Step | None:
    return steps[-1] if steps else sketch.steps[-1] if sketch.steps else None


def _cue_by_distance(
    outline: Outline, action: Action, sketch: Sketch, metres: float, made: list[tuple[Action, Sketch, list[Step]]]
) -> None:
    """ "When we are 15 m away" times the nearest step in its sentence that can be timed."""
    at = next(index for index, item in enumerate(made) if item[0] is action)
    action.has("ahead", "behind", "away")
    for _, doer, steps in [*reversed(made[:at]), *made[at + 1 :]]:
        if steps and steps[0]["call"] not in ("cruise", "wait", "follow", "walk_along", "oncoming"):
            other = (
                sketch
                if sketch is not doer
                else outline.sketches[0]
                if doer.id != EGO
                else outline.latest_other(doer.party)
            )
            steps[0]["when"] = {"agent": other.id, "within": round(metres, 1)}
            return
    action.find("distance").used = False  # type: ignore[union-attr]


def _agents(outline: Outline, sketch: Sketch) -> list[dict[str, Any]]:
    fields = _placed(outline, sketch)
    agents = [{"id": sketch.id, "kind": sketch.kind, **fields, "do": sketch.steps}]
    for number, member in enumerate(outline.members(sketch)[1:], 1):
        spread = {
            "ahead": 1.1 * number
            if sketch.kind == "pedestrian"
            else 3.0 * number
            if sketch.kind in THINGS
            else 7.0 * number,
            "of": sketch.id,
            "place": fields.get("place", "same"),
        }
        static = sketch.parked or sketch.kind in ("pedestrian", *THINGS)
        if sketch.kind == "pedestrian" and (walk := sketch.last("cross", "dart_out", "walk_along")):
            spread["place"] = f"pavement_{walk.get('side') or sketch.side or outline.keep}"
        steps = copy.deepcopy([{key: value for key, value in step.items() if key != "behind"} for step in sketch.steps])
        agents.append(
            {
                "id": member.id,
                "kind": member.kind,
                **{key: value for key, value in fields.items() if key != "ahead"},
                **(spread if static else {}),
                "do": steps,
            }
        )
    return agents


def _placed(outline: Outline, sketch: Sketch) -> dict[str, Any]:
    fields, kind = dict(sketch.fields), sketch.kind
    relation = fields.pop("relation", None)
    self_placed = sketch.has(
        "cut_in", "pull_out", "merge", "cross_traffic", "run_red_light", "cross", "dart_out", "walk_along", "wrong_way"
    )
    if sketch.steps and self_placed:
        step = sketch.last("cut_in", "pull_out", "cross_traffic", "run_red_light", "cross", "dart_out", "walk_along")
        if step is not None and sketch.side and "side" not in step and (sketch.id != EGO or step["call"] == "pull_out"):
            step["side"] = sketch.side
    elif sketch.parked:
        fields["place"] = f"kerb_{sketch.side or outline.keep}"
    elif place := outline.by_compass(sketch):
        fields["place"] = place
    elif (
        kind == "bicycle"
        and sketch.side == outline.keep
        and "place" not in fields
        and not outline.road.get("lanes")
        and all(step["call"] == "cruise" for step in sketch.steps)
    ):
        if not any(step.get("target") == sketch.id for other in outline.sketches for step in other.steps):
            fields["place"], sketch.steps[:] = f"kerb_{sketch.side}", sketch.steps or call("cruise")
    elif sketch.side and "place" not in fields and not (sketch.id == EGO and outline.road.get("lanes") == 1):
        crossing = sketch.party.find("side", ("from", sketch.side)) and (
            outline.has_junction or outline.sketches[0].has("yield")
        )
        prefix = "pavement_" if kind == "pedestrian" else "kerb_" if kind in THINGS else "cross_" if crossing else ""
        fields["place"] = prefix + sketch.side
    if sketch.has("wrong_way") or (self_placed and not sketch.has("run_red_light") and fields.get("place") == "same"):
        fields.pop("place", None)
    if sketch.id == EGO:
        fields = {
            key: value
            for key, value in fields.items()
            if key == "speed" or value in ("left", "right", "kerb_left", "kerb_right")
        }
    if relation == "behind" and "ahead" not in fields and not sketch.has("overtake", "follow", "collide"):
        fields["ahead"] = -18.0
    for name, other, distance in sketch.party.relations[:1]:
        base = outline.sketch(other)
        if (
            sketch.id != EGO
            and not sketch.has("overtake", "follow", "collide", "cut_in", "dart_out")
            and not base.party.relations
        ):
            fields |= {"of": base.id, "ahead": {"ahead": 1, "behind": -1, "beside": 0}[name] * (distance or 16.0)}
            fields.setdefault("place", "left" if name == "beside" else "same")
    for name, other, distance in outline.sketches[0].party.relations:
        if (
            other is sketch.party
            and "ahead" not in fields
            and sketch.id != EGO
            and not outline.sketches[0].has("cut_in", "follow")
        ):
            fields |= (
                {"ahead": (1 if name == "behind" else -1) * (distance or 18.0)} if distance or name == "ahead" else {}
            )
            fields |= {"place": "left"} if name == "beside" and "place" not in fields else {}
    if (
        sketch.pace in ("slow", "fast")
        and "speed" not in fields
        and outline.traffic.get("density") != "jam"
        and not sketch.parked
        and not sketch.has("dart_out", "pull_out", "wait", "start")
    ):
        ours = outline.sketches[0].fields.get("speed") or _FLOWS.get(outline.road.get("kind", ""), 10)
        speed = min(ours, KINDS[kind][2]) * 0.5 if sketch.pace == "slow" else min(ours + 6, 2 * KINDS[kind][2])  # type: ignore[index]
        if not (sketch.pace == "fast" and sketch.has("overtake")):
            fields["speed"] = round(speed, 1)
    return fields


def _unused(words: list[Word]) -> list[str]:
    """Runs of words that changed nothing, without the small words around them."""
    runs, run = [], []  # type: list[str], list[Word]
    for word in [*words, Word("link", "stop", ".", used=True)]:
        if word.tag != "link" and (word.tag in _SILENT or not word.used):
            run.append(word)
            continue
        marks = [
            index
            for index, item in enumerate(run)
            if not item.used and (item.tag not in _SILENT or (item.tag == "particle" and " " in item.text))
        ]
        if marks:
            runs.append(" ".join(item.text for item in run[marks[0] : marks[-1] + 1]))
        run = []
    return runs


def _refuse_nonsense(
    outline: Outline, made: list[tuple[Action, Sketch, list[Step]]], words: list[Word], unused: list[str]
) -> None:
    anchors = sum(
        word.used
        and word.tag in ("setting", "party", "label", "side", "speed", "region")
        and word.value not in ("ego", "pronoun", "anyone")
        for word in words
    )
    acts = sum(bool(steps) for _, _, steps in made)
    unknown = sum(word.tag == "unknown" for word in words)
    orphaned = (
        any(not action.subjects and not action.verb.used for action in outline.parse.actions)
        and not acts
        and len(outline.sketches) == 1
    )
    ours = outline.parse.names_ego and acts
    if not (ours and (anchors or unknown < 3)) and (
        orphaned
        or not anchors + acts + len(outline.traffic)
        or (unknown and not anchors)
        or unknown >= 2 * (anchors + acts) + bool(acts)
    ):
        detail = f"did not understand {', '.join(map(repr, unused[:4]))}" if unused else "found nothing to show"
        raise InputError(f'this does not describe a drive: {detail}. Try "a truck cuts in from the left and we brake"')
