"""Which of the library's calls an action stands for."""

from collections.abc import Callable

from roadcast.language.builtin import encounters, junctions, pacing, parking, steering
from roadcast.language.builtin.clause import (
    CROSSING,
    JUNCTIONS,
    MOTION,
    OFF_RAMP,
    RED,
    SIGNALS,
    Clause,
    Steps,
    call,
)
from roadcast.language.builtin.phrases import SUBORDINATE
from roadcast.language.builtin.sketch import Step
from roadcast.language.builtin.walking import is_on_foot, on_foot
from roadcast.traffic.network import other_side


def steps_of(c: Clause) -> Steps:
    """None if the action has no effect."""
    if c.action.negated:
        return _negated(c)
    steps = on_foot(c) if is_on_foot(c) else _driving(c)
    if steps is None:
        return None
    if c.verb in ("brake", "slam", "stop") and (waited := c.action.object("for")) is not None:
        c.send_across(c.outline.sketch(waited), "cross")
    _qualify(c, steps)
    if c.action.verb.value != "be" or c.action.link not in SUBORDINATE:
        c.outline.locate(c.me, c.action)
    return steps


def _qualify(c: Clause, steps: list[Step]) -> None:
    """Speeds and durations."""
    action, me, speeds = c.action, c.me, c.outline.speeds(c.action)
    goal = speeds[-1][0] if speeds and speeds[-1][1] else None
    if goal is not None and c.verb != "cruise" and (not steps or steps[-1]["call"] == "cruise"):
        # As in "we go from 60 to 40 mph".
        before = speeds[0][0] if len(speeds) > 1 else me.fields.get("speed", goal + bool(c.particle("down")))
        steps[-1:] = call("brake" if goal < before else "accelerate", force=c.force)
    paced = next((step for step in steps if step["call"] in ("accelerate", "brake", "start", "cruise")), None)
    if (
        paced
        and speeds
        and (paced["call"] != "cruise" or (me.steps and not c.outline.parse.known.labelled))
        and (paced["call"] != "brake" or speeds[-1][1])
    ):
        paced["speed"] = speeds.pop()[0]
    if paced and action.has("match") and (leader := c.target()) and (given := leader.party.find("speed")):
        paced["speed"] = round(given.value, 2)
    if speeds and (me.only("cruise") or c.outline.parse.known.labelled):
        me.fields.setdefault("speed", speeds[0][0])
    elif speeds:
        steps[:0] = call("cruise", speed=speeds[0][0], seconds=0.5)
    if c.verb not in ("brake", "accelerate", "stop", "reverse", "start", "park") and not me.steps:
        me.pace = me.pace or action.take("pace") or ("fast" if c.verb == "rush" and me.kind == "pedestrian" else None)
    if action.take("state", "resting"):
        me.fields["speed"] = 0
    last = steps[-1]["call"] if steps else None
    if last in ("cruise", "wait", "follow", "walk_along") and (seconds := action.take("seconds")):
        steps[-1]["seconds"] = seconds
    elif last == "cruise" and speeds and c.outline.next_link(action) == "then":
        steps[-1]["seconds"] = 2.5
    if last in ("stop", "stop_at_line", "park") and (seconds := action.take("seconds")):
        steps += call("wait", seconds=seconds)


def _negated(c: Clause) -> Steps:
    me, denial = c.me, c.action.find("not")
    if c.verb in ("stop", "brake", "yield", "wait") and not me.has("run_red_light"):
        own_signal = c.action.take("setting", *RED) or (
            c.outline.mentions(*RED) and not c.outline.anyone_has("run_red_light")
        )
        if own_signal:
            return junctions.run_light(c)
    if c.verb == "collide" and denial and denial.text in ("nearly", "almost"):
        return encounters.avoid(c)
    if (
        c.verb == "turn"
        and c.is_ego
        and (c.outline.anyone_has("turn") or c.at(*JUNCTIONS))
        and not c.outline.next_verb(c.action, "turn")
    ):
        return c.go_straight()
    if c.verb == "yield" and not c.is_ego:
        return c.cross_junction() if not me.steps and "place" not in me.fields else []
    for word in c.action.words:
        word.used |= word.tag in ("side", "particle")
    directed = any(word.tag in ("side", "particle", "relation", "speed") for word in c.action.words)
    if c.verb in ("go", "start") and not directed and not me.steps:
        return call("wait")
    return call("cruise") * (c.verb in ("stop", "brake", "slam", "accelerate", "yield") and not is_on_foot(c))


def _driving(c: Clause) -> Steps:
    if (c.action.has("wrong_way") or c.party.has("wrong_way")) and not c.me.has("wrong_way") and c.verb != "u_turn":
        c.me.steps += call("wrong_way")
    if c.me.has("wrong_way") and c.verb in MOTION and not c.is_ego:
        c.action.has("oncoming", "our_lane")
        return []
    if (steps := junctions.through_red(c)) is not None:
        return steps
    if (
        c.verb in MOTION
        and not c.is_ego
        and (c.me.last_call == "u_turn" or (c.verb == "come" and c.me.has("overtake")))
    ):
        c.action.has("back", "past", "oncoming", "our_lane")
        return []  # that follows from what it has just done
    if c.action.link == "when" and c.verb in ("go", "come") and c.action.find("distance"):
        c.action.verb.value = "be"  # as in "when we get within 20 m"
        return []
    if c.verb in (*MOTION, "reverse", "turn") and c.particle("into") and c.direct and c.action.object("into"):
        backing = pacing.reverse(c) if c.verb == "reverse" or c.action.has("backwards") else None
        return (backing or []) + (encounters.collide(c) or [])
    if c.verb in (*MOTION, "overtake", "cross", "turn", "exit") and (steps := steering.approaching(c)) is not None:
        return steps
    if c.verb == "veer" and c.direct and c.direct[0].kind == "pedestrian":
        c.action.has("around", "past")
        return steering.swerve(c)
    if c.verb in MOTION and (
        c.action.object("past", "around")
        or (c.particle("past", "by") and not c.others and not c.at(*JUNCTIONS, *SIGNALS, CROSSING, OFF_RAMP))
    ):
        c.action.has("past", "around", "by")
        return encounters.overtake(c)
    return _VERBS.get(c.verb, _motion if c.verb in MOTION else lambda c: None)(c)


