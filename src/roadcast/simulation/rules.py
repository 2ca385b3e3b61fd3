"""A rule-based driver. It follows the route, and brakes for bends, signals and whatever is or will be in its way."""

import numpy as np
from jaxtyping import Complex, Float

from roadcast.scene.tracks import EGO_SIZE, REAR_AXLE_OFFSET
from roadcast.simulation.controls import as_action, pursue
from roadcast.simulation.episode import SIGNALS
from roadcast.simulation.senses import ROUTE_SPACING, Observation
from roadcast.traffic.vehicles import MAX_BRAKING, STEP

_FRONT, _HALF_WIDTH = REAR_AXLE_OFFSET + EGO_SIZE[0] / 2, EGO_SIZE[1] / 2
_PULL, _BRAKING, _EASING, _CORNERING, _JERK = 1.8, 2.5, 1.5, 2.4, 3.5
_GAP, _HEADWAY = 3.0, 1.2
_FORESIGHT = np.arange(0, 3.6, 0.35)  # seconds


def rules(observation: Observation) -> Float[np.ndarray, "2"]:
    speed, last, _, advised = observation["ego"].tolist()
    route = observation["route"] @ [1, 1j]
    room, shown = observation["signal"][0], SIGNALS[int(observation["signal"][1])]
    bends = _bends(route)
    wanted = [
        _PULL,
        advised - speed,
        _for_bends(bends, speed),
        _for_objects(observation["objects"], route, bends, speed),
    ]
    if shown in ("red", "stop") or (shown == "amber" and speed**2 < 2 * 4 * max(room, 0.1)):
        wanted.append(_following(speed, room + _GAP - 1, 0.0, 0.0))
    acceleration = min(wanted)
    urgent = acceleration < -_BRAKING
    acceleration = np.clip(acceleration, -np.inf if urgent else last - _JERK * STEP, last + _JERK * STEP)
    return as_action(pursue(observation["route"], speed), acceleration)


rules.observes = ("objects", "signal")  # type: ignore[attr-defined]


def _following(speed: float, gap: float, leading: float, headway: float) -> float:
    """The Intelligent Driver Model's interaction term, capped near the braking that is really needed."""
    closing = speed - leading
    wanted = _GAP + max(0.0, speed * (headway + closing / (2 * np.sqrt(_PULL * _BRAKING))))
    needed = max(closing, 0.0) ** 2 / (2 * max(gap - _GAP / 2, 0.05))
    return max(_PULL * (1 - (wanted / max(gap, 0.05)) ** 2), -1.3 * needed - 1.2 * min(wanted / max(gap, 0.05), 3))


def _bends(route: Complex[np.ndarray, "points"]) -> Float[np.ndarray, "points"]:
    steps = np.diff(route)
    return np.pad(np.angle(steps[2:] * steps[:-2].conj()) / (2 * ROUTE_SPACING), (1, 2), mode="edge")


def _for_bends(bends: Float[np.ndarray, "points"], speed: float) -> float:
    allowed = np.sqrt(
        _CORNERING / np.maximum(np.abs(bends), 1e-4) + 2 * _EASING * ROUTE_SPACING * np.arange(len(bends))
    ).min()
    return 1.5 * (allowed - speed)


def _for_objects(
    objects: Float[np.ndarray, "objects 11"],
    route: Complex[np.ndarray, "points"],
    bends: Float[np.ndarray, "points"],
    speed: float,
) -> float:
    """An object counts if it is on the route, or will be when the ego could get there.

    Each is a row of three discs. One that runs along the route is taken to follow its bends, any other to go
    straight on, and one that brakes to go on braking.
    """
    objects = objects[objects[:, 0] > 0]
    centre, velocity = objects[:, 2:4] @ [1, 1j], objects[:, 8:10] @ [1, 1j]
    apart = np.abs(centre[:, None] - route).min(axis=1) - np.abs(velocity) * _FORESIGHT[-1] - objects[:, 5] / 2
    near = np.repeat(np.flatnonzero(apart < 4), 3)[:, None]
    facing, radius, velocity = np.exp(1j * objects[near, 4]), objects[near, 6] / 2, velocity[near]
    shifts = np.resize([-1, 0, 1], near.shape) * (objects[near, 5] / 2 - radius).clip(0)
    slowing = (-objects[near, 10] / (np.abs(velocity) + 1e-3)).clip(1e-3)  # the share of its speed lost a second
    moving = np.minimum(_FORESIGHT, 1 / slowing)
    times = moving - slowing * moving**2 / 2  # that the same way would take at its present speed
    places = centre[near] + shifts * facing + velocity * times
    nearest = np.abs(places[..., None] - route[:-1]).argmin(axis=-1)
    direction = np.exp(1j * np.angle(np.diff(route)))[nearest]
    spots = ROUTE_SPACING * (nearest + 1) + (places - route[nearest]) / direction  # along the route, and beside it
    follows = (np.abs((facing / direction[:, :1]).real) > 0.9) & (np.abs(spots[:, :1].imag) < 6)
    direction = np.where(follows, direction[:, :1], direction)
    spots = np.where(follows, spots[:, :1] + velocity / direction * times, spots)
    exposed = (radius < 0.5) & (np.abs(velocity) > 0.3)  # people and riders
    swing = (-5 * bends[nearest] * np.sign(spots.imag)).clip(0)  # of the ego's nose, on the outside of a bend
    leading, gaps = np.maximum((velocity / direction).real, 0), spots.real - radius - _FRONT
    blocks = np.abs(spots.imag) < radius + _HALF_WIDTH + np.where(exposed, 0.8, min(0.1 + 0.04 * speed, 0.35)) + swing
    blocks &= (spots[:, :1].real > _FRONT - 1) & (spots.real + radius + 1 > (speed * (_FORESIGHT - 1)).clip(0))
    # Having entered the path of a vehicle that has yet to arrive, it does better to drive on.
    blocks &= blocks[:, :1] | exposed | follows | (gaps > speed**2 / (2 * MAX_BRAKING) + _GAP / 2)
    first = blocks & (blocks.cumsum(axis=1) == 1)
    gaps = (gaps - leading * times)[first]
    return min((_following(speed, *pair, _HEADWAY) for pair in zip(gaps, leading[first], strict=True)), default=_PULL)
