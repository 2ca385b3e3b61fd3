"""The built-in scene: a town street with a side road, a crossing, traffic, parked cars and people."""

import numpy as np
import shapely
from jaxtyping import Float
from numpy.typing import ArrayLike

from roadcast.scene.classes import Category
from roadcast.scene.roadmap import Lane, Line, RoadMap, areas_of, points_of
from roadcast.scene.scene import Scene
from roadcast.scene.tracks import EGO, EGO_SIZE, Track

LANE = 3.4
SHOULDER = 3.6  # a cycle lane, then parking
PAVEMENT = 4.0
MARGIN = 260.0  # road beyond both ends of the drive
SIZES: dict[Category, tuple[float, float, float]] = {
    "car": (4.5, 1.85, 1.55),
    "truck": (7.0, 2.4, 3.1),
    "bus": (11.0, 2.55, 3.2),
    "motorcycle": (2.1, 0.8, 1.55),
    "bicycle": (1.75, 0.6, 1.7),
    "pedestrian": (0.65, 0.62, 1.74),
    "traffic_cone": (0.4, 0.4, 0.7),
}
MOVING: dict[Category, float] = {"car": 0.72, "truck": 0.12, "bus": 0.08, "motorcycle": 0.08}


def street_scene(seed: int = 0, duration: float = 10.0) -> Scene:
    """A different street for each seed. Everything in one lane keeps one speed, so nothing collides."""
    street = _Street(np.random.default_rng(seed), duration)
    return Scene(name="street", seed=seed, map=street.road_map(), tracks=street.traffic())


