"""Background traffic. The cast rehearses alone first; whoever would be in its way, or hide it, is left out."""

import numpy as np
from jaxtyping import Int

from roadcast.geometry.curves import from_xy
from roadcast.traffic import drivers
from roadcast.traffic.casting import Cast
from roadcast.traffic.extras import AROUND, Sizes, clashes, draw_sizes, in_the_way, is_near, is_wanted, spread
from roadcast.traffic.lights import Lights
from roadcast.traffic.network import Network
from roadcast.traffic.points import SPACING
from roadcast.traffic.roles import MIX, Role
from roadcast.traffic.script import Kind
from roadcast.traffic.vehicles import STEP, Agents, States, new_agents, states_of

_HEADWAYS = {"light": (6.0, 14.0), "normal": (2.2, 6.5), "heavy": (1.1, 1.7), "jam": (1.0, 1.5)}


def moving_traffic(
    cast: Cast, network: Network, lights: Lights, rehearsal: States, rng: np.random.Generator
) -> tuple[Agents, list[Kind], Sizes]:
    density, points, flow = cast.script.traffic.density, network.points, cast.flow
    flow = max(flow, *(getattr(step, "speed", None) or 0 for step in cast.ego.agent.do), 0)
    if density == "none":
        return new_agents(0), [], np.empty((0, 3))
    places = points["x"] + 1j * points["y"]
    reach = AROUND + 0.6 * flow * len(rehearsal) * STEP
    free = np.flatnonzero(
        is_near(places, rehearsal[:, 0], reach) & ~points["junction"] & is_wanted(cast, places, rehearsal[:, 0])
    )
    least, most = ((7.5 + seconds * flow) / SPACING for seconds in _HEADWAYS[density])
    spots = free[spread(len(free), least, most, rng).astype(int)]
    lanes = points["lane"][spots]
    to_end = (network.last[lanes] - spots) * SPACING
    open_ended = np.array([bool(network.successors[lane]) for lane in lanes], bool)
    roomy = np.where(open_ended, to_end > 6, to_end > 160) & (spots > network.first[lanes] + 2)
    spots, lanes, to_end = spots[roomy], lanes[roomy], to_end[roomy]

    kinds: list[Kind] = rng.choice(list(MIX), len(spots), p=list(MIX.values())).tolist()
    if cast.kind == "roundabout":
        kinds = ["car" if kind in ("bus", "truck") else kind for kind in kinds]
    sizes, agents = draw_sizes(kinds, rng), new_agents(len(spots))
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

    chosen = _out_of_the_way(cast, network, lights, rehearsal, agents, flow)
    return agents[chosen], [kinds[index] for index in chosen], sizes[chosen]


def _out_of_the_way(
    cast: Cast, network: Network, lights: Lights, rehearsal: States, agents: Agents, flow: float
) -> Int[np.ndarray, "kept"]:
    """Those that, driving on without the cast, would keep clear of it."""
    sizes = np.column_stack([agents["length"], agents["width"]])
    named = np.array([role.size[:2] for role in cast.order])
    start, spaced = (
        np.vstack([rehearsal[0], states_of(agents)]),
        np.vstack([named, sizes]) + np.array([2 + 0.6 * flow, 0]),
    )
    kept = ~clashes(start[None], spaced, len(named))
    trial = agents[kept]
    trial["picks_lanes"], trial["scripted"] = False, True
    alone = drivers.coast(network.points, trial, lights.aspects[: len(rehearsal)])
    tops = np.abs(np.diff(rehearsal[..., :2] @ [1, 1j], axis=0)).max(axis=0) / STEP
    margins = np.array([_margin(role, top, flow) for role, top in zip(cast.order, tops, strict=True)])
    members, others = in_the_way(rehearsal, named + margins, alone, sizes[kept]).T
    # One that starts behind a member of the cast, in its lane, will simply follow it.
    offsets = from_xy(alone[0, others] - rehearsal[0, members]) * np.exp(-1j * rehearsal[0, members, 2])
    leads = [not role.first("reverse", "wrong_way", "collide") and not role.on_foot for role in cast.order]
    follows = (offsets.real < -6 - flow) & (np.abs(offsets.imag) < 1) & np.array([*leads, False])[members]
    behind_ego = np.isin(others, others[follows & (members == 0)])  # and so behind all that the ego sees
    return np.delete(np.flatnonzero(kept), others[~follows & ~behind_ego])


def _margin(role: Role, top_speed: float, flow: float) -> tuple[float, float]:
    """The length and width that one of the cast needs clear, beyond its own."""
    return (2, 22) if role.crossing else (5 + 1.6 * top_speed + max(top_speed - 0.9 * flow, 0) ** 2, 0.5)
