"""Compiling kernels with numba, and running them on all cores."""

import functools
import hashlib
import logging
import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")

_OPTIONS = {"nogil": True, "fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER = {"_nrt": False, "no_cpython_wrapper": True, **_OPTIONS}
CACHE = Path(numba.config.CACHE_DIR or platformdirs.user_cache_path("roadcast") / "kernels")
_CONSTANTS = {
    "render": ("geometry/camera.py", "geometry/search.py", "scene/classes.py", "render/shapes.py"),
    "traffic": ("geometry/search.py",),
    "training": ("render/photos/plates.py", "render/photos/reproject.py", "training/dioramas/cuttings.py"),
}
_log = logging.getLogger(__name__)


@functools.cache
def _cache_folder(package: str) -> str:
    # numba only watches a kernel's own file, so the folder is named after all that a package's kernels are built from.
    root = Path(__file__).parent
    texts = (file.read_bytes() for file in sorted((root / package).rglob("*.py")))
    compiled = [text for text in texts if b"@helper" in text or b"@inlined" in text]
    compiled += [(root / name).read_bytes() for name in _CONSTANTS.get(package, ())]
    folder = CACHE / hashlib.sha256(b"".join(compiled)).hexdigest()[:16]
    if not folder.exists() and sys.stderr.isatty():
        _log.info("Compiling the %s kernels, this once.", package)
    return str(folder)


@functools.cache
def _warn_of_no_cache() -> None:
    _log.warning("%s is not writable, so each command compiles its kernels anew; set NUMBA_CACHE_DIR.", CACHE)


def kernel(function: Function, **options: bool) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk."""
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder(function.__module__.split(".")[1])
    try:
        return numba.njit(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # numba can write neither there nor beside the source
        _warn_of_no_cache()
        return numba.njit(**_OPTIONS, **options)(function)
    finally:
        numba.config.CACHE_DIR = usual


def lean_kernel(function: Function) -> Function:
    """A kernel that may not allocate. It counts no references to its arrays, so it runs and compiles sooner."""
    return kernel(function, _nrt=False)


def helper(function: Function) -> Function:
    """Compile a function that kernels call. It may not allocate, which spares it reference counting."""
    return numba.njit(**_HELPER)(function)


def inlined(function: Function) -> Function:
    """A helper that is built into its callers. A call would copy every field of the tuples that it is given."""
    return numba.njit(forceinline=True, **_HELPER)(function)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map over threads; kernels release the GIL."""
    items = list(items)
    if min(cores(), len(items)) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(cores()) as pool:
        if len(items) > cores():
            return list(pool.map(function, items))
        others = pool.map(function, items[1:])  # the caller's core is awake already
        return [function(items[0]), *others]
