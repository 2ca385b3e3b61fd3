"""One action by one party, with the questions that the rules ask of it."""

from typing import Any

from roadcast.language.builtin.outline import Outline
from roadcast.language.builtin.phrases import Action, Party
from roadcast.language.builtin.sketch import Sketch, Step
from roadcast.traffic import script
from roadcast.traffic.network import other_side

Steps = list[Step] | None
"""None if a rule does not apply."""
MOTION = ("go", "rush", "come", "walk", "pull", "cut", "merge", "switch", "veer", "continue", "cruise")
JUNCTIONS = tuple(("kind", kind) for kind in script.JUNCTIONS)
RED = (("light", "red"), ("light", "turns_red"), ("control", "stop"))
SIGNALS = (*RED, ("control", "lights"), ("light", "turns_green"), ("light", "green"))
CROSSING, HIGHWAY = ("crossing", True), ("kind", "highway")
ON_RAMP, OFF_RAMP = ("kind", "on_ramp"), ("kind", "off_ramp")


def call(name: str, **arguments: Any) -> list[Step]:
    return [{"call": name, **{key: value for key, value in arguments.items() if value is not None}}]


class Clause:
    def __init__(self, outline: Outline, action: Action, party: Party) -> None:
        self.outline, self.action, self.party = outline, action, party
        self.me, self.verb, self.force = outline.sketch(party), action.verb.value, action.take("force")
        self.is_ego, self.keep, self.centre = party is outline.parse.ego, outline.keep, other_side(outline.keep)
        objects = [(relation, outline.sketch(other)) for relation, other in action.objects if other is not party]
        self.direct = [other for relation, other in objects if relation not in ("ahead", "behind", "beside")]
        self.others = self.direct + [other for _, other in objects if other not in self.direct]
        """Its objects, with those last that only say where, as in "ahead of us"."""

    def says(self, *beginnings: str) -> bool:
        return self.action.verb.text.startswith(beginnings)

    def particle(self, *names: str) -> str:
        """The text of such a particle or relation, if there is one. Unlike `Phrase.has`, it does not use it up."""
        word = self.action.find("particle", *names) or self.action.find("relation", *names)
        return word.text if word else ""

    def at(self, *settings: tuple[str, Any]) -> bool:
        return self.action.find("setting", *settings) is not None

    @property
    def from_a_side(self) -> bool:
        words = (phrase.find_side("from") for phrase in (self.action, self.party))
        return any(word and "lane" not in word.text for word in words)

    @property
    def is_in_front(self) -> bool:
        return bool(self.particle("ahead") or self.action.object("ahead"))

    def source(self) -> str | None:
        """The side that it comes from."""
        side = self.action.side("from") or self.party.side("from", "on") or self.action.side("on") or self.me.side
        going = None if side else self.action.side("to", "bare")
        return side or (going and other_side(going))

    def target(self) -> Sketch:
        """Whom the action is aimed at. The ego's unnamed target is the latest other party, or a new car."""
        if self.others:
            return self.others[0]
        return self.outline.latest_other(self.party) if self.is_ego else self.outline.ego

    def send_across(self, other: Sketch, how: str) -> None:
        """A pedestrian whom one stops for or avoids is crossing, unless the sentence says what they do."""
        idle = other.kind == "pedestrian" and not other.steps and not self.outline.parse.actions_of(other.party)
        if idle and (self.me.has("turn") or not self.particle("in_road", "our_lane")):
            other.steps += call(how, side=other.side)

    def cross_junction(self) -> list[Step]:
        self.action.has("across", "our_lane", "straight", "ahead")
        self.party.has("across")
        return [] if self.me.has("cross_traffic", "run_red_light") else call("cross_traffic", side=self.source())

    def go_straight(self) -> list[Step]:
        return call("turn", direction="straight") * (self.action.link == "then" or not self.me.has("turn"))
