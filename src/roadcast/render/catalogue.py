"""What each kind of thing looks like, as a few solids."""

import itertools

import numpy as np

from roadcast.render.shapes import (
    ALL,
    AMBER,
    AXLES,
    BALL,
    BARK,
    BLOCK,
    BODYWORK,
    BRAKE_LIGHT,
    CABIN,
    CARGO,
    COACHWORK,
    FACADE,
    FOLIAGE,
    GLASS,
    GREEN,
    HEADLIGHT,
    LAMP,
    LEAVES,
    METAL,
    PAINT,
    PANEL,
    PART,
    POST,
    RED,
    SKIN,
    STOP_SIGN,
    STRIPED,
    TAIL_LIGHT,
    TRIM,
    TROUSERS,
    TYRE,
    WHEEL,
    WHEEL_SIZE,
    YIELD_SIGN,
    Span,
    pair,
    piece,
    rounded,
)  # fmt: skip


def _axles(places: tuple[float, ...], radius: float, height: float) -> list[tuple]:
    return [part for x in places for part in pair(WHEEL, TYRE, (x - radius, x + radius), (0.37, 0.5), (0, height))]


def _lights(front: float, back: float, z: Span) -> list[tuple]:
    return [
        *pair(BLOCK, HEADLIGHT, (front - 0.02, front), (0.26, 0.44), z),
        *pair(BLOCK, TAIL_LIGHT, (-back, 0.02 - back), (0.27, 0.45), z),
    ]


def _car(waist: float, cabin: Span, roof: Span) -> list[tuple]:
    tail, nose = ((0, 0, 0.36), (0.496, 1.05, 0.9)), ((0.1, 0, 0.36), (0.397, 0.95, 0.33))
    dome = ((roof[0] + roof[1]) / 2, 0, 0.45), (1.35 * (roof[1] - roof[0]) + 0.08, 1.1, 0.55)
    belly, shoulders = (-0.492, 0.492), (-0.46, 0.46)
    return [
        *rounded(tail, piece(BLOCK, BODYWORK, ALL, (-0.47, 0.47), (0.13, 0.36), top_y=belly)),
        *rounded(tail, piece(BLOCK, BODYWORK, (-0.5, 0.15), belly, (0.36, waist), top_y=shoulders)),
        *rounded(nose, piece(BLOCK, BODYWORK, (0.15, 0.5), belly, (0.36, waist), top_y=shoulders)),
        *rounded(dome, piece(BLOCK, CABIN, cabin, (-0.45, 0.45), (waist - 0.03, 1), roof, (-0.34, 0.34))),
        *rounded(nose, pair(BLOCK, HEADLIGHT, (0.39, 0.5), (0.26, 0.46), (0.43, 0.505)), proud=True),
        *rounded(tail, pair(BLOCK, TAIL_LIGHT, (-0.5, -0.42), (0.25, 0.48), (waist - 0.15, waist - 0.06)), proud=True),
        *piece(BLOCK, BRAKE_LIGHT, (roof[0] - 0.035, roof[0]), (-0.1, 0.1), (0.9, 0.92)),
        *pair(BALL, PAINT, (0.15, 0.18), (0.4, 0.5), (waist, waist + 0.08)),
        *_axles(AXLES, *WHEEL_SIZE),
    ]


