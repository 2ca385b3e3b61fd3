"""A road map from whichever kind of file holds it."""

from pathlib import Path

from roadcast.errors import InputError
from roadcast.formats.scene_file import load_scene
from roadcast.scene.roadmap import RoadMap


def map_file(path: Path) -> Path:
    """The path itself, or the map or scene inside a folder."""
    if not path.exists():
        raise InputError(f"unknown road {str(path)!r}: give built, diffusion, or a map or scene file that exists")
    inside = (
        file
        for name in ("scene.json", "log_map_archive*.json", "map/log_map_archive*.json")
        for file in path.glob(name)
    )
    return next(inside, path) if path.is_dir() else path


def read_map(file: Path) -> RoadMap:
    """OpenDRIVE, an Argoverse 2 map, or the map of a scene."""
    if file.suffix.lower() in (".xodr", ".xml"):
        from roadcast.formats.opendrive import read_opendrive

        return read_opendrive(file)
    if file.name.lower().startswith("log_map_archive"):
        from roadcast.formats.argoverse2 import read_argoverse2_map

        return read_argoverse2_map(file)
    if file.suffix.lower() != ".json":
        raise InputError(f"{file}: a road is an .xodr file, a log_map_archive*.json of Argoverse 2, or a scene.json")
    return load_scene(file).map