def _motion(c: Clause) -> Steps:
    action = c.action
    if (
        c.says("tak", "took", "mak", "made")
        and action.find("unknown")
        and not any(map(action.find, ("side", "particle", "setting")))
    ):
        return None  # as in "to take a call"
    if c.verb == "cruise" and action.find("state"):
        return call("wait") if action.find("seconds") and action.take("state") else []
    if c.verb == "cruise" and c.me.has("brake", "accelerate") and c.outline.next_verb(action, "accelerate", "brake"):
        return call("cruise", seconds=2.5)
    if action.has("backwards") or (
        c.verb in ("go", "rush") and c.particle("back") and action.find("distance") and not c.me.has("overtake")
    ):
        return pacing.reverse(c)
    if direction := steering.turning(c):
        return junctions.turn(c, direction)
    lane_rules = (
        () if c.verb in ("cruise", "continue") else (steering.moving_back, steering.cutting, steering.changing_lane)
    )
    for rule in (steering.by_ramp, parking.at_kerb, *lane_rules):
        if (steps := rule(c)) is not None:
            return steps
    if not c.is_ego and (c.from_a_side or c.particle("across") or c.party.find("particle", "across")):
        return c.cross_junction()
    if c.verb == "veer":
        return steering.swerve(c)
    if c.verb == "cruise" and (
        action.object("behind") or (action.find("distance") and c.is_ego and not action.object("with"))
    ):
        return encounters.follow(c)
    if action.has("opposite_lane"):
        passing = c.me.has("overtake") or c.outline.next_verb(action, "overtake")
        return [] if passing else call("wrong_way" if c.is_ego else "oncoming")
    return _going_on(c)


def _going_on(c: Clause) -> Steps:
    action, me = c.action, c.me
    resumes = call("start") * (me.is_standing and c.verb not in ("cruise", "come") and not action.guessed)
    through = c.particle("through", "across", "over", "around") or c.says("enter", "negotiat", "navigat")
    if (action.has("straight") and c.outline.has_junction) or (through and c.at(*JUNCTIONS, *SIGNALS)):
        return resumes + c.go_straight()
    action.has("steady", "home", "our_lane", "along", "again")
    if me.is_standing and c.verb == "cruise":
        return call("wait")
    if c.verb in ("rush", "pull") and action.has("away", "off"):
        return resumes or call("accelerate", force="hard" if c.verb == "rush" else None)
    if c.verb == "continue" and me.has("brake") and not resumes:
        return call("accelerate")
    if c.verb == "come" or c.particle("beside") or (c.verb == "pull" and c.outline.next_verb(action, "overtake")):
        return []
    if c.verb in ("cut", "switch", "pull", "merge", "walk"):
        return resumes or None
    if c.says("creep", "crawl", "inch"):
        me.pace = me.pace or "slow"
    return resumes or call("cruise")


def _cross(c: Clause) -> Steps:
    if c.particle("opposite_lane"):
        return steering.swerve(c)
    if c.particle("lane") or c.action.find("lanes") or c.particle("our_lane").startswith("into"):
        c.verb = "switch"
        return steering.cutting(c) or steering.changing_lane(c)
    return c.go_straight() if c.is_ego else c.cross_junction()


def _echo(c: Clause) -> Steps:
    """ "So do we": the steps of whoever acted before."""
    actions = c.outline.parse.actions
    model = next((party for action in actions[: actions.index(c.action)][::-1] for party in action.subjects), c.party)
    steps = [step for step in c.outline.sketch(model).steps if step.get("target") != c.me.id]
    if steps and (side := c.party.side("from", "on", "to")) and "side" in steps[0]:  # "the same from the right"
        steps[0] = {**steps[0], "side": side}
    if model is c.party:
        return None
    return [{key: value for key, value in step.items() if key != "when"} for step in steps]


def _weave(c: Clause) -> Steps:
    if c.particle("past") or c.action.object("past"):
        return encounters.overtake(c)
    if c.particle("back") or any(word.text.startswith("into") and "lane" in word.text for word in c.action.words):
        c.verb = "switch"
        return _motion(c)
    side = c.action.side("bare", "to") or "left"
    c.action.has("lane", "in", "out", "through")
    return call("swerve", side=side, distance=1.2) + call("swerve", side=other_side(side), distance=1.2)


_VERBS: dict[str, Callable[[Clause], Steps]] = {
    "turn": junctions.turn,
    "u_turn": junctions.u_turn,
    "exit": junctions.leave,
    "accelerate": pacing.accelerate,
    "brake": pacing.brake,
    "stop": pacing.stop,
    "wait": pacing.wait,
    "block": pacing.block,
    "start": pacing.start,
    "reverse": pacing.reverse,
    "park": parking.park,
    "overtake": encounters.overtake,
    "follow": encounters.follow,
    "tailgate": encounters.follow,
    "yield": encounters.give_way,
    "collide": encounters.collide,
    "cross": _cross,
    "avoid": encounters.avoid,
    "weave": _weave,
    "echo": _echo,
    "slam": lambda c: call("brake", force="hard"),
    "see": encounters.see,
    "be": lambda c: [],
}
