"""Drawing flat, textured parallelograms."""

import math

import numpy as np
from jaxtyping import Float, Shaped, UInt8

from roadcast.geometry import pose
from roadcast.geometry.camera import Camera
from roadcast.jit import helper, lean_kernel
from roadcast.render.photos.plates import Plate, sample
from roadcast.render.photos.reproject import mirror
from roadcast.training.dioramas.cuttings import TILE

CARD = np.dtype(
    [
        ("frame", np.float64, (3, 3)),  # rows: the upper edge, the left edge downwards, and the upper left corner
        ("tile", np.int64),
        ("window", np.float64, 4),  # left, top, width and height in the tile, which repeats
        ("gain", np.float64, 3),
        ("lift", np.float64, 3),  # added to the colour
        ("opacity", np.float64),
        ("solid", np.bool_),  # whatever its tile's sky and its opacity
        ("ragged", np.float64),  # above 0 it is a crown; the higher, the squarer
        ("flat", np.bool_),  # painted over what came before, without a test of depth
    ],
    align=True,
)
Cards = Shaped[np.ndarray, "cards"]
_COLUMNS, _ROWS = TILE


def draw(cards: Cards, atlas: Plate, camera: Camera, world_from_camera: pose.Pose) -> UInt8[np.ndarray, "h w 3"]:
    """In their order, which should be from far to near. The atlas holds the tiles one below the other."""
    frames = cards["frame"].copy()
    frames[:, 2] -= world_from_camera[:3, 3]
    frames = frames @ world_from_camera[:3, :3]
    kept = np.abs(np.linalg.det(frames)) > 1e-9
    card_from_pixel = np.linalg.inv(camera.matrix @ frames[kept].transpose(0, 2, 1))
    canvas = np.zeros((camera.height, camera.width, 4), np.float32)
    _draw(canvas, cards[kept], card_from_pixel, atlas)
    return (canvas[..., :3] + 0.5).clip(0, 255).astype(np.uint8)


@helper
def _covered(card_from_pixel: Float[np.ndarray, "3 3"], y: int, columns: int) -> tuple[int, int]:
    """The pixels of a row that lie inside all four edges of a card."""
    first, last = 0.0, columns - 1.0
    for axis in range(2):
        for side, depth in ((1, 0), (-1, 1)):
            slope = side * card_from_pixel[axis, 0] + depth * card_from_pixel[2, 0]
            inside = side * (card_from_pixel[axis, 1] * y + card_from_pixel[axis, 2])
            inside += depth * (card_from_pixel[2, 1] * y + card_from_pixel[2, 2])
            crossing = -inside / (slope or 1e-30)
            first, last = (max(first, crossing), last) if slope >= 0 else (first, min(last, crossing))
    return (math.ceil(first), int(last) + 1) if first <= last else (0, 0)


@lean_kernel
def _draw(
    canvas: Float[np.ndarray, "height width 4"],
    cards: Cards,
    card_from_pixel: Float[np.ndarray, "cards 3 3"],
    atlas: Plate,
) -> None:
    """The canvas holds colour and inverse depth."""
    tiles = atlas.levels[0, 2] // _ROWS
    for index in range(len(cards)):
        card, matrix = cards[index], card_from_pixel[index]
        left, top, width, height = card["window"][0], card["window"][1], card["window"][2], card["window"][3]
        for y in range(canvas.shape[0]):
            for x in range(*_covered(matrix, y, canvas.shape[1])):
                near = matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2]
                if near <= (0 if card["flat"] else canvas[y, x, 3]):
                    continue
                a = (matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2]) / near
                b = (matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2]) / near
                along = width * math.hypot(matrix[0, 0] - a * matrix[2, 0], matrix[0, 1] - a * matrix[2, 1])
                down = height * math.hypot(matrix[1, 0] - b * matrix[2, 0], matrix[1, 1] - b * matrix[2, 1])
                down *= _ROWS / _COLUMNS
                pixel = max(min(along, down), 0.3 * max(along, down)) / near
                v = top + b * height
                v = 0.02 + 0.96 * (v if v < 1 else mirror(v, 0.5, 1.0))  # only the lower half repeats
                red, green, blue, alpha = sample(
                    atlas, mirror(left + a * width, 0.0, 1.0), (card["tile"] + v) / tiles, pixel
                )
                alpha = 1.0 if card["solid"] else card["opacity"] * alpha / 255
                if card["ragged"] > 0:
                    rim = abs(2 * a - 1) ** card["ragged"] + abs(1.8 * b - 1) ** card["ragged"]
                    alpha *= min(max(12 * (0.95 - rim - green / 500), 0.0), 1.0)
                for channel, value in enumerate((red, green, blue)):
                    colour = card["gain"][channel] * value + card["lift"][channel]
                    canvas[y, x, channel] += alpha * (colour - canvas[y, x, channel])
                if alpha > 0.5 and not card["flat"]:
                    canvas[y, x, 3] = near
