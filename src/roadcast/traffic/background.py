"""Those whom the script does not name: traffic that reacts, parked cars, and people on the pavements.

The cast rehearses alone first. Whoever would be in its way, or hide it from the ego, is left out.
"""

import functools

import numpy as np
import shapely
from jaxtyping import Bool, Complex, Float

from roadcast.geometry.trajectory import distances_along
from roadcast.scene.roadmap import outlines_of, union
from roadcast.traffic import drivers
from roadcast.traffic.casting import KINDS, Cast
from roadcast.traffic.contact import touching
from roadcast.traffic.lights import Lights
from roadcast.traffic.network import SIGN, Network
from roadcast.traffic.points import SPACING
from roadcast.traffic.script import Kind
from roadcast.traffic.vehicles import STEP, Agents, new_agents

States = Float[np.ndarray, "steps agents 4"]
Sizes = Float[np.ndarray, "agents 3"]
_MIX: dict[Kind, float] = {"car": 0.74, "van": 0.09, "truck": 0.08, "bus": 0.04, "motorcycle": 0.05}
_HEADWAYS = {"light": (6.0, 14.0), "normal": (2.2, 6.5), "heavy": (1.4, 2.3), "jam": (1.0, 1.5)}
_AROUND, _STRIDE, _WALK = 95.0, 4, 1.35


def _sizes(kinds: list[Kind], rng: np.random.Generator) -> Sizes:
    usual = np.array([KINDS[kind][1] for kind in kinds]).reshape(-1, 3)
    return (usual * rng.uniform(0.95, 1.05, usual.shape)).round(2)


def _spread(count: int, least: float, most: float, rng: np.random.Generator) -> np.ndarray:
    """Places below `count`, between `least` and `most` apart."""
    places = rng.uniform(least, most, int(count / least) + 2).cumsum() - rng.uniform(0, least)
    return places[places < count]


def _near(places: Complex[np.ndarray, "n"], ego: Float[np.ndarray, "steps 4"], metres: float) -> Bool[np.ndarray, "n"]:
    path = ego[np.r_[0 : len(ego) : 25, -1], :2] @ [1, 1j]
    return (np.abs(places[:, None] - path) < metres).any(axis=1)


def _clashes(states: States, sizes: Float[np.ndarray, "agents 2"], first: int) -> Bool[np.ndarray, "agents"]:
    """Of the agents from `first` on, those that touch an earlier one."""
    steps, who = np.nonzero(states[..., 3])
    pairs = who[touching(steps, np.column_stack([states[steps, who, :3], sizes[who]]))]
    return np.isin(np.arange(first, len(sizes)), pairs.max(axis=1, initial=0))


def _sight_lines(cast: States) -> Float[np.ndarray, "steps others 5"]:
    """Thin boxes from the ego to each of the cast that is near."""
    ego, others = cast[:, :1, :2] @ [1, 1j], cast[:, 1:, :2] @ [1, 1j]
    middle, length = (ego + others) / 2, np.abs(others - ego)
    return np.stack(
        [middle.real, middle.imag, np.angle(others - ego), length * (length < 45), 0 * length + 0.3], axis=-1
    )


def _in_the_way(
    cast: States, cast_sizes: Float[np.ndarray, "cast 2"], others: States, sizes: Float[np.ndarray, "others 2"]
) -> np.ndarray:
    """Pairs of one of the cast, or -1 for a line of sight, and another that touches it."""
    cast, others = cast[::_STRIDE], others[::_STRIDE]
    groups = [
        np.dstack([states[..., :3], np.broadcast_to(size, (len(states), *size.shape))])
        for states, size in ((cast, cast_sizes), (others, sizes))
    ]
    boxes = np.concatenate([_sight_lines(cast), *groups], axis=1)
    lines, named = len(cast_sizes) - 1, len(cast_sizes)
    reach = np.abs(others[..., None, :2] @ [1, 1j] - (cast[:, None, :, :2] @ [1, 1j])).min(axis=2, initial=np.inf) < 70
    steps, who = np.nonzero(np.hstack([boxes[:, : lines + named, 3] > 0, reach & (others[..., 3] > 0)]))
    pairs = np.sort(who[touching(steps, boxes[steps, who])], axis=1) - [lines, lines + named]
    pairs = pairs[(pairs[:, 0] < named) & (pairs[:, 1] >= 0)]
    return np.maximum(pairs, [-1, 0])


