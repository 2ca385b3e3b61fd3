"""An occupancy forecaster's training run."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from roadcast.geometry.camera import Record
from roadcast.training.occupancy.data import Library, OccupancyData, Sources
from roadcast.training.occupancy.geniedrive import GenieDriveSettings, fit_geniedrive
from roadcast.training.occupancy.warped import WarpedSettings, fit_warped
from roadcast.training.run import check_run_folder, write_settings
from roadcast.training.trainer import make_accelerator


class OccupancySettings(Record):
    """Everything that decides a run's result. One of the two presets is given."""

    format: Literal[1] = 1
    data: OccupancyData
    derived: Annotated[int, Field(ge=0, le=1_000_000)]
    seed: Annotated[int, Field(ge=0, lt=2**63)]
    warped: WarpedSettings | None = None
    geniedrive: GenieDriveSettings | None = None


def run_occupancy_training(settings: OccupancySettings, root: Path, folder: Path, device: str, resume: bool) -> Path:
    check_run_folder(folder, settings, resume)
    accelerator = make_accelerator(device)
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        sources = Sources(settings.data, root, settings.derived)
        write_settings(folder, settings)
        sources.fill(folder / "sequences", settings.seed)
    accelerator.wait_for_everyone()
    train, validation = Library(folder / "sequences", "train"), Library(folder / "sequences", "validation")
    if settings.geniedrive:
        fit_geniedrive(settings.geniedrive, train, validation, folder, accelerator)
    elif settings.warped:
        fit_warped(settings.warped, settings.data.licence, train, validation, folder, accelerator)
    return folder / "model"
