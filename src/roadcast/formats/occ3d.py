"""Occ3D's `labels.npz`, and grids in other classes or layouts."""

from pathlib import Path

import numpy as np

from roadcast.errors import InputError
from roadcast.formats.arrays import read_arrays
from roadcast.formats.class_mapping import Classes, ClassMapping
from roadcast.formats.files import PathLike, staged_file
from roadcast.geometry import grid
from roadcast.occupancy.resampling import Layout, resample
from roadcast.occupancy.sequence import Labels
from roadcast.scene.classes import FREE

_FREE_ELSEWHERE = {
    16: "which is free space in OpenOcc but vegetation in Occ3D; for OpenOcc, pass --classes openocc",
    0: "which is 'others' in Occ3D; if it is your free space, give a class mapping with --classes",
}


def read_occupancy(path: PathLike, classes: Classes = "occ3d", layout: Layout | None = None) -> Labels:
    """Read a .npy file, or the `semantics` of a .npz, as an Occ3D grid.

    `classes` is "occ3d", "openocc", or a file or dictionary from the grid's ids to Occ3D's class names.
    A grid whose `layout` is given is resampled.
    """
    return as_occupancy(read_arrays(Path(path), ["semantics"])["semantics"], path, classes, layout)


def as_occupancy(ids: np.ndarray, source: object, classes: Classes = "occ3d", layout: Layout | None = None) -> Labels:
    """An array from `source`, checked, in Occ3D's classes and layout."""
    if ids.shape != grid.SHAPE and (layout is None or ids.ndim != 3 or not ids.size):
        advice = "; roadcast import occupancy resamples it, given --voxel and --corner" * (layout is None)
        raise InputError(f"{source}: the grid's shape is {ids.shape}, but Occ3D's is {grid.SHAPE}{advice}")
    labels = _checked(ids, source) if classes == "occ3d" else ClassMapping(classes)(ids, source)
    return resample(labels, layout) if layout else np.ascontiguousarray(labels)


def _checked(ids: np.ndarray, source: object) -> np.ndarray:
    if ids.dtype.kind not in "iu" or ids.min() < 0 or ids.max() > FREE:
        found = f"run from {ids.min()} to {ids.max()}" if ids.dtype.kind in "iu" else f"are {ids.dtype}"
        raise InputError(
            f"{source}: labels must be whole numbers from 0 to {FREE}, but {found}; for other classes, pass --classes"
        )
    if ids.max() < FREE:
        for number, advice in _FREE_ELSEWHERE.items():
            if (ids == number).mean() > 0.5:
                raise InputError(f"{source}: no voxel is free ({FREE}) and most are {number}, {advice}")
    return ids.astype(np.uint8, copy=False)


def write_occupancy(
    path: PathLike, labels: Labels, mask_lidar: np.ndarray | None = None, mask_camera: np.ndarray | None = None
) -> None:
    """Write an Occ3D file, replacing any that is there. A mask that is not given marks every voxel as observed."""
    if labels.shape != grid.SHAPE or labels.dtype.kind not in "iu" or labels.min() < 0 or labels.max() > FREE:
        raise InputError(f"{path}: a grid must have the shape {grid.SHAPE} and whole numbers from 0 to {FREE}")
    lidar, camera = (
        np.broadcast_to(True if mask is None else mask, grid.SHAPE).astype(np.uint8)
        for mask in (mask_lidar, mask_camera)
    )
    with staged_file(Path(path)) as staging, staging.open("wb") as file:
        np.savez_compressed(file, semantics=labels.astype(np.uint8), mask_lidar=lidar, mask_camera=camera)
