"""Tracks as bodies that move."""

import zlib

import numpy as np
import shapely
from jaxtyping import Bool, Float, Int

from roadcast.geometry import pose
from roadcast.geometry.trajectories import Trajectories
from roadcast.render.bodies import Bodies, make_bodies
from roadcast.render.catalogue import SHAPES
from roadcast.scene.classes import CLASSES
from roadcast.scene.roadmap import Lane
from roadcast.scene.tracks import TOLERANCE, Track

_PAINTS = np.array(
    [
        (0.7, 0.7, 0.7),
        (0.62, 0.62, 0.6),
        (0.32, 0.33, 0.35),
        (0.12, 0.125, 0.135),
        (0.02, 0.02, 0.025),
        (0.02, 0.06, 0.22),
        (0.38, 0.02, 0.02),
        (0.1, 0.2, 0.32),
        (0.3, 0.25, 0.17),
        (0.03, 0.11, 0.07),
    ]
)
_WORKS_YELLOW = (0.7, 0.42, 0.03)
_HULLS = {"car": "car_hull", "pedestrian": "slim_hull", "traffic_cone": "slim_hull"}
_SLENDER = ("pedestrian", "bicycle", "motorcycle", "traffic_cone")
_RIDDEN_HEIGHT = 1.45  # a lower two-wheeler has no rider in its box
_PACE = 1.45  # metres for two steps
GLANCE = 0.3  # seconds over which a speed is measured
_BRAKING = 0.9  # m/s²
_STANDING = 0.3  # m/s
_PARKED = 2.0  # a vehicle that never moves farther has its lights off, unless it stands in a lane
_IN_LANE = 1.0


class Agents:
    def __init__(self, tracks: list[Track], seed: int, lanes: list[Lane]) -> None:
        self.tracks = tracks
        self.ids = {track.id: index for index, track in enumerate(tracks)}
        self.paths = [track.trajectory() for track in tracks]
        self.has_height = np.array([track.has_height for track in tracks], dtype=bool)
        # An agent's looks follow from its id, so they survive the removal of others.
        draws = np.array([np.random.default_rng([seed, zlib.crc32(track.id.encode())]).random(2) for track in tracks])
        variety, paint = draws.reshape(-1, 2).T
        self.bodies = make_bodies(
            [_shape(track, draw) for track, draw in zip(tracks, variety, strict=True)],
            [track.size for track in tracks],
            [CLASSES.index(track.category) for track in tracks],
            _PAINTS[(paint * len(_PAINTS)).astype(int)],
        )
        self.bodies["colour"][self.bodies["label"] == CLASSES.index("construction_vehicle")] = _WORKS_YELLOW
        for body, track in zip(self.bodies, tracks, strict=True):
            if track.colour:
                body["colour"], body["painted"] = 0.01 + 0.7 * (np.array(track.colour) / 255) ** 2.2, True
        self._lanes = shapely.STRtree([shapely.LineString(lane.centre) for lane in lanes])
        moves = np.array([np.ptp(path.states[:, :2], axis=0).max() > _PARKED for path in self.paths], dtype=bool)
        starts = np.array([path.states[0, :2] for path in self.paths]).reshape(-1, 2)
        self.bodies["running"] = moves | self._in_lane(starts)
        self.bodies["instance"] = np.arange(1, len(tracks) + 1)
        self.bodies["variety"] = variety
        self._motion = Trajectories(self.paths)

    def _in_lane(self, places: Float[np.ndarray, "n 2"]) -> Bool[np.ndarray, "n"]:
        return np.isin(np.arange(len(places)), self._lanes.query(shapely.points(places), "dwithin", _IN_LANE)[0])

    def present(self, time: float, place: Float[np.ndarray, "2"], radius: float) -> list[int]:
        """Agents near a place. One exists from its first state to its last; with a single state, throughout."""
        firsts, lasts = self._motion.firsts, self._motion.lasts
        existing = np.flatnonzero((np.abs(np.clip(time, firsts, lasts) - time) < TOLERANCE) | (firsts == lasts))
        return existing[np.linalg.norm(self._motion.progress(existing, time)[:, :2] - place, axis=1) < radius].tolist()

    def at(self, time: float, indices: list[int]) -> tuple[Bodies, pose.Pose]:
        """These agents' bodies, not yet placed, and `world_from_box` for each."""
        # Speeds are measured just inside a track's ends, beyond which it would seem to stand.
        motion, numbers = self._motion, np.array(indices, int)
        middles = np.clip(time, motion.firsts[numbers] + GLANCE, motion.lasts[numbers] - GLANCE)
        moments = np.column_stack([np.full(len(indices), time), middles[:, None] + [0, -GLANCE, GLANCE]])
        states, travelled = motion.state(numbers[:, None], moments), motion.progress(numbers, time)[:, 2]
        before, after = np.linalg.norm(states[:, 2:, :2] - states[:, 1:2, :2], axis=-1).T / GLANCE
        bodies = self.animated(indices, states[:, 0, :2], travelled, before, after)
        world_from_box, shares = pose.from_state(states[:, 0]), self.shares(time, indices)
        world_from_box[:, 2, 3] -= (1 - shares) * bodies["size"][:, 2] / 2  # it shrinks towards the ground
        bodies["size"] *= shares[:, None]
        return bodies, world_from_box

    def animated(
        self,
        indices: list[int],
        places: Float[np.ndarray, "agents 2"],
        travelled: Float[np.ndarray, "agents"],
        before: Float[np.ndarray, "agents"],
        after: Float[np.ndarray, "agents"],
    ) -> Bodies:
        """Bodies with their strides and brake lights, given their speeds a `GLANCE` apart."""
        bodies = self.bodies[indices]
        phase = travelled / _PACE + bodies["variety"]
        bodies["stride"] = np.sin(2 * np.pi * phase) * np.minimum(np.maximum(before, after), 1)
        waiting = bodies["running"] & (after < _STANDING)
        if (unmoved := waiting & (travelled < _PARKED)).any():  # at the kerb, it has yet to pull out
            waiting[unmoved] = self._in_lane(places[unmoved])
        bodies["braking"] = waiting | bodies["running"] & (before - after > _BRAKING * GLANCE)
        return bodies

    def shares(self, time: float, indices: list[int]) -> Float[np.ndarray, "agents"]:
        """Of each one's size, where it comes or goes gradually."""
        return np.array([self.tracks[index].scale_at(time) for index in indices])

    def hulls(self, indices: list[int]) -> Int[np.ndarray, "agents 2"]:
        """Plain shapes that hold all of each agent's outline in a photo."""
        names = (_HULLS.get(self.tracks[index].category, "box_hull") for index in indices)
        return np.array([SHAPES[name] for name in names]).reshape(-1, 2)

    def use_photos(self, indices: list[int]) -> None:
        """Leave these agents' colours to photos. Slender ones keep their shapes, lest they carry background along."""
        bulky = [index for index in indices if self.tracks[index].category not in _SLENDER]
        self.bodies["parts"][bulky] = self.hulls(bulky)
        self.bodies["from_photo"][indices] = True


def _shape(track: Track, variety: float) -> str:
    if track.category in ("bicycle", "motorcycle") and track.size[2] < _RIDDEN_HEIGHT:
        return f"parked_{track.category}"
    length, _, height = track.size
    if track.category == "truck" and length > 9:
        return "articulated_truck" if length >= 12 else "long_truck"
    if track.category == "car" and length > 5 and height > 1.9:
        return "van"
    return "estate" if track.category == "car" and (variety < 0.4 or height > 1.7) else track.category
