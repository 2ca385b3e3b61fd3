"""The folder of our occupancy forecaster."""

from pathlib import Path
from typing import Literal

from roadcast.geometry.camera import Record
from roadcast.models.occupancy.warped import WarpedConfig

SHIPPED = {"occupancy": Path(__file__).parent / "occupancy"}


class WarpedInfo(Record):
    format: Literal[1] = 1
    kind: Literal["warped-occupancy"] = "warped-occupancy"
    licence: str | None = None
    network: WarpedConfig = WarpedConfig()
