"""Which of the library's calls an action stands for."""

from collections.abc import Callable

from roadcast.language.builtin import steering
from roadcast.language.builtin.clause import (
    CROSSING,
    HIGHWAY,
    JUNCTIONS,
    MOTION,
    OFF_RAMP,
    RED,
    SIGNALS,
    Clause,
    Steps,
    call,
)
from roadcast.language.builtin.outline import Step
from roadcast.language.builtin.phrases import SUBORDINATE
from roadcast.language.builtin.walking import is_on_foot, on_foot
from roadcast.traffic.network import other_side
from roadcast.traffic.script import THINGS

_LINE = ("line", True)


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
    if (
        goal is not None and c.verb != "cruise" and (not steps or steps[-1]["call"] == "cruise")
    ):  # as in "we go from 60 to 40 mph"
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
    if speeds and (all(step["call"] == "cruise" for step in me.steps) or c.outline.parse.known.labelled):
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
            return _run_light(c)
    if c.verb == "collide" and denial and denial.text in ("nearly", "almost"):
        return _avoid(c)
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
    jumps = c.verb in ("rush", "ignore") or (
        c.verb in ("go", "cross") and c.at(*RED) and (c.particle("through") or c.verb == "cross")
    )
    if jumps and c.at(*RED, ("control", "lights")):
        return _run_light(c)
    through = c.particle("through", "straight").endswith("through") and c.verb in MOTION
    unheeded = c.outline.road.get("light") == "red" and not c.outline.anyone_has(
        "stop_at_line", "wait", "run_red_light"
    )
    if through and unheeded and not c.me.steps:
        return _run_light(c)
    through &= not c.is_ego
    if (
        through
        and c.outline.mentions(*RED)
        and c.outline.ego.has("stop_at_line", "wait")
        and not (c.from_a_side or c.outline.ego.has("yield"))
    ):
        c.action.has("through", "straight")  # it runs the light that holds the ego
        c.me.fields["place"] = "oncoming" if c.party.has("oncoming") else c.party.side("on") or c.centre
        return call("run_red_light")
    if (
        c.verb in MOTION
        and not c.is_ego
        and c.me.steps
        and (c.me.steps[-1]["call"] == "u_turn" or (c.verb == "come" and c.me.has("overtake")))
    ):
        c.action.has("back", "past", "oncoming", "our_lane")
        return []  # that follows from what it has just done
    if c.action.link == "when" and c.verb in ("go", "come") and c.action.find("distance"):
        c.action.verb.value = "be"  # as in "when we get within 20 m"
        return []
    if c.verb in (*MOTION, "reverse", "turn") and c.particle("into") and c.direct and c.action.object("into"):
        return ((_reverse(c) or []) if c.verb == "reverse" or c.action.has("backwards") else []) + (_collide(c) or [])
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
        return _overtake(c)
    return _VERBS.get(c.verb, _motion if c.verb in MOTION else lambda c: None)(c)


def _run_light(c: Clause) -> Steps:
    road, me = c.outline.road, c.me
    if (
        c.is_ego
        or me.fields.get("place") in ("same", "oncoming")
        or c.party.find("relation", "ahead")
        or c.party.find("particle", "oncoming")
    ):
        road |= {} if road.get("control") == "stop" else {"light": road.get("light", "red")}
        me.fields |= (
            {} if c.is_ego else {"place": me.fields.get("place", "oncoming" if c.party.has("oncoming") else "same")}
        )
        return call("run_red_light")
    if road.get("light") == "red" and not c.outline.ego.has("stop_at_line", "wait"):
        del road["light"]  # the red light is the other's
    earlier = me.last("cross_traffic") or {}
    me.steps[:] = [step for step in me.steps if step is not earlier]
    return call("run_red_light", side=c.source() or earlier.get("side"))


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
        return _reverse(c)
    if direction := steering.turning(c):
        return _turn(c, direction)
    lane_rules = (
        () if c.verb in ("cruise", "continue") else (steering.moving_back, steering.cutting, steering.changing_lane)
    )
    for rule in (steering.by_ramp, steering.at_kerb, *lane_rules):
        if (steps := rule(c)) is not None:
            return steps
    if not c.is_ego and (c.from_a_side or c.particle("across") or c.party.find("particle", "across")):
        return c.cross_junction()
    if c.verb == "veer":
        return steering.swerve(c)
    if c.verb == "cruise" and (
        action.object("behind") or (action.find("distance") and c.is_ego and not action.object("with"))
    ):
        return _follow(c)
    if action.has("opposite_lane"):
        return (
            []
            if c.me.has("overtake") or c.outline.next_verb(action, "overtake")
            else call("wrong_way" if c.is_ego else "oncoming")
        )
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


