"""NumPy's .npy and .npz files, without pickles and within a limit on their unpacked size."""

import tokenize
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path

import numpy as np

from roadcast.errors import InputError
from roadcast.formats.files import MEGABYTE, require_file

MAX_MEGABYTES = 256
ARRAY_ERRORS = (OSError, ValueError, EOFError, OverflowError, zipfile.BadZipFile, zlib.error, tokenize.TokenError)


def read_arrays(path: Path, names: Collection[str], required: int = 1) -> dict[str, np.ndarray]:
    """Those of `names` that the file holds, which must include the first `required`. A .npy file is the first."""
    require_file(path, MAX_MEGABYTES)
    try:
        if path.suffix.lower() == ".npy":
            held, arrays = ["one unnamed array"], {next(iter(names)): np.array(np.lib.format.open_memmap(path, "r"))}
        else:
            with zipfile.ZipFile(path) as archive:
                held = [name.removesuffix(".npy") for name in archive.namelist()]
                arrays = {name: _member(archive, f"{name}.npy") for name in names if name in held}
    except (*ARRAY_ERRORS, KeyError, MemoryError, RuntimeError) as error:
        raise InputError(f"{path}: not a readable .npz or .npy file: {error}") from error
    if missing := [name for name in list(names)[:required] if name not in arrays]:
        raise InputError(f"{path}: has no array named {missing[0]!r}; it holds {', '.join(held[:8]) or 'nothing'}")
    return arrays


def _member(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    if archive.getinfo(name).file_size > MAX_MEGABYTES * MEGABYTE:
        raise ValueError(f"{name} unpacks to more than the limit of {MAX_MEGABYTES} MB")
    with archive.open(name) as member:
        return np.lib.format.read_array(member)
