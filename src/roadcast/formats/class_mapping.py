"""Other people's class numbers, turned into Occ3D's."""

import csv
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from jaxtyping import Integer, UInt8

from roadcast.errors import InputError
from roadcast.formats.files import PathLike, read_json, read_lines, read_text
from roadcast.scene.classes import CLASSES, ROAD

Classes: TypeAlias = PathLike | Mapping[Any, str]
"""The name of a built-in mapping, a JSON or CSV file, or Occ3D's name for each id."""


def _grouped(**ids: Iterable[int]) -> dict[int, str]:
    return {number: name for name, numbers in ids.items() for number in numbers}


_OPENOCC_THINGS = (
    "car", "truck", "trailer", "bus", "construction_vehicle", "bicycle", "motorcycle", "pedestrian", "traffic_cone",
    "barrier",
)  # fmt: skip
BUILT_IN = {
    "occ3d": dict(enumerate(CLASSES)),
    "openocc": dict(enumerate(_OPENOCC_THINGS + CLASSES[ROAD:])),
    "lidarseg": _grouped(
        free=(0, 31), others=(1, 5, 7, 8, 10, 11, 13, 19, 20, 29), pedestrian=(2, 3, 4, 6), barrier=(9,),
        traffic_cone=(12,), bicycle=(14,), bus=(15, 16), car=(17,), construction_vehicle=(18,), motorcycle=(21,),
        trailer=(22,), truck=(23,), driveable_surface=(24,), other_flat=(25,), sidewalk=(26,), terrain=(27,),
        manmade=(28,), vegetation=(30,),
    ),
    "semantickitti": _grouped(
        free=(0, 1), car=(10, 252), bicycle=(11, 31, 253), bus=(13, 16, 256, 257), motorcycle=(15, 32, 255),
        truck=(18, 20, 258, 259), pedestrian=(30, 254), driveable_surface=(40, 44, 60), sidewalk=(48,),
        other_flat=(49,), manmade=(50, 51, 52, 80, 81), vegetation=(70, 71), terrain=(72,), others=(99,),
    ),
}  # fmt: skip
_SPELLINGS = {"drivable_surface": "driveable_surface", "man_made": "manmade", "other": "others"}
_LISTED = 8
_COLUMNS = 32  # that are looked at


class ClassMapping:
    def __init__(self, classes: Classes) -> None:
        self.name = "the class mapping" if isinstance(classes, Mapping) else str(classes)
        self._labels: dict[int, int] = {}
        for key, name in self._pairs(classes):
            number, label = _id(key), _label(name)
            if number is None:
                raise InputError(f"{self.name}: the id {str(key)[:40]!r} is not a whole number")
            if label is None:
                raise InputError(f"{self.name}: id {number} maps to {str(name)[:40]!r}; use {', '.join(CLASSES)}")
            if self._labels.setdefault(number, label) != label:
                raise InputError(f"{self.name}: id {number} maps to both {CLASSES[self._labels[number]]} and {name}")
        if not self._labels:
            raise InputError(f"{self.name}: lists no ids; each row needs a whole number and an Occ3D class name")

    @staticmethod
    def _pairs(classes: Classes) -> Iterable[tuple[object, object]]:
        if isinstance(classes, Mapping):
            return classes.items()
        if str(classes).lower() in BUILT_IN:
            return BUILT_IN[str(classes).lower()].items()
        if not (path := Path(classes)).exists():
            raise InputError(f"unknown classes {str(classes)!r}: give {', '.join(BUILT_IN)} or a file that exists")
        if path.suffix.lower() == ".json" or read_text(path, 1).lstrip().startswith("{"):
            return read_json(path, dict[str, str], 1).items()
        try:
            return _table(read_lines(path, 1), path)
        except csv.Error as error:
            raise InputError(f"{path}: {error}") from error

    def __call__(self, ids: Integer[np.ndarray, "*shape"], source: object) -> UInt8[np.ndarray, "*shape"]:
        """Occ3D's labels for the ids in the file `source`."""
        if ids.dtype.kind not in "iub" and not (ids.dtype.kind == "f" and (ids == ids.round()).all()):
            raise InputError(f"{source}: labels must be whole numbers, but these are {ids.dtype}")
        known = np.array(sorted(self._labels))
        places = np.searchsorted(known, ids).clip(max=len(known) - 1)
        if (unmapped := np.unique(ids[known[places] != ids])).size:
            listed = ", ".join(map(str, unmapped[:_LISTED])) + " and more" * (unmapped.size > _LISTED)
            advice = "give your own mapping with --classes" if self.name.lower() in BUILT_IN else "map every id"
            raise InputError(f"{source}: holds the id {listed}, for which {self.name} has no class; {advice}")
        return np.array([self._labels[number] for number in known.tolist()], np.uint8)[places]


def _id(cell: object) -> int | None:
    match = re.fullmatch(r"([+-]?\d{1,12})(?:[.,]0+)?", str(cell).strip().replace("\N{MINUS SIGN}", "-"))
    return int(match[1]) if match else None


def _label(cell: object) -> int | None:
    name = re.sub(r"[\s-]+", "_", str(cell).strip().lower())
    name = _SPELLINGS.get(name, name)
    return CLASSES.index(name) if name in CLASSES else None


def _table(lines: list[str], path: Path) -> list[tuple[str, str]]:
    """The ids are the column of whole numbers and the classes that of Occ3D's names; a header settles any doubt."""
    lines = [line.strip(" ") for line in lines if line and not line.startswith("# ")]
    readings = [
        [[cell.strip() for cell in row[:_COLUMNS]] for row in csv.reader(lines, delimiter=mark, skipinitialspace=True)]
        for mark in ",;\t|: "
    ]
    rows = [row for row in max(readings, key=lambda rows: sum(map(_is_entry, rows))) if any(row)]
    start = next((index for index, row in enumerate(rows) if any(_id(cell) is not None for cell in row)), len(rows))
    header = rows[start - 1] if start else []
    if not (entries := [row for row in rows[start:] if row != header]):
        return []
    width = max(map(len, entries))
    columns = list(zip(*(row + [""] * (width - len(row)) for row in entries), strict=True))
    chosen = []
    for parse, word in ((_id, "id"), (_label, "occ3d")):
        counts = [sum(parse(cell) is not None for cell in column) for column in columns]
        titles = [re.findall(r"[a-z\d]+", title.lower()) for title in header[:width]]
        named = [index for index, title in enumerate(titles) if word in title and counts[index]]
        best = named or [index for index, count in enumerate(counts) if count == max(counts)]
        if len({columns[index] for index in best}) > 1:
            raise InputError(f"{path}: name the column of your ids 'id', and that of Occ3D's class names 'occ3d'")
        chosen.append(columns[best[0]])
    return list(zip(*chosen, strict=True))


def _is_entry(row: list[str]) -> bool:
    return any(_id(cell) is not None for cell in row) and any(_label(cell) is not None for cell in row)
