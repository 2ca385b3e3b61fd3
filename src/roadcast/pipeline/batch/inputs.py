"""Looking at what jobs read, before any is made: whether it is sound, and whether it is what it was."""

import functools
import hashlib
import importlib.metadata
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from roadcast.errors import InputError
from roadcast.formats.files import MEGABYTE, read_text, require_file
from roadcast.formats.images import read_image
from roadcast.formats.maps import map_file
from roadcast.formats.scene_file import MAX_MEGABYTES, load_scene
from roadcast.formats.script_file import load_script
from roadcast.formats.trajectory_csv import choose_trajectory
from roadcast.pipeline.authoring import BUILT_IN_READER, open_reader
from roadcast.pipeline.batch.jobs import Job
from roadcast.pipeline.batch.settings import FILES, locate
from roadcast.pipeline.editing import open_scene
from roadcast.pipeline.plan import as_requested, rig_for
from roadcast.pipeline.video_models import DRAFT, open_model
from roadcast.pipeline.video_models.base import Options, VideoModel
from roadcast.progress import track

_SAMPLES = 32  # a larger file is known by its size and this many megabytes, spread through it
_log = logging.getLogger(__name__)


def open_models(jobs: Iterable[Job]) -> dict[str, VideoModel]:
    """By the name that the list gives. Refuses an unknown model, or an option that it cannot use."""
    distinct = {str([job.settings.get(key) for key in ("model", *Options.model_fields)]): job for job in jobs}
    return {_model_name(job): open_model((request := job.request()).model, request) for job in distinct.values()}


def _model_name(job: Job) -> str:
    return job.settings.get("model", "small")


def recipes_of(jobs: Iterable[Job], models: dict[str, VideoModel]) -> dict[str, dict[str, Any]]:
    """For each job, all that decides its run: the settings, and a digest of each file that they name."""
    digest, version, recipes = functools.cache(_digest), importlib.metadata.version("roadcast"), {}
    for job in jobs:
        settings = dict(job.settings)
        if "://" in settings.get("reader", ""):  # an endpoint's address may hold a secret, and runs get shared
            settings["reader"] = f"endpoint {hashlib.sha256(settings['reader'].encode()).hexdigest()[:8]}"
        files = {key: Path(locate(key, settings[key], job.base)) for key in _named_files(job)}
        if _model_name(job) != DRAFT:
            files["model"] = models[_model_name(job)].folder
        digests = {key: digest(file, key == "scene") for key, file in sorted(files.items())}
        inputs = {key: value for key, value in digests.items() if value}
        recipes[job.name] = {"settings": settings, "inputs": inputs | {"roadcast": version}}
    return recipes


def difference(old: dict[str, Any], new: dict[str, Any]) -> str | None:
    """What two recipes differ in. A file may move or vanish, but not change."""
    for key in sorted({*old["settings"], *new["settings"], *new["inputs"]}):
        before, now = (recipe["settings"].get(key, "the default") for recipe in (old, new))
        if key in old["inputs"] and key in new["inputs"]:
            if old["inputs"][key] != new["inputs"][key]:
                return f"another version of {key if key == 'roadcast' else f'its {key}'}"
        elif before != now:
            return f"{key} {before}, where the list now has {now}"
    return None


def _named_files(job: Job) -> list[str]:
    return [key for key in FILES if key in job.settings and job.settings[key] not in FILES[key]]


def _digest(path: Path, is_scene: bool) -> str | None:
    """Of a file, of all that a folder holds, or of a scene with its photos and grids. None if it cannot be read."""
    path = path / "scene.json" if (path / "scene.json").is_file() else path
    files = sorted(file for file in path.rglob("[!.]*") if file.is_file()) if path.is_dir() else [path]
    digest = hashlib.sha256()
    try:
        if is_scene and '"file"' in read_text(path, MAX_MEGABYTES):  # a simulated one is not worth parsing
            scene = load_scene(path)
            named = [file for photo in scene.photos for file in (photo.file, photo.depth) if file]
            files += [file for file in (*named, *(grid.file for grid in scene.occupancy)) if file.is_file()]
        for file in files:
            require_file(file)
            with file.open("rb") as stream:
                digest.update(str(size := file.stat().st_size).encode())
                for offset in range(0, size, max(MEGABYTE, size // _SAMPLES)):
                    stream.seek(offset)
                    digest.update(stream.read(MEGABYTE))
    except (OSError, InputError):
        return None
    return digest.hexdigest()[:16]


def find_faults(jobs: list[Job]) -> dict[str, str]:
    """Why jobs cannot be made, as far as that is quick to tell. Variations of one item share its reading."""
    remembered = functools.lru_cache(maxsize=1)
    read_scene, read_words, read_picture = remembered(load_scene), remembered(_read_sentence), remembered(read_image)

    def check(job: Job) -> None:
        request, files = job.request(), _named_files(job)
        for key in files:
            if not Path(file := getattr(request, key)).exists():
                words = f"; {key} takes a file or {', '.join(FILES[key])}" if FILES[key] else ""
                raise InputError(f"{file}: no such file{words}")
        if request.text and request.reader == BUILT_IN_READER:
            read_words(request.text)
        if request.script:
            load_script(request.script)
        if request.image:
            read_picture(Path(request.image))
        if "road" in files:
            map_file(Path(request.road))
        if "trajectory" in files:
            choose_trajectory(request.trajectory, 0, 0)
        scene = read_scene(request.scene) if "scene" in files else None
        if scene and (edit := job.edit):
            edit.apply(*open_scene(scene, edit.start))
        rig_for(request, scene.rig if scene else None, bool(scene and as_requested(scene, request, []).photos))

    faults, verdicts = {}, {}
    for job in track(jobs, "Checking"):
        if (alike := str(job.settings | {"seed": None})) not in verdicts:
            try:
                check(job)
                verdicts[alike] = ""
            except (InputError, OSError) as error:
                verdicts[alike] = str(error)
        if verdicts[alike]:
            faults[job.name] = verdicts[alike]
    return faults


def _read_sentence(text: str) -> None:
    if unused := open_reader(BUILT_IN_READER, None, "auto")(text).unused:
        _log.warning('In "%s", these parts have no effect: %s.', text, ", ".join(f'"{part}"' for part in unused))
