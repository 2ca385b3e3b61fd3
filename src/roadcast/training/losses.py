"""What the draft corrector is trained to minimise."""

import torch
from jaxtyping import Float
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn import functional

from roadcast.geometry.camera import Record
from roadcast.models.conditions import PARALLAX, SEEN
from roadcast.models.corrector import Images

_COARSER_CONTRAST = (0.45, 0.3)
_STILLNESS = 0.15  # the pull towards no flow where no photo saw anything


class LossWeights(Record):
    restraint: NonNegativeFloat
    crispness: NonNegativeFloat


def pixel_loss(
    output: Images, truth: Images, real: Images, moved: Images, seconds: Float[Tensor, "images"], restraint: float
) -> Tensor:
    """Each frame's root-mean-square error, with a charge for changing the look of the `moved` draft.

    Where the future is unknown, the least error lies in grey haze. The charge holds that back, and more so the
    further ahead a frame is.
    """
    errors = functional.avg_pool2d((output - truth).square().mean(dim=1, keepdim=True), 2) * real
    haze = functional.avg_pool2d(output - moved, 4).square().mean(dim=(1, 2, 3))
    return (errors.mean(dim=(1, 2, 3)) + restraint * seconds.clamp(min=1) ** 3 * haze + 1e-5).sqrt().mean()


def flow_loss(flow: Images, guide: Images, cues: Images) -> Tensor:
    """The distance from the measured optical flow, as a share of the parallax so that near ground does not rule."""
    astray, moving = (_length(x) for x in (flow - guide[:, :2], flow))
    return (
        (astray * guide[:, 2] + _STILLNESS * moving * (1 - cues[:, SEEN])) / (_length(cues[:, PARALLAX]) + 3)
    ).mean()


def _length(vectors: Images) -> Float[Tensor, "images rows columns"]:
    return (vectors[:, 0].square() + vectors[:, 1].square() + 0.1).sqrt()


def contrast_loss(output: Images, truth: Images, real: Images, finest: float) -> Tensor:
    """Each neighbourhood should have as much edge as the real one, at several scales, wherever the edges lie."""
    greys = torch.cat([output.mean(dim=1, keepdim=True), truth.mean(dim=1, keepdim=True)], dim=1)
    weight, total = functional.avg_pool2d(real, 16), torch.zeros((), device=output.device)
    for level, share in enumerate((finest, *_COARSER_CONTRAST)):
        # Central differences, so that a checkerboard earns nothing.
        across = (greys[:, :, 1:-1, 2:] - greys[:, :, 1:-1, :-2]) * 0.65
        down = (greys[:, :, 2:, 1:-1] - greys[:, :, :-2, 1:-1]) * 0.65
        edges = functional.pad((across.square() + down.square() + 1e-5).sqrt(), (1, 1, 1, 1))
        ours, theirs = functional.avg_pool2d(edges, 32 >> level).split(1, dim=1)
        total = total + share * ((ours - theirs).abs() * weight).mean()
        greys = functional.avg_pool2d(greys, 2)
    return total
