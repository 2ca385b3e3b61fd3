"""What the verbs mean that change a speed: setting off, braking, stopping, waiting."""

from roadcast.language.builtin import encounters, steering
from roadcast.language.builtin.clause import (
    CROSSING,
    HIGHWAY,
    JUNCTIONS,
    RED,
    SIGNALS,
    Clause,
    Steps,
    call,
)
from roadcast.language.builtin.outline import Step
from roadcast.language.builtin.phrases import SUBORDINATE

_LINE = ("line", True)


def accelerate(c: Clause) -> Steps:
    c.action.has("away", "again")
    force = (
        c.force
        or {"fast": "hard", "slow": "gentle"}.get(c.action.take("pace"))
        or ("hard" if c.says("floor", "gun", "punch") else None)
    )
    if c.action.has("past") or c.action.object("past"):
        c.me.steps += call("accelerate", force=force)
        return encounters.overtake(c)
    return call("accelerate", force=force) + c.go_straight() * bool(
        c.particle("through") and c.at(*JUNCTIONS, *SIGNALS)
    )


def brake(c: Clause) -> Steps:
    if c.at(*RED):
        return stop(c)
    if c.says("hang", "stay") and c.action.find("speed"):
        return call("cruise")
    gentle = c.says("tap", "eas", "touch", "lift") or (c.action.take("pace", "slow") and not c.action.find("to"))
    return call("brake", force=c.force or ("gentle" if gentle else None))


def stop(c: Clause) -> Steps:
    action, me = c.action, c.me
    last: Step = me.steps[-1] if me.steps else {"call": None}
    described = action.link == "nested" or (
        not c.outline.tells_in_past and not c.force and not c.party.find("article", "the")
    )
    if action.verb.form == "ed" and (action.passive or (described and not me.steps)):
        return wait(c)
    if any(other.has("stop_at_line") for other in c.others) and action.object("behind"):
        return call("stop_at_line")
    if (c.particle("kerb") or (c.says("pull") and action.find("side") and not c.others)) and not me.has("park"):
        return steering.park(c)
    if last["call"] in ("park", "stop_at_line", "reverse"):
        return []
    named_place = (
        not action.objects
        and c.outline.mentions(*RED)
        and c.is_ego
        and not c.outline.anyone_has("run_red_light")
        and c.force != "hard"
    )
    if (
        action.take("setting", *SIGNALS, _LINE)
        or named_place
        or (c.at(*JUNCTIONS, CROSSING) and c.force != "hard" and not (me.has("turn") and action.object("for")))
    ):
        me.steps[:] = me.steps[:-1] if last["call"] == "brake" and "speed" not in last else me.steps
        return call("stop_at_line")
    if last["call"] == "brake" and "speed" not in last and action.link != "then":
        last["call"] = "stop"
        return []
    return call("stop", force=c.force or ("gentle" if action.take("pace", "slow") else None))


def wait(c: Clause) -> Steps:
    action, me = c.action, c.me
    at_signal = action.take("setting", *SIGNALS, _LINE)
    if action.find("speed") and not at_signal:  # as in "sitting at 60 mph"
        return encounters.follow(c) if action.object("behind") else call("cruise")
    if action.has("kerb") and not me.steps:
        me.parked = True
        return []
    if (
        action.object("for")
        and not at_signal
        and c.outline.next_verb(action, "start", "continue")
        and not me.is_standing
    ):
        return call("stop")
    if action.object("for") and not at_signal:
        return [] if me.is_standing and not c.outline.has_junction else encounters.give_way(c)
    if (
        c.says("sit", "sat")
        and not c.outline.has_junction
        and action.object("behind")
        and not at_signal
        and not c.others[0].is_standing
    ):
        return encounters.follow(c)
    held_up = action.link not in (*SUBORDINATE, "nested", "that") and c.outline.anyone_has(
        "stop", "brake", "stop_at_line", "park", "reverse", "dart_out"
    )
    if not me.is_standing and (held_up or any(step["call"] != "cruise" for step in me.steps)):
        return call("stop_at_line" if at_signal else "stop") + call("wait")
    me.steps[:] = me.steps if me.is_standing else []
    return call("wait")


def block(c: Clause) -> Steps:
    c.action.has("our_lane", "in_road", "lane", "home")
    c.me.parked = False
    return [] if c.me.is_standing else call("stop" if c.me.steps else "wait")


def start(c: Clause) -> Steps:
    if (steps := steering.at_kerb(c)) is not None:
        return steps
    c.action.has("again")
    placed = (
        c.action.find("distance")
        or c.action.find("side")
        or c.particle("behind", "ahead", "beside", "our_lane")
        or c.at(HIGHWAY)
    )
    if (
        c.action.verb.text in ("start", "starts", "starting")
        and (placed or c.action.find("speed"))
        and not c.action.find("to")
        and not c.action.find("state")
    ):
        return []  # it only says where it is at first
    return call("start") if c.me.is_standing or not c.me.steps else call("accelerate")


def reverse(c: Clause) -> Steps:
    c.action.has("out", "back", "oncoming", "kerb", "side_road")
    c.me.parked = False
    return call("reverse", distance=c.action.take("distance"))
