"""A script's file."""

from pathlib import Path

from roadcast.formats.files import PathLike, check_output_file, read_json, staged_file
from roadcast.traffic.script import Script

MAX_MEGABYTES = 1


def load_script(path: PathLike) -> Script:
    return read_json(Path(path), Script, MAX_MEGABYTES)


def save_script(script: Script, path: PathLike, overwrite: bool = False) -> None:
    check_output_file(Path(path), overwrite)
    with staged_file(Path(path)) as staging:
        staging.write_text(script.text(), encoding="utf-8")