def _turn(c: Clause, direction: str | None = None) -> Steps:
    action, me = c.action, c.me
    direction = direction or action.side("bare", "to") or steering.turning(c)
    if c.at(OFF_RAMP) or (c.at(HIGHWAY) and c.particle("off")):
        return call("exit")
    once = (
        me.has("turn")
        and action.link != "then"
        and direction == me.last("turn")["direction"]
        and action.verb.form == "base"
        and not action.has("again")
    )
    described = (
        action.verb.form == "ing" and action.link != "then" and (me.last("turn") or {}).get("direction") == direction
    )
    if me.has("turn") and (direction is None or described or (once and c.outline.mentions(("kind", "roundabout")))):
        return []  # it is the turn already named
    across = (
        c.particle("across")
        or c.particle("our_lane").startswith("across")
        or (direction != c.keep and action.object("ahead") and not c.party.find("relation"))
    )
    if not c.is_ego and (source := action.side("from") or c.party.side("from")):
        me.fields["place"], direction = f"cross_{source}", direction or source
    elif not c.is_ego and across and not me.has("cross_traffic"):
        me.fields.setdefault("place", "oncoming")
    action.has("side_road", "into", "onto", "off", "across", "our_lane")
    me.steps[:] = [
        step
        for step in me.steps
        if step["call"] != "oncoming"
        and (step.get("direction") != "straight" or (action.link == "then" and c.at(*JUNCTIONS)))
    ]
    return call("turn", direction=direction or (c.centre if me.fields.get("place") == "oncoming" else c.keep))


def _u_turn(c: Clause) -> Steps:
    c.action.side("bare", "to")
    return call("u_turn")


def _exit(c: Clause) -> Steps:
    if (steps := steering.at_kerb(c) or steering.cutting(c)) is not None:
        return steps
    if c.action.has("our_lane", "home", "lane"):
        return call("change_lane", side=c.action.side("to", "bare"))
    if c.outline.mentions(("kind", "roundabout")):
        direction = (
            steering.turning(c)
            or c.action.side("to", "bare", "on")
            or ("straight" if c.action.has("straight") else None)
        )
        return _turn(c, direction) if direction or not c.me.has("turn") else []
    c.action.side("to", "bare", "on")
    if c.outline.road.get("kind") == "on_ramp" and c.at(HIGHWAY):
        c.outline.road["kind"] = "off_ramp"  # a slip road serves for both
    return call("exit") * (not c.me.has("exit")) if c.outline.mentions(HIGHWAY, OFF_RAMP) or c.says("exit") else None


def _accelerate(c: Clause) -> Steps:
    c.action.has("away", "again")
    force = (
        c.force
        or {"fast": "hard", "slow": "gentle"}.get(c.action.take("pace"))
        or ("hard" if c.says("floor", "gun", "punch") else None)
    )
    if c.action.has("past") or c.action.object("past"):
        c.me.steps += call("accelerate", force=force)
        return _overtake(c)
    return call("accelerate", force=force) + c.go_straight() * bool(
        c.particle("through") and c.at(*JUNCTIONS, *SIGNALS)
    )


def _brake(c: Clause) -> Steps:
    if c.at(*RED):
        return _stop(c)
    if c.says("hang", "stay") and c.action.find("speed"):
        return call("cruise")
    gentle = c.says("tap", "eas", "touch", "lift") or (c.action.take("pace", "slow") and not c.action.find("to"))
    return call("brake", force=c.force or ("gentle" if gentle else None))


def _stop(c: Clause) -> Steps:
    action, me = c.action, c.me
    last: Step = me.steps[-1] if me.steps else {"call": None}
    described = action.link == "nested" or (
        not c.outline.tells_in_past and not c.force and not c.party.find("article", "the")
    )
    if action.verb.form == "ed" and (action.passive or (described and not me.steps)):
        return _wait(c)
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


def _wait(c: Clause) -> Steps:
    action, me = c.action, c.me
    at_signal = action.take("setting", *SIGNALS, _LINE)
    if action.find("speed") and not at_signal:  # as in "sitting at 60 mph"
        return _follow(c) if action.object("behind") else call("cruise")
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
        return [] if me.is_standing and not c.outline.has_junction else _yield(c)
    if (
        c.says("sit", "sat")
        and not c.outline.has_junction
        and action.object("behind")
        and not at_signal
        and not c.others[0].is_standing
    ):
        return _follow(c)
    held_up = action.link not in (*SUBORDINATE, "nested", "that") and c.outline.anyone_has(
        "stop", "brake", "stop_at_line", "park", "reverse", "dart_out"
    )
    if not me.is_standing and (held_up or any(step["call"] != "cruise" for step in me.steps)):
        return call("stop_at_line" if at_signal else "stop") + call("wait")
    me.steps[:] = me.steps if me.is_standing else []
    return call("wait")


