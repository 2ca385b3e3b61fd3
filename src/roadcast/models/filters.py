"""Fixed, differentiable image filters. They work in single precision even under autocast, or skies would band."""

import functools

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

Images = Float[Tensor, "images channels rows columns"]


def to_unit(pixels: Tensor) -> Tensor:
    return pixels.float().div_(127.5).sub_(1)


@functools.lru_cache(maxsize=128)
@torch.inference_mode(False)  # training may reuse what sampling has cached
def _taps(size: int, factor: int, sigma: float, device: torch.device) -> Float[Tensor, "size enlarged"]:
    """A Gaussian, or with no `sigma` linear interpolation. As a matrix it beats torch's own filters on a CPU."""
    distance = ((torch.arange(size * factor) + 0.5) / factor - 0.5 - torch.arange(size)[:, None]).abs()
    taps = torch.exp(-0.5 * (distance / sigma) ** 2) * (distance < 3.5 * sigma) if sigma else (1 - distance).relu()
    return (taps / taps.sum(dim=0)).to(device)


def _filtered(images: Images, factor: int, across: float, down: float) -> Images:
    (rows, columns), device = images.shape[2:], images.device
    with torch.autocast(device.type, enabled=False):
        wide = images.float().contiguous() @ _taps(columns, factor, across, device)
        return torch.bmm(
            _taps(rows, factor, down, device).T.expand(wide.shape[:2].numel(), -1, -1), wide.flatten(0, 1)
        ).unflatten(0, wide.shape[:2])


def blurred(images: Images, across: float, down: float) -> Images:
    """By Gaussians of these standard deviations, in pixels."""
    return _filtered(images, 1, across, down)


def enlarged(images: Images, factor: int) -> Images:
    return _filtered(images, factor, 0, 0)


def smoothed(images: Images, across: int, down: int) -> Images:
    """By the taps 1, 2, 1, this many pixels apart; 0 leaves a direction alone."""
    for axis, step, margins in ((3, across, (across, across, 0, 0)), (2, down, (0, 0, down, down))):
        if step:
            padded, size = functional.pad(images, margins, mode="replicate"), images.shape[axis]
            images = (padded.narrow(axis, 0, size) + padded.narrow(axis, 2 * step, size)).add_(images, alpha=2).div_(4)
    return images


def bounded(x: Images, limit: float) -> Images:
    return limit * torch.tanh(x / limit)


def grey(images: Images) -> Float[Tensor, "images 1 rows columns"]:
    red, green, blue = images.split(1, dim=1)
    return (0.299 * red).add_(green, alpha=0.587).add_(blue, alpha=0.114)


def warped(images: Images, flow: Float[Tensor, "images 2 rows columns"], mode: str = "bilinear") -> Images:
    """Each pixel is taken from `flow` pixels away."""
    rows, columns = images.shape[2:]
    x, y = (torch.arange(size, device=images.device) + 0.5 for size in (columns, rows))
    grid = torch.stack([(flow[:, 0] + x) * (2 / columns) - 1, (flow[:, 1] + y[:, None]) * (2 / rows) - 1], dim=-1)
    return functional.grid_sample(images, grid, mode, "reflection", align_corners=False)
