"""A small convolutional U-Net that repaints one picture. Untrained, it returns the picture unchanged.

It has no normalisation and sees no pixel coordinates, so a surface is painted alike in every frame and every camera.
Brightness is changed pixel by pixel, but colour only smoothly and within bounds, or it would invent red lights.
"""

from itertools import pairwise
from typing import Annotated

import torch
from jaxtyping import Float, UInt8
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from roadcast.geometry.camera import Record
from roadcast.models.filters import Images, bounded, enlarged, grey, to_unit
from roadcast.models.patches import Residual, layer, zeroed
from roadcast.render.sheet import CHANNELS, CLEARNESS

_MUTING, _BRIGHTENING = 0.6, 0.1  # the most that saturation may fall and rise
_TINT = 0.06  # on the pictures' scale of -1 to 1


class PainterConfig(Record):
    widths: Annotated[tuple[Annotated[int, Field(ge=8, le=1024)], ...], Field(min_length=2, max_length=5)]
    """At half the picture's size, a quarter, and so on."""


class Brush(nn.Module):
    def __init__(self, channels: int, config: PainterConfig) -> None:
        super().__init__()
        self.config, widths = config, config.widths
        self.down = nn.ModuleList(
            nn.Sequential(layer(inputs, width, size=4 if level == 0 else 3, stride=2), Residual(width))
            for level, (inputs, width) in enumerate(pairwise((channels, *widths)))
        )
        self.middle = nn.Sequential(Residual(widths[-1], 2), Residual(widths[-1]))
        self.narrow = nn.ModuleList(nn.Conv2d(wide, width, 1) for width, wide in pairwise(widths))
        self.up = nn.ModuleList(layer(width, width) for width in widths[:-1])
        self.head = zeroed(nn.Conv2d(widths[0], 8, 3, padding=1))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def change(self, picture: Images, inputs: Float[Tensor, "images channels rows columns"]) -> Images:
        """What to add to the picture, whose sides must be multiples of 32."""
        skips = []
        for down in self.down:
            inputs = down(inputs)
            skips.append(inputs)
        hidden = self.middle(skips.pop())
        for narrow, up in zip(self.narrow[::-1], self.up[::-1], strict=True):  # type: ignore[arg-type]
            hidden = up(functional.interpolate(narrow(hidden), scale_factor=2, mode="bilinear") + skips.pop())
        light, saturation, tint = (self.head(hidden).float().contiguous() / 8).split([4, 1, 3], dim=1)
        colour = functional.avg_pool2d(picture, 2)
        gain = bounded(2 * saturation, _MUTING).clamp(max=_BRIGHTENING)
        colour = gain * (colour - grey(colour)) + bounded((tint - grey(tint)) / 2, _TINT)
        return enlarged(functional.avg_pool2d(colour, 2), 4).add_(functional.pixel_shuffle(light, 2))


class Painter(Brush):
    """For simulated views. It paints less where the air is thick, or it would draw what fog should hide."""

    def __init__(self, config: PainterConfig) -> None:
        super().__init__(CHANNELS, config)

    def forward(self, sheets: UInt8[Tensor, "images rows columns channels"]) -> Images:
        planes, kind = sheets.permute(0, 3, 1, 2), sheets.device.type
        precision = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else self.head.weight.dtype
        draft, clearness = to_unit(planes[:, :3].contiguous()), planes[:, CLEARNESS, None, 1::4, 1::4] / 255
        change = self.change(draft, planes.to(precision).sub_(128).div_(128))
        return draft.addcmul(change, enlarged(clearness, 4))
