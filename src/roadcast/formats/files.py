"""Reading files within limits, and writing outputs that appear whole or not at all."""

import codecs
import contextlib
import json
import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from bs4 import UnicodeDammit
from pydantic import BaseModel, TypeAdapter, ValidationError

from roadcast.errors import InputError

MEGABYTE = 2**20
MAX_LINES, MAX_LINE = 2**20, 2**15  # as many rows as a spreadsheet has; characters
MAX_JSON_VALUES = 8_000_000
MAX_JSON_KEYS = 500_000  # where unknown ones are refused: pydantic reports on each
_BYTE_ORDER_MARKS = codecs.BOM_UTF8 + codecs.BOM_UTF16
_DOCUMENTS = (".xlsx", ".xls", ".ods", ".numbers", ".docx", ".rtf")
_FILE_MANAGERS = (".DS_Store", "Thumbs.db", "desktop.ini")  # left in a folder that someone has looked at
PathLike = str | os.PathLike[str]


def require_file(path: Path, megabytes: float = float("inf")) -> None:
    if not path.is_file():
        raise InputError(f"{path}: " + ("is not a file" if path.exists() else "no such file"))
    if path.stat().st_size > megabytes * MEGABYTE:
        raise InputError(f"{path}: larger than the limit of {megabytes} MB")


def require_folder(path: Path) -> None:
    if not path.is_dir():
        raise InputError(f"{path}: " + ("is not a folder" if path.exists() else "no such folder"))


def read_text(path: Path, megabytes: int) -> str:
    """From UTF-8, or from what Windows saves: UTF-16 with its mark, or Windows-1252. Lines end in a line feed."""
    require_file(path, megabytes)
    if not (content := path.read_bytes()).lstrip(_BYTE_ORDER_MARKS):  # the library would warn of an empty file
        return ""
    text = UnicodeDammit(content, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
    if "\0" in text or path.suffix.lower() in _DOCUMENTS:
        raise InputError(f"{path}: is not plain text; save it as CSV or text, in UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_lines(path: Path, megabytes: int) -> list[str]:
    lines = read_text(path, megabytes).removesuffix("\n").split("\n", MAX_LINES)
    if len(lines) > MAX_LINES:
        raise InputError(f"{path}: has more than the limit of {MAX_LINES:,} lines")
    if max(map(len, lines)) > MAX_LINE:
        raise InputError(f"{path}: has a line longer than the limit of {MAX_LINE:,} characters")
    return lines


@contextlib.contextmanager
def about(subject: object) -> Iterator[None]:
    """Say what a mistake was found in."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error


@contextlib.contextmanager
def validating(source: object) -> Iterator[None]:
    """Turn pydantic's report into one message about `source`."""
    try:
        yield
    except ValidationError as error:
        first = min(error.errors(include_url=False), key=lambda fault: fault["loc"] != ("format",))
        place = ".".join(str(part)[:80] for part in first["loc"])
        message = first["msg"].removeprefix("Value error, ")
        if first["type"] == "json_invalid" and "invalid escape" in message:
            message += "; write paths with / in place of \\"
        if place == "format" and isinstance(version := first["input"], int) and version > 1:
            place, message = "", f"has format {version}, which a newer roadcast wrote; upgrade to read it"
        raise InputError(": ".join(filter(None, [str(source), place, message]))) from error


def read_json(path: Path, kind: Any, megabytes: int, values: float = MAX_JSON_VALUES) -> Any:
    """Give the lists in `kind` as `Items`, or a file of many faults costs far more than a sound one."""
    text = read_text(path, megabytes)
    if len(text) > values and sum(map(text.count, ",[{")) > values:
        raise InputError(f"{path}: holds more than the limit of {values:,} values")
    is_closed = isinstance(kind, type(BaseModel)) and kind.model_config.get("extra") == "forbid"
    if is_closed and len(text) > MAX_JSON_KEYS and text.count(":") > MAX_JSON_KEYS:
        raise InputError(f"{path}: holds more than the limit of {MAX_JSON_KEYS:,} keys")
    with validating(path):
        return TypeAdapter(kind).validate_json(text)


def write_json(path: Path, content: object) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def _beside(path: Path, role: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name[:50]}.{role}-{secrets.token_hex(4)}")


@contextlib.contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """Yields a name to write to, which replaces `path` if the block succeeds."""
    staging = _beside(path, "partial")
    try:
        yield staging
        staging.replace(path)
    finally:
        staging.unlink(missing_ok=True)


def check_output_file(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file")
    if path.exists() and not overwrite:
        raise InputError(f"{path}: exists already; pass --overwrite, or overwrite=True, to replace it")


def check_output_folder(path: Path, overwrite: bool, names: Collection[str]) -> None:
    """A folder is only ever replaced if it holds nothing but the `names` that such an output has."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path}: exists and is not a folder")
    if Path.cwd().is_relative_to(path.resolve()) or os.path.ismount(path):
        raise InputError(f"{path}: is a mount point or holds the current folder; name a new folder inside it")
    if path.exists() and any(path.iterdir()):
        if others := sorted({entry.name for entry in path.iterdir()} - {*names, *_FILE_MANAGERS}):
            raise InputError(
                f"{path}: is not empty, and holds {others[0]}, which is not ours to replace; choose another folder"
            )
        if not overwrite:
            raise InputError(f"{path}: is not empty; choose another folder, or pass --overwrite to replace it")


@contextlib.contextmanager
def staged_folder(path: Path, overwrite: bool, names: Collection[str]) -> Iterator[Path]:
    """Yields a folder to fill, which becomes `path` if the block succeeds."""
    check_output_folder(path, overwrite, names)
    path = path.resolve()
    staging, previous = _beside(path, "partial"), _beside(path, "previous")
    try:
        staging.mkdir()
        yield staging
        check_output_folder(path, overwrite, names)
        if path.exists():
            path.rename(previous)
        staging.rename(path)
    finally:
        if previous.exists() and not path.exists():  # stopped between the two renames
            previous.rename(path)
        for leftover in (staging, previous):
            shutil.rmtree(leftover, ignore_errors=True)
