"""A scene's traffic, moved on a step at a time around an ego that somebody else drives."""

import math

import numpy as np

from roadcast.jit import lean_kernel
from roadcast.scene.scene import Scene
from roadcast.traffic.contact import overlap
from roadcast.traffic.director import Production, is_background, number_of
from roadcast.traffic.lights import Lights
from roadcast.traffic.performance import Performance
from roadcast.traffic.points import POINT, Points, norm
from roadcast.traffic.replay import Replay, logged_states
from roadcast.traffic.vehicles import NOWHERE, STEP, Agents, States, beside, move, new_agents

HORIZON = 5.0
"""Seconds beyond which no collision is foreseen."""
MAX_SPEED = 60.0
_WALKING = 2.0
_NO_LANES = np.zeros(0, POINT)
_MOTION = ["x", "y", "heading", "speed", "acceleration", "odometer"]


class LiveTraffic:
    """`agents` holds the ego and then the scene's agents. From `first_replayed` on, they replay `states`."""

    def __init__(self, scene: Scene, states: States, first_replayed: int = 1) -> None:
        self.scene, self.tick = scene, 0
        self.agents = new_agents(len(scene.tracks))
        self.agents["length"], self.agents["width"] = np.array([t.size[:2] for t in (scene.ego, *scene.agents)]).T
        self.ego = ego = self.agents[0]
        here, soon = scene.ego.trajectory().state([0, STEP])
        ego["x"], ego["y"], ego["heading"] = here[:3]
        ego["speed"] = min(math.dist(here[:2], soon[:2]) / STEP, MAX_SPEED)
        self._replay = Replay(self.agents, np.arange(first_replayed, len(self.agents)), states)

    def step(self, curvature: float, acceleration: float) -> None:
        """The others choose their moves before they see the ego's."""
        self._replay.step(self.tick)
        _drive(_NO_LANES, self.agents, curvature, acceleration)
        self.tick += 1

    def hazard(self) -> tuple[float, int]:
        """The seconds until the ego touches another if all keep their velocities, and that agent; or HORIZON and 0."""
        return _first_contact(self.agents)


class LiveScript(LiveTraffic):
    """The cast and the background are driven as in the production, and cued by the live ego. Bystanders replay."""

    def __init__(self, production: Production, seconds: float) -> None:
        scene, cast, self._network, stage, background = production
        assert scene.story
        self._show = Performance(cast, self._network, stage, background)
        self._show.hand_over_ego(scene.story)
        lights = Lights(cast, self._network, stage, seconds + 1)
        self._aspects = lights.aspects
        scene = scene.model_copy(update={"map": scene.map.model_copy(update={"signals": lights.until(seconds)})})
        numbers = [number_of(t.id) if is_background(t.id) else n for n, t in enumerate(scene.tracks)]
        driven = [number for number in numbers if number < len(self._show.agents)]
        self._show.agents["present"] = np.isin(np.arange(len(self._show.agents)), driven)
        self._crossing = np.flatnonzero([role.crossing is not None for role in cast.order])
        self._driven = np.array(driven[1:], int)
        super().__init__(scene, logged_states(scene, scene.tracks[len(driven) :], seconds), len(driven))
        self.ego["speed"] = self._show.agents[0]["speed"]
        self._copy_driven()

    def step(self, curvature: float, acceleration: float) -> None:
        # Whoever crosses on foot counts on the ego to stop, and minds it only once it nearly has.
        self._show.agents["ignored"][self._crossing] = 0 if self.ego["speed"] > _WALKING else -1
        self._show.cue(round(self.tick * STEP, 6))
        self._show.move(self._aspects[self.tick], self.tick)
        super().step(curvature, acceleration)
        self._copy_driven()
        self._place_ego()

    def _copy_driven(self) -> None:
        for name in (*_MOTION, "present"):
            self.agents[name][1 : len(self._driven) + 1] = self._show.agents[name][self._driven]

    def _place_ego(self) -> None:
        """The others expect the ego to keep its place in its lane, and its speed; or, if it stands, to move off."""
        ego, seen, network = self.ego, self._show.agents[0], self._network
        for name in (*_MOTION, "curvature"):
            seen[name] = ego[name]
        place, point = complex(ego["x"], ego["y"]), int(seen["point"])
        offset = math.inf if point < 0 else _offset(place, *network.pose(point))
        if abs(offset) > 1.9 or math.cos(network.points["heading"][point] - ego["heading"]) < 0.8:
            point = network.nearest(place, float(ego["heading"]), 0.6)
            offset = 0 if point < 0 else _offset(place, *network.pose(point))
        seen["point"], seen["offset_to"], seen["halt"] = point, offset, NOWHERE
        seen["wanted_speed"] = max(ego["speed"], _WALKING)


def _offset(place: complex, origin: complex, direction: complex) -> float:
    return ((place - origin) / direction).imag


@lean_kernel
def _drive(no_lanes: Points, agents: Agents, curvature: float, acceleration: float) -> None:
    """Afterwards the ego's acceleration and curvature are those that its limits allowed."""
    ego = agents[0]
    speed, heading, odometer = ego["speed"], ego["heading"], ego["odometer"]
    ego["curvature"], ego["acceleration"] = curvature, min(acceleration, (MAX_SPEED - speed) / STEP)
    move(no_lanes, ego, 0)
    ego["acceleration"] = (ego["speed"] - speed) / STEP
    ego["curvature"] = (ego["heading"] - heading) / max(ego["odometer"] - odometer, 1e-6)


@lean_kernel
def _first_contact(agents: Agents) -> tuple[float, int]:
    """Whoever is behind the ego counts only on touching."""
    ego = agents[0]
    ego["cos"], ego["sin"] = math.cos(ego["heading"]), math.sin(ego["heading"])
    x, y, heading = ego["x"], ego["y"], ego["heading"]
    for tick in range(round(HORIZON / STEP)):
        for number in range(1, len(agents)):
            other = agents[number]
            travel = other["speed"] * tick * STEP
            if not other["present"] or norm(other["x"] - x, other["y"] - y) > abs(travel) + other["length"] + 8:
                continue
            if tick and beside(ego, other["x"], other["y"])[0] < -ego["length"] / 2:
                continue
            place = other["x"] + travel * math.cos(other["heading"]), other["y"] + travel * math.sin(other["heading"])
            box = place[0], place[1], other["heading"], other["length"], other["width"]
            if overlap((x, y, heading, ego["length"], ego["width"]), box):
                return tick * STEP, number
        x, y = x + ego["speed"] * STEP * math.cos(heading), y + ego["speed"] * STEP * math.sin(heading)
    return HORIZON, 0