class _Street:
    """Places things by distance along a gently winding centre line and offset to its left."""

    def __init__(self, rng: np.random.Generator, duration: float) -> None:
        self.rng = rng
        self.times = np.arange(0, duration + 0.5, 0.5)
        self.speed = rng.uniform(7, 11)
        self.lanes = int(rng.choice([1, 2], p=[0.3, 0.7]))
        self.kerb = self.lanes * LANE + SHOULDER
        self.junction = rng.uniform(34, 60)
        self.length = self.speed * duration
        self.stations = np.arange(-MARGIN, self.length + MARGIN, 4.0)
        self.headings = rng.uniform(-0.3, 0.3) * np.sin(self.stations / rng.uniform(60, 110))
        steps = 4.0 * np.stack([np.cos(self.headings), np.sin(self.headings)], axis=1)
        self.centre = steps.cumsum(axis=0) - steps / 2 - steps[self.stations < 0].sum(axis=0)
        self.tracks: list[Track] = []

    def place(self, along: ArrayLike, left: ArrayLike) -> Float[np.ndarray, "n 3"]:
        """x, y and the street's heading."""
        x, y, heading = (np.interp(np.asarray(along), self.stations, row) for row in (*self.centre.T, self.headings))
        return np.stack(np.broadcast_arrays(x - left * np.sin(heading), y + left * np.cos(heading), heading), axis=-1)

    def lengthwise(self, left: float, start: float = -np.inf, end: float = np.inf) -> shapely.LineString:
        along = np.unique(np.clip(self.stations, start, end))
        return shapely.LineString(self.place(along, left)[:, :2])

    def across(self, along: float, start: float, end: float) -> shapely.LineString:
        return shapely.LineString(self.place(along, np.array([start, end]))[:, :2])

    def road_map(self) -> RoadMap:
        side_road = self.across(self.junction, -150, 150)
        roads = self.lengthwise(0).buffer(self.kerb, cap_style="flat") | side_road.buffer(4.5, cap_style="flat")
        road = roads.buffer(4).buffer(-4).simplify(0.01)  # rounds the junction's corners
        before, after = self.junction - 14, self.junction + 14
        lines = []
        for stretch in ((-np.inf, before), (after, np.inf)):
            lines.append(Line(points=points_of(self.lengthwise(0, *stretch)), pattern="double", colour="yellow"))
            for side in (-1, 1):
                *dividers, edge = (self.lengthwise(side * (lane + 1) * LANE, *stretch) for lane in range(self.lanes))
                lines += [Line(points=points_of(divider)) for divider in dividers]
                lines.append(Line(points=points_of(edge), kind="edge", pattern="solid"))
        lanes = []
        for side, name, stop in ((-1, "forward", before), (1, "oncoming", after)):
            stop_line = self.across(stop, 0, side * self.lanes * LANE)
            lines.append(Line(points=points_of(stop_line), kind="stop", pattern="solid"))
            lines.append(Line(points=points_of(self.across(self.junction, side * (self.kerb + 5), side * 150))))
            for lane in range(self.lanes):
                centre = points_of(self.lengthwise(side * (lane + 0.5) * LANE))[::-side]
                lanes.append(Lane(id=f"{name}-{lane}", centre=centre, width=LANE))
        crossings = [
            self.across(at, -self.kerb, self.kerb).buffer(1.7, cap_style="flat") for at in (before + 3, after - 3)
        ]
        return RoadMap(
            drivable=areas_of(road),
            walkways=areas_of(road.buffer(PAVEMENT).simplify(0.01) - road),
            crossings=areas_of(shapely.union_all(crossings)),
            lines=lines,
            lanes=lanes,
        )

    def add(self, category: Category, along: float, left: float, speed: float, backwards: bool, name: str = "") -> None:
        velocity = -speed if backwards else speed
        times = self.times[np.abs(along + (velocity - self.speed) * self.times) < MARGIN + 40]  # while in sight
        if len(times) < 2:
            return
        times = times if speed else times[[0, -1]]
        states = self.place(along + velocity * times, left)
        states[:, 2] += np.pi * backwards
        size = EGO_SIZE if name == EGO else (SIZES[category] * self.rng.uniform(0.93, 1.07, 3)).round(2).tolist()
        rows = np.column_stack([times, states]).round(4).tolist()
        name = name or f"{category}-{len(self.tracks)}"
        self.tracks.append(Track(id=name, category=category, size=size, states=rows))

    def spaced(self, least: float, most: float, travel: float = 0.0) -> Float[np.ndarray, "n"]:
        """Starting points near the drive from which `travel` metres stay on the road."""
        start, end = -90 - max(travel, 0), self.length + 130 - min(travel, 0)
        along = start + self.rng.uniform(least, most, int((end - start) / least)).cumsum()
        ends = np.stack([along, along + travel])
        return along[(along < end) & (ends > self.stations[0]).all(axis=0) & (ends < self.stations[-1]).all(axis=0)]

    def traffic(self) -> list[Track]:
        rng, duration = self.rng, self.times[-1]
        ego_left = -(self.lanes - 0.5) * LANE
        self.add("car", 0, ego_left, self.speed, False, EGO)
        for side in (-1, 1):
            backwards = side > 0
            for lane in range(self.lanes):
                left = side * (lane + 0.5) * LANE
                speed = self.speed if left == ego_left else self.speed + rng.uniform(1, 3)
                for along in self.spaced(15, 42, -side * speed * duration):
                    if left != ego_left or abs(along) > 14:
                        self.add(rng.choice(list(MOVING), p=list(MOVING.values())), along, left, speed, backwards)
            for along in self.spaced(25, 70, -side * 4.5 * duration):
                self.add("bicycle", along, side * (self.lanes * LANE + 0.7), 4.5, backwards)
            for along in self.spaced(5.8, 17):
                if abs(along - self.junction) > 18:
                    category: Category = "car" if rng.random() < 0.9 else "traffic_cone"
                    self.add(category, along, side * (self.kerb - 1.1), 0, backwards)
            for offset, against in ((2.1, False), (3.1, True)):
                for along in self.spaced(6, 34, (-1.4 if against else 1.4) * duration):
                    self.add("pedestrian", along, side * (self.kerb + offset), 1.4, against)
        return self.tracks
