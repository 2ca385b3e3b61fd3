"""From a batch's list to one named job for each run."""

import dataclasses
import difflib
import hashlib
import itertools
import json
import logging
import math
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from roadcast.errors import InputError
from roadcast.formats.batch_list import BLANK, SOURCES, BatchList, tidy
from roadcast.formats.files import validating
from roadcast.formats.scene_file import with_slashes
from roadcast.geometry import rig
from roadcast.geometry.trajectory import PRESETS
from roadcast.pipeline.authoring import BUILT, DIFFUSION
from roadcast.pipeline.editing import Edit
from roadcast.pipeline.plan import BUILT_IN_SCENE
from roadcast.pipeline.request import Request
from roadcast.pipeline.video_models import DRAFT

MAX_RUNS = 200_000
INDEX = "index.json"
SETTINGS = {*Request.model_fields, "name", "edit", "seeds"} - {"history", "poses", "classes", "forecaster", "device"}
FILES: dict[str, Collection[str]] = {
    **dict.fromkeys(("script", "image", "front_video", "depth"), ()),
    "scene": [BUILT_IN_SCENE],
    "trajectory": PRESETS,
    "rig": rig.BUILT_IN,
    "road": [BUILT, DIFFUSION],
    "road_model": ["roads"],
    "model": [DRAFT, "small"],
}
"""The settings that name a file, and the words that they take in place of one."""
_NAMING = ("edit", "trajectory", "weather", "time_of_day", "rig", "seed")  # always part of a name that we choose
_VARIED = ("road", "model", "start", "speed", "command", *_NAMING)
_WORDS = ("weather", "time_of_day", "command", "photos")
_TUPLES = ("intrinsics", "goal", "by", "at", "colour")
_EDIT = TypeAdapter(Edit)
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
        return _EDIT.validate_python(self.settings["edit"]) if "edit" in self.settings else None


def locate(key: str, value: Any, base: Path) -> Any:
    if key == "reader" and os.path.isdir(base / value):  # noqa: PTH112 (a URL may be no valid path)
        return str(base / value)
    return str(base / value) if key in FILES and value not in FILES[key] else value


def expand(listed: BatchList, options: Mapping[str, Any], base: Path, source: str) -> list[Job]:
    """An entry's own settings come before `options`, and those before the list's shared ones."""
    jobs: dict[str, Job] = {}
    seen: set[str] = set()
    mistakes: dict[str, str] = {}
    try:
        shared = _spelled(listed.shared) | _spelled(options)
        for key in FILES.keys() & options:  # these are relative to the current folder, not to the list
            shared[key] = [locate(key, value, Path.cwd()) for value in shared[key]]
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    planned = 0
    for place, fields in listed.entries:
        try:
            fields = shared | _spelled(fields)
            if (planned := planned + math.prod(len(fields[key]) for key in _VARIED if key in fields)) > MAX_RUNS:
                break
            for name, settings in _variations(fields):
                if (identity := json.dumps([fields.get("name"), settings], sort_keys=True)) not in seen:
                    seen.add(identity)
                    name = _free_name(name, identity, "name" in fields, jobs)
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


def _check_keys(fields: Mapping[str, Any], known: Collection[str], kind: str) -> None:
    for key in (key for key in fields if key not in known):
        if near := difflib.get_close_matches(key, known, 1, 0.7):
            raise InputError(f"unknown {kind} {key[:40]!r}; did you mean {near[0]}?")
        raise InputError(f"unknown {kind} {key[:40]!r}; choose from {', '.join(sorted(known))}, or call it notes")


