"""One drive: the traffic, the ego's progress along its route, and how it ends."""

import cmath
from typing import Any, Literal

import numpy as np
import shapely

from roadcast.geometry import pose
from roadcast.render.agents import GLANCE
from roadcast.render.moment import Snapshot
from roadcast.render.world import SIGHT, World
from roadcast.simulation.route import Route, StopLine
from roadcast.traffic.checks import WHEELS
from roadcast.traffic.live import LiveTraffic
from roadcast.traffic.vehicles import STEP

Outcome = Literal["driving", "arrived", "collision", "off_road", "off_route", "timeout"]
SIGNALS = (None, "green", "amber", "red", "stop")
_KERB = 0.3  # metres by which a wheel may pass the road's edge
_ON_ROUTE, _OFF_ROUTE = 0.5, 15.0
_AT_REST, _NEAR_REST, _NEAR_SIGN = 0.3, 12.0, 6.0


class Episode:
    """`world` is that of the traffic's scene."""

    def __init__(self, traffic: LiveTraffic, world: World, route: Route, seconds: float) -> None:
        self.traffic, self.world, self.route, self.seconds = traffic, world, route, seconds
        self.ego, self.agents = traffic.ego, traffic.agents[1:]
        self.distance, self.violations = 0.0, 0
        self.outcome: Outcome = "driving"
        self._front = world.scene.rear_axle_offset + self.ego["length"] / 2
        self._lines = [line for line in route.stop_lines if line.distance > self._front]
        self._wheels = (WHEELS.real * self.ego["length"] + 1j * WHEELS.imag * self.ego["width"]).ravel()
        self._flat_from_world = pose.shift(-world.origin[0], -world.origin[1], 0)
        self._hazard = traffic.hazard()

    @property
    def time(self) -> float:
        return round(self.traffic.tick * STEP, 6)

    @property
    def direction(self) -> complex:
        return cmath.rect(1, self.ego["heading"])

    @property
    def place(self) -> complex:
        """Of the rear axle."""
        return complex(self.ego["x"], self.ego["y"]) - self.world.scene.rear_axle_offset * self.direction

    @property
    def progress(self) -> float:
        return 1.0 if self.outcome == "arrived" else min(self.distance / self.route.goal, 1.0)

    def seen(self, places: Any) -> Any:
        """Places of the world in the ego frame."""
        return (places - self.place) / self.direction

    def signal(self) -> tuple[float, str | None]:
        """From the ego's front to the next stop line, and which of SIGNALS holds there."""
        if not self._lines:
            return np.inf, None
        return self._lines[0].distance - self.distance - self._front, self._shown(self._lines[0])

    def _shown(self, line: StopLine) -> str | None:
        return "stop" if line.signal.kind == "stop" else line.signal.aspect(self.time)

    def step(self, curvature: float, acceleration: float) -> None:
        self.traffic.step(curvature, acceleration)
        self.distance, aside = self.route.locate(self.place, self.distance)
        self._hazard = self.traffic.hazard()
        room, shown = self.signal()
        if (passed := room < -1) or (shown == "stop" and room < _NEAR_SIGN and self.ego["speed"] < _AT_REST):
            self.violations += passed and shown in ("red", "stop")
            self._lines.pop(0)
        self.outcome = self._judge(aside)

    def _judge(self, aside: float) -> Outcome:
        if self._hazard[0] == 0:
            return "collision"
        if aside > _ON_ROUTE:  # a map may lack some of the ground that its log drives on
            wheels = complex(self.ego["x"], self.ego["y"]) + self._wheels * self.direction - complex(*self.world.origin)
            if not shapely.dwithin(self.world.road, shapely.points(wheels.real, wheels.imag), _KERB).all():
                return "off_road"
        if aside > _OFF_ROUTE:
            return "off_route"
        rest = self.route.rest
        resting = rest is not None and self.distance > rest - _NEAR_REST and self.ego["speed"] < _AT_REST
        if self.distance >= self.route.goal or (resting and self.time >= self.world.ego.end):
            return "arrived"
        return "timeout" if self.time >= self.seconds - 1e-6 else "driving"

    def info(self) -> dict[str, Any]:
        seconds, number = self._hazard
        hit = self.outcome == "collision"
        from_behind = hit and self.seen(complex(*self.agents[["x", "y"]][number - 1].item())).real < 0
        return {
            "time": self.time,
            "pose": np.array([self.place.real, self.place.imag, self.ego["heading"]]),
            "progress": self.progress,
            "time_to_collision": round(seconds, 6),
            "violations": int(self.violations),
            "outcome": self.outcome,
            "hit": self.world.agents.tracks[number - 1].id if hit else "",
            "at_fault": bool(hit and not from_behind and self.ego["speed"] > 0),
        }

    def snapshot(self) -> Snapshot:
        """Everything stands on level ground."""
        agents, place, direction = self.agents, self.place, self.direction
        near = np.hypot(agents["x"] - place.real, agents["y"] - place.imag) < SIGHT
        indices = np.flatnonzero(agents["present"] & near)
        x, y, heading, speed, acceleration, odometer = (
            agents[name][indices] for name in ("x", "y", "heading", "speed", "acceleration", "odometer")
        )
        speed, present = np.abs(speed), indices.tolist()
        bodies = self.world.agents.animated(
            present, np.column_stack([x, y]), odometer, speed - GLANCE * acceleration, speed
        )
        world_from_ego = _upright(np.array([(place.real, place.imag, 0)]), self.ego["heading"])[0]
        world_from_box = _upright(np.column_stack([x, y, bodies["size"][:, 2] / 2]), heading)
        velocity = np.array([direction.real, direction.imag, 0]) * self.ego["speed"]
        return Snapshot(self.time, self._flat_from_world, world_from_ego, velocity, present, bodies, world_from_box)


def _upright(places: np.ndarray, headings: Any) -> pose.Pose:
    """Several times faster than `pose.from_state`."""
    poses = np.tile(np.eye(4), (len(places), 1, 1))
    poses[:, 0, 0] = poses[:, 1, 1] = np.cos(headings)
    poses[:, 1, 0] = np.sin(headings)
    poses[:, 0, 1], poses[:, :3, 3] = -poses[:, 1, 0], places
    return poses
