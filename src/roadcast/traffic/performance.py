"""Running a script: starting each step at its cue while the simulation goes on."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from roadcast.scene.story import Event, Story
from roadcast.scene.tracks import EGO
from roadcast.traffic import drivers
from roadcast.traffic.actor import Act, Actor
from roadcast.traffic.calls import Call, When
from roadcast.traffic.casting import Cast
from roadcast.traffic.lights import Lights, light_of
from roadcast.traffic.manoeuvres import MANOEUVRES
from roadcast.traffic.manoeuvres.pace import BRAKING
from roadcast.traffic.network import Network
from roadcast.traffic.staging import Stage
from roadcast.traffic.vehicles import STEP, Agents, States, states_of

SHORTEST, _AFTERMATH, _PAUSE = 5.0, 1.4, 1.1
_PATIENCE = 12.0  # seconds after which one that keeps its distance counts as near
# A crash comes during these, not after them.
_ROUTES = ("turn", "exit", "oncoming", "cross_traffic", "run_red_light", "wrong_way", "reverse")
_LEAD_IN = {
    "accelerate": 0.8, "brake": 1.2, "stop": 1.2, "change_lane": 0.8, "cut_out": 1.2, "swerve": 1.2, "start": 1.0,
    "pull_out": 0.8, "reverse": 0.6, "cut_in": 0.3, "overtake": 0.3,
}  # fmt: skip
"""Seconds before a first step, so that what it changes is seen first."""


class Unfinished(Exception):
    """A step was never carried out."""


class Take(NamedTuple):
    states: States
    events: list[Event]


class _Part:
    """One actor's progress through its steps."""

    def __init__(self, actor: Actor) -> None:
        self.actor, self.steps = actor, actor.role.agent.do
        self.launched = 0
        self.cue: float | None = None
        self.running: dict[int, Act] = {}
        self.starts: dict[int, float] = {}
        self.ends: dict[int, float] = {}

    @property
    def done(self) -> bool:
        return self.launched == len(self.steps) and not self.running

    def _holds(self, when: When, time: float, parts: dict[str, "_Part"]) -> bool:
        other, me = parts[when.agent or EGO], self.actor
        if when.time is not None and time < when.time - 1e-6:
            return False
        if when.within is not None and abs(other.actor.place - me.place) > when.within:
            return False
        if self.running and self.steps[self.launched].call == "start":  # it has yet to stop
            return False
        if when.step is not None:
            return (other.starts if when.moment == "start" else other.ends).get(when.step, math.inf) <= time
        if when.agent is not None and when.within is None:
            if self.launched - 1 in self.running and self.steps[self.launched - 1].call == "start":
                return False
            waited = time > _PATIENCE + max(self.ends.values(), default=0)
            return waited or _is_near(me, other.actor, self.steps[self.launched])
        timed = when.time is not None or when.within is not None
        return timed or self.launched == 0 or self.launched - 1 in self.starts

    def _lead_in(self, index: int) -> float:
        """The seconds before a step that has no cue of its own."""
        call = self.steps[index].call
        if not index:
            return _LEAD_IN.get(call, 0)
        before = self.steps[index - 1].call
        stood = before in ("stop", "stop_at_line", "park") and call != "wait"
        return _PAUSE if stood or {before, call} <= {"change_lane", "cut_in", "cut_out"} else 0

    def advance(self, time: float, parts: dict[str, "_Part"]) -> None:
        while self.launched < len(self.steps):
            index, step = self.launched, self.steps[self.launched]
            during = step.call == "collide" and all(self.steps[earlier].call in _ROUTES for earlier in self.running)
            if self.actor.crashed or (self.cue is None and step.when is None and (during or not self.running)):
                self.cue = time + self._lead_in(index)
            elif self.cue is None and step.when is not None and self._holds(step.when, time, parts):
                self.cue = time + step.when.delay
            if self.cue is None or time < self.cue - 1e-6:
                break
            self.running[index] = MANOEUVRES[step.call](self.actor, step, self.actor.role.sides[index])
            self.launched, self.cue = index + 1, None
        for index, act in list(self.running.items()):
            seen = None if self.actor.crashed else next(act, None)
            if seen is not False:
                self.starts.setdefault(index, time)
            if seen is None:
                self.ends[index] = time
                del self.running[index]
                self._end_interrupted(index, time)

    def _end_interrupted(self, ended: int, time: float) -> None:
        """A final stop in the middle of a turn ends the turn too."""
        if ended == len(self.steps) - 1 and self.steps[ended].call == "stop":
            for index in [index for index in self.running if index in self.starts and self.steps[index].call == "turn"]:
                self.ends[index] = time
                del self.running[index]


