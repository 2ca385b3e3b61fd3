"""A training run's folder: its settings, examples, checkpoint, logs and model."""

from pathlib import Path
from typing import Annotated, Literal

from accelerate import Accelerator
from pydantic import Field, PositiveInt

from roadcast.errors import InputError
from roadcast.formats.files import read_json, staged_file
from roadcast.geometry.camera import Record
from roadcast.models.corrector import CorrectorConfig
from roadcast.training.data import TrainingData
from roadcast.training.library import Library
from roadcast.training.loading import check_loaders
from roadcast.training.losses import LossWeights
from roadcast.training.parts import DecoderRecipe, SurveyorRecipe
from roadcast.training.trainer import Schedule, fit, make_accelerator
from roadcast.training.video import VideoRecipe

SETTINGS = "training.json"


class Settings(Record):
    """Everything that decides a run's result. A run is resumed only under the same settings."""

    format: Literal[1] = 1
    data: TrainingData
    examples: PositiveInt
    encoder_steps: PositiveInt
    decoder_steps: PositiveInt
    batch: Annotated[int, Field(ge=1, le=1024)]
    start_from: str | None
    network: CorrectorConfig
    schedule: Schedule
    losses: LossWeights


def run_training(settings: Settings, root: Path, folder: Path, device: str, resume: bool, loaders: int) -> Path:
    check_loaders(loaders)
    check_run_folder(folder, settings, resume)
    accelerator = make_accelerator(device)
    accelerator.wait_for_everyone()
    library = Library(settings.data, root, settings.examples, settings.schedule.seed, folder / "examples")
    surveyor, decoder = folder / "surveyor", folder / "decoder"
    recipe = VideoRecipe(
        library, settings.network, settings.start_from, settings.batch, surveyor, decoder, settings.losses
    )
    make_examples(library, settings, folder, accelerator, loaders)
    if not settings.start_from:
        shared = library, settings.batch, settings.network
        for part, steps, place in (
            (SurveyorRecipe(*shared), settings.encoder_steps, surveyor),
            (DecoderRecipe(*shared, surveyor, settings.losses), settings.decoder_steps, decoder),
        ):
            fit(part, settings.schedule.model_copy(update={"steps": steps}), place, accelerator, loaders=loaders)
    fit(recipe, settings.schedule, folder, accelerator)
    return folder / "model"


def make_examples(library: Library, settings: Record, folder: Path, accelerator: Accelerator, loaders: int) -> None:
    """The sources are checked before anything is written. The other processes wait."""
    if accelerator.is_main_process:
        library.read_sources()
        write_settings(folder, settings)
        library.fill(loaders)
    accelerator.wait_for_everyone()


def write_settings(folder: Path, settings: Record) -> None:
    with staged_file(folder / SETTINGS) as staging:
        staging.write_text(settings.model_dump_json(indent=2), encoding="utf-8")


def check_run_folder(folder: Path, settings: Record, resume: bool) -> None:
    """It must be empty, or hold a run with the same settings that is to be resumed."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not resume or not (folder / SETTINGS).is_file():
        raise InputError(f"{folder}: is not empty; choose another folder, or pass --resume to continue a run in it")
    earlier = dict(read_json(folder / SETTINGS, type(settings), 16))
    if changed := [name for name, value in settings if earlier[name] != value]:
        raise InputError(f"{folder}: was started with other settings ({', '.join(changed)}); see its {SETTINGS}")
