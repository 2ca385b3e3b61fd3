"""Going through a text's actions as they happen, and giving each one's steps to whoever does it."""

from roadcast.language.builtin.clause import Clause, call
from roadcast.language.builtin.cues import Deed
from roadcast.language.builtin.outline import Outline
from roadcast.language.builtin.phrases import SUBORDINATE, Action
from roadcast.language.builtin.sketch import Sketch, Step
from roadcast.language.builtin.verbs import steps_of
from roadcast.traffic.script import THINGS

_AIMED = ("overtake", "collide", "follow", "tailgate", "cut", "block")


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


def act(outline: Outline) -> list[Deed]:
    """Give every action's steps to its subjects, up to the first crash."""
    deeds: list[Deed] = []
    crash: Action | None = None
    for action in _in_order(outline.parse.actions):
        if crash and _is_aftermath(outline, action, crash):
            continue
        if _is_heading(outline, action):
            action.verb.used = True
            continue
        _find_doer(outline, action)
        for party in action.subjects:
            doer = outline.sketch(party)
            steps = steps_of(Clause(outline, action, party))
            if steps is None or (action.guessed and steps == call("cruise")):
                continue
            action.verb.used = not action.guessed
            if _repeats(action, doer, steps, deeds):
                steps[0] = {**doer.steps.pop(), **steps[0]}
            doer.steps += steps
            deeds.append(Deed(action, doer, steps))
            crash = crash or (action if doer.has("collide") else None)
    return deeds


def _is_aftermath(outline: Outline, action: Action, crash: Action) -> bool:
    """Whether it is what someone in a crash does afterwards."""
    crashed = {*crash.subjects, crash.object() or outline.parse.ego}
    involved = outline.parse.known.labelled or not crashed.isdisjoint(action.subjects)
    leads_up = action.sentence == crash.sentence and action.link in ("nested", "that", *SUBORDINATE)
    return involved and not leads_up


def _is_heading(outline: Outline, action: Action) -> bool:
    """As in "Cut-out: the car ahead leaves our lane"."""
    marks = [word.text for word in outline.parse.words if word.value == "stop" and word.tag == "link"]
    bare = not action.objects and not any(action.find(tag) for tag in ("side", "speed", "distance"))
    more_follows = marks[:1] == [":"] and any(other.sentence for other in outline.parse.actions)
    return action.implicit and action.sentence == 0 and bare and more_follows


def _find_doer(outline: Outline, action: Action) -> None:
    """Turn a passive round, and give a verb such as "cut-in", which names nobody, to another than the ego."""
    verb, parse = action.verb, outline.parse
    passive = action.passive or ((verb.form == "ed" or action.implicit) and action.object("by") is not None)
    if passive and (verb.value in _AIMED or "check" in verb.text) and verb.text != "stuck":
        named = [party for relation, party in action.objects if relation in ("by", None)] * bool(action.object("by"))
        doers = named or [outline.latest_other(parse.ego).party if action.subjects == [parse.ego] else parse.ego]
        action.objects, action.subjects = [(None, party) for party in action.subjects], doers
    reflexive = action.subjects == [parse.ego] and action.object(None) is parse.ego
    if verb.value in _AIMED and reflexive and parse.parties[1:]:
        action.subjects = parse.parties[-1:]  # the ego does nothing to itself
    if action.implicit and not action.objects and verb.value in ("cut", "tailgate", "cross"):
        busy = [party for item in parse.actions for party in (*item.subjects, item.object())]
        idle = [
            sketch.party for sketch in outline.sketches[1:] if sketch.party not in busy and sketch.kind not in THINGS
        ]
        action.subjects = idle[:1] or (action.subjects if verb.value == "cross" else [outline.new_car().party])


def _repeats(action: Action, doer: Sketch, steps: list[Step], deeds: list[Deed]) -> bool:
    """Whether an action only says its subject's last step again, as a title and its description do."""
    if len(steps) != 1 or not doer.steps or action.link == "then" or action.has("again"):
        return False
    last = doer.steps[-1]
    same = all(steps[0].get(key, value) == value for key, value in last.items())
    apart = all(deed.action.sentence < action.sentence for deed in deeds if any(step is last for step in deed.steps))
    return same and (apart or (last["call"] in ("turn", "wait", "follow") and action.link != "and"))
