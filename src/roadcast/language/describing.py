"""A scripted scene in words, so that a user can see how a sentence was understood."""

from typing import Any

from roadcast.scene.scene import Scene
from roadcast.scene.tracks import EGO
from roadcast.traffic.calls import When
from roadcast.traffic.script import Agent, Script

_UNITS = {"seconds": "s", "distance": "m", "gap": "m", "ahead": "m"}


def _value(name: str, value: Any) -> str:
    name = name.replace("_", " ")
    if name == "speed":
        return f"{3.6 * value:.0f} km/h"
    if isinstance(value, bool):
        return name if value else f"no {name}"
    shown = " and ".join(value) if isinstance(value, list) else f"{value:g}" if isinstance(value, float) else value
    return f"{name} {str(shown).replace('_', ' ')} {_UNITS.get(name, '')}".strip()


def _values(record: Any, *left_out: str) -> list[str]:
    return [_value(*item) for item in record.model_dump(exclude_defaults=True, exclude=set(left_out)).items()]


def _cue(when: When, script: Script) -> str:
    parts = [f"at {when.time:g} s"] if when.time is not None else []
    if when.within is not None:
        parts.append(f"within {when.within:g} m of {when.agent or EGO}")
    if when.step is not None:
        other = next(agent for agent in script.cast if agent.id == when.agent)
        parts.append(f"{when.delay:g} s after {other.id}'s {other.calls[when.step].replace('_', ' ')} {when.moment}s")
    return ", ".join(parts) or (f"near {when.agent}" if when.agent else "with the step before")


def _agent(agent: Agent, script: Script, scene: Scene) -> str:
    assert scene.story
    steps = []
    for step, event in zip(agent.do, scene.story.events_of(agent.id, agent.calls), strict=True):
        details = ", ".join(_values(step, "call", "when") + ([_cue(step.when, script)] if step.when else []))
        steps.append(f"{step.call.replace('_', ' ')}{f' ({details})' if details else ''} at {event.start:.1f} s")
    track = next(track for track in scene.tracks if track.id == agent.id)
    idle = "stands" if track.states[0][1:3] == track.states[-1][1:3] else "keeps to its lane, reacting to traffic"
    traits = ", ".join(_values(agent, "id", "do", *["kind"] * agent.id.startswith(agent.kind)))
    return f"  {agent.id}{f' ({traits})' if traits else ''}: {'; '.join(steps) or idle}"


def describe(script: Script, scene: Scene) -> str:
    road = ", ".join([scene.name.replace("_", " "), *_values(script.road, "kind")])
    traffic = ", ".join(_values(script.traffic)) or "normal"
    return "\n".join(
        [
            f"Understood as {scene.ego.states[-1][0]:g} s, {script.weather}, {script.time_of_day}:",
            f"  road ({scene.story.road if scene.story else 'given'}): {road}",
            f"  other traffic: {traffic}",
            *(_agent(agent, script, scene) for agent in script.cast),
        ]
    )
