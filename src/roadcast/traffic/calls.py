"""The manoeuvre library as a script names it: each call and its arguments. `manoeuvres` carries them out.

DriveDreamer-2 describes a library of 18 functions but does not list them; this one is our own.
"""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from roadcast.geometry.camera import Record
from roadcast.scene.roadmap import Side
from roadcast.scene.tracks import EGO

MAX_SECONDS = 120
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,32}$")]
Speed = Annotated[float, Field(ge=0, le=60)]
Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS)]
Metres = Annotated[float, Field(gt=0, le=300)]
Force = Literal["gentle", "normal", "hard"]


class When(Record):
    """Starts a step, even while the one before it goes on. Empty, it starts together with that one."""

    time: Seconds | None = None
    agent: Name | None = None
    """Alone: when that agent comes near."""
    within: Metres | None = None
    """Between this agent's centre and that of `agent`, by default the ego."""
    step: Annotated[int, Field(ge=0, le=63)] | None = None
    """One of `agent`'s steps, counted from 0."""
    moment: Literal["start", "end"] = "start"
    delay: Seconds = 0

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.step is not None and self.agent is None:
            raise ValueError('"step" needs the "agent" whose step it is')
        return self


class Call(Record):
    call: str
    when: When | None = None
    """By default, when the step before has ended."""


class Cruise(Call):
    """Keep to the lane at a steady speed."""

    call: Literal["cruise"] = "cruise"
    speed: Speed | None = None
    seconds: Seconds = 2


class Drive(Call):
    """Drive freely, changing lane whenever it pays."""

    call: Literal["drive"] = "drive"
    seconds: Seconds = 5


class Accelerate(Call):
    """Speed up."""

    call: Literal["accelerate"] = "accelerate"
    speed: Speed | None = None
    force: Force = "normal"


class Brake(Call):
    """Slow down, and stay slow."""

    call: Literal["brake"] = "brake"
    speed: Speed | None = None
    force: Force = "normal"


class Stop(Call):
    """Come to a standstill."""

    call: Literal["stop"] = "stop"
    force: Force = "normal"


class StopAtLine(Call):
    """Stop at the junction's line, or before the crossing."""

    call: Literal["stop_at_line"] = "stop_at_line"


class Wait(Call):
    """Stand still. As a first step, the agent stands from the start."""

    call: Literal["wait"] = "wait"
    seconds: Seconds = 1.5


class Start(Call):
    """Move off from a standstill."""

    call: Literal["start"] = "start"
    speed: Speed | None = None


class Reverse(Call):
    """Back up in a straight line."""

    call: Literal["reverse"] = "reverse"
    distance: Annotated[float, Field(gt=0, le=100)] = 6


class Park(Call):
    """Pull over to the kerb and stop."""

    call: Literal["park"] = "park"
    side: Side | None = None


class PullOut(Call):
    """Leave the kerb on that side and join the lane."""

    call: Literal["pull_out"] = "pull_out"
    side: Side | None = None


class Turn(Call):
    """Pass the next junction or roundabout, in the agent's own direction."""

    call: Literal["turn"] = "turn"
    direction: Literal["left", "right", "straight"]


class UTurn(Call):
    """Turn round into the oncoming lanes."""

    call: Literal["u_turn"] = "u_turn"


class ChangeLane(Call):
    """Move to the next lane on that side when it is clear."""

    call: Literal["change_lane"] = "change_lane"
    side: Side | None = None


class CutIn(Call):
    """From the lane on that side of the target, move in close ahead of it."""

    call: Literal["cut_in"] = "cut_in"
    side: Side | None = None
    target: Name = EGO
    gap: Metres | None = None


class CutOut(Call):
    """Leave the lane quickly, from ahead of the ego, to that side."""

    call: Literal["cut_out"] = "cut_out"
    side: Side | None = None


class Overtake(Call):
    """Pass the target on that side, in the oncoming lane if there is no other, and move back."""

    call: Literal["overtake"] = "overtake"
    target: Name = EGO
    side: Side | None = None
    move_back: bool = True


class Follow(Call):
    """Stay behind the target."""

    call: Literal["follow"] = "follow"
    target: Name = EGO
    gap: Metres | None = None
    seconds: Seconds = 3


class Yield(Call):
    """Slow down and let the target go first."""

    call: Literal["yield"] = "yield"
    target: Name = EGO


class Swerve(Call):
    """Veer to the agent's own left or right, and back."""

    call: Literal["swerve"] = "swerve"
    side: Side | None = None
    distance: Annotated[float, Field(gt=0, le=4)] = 1.6


class Merge(Call):
    """Join the highway from the on-ramp."""

    call: Literal["merge"] = "merge"


class Exit(Call):
    """Leave the highway by the off-ramp."""

    call: Literal["exit"] = "exit"


class Oncoming(Call):
    """Come towards the ego in the opposite lane."""

    call: Literal["oncoming"] = "oncoming"


class WrongWay(Call):
    """Drive against the traffic; another agent does so in the ego's lane."""

    call: Literal["wrong_way"] = "wrong_way"


class CrossTraffic(Call):
    """Reach the junction from the ego's left or right, just before the ego."""

    call: Literal["cross_traffic"] = "cross_traffic"
    side: Side | None = None


class RunRedLight(Call):
    """Pass a red light or a stop sign without stopping; another agent comes from that side."""

    call: Literal["run_red_light"] = "run_red_light"
    side: Side | None = None


class Collide(Call):
    """Hit the target. No other call lets two agents touch."""

    call: Literal["collide"] = "collide"
    target: Name = EGO


class WalkAlong(Call):
    """Walk on the pavement on that side of the ego."""

    call: Literal["walk_along"] = "walk_along"
    side: Side | None = None
    towards_ego: bool = False
    seconds: Seconds = 3


class Cross(Call):
    """Cross the road on foot or by bicycle from that side of the ego, on a crossing if there is one."""

    call: Literal["cross"] = "cross"
    side: Side | None = None


class DartOut(Call):
    """Run into the road from that side at the last moment, from behind another agent if one is named."""

    call: Literal["dart_out"] = "dart_out"
    side: Side | None = None
    behind: Name | None = None


AnyCall = (
    Cruise | Drive | Accelerate | Brake | Stop | StopAtLine | Wait | Start | Reverse | Park | PullOut | Turn | UTurn
    | ChangeLane | CutIn | CutOut | Overtake | Follow | Yield | Swerve | Merge | Exit | Oncoming | WrongWay
    | CrossTraffic | RunRedLight | Collide | WalkAlong | Cross | DartOut
)  # fmt: skip
Step = Annotated[AnyCall, Field(discriminator="call")]
CALLS: dict[str, type[Call]] = {kind.model_fields["call"].default: kind for kind in get_args(AnyCall)}
