"""Turning recorded drives into scenes."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from roadcast.api.arguments import File, require_extra

if TYPE_CHECKING:
    from roadcast.scene.scene import Scene


def import_nuscenes(root: File, /, name: str, out: File, occ3d: File | None = None, overwrite: bool = False) -> Path:
    """Turn one nuScenes scene into a scene.json, with copies of its key-frame images and Occ3D grids.

    Args:
        root: The folder that holds v1.0-mini or v1.0-trainval, samples and maps. A partial download will do.
        name: Such as scene-0103.
        out: The folder to write.
        occ3d: Occ3D's gts folder, if that is not in the root.
        overwrite: Replace an earlier import in the same folder.
    """
    from roadcast.formats.nuscenes.reader import read_nuscenes

    return _write(lambda: read_nuscenes(root, name, occ3d), Path(out), overwrite)


def import_argoverse2(folder: File, /, out: File, overwrite: bool = False) -> Path:
    """Turn one Argoverse 2 sensor log or forecasting scenario into a scene.json.

    Args:
        folder: The log's or the scenario's own folder. A partial download will do.
        out: The folder to write.
        overwrite: Replace an earlier import in the same folder.
    """
    require_extra("pyarrow", "argoverse")
    from roadcast.formats.argoverse2 import read_argoverse2

    return _write(lambda: read_argoverse2(folder), Path(out), overwrite)


def _write(read: Callable[[], "Scene"], out: Path, overwrite: bool) -> Path:
    """Reads only once `out` is known to be free."""
    from roadcast.formats.files import staged_folder
    from roadcast.formats.scene_file import save_scene

    with staged_folder(out, overwrite, ("scene.json", "scene_files")) as folder:
        save_scene(read(), folder / "scene.json")
    return out / "scene.json"
