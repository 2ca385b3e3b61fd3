"""A recorded scene that a list of training data names."""

from pathlib import Path
from typing import Literal

from roadcast.formats.nuscenes.reader import read_nuscenes
from roadcast.formats.scene_file import ListedPath, load_scene
from roadcast.geometry.camera import Record
from roadcast.scene.scene import Scene


class Recorded(Record):
    path: ListedPath
    kind: Literal["scene", "nuscenes", "argoverse2"] = "scene"
    name: str = ""
    """Of a nuScenes scene."""
    validation: bool = False
    """Kept out of training, to choose the checkpoint."""

    def read(self, root: Path) -> Scene:
        if self.kind == "argoverse2":
            from roadcast.formats.argoverse2 import read_argoverse2  # needs an extra

            return read_argoverse2(root / self.path)
        path = root / self.path
        return load_scene(path) if self.kind == "scene" else read_nuscenes(path, self.name, photos=False)
