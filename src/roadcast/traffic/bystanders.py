"""Parked cars and people on the pavements. They never meet the traffic, so they are not simulated."""

import functools
from collections.abc import Iterator

import numpy as np
import shapely
from jaxtyping import Complex, Float

from roadcast.geometry.curves import from_xy, within
from roadcast.geometry.trajectory import distances_along
from roadcast.scene.roadmap import outlines_of, union
from roadcast.traffic.casting import Cast
from roadcast.traffic.extras import AROUND, Sizes, clashes, draw_sizes, in_the_way, is_near, is_wanted, spread
from roadcast.traffic.network import SIGN, Network
from roadcast.traffic.points import SPACING
from roadcast.traffic.script import Kind
from roadcast.traffic.vehicles import STEP, States

_WALK = 1.35


def bystanders(
    cast: Cast, network: Network, take: States, take_sizes: Sizes, rng: np.random.Generator
) -> tuple[States, list[Kind], Sizes]:
    """Clear of everyone in a finished take."""
    traffic, town = cast.script.traffic, network.map.setting == "town"
    bays = _parked(cast, network, take, rng)
    groups = [np.broadcast_to(bays, (len(take), *bays.shape))]
    if town and traffic.pedestrians and traffic.density != "none":
        groups += _walkers(network, take, rng)
    states = np.pad(np.concatenate(groups, axis=1), ((0, 0), (0, 0), (0, 1)), constant_values=1)
    kinds: list[Kind] = ["car"] * len(bays) + ["pedestrian"] * (states.shape[1] - len(bays))  # type: ignore[assignment]
    sizes, named = draw_sizes(kinds, rng), len(cast.order)
    margins = np.array([(1.5, 8) if role.crossing else (1.5, 0.2) for role in cast.order])
    kept = ~clashes(np.hstack([take, states])[::2], np.vstack([take_sizes, sizes])[:, :2] + 0.3, len(take_sizes))
    kept[in_the_way(take[:, :named], take_sizes[:named, :2] + margins, states, sizes[:, :2])[:, 1]] = False
    return states[:, kept], [kind for kind, keep in zip(kinds, kept, strict=True) if keep], sizes[kept]


def _parked(cast: Cast, network: Network, take: States, rng: np.random.Generator) -> Float[np.ndarray, "cars 3"]:
    density, asked = cast.script.traffic.density, cast.script.road.parking
    wanted = network.map.setting == "town" and (density != "none" if asked is None else asked)
    bays = _parking_bays(network) if wanted else np.empty((0, 3))
    places = from_xy(bays)
    bays = bays[is_near(places, take[:, 0], AROUND) & is_wanted(cast, places, take[:, 0])]
    sparsest = 40 if density == "light" else 4.5 if asked else 11
    return bays[spread(len(bays), 3.2, sparsest, rng).astype(int)]


def _walkers(network: Network, take: States, rng: np.random.Generator) -> Iterator[Float[np.ndarray, "steps people 3"]]:
    """For each line along the pavements, those who keep to the pavement throughout."""
    seconds = np.arange(len(take))[:, None] * STEP
    for direction, ring, along in _pavements(network):
        starts = spread(along[-1], 7, 60, rng)
        starts = starts[is_near(np.interp(starts, along, ring), take[:, 0], 0.6 * AROUND)]
        walked = starts + direction * _WALK * seconds
        here, front = (np.interp((walked + step) % along[-1], along, ring) for step in (0, direction * 0.6))
        states = np.stack([here.real, here.imag, np.unwrap(np.angle(front - here), axis=0)], axis=-1)
        yield states[:, within(_walkway(network), here[::20]).all(axis=0)]


@functools.lru_cache(maxsize=64)
def _parking_bays(network: Network) -> Float[np.ndarray, "bays 3"]:
    """x, y and heading of the places beside outer lanes where the road has just room for a car."""
    points, bays = network.points, []
    to_end = (network.last[points["lane"]] - np.arange(len(points))) * SPACING
    from_start = network.lengths[points["lane"]] - to_end
    ends = np.isin(points["lane"], network.approaches) & (to_end < 12)
    ends |= points["junction"][points["previous"][network.first]][points["lane"]] & (from_start < 16)
    for side, sign in SIGN.items():
        outer = points[
            (points[side] < 0) & ~points["junction"] & ~ends & ((points["opposite"] < 0) | (side == network.keep))
        ]
        across = 1j * sign * np.exp(1j * outer["heading"])
        middle = outer["x"] + 1j * outer["y"] + across * (outer["width"] / 2 + 1.3)
        probes = middle + across * np.array([[1.0 + 2.4j], [1.0 - 2.4j], [2.6]])
        inside = within(network.area, probes)
        fits = inside[0] & inside[1] & ~inside[2]
        for crossing in network.crossings:
            fits &= np.abs(middle - complex(*crossing.centroid.coords[0])) > 6 + np.sqrt(crossing.area)
        bays.append(np.column_stack([middle.real, middle.imag, outer["heading"]])[fits])
    return np.vstack(bays)


@functools.lru_cache(maxsize=64)
def _walkway(network: Network) -> shapely.Geometry:
    walkway = union(network.map.walkways)
    shapely.prepare(walkway)
    return walkway


@functools.lru_cache(maxsize=64)
def _pavements(network: Network) -> list[tuple[int, Complex[np.ndarray, "n"], Float[np.ndarray, "n"]]]:
    """Lines around the road, each walked in one direction, with the distance along them."""
    rings = [
        (direction, shapely.get_coordinates(ring))
        for direction, offset in ((1, 1.9), (-1, 3.0))
        for ring in outlines_of(network.area.buffer(offset, quad_segs=2))
    ]
    return [(direction, ring @ [1, 1j], distances_along(ring)) for direction, ring in rings]
