"""Which part of a batch is this process's, and which of the machine's cores and GPUs."""

import datetime
import os
import re
from collections.abc import Collection
from typing import NamedTuple, TypeVar

import psutil

from roadcast.errors import InputError
from roadcast.jit import cores
from roadcast.pipeline.video_models import DRAFT
from roadcast.pipeline.video_models.base import VideoModel

Item = TypeVar("Item")
_WORKER_BYTES = 1.5 * 2**30
_SMALL_PER_GPU = 4  # the small model waits for the renderer and the encoder


class Slot(NamedTuple):
    """What one worker may use."""

    cores: list[int]
    gpu: str | None


def _number(variable: str, default: int = 0) -> int:
    return int(os.environ.get(variable) or default)


def _under_torchrun() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


def find_shard(given: str | None) -> tuple[int, int]:
    """The shard from 0, and how many there are. A Slurm array divides a batch, and ranks divide each part again."""
    if given is not None:
        match = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", str(given))
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InputError(f"--shard is K/N with K from 1 to N, such as 1/4, not {given!r}")
        return int(match[1]) - 1, int(match[2])
    task, first, last = (_number(f"SLURM_ARRAY_TASK_{name}") for name in ("ID", "MIN", "MAX"))
    tasks, step = _number("SLURM_ARRAY_TASK_COUNT", 1), _number("SLURM_ARRAY_TASK_STEP", 1)
    if last - first != (tasks - 1) * step:
        raise InputError("the Slurm array has gaps, so its tasks cannot divide the batch; give each a --shard K/N")
    rank, ranks = 0, 1
    if _under_torchrun():
        rank, ranks = _number("RANK"), _number("WORLD_SIZE", 1)
    elif "SLURM_STEP_NUM_TASKS" in os.environ:  # a script that does not call srun has SLURM_NTASKS, but runs once
        rank, ranks = _number("SLURM_PROCID"), _number("SLURM_STEP_NUM_TASKS")
    return (task - first) // step * ranks + rank, tasks * ranks


def _neighbours() -> tuple[int, int]:
    """This process's rank among those that the launcher started on this machine, and their number."""
    if _under_torchrun():
        return _number("LOCAL_RANK"), _number("LOCAL_WORLD_SIZE", 1)
    groups = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_STEP_TASKS_PER_NODE", ""))  # as "2(x3),1"
    counts = [int(count) for count, nodes in groups for _ in range(int(nodes or 1))]
    return (_number("SLURM_LOCALID"), counts[_number("SLURM_NODEID")]) if counts else (0, 1)


def _part(items: list[Item], index: int, parts: int) -> list[Item]:
    """With more parts than items, they take turns."""
    return items[index::parts] if parts <= len(items) else items[index % max(len(items), 1) :][:1]


def _own(items: list[Item], on_node: str) -> list[Item]:
    """Unless Slurm has bound the task to its share already."""
    return items if not _under_torchrun() and len(items) < _number(on_node) else _part(items, *_neighbours())


def _gpus() -> list[str]:
    import torch

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return [visible.split(",")[index] if visible else str(index) for index in range(torch.cuda.device_count())]


def find_slots(models: Collection[VideoModel], device: str, workers: int | None, runs: int) -> list[Slot]:
    """A worker for each core that memory allows; for a full-size model, one for each GPU or else one in all."""
    allowed = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else list(range(cores()))
    own_cores = _own(allowed, "SLURM_CPUS_ON_NODE")
    wants_gpu = device == "cuda" or (device == "auto" and any(model.name != DRAFT for model in models))
    gpus = _own(_gpus(), "SLURM_GPUS_ON_NODE") if wants_gpu else []
    if device == "cuda" and not gpus:
        raise InputError("torch finds no CUDA device; leave out --device")
    if workers is None and any("memory" in model.takes for model in models):
        workers = len(gpus)
    elif workers is None:
        fitting = int(psutil.virtual_memory().available / _neighbours()[1] / _WORKER_BYTES)
        workers = min(len(own_cores), fitting, _SMALL_PER_GPU * len(gpus) or fitting)
    count = min(max(workers, 1), runs)
    return [Slot(_part(own_cores, index, count), gpus[index % len(gpus)] if gpus else None) for index in range(count)]


def wait_for_ranks() -> None:
    """torchrun stops every rank once one exits with a failure, so each waits for the others to finish."""
    if _under_torchrun() and _number("WORLD_SIZE") > 1:
        from torch import distributed

        store, rank, ranks = next(distributed.rendezvous("env://", timeout=datetime.timedelta(days=20)))
        turn = store.add(f"roadcast/batches/{rank}", 1)
        store.set(f"roadcast/done/{turn}/{rank}", "")
        store.wait([f"roadcast/done/{turn}/{other}" for other in range(ranks)])
