"""Made-up traffic on a true map: vehicles that walk its lane graph, parked cars and people."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import shapely
from scipy import ndimage

from roadcast.geometry.curves import Points, from_xy, resampled, runs, tangents, to_xy
from roadcast.traffic.bev.fields import Survey, rings_of
from roadcast.traffic.bev.paths import STEP, PosePath, poses_of
from roadcast.traffic.roles import KINDS, MIX

_NEARBY = 70.0


class Walker:
    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.after = {lane.id: [name for name in lane.successors if name in survey.lanes] for lane in survey.map.lanes}
        self.before: dict[str, list[str]] = defaultdict(list)
        for name, successors in self.after.items():
            for successor in successors:
                self.before[successor].append(name)
        self.owners = [(name, at) for name, lane in survey.lanes.items() for at in range(len(lane.points))]
        self.on_road = self._paved(survey.points)
        kerbs = [resampled(ring, STEP) for ring in rings_of(shapely.orient_polygons(survey.road))]
        self.kerbs, self.along_kerbs = poses_of([PosePath(kerb, tangents(kerb)) for kerb in kerbs])

    def _paved(self, points: Points) -> np.ndarray:
        return shapely.contains_xy(self.survey.road, points.real, points.imag)

    def in_lane(self, path: PosePath, tolerance: float, either_way: bool = False) -> np.ndarray:
        """Where it runs along a lane's centre."""
        near = self.survey.tree.query(to_xy(path.points), [1, 2, 3, 4])[1] % len(self.survey.points)
        offsets = (path.points[:, None] - self.survey.points[near]) / self.survey.directions[near]
        agreement = (path.directions[:, None] / self.survey.directions[near]).real
        aligned = (np.abs(agreement) if either_way else agreement) > 0.97
        return (aligned & (np.abs(offsets.imag) < tolerance) & (np.abs(offsets.real) < 2)).any(axis=1) & self._paved(
            path.points
        )

    def _chain(self, name: str, links: dict[str, list[str]], metres: float, rng: np.random.Generator) -> list[Points]:
        pieces: list[Points] = []
        while sum(map(len, pieces)) * STEP < metres and links[name]:
            ends = np.array([self.survey.lanes[other].directions[[0, -1]] for other in links[name]])
            odds = np.exp(-1.3 * np.abs(np.angle(ends[:, 1] / ends[:, 0])))  # most traffic drives straight on
            name = links[name][rng.choice(len(odds), p=odds / odds.sum())]
            pieces.append(self.survey.lanes[name].points)
        return pieces

    def drive(self, pose: int, metres: float, rng: np.random.Generator) -> PosePath:
        """Through one of the survey's poses, never quite on the lane's centre."""
        name, at = self.owners[pose]
        before = self._chain(name, self.before, metres / 2, rng)[::-1]
        pieces = [*before, self.survey.lanes[name].points, *self._chain(name, self.after, metres / 2, rng)]
        middle, half = sum(map(len, before)) + at, int(metres / 2 / STEP) + 2
        points = resampled(np.concatenate(pieces)[max(middle - half, 0) : middle + half], STEP)
        points = points[max(runs(self._paved(points)), key=lambda run: run.stop - run.start, default=slice(None))]
        if len(points) < 4:
            return PosePath(self.survey.points[[pose]], self.survey.directions[[pose]])
        along, left = np.arange(len(points)) * STEP, 1j * tangents(points)
        wander = rng.uniform(0, 0.3) * np.sin(along / rng.uniform(15, 50) + rng.uniform(0, 7))
        if rng.random() < 0.2 and along[-1] > 50:
            progress = np.clip((along - rng.uniform(0, along[-1] - 40)) / rng.uniform(25, 45), 0, 1)
            change = rng.choice([-3.5, 3.5]) * np.sin(progress * np.pi / 2) ** 2
            moved = PosePath(points + left * change, left / 1j)
            wander += change * bool(self.in_lane(moved, 0.8)[progress > 0.9].all())
        points = points + left * wander
        return PosePath(points, tangents(ndimage.gaussian_filter1d(points, 1, mode="nearest")))

    def traffic(self, rng: np.random.Generator) -> list[PosePath]:
        survey = self.survey
        in_junctions = self.on_road & ~survey.plain
        starts = np.flatnonzero(in_junctions if in_junctions.any() and rng.random() < 0.7 else self.on_road)
        drives = [self.drive(rng.choice(starts), rng.uniform(60, 240), rng) for _ in range(2)]
        ego = max(drives, key=lambda path: len(path.points))  # the shorter is often a driveway
        spots = ego.points[:: int(20 / STEP)]
        paths, busy = [replace(ego, ego=True, size=KINDS["car"][1][:2])], rng.choice([0, 0.3, 1], p=[0.15, 0.45, 0.4])

        nearby = np.flatnonzero(self.on_road & (np.abs(survey.points[:, None] - spots).min(axis=1) < _NEARBY / 2))
        beside_ego = ego.directions[np.abs(survey.points[nearby, None] - ego.points).argmin(axis=1)]
        odds = 1 + 4 * np.abs((survey.directions[nearby] / beside_ego).imag)  # favours side roads
        for pose in rng.choice(nearby, rng.poisson(14 * busy), p=odds / odds.sum()):
            category, size, _ = KINDS[rng.choice(list(MIX), p=list(MIX.values()))]
            path = self.drive(pose, rng.uniform(10, 140), rng)
            paths.append(replace(path.part(slice(1 if rng.random() < 0.2 else None)), category=category, size=size[:2]))

        beside = np.flatnonzero(np.abs(self.kerbs[:, None] - spots).min(axis=1) < _NEARBY / 2)
        for kerb in rng.choice(beside, rng.poisson(40 * busy * rng.random()) if len(beside) else 0):
            place = self.kerbs[[kerb]] + 1.2j * self.along_kerbs[kerb]
            if survey.tree.query(to_xy(place))[0] > 2.3 and self._paved(place):
                paths.append(PosePath(place, self.along_kerbs[[kerb]]))
        for kerb in rng.choice(beside, rng.poisson(8 * busy) if len(beside) else 0):
            stretch = slice(kerb, kerb + rng.integers(2, 25))
            points = self.kerbs[stretch] - rng.uniform(1, 3) * 1j * self.along_kerbs[stretch]
            if np.abs(points - points[0]).max() < 25:
                paths.append(_person(points, self.along_kerbs[stretch]))
        for crossing in survey.map.crossings:
            if rng.random() < 0.3 * busy and (shape := crossing.polygon()).area > 1:
                a, b, c = from_xy(shapely.get_coordinates(shape.oriented_envelope)[:3])
                across = max(a - b, c - b, key=abs)
                points = resampled((a + c) / 2 + across * rng.uniform([-0.7, 0], [-0.4, 0.7]), STEP)
                paths.append(_person(points, tangents(points)))
        return paths


def _person(points: Points, directions: Points) -> PosePath:
    return PosePath(points, directions, "pedestrian", KINDS["pedestrian"][1][:2])
