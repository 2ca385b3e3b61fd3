"""What things look like, as a few solids each inside a unit box: x forward and y left in -0.5..0.5, z in 0..1."""

import itertools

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


def _part(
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


def _pair(
    solid: int, material: int, x: Span, y: Span, z: Span, top_x: Span | None = None, swing: float = 0
) -> list[tuple]:
    """A part and its mirror image, which swings the other way."""
    return [
        *_part(solid, material, x, y, z, top_x, swing=swing),
        *_part(solid, material, x, (-y[1], -y[0]), z, top_x, swing=-swing),
    ]


def _axles(places: tuple[float, ...], radius: float, height: float) -> list[tuple]:
    return [part for x in places for part in _pair(WHEEL, TYRE, (x - radius, x + radius), (0.37, 0.5), (0, height))]


def _lights(front: float, back: float, z: Span) -> list[tuple]:
    return [
        *_pair(BLOCK, HEADLIGHT, (front - 0.02, front), (0.26, 0.44), z),
        *_pair(BLOCK, TAIL_LIGHT, (-back, 0.02 - back), (0.27, 0.45), z),
    ]


def _car(waist: float, cabin: Span, roof: Span) -> list[tuple]:
    middle = (roof[0] + roof[1]) / 2
    return [
        *_part(BLOCK, PAINT, (-0.48, 0.47), (-0.47, 0.47), (0.14, 0.36), (-0.498, 0.498), (-0.49, 0.49)),
        *_part(BLOCK, PAINT, (-0.498, 0.498), (-0.49, 0.49), (0.36, waist - 0.08), (-0.49, 0.47), (-0.48, 0.48)),
        *_part(
            BLOCK, PAINT, (-0.49, 0.47), (-0.48, 0.48), (waist - 0.08, waist), (-0.47, cabin[1] + 0.04), (-0.45, 0.45)
        ),
        *_part(BLOCK, GLASS, cabin, (-0.445, 0.445), (waist, 0.95), roof, (-0.36, 0.36)),
        *_part(BLOCK, PAINT, roof, (-0.365, 0.365), (0.94, 1), (roof[0] + 0.04, roof[1] - 0.05), (-0.3, 0.3)),
        *_part(BLOCK, PAINT, (middle - 0.012, middle + 0.012), (-0.45, 0.45), (waist, 0.95), top_y=(-0.365, 0.365)),
        *_part(BLOCK, TRIM, ALL, (-0.3, 0.3), (0.17, 0.29)),
        *_part(BLOCK, TRIM, (0.45, 0.496), (-0.22, 0.22), (0.39, waist - 0.11)),
        *_part(BLOCK, PANEL, ALL, (-0.11, 0.11), (0.31, 0.385)),
        *_lights(0.494, 0.5, (waist - 0.18, waist - 0.09)),
        *_part(BLOCK, BRAKE_LIGHT, (roof[0] - 0.012, roof[0]), (-0.1, 0.1), (0.925, 0.95)),
        *_axles((-0.3, 0.31), 0.075, 0.43),
    ]


def _lorry(load: list[tuple]) -> list[tuple]:
    return [
        *load,
        *_part(BLOCK, TRIM, (-0.49, 0.5), (-0.4, 0.4), (0.13, 0.28)),
        *_part(BLOCK, PAINT, (0.24, 0.495), (-0.47, 0.47), (0.2, 0.52)),
        *_part(BLOCK, GLASS, (0.3, 0.49), (-0.465, 0.465), (0.52, 0.73), (0.3, 0.455)),
        *_part(BLOCK, PAINT, (0.24, 0.32), (-0.47, 0.47), (0.52, 0.73)),
        *_part(BLOCK, PAINT, (0.24, 0.46), (-0.47, 0.47), (0.73, 0.8), (0.24, 0.42)),
        *_part(BLOCK, TRIM, (0.45, 0.498), (-0.22, 0.22), (0.3, 0.44)),
        *_lights(0.5, 0.5, (0.23, 0.3)),
        *_axles((-0.29, 0.35), 0.068, 0.3),
    ]


def _long_lorry(length: float, articulated: bool) -> list[tuple]:
    """A box lorry, or a tractor and its semi-trailer, whose cab and wheels are true to size at this length."""

    def behind(far: float, near: float) -> Span:
        """Metres behind the front."""
        return 0.5 - far / length, 0.5 - near / length

    axles = (1.4, 5.0, length - 5.0, length - 3.7, length - 2.4) if articulated else (1.4, length - 3.7, length - 2.4)
    return [
        *_part(BLOCK, CARGO, behind(length - 0.04, 2.9 if articulated else 2.45), ALL, (0.3, 1)),
        *_part(BLOCK, TRIM, behind(length - 0.1, 0), (-0.36, 0.36), (0.13, 0.3)),
        *_part(BLOCK, PAINT, behind(2.25, 0.04), (-0.48, 0.48), (0.2, 0.55)),
        *_part(BLOCK, GLASS, behind(1.3, 0.06), (-0.475, 0.475), (0.55, 0.75), behind(1.3, 0.22)),
        *_part(BLOCK, PAINT, behind(2.25, 1.25), (-0.48, 0.48), (0.55, 0.75)),
        *_part(BLOCK, PAINT, behind(2.25, 0.16), (-0.48, 0.48), (0.75, 0.96), behind(2.25, 1.1), (-0.44, 0.44)),
        *_part(BLOCK, TRIM, behind(0.3, 0.02), (-0.28, 0.28), (0.3, 0.48)),
        *_part(
            BLOCK,
            METAL,
            behind(axles[-2 - articulated] - 0.8, 5.8 if articulated else 2.6),
            (-0.48, 0.48),
            (0.13, 0.24),
        ),
        *_part(BLOCK, METAL, behind(length - 0.02, length - 0.15), (-0.48, 0.48), (0.12, 0.16)),
        *_pair(BLOCK, HEADLIGHT, behind(0.15, 0), (0.3, 0.46), (0.21, 0.27)),
        *_pair(BLOCK, TAIL_LIGHT, behind(length, length - 0.15), (0.28, 0.48), (0.22, 0.28)),
        *_axles(tuple(0.5 - axle / length for axle in axles), 0.53 / length, 0.28),
    ]


def _sign(material: int, rows: list[tuple[float, float]]) -> list[tuple]:
    """A plate on a post. Its outline is given as heights and half widths, from the bottom up."""
    return [
        *_part(POST, METAL, (-0.5, 0.2), (-0.04, 0.04), (0, 0.95)),
        *(
            _part(BLOCK, material, (0.2, 0.5), (-below, below), (low, high), top_y=(-above, above))[0]
            for (low, below), (high, above) in itertools.pairwise(rows)
        ),
    ]


def _two_wheeler(tyre: float, body: list[tuple]) -> list[tuple]:
    return [
        *body,
        *_part(WHEEL, TYRE, (-0.5, -0.14), (-tyre, tyre), (0, 0.39)),
        *_part(WHEEL, TYRE, (0.14, 0.5), (-tyre, tyre), (0, 0.39)),
        *_part(BLOCK, METAL, (0.3, 0.33), (-0.07, 0.07), (0.2, 0.6), (0.21, 0.24)),
        *_part(BLOCK, TRIM, (0.21, 0.24), (-0.45, 0.45), (0.59, 0.61)),
        *_part(BLOCK, TRIM, (-0.25, -0.08), (-0.15, 0.15), (0.5, 0.54)),
    ]


_RIDER = [
    *_pair(BLOCK, TROUSERS, (-0.06, 0.01), (0.12, 0.34), (0.14, 0.56), (-0.19, -0.07), swing=0.07),
    *_part(BLOCK, PAINT, (-0.22, -0.08), (-0.28, 0.28), (0.54, 0.85), (-0.07, 0.05), (-0.34, 0.34)),
    *_pair(BLOCK, PAINT, (0.19, 0.24), (0.32, 0.46), (0.61, 0.83), (-0.04, 0.03)),
    *_part(BALL, SKIN, (-0.04, 0.08), (-0.16, 0.16), (0.85, 0.98)),
    *_part(BALL, PANEL, (-0.06, 0.085), (-0.19, 0.19), (0.915, 1)),
]
_BICYCLE = _two_wheeler(
    0.04,
    [
        *_part(BLOCK, PAINT, (-0.05, -0.02), (-0.04, 0.04), (0.17, 0.52), (-0.17, -0.14)),
        *_part(BLOCK, PAINT, (-0.05, -0.01), (-0.04, 0.04), (0.17, 0.5), (0.21, 0.25)),
        *_part(BLOCK, PAINT, (-0.15, 0.24), (-0.04, 0.04), (0.47, 0.495)),
    ],
)
_MOTORCYCLE = _two_wheeler(
    0.1,
    [
        *_part(BLOCK, PAINT, (-0.2, 0.14), (-0.22, 0.22), (0.16, 0.5), (-0.44, 0.3)),
        *_part(BALL, HEADLIGHT, (0.25, 0.33), (-0.12, 0.12), (0.46, 0.57)),
        *_part(BLOCK, TAIL_LIGHT, (-0.46, -0.42), (-0.1, 0.1), (0.45, 0.5)),
    ],
)

_SHAPES = {
    "car": _car(0.62, (-0.39, 0.25), (-0.24, 0.08)),
    "estate": _car(0.63, (-0.47, 0.27), (-0.41, 0.11)),
    "van": [
        *_part(BLOCK, PAINT, (-0.494, 0.494), (-0.49, 0.49), (0.12, 0.44)),
        *_part(BLOCK, PAINT, (-0.494, 0.494), (-0.49, 0.49), (0.44, 0.55), (-0.494, 0.37)),
        *_part(BLOCK, PAINT, (-0.494, 0.13), (-0.49, 0.49), (0.55, 1), (-0.485, 0.13), (-0.44, 0.44)),
        *_part(BLOCK, GLASS, (0.13, 0.365), (-0.485, 0.485), (0.55, 0.85), (0.13, 0.255), (-0.45, 0.45)),
        *_part(BLOCK, PAINT, (0.13, 0.26), (-0.457, 0.457), (0.85, 1), (0.13, 0.16), (-0.44, 0.44)),
        *_pair(BLOCK, GLASS, (-0.496, -0.48), (0.025, 0.35), (0.6, 0.83)),
        *_part(BLOCK, TRIM, (-0.496, 0.496), (-0.495, 0.495), (0.11, 0.22)),
        *_part(BLOCK, TRIM, (0.45, 0.497), (-0.24, 0.24), (0.26, 0.4)),
        *_pair(BLOCK, HEADLIGHT, (0.47, 0.5), (0.28, 0.46), (0.34, 0.42)),
        *_pair(BLOCK, TAIL_LIGHT, (-0.5, -0.48), (0.38, 0.48), (0.33, 0.52)),
        *_part(BLOCK, BRAKE_LIGHT, (-0.495, -0.48), (-0.1, 0.1), (0.93, 0.955)),
        *_axles((-0.29, 0.32), 0.066, 0.31),
    ],
    "truck": _lorry(_part(BLOCK, CARGO, (-0.495, 0.22), ALL, (0.3, 1))),
    "long_truck": _long_lorry(10.5, articulated=False),
    "articulated_truck": _long_lorry(15.0, articulated=True),
    "construction_vehicle": _lorry(_part(BLOCK, PAINT, (-0.42, 0.2), (-0.44, 0.44), (0.3, 1), (-0.5, 0.23), ALL)),
    "bus": [
        *_part(BLOCK, COACHWORK, (-0.497, 0.497), (-0.49, 0.49), (0.1, 0.94)),
        *_part(BLOCK, PANEL, (-0.497, 0.497), (-0.49, 0.49), (0.94, 1), (-0.48, 0.48), (-0.42, 0.42)),
        *_lights(0.5, 0.5, (0.22, 0.28)),
        *_axles((-0.27, 0.3), 0.046, 0.31),
    ],
    "trailer": [
        *_part(BLOCK, CARGO, (-0.495, 0.5), ALL, (0.29, 1)),
        *_pair(BLOCK, TRIM, (0.28, 0.3), (0.25, 0.32), (0, 0.29)),
        *_pair(BLOCK, TAIL_LIGHT, (-0.5, -0.48), (0.27, 0.45), (0.23, 0.29)),
        *_axles((-0.36, -0.24), 0.05, 0.28),
    ],
    "bicycle": _BICYCLE + _RIDER,
    "motorcycle": _MOTORCYCLE + _RIDER,
    "parked_bicycle": _BICYCLE,
    "parked_motorcycle": _MOTORCYCLE,
    "pedestrian": [
        *_pair(BLOCK, TROUSERS, (-0.09, 0.1), (0.03, 0.26), (0, 0.5), (-0.15, 0.14), swing=0.39),
        *_part(BLOCK, PAINT, (-0.16, 0.16), (-0.27, 0.27), (0.48, 0.8), (-0.18, 0.18), (-0.32, 0.32)),
        *_part(BALL, PAINT, (-0.18, 0.18), (-0.44, 0.44), (0.75, 0.85)),
        *_pair(BLOCK, PAINT, (-0.06, 0.06), (0.32, 0.45), (0.46, 0.8), (-0.09, 0.09), swing=-0.26),
        *_part(BALL, SKIN, (-0.14, 0.17), (-0.14, 0.14), (0.845, 0.985)),
        *_part(BALL, TRIM, (-0.18, 0.14), (-0.155, 0.155), (0.895, 1)),
    ],
    "traffic_cone": [
        *_part(BLOCK, TRIM, ALL, ALL, (0, 0.05)),
        *_part(BLOCK, STRIPED, (-0.33, 0.33), (-0.33, 0.33), (0.05, 1), (-0.06, 0.06), (-0.06, 0.06)),
    ],
    "barrier": _part(BLOCK, STRIPED, ALL, ALL, (0, 1), (-0.35, 0.35), (-0.35, 0.35)),
    "others": _part(BLOCK, METAL, ALL, ALL, (0, 1)),
    "building": [
        *_part(BLOCK, FACADE, (-0.49, 0.49), (-0.49, 0.49), (0, 0.975)),
        *_part(BLOCK, PANEL, ALL, ALL, (0.975, 1)),
    ],
    "house": [
        *_part(BLOCK, FACADE, (-0.47, 0.47), (-0.47, 0.47), (0, 0.7)),
        *_part(BLOCK, BARK, ALL, ALL, (0.7, 1), (-0.35, 0.35), (-0.01, 0.01)),
    ],
    "tree": [
        *_part(POST, BARK, (-0.03, 0.03), (-0.03, 0.03), (0, 0.6)),
        *_part(LEAVES, FOLIAGE, (-0.33, 0.33), (-0.33, 0.33), (0.5, 1)),
        *_part(LEAVES, FOLIAGE, (-0.5, 0.1), (-0.36, 0.24), (0.38, 0.8)),
        *_part(LEAVES, FOLIAGE, (-0.1, 0.5), (-0.45, 0.15), (0.42, 0.84)),
        *_part(LEAVES, FOLIAGE, (-0.25, 0.35), (-0.1, 0.5), (0.36, 0.78)),
    ],
    "bush": [
        *_part(LEAVES, FOLIAGE, (-0.5, 0.2), ALL, (-0.5, 1)),
        *_part(LEAVES, FOLIAGE, (-0.15, 0.5), (-0.4, 0.45), (-0.4, 0.8)),
    ],
    "lamp": [
        *_part(POST, METAL, (-0.5, -0.43), (-0.25, 0.25), (0, 0.99)),
        *_part(BLOCK, METAL, (-0.47, 0.3), (-0.12, 0.12), (0.985, 0.996)),
        *_part(BLOCK, LAMP, (0.2, 0.5), ALL, (0.98, 1)),
    ],
    "light_post": [
        *_part(POST, METAL, (-0.4, 0.0), (-0.1, 0.1), (0, 0.7)),
        *_part(BLOCK, TRIM, (-0.5, 0.3), ALL, (0.65, 1)),
        *_part(BALL, RED, (0.1, 0.5), (-0.32, 0.32), (0.885, 0.98)),
        *_part(BALL, AMBER, (0.1, 0.5), (-0.32, 0.32), (0.778, 0.873)),
        *_part(BALL, GREEN, (0.1, 0.5), (-0.32, 0.32), (0.67, 0.765)),
    ],
    "stop_post": _sign(STOP_SIGN, [(0.677, 0.207), (0.772, 0.5), (0.905, 0.5), (1, 0.207)]),
    "yield_post": _sign(YIELD_SIGN, [(0.665, 0.005), (1, 0.5)]),
    # Stand-ins for what a photo shows: they hold its whole outline and little else.
    "wall": _part(BLOCK, PANEL, ALL, ALL, (0, 1)),
    "box_hull": _part(BLOCK, PAINT, ALL, ALL, (0, 1)),
    "car_hull": [
        *_part(BLOCK, PAINT, ALL, ALL, (0, 0.64)),
        *_part(BLOCK, PAINT, (-0.5, 0.36), ALL, (0.64, 1), (-0.42, 0.14), (-0.4, 0.4)),
    ],
    "slim_hull": [
        *_part(POST, PAINT, (-0.46, 0.46), (-0.46, 0.46), (0, 0.82)),
        *_part(BALL, PAINT, (-0.3, 0.3), (-0.3, 0.3), (0.7, 1)),
    ],
}
PARTS = np.array([part for parts in _SHAPES.values() for part in parts], dtype=PART)
_ENDS = np.cumsum([len(parts) for parts in _SHAPES.values()])
SHAPES = {name: (int(end) - len(parts), int(end)) for (name, parts), end in zip(_SHAPES.items(), _ENDS, strict=True)}
"""Each shape's range of rows in PARTS."""
