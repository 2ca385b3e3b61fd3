"""The folder of the small video model."""

from pathlib import Path
from typing import Literal

from roadcast.checkpoints.folder import find_folder, load_network, read_info, save_folder
from roadcast.checkpoints.painter_folder import SHIPPED, load_painter, save_painter
from roadcast.formats.files import PathLike
from roadcast.geometry.camera import Record
from roadcast.models.corrector import CorrectorConfig, DraftCorrector


class ModelInfo(Record):
    format: Literal[1] = 1
    kind: Literal["draft-corrector"] = "draft-corrector"
    licence: str | None = None
    """The terms that its training data passes on, which every run's report repeats."""
    network: CorrectorConfig = CorrectorConfig()


def save_model(model: DraftCorrector, folder: Path, licence: str | None, painted_by: PathLike | None = None) -> None:
    """It takes along the painter of the model `painted_by`, if that has one."""
    save_folder(model, ModelInfo(licence=licence, network=model.config), folder)
    if painted_by and (found := load_painter(folder_of(painted_by))):
        save_painter(found[0], folder, found[1])


def folder_of(name_or_folder: PathLike) -> Path:
    return find_folder(name_or_folder, SHIPPED, "draft")


def load_model(name_or_folder: PathLike) -> tuple[DraftCorrector, ModelInfo]:
    folder = folder_of(name_or_folder)
    info: ModelInfo = read_info(folder, ModelInfo)
    return load_network(folder, lambda: DraftCorrector(info.network)), info
