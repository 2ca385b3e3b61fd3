"""What a road model is trained on: a list of recorded scenes with maps, and built roads."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from roadcast.errors import InputError
from roadcast.formats.nuscenes.reader import read_nuscenes
from roadcast.formats.scene_file import load_scene
from roadcast.geometry.camera import Record
from roadcast.scene.scene import Scene


class MapSource(Record):
    path: str
    kind: Literal["scene", "nuscenes", "argoverse2"] = "scene"
    name: str = ""
    """Of a nuScenes scene."""
    validation: bool = False
    """Kept out of training, to choose the checkpoint."""

    def read(self, root: Path) -> Scene:
        if self.kind == "argoverse2":
            from roadcast.formats.argoverse2 import read_argoverse2  # needs an extra

            scene = read_argoverse2(root / self.path)
        else:
            scene = load_scene(root / self.path) if self.kind == "scene" else read_nuscenes(root / self.path, self.name)
        if not (scene.map.drivable and scene.map.lanes):
            raise InputError(f"{root / self.path}: {scene.name} has no map with a road and lanes to learn from")
        return scene


class RoadData(Record):
    format: Literal[1] = 1
    licence: str | None = None
    maps: list[MapSource] = Field(default_factory=list)
