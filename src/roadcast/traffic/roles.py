"""An agent of a script, with all that the script left open decided."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from roadcast.scene.classes import Category
from roadcast.scene.roadmap import Side
from roadcast.scene.tracks import EGO, USUAL_SIZES
from roadcast.traffic.network import SIGN
from roadcast.traffic.script import ON_FOOT, THINGS, Agent, Kind

Size = tuple[float, float, float]


class Build(NamedTuple):
    category: Category
    size: Size
    top_speed: float = 60
    """Unless a script gives it another."""


def _usual(category: Category, top_speed: float = 60) -> Build:
    return Build(category, USUAL_SIZES[category], top_speed)


KINDS: dict[Kind, Build] = {
    "car": _usual("car"),
    "van": Build("car", (5.5, 2.0, 2.2)),
    "truck": _usual("truck"),
    "bus": _usual("bus"),
    "construction_vehicle": _usual("construction_vehicle", 14),
    "motorcycle": _usual("motorcycle"),
    "bicycle": _usual("bicycle", 4.8),
    "pedestrian": _usual("pedestrian", 1.5),
    "traffic_cone": _usual("traffic_cone", 1.5),
    "barrier": _usual("barrier", 1.5),
    "obstacle": Build("others", (1.0, 0.7, 0.7), 1.8),
}
MIX: dict[Kind, float] = {"car": 0.74, "van": 0.09, "truck": 0.08, "bus": 0.04, "motorcycle": 0.05}
"""The shares of ordinary traffic."""
AT_JUNCTION = ("turn", "cross_traffic", "run_red_light")
PURSUITS = ("cut_in", "overtake", "follow", "collide")
_SECONDS = {"change_lane": 4.5, "cut_in": 4.5, "cut_out": 4, "overtake": 11, "swerve": 4, "merge": 6, "accelerate": 4.5}


@dataclass(eq=False)
class Role:
    """An agent with everything decided."""

    agent: Agent
    size: Size
    place: str = "same"
    ahead: float = 0
    speed: float = 0
    """At the start."""
    pace: float = 0
    """At which it moves when nothing is asked of it."""
    lane: int | None = 0
    """How many lanes to the left of the ego's it starts, if it drives the ego's way."""
    sides: dict[int, Side] = field(default_factory=dict)
    """The side to which each step moves it."""

    @property
    def only_cruises(self) -> bool:
        return set(self.agent.calls) == {"cruise"}

    def first(self, *calls: str) -> Any:
        return next((step for step in self.agent.do if step.call in calls), None)

    @property
    def crossing(self) -> Any:
        """Its first step across the road on foot, or None."""
        return self.first("cross", "dart_out")

    @property
    def side(self) -> str:
        """Left or right, if its place has a side."""
        return self.place.rpartition("_")[2]

    @property
    def on_foot(self) -> bool:
        return self.agent.kind in ("pedestrian", *THINGS) or self.first(*ON_FOOT) is not None

    @property
    def cover(self) -> str | None:
        """What it hides behind."""
        return getattr(self.first("dart_out"), "behind", None)

    @property
    def base(self) -> str:
        """Whom it is placed from: by default the target of its manoeuvre."""
        step = self.first(*PURSUITS)
        return step.target if step and self.agent.of == EGO and self.agent.ahead is None else self.agent.of

    def lanes_visited(self, until: tuple[str, ...] = ()) -> list[int]:
        """The lanes that it passes through, up to the first of some calls."""
        lanes = [self.lane or 0]
        for index, step in enumerate(self.agent.do):
            if step.call in (*until, "u_turn"):
                break
            if step.call == "overtake" and lanes[-1] and step.target == EGO:  # it is beside the ego's lane already
                lanes += [0] * step.move_back
                continue
            if step.call in ("change_lane", "cut_in", "cut_out", "overtake"):
                lanes.append(lanes[-1] + SIGN[self.sides[index]])
            if getattr(step, "move_back", False):
                lanes.append(lanes[-2])
        return lanes

    def may_borrow(self, keep: Side) -> bool:
        """Whether all its overtaking could be done in the oncoming lane."""
        return all(self.sides[index] != keep for index, call in enumerate(self.agent.calls) if call == "overtake")

    def lead_up(self, calls: tuple[str, ...]) -> float:
        """About how far it drives in the steps before the first of some calls."""
        metres = 0.0
        for step in self.agent.do:
            if step.call in calls:
                break
            metres += self.pace * (getattr(step, "seconds", 0) * (step.call != "wait") or _SECONDS.get(step.call, 0))
        return metres
