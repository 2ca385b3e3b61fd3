"""Fitting a full-size model into the memory at hand, or refusing before any weights are read.

Each part is rehearsed without values at the job's size. The first of these that fits is taken: everything resident,
layers in slices, parts that wait in main memory for their turn, and last, shorter chunks.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn

from roadcast.checkpoints.folder import Network
from roadcast.checkpoints.parts import load_part
from roadcast.errors import InputError
from roadcast.sampling.footprint import activation_bytes, weight_bytes
from roadcast.sampling.hardware import GIGABYTE, free_memory, prefers_bfloat16
from roadcast.sampling.layers import slice_layers

HEADROOM, SLICED_HEADROOM, RESERVE = 1.4, 1.2, GIGABYTE // 2
"""For what a rehearsal cannot see: kernels' scratch and the allocator's gaps."""


@dataclass(frozen=True)
class Part:
    """A network that works alone for a while, such as the denoiser or the decoder."""

    build: Callable[[], nn.Module]
    run: Callable[[Any, int], object]
    """Given the network and a chunk, does its largest piece of work on empty tensors. Both run on the meta device."""
    chunks: tuple[int, ...] = (1,)
    """The numbers of frames that it may take at once, the best first."""
    half: torch.dtype = torch.bfloat16
    """Its type on a GPU."""


class Fit(NamedTuple):
    dtype: torch.dtype
    sliced: bool
    chunk: int
    weights: int
    working: int


@dataclass(frozen=True)
class Placement:
    device: torch.device
    offloaded: bool
    parts: Mapping[str, Fit]

    @property
    def gigabytes(self) -> float:
        """The expected peak."""
        fits = self.parts.values()
        resident = sum(fit.weights for fit in fits)
        peak = max(fit.working + (fit.weights if self.offloaded else resident) for fit in fits)
        return (peak + RESERVE) / GIGABYTE

    def batches(self, name: str) -> bool:
        """Whether a denoiser takes both branches of guidance at once: only if one is too small to fill the device."""
        fit = self.parts[name]
        return not (fit.sliced or self.offloaded) and 2 * fit.working < RESERVE

    def describe(self) -> dict[str, Any]:
        """For a run's report."""
        parts = {
            name: {"dtype": str(fit.dtype).removeprefix("torch."), "sliced": fit.sliced, "chunk": fit.chunk}
            for name, fit in self.parts.items()
        }
        return {"expected_gigabytes": round(self.gigabytes, 1), "offloaded": self.offloaded, "parts": parts}

    def place(self, name: str, network: Network) -> Network:
        """Prepares a loaded part, in place."""
        if self.parts[name].sliced:
            slice_layers(network)
        return nn.Module.to(network, "cpu" if self.offloaded else self.device, self.parts[name].dtype)

    def load(self, folder: Path, name: str, build: Callable[[], Network]) -> Network:
        return self.place(name, load_part(folder, name, build, "cpu", self.parts[name].dtype))

    @contextlib.contextmanager
    def using(self, network: nn.Module) -> Iterator[None]:
        """Holds a placed part on the device for a stretch of work."""
        try:
            nn.Module.to(network, self.device)
            yield
        except torch.OutOfMemoryError as error:
            raise InputError(
                f"{self.device} ran out of memory, where {self.gigabytes:.1f} GB were expected to do; close other "
                f"programs that use it, or give --memory {0.8 * self.gigabytes:.1f} for a thriftier plan"
            ) from error
        finally:
            if self.offloaded:
                nn.Module.to(network, "cpu")


def plan_memory(parts: Mapping[str, Part], device: torch.device, gigabytes: float | None = None) -> Placement:
    """The quickest placement within `gigabytes`, or else within what is free on the device."""
    free = free_memory(device) / GIGABYTE
    budget = min(free, gigabytes or free)
    placement = fit_into(parts, device, budget, prefers_bfloat16(device))
    if placement.gigabytes <= budget:
        return placement
    limit = f"--memory allows {budget:g}" if budget < free else f"{free:.1f} are free"
    raise InputError(
        f"this needs at least {math.ceil(10 * placement.gigabytes) / 10} GB of memory on {device}, and {limit}; ask "
        f"for a smaller --size or fewer --frames or --cameras, {'raise --memory' if budget < free else 'free some'}, "
        "or use --model small"
    )


def fit_into(parts: Mapping[str, Part], device: torch.device, gigabytes: float, bfloat16: bool) -> Placement:
    """The first placement that fits, or else the thriftiest. The device need not be there."""

    @functools.cache
    def rehearse(name: str, dtype: torch.dtype, sliced: bool, chunk: int) -> Fit:
        with torch.device("meta"):
            network = nn.Module.to(parts[name].build().eval(), "meta", dtype)
        if sliced:
            slice_layers(network)
        working = activation_bytes(network, lambda: parts[name].run(network, chunk))
        return Fit(
            dtype, sliced, chunk, weight_bytes(network), round(working * (SLICED_HEADROOM if sliced else HEADROOM))
        )

    def place(dtypes: Mapping[str, torch.dtype], offloaded: bool, shortened: bool) -> Placement:
        """A part gives up only as much as it must."""
        fits = {name: rehearse(name, dtypes[name], False, part.chunks[0]) for name, part in parts.items()}
        resident = sum(fit.weights for fit in fits.values())
        for name, part in parts.items():
            room = gigabytes * GIGABYTE - RESERVE - (fits[name].weights if offloaded else resident)
            for chunk in part.chunks if shortened else part.chunks[:1]:
                if fits[name].working > room:
                    fits[name] = rehearse(name, dtypes[name], True, chunk)
        return Placement(device, offloaded, fits)

    full = dict.fromkeys(parts, torch.float32)
    if device.type == "cpu":  # which runs float16 slowly, and has nowhere to offload to
        halves = {name: torch.bfloat16 for name, part in parts.items() if part.half != torch.float32}
        trials = [(full, False, False), (full | halves, False, True)]
    else:
        dtypes = full | {name: part.half for name, part in parts.items() if bfloat16 or part.half != torch.bfloat16}
        trials = [(dtypes, False, False), (dtypes, True, False), (dtypes, True, True)]
    for trial in trials:
        if (placement := place(*trial)).gigabytes <= gigabytes:
            break
    return placement
