"""Making many runs at once."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from roadcast.api.arguments import File, Size

if TYPE_CHECKING:
    from roadcast.pipeline.batch.run import Batch as BatchResult

    ListOrFile: TypeAlias = File | Sequence[File | Mapping[str, Any]] | Mapping[str, Any]
    Seeds: TypeAlias = int | str | Sequence[int | str]
else:
    ListOrFile, Seeds, BatchResult = str, Sequence[str], object


def batch(
    runs: ListOrFile,
    /,
    *,
    out: File,
    seed: Seeds = (),
    weather: Sequence[str] = (),
    time_of_day: Sequence[str] = (),
    rig: Sequence[File] = (),
    model: File | None = None,
    cameras: Sequence[str] = (),
    size: Size | None = None,
    frames: int | None = None,
    fps: float | None = None,
    photos: Literal["first", "all", "none"] | None = None,
    lossless: bool = False,
    controls: bool = False,
    workers: int | None = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    shard: str | None = None,
    timeout: float | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
) -> BatchResult:
    """Make a run for each sentence or scene of a list, and each of its variations. The same command resumes.

    The settings from the seed to the controls apply to every item that does not give its own.

    Args:
        runs: A text file with a sentence or scene a line; or CSV, JSON or YAML with the options of generate.
        out: The folder that gets a folder for each run, and index.json.
        seed: Each makes a run: numbers, or a range such as 0..9.
        weather: Each makes a run: clear, rain, fog or snow.
        time_of_day: Each makes a run: day, dusk or night.
        rig: Each makes a run: "nuscenes", "front" or a rig file.
        model: "small", a model folder, or "draft" for geometry only. By default "small".
        cameras: Which of the rig's cameras to render. By default all.
        size: Of each view, as WIDTHxHEIGHT.
        frames: By default all of a scripted scene, and otherwise the model's own number.
        fps: By default the model's own.
        photos: Which of a scene's photos to use. A log needs "none" for another weather, time of day or rig.
        lossless: Also write every frame as a PNG.
        controls: Also write videos of the draft, what photos saw, the HD map and the 3D boxes.
        workers: Processes. By default one a core, as memory allows; for a full-size model, one a GPU.
        device: "auto" uses every GPU that there is.
        shard: K/N makes the Kth of N parts, from 1. By default torchrun or Slurm chooses, or else it is 1/1.
        timeout: Seconds after which a run is given up as failed.
        dry_run: Check the list and say what would be made.
        overwrite: Delete the folder's runs that the list would not make as they are. The rest are kept.
    """
    asked = {name: value for name, value in locals().items() if name not in ("runs", "out")}
    from roadcast.formats.batch_list import as_batch_list, read_batch_list
    from roadcast.formats.files import validating
    from roadcast.pipeline.batch.jobs import expand
    from roadcast.pipeline.batch.run import Execution, run_batch
    from roadcast.pipeline.batch.settings import SETTINGS

    with validating(""):
        how = Execution(**{name: asked.pop(name) for name in Execution.model_fields})
    given = {name: value for name, value in asked.items() if value is not None and value is not False}
    options = {name: value for name, value in given.items() if not isinstance(value, Sequence) or len(value)}
    if isinstance(runs, str | os.PathLike):
        jobs = expand(read_batch_list(Path(runs), SETTINGS), options, Path(runs).absolute().parent, str(runs))
    else:
        jobs = expand(as_batch_list(runs), options, Path.cwd(), "the list")
    return run_batch(jobs, Path(out), how)
