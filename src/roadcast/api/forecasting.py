"""Forecasting occupancy; training and scoring forecasters."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from roadcast.api.arguments import Classes, File, ForecastResult, GridOrFile, RowsOrFile, SceneOrFile, require_extra
from roadcast.errors import InputError

_OURS = {"steps": 6000, "learning_rate": 2e-3}
_DERIVED = 400


def forecast(
    *,
    history: Sequence[GridOrFile],
    out: File,
    poses: RowsOrFile | None = None,
    model: File = "occupancy",
    steps: int = 6,
    commands: Sequence[str] = (),
    commands_only: bool = False,
    trajectory: RowsOrFile | None = None,
    speed: float | None = None,
    classes: Classes = "occ3d",
    precision: Literal["auto", "float32", "bfloat16"] = "auto",
    device: str = "auto",
    overwrite: bool = False,
) -> ForecastResult:
    """Forecast occupancy grids from the last few, along given poses, a trajectory or commands.

    Args:
        history: Occ3D files half a second apart, oldest first, or the folder of a grid sequence. The last four count.
        out: The folder for 01/labels.npz, 02/labels.npz and so on, a picture, a video and a scene.json.
        poses: A text file with a row-major 3x4 world_from_ego a line. The last `steps` are the future, unless commands
            or a trajectory steer; those before them end at the last grid. A sequence's folder brings its own past.
        model: "occupancy", a model folder, or a baseline: copy, ego-warp or constant-velocity.
        steps: How many half seconds to forecast.
        commands: left, right or straight, for each step; the last holds on. By default they are read off the poses.
        commands_only: Let the model drive by the commands, with no future poses.
        trajectory: In place of future poses: left, right, straight, stop, or a CSV file of t, x, y.
        speed: Of a named trajectory, in m/s. By default the car's latest, or 7.
        classes: occ3d, openocc, or a JSON or CSV file from the grids' ids to Occ3D's class names.
        precision: By default float32 for GenieDrive's model, and whichever is faster for ours.
        device: auto, cpu or cuda.
        overwrite: Replace an earlier forecast in the same folder.
    """
    from roadcast.geometry.trajectory import PRESETS
    from roadcast.pipeline import forecasting
    from roadcast.pipeline.history import read_past

    forecasting.check_steps(steps)
    if commands_only and trajectory is not None:
        raise InputError("give either --commands-only or a --trajectory")
    if speed is not None and not (isinstance(trajectory, str) and trajectory.lower() in PRESETS and 0 <= speed <= 60):
        raise InputError(f"a speed is from 0 to 60 m/s, and applies only to the trajectories {', '.join(PRESETS)}")
    past = read_past(history, poses, classes, 0 if commands_only or trajectory is not None else steps)
    future = None if commands_only else past.future if trajectory is None else past.along(trajectory, steps, speed)
    drive = forecasting.make_drive(past, future, steps, commands)
    return forecasting.write_forecast(
        drive, past.agents, model, Path(out), overwrite, device, precision, bool(commands)
    )


def evaluate_occupancy(
    scenes: Sequence[SceneOrFile] = (),
    /,
    *,
    nuscenes: File | None = None,
    scripts: int = 0,
    voxelise: bool = False,
    model: File = "occupancy",
    seconds: int = 6,
    every: int = 1,
    precision: Literal["auto", "float32", "bfloat16"] = "auto",
    device: str = "auto",
) -> dict[str, Any]:
    """Score an occupancy forecaster beside copying, ego-warp, and ego-warp with objects at constant velocity.

    Args:
        scenes: Grid sequences, or scene files. A scene without grids is voxelised from its map and tracks.
        nuscenes: A nuScenes root with Occ3D's gts folder in it. Its official validation scenes are scored.
        scripts: Also score this many generated scenes, which training never draws.
        voxelise: Voxelise the scenes even if they have grids.
        model: "occupancy" or a model folder.
        seconds: The longest horizon, 1 to 6.
        every: Start from every so many grids.
        precision: By default float32 for GenieDrive's model, and whichever is faster for ours.
        device: auto, cpu or cuda.
    """
    from roadcast.evaluation.occupancy import grids_needed, score_forecasters
    from roadcast.evaluation.occupancy_sets import sequences_to_score
    from roadcast.occupancy.baselines import BASELINES
    from roadcast.pipeline.forecasters import load_forecaster

    if not (1 <= seconds <= 6 and every >= 1 and 0 <= scripts <= 100_000):
        raise InputError("the horizon is 1 to 6 seconds, the spacing at least 1, and the scripts 0 to 100,000")
    sets = sequences_to_score(scenes, nuscenes, scripts, voxelise, grids_needed(seconds))
    forecaster, description, _ = load_forecaster(model, device, precision)
    scores = score_forecasters({"model": forecaster, **BASELINES}, sets.sequences, seconds, every)
    return {"model": description, "sequences": sets.counts, **scores}


def train_occupancy(
    out: File,
    *,
    nuscenes: File | None = None,
    scenes: Sequence[File] = (),
    data: File | None = None,
    root: File | None = None,
    derived: int | None = None,
    preset: Literal["ours", "geniedrive"] = "ours",
    steps: int | None = None,
    vae_steps: int | None = None,
    end_to_end_steps: int | None = None,
    batch: int | None = None,
    width: int | None = None,
    layers: int | None = None,
    mutual_control: bool = True,
    warp: bool = True,
    validate_every: int = 1000,
    seed: int = 0,
    device: str = "auto",
    resume: bool = False,
) -> Path:
    """Train an occupancy forecaster, ours or GenieDrive's, on Occ3D or on grids derived from tracks and maps.

    Args:
        out: The folder for sequences, checkpoints, TensorBoard logs and, in `model`, the result.
        nuscenes: A nuScenes root with Occ3D's gts folder in it. Its official split is kept.
        scenes: Grid sequences, or scene files with tracks.
        data: A JSON file that lists scenes, nuScenes scenes and Argoverse 2 logs, and marks those for validation.
        root: The folder that the paths in `data` start from; by default the file's own.
        derived: How many sequences to derive from generated scenes and those without grids: 400, or 0 with nuScenes.
        preset: Ours, or the paper's model with its three stages.
        steps: Optimiser steps: 6,000, or 96,000 for GenieDrive's forecaster.
        vae_steps: GenieDrive's first stage: 92,000.
        end_to_end_steps: GenieDrive's last stage: 128,000. 0 skips it.
        batch: Forecasts in a step, for each process: 2, or GenieDrive's 8 and 3.
        width: Of the tokens: 48, or GenieDrive's 64.
        layers: Of Mutual Control Attention: 2, or GenieDrive's 5.
        mutual_control: Let the scene and the control read each other.
        warp: Move the history by the ego's motion. Only our preset does.
        validate_every: Steps between validations and checkpoints.
        seed: Decides the derived sequences, the first weights and the batches.
        device: auto, cpu or cuda.
        resume: Continue the run in `out`, which must have the same settings.
    """
    require_extra("tensorboard", "train")
    from roadcast.formats.files import read_json, validating
    from roadcast.formats.nuscenes.occ3d import LICENCE, occ3d_scenes
    from roadcast.formats.nuscenes.splits import VALIDATION_SCENES
    from roadcast.training.data import join_licences
    from roadcast.training.occupancy.data import OccupancyData
    from roadcast.training.occupancy.run import OccupancySettings, run_occupancy_training

    if preset == "ours" and (vae_steps, end_to_end_steps) != (None, None):
        raise InputError("our preset has no VAE; the steps of those stages belong to --preset geniedrive")
    if preset != "ours" and not warp:
        raise InputError("GenieDrive's model never warps; --no-warp belongs to our preset")
    listed: OccupancyData = read_json(Path(data), OccupancyData, 16) if data else OccupancyData()
    sources: list[Any] = [*listed.scenes, *({"path": str(Path(path).absolute())} for path in scenes)]
    for name in occ3d_scenes(Path(nuscenes)) if nuscenes else ():
        place = {"path": str(Path(nuscenes or ".").absolute()), "kind": "nuscenes", "name": name}
        sources.append(place | {"validation": name in VALIDATION_SCENES})
    licence = join_licences(listed.licence, LICENCE if nuscenes else None)
    network = _given(width=width, layers=layers, mutual_control=mutual_control)
    shared = {"validate_every": validate_every, "seed": seed}
    recipe: dict[str, Any]
    if preset == "ours":
        schedule = _OURS | shared | _given(steps=steps)
        recipe = {"warped": _given(network=network | {"warp": warp}, batch=batch, schedule=schedule)}
    else:
        stages = _given(vae_steps=vae_steps, forecaster_steps=steps, end_to_end_steps=end_to_end_steps)
        recipe = {"geniedrive": _given(network=network, licence=licence, batch=batch) | stages | shared}
    count = derived if derived is not None else 0 if nuscenes else _DERIVED
    with validating("training"):
        settings = OccupancySettings.model_validate(
            {"data": {"licence": licence, "scenes": sources}, "derived": count, "seed": seed, **recipe}
        )
    return run_occupancy_training(settings, Path(root or Path(data or ".").parent), Path(out), device, resume)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
