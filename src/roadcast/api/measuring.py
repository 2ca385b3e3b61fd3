"""Scores and timings."""

from pathlib import Path
from typing import Any

from roadcast.api.arguments import File, require_extra
from roadcast.errors import InputError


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
) -> dict[str, Any]:
    """Predict real footage from single frames, and score the model beside its draft and beside holding the frame.

    Args:
        recording: A scene with photos, a KITTI-style clip, a folder of frames or a video.
        model: "small", a model folder, or "draft".
        horizon: How far ahead to predict, in seconds.
        every: Start from every so many frames.
        intrinsics: FX FY CX CY of a clip, in its pixels.
        camera_height: Of a clip, in metres.
        steps: Denoising steps; by default the model's own.
        device: auto, cpu or cuda.
    """
    from roadcast.evaluation.prediction import open_recording, score_prediction
    from roadcast.pipeline.finisher import Finisher

    if not (horizon > 0 and every >= 1):
        raise InputError("the horizon and the spacing of starts must be positive")
    finisher = Finisher(model, steps, device)
    return score_prediction(open_recording(Path(recording), intrinsics, camera_height), finisher, horizon, every)


def bench(occupancy: File | None = None, rounds: int = 7) -> list[Any]:
    """Time scene making, the occupancy renderer against Embree, and WEM against plain self-attention.

    Args:
        occupancy: An Occ3D labels.npz to render. By default the built-in street is voxelised.
        rounds: How often each is timed. The median counts.
    """
    require_extra("embreex", "bench")
    from roadcast.benchmarks import occupancy as casting
    from roadcast.benchmarks import scenes
    from roadcast.formats.occ3d import read_occupancy
    from roadcast.render.voxelise import voxelise
    from roadcast.render.world import World
    from roadcast.traffic.samples import street_scene

    if rounds < 1:
        raise InputError("there must be at least one round")
    labels = read_occupancy(Path(occupancy)) if occupancy else voxelise(World(street_scene(), []).at(0))
    results: list[Any] = scenes.measure(rounds)
    results += casting.compare(labels, "the given grid" if occupancy else "the built-in street's grid", rounds)
    from roadcast.benchmarks import attention  # after the casting, which torch's idle threads would disturb

    return results + attention.compare(rounds)
