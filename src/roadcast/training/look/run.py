"""A run that adds a painter or a restorer to a small video model, or trains on the one that it has."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat

from roadcast.checkpoints.corrector_folder import folder_of, load_model, save_model
from roadcast.checkpoints.painter_folder import load_painter, save_painter
from roadcast.errors import InputError
from roadcast.geometry.camera import Record
from roadcast.models.corrector import DraftCorrector
from roadcast.models.painter import Painter
from roadcast.training.data import TrainingData, join_licences
from roadcast.training.library import Library
from roadcast.training.loading import check_loaders
from roadcast.training.look.painting import PAINTER, PainterRecipe
from roadcast.training.look.restoring import RESTORER, SHARES, RestorerRecipe
from roadcast.training.look.streets import Simulated, load_real, pick_real, store_real
from roadcast.training.look.teacher import Teacher, Textures
from roadcast.training.losses import LossWeights
from roadcast.training.run import check_run_folder, make_examples, write_settings
from roadcast.training.trainer import Schedule, fit, make_accelerator

Count = Annotated[int, Field(ge=2, le=100_000)]


class _Settings(Record):
    """Everything that decides a run's result. A run is resumed only under the same settings."""

    format: Literal[1] = 1
    data: TrainingData
    start_from: str
    dinov2: str
    batch: Annotated[int, Field(ge=1, le=1024)]
    schedule: Schedule


class PainterSettings(_Settings):
    vgg: str
    scenes: Count
    pictures: Count


class RestorerSettings(_Settings):
    examples: Count
    losses: LossWeights
    likeness: NonNegativeFloat


def run_painting(settings: PainterSettings, root: Path, folder: Path, device: str, resume: bool, loaders: int) -> Path:
    check_loaders(loaders)
    check_run_folder(folder, settings, resume)
    accelerator, seed = make_accelerator(device), settings.schedule.seed
    model, info = load_model(settings.start_from)
    earlier, inherited = load_painter(folder_of(settings.start_from)) or (None, None)
    teacher, textures = Teacher(settings.dinov2, accelerator.device), Textures(settings.vgg, accelerator.device)
    simulated, real = Simulated(settings.scenes, seed, folder / "examples"), folder / "examples/real.safetensors"
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        rng = np.random.default_rng([seed, *b"real"])
        pictures = [] if real.exists() else pick_real(settings.data, root, settings.pictures, rng)
        write_settings(folder, settings)
        if pictures:
            store_real(pictures, teacher, rng, real)
        simulated.fill(loaders)
    accelerator.wait_for_everyone()

    def start() -> Painter:
        return earlier or Painter(PAINTER)

    def export(painter: Painter, place: Path) -> None:
        save_model(model, place, info.licence)
        save_painter(painter, place, join_licences(inherited, settings.data.licence))

    recipe = PainterRecipe(start, export, simulated, load_real(real), teacher, textures, settings.batch)
    fit(recipe, settings.schedule, folder, accelerator, loaders=loaders)
    return folder / "model"


def run_restoring(
    settings: RestorerSettings, root: Path, folder: Path, device: str, resume: bool, loaders: int
) -> Path:
    check_loaders(loaders)
    if not settings.data.training_clips:
        raise InputError("the restorer learns from real drives; give --clips or --data, not all held out")
    check_run_folder(folder, settings, resume)
    accelerator = make_accelerator(device)
    model, info = load_model(settings.start_from)
    teacher = Teacher(settings.dinov2, accelerator.device)
    library = Library(settings.data, root, settings.examples, settings.schedule.seed, folder / "examples", SHARES)
    accelerator.wait_for_everyone()
    make_examples(library, settings, folder, accelerator, loaders)

    def start() -> DraftCorrector:
        return model.with_restorer(RESTORER)

    def export(trained: DraftCorrector, place: Path) -> None:
        save_model(trained, place, join_licences(info.licence, settings.data.licence), settings.start_from)

    recipe = RestorerRecipe(start, export, library, teacher, settings.batch, settings.losses, settings.likeness)
    fit(recipe, settings.schedule, folder, accelerator, loaders=loaders)
    return folder / "model"
