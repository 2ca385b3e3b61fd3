"""The runs that an export takes: finding and checking them, splitting them, and saying where they came from."""

import contextlib
import importlib.metadata
import logging
import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import numpy as np
from jaxtyping import Int
from pydantic import Field

from roadcast.errors import InputError
from roadcast.exporting.workers import each
from roadcast.formats.files import PathLike, check_output_folder, staged_folder, write_json
from roadcast.formats.nuscenes.origin import Bounds
from roadcast.formats.nuscenes.schema import token
from roadcast.formats.run import Run, find_runs, is_run
from roadcast.geometry.camera import Record
from roadcast.pipeline.video_models.base import Labels
from roadcast.scene.roadmap import Side

FORMAT = 1
MANIFEST = "roadcast.json"
SPLITS = ("train", "val")
Runs = PathLike | Run | Iterable[PathLike | Run]
_log = logging.getLogger(__name__)


class Selection(Record):
    validation: Annotated[float, Field(ge=0, le=1)]
    labels: Labels


@dataclass(frozen=True)
class Source:
    """The little that is kept of a run while the others are written."""

    folder: Path
    frames: int
    fps: float
    cameras: list[str]
    labels: Labels
    model: str
    licences: dict[str, str]
    digest: str
    """Of all that decides its content."""
    drive: str
    """Variations of one scene share it."""
    ground: str
    """Runs on the same map share it."""
    bounds: Bounds
    """Of the ego's path."""
    height: float
    """Of the ground at the start."""
    keep: Side
    split: Literal["train", "val"] = "train"

    def frames_at(self, rate: float) -> Int[np.ndarray, "n"]:
        """The frames nearest to `rate` times a second; all of them if the run has fewer."""
        frames = np.round(np.arange(0, self.frames, max(1, self.fps / rate))).astype(int)
        return frames[frames < self.frames]


@dataclass(frozen=True)
class Export:
    folder: Path
    report: dict[str, Any]
    """The content of its roadcast.json."""


def _source(folder: Path) -> Source:
    run = Run(folder)
    scene, content, model = run.scene, (folder / "scene.json").read_bytes(), str(run.report["model"].get("name"))
    settings = {name: run.report["settings"][name] for name in ("frames", "fps", "cameras")}
    path = scene.ego_trajectory().pose(np.arange(settings["frames"]) / settings["fps"])[:, :3, 3]
    return Source(
        folder=folder,
        **settings,
        labels=run.report["labels"],
        model=model,
        licences=run.licences,
        digest=token(content, run.rig, settings, model),
        drive=token(scene.seed, scene.ego.states),
        ground=token(scene.map.model_dump_json() if scene.map.drivable else content),
        bounds=tuple(np.r_[path[:, :2].min(axis=0), path[:, :2].max(axis=0)].tolist()),
        height=float(path[0, 2]),
        keep=scene.map.keep,
    )


def gather(runs: Runs, selection: Selection) -> list[Source]:
    """A run with worse labels than asked for is refused if it was named, and left out if a folder held it."""
    listed = [runs] if isinstance(runs, str | os.PathLike | Run) else list(runs)
    given = [run.folder if isinstance(run, Run) else Path(run) for run in listed]
    if not given:
        raise InputError("name at least one run, or a folder of runs")
    folders = {found.resolve(): found for place in given for found in find_runs(place)}
    named = {place.resolve() for place in given if is_run(place)}
    with each(lambda folder, _: _source(folder), [*map(Path.absolute, folders.values())], "Reading") as read:
        sources = list(read)
    worse = get_args(Labels)[: get_args(Labels).index(selection.labels)]
    taken = [source for source in sources if source.labels not in worse]
    for source in (source for source in sources if source.labels in worse):
        fault = f"{source.folder}: its labels are '{source.labels}', so some things in its pictures have no box"
        if source.folder.resolve() in named or not taken:
            raise InputError(f"{fault}; pass --labels {source.labels} to export it all the same")
        _log.warning("%s. It is left out; --labels %s takes it.", fault, source.labels)
    return _split(taken, selection.validation)


def _split(sources: list[Source], share: float) -> list[Source]:
    """Whole drives are held out, so that no scene is in both splits under different weather."""
    drives = sorted({source.drive for source in sources})
    count = round(share * len(drives))
    if 0 < share < 1:
        count = min(max(count, 1), len(drives) - 1)
    held_out = set(drives[:count])
    return [replace(source, split="val") if source.drive in held_out else source for source in sources]


@contextlib.contextmanager
def staged_export(out: Path, overwrite: bool, contents: Collection[str]) -> Iterator[Path]:
    """A real dataset has the same names as an export, so only a folder with our manifest is ever replaced."""
    check_output_folder(out, overwrite, (*contents, MANIFEST) if (out / MANIFEST).is_file() else ())
    with staged_folder(out, overwrite, (*contents, MANIFEST)) as folder:
        yield folder


def write_manifest(
    folder: Path, layout: str, options: Selection, sources: dict[str, Source], counts: dict[str, int]
) -> dict[str, Any]:
    """`sources` are keyed by their names in the export."""
    report = {
        "format": FORMAT,
        "roadcast": importlib.metadata.version("roadcast"),
        "layout": layout,
        "settings": options.model_dump(mode="json"),
        "counts": counts,
        "licences": sorted({licence for source in sources.values() for licence in source.licences.values()}),
        "runs": [
            {"name": name, "run": source.folder.name}
            | {field: getattr(source, field) for field in ("split", "labels", "model", "licences")}
            for name, source in sources.items()
        ],
    }
    write_json(folder / MANIFEST, report)
    return report
