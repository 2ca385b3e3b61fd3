"""A grid sequence on disk: `NN/labels.npz`, `poses.txt`, and a `scene.json` that lists the grids."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from roadcast.errors import InputError
from roadcast.formats.files import PathLike, check_output_folder, staged_folder
from roadcast.formats.occ3d import read_occupancy, write_occupancy
from roadcast.formats.poses_file import JITTER, write_poses
from roadcast.formats.run_writer import write_json
from roadcast.formats.scene_file import load_scene, save_scene
from roadcast.occupancy.sequence import INTERVAL, GridSequence, Labels
from roadcast.scene.scene import Occupancy, Scene
from roadcast.scene.tracks import ego_track

MAX_GRIDS = 2400
_CONTENTS = ("scene.json", "scene_files", "poses.txt", "occupancy.png", "occupancy.mp4", "report.json")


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


def _contents(folder: Path) -> list[str]:
    """A numbered folder is ours if it holds just a grid, beside a scene."""
    numbered = [file.parent for file in folder.glob("[0-9]*/labels.npz")] if (folder / "scene.json").is_file() else []
    return [*_CONTENTS, *(entry.name for entry in numbered if len(list(entry.glob("[!.]*"))) == 1)]


def check_sequence_folder(folder: PathLike, overwrite: bool) -> None:
    """Refuse, before any long work, a folder that `write_sequence` would refuse."""
    check_output_folder(Path(folder), overwrite, _contents(Path(folder)))


def write_sequence(
    sequence: GridSequence,
    folder: PathLike,
    overwrite: bool = False,
    overview: bool = True,
    report: dict[str, Any] | None = None,
) -> Path:
    """Write a sequence whose first grid is `00/labels.npz`, at time 0. Returns the path of its `scene.json`.

    `overview` adds `occupancy.png` and `occupancy.mp4`, and `report` is stored as `report.json`.
    """
    count, poses = len(sequence.grids), sequence.world_from_ego
    if count != len(poses) or not 0 < count <= MAX_GRIDS:
        raise InputError(f"a sequence needs 1 to {MAX_GRIDS} grids and a pose for each, not {count} and {len(poses)}")
    times = INTERVAL * np.arange(count)
    with staged_folder(Path(folder), overwrite, _contents(Path(folder))) as staging:
        files = [staging / f"{index:0{max(2, len(str(count - 1)))}d}" / "labels.npz" for index in range(count)]
        for file, labels in zip(files, sequence.grids, strict=True):
            write_occupancy(file, labels)
        write_poses(staging / "poses.txt", poses)
        grids = [Occupancy(time=time, file=file) for time, file in zip(times, files, strict=True)]
        save_scene(Scene(tracks=[ego_track(times, poses)], occupancy=grids), staging / "scene.json")
        if report is not None:
            write_json(staging / "report.json", report)
    return Path(folder) / "scene.json"
