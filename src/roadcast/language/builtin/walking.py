"""What the verbs mean for pedestrians, animals, and cyclists who cross as they do."""

from roadcast.language.builtin.clause import CROSSING, MOTION, Clause, Steps, call
from roadcast.traffic.script import THINGS


def is_on_foot(c: Clause) -> bool:
    if c.me.kind != "bicycle":
        return c.me.kind in ("pedestrian", *THINGS)
    across = c.verb == "cross" or c.particle("across", "pavement", "from_behind") or c.at(CROSSING)
    sudden = c.verb == "rush" and c.particle("out", "in_road")
    junction = (c.outline.has_junction and not c.at(CROSSING)) or c.me.has("run_red_light")
    return bool(across or sudden) and not c.particle("along", "lane") and not junction


def on_foot(c: Clause) -> Steps:
    action, me = c.action, c.me
    if c.verb in ("wait", "block", "stop", "see", "be"):
        if c.verb == "block" or action.has("in_road", "our_lane"):
            me.fields["place"] = "same"
        action.has("kerb", "pavement")
        return call("stop") if c.verb == "stop" and me.steps else []
    if c.verb in ("continue", "start") and me.has("stop"):
        return call("start")
    hidden = any(relation == "from_behind" for relation, _, _ in c.party.relations)
    crossing = (
        hidden or c.verb == "cross" or c.particle("across", "from_behind", "our_lane", "out", "off") or c.at(CROSSING)
    )
    leaves_kerb = (c.verb in MOTION and c.from_a_side) or any(
        word.text.startswith("off ") for word in action.words if word.tag == "side"
    )
    crossing = crossing or (leaves_kerb and not c.particle("along"))
    if not crossing and not c.particle("along", "down", "up", "pavement"):
        sudden = c.verb in ("rush", "cut", "come") and (c.force or c.particle("ahead") or c.from_a_side)
        crossing = (
            sudden
            or c.says("step")
            or c.particle("into", "onto")
            or c.particle("in_road").startswith(("into", "onto", "out"))
        )
        crossing = crossing or (
            c.verb in MOTION and (c.particle("over") or c.outline.mentions(CROSSING)) and not c.particle("kerb")
        )
    if crossing:
        return _crossing(c)
    if c.verb not in (*MOTION, "start", "overtake") or c.says("push", "pull", "hold", "carr"):
        return None
    action.has("along", "down", "up", "pavement", "kerb", "in_road")
    side = action.side("on") or c.party.side("on")
    return call("walk_along", side=side, towards_ego=action.has("oncoming") or None) * (
        me.kind == "pedestrian" and not me.has("walk_along", "cross", "dart_out")
    )


def _crossing(c: Clause) -> Steps:
    action = c.action
    action.has("across", "our_lane", "out", "off", "into", "onto", "in_road", "kerb", "pavement", "side_road", "ahead")
    if earlier := c.me.last("cross", "dart_out"):
        earlier |= call("dart_out" if c.verb == "rush" else earlier["call"], side=c.source())[0]
        return []
    hiding = [other for relation, other, _ in c.party.relations if relation in ("from_behind", "behind")]
    cover = action.object("from_behind") or next(iter(hiding), None)
    metres = action.take("distance")
    when = {"within": round(metres, 1)} if metres else None
    if cover or c.force == "hard" or (c.verb in ("rush", "follow") and not c.at(CROSSING)):
        side = c.source()
        return call("dart_out", side=side, behind=cover and c.outline.as_cover(cover, side), when=when)
    return call("cross", side=c.source(), when=when)