def _block(c: Clause) -> Steps:
    c.action.has("our_lane", "in_road", "lane", "home")
    c.me.parked = False
    return [] if c.me.is_standing else call("stop" if c.me.steps else "wait")


def _start(c: Clause) -> Steps:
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


def _reverse(c: Clause) -> Steps:
    c.action.has("out", "back", "oncoming", "kerb", "side_road")
    c.me.parked = False
    return call("reverse", distance=c.action.take("distance"))


def _overtake(c: Clause) -> Steps:
    action, me, outline = c.action, c.me, c.outline
    if (
        not c.others
        and (c.particle("through", "over") or c.at(*JUNCTIONS, *SIGNALS, CROSSING, OFF_RAMP))
        and not c.from_a_side
    ):
        return c.go_straight() if outline.has_junction else call("cruise")
    crosses = c.particle("across") or c.party.find("particle", "across") or (c.from_a_side and outline.has_junction)
    crosses = crosses or (outline.has_junction and outline.ego.has("yield") and not c.party.find("relation", "behind"))
    if not c.is_ego and not c.direct and (crosses or me.has("cross_traffic")):
        return c.cross_junction()
    same_side = action.has("that_side") and outline.first_side
    side = (
        action.side("on", "to", "from", "bare")
        or same_side
        or (c.keep if c.says("undert") or action.has("inside") else None)
    )
    if action.has("opposite_lane"):
        outline.road.setdefault("lanes", 1)
    if me.steps and me.steps[-1]["call"] in ("change_lane", "swerve"):  # that was the start of this
        side = me.steps.pop().get("side") or side
    hurries = me.steps and me.steps[-1]["call"] == "accelerate" and (not c.is_ego or action.link != "then")
    speeding = [{**me.steps.pop(), "when": {"delay": 1.0}}] if hurries else []  # once it is pulling out
    targets = [member for other in c.direct for member in outline.members(other)] or [c.target()]
    if targets[0].kind in THINGS or targets[0].fields.get("speed") == 0:
        targets = targets[-1:]  # a row that stands is passed in one go
    steps: list[Step] = []
    for target in targets:
        aside = target.kind == "pedestrian" and target.fields.get("place") != "same" and not c.particle("in_road")
        opposed = target.fields.get("place") == "oncoming" or target.party.find("particle", "oncoming")
        if (target.parked and target is not outline.ego) or aside or (opposed and me.fields.get("place") != "oncoming"):
            target.side = target.side or side
        elif not any(step["call"] == "overtake" and step["target"] == target.id for step in me.steps[-1:]):
            abreast = target.party.find("side") or target.party.find("relation", "beside")
            returns = not abreast if c.is_ego else c.says("overt")
            steps += call("overtake", target=target.id, side=side, move_back=None if returns else False)
    return steps + speeding or call("cruise")


def _follow(c: Clause) -> Steps:
    c.action.has("behind")
    if c.is_ego and not c.others and (c.action.find("setting") or not c.outline.sketches[1:]) and not c.says("stuck"):
        return call("cruise")  # it follows the road
    stated = [distance for relation, _, distance in c.party.relations if relation == "behind" and distance]
    close = c.verb == "tailgate" or c.action.take("close")
    gap = c.action.take("distance") or (stated[0] if stated else 4.0 if close else None)
    steps = call("follow", target=c.target().id, gap=gap)
    if c.at(*JUNCTIONS, *SIGNALS) and not c.target().steps:  # as in "follow it left at the lights"
        direction = c.action.side("bare") or (c.action.has("straight", "through", "across", "over") and "straight")
        turn = call("turn", direction=direction) * bool(direction)
        c.target().steps += [dict(step) for step in turn]
        steps += turn
    return steps


def _yield(c: Clause) -> Steps:
    if c.says("let", "allow") and not c.others:
        return None
    for other in c.others[:1]:
        other.side = other.side or c.action.side("from")
        c.send_across(other, "cross")
        if c.particle("by", "past") and not other.steps and not c.outline.has_junction:  # as in "let him by"
            other.steps += call("overtake", target=c.me.id, move_back=False)
            return []
    return [] if c.me.has("yield") else call("yield", target=c.target().id)


