"""Ways across a scene: along its lanes, and through points that a user chooses. Places are x + iy."""

from collections.abc import Sequence

import numpy as np
import scipy
import shapely
from jaxtyping import Complex, Float

from roadcast.errors import InputError
from roadcast.geometry.trajectory import SPEED, Trajectory, distances_along
from roadcast.scene.roadmap import Lane, RoadMap
from roadcast.scene.scene import Scene

Points = Complex[np.ndarray, "points"]
MAX_POINTS = 200
NEAR_LANE = 2.5
"""Metres from a place to the centre of a lane that it is in."""
_TIGHTEST = 4.0  # metres of a turning circle's radius
_FASTEST = 70.0  # m/s
_APART = 1.0  # metres between points
_MERGE = 12.0  # metres after the last point by which the path has joined its lane
_JOINABLE = np.radians(70)
_ONCOMING = 1.0  # metres that a lane counts as farther if it runs against us
_INTERVAL = 0.1


def _centre(lane: Lane) -> Points:
    return np.array(lane.centre) @ [1, 1j]


def points_along(line: Points, distances: Float[np.ndarray, "n"]) -> Complex[np.ndarray, "n"]:
    """It goes straight on past its end."""
    line = line[np.r_[True, np.abs(np.diff(line)) > 1e-6]]
    return scipy.interpolate.make_interp_spline(distances_along(line), line, k=1)(distances)


def lane_ahead(road: RoadMap, place: complex, length: float, heading: float | None = None) -> Points | None:
    """The centre of the lane at a place, from there on for `length` metres or until the lanes end; or None.

    It takes the straightest branches. With a `heading`, the lane must run roughly that way, or is followed backwards.
    """
    point, found = shapely.Point(place.real, place.imag), []
    for lane in road.lanes:
        shape = shapely.LineString(lane.centre)
        if (gap := shape.distance(point)) > NEAR_LANE or not shape.length:
            continue
        line, at = _centre(lane), shape.project(point)
        here, next_to_it = points_along(line, at + np.array([0, 0.5]))
        turn = 0 if heading is None else abs(np.angle((next_to_it - here) * np.exp(-1j * heading)))
        along = distances_along(line)
        if turn < _JOINABLE:
            found.append((gap, [here, next_to_it, *line[along > at + 0.5]], lane.successors))
        elif turn > np.pi - _JOINABLE:
            found.append((gap + _ONCOMING, [here, 2 * here - next_to_it, *line[along < at - 0.5][::-1]], []))
    if not found:
        return None
    _, points, successors = min(found, key=lambda option: option[0])
    ahead, unused = np.array(points), {lane.id: lane for lane in road.lanes}
    while distances_along(ahead)[-1] < length and not unused.keys().isdisjoint(successors):
        branches = [unused[name] for name in successors if name in unused]
        facing = np.conj(ahead[-1] - ahead[-2])
        lane = min(branches, key=lambda lane: abs(np.angle((_centre(lane)[-1] - ahead[-1]) * facing)))
        ahead, successors = np.r_[ahead, _centre(lane)[1:]], unused.pop(lane.id).successors
    return ahead


def lane_behind(road: RoadMap, ahead: Points, length: float) -> Points:
    """The way by which traffic comes to the start of a line along a lane, backwards from there."""
    feeding: dict[str, list[str]] = {lane.id: [] for lane in road.lanes}
    for lane in road.lanes:
        for name in feeding.keys() & lane.successors:
            feeding[name].append(lane.id)
    lanes = [
        lane.model_copy(update={"centre": lane.centre[::-1], "successors": feeding[lane.id]}) for lane in road.lanes
    ]
    behind = lane_ahead(
        road.model_copy(update={"lanes": lanes}), ahead[0], length, float(np.angle(ahead[0] - ahead[1]))
    )
    return ahead[:1] if behind is None else np.r_[ahead[0], behind[1:]]


def _curve(points: Points) -> Points:
    """Finely spaced, from the origin along x and through the points."""
    knots = distances_along(np.r_[0, points])
    spline = scipy.interpolate.CubicSpline(knots, np.r_[0, points], bc_type=((1, 1), "natural"))
    return spline(np.linspace(0, knots[-1], 20 + int(5 * knots[-1])))


def path_through(scene: Scene, places: Sequence[complex]) -> Trajectory:
    """A smooth path for the ego through places in its own frame at time 0, for as long as the scene lasts.

    The ego keeps its own pace, scaled up if it would not reach the last place. From there it follows the lane.
    """
    if not 0 < len(places) <= MAX_POINTS:
        raise InputError(f"a path takes 1 to {MAX_POINTS} points")
    if scene.ego.states[0][0] > 0 or scene.ego.states[-1][0] < 0:
        raise InputError("a path starts at time 0, which the ego's track does not include")
    points, ego = np.array(places, complex), scene.ego_trajectory()
    if (close := np.flatnonzero(np.abs(np.diff(np.r_[0, points])) < _APART)).size:
        raise InputError(f"point {close[0] + 1} of the path is within {_APART:g} m of where the car comes from")
    curve = _curve(points)
    steps = np.diff(curve)
    if (np.abs(np.angle(steps[1:] * steps[:-1].conj())) * _TIGHTEST > np.abs(steps[1:])).any():
        raise InputError("a car cannot turn that sharply; give points that lie farther ahead, in the order of driving")

    needed = distances_along(curve)[-1]
    duration = ego.end or needed / SPEED
    times = np.linspace(0, duration, max(2, round(duration / _INTERVAL) + 1))
    travelled = np.array([ego.travelled(time) for time in times]) - ego.travelled(0)
    travelled = travelled if travelled[-1] > _APART else needed * times / duration
    x, y, heading = ego.state(0)[:3]
    origin, turn, spare = complex(x, y), np.exp(1j * heading), travelled[-1] - needed
    lane = lane_ahead(scene.map, origin + points[-1] * turn, spare + 2 * _MERGE, heading + np.angle(steps[-1]))
    if lane is not None:
        onward = points_along(lane, np.arange(_MERGE, max(spare, 0) + 2 * _MERGE, _MERGE / 3))
        curve = _curve(np.r_[points, (onward - origin) / turn])
    travelled *= max(1, needed / travelled[-1])
    if (speed := (np.diff(travelled) / np.diff(times)).max()) > _FASTEST:
        raise InputError(f"the path is too long for the scene's {duration:g} s: it would take {speed:.0f} m/s")
    return Trajectory(rows_along(curve, times, travelled))


def rows_along(
    line: Points, times: Float[np.ndarray, "n"], travelled: Float[np.ndarray, "n"]
) -> Float[np.ndarray, "n 4"]:
    """Rows `t, x, y, heading` of something that has come so far along a line at each time."""
    reach = np.minimum(travelled + 1e-3, 1.0)  # a chord smooths the line's corners, and the start keeps its direction
    places, behind, ahead = (points_along(line, travelled + side * reach) for side in (0, -1, 1))
    return np.c_[times, places.real, places.imag, np.unwrap(np.angle(ahead - behind))]
