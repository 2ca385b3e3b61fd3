"""Agents that keep to recorded paths. Each has a clock of its own, which slows down when it must brake for the ego."""

import math
from collections.abc import Sequence

import numpy as np
import shapely
from jaxtyping import Float, Int

from roadcast.errors import InputError
from roadcast.jit import kernel, lean_kernel
from roadcast.scene.roadmap import union
from roadcast.scene.scene import Scene
from roadcast.scene.tracks import TOLERANCE, Track
from roadcast.traffic.contact import overlap
from roadcast.traffic.extras import clashes
from roadcast.traffic.foresight import DISTANCE, X, Y, obstruction
from roadcast.traffic.points import norm
from roadcast.traffic.vehicles import MAX_BRAKING, NOWHERE, STATE, STEP, Agents, States, beside

MAX_STATES = 5_000_000
_STANDING = 1.0  # metres by which the boxes of a thing at rest may wander
_AT_THE_END = 0.6  # seconds before the ego's last state
_FORESIGHT = 60  # steps
_BRAKING, _PULL, _GAP = 4.0, 2.0, 1.2


def logged_states(scene: Scene, tracks: Sequence[Track], seconds: float) -> States:
    """The tracks at every step, made to last for so many seconds however short the log is.

    What stands is there throughout, unless another passes through its place. Whoever is still there at the log's end
    goes straight on; where its road ends it leaves, and where its pavement ends it stands.
    """
    times, end = np.arange(round(seconds / STEP) + 2) * STEP, scene.ego.states[-1][0]
    if len(times) * len(tracks) > MAX_STATES:
        raise InputError(f"{len(tracks)} tracks for {seconds:g} s are too many to simulate; give a shorter time limit")
    road, walkway = union(scene.map.drivable), union(scene.map.walkways)
    shapely.prepare([road, walkway])
    states, standing = np.empty((len(times), len(tracks) + 1, 4)), np.zeros(len(tracks) + 1, bool)
    for number, track in enumerate([scene.ego, *tracks]):
        path, own = track.trajectory(), states[:, number]
        wander = np.ptp(path.states[:, :2], axis=0).max()
        own[:, :3] = path.state(times)[:, :3] if wander else path.states[0, :3]
        own[:, 3] = (len(path.times) == 1) | ((times > path.times[0] - TOLERANCE) & (times < path.end + TOLERANCE))
        standing[number] = number and wander < _STANDING
        if number and path.end > end - _AT_THE_END and (later := own[np.searchsorted(times, path.end) :]).size:
            later[:, 3] = 1
            if not standing[number]:
                back = max(path.end - 0.5, path.times[0])
                velocity = (path.states[-1, :2] - path.state(back)[:2]) / (path.end - back)
                later[:, :2] += (times[-len(later) :, None] - path.end) * velocity
                _keep_to(later, walkway if track.category == "pedestrian" else road, track.category == "pedestrian")
    if (standing & ~states[..., 3].all(axis=0)).any():
        order, trial = np.argsort(standing, kind="stable"), states[::3].copy()
        trial[:, standing, 3] = 1
        sizes = np.array([track.size[:2] for track in [scene.ego, *tracks]])
        crossed = clashes(trial[:, order], sizes[order] * 0.8, int((~standing).sum()))
        states[:, np.flatnonzero(standing)[~crossed], 3] = 1
    return np.ascontiguousarray(states[:, 1:])


def _keep_to(states: Float[np.ndarray, "steps 4"], area: shapely.Geometry, stays: bool) -> None:
    inside = shapely.contains_xy(area, states[:, 0], states[:, 1])
    if inside[0] and not inside.all():
        leaves = int(inside.argmin())
        states[leaves:] = (*states[leaves - 1, :3], stays)


