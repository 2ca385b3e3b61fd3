"""`train_video`: from a user's clips and stills to a model folder."""

import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from roadcast.errors import InputError
from roadcast.formats.files import PathLike, read_json, staged_file, validating
from roadcast.formats.scene_file import check_format
from roadcast.geometry.camera import Record
from roadcast.models.corrector import SMALL, CorrectorConfig
from roadcast.training.data import ClipSource, StillSource, TrainingData
from roadcast.training.library import Library
from roadcast.training.trainer import Schedule, fit, make_accelerator
from roadcast.training.video import VideoRecipe

SETTINGS = "training.json"


class _Settings(Record):
    """Everything that decides a run's result. A run is resumed only under the same settings."""

    format: Literal[1] = 1
    data: TrainingData
    examples: PositiveInt
    batch: Annotated[int, Field(ge=1, le=1024)]
    start_from: str | None
    network: CorrectorConfig
    schedule: Schedule


def train_video(
    out: PathLike,
    *,
    clips: Sequence[PathLike] = (),
    stills: Sequence[PathLike] = (),
    intrinsics: tuple[float, float, float, float] | None = None,
    camera_height: float | None = None,
    data: PathLike | None = None,
    root: PathLike | None = None,
    start_from: PathLike | None = None,
    examples: int = 1000,
    steps: int = 4000,
    batch: int = 3,
    learning_rate: float = 1e-3,
    validate_every: int = 500,
    gam: bool = True,
    wem_window: int = 5,
    seed: int = 0,
    device: str = "auto",
    resume: bool = False,
) -> Path:
    """Train a draft corrector, and return its model folder. Generated scenes are always part of the data.

    Args:
        out: The folder for examples, checkpoints, TensorBoard logs and, in `model`, the result.
        clips: Videos, KITTI-style clips or folders of frames. Missing poses are estimated.
        stills: Photos, or folders of them.
        intrinsics: fx, fy, cx and cy of the clips, in their pixels.
        camera_height: Of the clips, in metres.
        data: A JSON file that lists clips and stills, each with its own settings.
        root: The folder that the paths in `data` start from; by default the file's own.
        start_from: A model to fine-tune, such as "small".
        examples: How many training pairs to make. Each takes about 5 MB of disk.
        steps: Optimiser steps.
        batch: Clips in a step, for each process.
        learning_rate: At its peak.
        validate_every: Steps between validations and checkpoints.
        gam: Use the Global Attention Module in place of temporal attention.
        wem_window: The window of the Window-enhanced Module; 0 keeps plain self-attention.
        seed: Decides the examples, the first weights and the batches.
        device: auto, cpu or cuda.
        resume: Continue the run in `out`, which must have the same settings.
    """
    if not importlib.util.find_spec("tensorboard"):
        raise InputError("training needs TensorBoard: install roadcast with its 'train' extra")
    if start_from and (not gam or wem_window != 5):
        raise InputError("a model to start from brings its own modules; leave out the options for GAM and WEM")
    folder = Path(out)
    listed: TrainingData = read_json(Path(data), TrainingData, 16) if data else TrainingData()
    with validating("training"):
        own_clips = [ClipSource(path=str(Path(p).absolute()), intrinsics=intrinsics, camera_height=camera_height) for p in clips]
        own_stills = [StillSource(path=str(Path(path).absolute())) for path in stills]
        settings = _Settings(
            data=TrainingData(licence=listed.licence, clips=listed.clips + own_clips, stills=listed.stills + own_stills),
            examples=examples,
            batch=batch,
            start_from=str(start_from) if start_from else None,
            network=CorrectorConfig.model_validate({"genscene": {**dict(SMALL), "gam": gam, "wem_window": wem_window or None}}),
            schedule=Schedule(steps=steps, learning_rate=learning_rate, validate_every=validate_every, seed=seed),
        )
    _check_folder(folder, settings, resume)
    accelerator = make_accelerator(device)
    accelerator.wait_for_everyone()
    library = Library(settings.data, Path(root or Path(data or ".").parent), examples, seed, folder / "examples")
    recipe = VideoRecipe(library, settings.network, settings.start_from, batch)
    if accelerator.is_main_process:
        library.read_sources()
        with staged_file(folder / SETTINGS) as staging:
            staging.write_text(settings.model_dump_json(indent=2), encoding="utf-8")
        library.fill()
    accelerator.wait_for_everyone()
    fit(recipe, settings.schedule, folder, accelerator)
    return folder / "model"


def _check_folder(folder: Path, settings: _Settings, resume: bool) -> None:
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not resume or not (folder / SETTINGS).is_file():
        raise InputError(f"{folder}: is not empty; choose another folder, or pass --resume to continue a run in it")
    check_format(folder / SETTINGS, 16)
    earlier = dict(read_json(folder / SETTINGS, _Settings, 16))
    if changed := [name for name, value in settings if earlier[name] != value]:
        raise InputError(f"{folder}: was started with other settings ({', '.join(changed)}); see its {SETTINGS}")
