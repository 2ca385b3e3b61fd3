"""A table of numbers whose columns are known by their names, as spreadsheets and scripts write it."""

import csv
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from roadcast.errors import InputError

HEADER_WITHIN = 50  # lines
_HEADING = re.compile(r"([^(\[]*?)(?:[(\[](.*)[)\]]|_([mun]?s|sec|[cm]?m|ft|rad|deg))?")  # a name, then perhaps a unit


class Table(NamedTuple):
    lines: list[str]
    start: int
    """The header's line, from 0."""
    height: int
    """2 if a row of units lies under the names."""
    separator: str
    names: list[str]
    units: list[str]

    def check_unit(self, name: str, allowed: Collection[str]) -> None:
        if (unit := self.units[self.names.index(name)]) and unit not in allowed:
            raise InputError(f"the column {name} is in {unit}; convert to seconds, metres and radians")

    def rows(self, wanted: Sequence[str]) -> Iterator[tuple[int, list[float]]]:
        """Each row's line number, and its numbers in these columns."""
        if repeated := [name for name in wanted if self.names.count(name) > 1]:
            raise InputError(f"more than one column is named {repeated[0]}")
        columns, header = [self.names.index(name) for name in wanted], self.lines[self.start].lstrip("# ")
        for number, line in enumerate(self.lines[self.start + self.height :], self.start + self.height + 1):
            cells = _cells(line, self.separator)
            if not any(cells) or line.startswith("# ") or line.lstrip("# ") == header:
                continue
            if any(cells[len(self.names) :]):
                raise InputError(f"line {number} has more cells than the header; are its decimal commas unquoted?")
            cells += [""] * (len(self.names) - len(cells))
            yield number, [_number(cells[column], self.names[column], number) for column in columns]


def find_table(lines: list[str], rename: Callable[[str], str], is_header: Callable[[set[str]], object]) -> Table | None:
    """`rename` takes a name in lower case, without its unit, to its usual spelling."""
    for index, line in enumerate(lines[:HEADER_WITHIN]):
        for separator in ",;\t| ":
            headings = [_name_and_unit(cell) for cell in _cells(line.lstrip("# "), separator)]
            if is_header(set(names := [rename(name) for name, _ in headings])):
                under = _units_row(lines[index + 1 : index + 2], line, separator)
                units = [unit or other for (_, unit), other in zip(headings, under or [""] * len(names), strict=True)]
                return Table(lines, index, 2 if under else 1, separator, names, units)
    return None


def _units_row(below: list[str], header: str, separator: str) -> list[str]:
    """The cells of the line under the header, if it has as many and no digit."""
    cells, names = _cells(line := "".join(below), separator), _cells(header.lstrip("# "), separator)
    is_units = len(cells) == len(names) and line != header and not re.search(r"\d|^#", line)
    return [cell.strip("()[]-").lower() for cell in cells] if is_units else []


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _name_and_unit(cell: str) -> tuple[str, str]:
    match = _HEADING.fullmatch(cell.lower())
    return (match[1].strip(), (match[2] or match[3] or "").strip()) if match else (cell, "")


def _number(cell: str, column: str, line: int) -> float:
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise InputError(f"line {line}: {column} is {cell[:40]!r}, which is not a number") from None
