"""A road model's training run."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from roadcast.checkpoints.road_folder import ControlNetInfo, RoadUNetInfo
from roadcast.geometry.camera import Record
from roadcast.scene.scene import Scene
from roadcast.traffic.samples import sample_scene
from roadcast.training.roads.data import RoadData
from roadcast.training.roads.examples import FIRST_SEED, Examples, field_example, picture_example
from roadcast.training.roads.recipes import ControlNetRecipe, RoadUNetRecipe
from roadcast.training.run import check_run_folder, write_settings
from roadcast.training.trainer import Schedule, fit, make_accelerator


class RoadSettings(Record):
    """Everything that decides a run's result."""

    format: Literal[1] = 1
    data: RoadData
    examples: Annotated[int, Field(ge=1, le=1_000_000)]
    validation_scenes: PositiveInt
    batch: Annotated[int, Field(ge=1, le=1024)]
    model: Annotated[RoadUNetInfo | ControlNetInfo, Field(discriminator="kind")]
    schedule: Schedule


def run_road_training(settings: RoadSettings, root: Path, folder: Path, device: str, resume: bool) -> Path:
    check_run_folder(folder, settings, resume)
    accelerator = make_accelerator(device)
    accelerator.wait_for_everyone()
    examples = Examples(folder / "examples", settings.examples, settings.schedule.seed)
    model, batch = settings.model, settings.batch
    validation: list[Scene] = []
    recipe = (
        RoadUNetRecipe(model, examples, batch, validation)
        if isinstance(model, RoadUNetInfo)
        else ControlNetRecipe(model, examples, batch, validation, accelerator.device)
    )
    if accelerator.is_main_process:
        validation += [source.read(root) for source in settings.data.maps if source.validation]
        validation += [sample_scene(FIRST_SEED + number) for number in range(settings.validation_scenes)]
        scenes = [source.read(root) for source in settings.data.maps if not source.validation]
        write_settings(folder, settings)
        if isinstance(model, RoadUNetInfo):
            examples.fill(scenes, field_example, compress=False)
        else:
            examples.fill(scenes, partial(picture_example, side=model.size), compress=True)
    accelerator.wait_for_everyone()
    fit(recipe, settings.schedule, folder, accelerator)
    return folder / "model"
