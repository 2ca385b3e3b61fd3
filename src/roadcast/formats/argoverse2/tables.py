"""Feather and Parquet tables as checked numpy columns. This is the only user of pyarrow."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int

from roadcast.errors import InputError
from roadcast.formats.files import require_file
from roadcast.geometry import pose

MAX_MEGABYTES = 64
MAX_ROWS = 1_000_000
POSE = ("qw", "qx", "qy", "qz", "tx_m", "ty_m", "tz_m")
Table = dict[str, np.ndarray]


def read_table(path: Path, numbers: Sequence[str], texts: Sequence[str] = ()) -> Table:
    import pyarrow
    from pyarrow import dataset

    require_file(path, MAX_MEGABYTES)
    try:
        source = dataset.dataset(path, format=path.suffix[1:])
        if absent := [name for name in (*numbers, *texts) if name not in source.schema.names]:
            raise InputError(f"{path}: has no column {absent[0]!r}")
        if source.count_rows() > MAX_ROWS:
            raise InputError(f"{path}: has more than the limit of {MAX_ROWS:,} rows")
        table = source.to_table(columns=[*numbers, *texts])
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path}: is not a whole {path.suffix[1:].title()} file") from error
    columns = {name: table[name].to_numpy() for name in table.column_names}
    for name in numbers:
        limit = 2.0**62 if name == "timestamp_ns" else 1e8
        if columns[name].dtype.kind not in "iuf" or not (np.abs(columns[name]) < limit).all():
            raise InputError(f"{path}: the column {name!r} must hold finite numbers under {limit:.2g}")
    if nested := [name for name in texts if table[name].type.num_fields]:
        raise InputError(f"{path}: the column {nested[0]!r} must hold text")
    if "qw" in columns and (np.abs(np.linalg.norm(stack(columns, POSE[:4]), axis=1) - 1) > 0.01).any():
        raise InputError(f"{path}: a rotation is not a unit quaternion")
    return {name: column.astype(str) if name in texts else column for name, column in columns.items()}


def stack(table: Table, names: Sequence[str]) -> np.ndarray:
    return np.column_stack([table[name] for name in names])


def poses(table: Table) -> pose.Pose:
    return pose.from_quaternion(stack(table, POSE[:4]), stack(table, POSE[4:]))


def histories(ids: np.ndarray, times: np.ndarray) -> dict[str, Int[np.ndarray, "rows"]]:
    """The rows of each id, in order of time and one for each time."""
    order = np.argsort(ids, kind="stable")
    names, starts = np.unique(ids[order], return_index=True)
    groups = np.split(order, starts[1:]) if len(order) else []
    return {
        str(name): rows[np.unique(times[rows], return_index=True)[1]] for name, rows in zip(names, groups, strict=True)
    }
