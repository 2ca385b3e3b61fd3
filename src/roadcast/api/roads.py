"""Training and scoring road diffusion."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from roadcast.api.arguments import File, SceneOrFile, require_extra
from roadcast.errors import InputError

_SMALL = {"examples": 8000, "steps": 16_000, "batch": 8, "learning_rate": 1.5e-3}
_PAPER = {"examples": 100_000, "steps": 55_000, "batch": 24, "learning_rate": 5e-5}


def train_roads(
    out: File,
    *,
    scenes: Sequence[File] = (),
    data: File | None = None,
    root: File | None = None,
    base: File | None = None,
    size: int = 512,
    examples: int | None = None,
    steps: int | None = None,
    batch: int | None = None,
    learning_rate: float | None = None,
    validate_every: int = 2000,
    validation_scenes: int = 8,
    seed: int = 0,
    device: str = "auto",
    resume: bool = False,
) -> Path:
    """Train a model that draws a road map around tracks. Built roads are always part of the data.

    Args:
        out: The folder for examples, checkpoints, TensorBoard logs and, in `model`, the result.
        scenes: Scene files whose maps have lanes.
        data: A JSON file that lists scenes, nuScenes scenes and Argoverse 2 logs.
        root: The folder that the paths in `data` start from; by default the file's own.
        base: Stable Diffusion 2.1, as a hub name or a folder. With it, the paper's ControlNet is trained in place of
            the small model.
        size: The side of the ControlNet's pictures, at 0.2 m a pixel.
        examples: How many windows of maps to make: 8,000 of 0.15 MB each, or 100,000 small ones with a base.
        steps: Optimiser steps: 16,000, or 55,000 with a base.
        batch: Examples in a step, for each process: 8, or 24 with a base.
        learning_rate: At its peak: 0.0015, or 0.00005 with a base.
        validate_every: Steps between validations and checkpoints.
        validation_scenes: Scripted scenes to validate on, beside those that `data` marks.
        seed: Decides the examples, the first weights and the batches.
        device: auto, cpu or cuda.
        resume: Continue the run in `out`, which must have the same settings.
    """
    require_extra("tensorboard", "train")
    from roadcast.checkpoints.published import lasting_name
    from roadcast.formats.files import read_json, validating
    from roadcast.training.roads.data import RoadData
    from roadcast.training.roads.run import RoadSettings, run_road_training

    if base is None and size != 512:
        raise InputError("the size is that of the ControlNet's pictures, so it needs a base")
    listed: RoadData = read_json(Path(data), RoadData, 16) if data else RoadData()
    given = {"examples": examples, "steps": steps, "batch": batch, "learning_rate": learning_rate}
    chosen = (_SMALL if base is None else _PAPER) | {name: value for name, value in given.items() if value is not None}
    model: dict[str, Any] = {"kind": "road-unet"}
    if base is not None:
        model = {
            "kind": "road-controlnet",
            "base": lasting_name(base),
            "size": size,
        }
    with validating("training"):
        settings = RoadSettings.model_validate(
            {
                "data": {
                    "licence": listed.licence,
                    "maps": [*listed.maps, *({"path": str(Path(path).absolute())} for path in scenes)],
                },
                "examples": chosen["examples"],
                "validation_scenes": validation_scenes,
                "batch": chosen["batch"],
                "model": {**model, "licence": listed.licence},
                "schedule": {
                    "steps": chosen["steps"],
                    "learning_rate": chosen["learning_rate"],
                    "weight_decay": 0.01,
                    "validate_every": validate_every,
                    "seed": seed,
                },
            }
        )
    return run_road_training(settings, Path(root or Path(data or ".").parent), Path(out), device, resume)


def evaluate_roads(
    *,
    scenes: Sequence[SceneOrFile] = (),
    scripts: int = 0,
    model: File = "roads",
    seeds: int = 4,
    sheet: File | None = None,
    overwrite: bool = False,
    device: str = "auto",
) -> dict[str, Any]:
    """Draw roads for scenes' tracks, and score every first sample against those tracks and the scene's own map.

    Args:
        scenes: Scene files, each scored on its own.
        scripts: How many random scripted scenes to score together. Training never sees these.
        model: "roads" or a model folder.
        seeds: Maps to draw for each scene.
        sheet: A PNG file for pictures of the maps: a row for each of the first 12 scenes, the true map first.
        overwrite: Replace the sheet if it exists.
        device: auto, cpu or cuda.
    """
    import numpy as np

    from roadcast.evaluation.roads import score_painter, summarise
    from roadcast.formats.files import check_output_file, staged_file
    from roadcast.formats.images import write_png
    from roadcast.formats.scene_file import load_scene
    from roadcast.pipeline.roads import load_painter
    from roadcast.scene.scene import Scene
    from roadcast.traffic.samples import sample_scene

    if not (0 <= scripts <= 10_000 and 1 <= seeds <= 1000):
        raise InputError("there can be 0 to 10,000 scripts, and 1 to 1,000 seeds")
    if not scenes and not scripts:
        raise InputError("there is nothing to score; give --scenes or --scripts")
    if sheet and Path(sheet).suffix.lower() != ".png":
        raise InputError(f"{sheet}: the sheet must be a .png file")
    if sheet:
        check_output_file(Path(sheet), overwrite)
    given = [scene if isinstance(scene, Scene) else load_scene(scene) for scene in scenes]
    painter, _ = load_painter(model, device)
    scores, rows = score_painter(painter, [*given, *map(sample_scene, range(scripts))], seeds, 12 if sheet else 0)
    if sheet:
        with staged_file(Path(sheet)) as staging:
            write_png(staging, np.vstack(rows))
    result: dict[str, Any] = {
        "scenes": [{"name": scene.name, **summarise(own)} for scene, own in zip(given, scores, strict=False)]
    }
    if scripts:
        result["scripts"] = summarise([score for own in scores[len(given) :] for score in own])
    return result
