"""Spreading out those whom the script does not name, and keeping them out of the cast's way and sight lines."""

import numpy as np
from jaxtyping import Bool, Complex, Float

from roadcast.traffic.casting import Cast
from roadcast.traffic.contact import touching
from roadcast.traffic.roles import KINDS
from roadcast.traffic.script import Kind
from roadcast.traffic.vehicles import States

Sizes = Float[np.ndarray, "agents 3"]
AROUND = 95.0
"""Metres from the ego's path within which they start."""
_STRIDE = 4  # steps between tests


def draw_sizes(kinds: list[Kind], rng: np.random.Generator) -> Sizes:
    usual = np.array([KINDS[kind].size for kind in kinds]).reshape(-1, 3)
    return (usual * rng.uniform(0.95, 1.05, usual.shape)).round(2)


def spread(count: int, least: float, most: float, rng: np.random.Generator) -> np.ndarray:
    """Places below `count`, between `least` and `most` apart."""
    places = rng.uniform(least, most, int(count / least) + 2).cumsum() - rng.uniform(0, least)
    return places[places < count]


def is_near(
    places: Complex[np.ndarray, "n"], ego: Float[np.ndarray, "steps 4"], metres: float
) -> Bool[np.ndarray, "n"]:
    path = ego[np.r_[0 : len(ego) : 25, -1], :2] @ [1, 1j]
    return (np.abs(places[:, None] - path) < metres).any(axis=1)


def clashes(states: States, sizes: Float[np.ndarray, "agents 2"], first: int) -> Bool[np.ndarray, "agents"]:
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


def in_the_way(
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


def is_wanted(cast: Cast, places: Complex[np.ndarray, "n"], ego: Float[np.ndarray, "steps 4"]) -> Bool[np.ndarray, "n"]:
    """Whether places, as the ego sees them at the start, are where the script wants vehicles."""
    x, y, heading, _ = ego[0]
    seen = (places - complex(x, y)) * np.exp(-1j * heading)
    tests = {"ahead": seen.real > 4, "behind": seen.real < -4, "left": seen.imag > 1.5, "right": seen.imag < -1.5}
    return np.all([np.ones(len(seen), bool), *(tests[where] for where in cast.script.traffic.where)], axis=0)
