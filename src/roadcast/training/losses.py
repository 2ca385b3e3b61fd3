"""What the draft corrector is trained to minimise."""

import torch
from jaxtyping import Float
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn import functional

from roadcast.geometry.camera import Record
from roadcast.models.conditions import PARALLAX, SEEN
from roadcast.models.decoder import Decoded
from roadcast.models.filters import Images, blurred, grey, warped
from roadcast.training.batches import Pictures

_STILLNESS = 0.15  # the pull towards no flow where no photo saw anything
_SHARPER, _LOCALLY_SHARPER = 1.03, 1.15  # than the draft, where the real picture is
_GLARING = 0.25  # the change at which its charge, in a flat region, has doubled
_GOOD_ENOUGH = 2e-3  # a squared error of 33 dB

PerImage = Float[Tensor, "images"]


class LossWeights(Record):
    restraint: NonNegativeFloat
    crispness: NonNegativeFloat


def _mean(images: Images) -> PerImage:
    return images.mean(dim=(1, 2, 3))


def look_losses(decoded: Decoded, pictures: Pictures, weights: LossWeights) -> dict[str, Tensor]:
    """The pixels' error is a logarithm, as in PSNR, so that hard frames do not rule."""
    errors = functional.avg_pool2d((decoded.picture - pictures.truth).square().sum(dim=1, keepdim=True), 2) / 3
    haze = weights.restraint * pictures.seconds.clamp(min=1)[:, None, None, None] ** 3 * _haze(decoded)
    return {
        "pixels": (_mean((errors + haze) * pictures.guide[:, 3:]) + _GOOD_ENOUGH).log().mean(),
        "sharpness": weights.crispness * _sharpness_loss(decoded.picture, pictures),
        "contrast": weights.crispness * _contrast_loss(decoded),
    }


def _haze(decoded: Decoded) -> Images:
    """How much the change of look shows: most where the picture is flat, and where the change is large.

    Where the future is unknown, the least error lies in grey haze. Charging for this holds that back.
    """
    change = functional.avg_pool2d(decoded.picture - decoded.moved, 2).square().mean(dim=1, keepdim=True)
    busy = functional.avg_pool2d(functional.pad(_edges(decoded.moved)[0], (1, 0, 1, 0), mode="replicate"), 2)
    return change * ((0.02 / (0.01 + busy)) ** 2 + change / _GLARING**2)


def _edges(images: Images) -> tuple[Images, PerImage]:
    """The length of the gradient, and the mean square of the Laplacian."""
    greys = grey(images)
    across, down = greys[..., 1:, 1:] - greys[..., 1:, :-1], greys[..., 1:, 1:] - greys[..., :-1, 1:]
    laplacian = across.diff(dim=3)[..., :-1, :] + down.diff(dim=2)[..., :-1]
    return (across.square() + down.square() + 1e-5).sqrt(), _mean(laplacian.square()) + 1e-4


def _sharpness_loss(output: Images, pictures: Pictures) -> Tensor:
    """Each picture, and each part of it, should be as sharp as the draft, and a little more so if the real one is."""
    edges, laplacians = zip(*map(_edges, (output, pictures.draft, pictures.truth)), strict=True)

    def shortfall(ours: Tensor, draft: Tensor, truth: Tensor, most: float) -> Tensor:
        return ((truth / draft).clamp(1, most) / (ours / draft)).log()

    tiles = [functional.avg_pool2d(part, 16) + 0.004 for part in edges]
    return (
        shortfall(_mean(edges[0]), _mean(edges[1]), _mean(edges[2]), _SHARPER).relu().mean()
        + shortfall(laplacians[0], laplacians[1], laplacians[2], _SHARPER**2).relu().mean() / 4
        + 1.5 * shortfall(tiles[0], tiles[1], tiles[2], _LOCALLY_SHARPER).square().mean()
    )


def _contrast_loss(decoded: Decoded) -> Tensor:
    """The size of windows and branches is where hedging gains most, and where it looks most like haze."""

    def contrast(images: Images) -> Images:
        small = functional.avg_pool2d(grey(images), 4)
        return (functional.avg_pool2d((small - blurred(small, 2.5, 2.5)).square(), 8) + 4e-4).sqrt()

    return 4 * (contrast(decoded.moved) / contrast(decoded.picture)).log().relu().square().mean()


def motion_losses(flow: Images, pictures: Pictures) -> dict[str, Tensor]:
    """Optical flow leads from afar. The pictures then tell which pixels matter, and where exactly they belong."""
    return {"flow": 0.2 * _flow_loss(flow, pictures), "alignment": 0.5 * _misalignment(flow, pictures)}


def _misalignment(flow: Images, pictures: Pictures) -> Tensor:
    """The logarithm of the moved draft's error at two scales, less broad changes of light, which no flow explains."""
    draft, truth = (grey(functional.avg_pool2d(part, 2)) for part in (pictures.draft, pictures.truth))
    real, losses = pictures.cues[:, SEEN, None] * pictures.guide[:, 3:], []
    for blur in (0.3, 1.2):
        error = warped(blurred(draft, blur, blur), flow / 2) - blurred(truth, blur, blur)
        error = error - blurred(error.detach(), 10, 10)
        losses.append((_mean((error * real).square()) + _GOOD_ENOUGH / 4).log())
    return torch.stack(losses).mean()


def _flow_loss(flow: Images, pictures: Pictures) -> Tensor:
    """The distance from the measured optical flow, as a share of the parallax so that near ground does not rule."""
    cues, guide = pictures.cues, pictures.guide
    astray = _length(flow - guide[:, :2]) * guide[:, 2] + _STILLNESS * _length(flow) * (1 - cues[:, SEEN])
    return (astray / (_length(cues[:, PARALLAX]) + 3)).mean()


def _length(vectors: Images) -> Float[Tensor, "images rows columns"]:
    return (vectors[:, 0].square() + vectors[:, 1].square() + 0.1).sqrt()
