"""The way that the ego is to go: where the scene's own ego went, and on along the lanes."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Complex

from roadcast.geometry.trajectory import distances_along
from roadcast.scene.roadmap import Signal
from roadcast.scene.scene import Scene
from roadcast.traffic.network import Network

REACH = 100.0
"""How many metres of it a policy sees."""
_STRIDE = 0.5  # a logged position counts once it is this far ahead of the last
_JOINING = 25.0  # metres over which it returns to the middle of a lane
_SEARCH = 12  # points either way, more than the ego can pass in a step
_RUN_OUT = 30.0
_STANDING, _LEAST_SPEED = 0.5, 5.0

Points = Complex[np.ndarray, "n"]


class StopLine(NamedTuple):
    distance: float
    signal: Signal


class Route:
    """Points a metre apart, for the rear axle. Distances count from its start."""

    def __init__(self, scene: Scene, network: Network | None, pace: float | None = None) -> None:
        """With a script's `pace`, the goal lies as far as that would take an ego that nothing held up.

        A log's goal is its end, since nothing is known of the road beyond.
        """
        ego = scene.ego_trajectory()
        times = np.linspace(0, ego.end, round(ego.end * 10) + 2)
        states = ego.state(times)
        places, directions = states[:, :2] @ [1, 1j], np.exp(1j * states[:, 2])
        speeds = np.abs(np.diff(places)) / max(times[1], 1e-6)
        kept = [0]
        for index in range(1, len(places)):
            if ((places[index] - places[kept[-1]]) / directions[index]).real > _STRIDE:
                kept.append(index)
        driven = float(distances_along(places[kept])[-1])
        self.speed = float(max(np.quantile(speeds, 0.9), pace or _LEAST_SPEED))
        """Advised, in m/s."""
        self.rest = driven if speeds[-3:].mean() < _STANDING else None
        """Where the scene's own ego ends up standing, if it does."""
        goal = max(driven + _RUN_OUT * (self.rest is not None), pace * ego.end, 1) if pace else max(driven, 1)
        end, direction = places[kept[-1]], directions[kept[-1]]
        onward = _along_lanes(network, end, direction, goal - driven + REACH) if network else np.empty(0, complex)
        points = np.r_[places[kept], onward]
        self.goal = min(goal, max(float(distances_along(points)[-1]) - 10, driven + 1)) if len(onward) else goal
        direction = points[-1] - points[-2] if len(onward) else direction
        points = np.r_[points, points[-1] + direction / abs(direction) * (goal + 2 * REACH)]
        along = distances_along(points)
        self.points: Points = np.interp(np.arange(self.goal + REACH + 2 * _SEARCH), along, points)
        self.stop_lines = sorted(self._stop_lines(scene), key=lambda line: line.distance)

    def _stop_lines(self, scene: Scene) -> list[StopLine]:
        lanes, lines = {lane.id: lane for lane in scene.map.lanes}, []
        for signal in (signal for signal in scene.map.signals if signal.kind != "yield"):
            for lane in (lanes[name] for name in signal.lanes if name in lanes):
                before, end = np.array(lane.centre[-2:]) @ [1, 1j]
                index = int(np.abs(self.points[:-1] - end).argmin())
                distance, aside = self.locate(end, index)
                facing = ((end - before) * np.conj(self.points[index + 1] - self.points[index])).real > 0
                if facing and aside < lane.width / 2 + 0.2:
                    lines.append(StopLine(distance, signal))
                    break
        return lines

    def locate(self, place: complex, near: float) -> tuple[float, float]:
        """How far along a place is, near a distance known before, and how far from the route."""
        first = max(int(near) - _SEARCH, 0)
        stretch = self.points[first : int(near) + _SEARCH]
        steps = np.diff(stretch)
        shares = ((place - stretch[:-1]) / steps).real.clip(0, 1)
        apart = np.abs(stretch[:-1] + shares * steps - place)
        index = int(apart.argmin())
        return first + index + float(shares[index]), float(apart[index])

    def at(self, distances: np.ndarray) -> Points:
        index = np.minimum(distances.astype(int), len(self.points) - 2)
        return self.points[index] + (distances - index) * (self.points[index + 1] - self.points[index])


def _along_lanes(network: Network, place: complex, direction: complex, metres: float) -> Points:
    """Straight on from a place, in the lane that it is in, until the lanes end."""
    point, travelled = network.nearest(place, float(np.angle(direction)), 0.6), 0.0
    points: list[complex] = []
    if point >= 0:
        start, along = network.pose(point)
        offset = ((place - start) / along).imag
        point = network.ahead(point, 4)
    while point >= 0 and travelled < metres:
        points.append(network.pose(point, offset * max(1 - travelled / _JOINING, 0))[0])
        travelled += max(abs(points[-1] - (points[-2] if len(points) > 1 else place)), 0.1)
        point = int(network.points["next"][point, 0])
    return np.array(points, complex)
