"""What the verbs mean at a junction or an exit: turning, leaving, and running a red light."""

from roadcast.language.builtin import parking, steering
from roadcast.language.builtin.clause import HIGHWAY, JUNCTIONS, MOTION, OFF_RAMP, RED, Clause, Steps, call


def through_red(c: Clause) -> Steps:
    """If the action passes a red light or a stop sign."""
    outline = c.outline
    passes = c.verb == "cross" or (c.verb == "go" and c.particle("through"))
    if (passes and c.at(*RED)) or (c.verb in ("rush", "ignore") and c.at(*RED, ("control", "lights"))):
        return run_light(c)
    if c.verb not in MOTION or not c.particle("through", "straight").endswith("through"):
        return None
    unheeded = outline.road.get("light") == "red" and not outline.anyone_has("stop_at_line", "wait", "run_red_light")
    if unheeded and not c.me.steps:
        return run_light(c)
    holds_ego = outline.mentions(*RED) and outline.ego.has("stop_at_line", "wait")
    if not holds_ego or c.is_ego or c.from_a_side or outline.ego.has("yield"):
        return None
    c.action.has("through", "straight")
    c.me.fields["place"] = "oncoming" if c.party.has("oncoming") else c.party.side("on") or c.centre
    return call("run_red_light")


def run_light(c: Clause) -> Steps:
    road, me = c.outline.road, c.me
    if (
        c.is_ego
        or me.place in ("same", "oncoming")
        or c.party.find("relation", "ahead")
        or c.party.find("particle", "oncoming")
    ):
        if road.get("control") != "stop":
            road.setdefault("light", "red")
        if not c.is_ego:
            me.fields.setdefault("place", "oncoming" if c.party.has("oncoming") else "same")
        return call("run_red_light")
    if road.get("light") == "red" and not c.outline.ego.has("stop_at_line", "wait"):
        del road["light"]  # the red light is the other's
    earlier = me.last("cross_traffic") or {}
    me.steps[:] = [step for step in me.steps if step is not earlier]
    return call("run_red_light", side=c.source() or earlier.get("side"))


def turn(c: Clause, direction: str | None = None) -> Steps:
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
    return call("turn", direction=direction or (c.centre if me.place == "oncoming" else c.keep))


def u_turn(c: Clause) -> Steps:
    c.action.side("bare", "to")
    return call("u_turn")


def leave(c: Clause) -> Steps:
    if (steps := parking.at_kerb(c) or steering.cutting(c)) is not None:
        return steps
    if c.action.has("our_lane", "home", "lane"):
        return call("change_lane", side=c.action.side("to", "bare"))
    if c.outline.mentions(("kind", "roundabout")):
        direction = (
            steering.turning(c)
            or c.action.side("to", "bare", "on")
            or ("straight" if c.action.has("straight") else None)
        )
        return turn(c, direction) if direction or not c.me.has("turn") else []
    c.action.side("to", "bare", "on")
    if c.outline.road.get("kind") == "on_ramp" and c.at(HIGHWAY):
        c.outline.road["kind"] = "off_ramp"  # a slip road serves for both
    return call("exit") * (not c.me.has("exit")) if c.outline.mentions(HIGHWAY, OFF_RAMP) or c.says("exit") else None
