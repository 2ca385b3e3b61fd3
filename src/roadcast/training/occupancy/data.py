"""The grid sequences of a training run, kept on disk: recorded grids by name, and derived ones whole."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from roadcast.errors import InputError
from roadcast.formats.files import staged_file
from roadcast.formats.grid_folder import LazyGrids, sequence_of
from roadcast.formats.occ3d import read_occupancy
from roadcast.geometry.camera import Record
from roadcast.jit import cores, in_parallel
from roadcast.occupancy.sequence import INTERVAL, GridSequence, Labels, Poses
from roadcast.progress import track
from roadcast.scene.items import Items
from roadcast.scene.scene import Scene
from roadcast.training.occupancy.deriving import SHORTEST, derive
from roadcast.training.recorded import Recorded

Split = Literal["train", "validation"]
_VALIDATION = 0.08


class OccupancyData(Record):
    format: Literal[1] = 1
    licence: str | None = None
    scenes: Items[Recorded] = Field(default_factory=list)


class Library(Sequence[GridSequence]):
    def __init__(self, folder: Path, split: Split) -> None:
        self.files = sorted(folder.glob(f"{split}-*.npz"))

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: Any) -> Any:
        file = self.files[index]
        with np.load(file) as stored:
            poses, names = stored["poses"], stored["files"].tolist()

        def read(number: int) -> Labels:
            if names:
                return read_occupancy(names[number])
            with np.load(file) as stored:
                return stored[str(number)]

        return GridSequence(LazyGrids(len(poses), read), poses)


class Sources:
    """Reading them checks them, and writes nothing. Of a scene with grids, only the poses and file names are kept."""

    def __init__(self, data: OccupancyData, root: Path, derived: int) -> None:
        self.derived = derived
        self.tracked: dict[Split, list[Scene]] = {"train": [], "validation": []}
        self.recorded: list[tuple[Split, Poses, list[str]]] = []
        for source in track(data.scenes, "Reading scenes"):
            scene, name = source.read(root), f"{root / source.path} {source.name}".strip()
            split: Split = "validation" if source.validation else "train"
            count = len(scene.occupancy) or int((scene.ego.states[-1][0] - scene.ego.states[0][0]) / INTERVAL) + 1
            if count < SHORTEST:
                raise InputError(f"{name}: training needs {SHORTEST} grids or 4.5 s in a row, but it gives {count}")
            if scene.occupancy:
                files = [str(item.file.absolute()) for item in sorted(scene.occupancy, key=lambda item: item.time)]
                self.recorded.append((split, sequence_of(scene, name).world_from_ego, files))
            else:
                self.tracked[split].append(scene)
        if not derived and any(self.tracked.values()):
            raise InputError("some scenes have no grids, and would be left out; ask for sequences with --derived")
        if not derived and (missing := {*self.tracked} - {split for split, _, _ in self.recorded}):
            raise InputError(f"there are no {min(missing)} scenes; mark some in --data, or add --derived sequences")

    def fill(self, folder: Path, seed: int) -> None:
        """Each derived sequence depends only on the seed and its own name, so those already there are kept."""
        for number, (split, poses, files) in enumerate(self.recorded):
            _store(folder / f"{split}-recorded-{number:06d}.npz", poses, files=files)
        counts: dict[Split, int] = {"validation": int(np.ceil(self.derived * _VALIDATION)), "train": self.derived}
        names = {folder / f"{split}-{n:06d}.npz": (split, n) for split, count in counts.items() for n in range(count)}
        missing, chunk = [file for file in names if not file.exists()], 4 * cores()

        def make(file: Path) -> None:
            split, number = names[file]
            grids, poses = derive(self.tracked[split], np.random.default_rng([seed, number, *split.encode()]))
            _store(file, poses, grids)

        for start in track(range(0, len(missing), chunk), "Deriving grids"):
            in_parallel(make, missing[start : start + chunk])


def _store(file: Path, poses: Poses, grids: Sequence[Labels] = (), files: Sequence[str] = ()) -> None:
    arrays: dict[str, Any] = {str(index): labels for index, labels in enumerate(grids)}
    with staged_file(file) as staging, staging.open("wb") as stream:
        np.savez_compressed(stream, poses=poses, files=np.array(files, str), **arrays)
