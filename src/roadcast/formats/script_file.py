"""A script's file."""

from pathlib import Path

from roadcast.errors import InputError
from roadcast.formats.files import PathLike, read_json, staged_file
from roadcast.formats.scene_file import check_format
from roadcast.traffic.script import Script

MAX_MEGABYTES = 1


def load_script(path: PathLike) -> Script:
    check_format(Path(path), MAX_MEGABYTES)
    return read_json(Path(path), Script, MAX_MEGABYTES)


def save_script(script: Script, path: PathLike, overwrite: bool = False) -> None:
    if Path(path).exists() and not overwrite:
        raise InputError(f"{path}: exists already; pass overwrite=True to replace it")
    with staged_file(Path(path)) as staging:
        staging.write_text(script.text(), encoding="utf-8")
