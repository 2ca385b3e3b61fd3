"""Bringing in occupancy from elsewhere."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from roadcast.api.arguments import Classes, File, RowsOrFile
from roadcast.errors import InputError

if TYPE_CHECKING:
    from roadcast.occupancy.sequence import Poses

Direction: TypeAlias = Literal["forward", "back", "left", "right", "up", "down"]


def import_occupancy(
    grids: Sequence[File],
    /,
    *,
    out: File,
    poses: RowsOrFile | None = None,
    classes: Classes = "occ3d",
    voxel: float | None = None,
    corner: tuple[float, float, float] | None = None,
    axes: tuple[Direction, Direction, Direction] | None = None,
    overwrite: bool = False,
) -> Path:
    """Turn occupancy grids, in any classes and layout, into a grid sequence with a scene.json.

    Args:
        grids: .npy files, or .npz files with an array named semantics, 0.5 s apart; or a folder of them.
        out: The folder to write.
        poses: A text file with a row-major 3x4 world_from_ego for each grid. A single grid needs none.
        classes: occ3d, openocc, semantickitti, lidarseg, or a JSON or CSV file from your ids to Occ3D's class names.
        voxel: The side of a voxel in metres, for grids that are not laid out like Occ3D's. They are resampled.
        corner: The least x, y and z that such a grid covers, in metres forward, left and up from under the rear axle.
        axes: The way in which each of the array's indices grows. By default forward left up.
        overwrite: Replace an earlier sequence in the same folder.
    """
    from roadcast.formats.files import validating
    from roadcast.formats.grid_folder import LazyGrids, write_sequence
    from roadcast.formats.occ3d import read_occupancy
    from roadcast.occupancy.resampling import Layout
    from roadcast.occupancy.sequence import GridSequence

    if (voxel is None) != (corner is None):
        raise InputError("give both --voxel and --corner, or neither")
    stated: dict[str, Any] = {"voxel": voxel, "corner": corner, "axes": axes}
    stated = {name: value for name, value in stated.items() if value is not None}
    with validating(""):
        layout = Layout(**stated) if stated else None
    files = _files(grids, (".npz", ".npy"))
    lazy = LazyGrids(len(files), lambda index: read_occupancy(files[index], classes, layout))
    return write_sequence(GridSequence(lazy, _poses(poses, len(files))), out, overwrite)


def import_lidar(
    sweeps: Sequence[File],
    /,
    *,
    out: File,
    poses: RowsOrFile | None = None,
    labels: Sequence[File] = (),
    mount: Sequence[float] = (),
    classes: Classes = "occ3d",
    single: bool = False,
    overwrite: bool = False,
) -> Path:
    """Turn labelled lidar sweeps into a grid sequence with a scene.json.

    Args:
        sweeps: .npz files with points and labels, or .bin files, 0.5 s apart; or a folder of them. A folder's
            frames.json may give the poses and the mount.
        out: The folder to write.
        poses: A text file with a row-major 3x4 world_from_ego for each sweep. A single sweep needs none.
        labels: For .bin sweeps, the .bin (nuScenes-lidarseg) or .label (SemanticKITTI) file of each; or a folder.
        mount: X Y Z YAW of the lidar in the ego frame, in metres and radians; PITCH and ROLL may follow.
            By default the points are in the ego frame.
        classes: occ3d, lidarseg, semantickitti, openocc, or a JSON or CSV file from your ids to Occ3D's class names.
        single: Make each grid from its own sweep alone, rather than from those up to 10 s before and after.
        overwrite: Replace an earlier sequence in the same folder.
    """
    import numpy as np

    from roadcast.formats.class_mapping import ClassMapping
    from roadcast.formats.grid_folder import LazyGrids, write_sequence
    from roadcast.formats.sweeps import INDEX, read_index, read_sweep
    from roadcast.geometry import pose
    from roadcast.occupancy.lidar import REACH, gatherer, with_heights
    from roadcast.occupancy.sequence import GridSequence

    if len(mount) not in (0, 4, 6) or not np.isfinite(mount).all():
        raise InputError("--mount takes X Y Z YAW, or X Y Z YAW PITCH ROLL")
    given = _listed(sweeps)
    if len(given) == 1 and (given[0] / INDEX).is_file() and poses is None:
        if len(mount):
            raise InputError(f"{given[0] / INDEX} gives the mount; leave out --mount, or give --poses too")
        files, world_from_ego, mounts = read_index(given[0])
    else:
        files = _files(given, (".npz", ".bin"))
        world_from_ego = _poses(poses, len(files))
        mounts = pose.from_state(np.tile(np.pad(mount, (0, 6 - len(mount)))[[0, 1, 3, 2, 4, 5]], (len(files), 1)))
    label_files = _files(labels, (".bin", ".label")) if labels else [None] * len(files)
    if len(label_files) != len(files):
        raise InputError(f"there are {len(files)} sweeps but {len(label_files)} label files")
    mapping, world_from_ego = ClassMapping(classes), with_heights(world_from_ego)
    gather = gatherer(
        lambda index: read_sweep(files[index], label_files[index], mapping, mounts[index]),
        world_from_ego,
        0 if single else REACH,
    )
    return write_sequence(GridSequence(LazyGrids(len(files), gather), world_from_ego), out, overwrite)


def _listed(given: Sequence[File] | File) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else [Path(name) for name in given]


def _files(given: Sequence[File], suffixes: tuple[str, ...]) -> list[Path]:
    """Files stay in the order given. A folder's are in the order of the numbers in their names."""
    from roadcast.formats.files import require_file
    from roadcast.formats.images import in_order

    files: list[Path] = []
    for path in _listed(given):
        if not path.is_dir():
            require_file(path)
            files.append(path)
            continue
        held = [*path.glob("[!.]*"), *path.glob("[0-9]*/labels.npz")]
        if not (found := in_order(file for file in held if file.suffix.lower() in suffixes)):
            raise InputError(f"{path}: holds no {' or '.join(suffixes)} files")
        files += found
    if not files:
        raise InputError("name the files to import, or their folder")
    return files


def _poses(given: RowsOrFile | None, count: int) -> "Poses":
    import numpy as np

    from roadcast.formats.poses_file import take_poses

    if given is None:
        if count > 1:
            raise InputError(f"{count} files need --poses: a row-major 3x4 world_from_ego for each, a line each")
        return np.eye(4)[None]
    poses, source = take_poses(given)
    if len(poses) != count:
        raise InputError(f"{source}: there are {len(poses)} poses for {count} files; give one for each")
    return poses
