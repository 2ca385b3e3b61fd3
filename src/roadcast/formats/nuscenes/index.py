"""An SQLite index of the nuScenes tables, built once by streaming them, so that a scene is read in milliseconds."""

import contextlib
import hashlib
import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import ijson
import numpy as np
import platformdirs
from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from roadcast.errors import InputError, first_line
from roadcast.formats.fields import Microseconds, Placement, Triple
from roadcast.formats.files import require_file, staged_file, validating
from roadcast.progress import track

Row = dict[str, Any]
_VERSION = 1
_DEEPEST = 100
_NESTING = np.zeros(256, np.int8)
_NESTING[list(b"[{")], _NESTING[list(b"]}")] = 1, -1
_NOT_BRACKETS = bytes(np.flatnonzero(_NESTING == 0).tolist())


class _Log(TypedDict):
    location: str


class _Sample(TypedDict):
    token: str
    timestamp: Microseconds


class _Sensor(TypedDict):
    channel: str
    modality: str


class _Mount(Placement):
    sensor_token: str
    camera_intrinsic: Annotated[list[Triple], Field(max_length=3)]


class _Category(TypedDict):
    name: str


class _Instance(TypedDict):
    category_token: str


class _Annotation(Placement):
    instance_token: str
    size: Triple


class _Record(TypedDict):
    ego_pose_token: str
    calibrated_sensor_token: str
    timestamp: Microseconds
    is_key_frame: bool
    filename: str
    width: int
    height: int


# Each table, with the field by which its rows are looked up and what is kept of them.
_TABLES: dict[str, tuple[str, Any]] = {
    "log": ("token", _Log),
    "sample": ("scene_token", _Sample),
    "sensor": ("token", _Sensor),
    "calibrated_sensor": ("token", _Mount),
    "category": ("token", _Category),
    "instance": ("token", _Instance),
    "sample_annotation": ("sample_token", _Annotation),
    "sample_data": ("sample_token", _Record),
    "ego_pose": ("token", Placement),
}
_CHECKS = {table: TypeAdapter(kind) for table, (_, kind) in _TABLES.items()}


class Tables:
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder, self._database = folder, database

    def rows(self, table: str, key: str) -> list[Row]:
        found = self._database.execute(f"SELECT row FROM {table} WHERE key = ?", (key,))
        with validating(f"{self.folder / table}.json"):
            return [_CHECKS[table].validate_json(row) for (row,) in found]

    def row(self, table: str, key: str) -> Row:
        if not (found := self.rows(table, key)):
            raise InputError(f"{self.folder / table}.json: has no row {key}, which another table names")
        return found[0]


@contextlib.contextmanager
def open_tables(folder: Path) -> Iterator[Tables]:
    """The tables of one version folder. The index is rebuilt when any of them changes."""
    files = [folder / f"{table}.json" for table in _TABLES]
    for file in files:
        require_file(file)
    stamp = repr([_VERSION, *((file.stat().st_size, file.stat().st_mtime_ns) for file in files)])
    cache = platformdirs.user_cache_path("roadcast") / "nuscenes"
    prefix = _digest(str(folder.resolve()))
    index = cache / f"{prefix}-{_digest(stamp)}.sqlite"
    try:
        if not index.exists():
            for stale in cache.glob(f"{prefix}-*.sqlite"):
                stale.unlink(missing_ok=True)
            with staged_file(index) as staging, contextlib.closing(sqlite3.connect(staging)) as database:
                _fill(database, files)
        with contextlib.closing(sqlite3.connect(index)) as database:
            yield Tables(folder, database)
    except sqlite3.DatabaseError as error:
        raise InputError(f"{index}: the tables' index failed: {error}; free some disk space, or delete it") from error


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _fill(database: sqlite3.Connection, files: list[Path]) -> None:
    database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
    for file in files:
        table, (key, kind) = file.stem, _TABLES[file.stem]
        database.execute(f"CREATE TABLE {table} (key TEXT, row TEXT)")
        try:
            with file.open("rb") as stream:
                rows = track(ijson.items(_Shallow(stream), "item", use_float=True), f"Indexing {file.name}")
                database.executemany(
                    f"INSERT INTO {table} VALUES (?, ?)",
                    ((str(row[key]), json.dumps({name: row[name] for name in kind.__annotations__})) for row in rows),
                )
        except (ijson.JSONError, KeyError, TypeError, ValueError) as error:
            cause = f"a row lacks {error}" if isinstance(error, KeyError) else first_line(error)
            raise InputError(f"{file}: not a whole nuScenes table: {cause}") from error
        database.execute(f"CREATE INDEX {table}_key ON {table} (key)")
    database.commit()


class _Shallow:
    """A JSON list that is refused if it nests deeply: ijson's memory grows with the square of the depth."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._depth = stream, 0

    def read(self, size: int) -> bytes:
        chunk = self._stream.read(size)
        if brackets := chunk.translate(None, _NOT_BRACKETS):
            depths = self._depth + _NESTING[np.frombuffer(brackets, np.uint8)].cumsum()
            if depths.max() > _DEEPEST or (self._stream.tell() == len(chunk) and not brackets.startswith(b"[")):
                raise ValueError("it is not a list of flat rows")
            self._depth = depths[-1]
        return chunk
