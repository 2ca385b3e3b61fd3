"""A grid sequence on disk: `NN/labels.npz`, `poses.txt`, and a `scene.json` that lists the grids."""

import functools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from roadcast.errors import InputError
from roadcast.formats.arrays import read_arrays
from roadcast.formats.files import PathLike, check_output_folder, staged_folder, write_json
from roadcast.formats.images import write_png
from roadcast.formats.occ3d import read_occupancy, write_occupancy
from roadcast.formats.poses_file import JITTER, write_poses
from roadcast.formats.scene_file import load_scene, save_scene
from roadcast.formats.video import video_writer
from roadcast.geometry import pose
from roadcast.geometry.camera import fit
from roadcast.occupancy.mapping import road_map
from roadcast.occupancy.sequence import INTERVAL, GridSequence, Labels
from roadcast.occupancy.tracking import fit_tracks
from roadcast.render.birdseye import caption
from roadcast.render.grid_views import SIDE, WIDTH, from_above, from_behind
from roadcast.scene.scene import Occupancy, Scene
from roadcast.scene.tracks import ego_track

MAX_GRIDS = 2400
_CONTENTS = ("scene.json", "scene_files", "poses.txt", "occupancy.png", "occupancy.mp4", "report.json")
_COLUMNS, _COLUMN = 7, 300
_PATH_TIMES = np.linspace(-3, 6, 46)


class LazyGrids(Sequence[Labels]):
    """Grids that are made when they are asked for. The latest few are kept."""

    def __init__(self, count: int, make: Callable[[int], Labels]) -> None:
        self._indices, self._make = range(count), functools.lru_cache(maxsize=16)(make)

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._indices[index]
        return [self._make(one) for one in chosen] if isinstance(chosen, range) else self._make(chosen)


def read_sequence(path: PathLike) -> GridSequence:
    """The grids of a `scene.json`, or of the one in a folder. Each is read when it is needed."""
    return sequence_of(load_scene(path), path)


def sequence_of(scene: Scene, source: object) -> GridSequence:
    items = sorted(scene.occupancy, key=lambda item: item.time)
    if not items:
        raise InputError(f"{source}: the scene has no occupancy grids")
    gaps = np.diff([item.time for item in items])
    if (uneven := np.flatnonzero(np.abs(gaps - INTERVAL) > JITTER)).size:
        before, after = items[uneven[0] : uneven[0] + 2]
        raise InputError(
            f"{source}: grids must be {INTERVAL} s apart, but those at {before.time:g} s and {after.time:g} s are not"
        )
    return GridSequence(LazyGrids(len(items), lambda index: read_occupancy(items[index].file)), scene.frames_of(items))


def _stored(file: Path) -> Labels:
    return read_arrays(file, ["semantics"])["semantics"]


def _contents(folder: Path) -> list[str]:
    """A numbered folder is ours if it holds just a grid, beside a scene."""
    numbered = [file.parent for file in folder.glob("[0-9]*/labels.npz")] if (folder / "scene.json").is_file() else []
    return [*_CONTENTS, *(entry.name for entry in numbered if len(list(entry.glob("[!.]*"))) == 1)]


def check_sequence_folder(folder: PathLike, overwrite: bool) -> None:
    """Refuse, before any long work, a folder that `write_sequence` would refuse."""
    check_output_folder(Path(folder), overwrite, _contents(Path(folder)))


def staged_sequence(folder: PathLike, overwrite: bool) -> AbstractContextManager[Path]:
    return staged_folder(Path(folder), overwrite, _contents(Path(folder)))


def write_sequence(
    sequence: GridSequence,
    folder: PathLike,
    overwrite: bool = False,
    overview: bool = True,
    report: dict[str, Any] | None = None,
    amend: Callable[[Scene], Scene] | None = None,
) -> Path:
    """Write a sequence whose first grid is `00/labels.npz`, at time 0. Returns the path of its `scene.json`.

    The scene has a track for each vehicle and person in the grids, and a map of their ground.
    `overview` adds `occupancy.png` and `occupancy.mp4`, and `report` is stored as `report.json`.
    `amend` may change the scene before it is stored.
    """
    count, poses = len(sequence.grids), sequence.world_from_ego
    if count != len(poses) or not count:
        raise InputError(f"a sequence needs a pose for each grid, but has {count} grids and {len(poses)} poses")
    times = INTERVAL * np.arange(count)
    with staged_sequence(folder, overwrite) as staging:
        files = write_grids(sequence.grids, staging)
        stored = GridSequence(LazyGrids(count, lambda index: _stored(files[index])), poses)
        agents = fit_tracks(stored)
        scene = Scene(
            map=road_map(stored, agents),
            tracks=[ego_track(times, poses), *agents],
            occupancy=[Occupancy(time=time, file=file) for time, file in zip(times, files, strict=True)],
        )
        write_index(amend(scene) if amend else scene, staging, overview)
        if report is not None:
            write_json(staging / "report.json", report)
    return Path(folder) / "scene.json"


def write_grids(grids: Sequence[Labels], folder: Path) -> list[Path]:
    if len(grids) > MAX_GRIDS:
        raise InputError(f"{len(grids)} grids are more than the limit of {MAX_GRIDS}; split the sequence into parts")
    digits = max(2, len(str(len(grids) - 1)))
    files = [folder / f"{index:0{digits}d}" / "labels.npz" for index in range(len(grids))]
    for file, labels in zip(files, grids, strict=True):
        write_occupancy(file, labels)
    return files


def write_index(scene: Scene, folder: Path, overview: bool = True) -> None:
    """The scene, and the poses and pictures of any grids that it has."""
    save_scene(scene, folder / "scene.json")
    if scene.occupancy:
        write_poses(folder / "poses.txt", scene.frames_of(scene.occupancy))
        if overview:
            _write_overview(scene, folder)


def _write_overview(scene: Scene, folder: Path) -> None:
    """A video with a frame for each grid, and a picture of a few of them."""
    ego, items, columns = scene.ego_trajectory(), scene.occupancy, []
    shown = np.linspace(0, len(items) - 1, _COLUMNS).round()
    with video_writer(folder / "occupancy.mp4", (WIDTH + SIDE, SIDE), 1 / INTERVAL, quality=20) as append:
        for index, (item, world_from_ego) in enumerate(zip(items, scene.frames_of(items), strict=True)):
            path = (pose.invert(world_from_ego) @ ego.pose(item.time + _PATH_TIMES))[:, :3, 3]
            labels = _stored(item.file)
            views = [from_behind(labels, path), from_above(labels, path)]
            if index in shown:
                sizes = [(_COLUMN, _COLUMN * view.shape[0] // view.shape[1]) for view in views]
                columns.append(np.pad(np.vstack(list(map(fit, views, sizes))), ((0, 0), (1, 1), (0, 0))))
                caption(columns[-1], f"{item.time:.1f} s")
            caption(views[0], f"{item.time:.1f} s")
            append(np.hstack(views))
    write_png(folder / "occupancy.png", np.hstack(columns))