def _is_near(me: Actor, other: Actor, step: Call) -> bool:
    """Whether it is time to take this step on account of another: to stop just short of it, or to steer round it."""
    seconds, metres = (3.0, 12.0) if step.call != "swerve" else (2.2, 6.0)
    if step.call in ("brake", "stop"):
        seconds, metres = 0.25 + me.speed / (2 * BRAKING[step.force]), 5.0  # type: ignore[attr-defined]
    if step.call in ("brake", "stop") and (me.speed == 0 or me.state["acceleration"] < -2.5):
        return True
    if me.sees(other).real < 0:
        return me.nearing(other, seconds, metres + 5)
    closing = me.speed - other.speed * (other.direction / me.direction).real
    return me.gap_to(other) < metres + seconds * max(closing, 0) + 0.6 * other.speed * (abs(closing) < me.speed / 2)


def _brief(actor: Actor, cast: Cast) -> None:
    """Set what holds from the start: who gives way, who ignores a light, and who will not avoid whom."""
    role, state = actor.role, actor.state
    state["headway"], state["standstill"] = (0.3, 0.5) if role.on_foot else (0.5, 2.2)
    state["deference"] = 20 if role.first("yield") else -4.0 * (role is not cast.ego) - 2.5 * role.on_foot
    if role.first("run_red_light") or (role.place.startswith("cross") and light_of(cast) == "green" and role.speed):
        runs = role.first("run_red_light") is not None
        state["runs_lights"] = runs or (cast.script.road.control != "stop" and not role.first("stop_at_line", "yield"))
        state["sudden"], state["deference"] = runs, state["deference"] - 12 * runs
    if crash := role.first("collide"):
        target = actor.company[crash.target]
        state["ignored"], target.state["ignored"] = target.number, actor.number
    if role.first("overtake", "change_lane", "swerve"):
        state["standstill"] = 2 + 1.5 * actor.length  # leaves room to steer out
    backing = (other.first("reverse") for other in cast.order if other is not role and not other.first("collide"))
    state["standstill"] += max((step.distance + 1 for step in backing if step), default=0)


class Performance:
    """The cast and the background, moved on a step at a time. The ego is the first of `agents`."""

    def __init__(self, cast: Cast, network: Network, stage: Stage, background: Agents) -> None:
        self.network, self.agents = network, np.concatenate([stage.agents, background], dtype=stage.agents.dtype)
        self._memory, self._after = drivers.new_memory(self.agents), np.empty((1, len(self.agents), 4))
        company: dict[str, Actor] = {}
        for number, role in enumerate(cast.order):
            company[role.agent.id] = Actor(number, role, self.agents, self._memory.lineup, network, company)
            company[role.agent.id].way = stage.ways.get(number)
        for actor in company.values():
            _brief(actor, cast)
        self.parts = {name: _Part(actor) for name, actor in company.items()}
        self.active = list(self.parts.values())

    def hand_over_ego(self, story: Story) -> None:
        """The ego's steps are not performed. Whoever waits for one gets the cue at its time in an earlier take."""
        ego = self.parts[EGO]
        self.active.remove(ego)
        for index, event in enumerate(story.events_of(EGO, ego.actor.role.agent.calls)):
            ego.starts[index], ego.ends[index] = event.start, event.end

    def cue(self, time: float) -> None:
        """Let the manoeuvres set their agents' aims."""
        for part in self.parts.values():
            if part.actor.routine is not None:
                next(part.actor.routine, None)
        for part in self.active:
            part.advance(time, self.parts)
        self.active = [part for part in self.active if not part.done]

    def move(self, aspects: Int[np.ndarray, "signals"], tick: int) -> Float[np.ndarray, "agents 4"]:
        """Returns the new states, which the next move overwrites."""
        drivers.run(self.network.points, self.agents, self._memory, aspects[None], tick, self._after)
        return self._after[0]


def perform(cast: Cast, network: Network, stage: Stage, lights: Lights, background: Agents, least: float) -> Take:
    """Simulate until every step has ended, and for `least` seconds at any rate."""
    show = Performance(cast, network, stage, background)
    states = np.empty((len(lights.aspects), len(show.agents), 4))
    end, state = max(least, SHORTEST), states_of(show.agents)
    for tick, aspects in enumerate(lights.aspects):
        time, active = round(tick * STEP, 6), show.active
        states[tick] = state
        show.cue(time)
        if active:
            end = max(end, time + _AFTERMATH * any(not part.steps or part.steps[-1].call != "wait" for part in active))
        elif time >= end - 1e-6 and tick % 2 == 0:
            return Take(states[: tick + 1], _events(show.parts))
        state = show.move(aspects, tick)
    if not show.active:
        raise Unfinished("the last step ended too late")
    part = show.active[0]
    index = min(part.running, default=min(part.launched, len(part.steps) - 1))
    cause = "never got its cue" if index not in part.running else "could not be finished"
    raise Unfinished(f"{part.steps[index].call} (step {index} of {part.actor.role.agent.id}) {cause}")


def _events(parts: dict[str, _Part]) -> list[Event]:
    events = [
        Event(
            agent=name,
            call=step.call,
            start=part.starts.get(index, math.inf),
            end=part.ends[index],
            target=getattr(step, "target", None),
        )
        for name, part in parts.items()
        for index, step in enumerate(part.steps)
    ]
    return sorted(events, key=lambda event: event.start)
