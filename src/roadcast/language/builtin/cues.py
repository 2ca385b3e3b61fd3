"""Timing the steps by one another, as the links between their clauses say."""

import itertools
from typing import NamedTuple

from roadcast.language.builtin.outline import Outline
from roadcast.language.builtin.phrases import Action
from roadcast.language.builtin.sketch import Sketch, Step

_EVASIVE = ("brake", "stop", "swerve", "change_lane")
_REACTIONS = (*_EVASIVE, "accelerate", "start", "cut_out", "reverse")
_PASSIVE = ("cruise", "wait", "follow", "walk_along", "oncoming")
_SELF_TIMED = (*_PASSIVE, "yield", "collide", "cross_traffic", "run_red_light", "dart_out", "stop_at_line", "wrong_way")
_AT_A_PLACE = (*_PASSIVE, "cross", "dart_out", "cross_traffic", "run_red_light", "reverse", "wrong_way", "u_turn")
_SWAPPED = (("turn", "yield"), ("turn", "run_red_light"), ("overtake", "yield"), ("collide", "turn"))
_REACTION_TIME = 0.7
_FURTHER_ON = 30.0  # metres from one who crosses to the next


class Deed(NamedTuple):
    action: Action
    doer: Sketch
    steps: list[Step]


class _Cause(NamedTuple):
    other: Sketch
    step: Step | None
    ended: bool = False


def cue(outline: Outline, deeds: list[Deed]) -> None:
    for sketch in outline.sketches:
        _tidy(sketch)
    deeds = [deed._replace(steps=[step for step in deed.steps if deed.doer.index(step) >= 0]) for deed in deeds]
    caused = []
    for index, (action, doer, steps) in enumerate(deeds):
        if action.verb.value == "be" and action.find("distance"):
            _by_distance(outline, deeds, index)
        if steps and not _delayed(deeds, index) and (cause := _cause(outline, deeds, index)):
            caused.append((deeds[index], cause))
            at = doer.index(steps[0])
            in_turn = at and doer.steps[at - 1]["call"] == "turn" and steps[0]["call"] in ("brake", "stop")
            if in_turn and action.link != "then" and deeds[index - 1].action.link != "after":
                doer.steps[at - 1 : at + 1] = [steps[0], doer.steps[at - 1]]  # it stops, then finishes its turn
    for deed, cause in caused:
        _set_when(deed, cause)


def _tidy(sketch: Sketch) -> None:
    """Plain driving before or after a manoeuvre is no step of its own, and to yield comes before the turn."""
    steps = sketch.steps
    steps[:] = [step for step in steps if step != {"call": "cruise"}] or steps[:1]
    for index, (step, following) in enumerate(itertools.pairwise(list(steps))):
        if (step["call"], following["call"]) in _SWAPPED:
            steps[index : index + 2] = [following, step]
    if sketch.has("collide"):  # it steers into its target by itself
        steps[:] = [step for step in steps if step["call"] not in ("change_lane", "swerve", "yield", "cut_in")]


def _delayed(deeds: list[Deed], index: int) -> bool:
    """Apply "after 3 seconds". True if that settles when the step starts."""
    action, doer, (step, *_) = deeds[index]
    if not (seconds := action.take("delay")):
        return False
    if at := doer.index(step):
        standing = doer.steps[at - 1]["call"] in ("stop", "stop_at_line", "park", "wait")
        doer.steps.insert(at, {"call": "wait" if standing else "cruise", "seconds": seconds})
        return True
    first = not any(step["call"] not in _PASSIVE for deed in deeds[:index] for step in deed.steps)
    step["when"] = {"time" if first else "delay": seconds}
    return first


def _by_distance(outline: Outline, deeds: list[Deed], index: int) -> None:
    """ "When we are 15 m away" times the nearest step in its sentence that can be timed."""
    action, measured, _ = deeds[index]
    for other, doer, steps in [*reversed(deeds[:index]), *deeds[index + 1 :]]:
        if steps and steps[0]["call"] not in _PASSIVE and other.sentence == action.sentence:
            second = outline.latest_other(doer.party) if doer is outline.ego else outline.ego
            action.has("ahead", "behind", "away")
            if steps[0]["call"] == "cut_in":  # it makes that gap by itself
                steps[0]["gap"] = round(action.take("distance"), 1)
                return
            steps[0]["when"] = {
                "agent": (second if measured is doer else measured).id,
                "within": round(action.take("distance"), 1),
            }
            return


def _latest(deed: Deed) -> Step | None:
    return next(reversed(deed.steps or deed.doer.steps), None)


