"""The folder of the small video model."""

from pathlib import Path
from typing import Literal

from roadcast.checkpoints.folder import find_folder, load_network, read_info, save_folder
from roadcast.formats.files import PathLike
from roadcast.geometry.camera import Record
from roadcast.models.corrector import CorrectorConfig, DraftCorrector

SHIPPED = {"small": Path(__file__).parent / "small"}


class ModelInfo(Record):
    format: Literal[1] = 1
    kind: Literal["draft-corrector"] = "draft-corrector"
    licence: str | None = None
    """The terms that its training data passes on, which every run's report repeats."""
    network: CorrectorConfig = CorrectorConfig()


def save_model(model: DraftCorrector, folder: Path, licence: str | None) -> None:
    save_folder(model, ModelInfo(licence=licence, network=model.config), folder)


def load_model(name_or_folder: PathLike) -> tuple[DraftCorrector, ModelInfo]:
    folder = find_folder(name_or_folder, SHIPPED, "draft")
    info: ModelInfo = read_info(folder, ModelInfo)
    return load_network(folder, lambda: DraftCorrector(info.network)), info