def _wanted(cast: Cast, seen: Complex[np.ndarray, "n"]) -> Bool[np.ndarray, "n"]:
    """Whether places, as the ego sees them at the start, are where the script wants vehicles."""
    tests = {"ahead": seen.real > 4, "behind": seen.real < -4, "left": seen.imag > 1.5, "right": seen.imag < -1.5}
    return np.all([np.ones(len(seen), bool), *(tests[where] for where in cast.script.traffic.where)], axis=0)


def _as_seen(rehearsal: States, places: Complex[np.ndarray, "n"]) -> Complex[np.ndarray, "n"]:
    x, y, heading, _ = rehearsal[0, 0]
    return (places - complex(x, y)) * np.exp(-1j * heading)


def moving_traffic(
    cast: Cast, network: Network, lights: Lights, rehearsal: States, rng: np.random.Generator
) -> tuple[Agents, list[Kind], Sizes]:
    density, points, flow = cast.script.traffic.density, network.points, cast.flow
    flow = max(flow, *(getattr(step, "speed", None) or 0 for step in cast.ego.agent.do), 0)
    if density == "none":
        return new_agents(0), [], np.empty((0, 3))
    places = points["x"] + 1j * points["y"]
    reach = _AROUND + 0.6 * flow * len(rehearsal) * STEP
    free = np.flatnonzero(
        _near(places, rehearsal[:, 0], reach) & ~points["junction"] & _wanted(cast, _as_seen(rehearsal, places))
    )
    least, most = ((7.5 + seconds * flow) / SPACING for seconds in _HEADWAYS[density])
    spots = free[_spread(len(free), least, most, rng).astype(int)]
    lanes = points["lane"][spots]
    to_end = (network.last[lanes] - spots) * SPACING
    open_ended = np.array([bool(network.successors[lane]) for lane in lanes], bool)
    spots, lanes, to_end = (
        row[np.where(open_ended, to_end > 6, to_end > 160) & (spots > network.first[lanes] + 2)]
        for row in (spots, lanes, to_end)
    )

    kinds: list[Kind] = rng.choice(list(_MIX), len(spots), p=list(_MIX.values())).tolist()
    if cast.kind == "roundabout":
        kinds = ["car" if kind in ("bus", "truck") else kind for kind in kinds]
    sizes, agents = _sizes(kinds, rng), new_agents(len(spots))
    for name in ("x", "y", "heading"):
        agents[name] = points[name][spots]
    agents["point"], agents["length"], agents["width"] = spots, sizes[:, 0], sizes[:, 1]
    agents["wanted_speed"] = flow * rng.uniform(0.92, 1.15, len(spots))
    slowing = np.where(
        np.isin(lanes, network.approaches), np.sqrt(4 * np.maximum(to_end - sizes[:, 0] / 2 - 3, 0)), np.inf
    )
    agents["speed"] = np.minimum.reduce([np.minimum(agents["wanted_speed"], flow), points["top_speed"][spots], slowing])
    agents["wanders"], agents["picks_lanes"] = sizes[:, 0] < 6, True
    agents["deference"] = 30  # the cast goes first

    start = np.column_stack([agents["x"], agents["y"], agents["heading"], np.ones(len(spots))])
    named = np.array([role.size[:2] for role in cast.order])
    kept = ~_clashes(
        np.vstack([rehearsal[0], start])[None], np.vstack([named, sizes[:, :2]]) + [2 + 0.6 * flow, 0], len(named)
    )
    trial = agents[kept]
    trial["picks_lanes"], trial["scripted"] = False, True
    alone = drivers.coast(network.points, trial, lights.aspects[: len(rehearsal)], drivers.new_memory(len(trial)))
    tops = np.abs(np.diff(rehearsal[..., :2] @ [1, 1j], axis=0)).max(axis=0) / STEP
    margins = np.array(
        [
            (2, 22)
            if role.on_foot and role.first("cross", "dart_out")
            else (5 + 1.6 * top + max(top - 0.9 * flow, 0) ** 2, 0.5)
            for role, top in zip(cast.order, tops, strict=True)
        ]
    )
    pairs = _in_the_way(rehearsal, named + margins, alone, sizes[kept, :2])
    # One that starts behind a member of the cast, in its lane, will simply follow it.
    offsets = (
        (alone[0, pairs[:, 1], :2] - rehearsal[0, pairs[:, 0], :2])
        @ [1, 1j]
        * np.exp(-1j * rehearsal[0, pairs[:, 0], 2])
    )
    leads = np.array(
        [not role.first("reverse", "wrong_way", "collide") and not role.on_foot for role in cast.order] + [False]
    )
    follows = (offsets.real < -6 - flow) & (np.abs(offsets.imag) < 1) & leads[pairs[:, 0]]
    chosen = np.delete(np.flatnonzero(kept), pairs[~follows, 1])
    return agents[chosen], [kinds[index] for index in chosen], sizes[chosen]


