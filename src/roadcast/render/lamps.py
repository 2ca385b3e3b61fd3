"""What shines at one moment, and where its light falls.

Light is gathered on a grid over the ground around the ego, so shading a pixel costs the same however many lamps are
lit. It casts no shadows.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Shaped

from roadcast.geometry import pose
from roadcast.jit import helper, inlined, lean_kernel
from roadcast.render import shapes
from roadcast.render.bodies import Hierarchy, in_world
from roadcast.render.catalogue import PARTS
from roadcast.render.light import Light
from roadcast.render.vectors import (
    Vector,
    along,
    bilinear,
    clamp,
    mix,
    ramp,
    rotate_back,
    scale,
    transform,
    unit,
    vector,
)

LAMP = np.dtype(
    [
        ("position", np.float64, 3),
        ("facing", np.float64, 3),
        ("colour", np.float64, 3),
        ("material", np.int64),
    ],
    align=True,
)
Lamps = Shaped[np.ndarray, "lamps"]
_SHINING = np.flatnonzero(np.isin(PARTS["material"], shapes.LAMPS))
_CELL, _SIDE = 0.75, 280
_STREET, _BEAM, _BEAM_X, _BEAM_Y, _RED = range(5)
_SODIUM, _HALOGEN, _RUBY = (1.0, 0.78, 0.48), (1.0, 0.95, 0.84), (1.0, 0.008, 0.005)
_ASPECTS = (_RUBY, (0.9, 0.1, 0.002), (0.005, 0.7, 0.16))


class Pools(NamedTuple):
    corner: tuple[float, float]
    cells: Float[np.ndarray, "side side 5"]
    """Light from street lamps; from headlights, and its direction; from tail lights."""


NO_POOLS = Pools((0.0, 0.0), np.zeros((0, 0, 5), np.float32))


@helper
def emission(material: int, body: Any, light: Light) -> Vector:
    """The light that a lamp gives off."""
    if material == shapes.HEADLIGHT:
        return scale(_HALOGEN, 4.0 * light.gloom * body["running"])
    if material == shapes.TAIL_LIGHT:
        return scale(_RUBY, 0.6 * light.gloom * body["running"] + 4.0 * body["braking"])
    if material == shapes.BRAKE_LIGHT:
        return scale(_RUBY, 1.5 * body["braking"])
    if material == shapes.LAMP:
        return scale(_SODIUM, 5.0 * light.darkness)
    return scale(_ASPECTS[material - shapes.RED], 3.5 * (body["shows"] == material))


def lit_lamps(tree: Hierarchy, light: Light) -> Lamps:
    first, last = tree.bodies["parts"].T[..., None]
    bodies, parts = np.nonzero((first <= _SHINING) & (last > _SHINING))
    lamps = np.zeros(len(bodies), LAMP)
    _describe(tree, light, np.ascontiguousarray(bodies), _SHINING[parts], lamps)
    return lamps[lamps["colour"].any(axis=1)]


@lean_kernel
def _describe(tree: Hierarchy, light: Light, bodies: np.ndarray, parts: np.ndarray, lamps: Lamps) -> None:
    for index in range(len(lamps)):
        body, part = tree.bodies[bodies[index]], tree.parts[parts[index]]
        material, place = part["material"], in_world(body, mix(vector(part["low"]), vector(part["high"]), 0.5))
        forwards = -1.0 if material in (shapes.TAIL_LIGHT, shapes.BRAKE_LIGHT) else 1.0
        facing = unit(rotate_back(body["unit_from_world"], (forwards, 0.0, 0.0)))
        colour = emission(material, body, light)
        lamp = lamps[index]
        lamp["material"] = material
        for axis in range(3):
            lamp["position"][axis], lamp["facing"][axis], lamp["colour"][axis] = place[axis], facing[axis], colour[axis]


def gather_pools(lamps: Lamps, eye: Float[np.ndarray, "3"]) -> Pools:
    x, y = ((eye[:2] // _CELL - _SIDE // 2) * _CELL).tolist()  # whole cells, so that the light does not swim
    pools = Pools((x, y), np.zeros((_SIDE, _SIDE, 5), np.float32))
    _pour(lamps, pools)
    return pools


@helper
def _beam(ahead: float, aside: float) -> float:
    """The light of a pair of dipped headlights."""
    return ramp(0.0, 3.5, ahead) * ramp(1.6 + 0.5 * abs(ahead), 0.0, abs(aside)) * 420 / (170 + ahead * ahead)


@lean_kernel
def _pour(lamps: Lamps, pools: Pools) -> None:
    for lamp in lamps:
        material, (x, y, z), (dx, dy, _) = lamp["material"], vector(lamp["position"]), vector(lamp["facing"])
        if material not in (shapes.LAMP, shapes.HEADLIGHT, shapes.TAIL_LIGHT):
            continue
        reach = 19.0 if material == shapes.LAMP else 17.0 if material == shapes.HEADLIGHT else 3.0
        shift = 1.5 if material == shapes.LAMP else reach
        u, v = (x + shift * dx - pools.corner[0]) / _CELL, (y + shift * dy - pools.corner[1]) / _CELL
        span, strength = reach / _CELL, lamp["colour"][0]
        for i in range(max(int(u - span), 0), min(int(u + span) + 1, _SIDE)):
            for j in range(max(int(v - span), 0), min(int(v + span) + 1, _SIDE)):
                squared = ((i - u) ** 2 + (j - v) ** 2) * _CELL**2
                rim = min(i, j, _SIDE - 1 - i, _SIDE - 1 - j)
                share = strength * clamp(2 - 2 * squared / reach**2) * clamp(rim / 30)
                cell = pools.cells[i, j]
                if material == shapes.LAMP:
                    cell[_STREET] += 0.36 * share * (z * z / (z * z + squared)) ** 3
                    continue
                px, py = pools.corner[0] + i * _CELL - x, pools.corner[1] + j * _CELL - y
                if material == shapes.TAIL_LIGHT:
                    cell[_RED] += 0.3 * share / (1 + px * px + py * py)
                else:
                    amount = 0.085 * share * _beam(px * dx + py * dy, py * dx - px * dy)
                    cell[_BEAM] += amount
                    cell[_BEAM_X] += amount * dx
                    cell[_BEAM_Y] += amount * dy


@inlined
def lamplight(pools: Pools, ego_from_world: pose.Pose, light: Light, point: Vector, normal: Vector) -> Vector:
    """What a surface receives from all lamps, the ego's included."""
    ahead, aside, up = transform(ego_from_world, point)
    towards_ego = -(ego_from_world[0, 0] * normal[0] + ego_from_world[0, 1] * normal[1])
    dipped = 0.3 + 0.7 * ramp(2.2, 0.4, up)
    own = _beam(ahead - 3.5, aside) * dipped * ramp(7.0, 3.0, up) * max(normal[2], 0.3 + 0.3 * towards_ego)
    received = scale(_HALOGEN, own * light.darkness)
    # An upright face takes the light that is before it.
    u = (point[0] + 1.2 * normal[0] - pools.corner[0]) / _CELL
    v = (point[1] + 1.2 * normal[1] - pools.corner[1]) / _CELL
    if not (0 <= u < len(pools.cells) - 1 and 0 <= v < len(pools.cells) - 1):
        return received
    street = bilinear(pools.cells[:, :, _STREET], u, v) * ramp(9.0, 3.0, up)
    received = along(received, _SODIUM, street * (0.45 + 0.55 * normal[2] * abs(normal[2])))
    if up > 2.5:
        return received
    beam, red = bilinear(pools.cells[:, :, _BEAM], u, v) * clamp(normal[2]), 0.0
    if normal[2] < 0.9:
        beam_x, beam_y = bilinear(pools.cells[:, :, _BEAM_X], u, v), bilinear(pools.cells[:, :, _BEAM_Y], u, v)
        beam += 0.6 * max(-beam_x * normal[0] - beam_y * normal[1], 0.0)
    elif up < 0.3:
        red = bilinear(pools.cells[:, :, _RED], u, v)
    received = along(received, _HALOGEN, math.sqrt(light.darkness) * min(beam, 2.5) * ramp(2.5, 0.5, up))
    return along(received, _RUBY, red * light.darkness)
