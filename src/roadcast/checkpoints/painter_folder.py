"""The painter, in a folder of its own within a small video model's. It loads without diffusers, which takes seconds."""

from pathlib import Path
from typing import Literal

from roadcast.checkpoints.folder import load_network, read_info, save_folder
from roadcast.geometry.camera import Record
from roadcast.models.painter import Painter, PainterConfig

SHIPPED = {"small": Path(__file__).parent / "small"}
_FOLDER = "painter"


class PainterInfo(Record):
    format: Literal[1] = 1
    kind: Literal["painter"] = "painter"
    licence: str | None = None
    network: PainterConfig


def save_painter(painter: Painter, model: Path, licence: str | None) -> None:
    save_folder(painter, PainterInfo(licence=licence, network=painter.config), model / _FOLDER)


def load_painter(model: Path) -> tuple[Painter, str | None] | None:
    """With its licence, if the model has one."""
    if not (model / _FOLDER).exists():
        return None
    info: PainterInfo = read_info(model / _FOLDER, PainterInfo)
    return load_network(model / _FOLDER, lambda: Painter(info.network)), info.licence
