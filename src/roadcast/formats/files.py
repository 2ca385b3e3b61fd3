"""Reading files within limits, and writing outputs that appear whole or not at all."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from roadcast.errors import InputError

MEGABYTE = 2**20
PathLike = str | os.PathLike[str]


def require_file(path: Path, megabytes: float = float("inf")) -> None:
    if not path.is_file():
        raise InputError(f"{path}: " + ("is not a file" if path.exists() else "no such file"))
    if path.stat().st_size > megabytes * MEGABYTE:
        raise InputError(f"{path}: larger than the limit of {megabytes} MB")


def read_text(path: Path, megabytes: int) -> str:
    require_file(path, megabytes)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error


@contextlib.contextmanager
def validating(source: object) -> Iterator[None]:
    """Turn pydantic's report into one message about `source`."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        message = first["msg"].removeprefix("Value error, ")
        raise InputError(": ".join(filter(None, [str(source), place, message]))) from error


def read_json(path: Path, kind: Any, megabytes: int) -> Any:
    with validating(path):
        return TypeAdapter(kind).validate_json(read_text(path, megabytes))


def _beside(path: Path, role: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name[:100]}.{role}-{secrets.token_hex(4)}")


@contextlib.contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """Yields a name to write to, which replaces `path` if the block succeeds."""
    staging = _beside(path, "partial")
    try:
        yield staging
        staging.replace(path)
    finally:
        staging.unlink(missing_ok=True)


def check_output_folder(path: Path, overwrite: bool, names: Collection[str]) -> None:
    """A folder is only ever replaced if it holds nothing but the `names` that such an output has."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path}: exists and is not a folder")
    if Path.cwd().is_relative_to(path.resolve()) or os.path.ismount(path):
        raise InputError(f"{path}: is a mount point or holds the current folder; name a new folder inside it")
    if path.exists() and any(path.iterdir()):
        if others := sorted({entry.name for entry in path.iterdir()} - {*names, ".DS_Store"}):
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
    staging = _beside(path, "partial")
    staging.mkdir()
    try:
        yield staging
        check_output_folder(path, overwrite, names)
        previous = path.rename(_beside(path, "previous")) if path.exists() else None
        staging.rename(path)
        if previous:
            shutil.rmtree(previous)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