def _cause(outline: Outline, deeds: list[Deed], index: int) -> _Cause | None:
    """Whose step sets this one off."""
    action, doer, (step, *_) = deeds[index]
    if step["call"] in _SELF_TIMED:
        return None
    reacts = step["call"] in _REACTIONS and not (
        step["call"] == "start" and outline.anyone_has("pull_out", "cut_in", "dart_out")
    )
    rest = deeds[index + 1 :]
    later = list(
        itertools.takewhile(lambda deed: deed.action.sentence == action.sentence and deed.action.link != "then", rest)
    )
    for deed in itertools.takewhile(lambda deed: deed.doer is not doer or not deed.steps, later):
        link = deed.action.link
        causes = link == "after" or (reacts and link in ("when", "nested", "that"))
        if causes and deed.doer is not doer and (deed.doer.steps or reacts):
            return _Cause(deed.doer, _latest(deed), link == "after" and bool(deed.steps))
    avoiding = [deed.action for deed in later if deed.action.verb.value == "avoid"]
    named = [
        party
        for item in (action, *avoiding)
        for _, party in item.objects
        if party not in (doer.party, outline.parse.ego)
    ]
    if reacts and named:
        other = outline.sketch(named[0])
        return _Cause(other, other.steps[-1] if other.steps else None)
    for deed in reversed(deeds[:index]):
        if deed.doer is doer and deed.steps and deed.steps[0]["call"] not in (*_PASSIVE, "turn"):
            return None
        if deed.doer is not doer and (deed.steps or deed.doer is not outline.ego):
            return _following(outline, deeds[index], deed)
    if doer is outline.ego and not doer.index(step) and step["call"] in _EVASIVE:
        return next(
            (_Cause(other, other.last("wrong_way")) for other in outline.sketches[1:] if _is_in_the_way(other)), None
        )
    return None


def _is_in_the_way(other: Sketch) -> bool:
    return other.has("wrong_way") or not (other.steps or other.parked or other.side or other.relation == "behind")


def _following(outline: Outline, deed: Deed, earlier: Deed) -> _Cause | None:
    """How a step depends on what another did in the clause before."""
    name, link, cause = deed.steps[0]["call"], deed.action.link, _latest(earlier)
    passive = cause is None or cause["call"] in _PASSIVE[:4]
    if name == "cross" and link == "then" and cause and cause["call"] == "cross":
        if outline.ego.has("wait", "stop", "stop_at_line"):
            return _Cause(earlier.doer, cause, ended=True)
        deed.doer.fields |= {"of": earlier.doer.id, "ahead": _FURTHER_ON}
        return None
    if name == "cross":
        waits = cause and (cause["call"] == "stop_at_line" or (cause["call"] == "stop" and link == "then"))
        return _Cause(earlier.doer, cause, link == "then") if waits else None
    if name == "overtake" and cause and cause["call"] in ("brake", "stop", "park") and earlier.doer is not outline.ego:
        return _Cause(earlier.doer, cause)
    if name == "overtake" and cause and cause["call"] in ("change_lane", "cut_out") and link != "purpose":
        return _Cause(earlier.doer, cause, ended=True)
    forced = link == "nested" and name in _EVASIVE and not passive and earlier.doer is outline.ego
    if (link in ("nested", "that", "when", "while") and not forced) or (passive and earlier.doer is outline.ego):
        return None
    ended = link in ("then", "before") or earlier.action.link in ("after", "until")
    ended = not passive and (ended or (name == "start" and cause is not None and cause["call"] != "start"))
    return _Cause(earlier.doer, cause, ended) if name in _REACTIONS or (ended and name != "turn") else None


def _is_timed_by(step: Step, other: Sketch, theirs: Step) -> bool:
    """Whether a step answers the start of another's, and not the other's coming near."""
    from_elsewhere = theirs["call"] == "turn" and (other.place or other.has("cross_traffic"))
    return theirs["call"] == step["call"] or not (theirs["call"] in _AT_A_PLACE or from_elsewhere)


def _set_when(deed: Deed, cause: _Cause) -> None:
    step, (other, theirs, ended) = deed.steps[0], cause
    when = step.get("when", {})
    their_cue = theirs.get("when", {}) if theirs else {}
    if "within" in when or (their_cue.get("agent") == deed.doer.id and "step" in their_cue):  # or each would wait
        return
    if theirs is not None and other.index(theirs) >= 0 and (ended or _is_timed_by(step, other, theirs)):
        delay = when.get("delay", 0 if ended else _REACTION_TIME * (1 + (step["call"] == "change_lane")))
        step["when"] = {
            "agent": other.id,
            "step": other.index(theirs),
            "moment": "end" if ended else "start",
            "delay": delay,
        }
    elif step["call"] in _EVASIVE:
        metres = deed.action.unused().take("distance")
        step["when"] = {**when, "agent": other.id, **({"within": round(metres, 1)} if metres else {})}
        slows = step["call"] in ("brake", "stop") and "speed" not in step
        if slows and theirs is None and not other.parked and other.kind != "pedestrian":
            other.pace = other.pace or "slow"  # or there would be nothing to brake for
            if step["call"] == "stop" and "place" not in other.fields:
                other.fields.setdefault("speed", 0)
