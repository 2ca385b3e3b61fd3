"""`scene.json` and rig files. A stored scene names its photos and grids relative to itself."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator

from roadcast.errors import InputError
from roadcast.formats.files import PathLike, check_output_file, read_json, require_file, staged_file
from roadcast.geometry import rig
from roadcast.geometry.camera import Camera, Record
from roadcast.scene.roadmap import RoadMap
from roadcast.scene.scene import Scene

MAX_MEGABYTES = 256
MAX_KILOMETRES = 1000


class _RigFile(Record):
    format: Literal[1] = 1
    cameras: rig.Rig


def with_slashes(name: PathLike) -> str:
    """A file's name as a scene or a list gives it, which may have been written on Windows."""
    return str(name).replace("\\", "/")


ListedPath = Annotated[str, AfterValidator(with_slashes)]


def load_scene(path: PathLike) -> Scene:
    """Read a `scene.json`, or the one in a folder."""
    file = Path(path) / "scene.json" if Path(path).is_dir() else Path(path)
    scene = read_json(file, Scene, MAX_MEGABYTES)
    if (across := _span(scene.map) / 1000) > MAX_KILOMETRES:
        raise InputError(
            f"{file}: its map spans {across:,.0f} km, and the limit is {MAX_KILOMETRES:,}; look for a stray point"
        )
    return _with_files(scene, lambda name: file.absolute().parent / with_slashes(name))


def _span(road: RoadMap) -> float:
    areas = (*road.drivable, *road.walkways, *road.crossings)
    paths = [
        *(area.outline for area in areas),
        *(line.points for line in road.lines),
        *(lane.centre for lane in road.lanes),
    ]
    return float(np.ptp(np.concatenate(paths), axis=0).max()) if paths else 0.0


def save_scene(scene: Scene, path: PathLike, overwrite: bool = False) -> None:
    """Write a scene. Its photos and grids are copied beside it, unless they already lie in that folder."""
    file = Path(path).absolute()
    check_output_file(Path(path), overwrite)
    copies: dict[Path, Path] = {}

    def bring(source: Path) -> Path:
        from roadcast.formats.images import SUFFIXES  # loads OpenCV, which a scene without files does not need

        require_file(source)
        if source.suffix.lower() not in {*SUFFIXES, ".npy", ".npz"}:  # a stranger's scene must not copy other files
            raise InputError(f"{source}: a scene can only name pictures and arrays")
        if source.resolve().is_relative_to(file.parent.resolve()):
            return source.resolve().relative_to(file.parent.resolve())
        if source not in copies:
            number = len(copies)
            while (file.parent / (name := Path(f"{file.stem}_files/{number:04d}_{source.name}"))).exists():
                number += 1
            with staged_file(file.parent / name) as staging:
                shutil.copyfile(source, staging)
            copies[source] = name
        return copies[source]

    with staged_file(file) as staging:
        staging.write_text(_with_files(scene, bring).model_dump_json(exclude_none=True), encoding="utf-8")


def _with_files(scene: Scene, move: Callable[[Path], Path]) -> Scene:
    photos = [
        photo.model_copy(update={"file": move(photo.file), "depth": photo.depth and move(photo.depth)})
        for photo in scene.photos
    ]
    grids = [item.model_copy(update={"file": move(item.file)}) for item in scene.occupancy]
    return scene.model_copy(update={"photos": photos, "occupancy": grids})


def load_rig(name_or_file: PathLike) -> tuple[Camera, ...]:
    if name_or_file in rig.BUILT_IN:
        return rig.BUILT_IN[str(name_or_file)]
    if not Path(name_or_file).exists():
        raise InputError(f"{name_or_file}: no such rig file; the built-in rigs are {' and '.join(rig.BUILT_IN)}")
    return read_json(Path(name_or_file), _RigFile, 1).cameras
