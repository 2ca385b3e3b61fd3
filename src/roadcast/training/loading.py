"""Preparing data ahead in other processes, for a GPU that one process cannot keep busy."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, TypeVar

import cv2
import torch
from torch.utils.data import DataLoader

from roadcast.errors import InputError
from roadcast.jit import cores, in_parallel
from roadcast.progress import track

Item = TypeVar("Item")


def check_loaders(loaders: int) -> None:
    if not 0 <= loaders <= cores():
        raise InputError(f"--loaders must be from 0 to {cores()}, the number of cores")
    if loaders and not (hasattr(os, "sched_setaffinity") and "fork" in multiprocessing.get_all_start_methods()):
        raise InputError("--loaders needs Linux")


def prepared(prepare: Callable[[Item], Any], items: Sequence[Item], loaders: int, pinned: bool = False) -> Iterator:
    """`map`, in that many forked processes. Tensors come back through shared memory, `pinned` if for a GPU."""
    if not loaders:
        return map(prepare, items)
    return iter(
        DataLoader(
            items,  # type: ignore[arg-type]
            batch_size=None,
            collate_fn=prepare,  # type: ignore[arg-type]
            num_workers=loaders,
            pin_memory=pinned,
            worker_init_fn=_take_one_core,
            multiprocessing_context="fork",
            generator=torch.Generator(),
        )
    )


def make_all(make: Callable[[Item], None], items: Sequence[Item], loaders: int, doing: str) -> None:
    """In that many processes, or else in threads, which share one interpreter and so cannot fill many cores."""
    if loaders:
        made = prepared(make, items, loaders)
    else:
        chunk = 4 * cores()
        made = chain.from_iterable(in_parallel(make, items[at : at + chunk]) for at in range(0, len(items), chunk))
    for _ in track(made, doing, len(items)):
        pass


def _take_one_core(worker: int) -> None:
    """So that the renderer and OpenCV start no threads of their own."""
    cv2.setNumThreads(0)
    allowed = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {allowed[-1 - worker]})
