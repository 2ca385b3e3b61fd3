"""Progress bars for long work."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm.auto import tqdm

Item = TypeVar("Item")


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """Show a bar on stderr once the work has taken a second. TQDM_DISABLE=1 hides it."""
    return tqdm(items, description, total, leave=False, delay=1, mininterval=0.2 if sys.stderr.isatty() else 10)