def _van() -> list[tuple]:
    shell = (0.13, 0, 0.3), (0.367, 1.1, 0.9)
    cab = [
        *piece(BLOCK, PAINT, (0.13, 0.5), (-0.49, 0.49), (0.22, 0.44)),
        *piece(BLOCK, TRIM, (0.13, 0.5), (-0.495, 0.495), (0.11, 0.22)),
        *piece(BLOCK, PAINT, (0.13, 0.494), (-0.49, 0.49), (0.44, 0.55), (0.13, 0.37)),
        *piece(BLOCK, GLASS, (0.13, 0.365), (-0.485, 0.485), (0.55, 0.85), (0.13, 0.255), (-0.45, 0.45)),
        *piece(BLOCK, PAINT, (0.13, 0.26), (-0.457, 0.457), (0.85, 1), (0.13, 0.16), (-0.44, 0.44)),
    ]
    face = [
        *piece(BLOCK, TRIM, (0.45, 0.5), (-0.24, 0.24), (0.26, 0.4)),
        *pair(BLOCK, HEADLIGHT, (0.45, 0.5), (0.28, 0.46), (0.34, 0.42)),
    ]
    return [
        *rounded(shell, cab),
        *rounded(shell, face, proud=True),
        *piece(BLOCK, PAINT, (-0.494, 0.13), (-0.49, 0.49), (0.22, 0.55)),
        *piece(BLOCK, PAINT, (-0.494, 0.13), (-0.49, 0.49), (0.55, 1), (-0.485, 0.13), (-0.44, 0.44)),
        *piece(BLOCK, TRIM, (-0.496, 0.13), (-0.495, 0.495), (0.11, 0.22)),
        *pair(BLOCK, GLASS, (-0.496, -0.48), (0.025, 0.35), (0.6, 0.83)),
        *pair(BLOCK, TAIL_LIGHT, (-0.5, -0.48), (0.38, 0.48), (0.33, 0.52)),
        *piece(BLOCK, BRAKE_LIGHT, (-0.495, -0.48), (-0.1, 0.1), (0.93, 0.955)),
        *_axles((-0.29, 0.32), 0.066, 0.31),
    ]


def _lorry(load: list[tuple]) -> list[tuple]:
    shell = (0.3, 0, 0.35), (0.197, 1.1, 0.9)
    cab = [
        *piece(BLOCK, PAINT, (0.24, 0.5), (-0.47, 0.47), (0.2, 0.52)),
        *piece(BLOCK, GLASS, (0.3, 0.49), (-0.465, 0.465), (0.52, 0.73), (0.3, 0.455)),
        *piece(BLOCK, PAINT, (0.24, 0.32), (-0.47, 0.47), (0.52, 0.73)),
        *piece(BLOCK, PAINT, (0.24, 0.46), (-0.47, 0.47), (0.73, 0.8), (0.24, 0.42)),
    ]
    face = [
        *piece(BLOCK, TRIM, (0.45, 0.5), (-0.22, 0.22), (0.3, 0.44)),
        *pair(BLOCK, HEADLIGHT, (0.47, 0.5), (0.26, 0.44), (0.25, 0.31)),
    ]
    return [
        *load,
        *rounded(shell, cab),
        *rounded(shell, face, proud=True),
        *piece(BLOCK, TRIM, (-0.49, 0.485), (-0.4, 0.4), (0.13, 0.25)),
        *pair(BLOCK, TAIL_LIGHT, (-0.5, -0.48), (0.27, 0.45), (0.23, 0.3)),
        *pair(BLOCK, TRIM, (0.45, 0.46), (0.465, 0.5), (0.54, 0.66)),
        *_axles((-0.29, 0.35), 0.068, 0.3),
    ]


