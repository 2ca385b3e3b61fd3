"""What the verbs mean that change a speed: setting off, braking, stopping, waiting."""

from roadcast.language.builtin import encounters, parking
from roadcast.language.builtin.clause import CROSSING, HIGHWAY, JUNCTIONS, RED, SIGNALS, Clause, Steps, call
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
    through_junction = c.particle("through") and c.at(*JUNCTIONS, *SIGNALS)
    return call("accelerate", force=force) + (c.go_straight() if through_junction else [])


def brake(c: Clause) -> Steps:
    if c.at(*RED):
        return stop(c)
    if c.says("hang", "stay") and c.action.find("speed"):
        return call("cruise")
    gentle = c.says("tap", "eas", "touch", "lift") or (c.action.take("pace", "slow") and not c.action.find("to"))
    return call("brake", force=c.force or ("gentle" if gentle else None))


def stop(c: Clause) -> Steps:
    action, me = c.action, c.me
    described = action.link == "nested" or (
        not c.outline.tells_in_past and not c.force and not c.party.find("article", "the")
    )
    if action.verb.form == "ed" and (action.passive or (described and not me.steps)):
        return wait(c)
    if any(other.has("stop_at_line") for other in c.others) and action.object("behind"):
        return call("stop_at_line")
    if (c.particle("kerb") or (c.says("pull") and action.find("side") and not c.others)) and not me.has("park"):
        return parking.park(c)
    if me.last_call in ("park", "stop_at_line", "reverse"):
        return []
    held_by_red = (
        c.is_ego and not action.objects and c.outline.mentions(*RED) and not c.outline.anyone_has("run_red_light")
    )
    at_junction = c.at(*JUNCTIONS, CROSSING) and not (me.has("turn") and action.object("for"))
    was_braking = me.last_call == "brake" and "speed" not in me.steps[-1]
    if action.take("setting", *SIGNALS, _LINE) or (c.force != "hard" and (held_by_red or at_junction)):
        if was_braking:
            me.steps.pop()
        return call("stop_at_line")
    if was_braking and action.link != "then":
        me.steps[-1]["call"] = "stop"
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
    if action.object("for") and not at_signal:
        if c.outline.next_verb(action, "start", "continue") and not me.is_standing:
            return call("stop")
        return [] if me.is_standing and not c.outline.has_junction else encounters.give_way(c)
    sits_behind = c.says("sit", "sat") and action.object("behind") and not (at_signal or c.outline.has_junction)
    if sits_behind and not c.target().is_standing:
        return encounters.follow(c)
    held_up = action.link not in (*SUBORDINATE, "nested", "that") and c.outline.anyone_has(
        "stop", "brake", "stop_at_line", "park", "reverse", "dart_out"
    )
    if not me.is_standing and (held_up or not me.only("cruise")):
        return call("stop_at_line" if at_signal else "stop") + call("wait")
    me.steps[:] = me.steps if me.is_standing else []
    return call("wait")


def block(c: Clause) -> Steps:
    c.action.has("our_lane", "in_road", "lane", "home")
    c.me.parked = False
    return [] if c.me.is_standing else call("stop" if c.me.steps else "wait")


def start(c: Clause) -> Steps:
    if (steps := parking.at_kerb(c)) is not None:
        return steps
    c.action.has("again")
    action = c.action
    placed = any(map(action.find, ("distance", "side", "speed"))) or c.particle("behind", "ahead", "beside", "our_lane")
    sets_off = action.verb.text not in ("start", "starts", "starting") or action.find("to") or action.find("state")
    if (placed or c.at(HIGHWAY)) and not sets_off:
        return []  # it only says where it is at first
    return call("start") if c.me.is_standing or not c.me.steps else call("accelerate")


def reverse(c: Clause) -> Steps:
    c.action.has("out", "back", "oncoming", "kerb", "side_road")
    c.me.parked = False
    return call("reverse", distance=c.action.take("distance"))
