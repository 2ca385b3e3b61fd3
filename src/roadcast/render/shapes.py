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
) = range(23)
LAMPS = (HEADLIGHT, TAIL_LIGHT, BRAKE_LIGHT, LAMP, RED, AMBER, GREEN)

PART = np.dtype(
    [
        ("solid", np.int64),
        ("material", np.int64),
        ("low", np.float64, 3),
        ("high", np.float64, 3),
        ("top", np.float64, 4),  # x and y spans of a block's top face, which may be smaller or shifted
        ("swing", np.float64),  # how far its foot swings along x with each stride
    ]
)
ALL: Span = (-0.5, 0.5)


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
    return [(solid, material, (x[0], y[0], z[0]), (x[1], y[1], z[1]), (*(top_x or x), *(top_y or y)), swing)]


def pair(
    solid: int, material: int, x: Span, y: Span, z: Span, top_x: Span | None = None, swing: float = 0
) -> list[tuple]:
    """A part and its mirror image, which swings the other way."""
    return [
        *piece(solid, material, x, y, z, top_x, swing=swing),
        *piece(solid, material, x, (-y[1], -y[0]), z, top_x, swing=-swing),
    ]
