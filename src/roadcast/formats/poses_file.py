"""POSES.txt: a row-major 3x4 `world_from_ego` a line, half a second apart."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from roadcast.errors import InputError
from roadcast.formats.files import PathLike, about, read_lines, staged_file
from roadcast.formats.table import Table, find_table
from roadcast.geometry import pose
from roadcast.occupancy.sequence import INTERVAL, Poses

MAX_MEGABYTES = 16
MAX_SPEED = 90.0
JITTER = 0.2
"""Seconds by which a step may differ from the interval; nuScenes' key frames are not evenly spaced."""
_MAX_TURN = np.radians(75)  # between poses
_MAX_TILT = np.radians(40)
_DRIFT = 2.0  # metres by which motion across the car's x axis may exceed that along it
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")  # not a spreadsheet's error, such as #REF!
_LAST_ROW = (0, 0, 0, 1)
_EGO_AXES = "poses are world_from_ego, with x forward, y left and z up"
_QUATERNION = ["qw", "qx", "qy", "qz", "x", "y", "z"]
_SPELLINGS = {
    r"[a-z]+_?([0-4])_?([0-4])": r"m\1\2",
    r"(?:t|p|pos|position|translation)[_. ]?([xyz])": r"\1",
    r"(?:q|quat|rotation|orientation)[_. ]?([wxyz])": r"q\1",
    r"t|time_?stamp": "time",
}


def read_poses(path: PathLike) -> Poses:
    """Named columns in any order; or lines of 12 or 16 numbers, or 4x4 matrices on four lines, below any header."""
    text = read_lines(Path(path), MAX_MEGABYTES)
    with about(path):
        table = find_table(text, _usual_name, _layout)
        matrices, lines = _by_name(table) if table else _by_place(text)
    return checked_poses(matrices, str(path), [f"line {line}" for line in lines])


def take_poses(given: PathLike | ArrayLike) -> tuple[Poses, str]:
    """From a file or a caller's matrices, with what to call them in a message."""
    if isinstance(given, str | os.PathLike):
        return read_poses(given), str(given)
    return checked_poses(np.asarray(given, float), "the poses"), "the poses"


def write_poses(path: PathLike, world_from_ego: Poses) -> None:
    with staged_file(Path(path)) as staging:
        np.savetxt(staging, world_from_ego[:, :3].reshape(-1, 12), "%.15g")


def _usual_name(name: str) -> str:
    return next(
        (found.expand(usual) for form, usual in _SPELLINGS.items() if (found := re.fullmatch(form, name))), name
    )


def _layout(names: set[str]) -> list[str]:
    """Those of the names that make a pose: a matrix row by row, counted from 0 or 1, or `_QUATERNION`."""
    layouts = [[str(cell) for cell in range(count)] for count in (16, 12)]
    for first in (0, 1):
        cells = [[f"m{row + first}{column + first}" for column in range(4)] for row in range(4)]
        for shift in ([row[3] for row in cells], "xyz", [f"t{row + first}" for row in range(3)]):
            upper = [name for row, last in zip(cells[:3], shift, strict=False) for name in (*row[:3], last)]
            layouts += [upper + cells[3], upper]
    return next((layout for layout in (*layouts, _QUATERNION) if names.issuperset(layout)), [])


def _by_name(table: Table) -> tuple[Poses, list[int]]:
    """The file's matrices, unchecked, and the line of each."""
    layout = _layout(set(table.names))
    for name in layout:
        table.check_unit(name, {"m"})
    if not (rows := dict(table.rows(layout))):
        raise InputError("holds no poses below its header")
    if "time" in table.names:
        gaps = np.diff([time for _, (time,) in table.rows(["time"])])
        if not any((np.abs(gaps / unit - INTERVAL) <= JITTER).all() for unit in (1, 1e3, 1e6, 1e9)):
            raise InputError(f"by their times, the poses are not {INTERVAL} s apart; keep one for each {INTERVAL} s")
    values = np.array(list(rows.values()))
    if layout != _QUATERNION:
        return values.reshape(len(rows), -1, 4), list(rows)
    if (odd := ~(np.abs(np.hypot.reduce(values[:, :4], axis=1) - 1) < 0.02)).any():
        raise InputError(f"line {list(rows)[odd.argmax()]} does not hold a unit quaternion")
    return pose.from_quaternion(values[:, :4], values[:, 4:]), list(rows)


