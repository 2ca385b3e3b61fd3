"""A batch's list as people write it: a sentence a line, a spreadsheet's table, JSON or YAML."""

import csv
import io
import itertools
import json
import math
import os
import re
import reprlib
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from roadcast.errors import InputError
from roadcast.formats.files import read_json, read_lines
from roadcast.formats.images import SUFFIXES
from roadcast.formats.table import HEADER_WITHIN
from roadcast.formats.yaml_file import read_yaml

FORMAT = 1
MAX_MEGABYTES = 32
MAX_RUNS = 200_000
SOURCES = ("text", "script", "scene", "image", "front_video")
_ALIASES = {"sentence": "text", "sentences": "text", "scenes": "scene", "photo": "image", "edits": "edit"}
_REMARKS = ("note", "notes", "comment", "comments", "remarks")
BLANK = ("", "null", "~")


class Entry(NamedTuple):
    place: str
    """Such as "line 3", for messages."""
    fields: dict[str, Any]


class BatchList(NamedTuple):
    shared: dict[str, Any]
    entries: list[Entry]


def read_batch_list(path: Path, settings: Collection[str]) -> BatchList:
    """`settings` are the names by which a table's header is known. Values are not checked here."""
    suffix = path.suffix.lower()
    if suffix == ".json":
        content = read_json(path, Any, MAX_MEGABYTES)
    elif suffix in (".yaml", ".yml"):
        content = read_yaml(path, as_text=True)
    else:
        content = read_lines(path, MAX_MEGABYTES)
    try:
        if suffix in (".json", ".yaml", ".yml"):
            return as_batch_list(content)
        if suffix == ".jsonl":
            return as_batch_list(json.loads(f"[{','.join(filter(str.strip, content))}]"))
        entries = _table_or_lines("\n".join(content), suffix in (".csv", ".tsv"), settings)
        return BatchList({}, _within_limit(list(itertools.islice(entries, MAX_RUNS + 1))))
    except (ValueError, csv.Error, RecursionError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from error


def as_batch_list(content: object) -> BatchList:
    """From a list of items, or a mapping with that list under "runs" and the settings that they share."""
    shared = tidy(content) if isinstance(content, Mapping) else {"runs": content}
    if (version := shared.pop("format", FORMAT)) not in (FORMAT, str(FORMAT)):
        raise InputError(f"has format {reprlib.repr(version)}; this roadcast reads lists of format {FORMAT}")
    if not isinstance(items := shared.pop("runs", None), list | tuple):
        raise InputError('must be a list of runs, or have one under "runs"')
    entries = []
    for number, item in enumerate(_within_limit(items), 1):
        if not isinstance(item, str | os.PathLike | Mapping):
            raise InputError(f"item {number} is neither a sentence, a file nor a mapping of settings")
        entries.append(Entry(f"item {number}", tidy(item) if isinstance(item, Mapping) else _source(item)))
    return BatchList(shared, entries)


def _within_limit(items: Any) -> Any:
    if len(items) > MAX_RUNS:
        raise InputError(f"asks for over {MAX_RUNS:,} runs; split it")
    return items


def tidy(fields: Mapping[Any, Any]) -> dict[str, Any]:
    """Keys in any spelling, without what is blank. "edit.at" and its like become one mapping."""
    found: dict[str, Any] = {}
    edit = {}
    for given, value in fields.items():
        key, value = _key(given), _composed(value) if isinstance(value, str) else value
        is_blank = value in BLANK if isinstance(value, str) else isinstance(value, float) and math.isnan(value)
        if key in _REMARKS or value is None or is_blank:
            continue
        if key.startswith("edit_"):
            edit[key.removeprefix("edit_")] = value
        else:
            found[key] = value
    return found | {"edit": edit} if edit else found


def _composed(text: str) -> str:
    """macOS spells an accented letter as two characters."""
    return unicodedata.normalize("NFC", text).strip()


def _key(name: object) -> str:
    key = re.sub(r"[\s._-]+", "_", str(name).lower()).strip("_")
    return _ALIASES.get(key, key)


def _source(item: str | os.PathLike) -> dict[str, Any]:
    """A line is a file if it ends as one does, or is a path without spaces."""
    line = _composed(os.fspath(item))
    suffix = Path(line).suffix.lower()
    if suffix in SUFFIXES:
        return {"image": line}
    is_path = not isinstance(item, str) or suffix == ".json" or re.fullmatch(r"(?=.*[/\\])\S*|.*[/\\]", line)
    return {"scene" if is_path else "text": line}


def _table_or_lines(text: str, is_table: bool, settings: Collection[str]) -> Iterator[Entry]:
    headers = []
    for separator in ",;\t|":
        for index, (_, cells) in enumerate(itertools.islice(_rows(text, separator), HEADER_WITHIN)):
            known = [key for cell in cells if (key := _key(cell)) in settings]
            if set(known) & set(SOURCES) and (is_table or index == 0 or len(known) > 1):
                headers.append((len(known), -index, separator))
    if headers:
        _, above, separator = max(headers, key=lambda header: header[:2])
        yield from _table(itertools.islice(_rows(text, separator, strict=True), -above, None), separator)
    elif is_table:
        raise InputError(f"no header row names a column {', '.join(SOURCES[:-1])} or {SOURCES[-1]}")
    else:
        for number, line in enumerate(map(str.strip, text.split("\n")), 1):
            if line and not line.startswith("#"):
                yield Entry(f"line {number}", _source(line.strip('"')))


def _rows(text: str, separator: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Those that hold something, with their line numbers."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]) and not cells[0].startswith("# "):
                yield reader.line_num, cells
    except csv.Error as error:
        if strict:
            raise InputError(f"line {reader.line_num}: {error}; is a quotation mark left open?") from error


def _table(rows: Iterator[tuple[int, list[str]]], separator: str) -> Iterator[Entry]:
    header = next(rows)[1]
    keys = list(map(_key, header))
    if repeated := [key for key, count in Counter(keys).items() if key and count > 1]:
        raise InputError(f"more than one column is named {repeated[0]}")
    for number, cells in rows:
        if cells == header:
            continue
        if len(header) == 1:
            cells = [f"{separator} ".join(filter(None, cells))]
        if any(cell and not key for key, cell in itertools.zip_longest(keys[1 : len(cells)], cells[1:])):
            raise InputError(f"line {number} has a cell under no heading; quote a sentence that holds {separator!r}")
        if fields := tidy({key: cell for key, cell in zip(keys, cells, strict=False) if key}):
            yield Entry(f"line {number}", fields)
