"""The grid sequences on which a forecaster is scored."""

import functools
import itertools
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from roadcast.errors import InputError
from roadcast.formats.files import PathLike
from roadcast.formats.grid_folder import sequence_of
from roadcast.formats.nuscenes.occ3d import occ3d_scenes
from roadcast.formats.nuscenes.reader import read_nuscenes
from roadcast.formats.nuscenes.splits import VALIDATION_SCENES
from roadcast.formats.scene_file import load_scene
from roadcast.occupancy.sequence import GridSequence
from roadcast.progress import track
from roadcast.render.voxelise import voxelise_scene
from roadcast.scene.scene import Scene
from roadcast.traffic.samples import lasting_scene

_SECONDS = 7.5  # of a generated scene: four grids of history and six seconds ahead


class Sets(NamedTuple):
    sequences: Iterable[GridSequence]
    """Made one at a time, so that memory does not grow with their number."""
    counts: dict[str, int]
    """By where their grids come from."""


def sequences_to_score(
    given: Sequence[Scene | PathLike], nuscenes: PathLike | None, scripts: int, voxelise: bool, needed: int
) -> Sets:
    listed = [given] if isinstance(given, str | os.PathLike | Scene) else given
    scenes = [(scene, "a scene") if isinstance(scene, Scene) else (load_scene(scene), scene) for scene in listed]
    scenes = [(scene.replace(occupancy=[]) if voxelise else scene, source) for scene, source in scenes]
    for scene, source in scenes:
        if 0 < len(scene.occupancy) < needed:
            advice = "pass --voxelise to use its map and tracks, or fewer --seconds"
            raise InputError(
                f"{source}: scoring needs {needed} grids in a row, but it has {len(scene.occupancy)}; {advice}"
            )
    names = [name for name in occ3d_scenes(Path(nuscenes)) if name in VALIDATION_SCENES] if nuscenes else []
    if nuscenes and not names:
        raise InputError(f"{nuscenes}: none of the scenes that have Occ3D labels is in the official validation split")
    makers: dict[str, list[Callable[[], GridSequence]]] = {
        "given as grids": [functools.partial(sequence_of, *pair) for pair in scenes if pair[0].occupancy],
        "voxelised from maps and tracks": [functools.partial(voxelise_scene, s) for s, _ in scenes if not s.occupancy],
        "Occ3D-nuScenes validation": [functools.partial(_occ3d, Path(nuscenes or "."), name) for name in names],
        "generated": [functools.partial(_generated, seed) for seed in range(scripts)],
    }
    if not any(makers.values()):
        raise InputError("there is nothing to score: name grid sequences or scenes, or pass --nuscenes or --scripts")
    sequences = (make() for make in track(list(itertools.chain(*makers.values())), "Scoring"))
    return Sets(sequences, {origin: len(members) for origin, members in makers.items() if members})


def _occ3d(root: PathLike, name: str) -> GridSequence:
    return sequence_of(read_nuscenes(root, name, photos=False), f"{root}: {name}")


def _generated(seed: int) -> GridSequence:
    return voxelise_scene(lasting_scene(seed, _SECONDS))
