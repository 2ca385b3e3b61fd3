"""A script: the road, the weather, and who does what. What it leaves out, the seed decides."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from roadcast.geometry.camera import Record
from roadcast.scene.roadmap import Side
from roadcast.scene.scene import TimeOfDay, Weather
from roadcast.scene.tracks import EGO
from roadcast.traffic.calls import MAX_SECONDS, Name, Speed, Step

MAX_AGENTS, MAX_STEPS = 48, 32
Kind = Literal[
    "car", "van", "truck", "bus", "construction_vehicle", "motorcycle", "bicycle", "pedestrian", "traffic_cone",
    "barrier", "obstacle",
]  # fmt: skip
Colour = Literal["white", "black", "grey", "silver", "red", "orange", "yellow", "green", "blue", "purple", "brown"]
Place = Literal[
    "same", "left", "right", "oncoming", "cross_left", "cross_right", "kerb_left", "kerb_right", "pavement_left",
    "pavement_right", "ramp",
]  # fmt: skip
RoadKind = Literal["street", "country", "highway", "crossroads", "t_junction", "roundabout", "on_ramp", "off_ramp"]
Control = Literal["lights", "stop", "priority", "none"]
Light = Literal["green", "red", "turns_green", "turns_red"]

HIGHWAYS = ("highway", "on_ramp", "off_ramp")
JUNCTIONS = ("crossroads", "t_junction", "roundabout")
THINGS = ("traffic_cone", "barrier", "obstacle")
ON_FOOT = ("walk_along", "cross", "dart_out")
_PACES = ("cruise", "accelerate", "brake", "stop", "wait", "start")
_NOT_FOR_EGO = ("oncoming", "cross_traffic", *ON_FOOT)
_NAMING = ("id", "of", "agent", "target", "behind")


class Road(Record):
    kind: RoadKind | None = None
    lanes: Annotated[int, Field(ge=1, le=6)] | None = None
    """In each direction."""
    curve: Literal["left", "right", "winding"] | None = None
    one_way: bool = False
    keep: Side = "right"
    parking: bool | None = None
    crossing: bool = False
    """A zebra crossing ahead."""
    control: Control | None = None
    """Of a junction. With "stop" everyone stops; with "priority" only the side road does."""
    light: Light | None = None
    """What the ego's traffic light shows."""


class Traffic(Record):
    """The background: vehicles and people that the script does not name."""

    density: Literal["none", "light", "normal", "heavy", "jam"] = "normal"
    pace: Literal["slow", "normal", "fast"] = "normal"
    where: Annotated[list[Literal["ahead", "behind", "left", "right"]], Field(max_length=2)] = Field(
        default_factory=list
    )
    """Vehicles start only where all of these hold, as the ego sees it."""
    pedestrians: bool = True


class Agent(Record):
    id: Name
    kind: Kind = "car"
    colour: Colour | None = None
    place: Place | None = None
    """Where it starts, as `of` sees it. By default, where its first step needs it."""
    ahead: Annotated[float, Field(ge=-250, le=250)] | None = None
    """Metres along the road from the centre of `of`; negative is behind."""
    of: Name = EGO
    speed: Speed | None = None
    """At the start, in m/s."""
    do: Annotated[list[Step], Field(max_length=MAX_STEPS)] = Field(default_factory=list)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for call in (step.call for step in self.do):
            if self.kind in THINGS and call not in ("wait", "cross", "dart_out"):
                raise ValueError(f"a {self.kind} cannot {call}")
            if self.kind == "pedestrian" and call not in (*ON_FOOT, *_PACES):
                raise ValueError(f"a pedestrian cannot {call}; it can {', '.join((*ON_FOOT, *_PACES))}")
            if self.id == EGO and call in _NOT_FOR_EGO:
                raise ValueError(f"{call} is for another agent, since it is relative to the ego")
            if call in ON_FOOT and self.kind not in ("pedestrian", "bicycle", *THINGS):
                raise ValueError(f"a {self.kind} cannot {call}; to cross a junction it uses cross_traffic")
        if self.id == EGO and self.kind != "car":
            raise ValueError("the ego is a car")
        if self.id == EGO and (
            self.ahead or self.place not in (None, "left", "right", "kerb_left", "kerb_right", "ramp")
        ):
            raise ValueError("others are placed from the ego, whose own place can be left, right, a kerb or the ramp")
        return self

    @property
    def calls(self) -> list[str]:
        return [step.call for step in self.do]


