"""The settings that a batch's list may give, however they are typed."""

import dataclasses
import difflib
import itertools
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from roadcast.errors import InputError
from roadcast.formats.batch_list import BLANK, MAX_RUNS, tidy
from roadcast.formats.files import validating
from roadcast.formats.scene_file import with_slashes
from roadcast.geometry import rig
from roadcast.geometry.trajectory import PRESETS
from roadcast.pipeline.authoring import BUILT, DIFFUSION
from roadcast.pipeline.editing import Edit
from roadcast.pipeline.plan import BUILT_IN_SCENE
from roadcast.pipeline.request import Request
from roadcast.pipeline.video_models import DRAFT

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
NAMING = ("edit", "trajectory", "weather", "time_of_day", "rig", "seed")  # always part of a name that we choose
VARIED = ("road", "model", "start", "speed", "command", *NAMING)
_WORDS = ("weather", "time_of_day", "command", "photos")
_TUPLES = ("intrinsics", "goal", "by", "at", "colour")
EDIT = TypeAdapter(Edit)


def locate(key: str, value: Any, base: Path) -> Any:
    if key == "reader" and os.path.isdir(base / value):  # noqa: PTH112 (a URL may be no valid path)
        return str(base / value)
    return str(base / value) if key in FILES and value not in FILES[key] else value


def _check_keys(fields: Mapping[str, Any], known: Collection[str], kind: str) -> None:
    for key in (key for key in fields if key not in known):
        if near := difflib.get_close_matches(key, known, 1, 0.7):
            raise InputError(f"unknown {kind} {key[:40]!r}; did you mean {near[0]}?")
        raise InputError(f"unknown {kind} {key[:40]!r}; choose from {', '.join(sorted(known))}, or call it notes")


def spelled(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Values as Python has them, however they were typed. Each setting that can vary becomes a list."""
    _check_keys(fields, SETTINGS, "setting")
    settings = {}
    for key, value in fields.items():
        if key == "seeds":
            if isinstance(value, int | str) and str(value).isdigit():
                raise InputError(f"seeds {value} could be a count or a seed; write seed {value}, or a range like 0..9")
            key = "seed"
        if key not in VARIED:
            settings[key] = _value(key, value)
            continue
        values = value if isinstance(value, Sequence | np.ndarray) and not isinstance(value, str) else [value]
        if not 0 < len(values) <= MAX_RUNS:
            raise InputError(f"{key} needs from 1 to {MAX_RUNS:,} values")
        parts = (part for item in values for part in _alternatives(key, item))
        settings[key] = [_value(key, part) for part in itertools.islice(parts, MAX_RUNS + 1)]
    return settings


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
        return name | EDIT.dump_python(EDIT.validate_python(fields), mode="json", exclude_defaults=True)
