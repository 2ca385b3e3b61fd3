"""What the verbs mean at the kerb: pulling out, pulling over and parking."""

from roadcast.language.builtin.clause import JUNCTIONS, Clause, Steps, call


def at_kerb(c: Clause) -> Steps:
    """Pulling out, or pulling over."""
    action, me = c.action, c.me
    kerb = c.particle("kerb") or c.party.find("particle", "kerb")
    leaves = (
        c.verb in ("start", "exit", "merge") or c.particle("out", "away", "off") or c.party.find("particle", "kerb")
    )
    arrives = (
        c.verb == "pull"
        and c.particle("in", "over", "into")
        and not c.particle("out", "away", "our_lane", "lane")
        and kerb
        and not c.party.find("particle", "kerb")
    )
    if arrives:
        return park(c)
    parked = me.parked or (me.has("park") and me.is_standing) or (kerb and leaves and me.only("reverse"))
    pulls = (
        c.verb == "pull"
        and c.particle("out")
        and not c.particle("lane", "our_lane")
        and not c.outline.next_verb(action, "overtake")
    )
    if (parked and c.verb not in ("cruise", "come")) or (pulls and me.only("reverse")):
        return _pull_out(c, bool(parked))
    if pulls and me.has("cross_traffic") and not me.has("turn"):
        return call("turn", direction=me.last("cross_traffic").get("side", c.keep))
    if c.verb not in ("pull", "go") or c.particle("lane", "our_lane"):
        return None
    if me.has("overtake") and not (kerb or (c.particle("over") and action.link == "then")):
        return None  # it only moves back
    to_kerb = kerb and (c.verb == "pull" or c.particle("onto", "over", "into") or c.says("mov", "steer"))
    pulls_over = c.verb == "pull" and (c.particle("over") or (c.particle("off", "in") and not c.is_in_front))
    return park(c) if to_kerb or pulls_over else None


def _pull_out(c: Clause, parked: bool) -> Steps:
    action, me = c.action, c.me
    action.has("kerb", "out", "away", "our_lane", "into", "in_road", "lane", "again")
    if not parked and not c.is_ego and c.outline.mentions(*JUNCTIONS):  # out of a side road
        me.side = c.source() or c.keep
        return c.cross_junction() + call("turn", direction=me.side)
    me.parked = False
    metres = None if c.is_ego else action.take("distance")
    side = None if me.steps else action.side("from", "on") or c.party.side("on", "from") or me.side
    return call("pull_out", when=metres and {"within": round(metres, 1)}, side=side)


def park(c: Clause) -> Steps:
    c.action.has("kerb", "over", "in", "off", "into", "onto")
    if c.action.passive:
        c.me.parked = True
        return []
    steps = call("park", side=c.action.side("on", "to", "bare"))
    if c.me.last_call == "park":
        c.me.steps[-1].update(steps.pop())
    return steps
