"""A trajectory as a table with the columns t, x, y and optionally heading."""

import csv
import os
import re
from pathlib import Path

from numpy.typing import ArrayLike

from roadcast.errors import InputError
from roadcast.formats.files import PathLike, read_lines
from roadcast.geometry.trajectory import PRESETS, Trajectory

MAX_MEGABYTES = 32
_HEADER_WITHIN = 50  # lines
_UNITS = {"t": {"s", "sec", "seconds"}, "x": {"m"}, "y": {"m"}, "heading": {"rad", "radians"}}
_ALIASES = {"time": "t", "yaw": "heading"}
_HEADING = re.compile(r"([^(\[]*?)(?:[(\[](.*)[)\]]|_([mun]?s|sec|[cm]?m|ft|rad|deg))?")  # a name, then perhaps a unit


def read_trajectory(path: Path) -> Trajectory:
    lines = read_lines(path, MAX_MEGABYTES)
    try:
        return Trajectory.from_path(_rows(lines))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _rows(lines: list[str]) -> list[list[float]]:
    start, separator, header = _find_header(lines)
    names = [name for name, _ in header]
    wanted = [name for name in _UNITS if name in names]
    for name in wanted:
        if names.count(name) > 1:
            raise InputError(f"more than one column is named {name}")
        if (unit := header[names.index(name)][1]) and unit not in _UNITS[name]:
            raise InputError(f"the column {name} is in {unit}; convert to seconds, metres and radians")
    columns = [names.index(name) for name in wanted]
    rows = []
    for number, line in enumerate(lines[start + 1 :], start + 2):
        cells = _cells(line, separator)
        if not any(cells) or line.startswith("# ") or line.lstrip("# ") == lines[start].lstrip("# "):
            continue
        if any(cells[len(header) :]):
            raise InputError(f"line {number} has more cells than the header; are its decimal commas unquoted?")
        cells += [""] * (max(columns) + 1 - len(cells))
        rows.append([_number(cells[column], names[column], number) for column in columns])
    return rows


def _find_header(lines: list[str]) -> tuple[int, str, list[tuple[str, str]]]:
    for index, line in enumerate(lines[:_HEADER_WITHIN]):
        for separator in ",;\t| ":
            header = [_name_and_unit(cell) for cell in _cells(line.lstrip("# "), separator)]
            if {"t", "x", "y"} <= {name for name, _ in header}:
                return index, separator, header
    raise InputError("no header line names the columns t, x and y")


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _name_and_unit(cell: str) -> tuple[str, str]:
    match = _HEADING.fullmatch(cell.lower())
    name, unit = (match[1].strip(), (match[2] or match[3] or "").strip()) if match else (cell, "")
    return _ALIASES.get(name, name), unit


def _number(cell: str, column: str, line: int) -> float:
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise InputError(f"line {line}: {column} is {cell[:40]!r}, which is not a number") from None


def choose_trajectory(given: PathLike | ArrayLike, duration: float, speed: float) -> Trajectory:
    """A named manoeuvre of that duration and speed, a CSV file, or rows."""
    if isinstance(given, str) and given.lower() in PRESETS:
        return Trajectory.preset(given.lower(), duration, speed)
    if not isinstance(given, str | os.PathLike):
        return Trajectory.from_path(given)
    if not Path(given).exists():
        raise InputError(f"unknown trajectory {str(given)!r}: give {', '.join(PRESETS)} or a CSV file that exists")
    return read_trajectory(Path(given))
