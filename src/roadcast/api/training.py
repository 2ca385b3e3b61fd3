"""Training models."""

from collections.abc import Sequence
from pathlib import Path

from roadcast.api.arguments import File, require_extra
from roadcast.errors import InputError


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
        encoder_steps: The much quicker steps before those, for the patch encoder alone.
        decoder_steps: The quick steps between the two, for the decoder alone.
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
    """
    require_extra("tensorboard", "train")
    from roadcast.formats.files import read_json, validating
    from roadcast.models.corrector import SMALL
    from roadcast.training.data import TrainingData
    from roadcast.training.run import Settings, run_training

    if start_from and (not gam or wem_window != 5):
        raise InputError("a model to start from brings its own modules; leave out the options for GAM and WEM")
    if not clips and (intrinsics or camera_height is not None):
        raise InputError("intrinsics and camera height describe --clips; a data file gives each clip its own")
    listed: TrainingData = read_json(Path(data), TrainingData, 16) if data else TrainingData()
    camera = {"intrinsics": intrinsics, "camera_height": camera_height}
    with validating("training"):
        settings = Settings.model_validate(
            {
                "data": {
                    "licence": listed.licence,
                    "clips": [*listed.clips, *({"path": str(Path(path).absolute()), **camera} for path in clips)],
                    "stills": [*listed.stills, *({"path": str(Path(path).absolute())} for path in stills)],
                },
                "examples": examples,
                "encoder_steps": encoder_steps,
                "decoder_steps": decoder_steps,
                "batch": batch,
                "start_from": str(start_from) if start_from else None,
                "network": {"genscene": {**dict(SMALL), "gam": gam, "wem_window": wem_window or None}},
                "losses": {"restraint": restraint, "crispness": crispness},
                "schedule": {
                    "steps": steps,
                    "learning_rate": learning_rate,
                    "validate_every": validate_every,
                    "seed": seed,
                },
            }
        )
    return run_training(settings, Path(root or Path(data or ".").parent), Path(out), device, resume)
