"""Progress bars for long work."""

import contextlib
import logging
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

from tqdm.auto import tqdm

Item = TypeVar("Item")
Watcher = Callable[[int, int], None]
_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """Show a bar on stderr once the work has taken a second. TQDM_DISABLE=1 hides it."""
    if watcher := _watcher.get():
        return _watched(items, total or operator.length_hint(items), watcher)
    return tqdm(items, description, total, leave=False, delay=1, mininterval=0.2 if sys.stderr.isatty() else 10)


@contextlib.contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """In place of this thread's bars, call `watcher(done, total)` before each item. It may raise to stop the work."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


@contextlib.contextmanager
def quiet(logger: str) -> Iterator[None]:
    """Let only its errors through."""
    log = logging.getLogger(logger)
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


def _watched(items: Iterable[Item], total: int, watcher: Watcher) -> Iterator[Item]:
    for done, item in enumerate(items):
        watcher(done, total)
        yield item
