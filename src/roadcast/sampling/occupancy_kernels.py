"""Compiled loops for the two parts of GenieDrive's forecaster that torch is slow at on a CPU."""

import math

import numpy as np
from jaxtyping import Float32, UInt8

from roadcast.jit import kernel
from roadcast.scene.classes import FREE


@kernel
def convolve_occupied(
    labels: UInt8[np.ndarray, "z x y"],
    empty: Float32[np.ndarray, "z/2 x/2 y/2 width"],
    changes: Float32[np.ndarray, "classes 5 5 5 width"],
    out: Float32[np.ndarray, "z/2 x/2 y/2 width"],
) -> None:
    """A 5x5x5 convolution of stride 2 and a ReLU: its response to an empty grid, plus what each voxel changes."""
    layers, rows, columns, width = out.shape
    for z in range(layers):
        for x in range(rows):
            row, start = out[z, x], empty[z, x]
            for y in range(columns):
                for channel in range(width):
                    row[y, channel] = start[y, channel]
            for dz in range(max(0, 2 - 2 * z), min(5, 2 * (layers - z) + 2)):
                for dx in range(max(0, 2 - 2 * x), min(5, 2 * (rows - x) + 2)):
                    line = labels[2 * z + dz - 2, 2 * x + dx - 2]
                    for place in range(len(line)):
                        label = line[place]
                        if label == FREE:
                            continue
                        for y in range(max(0, (place - 1) // 2), min(columns, place // 2 + 2)):
                            cell, dy = np.uint32(y), np.uint32(place + 2 - 2 * y)
                            for channel in range(width):
                                row[cell, channel] += changes[label, dz, dx, dy, channel]
            for y in range(columns):
                for channel in range(width):
                    row[y, channel] = max(row[y, channel], np.float32(0))


@kernel
def mix_samples(
    values: Float32[np.ndarray, "rows columns heads channels"],
    offsets: Float32[np.ndarray, "rows columns heads points 2"],
    scores: Float32[np.ndarray, "rows columns heads points"],
    out: Float32[np.ndarray, "rows columns heads channels"],
) -> None:
    """Adds what `layers.sample_points` gives to `out`."""
    rows, columns, heads, channels = values.shape
    flat, one = values.reshape(-1, channels), np.float32(1)
    shares = np.empty(scores.shape[-1], np.float32)
    for row in range(rows):
        for column in range(columns):
            for head in range(heads):
                highest, total = scores[row, column, head, 0], np.float32(0)
                for point in range(len(shares)):
                    highest = max(highest, scores[row, column, head, point])
                for point in range(len(shares)):
                    shares[point] = math.exp(scores[row, column, head, point] - highest)
                    total += shares[point]
                for point in range(len(shares)):
                    dx, dy = offsets[row, column, head, point, 0], offsets[row, column, head, point, 1]
                    right, below = dx - np.floor(dx), dy - np.floor(dy)
                    x, y = column + np.int64(np.floor(dx)), row + np.int64(np.floor(dy))
                    if not (-1 <= x < columns and -1 <= y < rows):
                        continue
                    share = shares[point] / total
                    left, right = (one - right) * np.float32(x >= 0), right * np.float32(x + 1 < columns)
                    above = share * (one - below) * np.float32(y >= 0)
                    below *= share * np.float32(y + 1 < rows)
                    x0, x1 = max(x, 0) * heads + head, min(x + 1, columns - 1) * heads + head
                    y0, y1 = max(y, 0) * columns * heads, min(y + 1, rows - 1) * columns * heads
                    a, b, c, d = np.uint32(y0 + x0), np.uint32(y0 + x1), np.uint32(y1 + x0), np.uint32(y1 + x1)
                    for channel in range(channels):
                        upper = left * flat[a, channel] + right * flat[b, channel]
                        lower = left * flat[c, channel] + right * flat[d, channel]
                        out[row, column, head, channel] += above * upper + below * lower
