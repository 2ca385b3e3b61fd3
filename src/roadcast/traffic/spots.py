"""The places on a map where a story might be set."""

from collections.abc import Iterator

import numpy as np
import shapely

from roadcast.traffic.casting import Cast
from roadcast.traffic.network import SIGN, Network, other_side
from roadcast.traffic.roles import AT_JUNCTION
from roadcast.traffic.script import JUNCTIONS

FEATURES = (*AT_JUNCTION, "stop_at_line", "exit", "merge")
"""The calls that tie an agent to the story's junction or ramp."""
_MOST = 1600


def candidate_spots(
    cast: Cast, network: Network, built: bool, rng: np.random.Generator
) -> Iterator[tuple[int, int | None]]:
    """Points that the ego may be driving towards, the most fitting first, each with its lane if a junction follows."""
    points, ego, kind = network.points, cast.ego, cast.kind
    branching = kind in (*JUNCTIONS, "off_ramp")
    if branching:
        spots = network.last[network.approaches]
    elif built:
        spots = np.flatnonzero((np.abs(points["x"]) < 0.5) & (np.abs(points["heading"]) < 0.1))
    elif kind == "on_ramp":
        spots = np.flatnonzero(_merging(network))
    elif cast.script.road.crossing:
        inside = shapely.contains_xy(shapely.union_all(network.crossings), points["x"], points["y"])
        spots = np.flatnonzero(inside)
    else:
        spots = np.flatnonzero(~points["junction"])
    spots = rng.permutation(spots)[:_MOST].tolist()
    wished = [
        *(side for role in cast.order for side in SIGN if role.place in (f"kerb_{side}", f"pavement_{side}")),
        *(cast.keep for role in cast.order if role.first("park", "u_turn", "merge", "exit") or role.place == "ramp"),
        *(other_side(cast.keep) for role in cast.order if role.place == "oncoming"),
    ]
    turn = getattr(ego.first("turn"), "direction", None)
    side = ego.place if ego.place in SIGN else turn if turn in SIGN else wished[0] if wished else None
    lanes_on = ego.lanes_visited(FEATURES)[-1] if branching else 0

    def unfitness(spot: int) -> tuple:
        remote = round(np.hypot(points["x"][spot], points["y"][spot]) / 45) + (abs(points["heading"][spot]) > 0.1) / 2
        start = network.shifted(spot, -lanes_on if ego.place in SIGN else 0)
        onward = () if built or branching else (network.ahead(spot, metres) for metres in range(-10, 70, 8))
        interrupted = any(points["junction"][point] for point in onward)
        return remote * built, interrupted, len(network.lanes_beside(start, side)) if side else 0

    for spot in sorted(spots, key=unfitness):
        yield network.shifted(spot, -lanes_on), int(points["lane"][spot]) if branching else None


def _merging(network: Network) -> np.ndarray:
    """Points where a lane begins to run beside another, on its kerb's side."""
    inner = network.points[network.centre_side] >= 0
    outermost = network.points[network.keep] < 0
    return inner & outermost & ~inner[network.points["previous"]] & (network.points["previous"] >= 0)
