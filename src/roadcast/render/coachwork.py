"""What is drawn on a car's curved shell. Each function says which plain material a point of the unit box has."""

from typing import Any

from roadcast.jit import helper
from roadcast.render.shapes import AXLES, GLASS, PAINT, PANEL, TRIM, WHEEL_SIZE
from roadcast.render.solids import from_centre
from roadcast.render.vectors import Vector, dot, modulo

_DOORS = (-0.2, -0.04, 0.21)  # their seams, from the rear
_ARCH = 1.2  # of a wheel's radius


@helper
def on_body(local: Vector, variety: float, footprint: float) -> tuple[int, float]:
    """Also how much of the paint's brightness is left, beside seams and lettering."""
    x, aside, z = local[0], abs(local[1]), local[2]
    sharp = min(1.0, 0.012 / footprint)
    if z < 0.17:
        return TRIM, 1.0
    if aside > 0.45:
        nearest = min(abs(x - AXLES[0]), abs(x - AXLES[1]))
        if (nearest / WHEEL_SIZE[0]) ** 2 + max(2 * z / WHEEL_SIZE[1] - 1, 0.0) ** 2 < _ARCH**2:
            return TRIM, 1.0
        for seam in _DOORS:
            handle = seam < 0 and 0.015 < x - seam < 0.055 and 0.52 < z < 0.545
            if handle or abs(x - seam) < 0.0015 / sharp:
                return PAINT, 0.45 if handle else 1 - 0.7 * sharp
    elif abs(x) > 0.43:
        plate = 0.29 if x > 0 else 0.3 + 0.14 * (modulo(variety * 11, 1) > 0.4)
        if aside < 0.12 and 0 < z - plate < 0.08:
            return PANEL, 1 - 0.8 * sharp * (aside < 0.1 and 0.02 < z - plate < 0.06 and modulo(aside * 35, 1) < 0.6)
        grille = x > 0 and aside < 0.2 + 0.5 * (z - 0.4) and 0.4 < z < 0.49
        if grille or (aside < 0.42 - 0.6 * (z - 0.17) and z < (0.28 if x > 0 else 0.25)):
            return TRIM, 1.0
        return PAINT, 1 - 0.5 * sharp * (abs(z - 0.39) < 0.004 / sharp)
    return PAINT, 1.0


@helper
def on_cabin(part: Any, local: Vector, size: Vector) -> int:
    """Glass, under a roof and between pillars."""
    low, high, top = part["low"], part["high"], part["top"]
    rise = (local[2] - low[2]) / (high[2] - low[2])
    behind = (local[0] - low[0] - rise * (top[0] - low[0])) * size[0]
    ahead = (high[0] + rise * (top[1] - high[0]) - local[0]) * size[0]
    aside = (high[1] + rise * (top[3] - high[1]) - abs(local[1])) * size[1]
    offset = from_centre(part, local)
    if dot(offset, offset) > 0.88 or rise < 0.11 or (aside < 0.07 and (behind < 0.28 or ahead < 0.09)):
        return PAINT
    return TRIM if aside < 0.01 and abs(local[0] - _DOORS[1]) < 0.012 else GLASS
