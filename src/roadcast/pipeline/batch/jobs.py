"""From a batch's list to one named job for each run."""

import itertools
import json
import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from roadcast.errors import InputError
from roadcast.formats.batch_list import MAX_RUNS, SOURCES, BatchList
from roadcast.formats.files import validating
from roadcast.pipeline.batch.names import edit_label, free_name, label, short_hash, source_label
from roadcast.pipeline.batch.settings import EDIT, FILES, NAMING, VARIED, locate, spelled
from roadcast.pipeline.editing import Edit
from roadcast.pipeline.plan import BUILT_IN_SCENE
from roadcast.pipeline.request import Request

_SHOWN = 10  # mistakes
_log = logging.getLogger(__name__)


class Job(NamedTuple):
    name: str
    settings: dict[str, Any]
    """As JSON values, without those at their default. Files are named as in the list."""
    base: Path
    """The folder that they are relative to."""

    def request(self, device: str = "auto") -> Request:
        located = {key: locate(key, value, self.base) for key, value in self.settings.items() if key != "edit"}
        return Request(**located, device=device)

    @property
    def edit(self) -> Edit | None:
        return EDIT.validate_python(self.settings["edit"]) if "edit" in self.settings else None


def expand(listed: BatchList, options: Mapping[str, Any], base: Path, source: str) -> list[Job]:
    """An entry's own settings come before `options`, and those before the list's shared ones."""
    jobs: dict[str, Job] = {}
    seen: set[str] = set()
    mistakes: dict[str, str] = {}
    try:
        shared = spelled(listed.shared) | spelled(options)
        for key in FILES.keys() & options:  # these are relative to the current folder, not to the list
            shared[key] = [locate(key, value, Path.cwd()) for value in shared[key]]
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    planned = 0
    for place, fields in listed.entries:
        try:
            fields = shared | spelled(fields)
            if (planned := planned + math.prod(len(fields[key]) for key in VARIED if key in fields)) > MAX_RUNS:
                break
            for name, settings in _variations(fields):
                if (identity := json.dumps([fields.get("name"), settings], sort_keys=True)) not in seen:
                    seen.add(identity)
                    name = free_name(name, identity, "name" in fields, jobs)
                    jobs[name.casefold()] = Job(name, settings, base)
        except InputError as error:
            mistakes.setdefault(str(error), place)
    if mistakes:
        lines = [f"{source}, {place}: {message}" for message, place in list(mistakes.items())[:_SHOWN]]
        raise InputError("\n".join(lines + [f"and {len(mistakes) - _SHOWN} more"] * (len(mistakes) > _SHOWN)))
    if not 0 < planned <= MAX_RUNS:
        raise InputError(f"{source}: " + (f"asks for over {MAX_RUNS:,} runs; split it" if planned else "lists no runs"))
    if planned > len(jobs):
        _log.warning("%d runs repeat others and are left out; another seed makes another run.", planned - len(jobs))
    return list(jobs.values())


def _variations(fields: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Every combination, with its name."""
    if not any(key in fields for key in SOURCES):
        raise InputError(f"has no {', '.join(SOURCES[:-1])} or {SOURCES[-1]}")
    axes = [key for key in VARIED if key in fields]
    shown = [key for key in axes if len(fields[key]) > 1 or (key in NAMING and "name" not in fields)]
    for combination in itertools.product(*(fields[key] for key in axes)):
        chosen = fields | dict(zip(axes, combination, strict=True))
        name, edit = chosen.pop("name", None), chosen.pop("edit", None)
        with validating(""):
            request = Request(**chosen)
        settings = request.model_dump(mode="json", exclude_defaults=True)
        if edit:
            if request.scene in (None, BUILT_IN_SCENE):
                raise InputError("an edit needs a scene file; roadcast scene writes one from a sentence")
            settings["edit"] = {key: value for key, value in edit.items() if key != "name"}
        labels = [edit_label(edit) if key == "edit" else label(key, getattr(request, key)) for key in shown]
        yield "_".join([name or source_label(settings), *labels]), settings


def share_of(jobs: Sequence[Job], shard: int, shards: int) -> list[Job]:
    """Shards are equal in number, and shuffled so that none gets all of one variation. They count from 0."""
    own = {job.name for job in sorted(jobs, key=lambda job: (short_hash(job.name), job.name))[shard::shards]}
    return [job for job in jobs if job.name in own]