def _long_lorry(length: float, articulated: bool) -> list[tuple]:
    """A box lorry, or a tractor and its semi-trailer, whose cab and wheels are true to size at this length."""

    def behind(far: float, near: float) -> Span:
        """Metres behind the front."""
        return 0.5 - far / length, 0.5 - near / length

    axles = (1.4, 5.0, length - 5.0, length - 3.7, length - 2.4) if articulated else (1.4, length - 3.7, length - 2.4)
    shell = (0.5 - 1.5 / length, 0, 0.35), (1.48 / length, 1.15, 1.1)
    cab = [
        *piece(BLOCK, PAINT, behind(2.25, 0), (-0.48, 0.48), (0.2, 0.55)),
        *piece(BLOCK, GLASS, behind(1.3, 0.06), (-0.475, 0.475), (0.55, 0.75), behind(1.3, 0.22)),
        *piece(BLOCK, PAINT, behind(2.25, 1.25), (-0.48, 0.48), (0.55, 0.75)),
        *piece(BLOCK, PAINT, behind(2.25, 0.16), (-0.48, 0.48), (0.75, 0.96), behind(2.25, 1.1), (-0.44, 0.44)),
    ]
    face = [
        *piece(BLOCK, TRIM, behind(0.3, 0), (-0.28, 0.28), (0.3, 0.48)),
        *pair(BLOCK, HEADLIGHT, behind(0.2, 0), (0.3, 0.46), (0.21, 0.27)),
    ]
    return [
        *piece(BLOCK, CARGO, behind(length - 0.04, 2.9 if articulated else 2.45), ALL, (0.3, 1)),
        *piece(BLOCK, TRIM, behind(length - 0.1, 0.1), (-0.36, 0.36), (0.13, 0.3)),
        *rounded(shell, cab),
        *rounded(shell, face, proud=True),
        *piece(
            BLOCK,
            METAL,
            behind(axles[-2 - articulated] - 0.8, 5.8 if articulated else 2.6),
            (-0.48, 0.48),
            (0.13, 0.24),
        ),
        *piece(BLOCK, METAL, behind(length - 0.02, length - 0.15), (-0.48, 0.48), (0.12, 0.16)),
        *pair(BLOCK, TAIL_LIGHT, behind(length, length - 0.15), (0.28, 0.48), (0.22, 0.28)),
        *_axles(tuple(0.5 - axle / length for axle in axles), 0.53 / length, 0.28),
    ]


def _sign(material: int, rows: list[tuple[float, float]]) -> list[tuple]:
    """A plate on a post. Its outline is given as heights and half widths, from the bottom up."""
    return [
        *piece(POST, METAL, (-0.5, 0.2), (-0.04, 0.04), (0, 0.95)),
        *(
            piece(BLOCK, material, (0.2, 0.5), (-below, below), (low, high), top_y=(-above, above))[0]
            for (low, below), (high, above) in itertools.pairwise(rows)
        ),
    ]


def _two_wheeler(tyre: float, body: list[tuple]) -> list[tuple]:
    return [
        *body,
        *piece(WHEEL, TYRE, (-0.5, -0.14), (-tyre, tyre), (0, 0.39)),
        *piece(WHEEL, TYRE, (0.14, 0.5), (-tyre, tyre), (0, 0.39)),
        *piece(BLOCK, METAL, (0.3, 0.33), (-0.07, 0.07), (0.2, 0.6), (0.21, 0.24)),
        *piece(BLOCK, TRIM, (0.21, 0.24), (-0.45, 0.45), (0.59, 0.61)),
        *piece(BLOCK, TRIM, (-0.25, -0.08), (-0.15, 0.15), (0.5, 0.54)),
    ]


_RIDER = [
    *pair(BLOCK, TROUSERS, (-0.06, 0.01), (0.12, 0.34), (0.14, 0.56), (-0.19, -0.07), swing=0.07),
    *piece(BLOCK, PAINT, (-0.22, -0.08), (-0.28, 0.28), (0.54, 0.85), (-0.07, 0.05), (-0.34, 0.34)),
    *pair(BLOCK, PAINT, (0.19, 0.24), (0.32, 0.46), (0.61, 0.83), (-0.04, 0.03)),
    *piece(BALL, SKIN, (-0.04, 0.08), (-0.16, 0.16), (0.85, 0.98)),
    *piece(BALL, PANEL, (-0.06, 0.085), (-0.19, 0.19), (0.915, 1)),
]
_BICYCLE = _two_wheeler(
    0.04,
    [
        *piece(BLOCK, PAINT, (-0.05, -0.02), (-0.04, 0.04), (0.17, 0.52), (-0.17, -0.14)),
        *piece(BLOCK, PAINT, (-0.05, -0.01), (-0.04, 0.04), (0.17, 0.5), (0.21, 0.25)),
        *piece(BLOCK, PAINT, (-0.15, 0.24), (-0.04, 0.04), (0.47, 0.495)),
    ],
)
_MOTORCYCLE = _two_wheeler(
    0.1,
    [
        *piece(BLOCK, PAINT, (-0.2, 0.14), (-0.22, 0.22), (0.16, 0.5), (-0.44, 0.3)),
        *piece(BALL, HEADLIGHT, (0.25, 0.33), (-0.12, 0.12), (0.46, 0.57)),
        *piece(BLOCK, TAIL_LIGHT, (-0.46, -0.42), (-0.1, 0.1), (0.45, 0.5)),
    ],
)