def _collide(c: Clause) -> Steps:
    action, outline = c.action, c.outline
    if (
        not c.others
        and not outline.sketches[1:]
        and not (outline.parse.known.names_ego and c.says("crash", "collid", "rear", "t bon", "side"))
    ):
        return None
    partners = [c.outline.sketch(party) for party in action.subjects if party is not c.party and not c.direct]
    if partners and partners[0].has("collide"):
        return []
    target = partners[0] if partners else c.target()
    if (c.verb == "reverse" or c.me.has("reverse")) and target.parked:
        target.parked, target.fields["speed"] = False, 0
    other = target if c.is_ego else c.me
    action.has("into", "with", "from_behind", "behind")
    glancing = c.says("side") or c.verb in ("switch", "merge", "veer") or (c.from_a_side and outline.mentions(HIGHWAY))
    sideways = action.find("side", ("on", "left"), ("on", "right"))
    across = (
        (outline.ego.last("turn") or {}).get("direction") == c.centre and not c.says("rear") and not other.has("follow")
    )
    if other.kind == "pedestrian":
        c.send_across(other, "cross")
    elif other.has("cross_traffic", "run_red_light", "wrong_way") or outline.by_compass(other):
        pass
    elif c.says("t bon") or (c.from_a_side and not glancing and not other.steps):
        other.fields.setdefault("place", f"cross_{c.source() or other.party.side('from') or 'left'}")
    elif action.has("head_on") or (across and not other.party.find("relation")):
        other.fields.setdefault("place", "oncoming")
    elif other is c.me and (cut := other.last("cut_in")):
        other.side = cut.get("side") or c.centre
    elif (
        glancing or other.has("change_lane") or (c.is_ego and c.me.has("change_lane")) or (sideways and not other.steps)
    ):
        moved = (other.last("change_lane", "swerve") or {}).get("side")
        ours = (outline.ego.last("change_lane", "swerve") or {}).get("side")
        other.side = ours or c.source() or (other_side(moved) if moved else c.centre)
    return call("collide", target=target.id)


def _cross(c: Clause) -> Steps:
    if c.particle("opposite_lane"):
        return steering.swerve(c)
    if c.particle("lane") or c.action.find("lanes") or c.particle("our_lane").startswith("into"):
        c.verb = "switch"
        return steering.cutting(c) or steering.changing_lane(c)
    return c.go_straight() if c.is_ego else c.cross_junction()


def _avoid(c: Clause) -> Steps:
    """As a purpose it only names the cause of the step before. Alone, it means to go round, or to brake."""
    c.action.has("into")
    if c.says("dodg", "evad", "evasive") and (side := c.action.find("side")):
        c.verb = "switch"
        return steering.changing_lane(c) if "lane" in side.text else steering.swerve(c)
    if not c.others or (
        c.outline.next_verb(c.action, "go", "switch", "veer", "brake") and c.action.find("relation", "by")
    ):
        return []
    other = c.others[0]
    c.send_across(other, "dart_out")
    if c.me.steps and c.me.steps[-1]["call"] not in ("cruise", "turn"):
        return []
    stays = other.kind != "pedestrian" and all(
        step["call"] in ("wait", "cruise", "stop", "brake") for step in other.steps
    )
    return _overtake(c) if stays and c.verb == "avoid" and not c.says("miss") else call("brake", force="hard")


def _echo(c: Clause) -> Steps:
    """ "So do we": the steps of whoever acted before."""
    actions = c.outline.parse.actions
    model = next((party for action in actions[: actions.index(c.action)][::-1] for party in action.subjects), c.party)
    steps = [step for step in c.outline.sketch(model).steps if step.get("target") != c.me.id]
    if steps and (side := c.party.side("from", "on", "to")):  # "the same from the right"
        steps[0] = {**steps[0], "side": side} if "side" in steps[0] else steps[0]
    return (
        [{key: value for key, value in step.items() if key != "when"} for step in steps]
        if model is not c.party
        else None
    )


def _see(c: Clause) -> Steps:
    for other in c.direct[:1] if c.says("meet", "met") and not c.outline.has_junction else ():
        if other.kind not in ("pedestrian", *THINGS) and not other.party.find("state"):
            other.fields.setdefault("place", "oncoming")
    return []


def _weave(c: Clause) -> Steps:
    if c.particle("past") or c.action.object("past"):
        return _overtake(c)
    if c.particle("back") or any(word.text.startswith("into") and "lane" in word.text for word in c.action.words):
        c.verb = "switch"
        return _motion(c)
    side = c.action.side("bare", "to") or "left"
    c.action.has("lane", "in", "out", "through")
    return call("swerve", side=side, distance=1.2) + call("swerve", side=other_side(side), distance=1.2)


_VERBS: dict[str, Callable[[Clause], Steps]] = {
    "turn": _turn, "u_turn": _u_turn, "exit": _exit, "accelerate": _accelerate, "brake": _brake, "stop": _stop,
    "wait": _wait, "block": _block, "start": _start, "reverse": _reverse, "park": steering.park, "overtake": _overtake,
    "follow": _follow, "tailgate": _follow, "yield": _yield, "collide": _collide, "cross": _cross, "avoid": _avoid,
    "weave": _weave, "echo": _echo,
    "slam": lambda c: call("brake", force="hard"), "see": _see, "be": lambda c: [],
}  # fmt: skip
