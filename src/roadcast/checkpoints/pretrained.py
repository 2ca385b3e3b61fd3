"""Loading through transformers and diffusers, which would leave a tensor that a file lacks random or empty."""

import contextlib
from collections.abc import Iterator
from typing import Any

from safetensors import SafetensorError

from roadcast.errors import InputError, first_line


@contextlib.contextmanager
def without_progress_bars() -> Iterator[None]:
    from transformers.utils import logging

    shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if shown:
            logging.enable_progress_bar()


@contextlib.contextmanager
def explained(message: str) -> Iterator[None]:
    """Whatever the libraries find wrong with a model becomes this message, followed by their cause."""
    try:
        yield
    except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
        raise InputError(f"{message} ({first_line(error)})") from error


def load_whole(kind: Any, source: object, **options: Any) -> Any:
    """`kind.from_pretrained`, for use within `explained`."""
    network, report = kind.from_pretrained(source, output_loading_info=True, **options)
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"its weights lack {len(missing)} tensors, the first being {missing[0]}")
    return network.eval()
