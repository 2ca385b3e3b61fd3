"""What a road model is trained on: a list of recorded scenes with maps, and built roads."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from roadcast.errors import InputError
from roadcast.geometry.camera import Record
from roadcast.scene.items import Items
from roadcast.scene.scene import Scene
from roadcast.training.recorded import Recorded


class MapSource(Recorded):
    def read(self, root: Path) -> Scene:
        scene = super().read(root)
        if not (scene.map.drivable and scene.map.lanes):
            raise InputError(f"{root / self.path}: {scene.name} has no map with a road and lanes to learn from")
        return scene


class RoadData(Record):
    format: Literal[1] = 1
    licence: str | None = None
    maps: Items[MapSource] = Field(default_factory=list)