def _by_place(text: list[str]) -> tuple[Poses, list[int]]:
    """The same without names. A matrix's line is the one on which it begins."""
    rows: dict[int, list[float]] = {}
    header: list[str] = []
    for number, line in enumerate(text, 1):
        if not line or not (cells := _cells(line)) or cells == header:
            continue
        values = [_number(cell) for cell in cells]
        if not rows and 2 * values.count(None) >= len(values):
            header = cells
        elif None in values:
            raise InputError(f"line {number}: {cells[values.index(None)][:40]!r} is not a number")
        else:
            rows[number] = values  # type: ignore[assignment]
    if not rows:
        raise InputError("holds no poses; each line needs the 12 numbers of a row-major 3x4 matrix")
    lines, width = list(rows), len(next(iter(rows.values())))
    stacked = width == 4 and len(rows) % 4 == 0 and tuple(rows[lines[3]]) == _LAST_ROW
    for number, row in rows.items():
        if len(row) != width or not (stacked or width in (12, 16)):
            raise InputError(
                f"line {number} has {len(row)} numbers; every line needs the 12 of a row-major 3x4 matrix, "
                "or the 16 of a 4x4, unless a header names r00 ... r22, x, y, z or qw, qx, qy, qz, x, y, z"
            )
    return np.reshape(list(rows.values()), (-1, 3 if width == 12 else 4, 4)), lines[:: 4 if stacked else 1]


def _cells(line: str) -> list[str]:
    """Commas are decimal where quotes, semicolons, tabs, bars or spaces do the separating."""
    line = re.sub(r'"[^"]*"', lambda quoted: quoted[0][1:-1].replace(",", "."), _COMMENT.sub("", line))
    line = re.sub(r"[\[\]]", " ", line).replace("\N{MINUS SIGN}", "-").strip().strip(",;|").strip()
    if len(re.findall(r"[^\s;|,][\s;|]+[^\s;|,]", line)) > 1:
        line = re.sub(r"(?<=\d),(?=\d)", ".", line)
    return re.split(r"\s*[,;|]\s*|\s+", line) if line else []


def _number(cell: str) -> float | None:
    try:
        return float(cell)
    except ValueError:
        return None


def rigid(matrices: np.ndarray, source: str, places: Sequence[str]) -> Poses:
    """3x4 or 4x4 matrices as poses, with any rounding taken out of their rotations."""
    finite = (np.abs(matrices) < 1e8).all(axis=(1, 2))
    _refuse(~finite, source, places, "holds NaN, or a number beyond 100,000 km")
    if matrices.shape[1] == 4:
        odd = np.abs(matrices[:, 3] - _LAST_ROW).max(axis=1) > 1e-4
        _refuse(odd, source, places, "does not end in 0 0 0 1; write a 4x4 matrix row by row, not column by column")
    left, scales, right = np.linalg.svd(matrices[:, :3, :3])
    bent = np.abs(scales - 1).max(axis=1) > 0.02
    _refuse(bent, source, places, "is not a rotation and a translation; write the matrix [R | t] row by row")
    _refuse(
        np.linalg.det(left @ right) < 0, source, places, "is mirrored; convert left-handed axes to right-handed ones"
    )
    return pose.from_parts(left @ right, matrices[:, :3, 3])


def checked_poses(matrices: np.ndarray, source: str, places: Sequence[str] = ()) -> Poses:
    """Refuse what cannot be a car's poses half a second apart."""
    if matrices.shape[1:] not in ((3, 4), (4, 4)) or not len(matrices):
        raise InputError(f"{source}: needs a list of 3x4 or 4x4 matrices, but has the shape {matrices.shape}")
    places = places or [f"pose {number + 1}" for number in range(len(matrices))]
    poses = rigid(matrices, source, places)
    steps = pose.invert(poses[:-1]) @ poses[1:]
    ahead, aside, up = np.abs(steps[:, :3, 3]).sum(axis=0)
    if up > ahead + _DRIFT:
        raise InputError(f"{source}: the car moves along its z axis, as a camera does (KITTI's poses); {_EGO_AXES}")
    tilted = poses[:, 2, 2] < np.cos(_MAX_TILT)
    _refuse(tilted, source, places, f"has a z axis that does not point up, like a camera's; {_EGO_AXES}")
    distances = np.linalg.norm(steps[:, :3, 3], axis=1)
    apart = f"poses must be in metres and {INTERVAL} s apart"
    far = distances > MAX_SPEED * INTERVAL
    _refuse(far, source, places[1:], f"is {distances[far][:1].sum():.0f} m from the pose before; {apart}")
    _refuse(steps[:, 0, 0] < np.cos(_MAX_TURN), source, places[1:], f"turns further than a car can; {apart}")
    if aside > ahead + _DRIFT:
        raise InputError(f"{source}: the car moves sideways, so these may be a lidar's poses, or inverted; {_EGO_AXES}")
    return poses


def _refuse(faulty: np.ndarray, source: str, places: Sequence[str], cause: str) -> None:
    if faulty.any():
        raise InputError(f"{source}: {places[int(faulty.argmax())]} {cause}")