def _spelled(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Values as Python has them, however they were typed. Each setting that can vary becomes a list."""
    _check_keys(fields, SETTINGS, "setting")
    spelled = {}
    for key, value in fields.items():
        if key == "seeds":
            if isinstance(value, int | str) and str(value).isdigit():
                raise InputError(f"seeds {value} could be a count or a seed; write seed {value}, or a range like 0..9")
            key = "seed"
        if key not in _VARIED:
            spelled[key] = _value(key, value)
            continue
        values = value if isinstance(value, Sequence | np.ndarray) and not isinstance(value, str) else [value]
        if not 0 < len(values) <= MAX_RUNS:
            raise InputError(f"{key} needs from 1 to {MAX_RUNS:,} values")
        parts = (part for item in values for part in _alternatives(key, item))
        spelled[key] = [_value(key, part) for part in itertools.islice(parts, MAX_RUNS + 1)]
    return spelled


def _alternatives(key: str, value: Any) -> Iterator[Any]:
    """A text may hold several, such as "rain|fog" or "0..9"."""
    if not isinstance(value, str) or key == "edit":
        yield value
        return
    if key == "seed" and re.search(r"\d[,. ]\d{3}\b", value):
        raise InputError(f"seed {value[:40]!r} could be one number or several; write 1234 for one, or 1|234")
    for part in re.split(r"\s*[|,;]\s*" if key in ("seed", *_WORDS) else r"\s*\|\s*", value):
        if key == "seed" and (span := re.fullmatch(r"(\d{1,19})\s*(?:\.\.|-|\N{EN DASH})\s*(\d{1,19})", part)):
            if int(span[1]) > int(span[2]):
                raise InputError(f"the seeds {part} run backwards")
            yield from range(int(span[1]), int(span[2]) + 1)
        else:
            yield part


def _value(key: str, value: Any) -> Any:
    if key == "edit":
        return _edit(value)
    if key in FILES or key in ("name", "reader"):
        if not isinstance(value, str | int | os.PathLike):
            raise InputError(f"{key} must be a name" + " or a file" * (key != "name"))
        text = with_slashes(str(value))
        return text.lower() if text.lower() in FILES.get(key, ()) else text
    if key == "cameras" and not all(isinstance(name, str) for name in (value if isinstance(value, Sequence) else [0])):
        raise InputError("cameras must be names, such as CAM_FRONT")
    if not isinstance(value, str):
        return value
    if key in _TUPLES:
        return re.split(r"[\s,;]+", value)
    if key in ("text", "prompt"):
        return " ".join(value.split())
    return value.lower() if key in _WORDS else re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", value)


def _edit(given: Any) -> dict[str, Any] | None:
    """The edit's checked fields, and its name if it has one."""
    if given is None or (isinstance(given, str) and given.lower() in (*BLANK, "none")):
        return None
    if not isinstance(given, Mapping):
        raise InputError("an edit is none, or options of roadcast edit: edit.remove, edit.insert, edit.at and so on")
    fields = tidy(given)
    name = {"name": _value("name", fields.pop("name"))} if "name" in fields else {}
    _check_keys(fields, [field.name for field in dataclasses.fields(Edit)], "option of an edit")
    for key, value in fields.items():
        if isinstance(value, str) and key != "move":
            fields[key] = value.split() if key in ("remove", "path") else _value("at" if key == "size" else key, value)
    with validating("edit"):
        return name | _EDIT.dump_python(_EDIT.validate_python(fields), mode="json", exclude_defaults=True)


def _variations(fields: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Every combination, with its name."""
    if not any(key in fields for key in SOURCES):
        raise InputError(f"has no {', '.join(SOURCES[:-1])} or {SOURCES[-1]}")
    axes = [key for key in _VARIED if key in fields]
    shown = [key for key in axes if len(fields[key]) > 1 or (key in _NAMING and "name" not in fields)]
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
        labels = [_edit_label(edit) if key == "edit" else _label(key, getattr(request, key)) for key in shown]
        yield "_".join([name or _source_label(settings), *labels]), settings


def _slug(text: str, longest: int = 24) -> str:
    """If it is cut short, a hash of the whole keeps it apart from others."""
    slug = re.sub(r"[\W_]+", "-", text.lower()).strip("-") or "run"
    return (
        slug
        if len(slug.encode()) <= longest
        else f"{slug.encode()[: longest - 7].decode(errors='ignore')}-{_hash(slug)}"
    )


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]


def _file_label(file: str) -> str:
    path = Path(file)
    return _slug(path.parent.name or path.stem if path.name in ("scene.json", "script.json") else path.stem, 40)


def _source_label(settings: Mapping[str, Any]) -> str:
    key = next(key for key in SOURCES if key in settings)
    return _slug(settings[key], 64) if key == "text" else _file_label(settings[key])


def _label(key: str, value: Any) -> str:
    if isinstance(value, int | float):
        return key + str(value).removesuffix(".0")
    return _file_label(value) if key in FILES else str(value)


def _edit_label(edit: Mapping[str, Any] | None) -> str:
    if not edit:
        return "unedited"
    verbs = [verb for verb in ("remove", "move", "insert") if verb in edit]
    return _slug(edit["name"]) if "name" in edit else "-".join([*verbs, _hash(json.dumps(edit))])


def _free_name(name: str, identity: str, is_given: bool, taken: Collection[str]) -> str:
    """Names differ in more than case, and are folders on every system."""
    if not re.fullmatch(r"\w([\w .+()-]*[\w)-])?", name) or len(name.encode()) > 200 or name.casefold() == INDEX:
        raise InputError(f"{name[:60]!r} cannot name a folder; use up to 200 letters, digits, spaces and . _ -")
    if name.casefold() in taken and is_given:
        raise InputError(f"another run is named {name!r} already")
    return f"{name}_{_hash(identity)}" if name.casefold() in taken else name


def share_of(jobs: Sequence[Job], shard: int, shards: int) -> list[Job]:
    """Shards are equal in number, and shuffled so that none gets all of one variation. They count from 0."""
    own = {job.name for job in sorted(jobs, key=lambda job: (_hash(job.name), job.name))[shard::shards]}
    return [job for job in jobs if job.name in own]
