"""Filling in what a script leaves out: each agent's size, lane, distance and speed."""

from typing import Any

import numpy as np

from roadcast.errors import InputError
from roadcast.scene.roadmap import Side
from roadcast.scene.tracks import EGO, EGO_SIZE
from roadcast.traffic.network import SIGN, other_side
from roadcast.traffic.roles import AT_JUNCTION, KINDS, PURSUITS, Role, Size
from roadcast.traffic.script import JUNCTIONS, ON_FOOT, Agent, RoadKind, Script

FLOWS = {"street": 10.5, "country": 17, "highway": 26, "on_ramp": 21, "off_ramp": 21, "roundabout": 8}
_PACES = {"slow": 0.42, "normal": 1.0, "fast": 1.4}
_STANDING = ("wait", "start", "pull_out", "reverse")


class Cast:
    def __init__(self, script: Script, kind: RoadKind, keep: Side, rng: np.random.Generator) -> None:
        self.script, self.kind, self.keep, self.rng = script, kind, keep, rng
        self.roles = {agent.id: Role(agent, self._size(agent)) for agent in script.cast}
        self.ego = self.roles[EGO]
        self.flow = self._flow()
        self.ego.place = self.ego.agent.place or self._own_place(self.ego) or "same"
        self._set_speed(self.ego, self.flow)
        self._choose_sides(self.ego)
        waiting = list(self.roles.values())[1:]
        self.order = [self.ego]
        while waiting:
            placed = {role.agent.id for role in self.order}
            ready = [role for role in waiting if {role.base, role.cover or EGO} <= placed]
            if not ready:
                raise InputError(f"{waiting[0].agent.id} is placed from an agent that is itself placed from it")
            for role in ready:
                self._fill(role)
                self.order.append(role)
                waiting.remove(role)
        for role in self.order[1:]:
            if (dart := role.first("dart_out")) and dart.behind:
                role.place = "pavement_" + (self.roles[dart.behind].place.partition("_")[2] or keep)

    def _size(self, agent: Agent) -> Size:
        length, width, height = (KINDS[agent.kind].size * self.rng.uniform(0.96, 1.04, 3)).round(2).tolist()
        return EGO_SIZE if agent.id == EGO else (length, width, height)

    def _flow(self) -> float:
        """The speed of the ego's traffic. A speed given to another agent sets it, if their manoeuvres tie them."""
        if self.ego.agent.speed:
            return self.ego.agent.speed
        traffic = self.script.traffic
        usual = FLOWS.get(self.kind, 9.5) * _PACES[traffic.pace]
        usual = min(usual, 5.5 if traffic.pace == "slow" else usual) * self.rng.uniform(0.92, 1.08)
        usual = {"jam": 2.2, "heavy": usual * (0.75 if traffic.pace == "normal" else 1)}.get(traffic.density, usual)
        for role in self.roles.values():
            given, limit = role.agent.speed, KINDS[role.agent.kind].top_speed
            if role.crossing and (within := self._cue_distance(role)):
                usual = min(usual, max(within / 3.2, 4))  # or the ego would be past before anyone reached its lane
            if role is self.ego or role.on_foot or role.agent.place not in (None, "same", "left", "right"):
                continue
            if step := role.first("cut_in", "overtake", "follow"):
                margin = {"cut_in": 2, "overtake": 5, "follow": 0}[step.call]
                if step.call == "cut_in" and role.agent.kind == "bicycle":
                    margin = -3  # the ego catches it up
                usual = max((given or limit) - margin, 2) if given or limit < usual + margin else usual
            elif getattr(self._aimed_at(role), "call", None) == "follow":
                usual = given or min(usual, limit)
            elif given and self._aimed_at(role):
                usual = max(usual, given + 5)
            elif given and not role.first("oncoming", "wrong_way", *AT_JUNCTION):
                usual = given if given > usual else max(given, min(usual, given + 4))
        return usual

    def _aimed_at(self, role: Role) -> Any:
        """The first step of another agent that has this one as its target."""
        steps = (step for other in self.roles.values() for step in other.agent.do)
        return next((step for step in steps if getattr(step, "target", None) == role.agent.id), None)

    def _set_speed(self, role: Role, usual: float) -> None:
        agent = role.agent
        role.pace = agent.speed or min(usual, KINDS[agent.kind].top_speed)
        opening = agent.do[0] if agent.do else None
        change = role.first("accelerate", "brake", "cruise", "stop", "start")
        if agent.speed is None and change is not None:
            goal = getattr(change, "speed", None)
            if change.call == "accelerate":
                role.pace = min(role.pace * (1 if goal or role is not self.ego else 0.7), (goal or np.inf) * 0.55)
            elif goal and change.call in ("brake", "cruise"):
                role.pace = goal if change.call == "cruise" else max(role.pace, 1.3 * goal + 4)
        at_rest = role.on_foot or role.place.startswith(("kerb", "pavement")) if opening is None else False
        at_rest |= role.place.startswith("kerb") and role.first("pull_out") is not None
        at_rest |= opening is not None and opening.call in (*_STANDING, "cross", "dart_out")
        waits_to_cross = opening is not None and opening.call in ("cross", "dart_out")  # its speed is for crossing
        role.speed = agent.speed if agent.speed is not None and not waits_to_cross else 0 if at_rest else role.pace

    def _own_place(self, role: Role) -> str | None:
        """Where its steps need it to start."""
        step = role.first("pull_out", "merge", "oncoming", "cross_traffic", "run_red_light", *ON_FOOT)
        if step is None or (role is self.ego and step.call == "run_red_light"):
            return None
        if step.call in ("merge", "oncoming"):
            return "ramp" if step.call == "merge" else "oncoming"
        if step.call in ("cross_traffic", "run_red_light"):
            return f"cross_{step.side or self.rng.choice(list(SIGN))}"
        return f"{'kerb' if step.call == 'pull_out' else 'pavement'}_{step.side or self.keep}"

    def _is_egos(self, step: Any, *calls: str) -> bool:
        """Whether this very step is one of the ego's, and one of these calls."""
        return any(own is step and own.call in calls for own in self.ego.agent.do)

    def _default_place(self, role: Role, aimed: Any) -> str:
        if (cut := role.first("cut_in", "overtake", "follow", "change_lane")) and cut.call == "cut_in":
            return cut.side or str(self.rng.choice(list(SIGN)))
        for other in self.roles.values():
            for step in other.agent.do:
                if getattr(step, "behind", None) == role.agent.id:
                    return f"kerb_{getattr(step, 'side', None) or self.keep}"
        if self._is_egos(aimed, "cut_in"):
            return other_side(aimed.side or other_side(self.keep))
        if aimed is not None and aimed.call == "yield" and self.kind in JUNCTIONS:
            across = getattr(self.ego.first("turn"), "direction", None) == other_side(self.keep)
            return "oncoming" if across and self.kind != "roundabout" else f"cross_{other_side(self.keep)}"
        return f"pavement_{self.keep}" if role.agent.kind == "pedestrian" else "same"

    def _fill(self, role: Role) -> None:
        agent, aimed, base = role.agent, self._aimed_at(role), self.roles[role.base]
        role.place = agent.place or self._own_place(role) or self._default_place(role, aimed)
        if role.on_foot and role.first(*ON_FOOT) and not role.place.startswith("pavement"):
            role.place = f"pavement_{role.side if role.side in SIGN else self.keep}"
        along = role.place in ("same", *SIGN) and base.lane is not None and not role.first("wrong_way")
        role.lane = (base.lane or 0) + SIGN.get(role.place, 0) if along else None
        self._choose_sides(role)
        self._choose_speed(role, base, aimed)
        role.ahead = self._distance(role, base, aimed) if agent.ahead is None else agent.ahead
        if agent.ahead is None:
            self._allow_for_earlier_steps(role, base)
        self._make_room(role, base)

    def _choose_speed(self, role: Role, base: Role, aimed: Any) -> None:
        """Faster than its base if it is to catch that up, and slower if the ego is to catch it up."""
        agent, along = role.agent, role.lane is not None
        pace = base.pace if base.speed and not base.on_foot and base.lane is not None else self.ego.pace
        own = role.first(*PURSUITS, "merge")
        if own:
            extra = {"cut_in": 2.0, "overtake": 6.0 * (base.speed > 0), "collide": 4.0 * along}.get(own.call, 0)
            self._set_speed(role, pace + extra)
        elif along and self._is_egos(aimed, "overtake", "collide", "cut_in"):
            self._set_speed(role, max(pace - (3 if aimed.call == "cut_in" else 6.5), 0.35 * pace))
        else:
            self._set_speed(role, pace)
        if agent.speed is not None:
            return
        if role.first("wrong_way"):
            role.speed = role.pace = min(role.pace, 12)
        if along and not own and self._cue_distance(role) and role.speed:
            role.speed = role.pace = max(pace - 3, pace / 2)  # or the ego would never get that near
        if role.first("dart_out") and not role.first("walk_along"):
            role.pace = max(role.pace, 3.2)
        queues = self.ego.speed == 0 and self.kind in JUNCTIONS and role.first("turn") and not own
        if queues and along and (agent.ahead or 0) >= 0:
            role.speed = 0

    def _allow_for_earlier_steps(self, role: Role, base: Role) -> None:
        if role.speed == 0 and not role.cover and base is self.ego:
            role.ahead += self._driven_before(role)
        if role.crossing:
            role.ahead += role.lead_up(("cross", "dart_out")) * self.ego.pace / role.pace
        if role.ahead > 0 and (within := self._cue_distance(role)):
            role.ahead = max(role.ahead, within + 1.5 * self.ego.pace * (1 + (role.place == "oncoming")))

    def _driven_before(self, role: Role) -> float:
        """How far the ego drives in other manoeuvres before the one that concerns this agent."""
        for step in self.ego.agent.do:
            if role.agent.id in (getattr(step, "target", None), step.when and step.when.agent):
                return self.ego.lead_up((step.call,))
        return 0

    def _cue_distance(self, role: Role) -> float:
        """The greatest distance between it and the ego at which a step of either is to start."""
        pairs = ((role, (None, EGO)), (self.ego, (role.agent.id,)))
        cues = (step.when for doer, names in pairs for step in doer.agent.do if step.when and step.when.agent in names)
        return max((cue.within or 0 for cue in cues), default=0)

    def _choose_sides(self, role: Role) -> None:
        lane, centre = role.lane or 0, other_side(self.keep)
        for index, step in enumerate(role.agent.do):
            side = getattr(step, "side", None)
            inwards: Side | None = None if lane == 0 or role is self.ego else "right" if lane > 0 else "left"
            if step.call == "cut_in":
                side = inwards or other_side(side or centre)
            elif step.call == "overtake" and inwards and step.target == EGO:
                role.sides[index], lane = other_side(inwards), 0 if step.move_back else lane
                continue
            elif step.call == "swerve" and role.place == "oncoming":
                side = side or centre
            elif step.call in ("change_lane", "cut_out"):
                side = side or (inwards if role is not self.ego else other_side(centre) if lane else None)
            role.sides[index] = side or (self.keep if step.call == "park" else inwards or centre)
            if step.call in ("change_lane", "cut_in", "cut_out") or not getattr(step, "move_back", True):
                lane += SIGN[role.sides[index]]

    def _distance(self, role: Role, base: Role, aimed: Any) -> float:
        """How far ahead of its base it starts, so that its first manoeuvre happens within a few seconds."""
        pace, half, jitter = self.ego.pace, (role.size[0] + base.size[0]) / 2, self.rng.uniform(0.9, 1.15)
        own = role.first(*PURSUITS)
        if cover := role.cover:
            return self.roles[cover].ahead + self.roles[cover].size[0] / 2 + 1.3
        if role.place == "oncoming" or role.first("wrong_way"):
            return (pace + role.pace) * (5.5 if role.first("swerve", "wrong_way", "collide") else 3.3) * jitter + 5
        if aimed is not None and aimed.call == "yield" and self.ego.place.startswith("kerb") and not role.on_foot:
            return -half - 2 * role.pace
        if aimed is not None and aimed.call == "collide" and self.ego.first("reverse"):
            return -half - 4
        if role.crossing:
            far_side = not role.place.endswith(self.keep)
            to_lane = 2.5 + far_side * (6.8 * (self.script.road.lanes or 1) - 1)
            driving = self.ego.speed or self.ego.first("pull_out") or role.first("dart_out")
            return 9 + bool(driving) * pace * (2.6 + to_lane / role.pace + 3 * self.ego.only_cruises) * jitter
        if role.place.startswith(("kerb", "pavement")) or role.speed == 0:
            still = self.ego.speed == 0 and role.speed == 0
            hides = any(other.cover == role.agent.id for other in self.roles.values())
            half += 2 * pace * (hides and not role.place.endswith(self.keep))
            half += self._room_for_pursuers(role) + getattr(role.first("reverse"), "distance", 0)
            half += 9 * (still and aimed is not None and aimed.call == "overtake")
            return half + (3 if still and role.lane is not None else 8 + (3.4 * pace + pace**2 / 25) * jitter)
        if own is not None and own.call == "cut_in":
            return half + 1.5 * jitter + 4.5 * max(base.speed - role.speed, 0) * (role.agent.kind == "bicycle")
        if own is not None and not (own.call == "collide" and role.lane != base.lane):
            gap = getattr(own, "gap", None) or (4 + 0.7 * pace) * jitter
            closes = own.call == "collide" or base.speed == 0
            return -half - gap - (2.5 * (role.pace - base.speed) + role.size[0] * (base.speed == 0)) * closes
        if role.place == "ramp" or self._is_egos(aimed, "cut_in"):
            return 16 * jitter if role.place == "ramp" else 0
        if role.lane != base.lane:
            return 0 if own else half + 4 + 0.3 * pace if role.first("change_lane") else self.rng.uniform(0, 3)
        gap = getattr(aimed, "gap", None) or (4 + 1.1 * pace + 1.5 * max(pace - role.speed, 0)) * jitter
        return half + gap + self._room_for_pursuers(role)

    def _room_for_pursuers(self, role: Role) -> float:
        """Between it and the ego."""
        pursuers = [other for other in self.roles.values() if other is not self.ego and other.base == role.agent.id]
        return sum(other.size[0] + 5 + 0.8 * self.ego.pace for other in pursuers if other.first(*PURSUITS[1:]))

    def _make_room(self, role: Role, base: Role) -> None:
        """Count `ahead` from the ego, and move it on until it is clear of those already in its lane."""
        role.ahead += base.ahead * (role.lane is not None or role.agent.ahead is not None)
        onward = -1 if role.ahead < 0 else 1
        for other in sorted(self.order, key=lambda other: onward * other.ahead):
            gap = 1.5 if role.agent.ahead is not None else 2.5 + 0.9 * max(role.speed, other.speed)
            passed = self._aimed_at(role)
            gap += 4.5 * self.ego.pace * (passed is not None and passed.call == "overtake" and other is not self.ego)
            least = (role.size[0] + other.size[0]) / 2 + (1.0 if role.on_foot else gap)
            shared = other.lane == role.lane and (role.lane is not None or other.place == role.place)
            if shared and abs(other.ahead - role.ahead) < least and (other not in (self.ego, base) or gap < 2):
                role.ahead = other.ahead + onward * least
