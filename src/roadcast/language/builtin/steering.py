"""What a verb of motion means, which its particles settle: "pulls off", "pulls back", "pulls into our lane"."""

from roadcast.language.builtin.clause import HIGHWAY, JUNCTIONS, OFF_RAMP, ON_RAMP, SIGNALS, Clause, Steps, call
from roadcast.traffic import script
from roadcast.traffic.network import other_side

_PUSHY = (
    "squeez", "forc", "barg", "push", "slip", "div", "dart", "tuck", "jump", "slid", "swing", "nos", "edg", "nip",
    "enter",
)  # fmt: skip


def approaching(c: Clause) -> Steps:
    """Another vehicle that comes out of a side road, or the other way."""
    action, me = c.action, c.me
    if c.is_ego:
        return None
    leaves_road = c.verb == "turn" and c.particle("into", "onto")
    if not leaves_road and (action.has("side_road") or c.party.has("side_road")):
        side, turn = c.source() or c.keep, action.side("bare", "to")
        joins = action.has("out", "our_lane") or c.verb in ("pull", "merge", "turn", "exit")
        me.side = side
        return c.cross_junction() + call("turn", direction=turn or side) * bool((turn or joins) and not me.has("turn"))
    if c.verb == "veer" and (side := c.party.side("on")) and c.particle("oncoming").startswith("toward"):
        action.has("oncoming", "back", "again")
        me.side = side
        return call("swerve", side=other_side(side), distance=0.9)
    coming = action.has("oncoming", "head_on")
    if not (coming or me.place == "oncoming" or c.party.has("oncoming")):
        return None
    me.fields["place"] = "oncoming"
    if c.verb == "turn" or (c.verb == "go" and turning(c, take=False)):
        return None
    if c.verb == "overtake" and c.direct and c.direct[0] is not c.outline.ego:
        c.direct[0].fields["place"] = "oncoming"
        return None
    crosses_line = c.verb == "cross" and action.has("opposite_lane")
    if (c.particle("across") and not c.particle("opposite_lane")) or c.particle("our_lane").startswith("across"):
        action.has("across", "our_lane")
        return call("turn", direction=c.centre)
    if c.particle("our_lane").startswith(("in ", "on ")) and coming:
        action.has("our_lane")
        del me.fields["place"]
        return call("wrong_way")
    if (
        action.has("our_lane")
        or c.verb == "veer"
        or crosses_line
        or (c.particle("over", "across") and action.has("opposite_lane"))
    ):
        action.has("opposite_lane")
        return call("swerve", distance=2.2) * (not me.has("swerve"))
    if c.verb == "cut":
        return call("turn", direction=c.centre)
    action.has("past", "by", "straight", "opposite_lane")
    return [] if me.steps else call("oncoming")


def by_ramp(c: Clause) -> Steps:
    if c.outline.road.get("kind") == "roundabout" and c.at(OFF_RAMP) and (side := c.action.side("to", "on", "bare")):
        return call("turn", direction=side)
    if c.outline.road.get("kind") in script.JUNCTIONS:
        return None
    if (
        c.at(OFF_RAMP)
        or (c.at(ON_RAMP) and c.outline.anyone_has("exit"))
        or (c.verb != "cut" and c.particle("off") and c.at(HIGHWAY))
    ):
        if c.verb in ("cruise", "continue") or c.particle("past"):
            return None
        c.action.side("to", "on", "bare")
        return call("exit") * (not c.me.has("exit"))
    joins = c.at(HIGHWAY) and (
        c.particle("onto") or c.says("enter", "join") or (c.says("get", "got", "hop") and not c.direct)
    )
    if joins or c.at(ON_RAMP) or c.party.find("setting", ON_RAMP):
        if (c.is_ego and not joins and c.verb in ("come", "cruise")) or c.particle("past"):
            return None
        c.source()
        c.action.has("our_lane")
        return call("merge") * (not c.me.has("merge"))
    return None


def turning(c: Clause, take: bool = True) -> str | None:
    """The direction, if a verb of motion such as "take a left" means a turn at a junction."""
    if c.particle("first_exit", "third_exit"):
        return c.keep if c.action.has("first_exit") else (c.action.has("third_exit") and c.centre) or None
    junction = c.at(*JUNCTIONS, *SIGNALS) or c.particle("side_road")
    named = c.says("tak", "took", "mak", "made", "hang", "do", "did", "head", "go", "went", "bear", "perform", "execut")
    word = c.action.find_side("bare", "to") if junction else c.action.find_side("bare")
    if (
        word is None
        or "lane" in word.text
        or c.particle("lane")
        or c.verb not in ("go", "continue", "cut", "pull", "turn", "exit")
    ):
        return None
    word.used |= take and bool(junction or named)
    return word.value[1] if junction or named else None


