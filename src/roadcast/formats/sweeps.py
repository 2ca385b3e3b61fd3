"""Labelled lidar sweeps: .npz files, or the .bin and label files of nuScenes-lidarseg and SemanticKITTI."""

from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field

from roadcast.errors import InputError
from roadcast.formats.arrays import MAX_MEGABYTES, read_arrays
from roadcast.formats.class_mapping import ClassMapping
from roadcast.formats.fields import Microseconds, Placement, pose_of
from roadcast.formats.files import read_json, require_file
from roadcast.formats.poses_file import JITTER, checked_poses
from roadcast.geometry import pose
from roadcast.occupancy.lidar import Cloud, Sweep
from roadcast.occupancy.owners import Box
from roadcast.occupancy.sequence import INTERVAL, Poses
from roadcast.scene.classes import ROAD
from roadcast.scene.items import Items

INDEX = "frames.json"
_BOX_ARRAYS = ("boxes", "box_labels", "box_tokens")
_NEARBY, _OFF_GROUND = 12.0, 0.8  # metres


class _Frame(BaseModel):
    file: Path
    timestamp: Microseconds | None = None
    ego_to_global: Placement
    lidar_to_ego: Placement


class _Index(BaseModel):
    frames: Annotated[Items[_Frame], Field(min_length=1)]


def read_index(folder: Path) -> tuple[list[Path], Poses, Poses]:
    """The sweeps that a folder's `frames.json` lists, with `world_from_ego` and `ego_from_lidar` for each."""
    frames = read_json(folder / INDEX, _Index, 16).frames
    gaps = np.diff([frame.timestamp for frame in frames if frame.timestamp is not None]) / 1e6
    if (uneven := gaps[np.abs(gaps - INTERVAL) > JITTER]).size:
        raise InputError(f"{folder / INDEX}: sweeps must be {INTERVAL} s apart, but two are {uneven[0]:.3g} s apart")
    poses = checked_poses(np.array([pose_of(frame.ego_to_global) for frame in frames]), str(folder / INDEX))
    return [folder / frame.file for frame in frames], poses, np.array([pose_of(frame.lidar_to_ego) for frame in frames])


def read_sweep(path: Path, label_file: Path | None, classes: ClassMapping, ego_from_lidar: pose.Pose) -> Sweep:
    if label_file:
        arrays = _read_binary(path, label_file)
    elif path.suffix.lower() == ".bin":
        raise InputError(f"{path}: a .bin sweep has no labels of its own; give its label file with --labels")
    else:
        arrays = read_arrays(path, ["points", "labels", *_BOX_ARRAYS], required=2)
    points, ids = arrays["points"], arrays["labels"].ravel()
    if points.dtype.kind not in "fiu" or points.ndim != 2 or points.shape[1] < 3 or len(points) != len(ids):
        raise InputError(f"{path}: needs rows of x, y, z and a label for each, not {points.shape} and {ids.shape}")
    cloud = Cloud(points[:, :3], classes(ids, label_file or path)).where(np.isfinite(points[:, :3]).all(axis=1))
    cloud = cloud.moved(ego_from_lidar)
    road = cloud.points[(cloud.labels == ROAD) & (np.hypot(*cloud.points.T[:2]) < _NEARBY), 2]
    if road.size and abs(height := np.median(road)) > _OFF_GROUND:
        raise InputError(
            f"{path}: the road beside the car lies at z = {height:.1f} m, not 0; give the lidar's place with --mount"
        )
    return Sweep(cloud, _boxes(arrays, path, classes, ego_from_lidar) if "boxes" in arrays else {})


def _read_binary(path: Path, label_file: Path) -> dict[str, np.ndarray]:
    for file in (path, label_file):
        require_file(file, MAX_MEGABYTES)
    values = np.fromfile(path, "<f4")
    # SemanticKITTI keeps an instance number in the upper half.
    ids = np.fromfile(label_file, "<u4") & 0xFFFF if label_file.suffix == ".label" else np.fromfile(label_file, "u1")
    if not len(ids) or len(values) not in (4 * len(ids), 5 * len(ids)):
        raise InputError(f"{label_file}: its {len(ids)} labels do not fit {path}, at 4 or 5 float32 numbers a point")
    return {"points": values.reshape(len(ids), -1), "labels": ids}


def _boxes(
    arrays: dict[str, np.ndarray], path: Path, classes: ClassMapping, ego_from_lidar: pose.Pose
) -> dict[str, Box]:
    """SurroundOcc's rows: x, y, the bottom's z, width, length, height, and the heading plus a right angle."""
    rows, ids, tracks = (arrays.get(name, np.empty(0)) for name in _BOX_ARRAYS)
    if not rows.size:
        return {}
    fits = rows.shape[1:] == (7,) and rows.shape[:1] == ids.shape == tracks.shape
    if not fits or rows.dtype.kind not in "fiu" or not np.isfinite(rows).all():
        raise InputError(f"{path}: boxes must be rows of 7 numbers, with box_labels and box_tokens for each")
    x, y, bottom, width, length, height, angle = rows.T
    poses = ego_from_lidar @ pose.from_state(np.c_[x, y, angle - np.pi / 2, bottom + height / 2, 0 * x, 0 * x])
    boxes = map(Box, classes(ids, path).tolist(), poses, np.c_[length, width, height])
    return dict(zip(map(str, tracks), boxes, strict=True))
