"""Agents in order along one axis, so that each looks only at those near it."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from roadcast.geometry.search import count_below
from roadcast.jit import helper
from roadcast.traffic.vehicles import Agents


def slanted(x: Any, y: Any) -> Any:
    """A place's position on an axis that roads seldom run square to."""
    return 0.8 * x + 0.6 * y


station = helper(slanted)


class Lineup(NamedTuple):
    order: Int[np.ndarray, "agents"]
    stations: Float[np.ndarray, "agents"]
    """Of their centres, in that order."""


def new_lineup(agents: Agents) -> Lineup:
    stations = slanted(agents["x"], agents["y"])
    return Lineup(np.argsort(stations), np.sort(stations))


@helper
def line_up(agents: Agents, lineup: Lineup) -> None:
    """An insertion sort, since few change places in a step."""
    order, stations = lineup
    for rank in range(len(order)):
        number, at = order[rank], rank
        own = station(agents[number]["x"], agents[number]["y"])
        while at > 0 and stations[at - 1] > own:
            order[at], stations[at] = order[at - 1], stations[at - 1]
            at -= 1
        order[at], stations[at] = number, own


@helper
def around(lineup: Lineup, x: float, y: float, metres: float) -> tuple[int, int]:
    """The span of the order that holds all whose centres are within some metres of a place."""
    middle, stations = station(x, y), lineup.stations
    return count_below(stations, middle - metres), count_below(stations, middle + metres)