def _lowered(value: Any, depth: int = 6) -> Any:
    """Choices such as "Rain" in lower case. Agents' names stay as they are."""
    if depth and isinstance(value, dict):
        return {key: item if key in _NAMING else _lowered(item, depth - 1) for key, item in value.items()}
    if depth and isinstance(value, list):
        return [_lowered(item, depth - 1) for item in value]
    return value.strip().lower() if isinstance(value, str) else value


class Script(Record):
    format: Literal[1] = 1
    weather: Weather = "clear"
    time_of_day: TimeOfDay = "day"
    road: Road = Road()
    traffic: Traffic = Traffic()
    agents: Annotated[list[Agent], Field(max_length=MAX_AGENTS)] = Field(default_factory=list)
    """The ego is added if it is missing."""
    duration: Annotated[float, Field(ge=0.5, le=MAX_SECONDS)] | None = None
    """The least length in seconds. A scene always lasts until every step has ended."""

    @property
    def cast(self) -> list[Agent]:
        """The ego, then the others."""
        ego = next((agent for agent in self.agents if agent.id == EGO), Agent(id=EGO))
        return [ego, *(agent for agent in self.agents if agent.id != EGO)]

    @property
    def calls(self) -> set[str]:
        return {call for agent in self.agents for call in agent.calls}

    @model_validator(mode="before")
    @classmethod
    def _ignore_case(cls, fields: Any) -> Any:
        return _lowered(fields)

    @model_validator(mode="after")
    def _check(self) -> Self:
        cast = {agent.id: agent for agent in self.cast}
        if len({agent.id for agent in self.agents}) < len(self.agents):
            raise ValueError("two agents have the same id")
        for agent in cast.values():
            named = [] if agent.id == EGO else [agent.of]
            for step in agent.do:
                named += [getattr(step, key) for key in ("target", "behind") if getattr(step, key, None)]
                if step.when and (step.when.agent or step.when.within):
                    named.append(other := step.when.agent or EGO)
                    if other in cast and step.when.step is not None and step.when.step >= len(cast[other].do):
                        raise ValueError(f"{agent.id} waits for step {step.when.step} of {other}, which has none such")
            if agent.id in named:
                raise ValueError(f'{agent.id} refers to itself; name another agent as its target or in its "when"')
            if unknown := [name for name in named if name not in cast]:
                raise ValueError(f"{agent.id} refers to {unknown[0]!r}, but the agents are {', '.join(cast)}")
        return self

    def plain(self) -> dict[str, Any]:
        """As JSON values, without what is at its default."""
        content = self.model_dump(mode="json", exclude_defaults=True)
        for agent, written in zip(self.agents, content.get("agents", []), strict=True):
            for index, step in enumerate(agent.do):
                arguments = written["do"][index]
                when = {"when": arguments.pop("when")} if "when" in arguments else {}
                written["do"][index] = {"call": step.call, **arguments, **when}
        return content

    def text(self) -> str:
        """The script's file, with a line for each step."""

        def agent_text(agent: dict[str, Any]) -> str:
            head = json.dumps({key: value for key, value in agent.items() if key != "do"})
            steps = ",\n".join(f"      {json.dumps(step)}" for step in agent.get("do", []))
            return f'    {head[:-1]}, "do": [\n{steps}\n    ]}}' if steps else f"    {head}"

        content = {"format": self.format, **self.plain()}
        agents = ",\n".join(map(agent_text, content.pop("agents", [])))
        rows = [f'  "{key}": {json.dumps(value)},\n' for key, value in content.items()]
        return "{\n" + "".join(rows) + f'  "agents": [\n{agents}\n  ]\n}}\n'