def moving_back(c: Clause) -> Steps:
    action, me = c.action, c.me
    back = (
        c.particle("back") or c.says("return") or (c.verb != "veer" and c.particle("home").startswith(("into", "to")))
    )
    inwards = c.particle("our_lane") or c.is_in_front or (c.verb in ("cut", "pull", "merge") and c.particle("in"))
    if me.has("overtake") and me.last_call in ("overtake", "accelerate") and (back or inwards):
        action.has("back", "home", "our_lane", "in", "ahead", "lane")
        action.side("to", "bare")
        passing = me.last("overtake")
        passing.pop("move_back", None)
        if c.is_ego or (back and c.verb != "cut"):
            return []
        passing["move_back"] = False
        return call("cut_in", target=passing["target"])
    if not back or not (earlier := me.last("change_lane", "cut_in", "cut_out", "swerve")):
        return None
    action.has("back", "home", "our_lane", "lane")
    was = earlier.get("side")
    side = action.side("to", "bare") or (was and (was if earlier["call"] == "cut_in" else other_side(was)))
    return [] if earlier["call"] == "swerve" else call("change_lane", side=side)


def cutting(c: Clause) -> Steps:
    action, ours = c.action, c.particle("our_lane")
    if c.verb == "veer" and ours.startswith("toward") and not c.is_ego:
        action.has("our_lane")
        return call("swerve", distance=0.9)
    pushy = c.verb in ("cut", "merge", "switch", "veer", "pull") or c.says(*_PUSHY)
    inwards = ours.startswith(("into", "to", "onto")) or (
        pushy and ours and not ours.startswith("across") and not c.particle("out")
    )
    outwards = (ours and (c.particle("out") or c.verb == "exit")) or (c.verb == "cut" and c.particle("out"))
    if outwards and not inwards and not c.is_ego:
        action.has("our_lane", "out")
        return call("cut_out", side=action.side("to", "bare"))
    sided = c.particle("lane") or action.find_side("to", "bare")
    placed = c.party.find("relation", "ahead") or action.find("distance")
    in_front = (
        (pushy or c.says("mov"))
        and c.is_in_front
        and (not (sided or c.verb == "veer") or (action.object("ahead") and not placed and pushy))
    )
    from_side = not c.is_ego and action.find_side("from") and not c.outline.has_junction
    in_front = (in_front and not (c.verb == "veer" and c.particle("out"))) or bool(
        from_side and c.particle("in") and not c.particle("across")
    )
    if not (c.verb == "cut" or (inwards and not c.is_ego) or (in_front and not c.at(*JUNCTIONS))):
        return None
    if c.me.has("merge") and not c.is_ego:
        action.has("our_lane", "in", "off", "ahead")
        return []
    if c.particle("across") and not inwards and not any("lane" in word.text for word in action.words):
        return None
    action.has("our_lane", "in", "off", "into", "ahead", "lane", "across", "up")
    gap = action.take("distance") or (None if c.verb == "cut" or c.force else 7.0)
    if earlier := c.me.last("cut_in"):
        earlier |= call("cut_in", side=c.source())[0]
        return []
    return call("cut_in", side=c.source(), target=c.target().id, gap=gap)


def changing_lane(c: Clause) -> Steps:
    action, words = c.action, c.action.words
    start = c.centre if c.me.side == c.centre else None  # from the fast lane, the only way is outwards
    named = c.keep if c.particle("slow_lane") else c.centre if c.particle("fast_lane") else None
    side = word.value[1] if (word := action.find_side("to", "bare")) else named
    if not side and c.verb == "switch" and c.says("chang", "switch") and c.is_ego and not c.particle("lane"):
        side = action.side("on")
    lane = c.particle("lane", "slow_lane", "fast_lane") or "lane" in action.verb.text
    lane = lane or any(
        word.tag == "lanes" or (word.tag == "side" and "lane" in word.text and word.value[0] != "on") for word in words
    )
    moves_over = c.verb in ("go", "pull") and (
        (side and not named)
        or (c.particle("over") and (c.says("mov", "pull", "get", "got", "scoot") or action.guessed))
    )
    into_lane = lane and (c.verb != "go" or c.particle("into", "onto") or action.find("to") or (side and not named))
    if not (c.verb == "merge" or (c.verb == "switch" and (lane or side)) or moves_over or into_lane):
        return None
    if c.says("steer") and not lane:
        return swerve(c)
    source = action.side("from")
    if c.verb == "merge" and not (side or lane):
        joins = c.is_ego or c.outline.mentions(ON_RAMP) or (c.outline.mentions(HIGHWAY) and source != c.centre)
        return call("merge") * (not c.me.has("merge")) if joins else call("cut_in", side=source or c.me.side, gap=7.0)
    action.side("to", "bare")
    action.has("lane", "over", "into", "across", "slow_lane", "fast_lane")
    count = int(min(action.take("lanes") or 1 + (action.has("twice") and not c.outline.next_verb(action, "switch")), 3))
    side = side or (source and other_side(source)) or (start and c.keep) or (c.centre if count > 1 else None)
    return [step for _ in range(count) for step in call("change_lane", side=side)]


def swerve(c: Clause) -> Steps:
    towards_centre = c.action.has("opposite_lane")
    side = c.action.side("to", "bare") or (c.centre if towards_centre else c.keep if c.action.has("kerb") else None)
    c.action.has("home", "lane", "out")
    return call("swerve", side=side)
