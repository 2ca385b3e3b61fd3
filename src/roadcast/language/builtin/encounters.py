"""What the verbs mean that are aimed at another road user."""

from roadcast.language.builtin import steering
from roadcast.language.builtin.clause import CROSSING, HIGHWAY, JUNCTIONS, OFF_RAMP, SIGNALS, Clause, Steps, call
from roadcast.language.builtin.sketch import Sketch, Step
from roadcast.traffic.network import other_side
from roadcast.traffic.script import THINGS


def overtake(c: Clause) -> Steps:
    action, me, outline = c.action, c.me, c.outline
    passes_a_place = c.particle("through", "over") or c.at(*JUNCTIONS, *SIGNALS, CROSSING, OFF_RAMP)
    if passes_a_place and not c.others and not c.from_a_side:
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
    if me.last_call in ("change_lane", "swerve"):  # that was the start of this
        side = me.steps.pop().get("side") or side
    hurries = me.last_call == "accelerate" and (not c.is_ego or action.link != "then")
    speeding = [{**me.steps.pop(), "when": {"delay": 1.0}}] if hurries else []  # once it is pulling out
    targets = [member for other in c.direct for member in outline.members(other)] or [c.target()]
    if targets[0].kind in THINGS or targets[0].fields.get("speed") == 0:
        targets = targets[-1:]  # a row that stands is passed in one go
    steps: list[Step] = []
    for target in targets:
        aside = target.kind == "pedestrian" and target.place != "same" and not c.particle("in_road")
        opposed = target.place == "oncoming" or target.party.find("particle", "oncoming")
        if (target.parked and target is not outline.ego) or aside or (opposed and me.place != "oncoming"):
            target.side = target.side or side
        elif me.last_call != "overtake" or me.steps[-1]["target"] != target.id:
            abreast = target.party.find("side") or target.party.find("relation", "beside")
            returns = not abreast if c.is_ego else c.says("overt")
            steps += call("overtake", target=target.id, side=side, move_back=None if returns else False)
    return steps + speeding or call("cruise")


def follow(c: Clause) -> Steps:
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


def give_way(c: Clause) -> Steps:
    if c.says("let", "allow") and not c.others:
        return None
    for other in c.others[:1]:
        other.side = other.side or c.action.side("from")
        c.send_across(other, "cross")
        if c.particle("by", "past") and not other.steps and not c.outline.has_junction:  # as in "let him by"
            other.steps += call("overtake", target=c.me.id, move_back=False)
            return []
    return [] if c.me.has("yield") else call("yield", target=c.target().id)


def collide(c: Clause) -> Steps:
    action, outline = c.action, c.outline
    with_a_car = outline.parse.known.names_ego and c.says("crash", "collid", "rear", "t bon", "side")
    if not (c.others or outline.sketches[1:] or with_a_car):
        return None
    partners = [c.outline.sketch(party) for party in action.subjects if party is not c.party and not c.direct]
    if partners and partners[0].has("collide"):
        return []
    target = partners[0] if partners else c.target()
    if (c.verb == "reverse" or c.me.has("reverse")) and target.parked:
        target.parked, target.fields["speed"] = False, 0
    action.has("into", "with", "from_behind", "behind")
    _set_on_collision_course(c, target if c.is_ego else c.me)
    return call("collide", target=target.id)


def _set_on_collision_course(c: Clause, other: Sketch) -> None:
    """Where the one that is not the ego comes from, by the kind of crash."""
    action, outline = c.action, c.outline
    glancing = c.says("side") or c.verb in ("switch", "merge", "veer") or (c.from_a_side and outline.mentions(HIGHWAY))
    sideways = action.find_side("on")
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


def avoid(c: Clause) -> Steps:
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
    if c.me.last_call not in (None, "cruise", "turn"):
        return []
    stays = other.kind != "pedestrian" and other.only("wait", "cruise", "stop", "brake")
    return overtake(c) if stays and c.verb == "avoid" and not c.says("miss") else call("brake", force="hard")


def see(c: Clause) -> Steps:
    for other in c.direct[:1] if c.says("meet", "met") and not c.outline.has_junction else ():
        if other.kind not in ("pedestrian", *THINGS) and not other.party.find("state"):
            other.fields.setdefault("place", "oncoming")
    return []
