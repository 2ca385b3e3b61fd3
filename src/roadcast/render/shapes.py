"""The solids and materials that shapes are made of, in a unit box: x forward and y left in -0.5..0.5, z in 0..1."""

import numpy as np

Span = tuple[float, float]
BLOCK, BALL, WHEEL, POST, LEAVES = range(5)
(
    PAINT,
    GLASS,
    TYRE,
    TRIM,
    HEADLIGHT,
    TAIL_LIGHT,
    PANEL,
    COACHWORK,
    SKIN,
    TROUSERS,
    STRIPED,
    FACADE,
    FOLIAGE,
    BARK,
    METAL,
    LAMP,
    BRAKE_LIGHT,
    RED,
    AMBER,
    GREEN,
    CARGO,
    STOP_SIGN,
    YIELD_SIGN,
    BODYWORK,
    CABIN,
) = range(25)
LAMPS = (HEADLIGHT, TAIL_LIGHT, BRAKE_LIGHT, LAMP, RED, AMBER, GREEN)

PART = np.dtype(
    [
        ("solid", np.int64),
        ("material", np.int64),
        ("low", np.float64, 3),
        ("high", np.float64, 3),
        ("top", np.float64, 4),  # x and y spans of a block's top face, which may be smaller or shifted
        ("swing", np.float64),  # how far its foot swings along x with each stride
        ("centre", np.float64, 3),  # of an ellipsoid, outside which a block is cut away
        ("squeeze", np.float64, 3),  # the inverses of its radii; 0 cuts nothing
    ]
)
ALL: Span = (-0.5, 0.5)
AXLES, WHEEL_SIZE = (-0.3, 0.31), (0.075, 0.43)
"""A car's. The size is a wheel's radius along x, and its height."""
Ellipsoid = tuple[tuple[float, float, float], tuple[float, float, float]]
"""Its centre and its radii."""


def piece(
    solid: int,
    material: int,
    x: Span,
    y: Span,
    z: Span,
    top_x: Span | None = None,
    top_y: Span | None = None,
    swing: float = 0,
) -> list[tuple]:
    low, high, top = (x[0], y[0], z[0]), (x[1], y[1], z[1]), (*(top_x or x), *(top_y or y))
    return [(solid, material, low, high, top, swing, (0, 0, 0), (0, 0, 0))]


def rounded(shell: Ellipsoid, blocks: list[tuple], proud: bool = False) -> list[tuple]:
    """What lies within the ellipsoid. A `proud` block shows on the surface of others that it has cut."""
    centre, radii = shell
    return [(*block[:-2], centre, tuple((0.994 if proud else 1) / radius for radius in radii)) for block in blocks]


def pair(
    solid: int, material: int, x: Span, y: Span, z: Span, top_x: Span | None = None, swing: float = 0
) -> list[tuple]:
    """A part and its mirror image, which swings the other way."""
    return [
        *piece(solid, material, x, y, z, top_x, swing=swing),
        *piece(solid, material, x, (-y[1], -y[0]), z, top_x, swing=-swing),
    ]
