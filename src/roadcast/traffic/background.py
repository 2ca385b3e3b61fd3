"""Background traffic. The cast rehearses alone first; whoever would be in its way, or hide it, is left out."""

import numpy as np
from jaxtyping import Int

from roadcast.traffic import drivers
from roadcast.traffic.casting import Cast
from roadcast.traffic.extras import (
    AROUND,
    Sizes,
    States,
    as_seen,
    clashes,
    draw_sizes,
    in_the_way,
    is_near,
    is_wanted,
    spread,
)
from roadcast.traffic.lights import Lights
from roadcast.traffic.network import Network
from roadcast.traffic.points import SPACING
from roadcast.traffic.roles import MIX
from roadcast.traffic.script import Kind
from roadcast.traffic.vehicles import STEP, Agents, new_agents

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
        is_near(places, rehearsal[:, 0], reach) & ~points["junction"] & is_wanted(cast, as_seen(rehearsal, places))
    )
    least, most = ((7.5 + seconds * flow) / SPACING for seconds in _HEADWAYS[density])
    spots = free[spread(len(free), least, most, rng).astype(int)]
    lanes = points["lane"][spots]
    to_end = (network.last[lanes] - spots) * SPACING
    open_ended = np.array([bool(network.successors[lane]) for lane in lanes], bool)
    spots, lanes, to_end = (
        row[np.where(open_ended, to_end > 6, to_end > 160) & (spots > network.first[lanes] + 2)]
        for row in (spots, lanes, to_end)
    )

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
    start = np.column_stack([agents["x"], agents["y"], agents["heading"], np.ones(len(agents))])
    named = np.array([role.size[:2] for role in cast.order])
    kept = ~clashes(
        np.vstack([rehearsal[0], start])[None], np.add(np.vstack([named, sizes]), [2 + 0.6 * flow, 0]), len(named)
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
    pairs = in_the_way(rehearsal, named + margins, alone, sizes[kept])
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
    behind_ego = np.isin(pairs[:, 1], pairs[follows & (pairs[:, 0] == 0), 1])  # and so behind all that the ego sees
    return np.delete(np.flatnonzero(kept), pairs[~follows & ~behind_ego, 1])
