"""What nuScenes' tables cannot say about an exported scene. It is kept in `origins/<scene>.json`."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from roadcast.formats.files import read_json
from roadcast.geometry.camera import Record
from roadcast.scene.roadmap import Coordinate, Setting
from roadcast.scene.scene import TimeOfDay, Weather
from roadcast.scene.tracks import EGO_SIZE, REAR_AXLE_OFFSET, Length

FOLDER = "origins"
Bounds = tuple[Coordinate, Coordinate, Coordinate, Coordinate]
"""The least x and y, then the greatest."""


class Origin(Record):
    """The defaults describe a recorded scene."""

    format: Literal[1] = 1
    shift: tuple[Coordinate, Coordinate, Coordinate] = (0, 0, 0)
    """Added to the scene's coordinates, it gives the tables'."""
    region: Bounds | None = None
    """The part of the scene's map that was kept, in its own coordinates."""
    weather: Weather | None = None
    time_of_day: TimeOfDay | None = None
    setting: Setting = "town"
    seed: int = 0
    ego_size: tuple[Length, Length, Length] = EGO_SIZE
    rear_axle_offset: Coordinate = REAR_AXLE_OFFSET
    tracks: dict[str, str] = Field(default_factory=dict)
    """Each instance's track."""


def origin_file(root: Path, scene: str) -> Path:
    return root / FOLDER / f"{scene}.json"


def read_origin(root: Path, scene: str) -> Origin:
    return read_json(file, Origin, 64) if (file := origin_file(root, scene)).exists() else Origin()
