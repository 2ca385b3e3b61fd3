"""Where a model runs, and at which precision."""

import contextlib
from pathlib import Path

import psutil
import torch

from roadcast.errors import InputError, first_line

GIGABYTE = 2**30


def pick_device(name: str = "auto") -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"the device {name!r} is not available: {first_line(error)}") from error


def prefers_bfloat16(device: torch.device) -> bool:
    """Only where the processor has instructions for it; emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def free_memory(device: torch.device) -> int:
    """In bytes. On a GPU that includes what torch holds for reuse; in a container it heeds the container's limit."""
    if device.type == "cuda":
        reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + reusable
    free = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError):  # there is no such limit
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()) - psutil.Process().memory_info().rss)
    return free
