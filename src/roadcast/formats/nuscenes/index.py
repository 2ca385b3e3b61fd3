"""An SQLite index of the nuScenes tables, built once by streaming them, so that a scene is read in milliseconds."""

import contextlib
import hashlib
import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ijson
import platformdirs

from roadcast.errors import InputError
from roadcast.formats.files import require_file, staged_file
from roadcast.progress import track

Row = dict[str, Any]
_VERSION = 1
# Each table, and the field by which its rows are looked up.
_KEYS = {
    "log": "token",
    "sample": "scene_token",
    "sensor": "token",
    "calibrated_sensor": "token",
    "category": "token",
    "instance": "token",
    "sample_annotation": "sample_token",
    "sample_data": "sample_token",
    "ego_pose": "token",
}
_KEPT = {  # the large tables lose the fields that nothing reads
    "sample_annotation": ("instance_token", "translation", "size", "rotation"),
    "sample_data": (
        "ego_pose_token",
        "calibrated_sensor_token",
        "timestamp",
        "is_key_frame",
        "filename",
        "width",
        "height",
    ),
    "ego_pose": ("translation", "rotation"),
}


class Tables:
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder, self._database = folder, database

    def rows(self, table: str, key: str) -> list[Row]:
        return [json.loads(row) for (row,) in self._database.execute(f"SELECT row FROM {table} WHERE key = ?", (key,))]

    def row(self, table: str, key: str) -> Row:
        if not (found := self.rows(table, key)):
            raise InputError(f"{self.folder / table}.json: has no row {key}, which another table names")
        return found[0]


@contextlib.contextmanager
def open_tables(folder: Path) -> Iterator[Tables]:
    """The tables of one version folder. The index is rebuilt when any of them changes."""
    files = [folder / f"{table}.json" for table in _KEYS]
    for file in files:
        require_file(file)
    stamp = repr([_VERSION, *((file.stat().st_size, file.stat().st_mtime_ns) for file in files)])
    cache = platformdirs.user_cache_path("roadcast") / "nuscenes"
    prefix = _digest(str(folder.resolve()))
    index = cache / f"{prefix}-{_digest(stamp)}.sqlite"
    if not index.exists():
        for stale in cache.glob(f"{prefix}-*.sqlite"):
            stale.unlink(missing_ok=True)
        with staged_file(index) as staging, contextlib.closing(sqlite3.connect(staging)) as database:
            _fill(database, files)
    with contextlib.closing(sqlite3.connect(index)) as database:
        yield Tables(folder, database)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _fill(database: sqlite3.Connection, files: list[Path]) -> None:
    database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
    for file in files:
        table = file.stem
        database.execute(f"CREATE TABLE {table} (key TEXT, row TEXT)")
        try:
            with file.open("rb") as stream:
                rows = track(ijson.items(stream, "item", use_float=True), f"Indexing {file.name}")
                database.executemany(
                    f"INSERT INTO {table} VALUES (?, ?)",
                    (
                        (row[_KEYS[table]], json.dumps({name: row[name] for name in _KEPT.get(table, row)}))
                        for row in rows
                    ),
                )
        except (ijson.JSONError, KeyError, TypeError) as error:
            raise InputError(f"{file}: not a whole nuScenes table: {str(error).splitlines()[0]}") from error
        database.execute(f"CREATE INDEX {table}_key ON {table} (key)")
    database.commit()