_SHAPES = {
    "car": _car(0.64, (-0.42, 0.29), (-0.21, 0.05)),
    "estate": _car(0.63, (-0.45, 0.29), (-0.37, 0.08)),
    "van": _van(),
    "truck": _lorry(piece(BLOCK, CARGO, (-0.495, 0.22), ALL, (0.3, 1))),
    "long_truck": _long_lorry(10.5, articulated=False),
    "articulated_truck": _long_lorry(15.0, articulated=True),
    "construction_vehicle": _lorry(piece(BLOCK, PAINT, (-0.42, 0.2), (-0.44, 0.44), (0.3, 1), (-0.5, 0.23), ALL)),
    "bus": [
        *piece(BLOCK, COACHWORK, (-0.497, 0.497), (-0.49, 0.49), (0.1, 0.94)),
        *piece(BLOCK, PANEL, (-0.497, 0.497), (-0.49, 0.49), (0.94, 1), (-0.48, 0.48), (-0.42, 0.42)),
        *_lights(0.5, 0.5, (0.22, 0.28)),
        *_axles((-0.27, 0.3), 0.046, 0.31),
    ],
    "trailer": [
        *piece(BLOCK, CARGO, (-0.495, 0.5), ALL, (0.29, 1)),
        *pair(BLOCK, TRIM, (0.28, 0.3), (0.25, 0.32), (0, 0.29)),
        *pair(BLOCK, TAIL_LIGHT, (-0.5, -0.48), (0.27, 0.45), (0.23, 0.29)),
        *_axles((-0.36, -0.24), 0.05, 0.28),
    ],
    "bicycle": _BICYCLE + _RIDER,
    "motorcycle": _MOTORCYCLE + _RIDER,
    "parked_bicycle": _BICYCLE,
    "parked_motorcycle": _MOTORCYCLE,
    "pedestrian": [
        *pair(BLOCK, TROUSERS, (-0.09, 0.1), (0.03, 0.26), (0, 0.5), (-0.15, 0.14), swing=0.39),
        *piece(BLOCK, PAINT, (-0.16, 0.16), (-0.27, 0.27), (0.48, 0.8), (-0.18, 0.18), (-0.32, 0.32)),
        *piece(BALL, PAINT, (-0.18, 0.18), (-0.44, 0.44), (0.75, 0.85)),
        *pair(BLOCK, PAINT, (-0.06, 0.06), (0.32, 0.45), (0.46, 0.8), (-0.09, 0.09), swing=-0.26),
        *piece(BALL, SKIN, (-0.14, 0.17), (-0.14, 0.14), (0.845, 0.985)),
        *piece(BALL, TRIM, (-0.18, 0.14), (-0.155, 0.155), (0.895, 1)),
    ],
    "traffic_cone": [
        *piece(BLOCK, TRIM, ALL, ALL, (0, 0.05)),
        *piece(BLOCK, STRIPED, (-0.33, 0.33), (-0.33, 0.33), (0.05, 1), (-0.06, 0.06), (-0.06, 0.06)),
    ],
    "barrier": piece(BLOCK, STRIPED, ALL, ALL, (0, 1), (-0.35, 0.35), (-0.35, 0.35)),
    "others": piece(BLOCK, METAL, ALL, ALL, (0, 1)),
    "building": [
        *piece(BLOCK, FACADE, (-0.49, 0.49), (-0.49, 0.49), (0, 0.975)),
        *piece(BLOCK, PANEL, ALL, ALL, (0.975, 1)),
    ],
    "house": [
        *piece(BLOCK, FACADE, (-0.47, 0.47), (-0.47, 0.47), (0, 0.7)),
        *piece(BLOCK, BARK, ALL, ALL, (0.7, 1), (-0.35, 0.35), (-0.01, 0.01)),
    ],
    "tree": [
        *piece(POST, BARK, (-0.03, 0.03), (-0.03, 0.03), (0, 0.6)),
        *piece(LEAVES, FOLIAGE, (-0.33, 0.33), (-0.33, 0.33), (0.5, 1)),
        *piece(LEAVES, FOLIAGE, (-0.5, 0.1), (-0.36, 0.24), (0.38, 0.8)),
        *piece(LEAVES, FOLIAGE, (-0.1, 0.5), (-0.45, 0.15), (0.42, 0.84)),
        *piece(LEAVES, FOLIAGE, (-0.25, 0.35), (-0.1, 0.5), (0.36, 0.78)),
    ],
    "bush": [
        *piece(LEAVES, FOLIAGE, (-0.5, 0.2), ALL, (-0.5, 1)),
        *piece(LEAVES, FOLIAGE, (-0.15, 0.5), (-0.4, 0.45), (-0.4, 0.8)),
    ],
    "lamp": [
        *piece(POST, METAL, (-0.5, -0.43), (-0.25, 0.25), (0, 0.99)),
        *piece(BLOCK, METAL, (-0.47, 0.3), (-0.12, 0.12), (0.985, 0.996)),
        *piece(BLOCK, LAMP, (0.2, 0.5), ALL, (0.98, 1)),
    ],
    "light_post": [
        *piece(POST, METAL, (-0.4, 0.0), (-0.1, 0.1), (0, 0.7)),
        *piece(BLOCK, TRIM, (-0.5, 0.3), ALL, (0.65, 1)),
        *piece(BALL, RED, (0.1, 0.5), (-0.32, 0.32), (0.885, 0.98)),
        *piece(BALL, AMBER, (0.1, 0.5), (-0.32, 0.32), (0.778, 0.873)),
        *piece(BALL, GREEN, (0.1, 0.5), (-0.32, 0.32), (0.67, 0.765)),
    ],
    "stop_post": _sign(STOP_SIGN, [(0.677, 0.207), (0.772, 0.5), (0.905, 0.5), (1, 0.207)]),
    "yield_post": _sign(YIELD_SIGN, [(0.665, 0.005), (1, 0.5)]),
    # Stand-ins for what a photo shows: they hold its whole outline and little else.
    "wall": piece(BLOCK, PANEL, ALL, ALL, (0, 1)),
    "box_hull": piece(BLOCK, PAINT, ALL, ALL, (0, 1)),
    "car_hull": [
        *piece(BLOCK, PAINT, ALL, ALL, (0, 0.64)),
        *piece(BLOCK, PAINT, (-0.5, 0.36), ALL, (0.64, 1), (-0.42, 0.14), (-0.4, 0.4)),
    ],
    "slim_hull": [
        *piece(POST, PAINT, (-0.46, 0.46), (-0.46, 0.46), (0, 0.82)),
        *piece(BALL, PAINT, (-0.3, 0.3), (-0.3, 0.3), (0.7, 1)),
    ],
}
PARTS = np.array([part for parts in _SHAPES.values() for part in parts], dtype=PART)
_ENDS = np.cumsum([len(parts) for parts in _SHAPES.values()])
SHAPES = {name: (int(end) - len(parts), int(end)) for (name, parts), end in zip(_SHAPES.items(), _ENDS, strict=True)}
"""Each shape's range of rows in PARTS."""
