"""Training models."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from roadcast.api.arguments import File, require_extra
from roadcast.errors import InputError

DINOV2 = "facebook/dinov2-small"


def train_video(
    out: File,
    *,
    clips: Sequence[File] = (),
    stills: Sequence[File] = (),
    intrinsics: tuple[float, float, float, float] | None = None,
    camera_height: float | None = None,
    data: File | None = None,
    root: File | None = None,
    start_from: File | None = None,
    examples: int = 1000,
    steps: int = 2000,
    encoder_steps: int = 5000,
    decoder_steps: int = 3000,
    batch: int = 3,
    learning_rate: float = 1e-3,
    validate_every: int = 1000,
    restraint: float = 0.55,
    crispness: float = 1.0,
    gam: bool = True,
    wem_window: int = 5,
    seed: int = 0,
    device: str = "auto",
    resume: bool = False,
    loaders: int = 0,
) -> Path:
    """Train the video model on your own footage and photos. Generated scenes are always part of the data.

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
        steps: Optimiser steps for the whole network.
        encoder_steps: The much quicker steps before those, for the surveyor alone, which estimates depth.
        decoder_steps: The quick steps between the two, for the patch encoder and the decoder alone.
        batch: Clips in a step, for each process.
        learning_rate: At its peak.
        validate_every: Steps between validations and checkpoints.
        restraint: The charge on changing the draft's look. Less gives a higher PSNR and a hazier picture.
        crispness: The weight of keeping the picture at least as sharp as the draft.
        gam: Use the Global Attention Module in place of temporal attention.
        wem_window: The window of the Window-enhanced Module; 0 keeps plain self-attention.
        seed: Decides the examples, the first weights and the batches.
        device: auto, cpu or cuda.
        resume: Continue the run in `out`, which must have the same settings.
        loaders: Processes that make examples and batches, to keep a GPU busy. They do not change the result.
    """
    require_extra("tensorboard", "train")
    from roadcast.formats.files import validating
    from roadcast.models.corrector import SMALL
    from roadcast.training.run import Settings, run_training

    if start_from and (not gam or wem_window != 5):
        raise InputError("a model to start from brings its own modules; leave out the options for GAM and WEM")
    with validating("training"):
        settings = Settings.model_validate(
            {
                "data": _sources(data, clips, stills, intrinsics, camera_height),
                "examples": examples,
                "encoder_steps": encoder_steps,
                "decoder_steps": decoder_steps,
                "batch": batch,
                "start_from": str(start_from) if start_from else None,
                "network": {
                    "genscene": {**dict(SMALL), "gam": gam, "wem_window": wem_window or None},
                    "surveyor": {},
                },
                "losses": {"restraint": restraint, "crispness": crispness},
                "schedule": {
                    "steps": steps,
                    "learning_rate": learning_rate,
                    "validate_every": validate_every,
                    "seed": seed,
                },
            }
        )
    return run_training(settings, _root(root, data), Path(out), device, resume, loaders)


def train_painter(
    out: File,
    *,
    clips: Sequence[File] = (),
    stills: Sequence[File] = (),
    data: File | None = None,
    root: File | None = None,
    start_from: File = "small",
    scenes: int = 300,
    pictures: int = 900,
    steps: int = 6000,
    batch: int = 1,
    learning_rate: float = 6e-4,
    validate_every: int = 500,
    dinov2: File = DINOV2,
    vgg: File = "timm/vgg16.tv_in1k",
    seed: int = 0,
    device: str = "auto",
    resume: bool = False,
    loaders: int = 0,
) -> Path:
    """Teach the video model to paint simulated scenes like your own footage and photos. They need no poses or labels.

    Args:
        out: The folder for examples, checkpoints, TensorBoard logs and, in `model`, the result.
        clips: Videos, KITTI-style clips or folders of frames.
        stills: Photos, or folders of them.
        data: A JSON file that lists clips and stills, each with its own settings.
        root: The folder that the paths in `data` start from; by default the file's own.
        start_from: "small", or a model from `train video`. All but its painter is kept as it is.
        scenes: How many streets to simulate. Each takes 7 MB of disk.
        pictures: The most real pictures to take. Each takes 0.6 MB of disk.
        steps: Optimiser steps.
        batch: Pictures in a step, for each process.
        learning_rate: At its peak.
        validate_every: Steps between validations and checkpoints.
        dinov2: A DINOv2's name on the Hugging Face hub, or its folder.
        vgg: A VGG-16's name on the hub, or its file.
        seed: Decides the examples, the first weights and the batches.
        device: auto, cpu or cuda.
        resume: Continue the run in `out`, which must have the same settings.
        loaders: Processes that make examples and batches, to keep a GPU busy. They do not change the result.
    """
    for module in ("tensorboard", "transformers"):
        require_extra(module, "train")
    from roadcast.formats.files import validating
    from roadcast.training.look.run import PainterSettings, run_painting

    schedule = {"steps": steps, "learning_rate": learning_rate, "validate_every": validate_every, "seed": seed}
    with validating("training"):
        settings = PainterSettings.model_validate(
            {
                "data": _sources(data, clips, stills),
                "start_from": str(start_from),
                "dinov2": str(dinov2),
                "vgg": str(vgg),
                "scenes": scenes,
                "pictures": pictures,
                "batch": batch,
                "schedule": schedule | {"betas": (0.5, 0.99), "weight_decay": 0.01, "max_gradient_norm": 5},
            }
        )
    return run_painting(settings, _root(root, data), Path(out), device, resume, loaders)


def train_restorer(
    out: File,
    *,
    clips: Sequence[File] = (),
    intrinsics: tuple[float, float, float, float] | None = None,
    camera_height: float | None = None,
    data: File | None = None,
    root: File | None = None,
    start_from: File = "small",
    examples: int = 1500,
    steps: int = 5000,
    batch: int = 3,
    learning_rate: float = 6e-4,
    validate_every: int = 500,
    likeness: float = 1.0,
    restraint: float = 0.08,
    crispness: float = 0.45,
    dinov2: File = DINOV2,
    seed: int = 0,
    device: str = "auto",
    resume: bool = False,
    loaders: int = 0,
) -> Path:
    """Teach the video model to make its predictions from a photo look like the real frames that follow.

    Args:
        out: The folder for examples, checkpoints, TensorBoard logs and, in `model`, the result.
        clips: Videos, KITTI-style clips or folders of frames. Missing poses are estimated.
        intrinsics: fx, fy, cx and cy of the clips, in their pixels.
        camera_height: Of the clips, in metres.
        data: A JSON file that lists clips, each with its own settings.
        root: The folder that the paths in `data` start from; by default the file's own.
        start_from: "small", or a model from `train video`.
        examples: How many training pairs to make. Each takes about 5 MB of disk.
        steps: Optimiser steps.
        batch: Pictures in a step, for each process.
        learning_rate: At its peak.
        validate_every: Steps between validations and checkpoints.
        likeness: The weight of looking like the real frame to DINOv2. Less gives a higher PSNR.
        restraint: The charge on changing the draft's look.
        crispness: The weight of keeping the picture at least as sharp as the draft.
        dinov2: A DINOv2's name on the Hugging Face hub, or its folder.
        seed: Decides the examples, the first weights and the batches.
        device: auto, cpu or cuda.
        resume: Continue the run in `out`, which must have the same settings.
        loaders: Processes that make examples and batches, to keep a GPU busy. They do not change the result.
    """
    for module in ("tensorboard", "transformers"):
        require_extra(module, "train")
    from roadcast.formats.files import validating
    from roadcast.training.look.run import RestorerSettings, run_restoring

    schedule = {"steps": steps, "learning_rate": learning_rate, "validate_every": validate_every, "seed": seed}
    with validating("training"):
        settings = RestorerSettings.model_validate(
            {
                "data": _sources(data, clips, (), intrinsics, camera_height),
                "start_from": str(start_from),
                "dinov2": str(dinov2),
                "examples": examples,
                "batch": batch,
                "likeness": likeness,
                "losses": {"restraint": restraint, "crispness": crispness},
                "schedule": schedule,
            }
        )
    return run_restoring(settings, _root(root, data), Path(out), device, resume, loaders)


def _sources(
    data: File | None,
    clips: Sequence[File],
    stills: Sequence[File],
    intrinsics: tuple[float, float, float, float] | None = None,
    camera_height: float | None = None,
) -> dict[str, Any]:
    from roadcast.formats.files import read_json
    from roadcast.training.data import TrainingData

    if not clips and (intrinsics or camera_height is not None):
        raise InputError("intrinsics and camera height describe --clips; a data file gives each clip its own")
    listed: TrainingData = read_json(Path(data), TrainingData, 16) if data else TrainingData()
    camera = {"intrinsics": intrinsics, "camera_height": camera_height}
    return {
        "licence": listed.licence,
        "clips": [*listed.clips, *({"path": str(Path(path).absolute()), **camera} for path in clips)],
        "stills": [*listed.stills, *({"path": str(Path(path).absolute())} for path in stills)],
    }


def _root(root: File | None, data: File | None) -> Path:
    return Path(root or Path(data or ".").parent)
