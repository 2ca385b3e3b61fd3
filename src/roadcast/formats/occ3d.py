"""Occ3D's `labels.npz`."""

import zipfile
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from roadcast.errors import InputError
from roadcast.formats.files import require_file
from roadcast.formats.images import ARRAY_ERRORS
from roadcast.geometry import grid
from roadcast.scene.classes import FREE


def read_occupancy(path: Path) -> UInt8[np.ndarray, "200 200 16"]:
    require_file(path, 64)
    try:
        with zipfile.ZipFile(path) as archive, archive.open("semantics.npy") as member:
            labels = np.lib.format.read_array(member)
    except (*ARRAY_ERRORS, KeyError, MemoryError) as error:
        raise InputError(f"{path}: not an Occ3D file with an array named 'semantics': {error}") from error
    if labels.shape != grid.SHAPE:
        raise InputError(f"{path}: the grid's shape is {labels.shape}, but Occ3D's is {grid.SHAPE}")
    if labels.dtype.kind not in "iu" or labels.min() < 0 or labels.max() > FREE:
        raise InputError(f"{path}: labels must be whole numbers from 0 to {FREE}")
    return np.ascontiguousarray(labels, dtype=np.uint8)
