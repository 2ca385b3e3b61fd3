"""The names of a batch's runs, which are also their folders."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from roadcast.errors import InputError
from roadcast.formats.batch_list import SOURCES
from roadcast.pipeline.batch.settings import FILES

INDEX = "index.json"


def _slug(text: str, longest: int = 24) -> str:
    """If it is cut short, a hash of the whole keeps it apart from others."""
    slug = re.sub(r"[\W_]+", "-", text.lower()).strip("-") or "run"
    return (
        slug
        if len(slug.encode()) <= longest
        else f"{slug.encode()[: longest - 7].decode(errors='ignore')}-{short_hash(slug)}"
    )


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]


def _file_label(file: str) -> str:
    path = Path(file)
    return _slug(path.parent.name or path.stem if path.name in ("scene.json", "script.json") else path.stem, 40)


def source_label(settings: Mapping[str, Any]) -> str:
    key = next(key for key in SOURCES if key in settings)
    return _slug(settings[key], 64) if key == "text" else _file_label(settings[key])


def label(key: str, value: Any) -> str:
    if isinstance(value, int | float):
        return key + str(value).removesuffix(".0")
    return _file_label(value) if key in FILES else str(value)


def edit_label(edit: Mapping[str, Any] | None) -> str:
    if not edit:
        return "unedited"
    verbs = [verb for verb in ("remove", "move", "insert") if verb in edit]
    return _slug(edit["name"]) if "name" in edit else "-".join([*verbs, short_hash(json.dumps(edit))])


def free_name(name: str, identity: str, is_given: bool, taken: Collection[str]) -> str:
    """Names differ in more than case, and are folders on every system."""
    if not re.fullmatch(r"\w([\w .+()-]*[\w)-])?", name) or len(name.encode()) > 200 or name.casefold() == INDEX:
        raise InputError(f"{name[:60]!r} cannot name a folder; use up to 200 letters, digits, spaces and . _ -")
    if name.casefold() in taken and is_given:
        raise InputError(f"another run is named {name!r} already")
    return f"{name}_{short_hash(identity)}" if name.casefold() in taken else name
