"""Scores and timings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, get_args

from roadcast.api.arguments import File, require_extra
from roadcast.api.full_size import SURROUND
from roadcast.errors import InputError

Part = Literal["scenes", "casting", "driving", "scaling", "starting", "attention", "forecasting", "full-size"]


def evaluate_prediction(
    recording: File,
    /,
    model: File = "small",
    horizon: float = 1.0,
    every: int = 5,
    intrinsics: tuple[float, float, float, float] | None = None,
    camera_height: float | None = None,
    steps: int | None = None,
    device: str = "auto",
    wall: float = 45.0,
) -> dict[str, Any]:
    """Predict real footage from single frames, and score the model beside its draft and two plain baselines.

    Args:
        recording: A scene with photos, a KITTI-style clip, a folder of frames or a video.
        model: "small", a model folder, or "draft".
        horizon: How far ahead to predict, in seconds.
        every: Start from every so many frames.
        intrinsics: FX FY CX CY of a clip, in its pixels.
        camera_height: Of a clip, in metres.
        steps: Denoising steps; by default the model's own.
        device: auto, cpu or cuda.
        wall: Metres at which the ground-plane baseline ends in a wall. The default suits it best on KITTI raw 0001.
    """
    from roadcast.evaluation.prediction import open_recording, score_prediction
    from roadcast.pipeline.finisher import Finisher

    if not (horizon > 0 and every >= 1 and wall > 0):
        raise InputError("the horizon, the spacing of starts and the wall's distance must be positive")
    finisher = Finisher(model, steps, device)
    footage = open_recording(Path(recording), intrinsics, camera_height)
    return score_prediction(footage, finisher, horizon, every, wall)


def bench(
    occupancy: File | None = None,
    rounds: int = 7,
    only: Sequence[Part] = (),
    rows: Sequence[str] = (),
    model: File | None = None,
    footage: File | None = None,
    memory: float | None = None,
    device: str = "auto",
) -> list[Any]:
    """Time each part of roadcast beside its peer, or a full-size model's sampler beside ours.

    Args:
        occupancy: An Occ3D labels.npz to render. By default the built-in street is voxelised.
        rounds: How often each is timed. The median counts.
        only: The parts to time. By default all.
        rows: Time just these rows of the scaling part, such as photo or export-coco.
        model: A full-size video model's folder. In place of the parts, --fast is checked against its own sampler.
        footage: For that check: a video, a scene or a run.
        memory: A limit in GB for the full-size models.
        device: For the full-size models: auto, cpu or cuda.
    """
    parts = [*only, "scaling"] if rows else only or get_args(Part)
    if rounds < 1:
        raise InputError("there must be at least one round")
    if unknown := set(parts) - set(get_args(Part)):
        raise InputError(f"unknown part {min(unknown)!r}: give {', '.join(get_args(Part))}")
    if (model is None) != (footage is None) or (model and (only or rows or occupancy)):
        raise InputError("--model and --footage go together, and without --only, --rows or --occupancy")
    if model or "full-size" in parts:
        require_extra("transformers", "bench")
    if model and footage:
        from roadcast.benchmarks.sampling import compare_on_model
        from roadcast.sampling.hardware import pick_device

        return compare_on_model(model, footage, pick_device(device), SURROUND)
    if "scaling" in parts:
        require_extra("scenariogeneration", "bench")
        require_extra("pyarrow", "bench")
    if "casting" in parts:
        require_extra("embreex", "bench")
    from roadcast.benchmarks.suite import run_parts

    return run_parts(parts, rows, rounds, Path(occupancy) if occupancy else None, device, memory)