class Replay:
    """Moves some of a simulation's agents, whose first is the ego. Undisturbed, they repeat their states exactly."""

    def __init__(self, agents: Agents, numbers: Int[np.ndarray, "replayed"], states: States) -> None:
        self.agents, self.numbers, self.states = agents, numbers, states
        self.clocks, self.rates = np.zeros(len(numbers)), np.ones(len(numbers))
        """In steps, and in steps a step."""
        for column, name in enumerate(STATE):
            agents[name][numbers] = states[0, :, column]
        strides = (states[1, :, :2] - states[0, :, :2]) @ [1, 1j]
        agents["speed"][numbers] = (strides * np.exp(-1j * states[0, :, 2])).real / STEP

    def step(self, tick: int) -> None:
        _pace(self.agents, self.numbers, self.states, self.clocks, self.rates, tick)
        _advance(self.agents, self.numbers, self.states, self.clocks, self.rates)


@kernel
def _pace(
    agents: Agents,
    numbers: Int[np.ndarray, "replayed"],
    states: States,
    clocks: Float[np.ndarray, "replayed"],
    rates: Float[np.ndarray, "replayed"],
    tick: int,
) -> None:
    """Set each clock's rate, so that its agent could stop short of the ego and of all whom the ego has held up."""
    for agent in agents:
        agent["cos"], agent["sin"] = math.cos(agent["heading"]), math.sin(agent["heading"])
    unforeseen = [0] + [np.int64(numbers[k]) for k in range(len(numbers)) if clocks[k] < tick - 0.5]
    path = np.zeros((_FORESIGHT, 4))
    for k, number in enumerate(numbers):
        agent, now = agents[number], int(clocks[k])
        logged = norm(states[now + 1, k, 0] - states[now, k, 0], states[now + 1, k, 1] - states[now, k, 1]) / STEP
        if not agent["present"] or logged < 0.1:
            rates[k] = 1
            continue
        path[0, X], path[0, Y], count = agent["x"], agent["y"], min(_FORESIGHT, len(states) - now)
        for sample in range(1, count):
            x, y = states[now + sample, k, 0], states[now + sample, k, 1]
            path[sample, X], path[sample, Y] = x, y
            path[sample, DISTANCE] = path[sample - 1, DISTANCE] + norm(x - path[sample - 1, X], y - path[sample - 1, Y])
        speed = rates[k] * logged
        allowed = min(logged, speed + _PULL * STEP)
        for index in unforeseen:
            other = agents[index]
            towards = (other["x"] - agent["x"]) * (path[1, X] - agent["x"])
            towards += (other["y"] - agent["y"]) * (path[1, Y] - agent["y"])
            if index != number and other["present"] and towards > 0:
                distance, leading = obstruction(path[:count], other, agent["width"] / 2 + 0.1)
                if distance < NOWHERE:
                    room = distance - agent["length"] / 2 - _GAP - speed * STEP
                    allowed = min(allowed, math.sqrt(max(max(leading, 0.0) ** 2 + 2 * _BRAKING * room, 0.0)))
        rates[k] = max(allowed, speed - MAX_BRAKING * STEP) / logged


@lean_kernel
def _advance(
    agents: Agents,
    numbers: Int[np.ndarray, "replayed"],
    states: States,
    clocks: Float[np.ndarray, "replayed"],
    rates: Float[np.ndarray, "replayed"],
) -> None:
    ego = agents[0]
    room = ego["x"], ego["y"], ego["heading"], ego["length"] + 2 + 3 * ego["speed"], ego["width"] + 0.2
    for k, number in enumerate(numbers):
        agent, clock = agents[number], min(clocks[k] + rates[k], len(states) - 1.001)
        before, after, share = states[int(clock), k], states[int(clock) + 1, k], clock - int(clock)
        x, y = before[0] + share * (after[0] - before[0]), before[1] + share * (after[1] - before[1])
        heading, entering = before[2] + share * (after[2] - before[2]), before[3] > 0 and not agent["present"]
        if entering and overlap(room, (x, y, heading, agent["length"], agent["width"])):
            continue  # nobody appears in the ego's way
        speed = beside(agent, x, y)[0] / STEP
        if entering:
            speed = ((after[0] - x) * math.cos(heading) + (after[1] - y) * math.sin(heading)) / STEP
        agent["acceleration"] = 0.0 if entering else (abs(speed) - abs(agent["speed"])) / STEP
        agent["x"], agent["y"], agent["heading"], agent["present"], agent["speed"] = x, y, heading, before[3] > 0, speed
        agent["odometer"] += abs(speed) * STEP
        clocks[k] = clock
