"""Three-vectors and noise for kernels."""

import math

import numpy as np
from jaxtyping import Float

from roadcast.jit import helper, inlined

Vector = tuple[float, float, float]
Rays = Float[np.ndarray, "height width 2"]
FAR = 1e9
"""The distance of a ray that hits nothing."""


@helper
def vector(row: Float[np.ndarray, "3"]) -> Vector:
    return np.float64(row[0]), np.float64(row[1]), np.float64(row[2])


@helper
def pixel_ray(rays: Rays, y: int, x: int) -> Vector:
    return np.float64(rays[y, x, 0]), np.float64(rays[y, x, 1]), 1.0


@helper
def along(origin: Vector, direction: Vector, distance: float) -> Vector:
    return (
        origin[0] + direction[0] * distance,
        origin[1] + direction[1] * distance,
        origin[2] + direction[2] * distance,
    )


@helper
def scale(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@helper
def times(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@helper
def mix(a: Vector, b: Vector, amount: float) -> Vector:
    return along(scale(a, 1 - amount), b, amount)


@helper
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def unit(a: Vector) -> Vector:
    return scale(a, 1 / math.sqrt(dot(a, a) + 1e-30))


@helper
def reciprocal(a: float) -> float:
    return 1 / (a if abs(a) > 1e-12 else 1e-12)


@helper
def rotate(matrix: Float[np.ndarray, "rows columns"], a: Vector) -> Vector:
    return (
        matrix[0, 0] * a[0] + matrix[0, 1] * a[1] + matrix[0, 2] * a[2],
        matrix[1, 0] * a[0] + matrix[1, 1] * a[1] + matrix[1, 2] * a[2],
        matrix[2, 0] * a[0] + matrix[2, 1] * a[1] + matrix[2, 2] * a[2],
    )


@helper
def rotate_back(matrix: Float[np.ndarray, "rows columns"], a: Vector) -> Vector:
    """Multiply by the transpose."""
    return (
        matrix[0, 0] * a[0] + matrix[1, 0] * a[1] + matrix[2, 0] * a[2],
        matrix[0, 1] * a[0] + matrix[1, 1] * a[1] + matrix[2, 1] * a[2],
        matrix[0, 2] * a[0] + matrix[1, 2] * a[1] + matrix[2, 2] * a[2],
    )


@helper
def position(matrix: Float[np.ndarray, "rows 4"]) -> Vector:
    return matrix[0, 3], matrix[1, 3], matrix[2, 3]


@helper
def transform(matrix: Float[np.ndarray, "rows 4"], point: Vector) -> Vector:
    return along(rotate(matrix, point), position(matrix), 1.0)


@helper
def clamp(value: float) -> float:
    return min(max(value, 0.0), 1.0)


@helper
def modulo(value: float, period: float) -> float:
    """Many times faster than the operator, which calls the C library."""
    return value - period * np.floor(value / period)


@helper
def ramp(low: float, high: float, value: float) -> float:
    """A smooth step from 0 at `low` to 1 at `high`."""
    x = clamp((value - low) / (high - low))
    return x * x * (3 - 2 * x)


@helper
def bilinear(grid: Float[np.ndarray, "rows columns"], u: float, v: float) -> float:
    """The value between cells, for 0 <= u < rows - 1 and 0 <= v < columns - 1."""
    i, j = np.uint64(u), np.uint64(v)
    one = np.uint64(1)
    near = grid[i, j] + (grid[i, j + one] - grid[i, j]) * (v - j)
    return near + (grid[i + one, j] + (grid[i + one, j + one] - grid[i + one, j]) * (v - j) - near) * (u - i)


@helper
def scramble(x: int, y: int) -> float:
    """A repeatable random number in [0, 1) for a pair of integers."""
    bits = (x * 374761393 + y * 668265263) & 0xFFFFFFFF
    bits = ((bits ^ (bits >> 13)) * 1274126177) & 0xFFFFFFFF
    return ((bits ^ (bits >> 16)) & 0xFFFF) / 65536.0


_LATTICE = np.random.default_rng(0).uniform(-0.5, 0.5, 128 * 128).astype(np.float32)


@inlined
def noise(x: float, y: float) -> float:
    """Smooth value noise in [-0.5, 0.5] with features one unit wide."""
    u, v = x - np.floor(x), y - np.floor(y)
    i, j = math.floor(x), math.floor(y)
    u, v = u * u * (3 - 2 * u), v * v * (3 - 2 * v)
    left, right, low, high = i & 127, (i + 1) & 127, (j & 127) << 7, ((j + 1) & 127) << 7
    near = _LATTICE[low + left] * (1 - u) + _LATTICE[low + right] * u
    return near * (1 - v) + (_LATTICE[high + left] * (1 - u) + _LATTICE[high + right] * u) * v


@inlined
def solid_noise(point: Vector, frequency: float) -> float:
    x, y, z = scale(point, frequency)
    return 0.7 * (noise(x + 0.37 * y, z + 0.31 * y) + noise(y - 0.41 * z + 17, z + 0.43 * x + 31))


@inlined
def grain(x: float, y: float, size: float, footprint: float) -> float:
    """Noise with features `size` wide, faded out before pixels `footprint` wide would alias it."""
    strength = clamp(1.5 - 1.5 * footprint / size)
    return strength * noise((0.8 * x + 0.6 * y) / size, (0.8 * y - 0.6 * x) / size) if strength > 0 else 0.0
