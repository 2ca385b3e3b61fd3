"""When the traffic lights show what. The ego's light follows the script, and the crossing road gets the rest."""

import functools
import math
from typing import Literal

import numpy as np
from jaxtyping import Int

from roadcast.scene.roadmap import Aspect, Signal
from roadcast.traffic.casting import Cast
from roadcast.traffic.foresight import AMBER, GO, RED, STOP_SIGN
from roadcast.traffic.network import SIGN, Network
from roadcast.traffic.script import Control, Light
from roadcast.traffic.siting import expected_seconds
from roadcast.traffic.staging import Stage
from roadcast.traffic.vehicles import STEP

_AMBER, _ALL_RED, _GREEN = 2.5, 1.5, 18.0
_CODES = {"green": GO, "amber": AMBER, "red": RED}
Phases = list[tuple[float, Aspect]]
"""From which time on a light shows what."""


def light_of(cast: Cast) -> Light:
    ours = [role.agent.calls for role in cast.order if role.lane is not None]
    light = cast.script.road.light
    if "run_red_light" in ours[0]:
        return light if light == "turns_red" else "red"
    held = any("stop_at_line" in calls for calls in ours) or cast.ego.speed == 0
    goes_on = any({"start", "turn", "accelerate", "u_turn"} & {*calls} for calls in ours)
    if light == "red" or (light is None and held):
        return "turns_green" if goes_on else "red"
    return light or "green"


@functools.lru_cache(maxsize=2)
def with_signals(network: Network, control: Control) -> Network:
    """A map that has no light, or no stop sign, gets one at every way into a junction."""
    kind: Literal["light", "stop"] = "light" if control == "lights" else "stop"
    road = network.map
    if any(signal.kind == kind and signal.lanes for signal in road.signals):
        return network
    signals = []
    for lane in network.approaches:
        outermost = network.lanes_beside(network.last[lane], network.keep)[-1]
        place, direction = network.pose(outermost)
        outwards = 1j * SIGN[network.keep] * direction
        post = place + 1.5 * direction + outwards * (min(network.kerb_distance(place, outwards), 7) + 0.7)
        position, heading = (round(post.real, 2), round(post.imag, 2)), float(np.angle(direction))
        signals.append(Signal(kind=kind, position=position, heading=heading, lanes=[road.lanes[lane].id]))
    return Network(road.model_copy(update={"signals": signals}))


def _phases(cast: Cast, stage: Stage, seconds: float) -> tuple[Phases, Phases]:
    """Of the ego's light, and of those across its way."""
    light, ego, story = light_of(cast), cast.ego, expected_seconds(cast) + 6
    arrival = stage.to_line / ego.pace + ego.pace / 3.6 if ego.speed else 0
    waiting = sum(getattr(step, "seconds", 0) for step in ego.agent.do if step.call == "wait")
    waiting += 4 * any(role.place.startswith("cross") or role.first("cross") for role in cast.order)
    change = {"turns_green": max(arrival + max(waiting, 1.5) - _AMBER - _ALL_RED, -2.5), "turns_red": 0.3}
    time, green = change.get(light, story), light in ("green", "turns_red")
    phases: tuple[Phases, Phases] = [(-10.0, "green" if green else "red")], [(-10.0, "red" if green else "green")]
    while time < seconds:
        time = round(time, 1)
        phases[not green].extend([(time, "amber"), (time + _AMBER, "red")])
        phases[green].append((time + _AMBER + _ALL_RED, "green"))
        time, green = time + max(_GREEN, story - time), not green
    return phases


class Lights:
    def __init__(self, cast: Cast, network: Network, stage: Stage, seconds: float) -> None:
        """`seconds` is the longest that the scene may last."""
        self.signals, self.phases = network.map.signals, _phases(cast, stage, seconds)
        entering = stage.agents[0] if stage.approach is None else network.points[network.last[stage.approach]]
        self.crossing = [abs(math.cos(signal.heading - entering["heading"])) < 0.7 for signal in self.signals]
        times, shown = np.arange(round(seconds / STEP) + 1) * STEP, []
        for phases in self.phases:
            starts, aspects = zip(*phases, strict=True)
            shown.append(np.array([_CODES[aspect] for aspect in aspects])[np.searchsorted(starts, times, "right") - 1])
        self.aspects: Int[np.ndarray, "steps signals"] = np.empty((len(times), len(self.signals)), int)
        for column, signal, crossing in zip(self.aspects.T, self.signals, self.crossing, strict=True):
            column[:] = {"light": shown[crossing], "stop": STOP_SIGN, "yield": GO}[signal.kind]

    def until(self, end: float) -> list[Signal]:
        """The map's signals, with their states up to a time."""
        phases = [[state for state in states if state[0] <= end] for states in self.phases]
        return [
            signal.model_copy(update={"states": phases[crossing]}) if signal.kind == "light" else signal
            for signal, crossing in zip(self.signals, self.crossing, strict=True)
        ]
