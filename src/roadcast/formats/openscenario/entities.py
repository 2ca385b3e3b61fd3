"""Tracks as entities. A track follows its box's centre; an entity follows a reference point on the ground."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from scenariogeneration import xosc

from roadcast.scene.tracks import Track
from roadcast.traffic.vehicles import rear_length

_STEP = 0.1
_STANDING = 0.01  # metres and radians


class _Vehicle(NamedTuple):
    category: str
    wheel: float
    """Its diameter."""
    kilograms: float


_VEHICLES = {
    "car": _Vehicle("car", 0.65, 1500),
    "truck": _Vehicle("truck", 1.0, 8000),
    "construction_vehicle": _Vehicle("truck", 1.0, 12000),
    "bus": _Vehicle("bus", 1.0, 12000),
    "trailer": _Vehicle("trailer", 1.0, 6000),
    "motorcycle": _Vehicle("motorbike", 0.6, 250),
    "bicycle": _Vehicle("bicycle", 0.7, 90),
}


def usual_offset(track: Track) -> float:
    """From the box's centre back to the reference point: a vehicle's rear axle, as our own traffic steers it."""
    return rear_length.py_func(track.size[0]) if track.category in _VEHICLES else 0.0  # type: ignore[attr-defined]


def entity_of(track: Track, offset: float) -> Any:
    """Its box is the track's. Masses, wheels and limits are only typical."""
    length, width, height = track.size
    box = xosc.BoundingBox(width, length, height, offset, 0, height / 2)
    if vehicle := _VEHICLES.get(track.category):
        gauge = 0 if vehicle.category in ("motorbike", "bicycle") else round(0.85 * width, 3)
        front, rear = (
            xosc.Axle(steer, vehicle.wheel, gauge, place, vehicle.wheel / 2)
            for steer, place in ((0.6, round(max(offset + usual_offset(track), 0), 3)), (0, 0))
        )
        entity = xosc.Vehicle(track.category, vehicle.category, box, front, rear, 70, 10, 12, vehicle.kilograms)
    elif track.category == "pedestrian":
        entity = xosc.Pedestrian(track.category, 75, "pedestrian", box)
    else:
        entity = xosc.MiscObject(track.category, 20, "barrier" if track.category == "barrier" else "obstacle", box)
    if track.colour:
        entity.add_property("color", "#{:02x}{:02x}{:02x}".format(*track.colour))
    return entity


def path_of(track: Track, offset: float, first: float, last: float) -> Float[np.ndarray, "n 4"]:
    """Rows `t, x, y, heading` of the reference point, close enough for straight lines. One row if it stands."""
    times = np.linspace(first, last, int(np.ceil((last - first) / _STEP - 1e-6)) + 1)
    x, y, heading = track.trajectory().state(times)[:, :3].T
    rows = np.c_[times, x - offset * np.cos(heading), y - offset * np.sin(heading), heading].round(4)
    return rows[:1] if np.ptp(rows[:, 1:], axis=0).max() < _STANDING else rows


def position_of(row: Float[np.ndarray, "4"]) -> xosc.WorldPosition:
    return xosc.WorldPosition(row[1], row[2], 0, row[3])