def bystanders(
    cast: Cast, network: Network, take: States, take_sizes: Sizes, rng: np.random.Generator
) -> tuple[States, list[Kind], Sizes]:
    """Parked cars and people on the pavements, clear of everyone in a finished take."""
    traffic, seconds = cast.script.traffic, np.arange(len(take))[:, None] * STEP
    town = network.map.setting == "town"
    parked = town and cast.script.road.parking is not False and (traffic.density != "none" or cast.script.road.parking)
    bays = _parking_bays(network)[: None if parked else 0]
    bays = bays[
        _near(bays[:, :2] @ [1, 1j], take[:, 0], _AROUND) & _wanted(cast, _as_seen(take, bays[:, :2] @ [1, 1j]))
    ]
    bays = bays[
        _spread(
            len(bays), 3.2, 40 if traffic.density == "light" else 4.5 if cast.script.road.parking else 11, rng
        ).astype(int)
    ]
    groups = [np.broadcast_to(bays, (len(take), *bays.shape))]
    for direction, ring, along in (
        _pavements(network) if town and traffic.pedestrians and traffic.density != "none" else ()
    ):
        starts = _spread(along[-1], 7, 60, rng)
        starts = starts[_near(np.interp(starts, along, ring), take[:, 0], 0.6 * _AROUND)]
        walked = starts + direction * _WALK * seconds
        here, front = (np.interp((walked + step) % along[-1], along, ring) for step in (0, direction * 0.6))
        walkers = np.stack([here.real, here.imag, np.unwrap(np.angle(front - here), axis=0)], axis=-1)
        groups.append(walkers[:, shapely.contains_xy(_walkway(network), here.real[::20], here.imag[::20]).all(axis=0)])
    states = np.pad(np.concatenate(groups, axis=1), ((0, 0), (0, 0), (0, 1)), constant_values=1)
    kinds: list[Kind] = ["car"] * len(bays) + ["pedestrian"] * (states.shape[1] - len(bays))  # type: ignore[assignment]
    sizes, named = _sizes(kinds, rng), len(cast.order)
    margins = np.array([(1.5, 8) if role.first("cross", "dart_out") else (1.5, 0.2) for role in cast.order])
    kept = ~_clashes(np.hstack([take, states])[::2], np.vstack([take_sizes, sizes])[:, :2] + 0.3, len(take_sizes))
    kept[_in_the_way(take[:, :named], take_sizes[:named, :2] + margins, states, sizes[:, :2])[:, 1]] = False
    return states[:, kept], [kind for kind, keep in zip(kinds, kept, strict=True) if keep], sizes[kept]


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
        inside = shapely.contains_xy(network.area, probes.real, probes.imag)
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
