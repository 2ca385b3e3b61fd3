"""The small road model: a U-Net that estimates a map's fields from noisy ones and the trajectories."""

from itertools import pairwise
from typing import Annotated

import numpy as np
import torch
from diffusers import DDIMScheduler
from diffusers.models.embeddings import get_timestep_embedding
from jaxtyping import Float, Int
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from roadcast.geometry.camera import Record
from roadcast.traffic.bev import conditions, fields

Maps = Float[Tensor, "batch channels rows columns"]
Strips = Int[Tensor, "batch rows columns"]
_SIGMAS = (0.25, 40.0)  # smooth fields show through much more noise than photos do
_STRIP_NOISE = 0.4
_EMBEDDING = 64


class RoadUNetConfig(Record):
    widths: Annotated[tuple[Annotated[int, Field(ge=4, le=2048)], ...], Field(min_length=1, max_length=4)] = (
        48,
        64,
        96,
        128,
    )
    """At 2, 4, 8 and 16 m a cell."""


def road_scheduler() -> DDIMScheduler:
    """Noise levels evenly spaced in their logarithm."""
    kept = 1 / (1 + np.geomspace(*_SIGMAS, 1000) ** 2)
    betas = 1 - kept / np.r_[1, kept[:-1]]
    return DDIMScheduler(trained_betas=betas.tolist(), prediction_type="sample", timestep_spacing="trailing")


def road_noise(strips: Strips, generator: torch.Generator) -> Maps:
    """Unit noise, part of which is constant along each strip: the far ends of a road then settle on the same lanes."""
    batch, rows, columns = strips.shape
    white = torch.randn(batch, fields.CHANNELS, rows * columns, generator=generator)
    shared = torch.randn(batch, fields.CHANNELS, int(strips.max()) + 1, generator=generator)
    shared = shared.gather(2, strips.cpu().flatten(1)[:, None].expand_as(white))
    noise = (1 - _STRIP_NOISE**2) ** 0.5 * white + _STRIP_NOISE * shared
    return noise.unflatten(2, (rows, columns)).to(strips.device)


class _Block(nn.Module):
    """It has no normalisation, whose statistics would depend on the canvas's size."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
        self.level = nn.Linear(_EMBEDDING, width)

    def forward(self, cells: Maps, level: Float[Tensor, "batch embedding"]) -> Maps:
        return cells + self.second(functional.relu(self.first(cells) + self.level(level)[..., None, None]))


class _AlongRoad(nn.Module):
    """Tells each cell the mean of its strip, so that one oncoming car widens the whole road and not just its part."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))

    def forward(self, cells: Maps, strips: Strips) -> Maps:
        stride = strips.shape[1] // cells.shape[2]
        own = strips[:, stride // 2 :: stride, stride // 2 :: stride]
        count = int(own.max()) + 1
        index = (own + count * torch.arange(len(own), device=own.device)[:, None, None]).flatten()
        rows = cells.permute(0, 2, 3, 1).flatten(0, 2).float()
        sums = rows.new_zeros(count * len(own), rows.shape[1]).index_add(0, index, rows)
        means = sums / torch.bincount(index, minlength=len(sums)).clamp(min=1)[:, None]
        return cells + self.mix(means).float().index_select(0, index).unflatten(0, own.shape).permute(0, 3, 1, 2).to(
            cells
        )


class RoadUNet(nn.Module):
    """Fully convolutional: it takes any canvas whose sides are multiples of 16."""

    def __init__(self, config: RoadUNetConfig) -> None:
        super().__init__()
        self.config, widths = config, config.widths
        self.level = nn.Sequential(nn.Linear(32, _EMBEDDING), nn.SiLU(), nn.Linear(_EMBEDDING, _EMBEDDING), nn.SiLU())
        self.enter = nn.Conv2d(fields.CHANNELS + conditions.CHANNELS, widths[0], 2, stride=2)
        self.shrink = nn.ModuleList(nn.Conv2d(fine, coarse, 2, stride=2) for fine, coarse in pairwise(widths))
        self.grow = nn.ModuleList(nn.ConvTranspose2d(coarse, fine, 2, stride=2) for fine, coarse in pairwise(widths))
        self.down, self.up = (nn.ModuleList(map(_Block, widths)) for _ in range(2))
        self.along_down, self.along_up = (nn.ModuleList(map(_AlongRoad, widths[:2])) for _ in range(2))
        self.finish = _Block(widths[0])
        self.leave = nn.Conv2d(widths[0], 4 * fields.CHANNELS, 3, padding=1)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, noisy: Maps, timesteps: Int[Tensor, "batch"], given: Maps, strips: Strips) -> Maps:
        level = self.level(get_timestep_embedding(timesteps / 50, 32, max_period=100))
        inputs = torch.cat([noisy * given[:, conditions.DOMAIN, None], given], dim=1)
        cells = self.enter(inputs.contiguous(memory_format=torch.channels_last))
        skips = []
        for depth, block in enumerate(self.down):
            cells = block(self.shrink[depth - 1](cells) if depth else cells, level)
            cells = self.along_down[depth](cells, strips) if depth < len(self.along_down) else cells
            skips.append(cells)
        for depth in reversed(range(len(self.up))):
            cells = skips[depth] + self.grow[depth](cells) if depth < len(self.grow) else cells
            cells = self.up[depth](cells, level)
            cells = self.along_up[depth](cells, strips) if depth < len(self.along_up) else cells
        return functional.pixel_shuffle(self.leave(self.finish(cells, level)), 2).float()
