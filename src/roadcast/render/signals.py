"""A map's traffic lights and signs as bodies."""

import numpy as np
import shapely
from jaxtyping import Float, Int

from roadcast.render import shapes
from roadcast.render.bodies import Bodies, make_bodies
from roadcast.render.furnish import stand
from roadcast.scene.classes import MANMADE
from roadcast.scene.roadmap import Signal

_SIZES = {"light": (0.3, 0.62, 4.2), "stop": (0.12, 1.0, 3.1), "yield": (0.12, 1.2, 3.1)}
_LENSES = {"red": shapes.RED, "amber": shapes.AMBER, "green": shapes.GREEN, None: -1}
_SIGHT_LINE = 30.0


class Signals:
    def __init__(self, signals: list[Signal], origin: Float[np.ndarray, "2"]) -> None:
        self.signals = signals
        spots = np.array([(*signal.position - origin, signal.heading + np.pi) for signal in signals]).reshape(-1, 3)
        kinds = [signal.kind for signal in signals]
        self._bodies = stand(
            make_bodies([f"{kind}_post" for kind in kinds], [_SIZES[kind] for kind in kinds], MANMADE), spots
        )
        self._places = spots[:, :2]
        viewpoints = self._places + _SIGHT_LINE * np.column_stack([np.cos(spots[:, 2]), np.sin(spots[:, 2])])
        self.sight_lines = shapely.linestrings(np.stack([self._places, viewpoints], axis=1))
        """From each post towards the traffic that must see it."""

    def near(self, place: Float[np.ndarray, "2"], radius: float) -> Int[np.ndarray, "n"]:
        return np.flatnonzero(np.linalg.norm(self._places - place, axis=1) < radius)

    def at(self, time: float, eye: Float[np.ndarray, "3"], radius: float) -> Bodies:
        near = self.near(eye[:2], radius)
        bodies = self._bodies[near]
        bodies["shows"] = [_LENSES[self.signals[index].aspect(time)] for index in near]
        return bodies
