"""The small model's encoder: a feature for each 8x8 patch of a draft, aware of its cues and its surroundings."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from roadcast.models.conditions import CUES, GUESSED, NEARNESS, PARALLAX, SKY_NEARNESS
from roadcast.models.filters import Images, blurred, enlarged

FEATURES = 40
_REACH = 30.0  # pixels of parallax at which it levels off
_SKY = SKY_NEARNESS + 1e-4  # stored cues are rounded
Slide = Float[Tensor, "images 1 rows columns"]
"""By what share each patch's parallax is too small."""


def zeroed(conv: nn.Conv2d) -> nn.Conv2d:
    for parameter in conv.parameters():
        nn.init.zeros_(parameter)
    return conv


def layer(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2 * dilation, dilation)
    nn.init.kaiming_normal_(conv.weight)
    return nn.Sequential(conv, nn.ReLU())


class Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation)

    def forward(self, x: Images) -> Images:
        return functional.relu(self.conv(x).add_(x), inplace=True)


class Patches(NamedTuple):
    features: Float[Tensor, "images features rows columns"]
    cues: Float[Tensor, "images cues rows columns"]
    slide: Slide


def joined(*parts: Images) -> Images:
    """Along the channels, in the first part's precision and in the layout that convolutions are fastest on."""
    return torch.cat([part.to(parts[0].dtype, memory_format=torch.channels_last) for part in parts], dim=1)


def coarsened(cues: Float[Tensor, "images cues half_height half_width"]) -> Float[Tensor, "images cues rows columns"]:
    coarse = functional.avg_pool2d(cues, 4)
    return joined(coarse[:, : PARALLAX.start], torch.asinh(coarse[:, PARALLAX] / 4) / 2)


class PatchEncoder(nn.Module):
    def __init__(self, slides: bool = False) -> None:
        """It `slides` pixels itself only in a model that has no surveyor."""
        super().__init__()
        self.texture = nn.Sequential(layer(3, 16, size=6, stride=4), layer(16, 32, stride=2))
        self.local = layer(32 + CUES, 32)
        self.wide = nn.Sequential(layer(32, 48, stride=2), layer(48, 48, dilation=2), layer(48, 48, dilation=4))
        self.merge = layer(32 + 48, FEATURES)
        self.slide = zeroed(nn.Conv2d(FEATURES, 1, 1)) if slides else None

    def forward(
        self, draft: Float[Tensor, "images 3 height width"], cues: Float[Tensor, "images cues half_height half_width"]
    ) -> Patches:
        texture = self.texture(joined(draft))
        coarse = coarsened(cues).to(texture.dtype)
        local = self.local(joined(texture, coarse))
        features = self.merge(joined(local, functional.interpolate(self.wide(local), scale_factor=2)))
        slide = (
            stiffened(self.slide(features)) if self.slide else torch.zeros_like(features[:, :1], dtype=torch.float32)
        )
        return Patches(features, coarse, slide)


def stiffened(slide: Slide) -> Slide:
    """Smoothed mostly along the columns, or poles would bend."""
    return blurred(slide, 0.5, 2.5)


def levelled(parallax: Images, reach: float) -> Images:
    """Unchanged where it is short, and never longer than `reach`."""
    return parallax * torch.rsqrt(1 + (parallax[:, :1].square() + parallax[:, 1:].square()) / reach**2)


def _past_the_skyline(cues: Images) -> Images:
    """The parallax, continued a little into the sky, which has none. Otherwise a skyline could only recede."""
    land = 1 - functional.max_pool2d((cues[:, NEARNESS, None] < _SKY).float(), 3, 1, 1)
    nearby = blurred(cues[:, PARALLAX] * land, 3, 3) / (blurred(land, 3, 3) + 0.02)
    return torch.lerp(nearby * cues[:, GUESSED, None], cues[:, PARALLAX], land)


def flow_of(
    slide: Slide, cues: Float[Tensor, "images cues half_height half_width"]
) -> Float[Tensor, "images 2 half_height half_width"]:
    """Where in the draft to take each pixel from, relative to itself. It is zero wherever the geometry is known."""
    smooth = functional.avg_pool2d(slide, 3, 1, 1, count_include_pad=False)  # else straight edges would ripple
    return -enlarged(smooth, 4) * levelled(_past_the_skyline(cues), _REACH)
