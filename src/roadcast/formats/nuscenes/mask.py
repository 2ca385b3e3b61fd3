"""A location's mask: a PNG at 10 pixels a metre with its origin at the bottom left, written a band at a time."""

import struct
import zlib
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import shapely

PIXELS_PER_METRE = 10
_BAND = 2**23  # pixels held at once
_FRACTION_BITS = 4


def write_mask(path: Path, size: tuple[int, int], polygons: list[shapely.Geometry]) -> None:
    """White polygons on a black canvas of `size` metres."""
    width, height = (side * PIXELS_PER_METRE for side in size)
    rows, tree, packer = max(1, _BAND // width), shapely.STRtree(polygons), zlib.compressobj(strategy=zlib.Z_RLE)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        _chunk(file, b"IHDR", struct.pack(">IIB4x", width, height, 8))
        for top in range(0, height, rows):
            band = np.zeros((min(rows, height - top), 1 + width), np.uint8)  # each row starts with its filter, 0
            window = np.array([0, height - top - len(band), width, height - top + 1]) / PIXELS_PER_METRE
            for polygon in tree.geometries[tree.query(shapely.box(*window))]:
                rings = [
                    shapely.get_coordinates(ring) * [PIXELS_PER_METRE, -PIXELS_PER_METRE] + [0, height - top]
                    for ring in shapely.get_rings(polygon)
                ]
                outlines = [np.round(ring * 2**_FRACTION_BITS).astype(np.int32) for ring in rings]
                cv2.fillPoly(band[:, 1:], outlines, 255, shift=_FRACTION_BITS)
            _chunk(file, b"IDAT", packer.compress(band.data))
        _chunk(file, b"IDAT", packer.flush())
        _chunk(file, b"IEND", b"")


def _chunk(file: BinaryIO, kind: bytes, content: bytes) -> None:
    file.write(struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content)))
