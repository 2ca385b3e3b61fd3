"""FVD's network: I3D for Kinetics-400 (Carreira and Zisserman 2017), under the names of VideoGPT's file."""

import math
from typing import Literal

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

SIDE = 224
Volume = Float[Tensor, "batch channels frames height width"]
Triple = tuple[int, int, int]


def _pad(x: Volume, kernel: tuple[int, ...], stride: tuple[int, ...]) -> Volume:
    """TensorFlow's SAME, which puts an odd pixel at the end."""
    totals = [max(k - (side % s or s), 0) for side, k, s in zip(x.shape[2:], kernel, stride, strict=True)]
    return functional.pad(x, [part for total in reversed(totals) for part in (total // 2, total - total // 2)])


class _Pool(nn.Module):
    def __init__(self, kernel: Triple, stride: Triple) -> None:
        super().__init__()
        self.kernel, self.stride = kernel, stride

    def forward(self, x: Volume) -> Volume:
        return functional.max_pool3d(_pad(x, self.kernel, self.stride), self.kernel, self.stride)


class _Unit(nn.Module):
    def __init__(self, before: int, after: int, kernel: int, stride: int = 1) -> None:
        super().__init__()
        self.conv3d, self.bn = nn.Conv3d(before, after, kernel, stride, bias=False), nn.BatchNorm3d(after)

    def forward(self, x: Volume) -> Volume:
        return self.bn(self.conv3d(_pad(x, self.conv3d.kernel_size, self.conv3d.stride))).relu()


class _Mixed(nn.Module):
    def __init__(self, before: int, *widths: int) -> None:
        super().__init__()
        self.b0 = _Unit(before, widths[0], 1)
        self.b1a, self.b1b = _Unit(before, widths[1], 1), _Unit(widths[1], widths[2], 3)
        self.b2a, self.b2b = _Unit(before, widths[3], 1), _Unit(widths[3], widths[4], 3)
        self.b3a, self.b3b = _Pool((3, 3, 3), (1, 1, 1)), _Unit(before, widths[5], 1)

    def forward(self, x: Volume) -> Volume:
        return torch.cat([self.b0(x), self.b1b(self.b1a(x)), self.b2b(self.b2a(x)), self.b3b(self.b3a(x))], dim=1)


class I3D(nn.ModuleDict):
    def __init__(self) -> None:
        super().__init__(
            {
                "Conv3d_1a_7x7": _Unit(3, 64, 7, 2),
                "pool_2": _Pool((1, 3, 3), (1, 2, 2)),
                "Conv3d_2b_1x1": _Unit(64, 64, 1),
                "Conv3d_2c_3x3": _Unit(64, 192, 3),
                "pool_3": _Pool((1, 3, 3), (1, 2, 2)),
                "Mixed_3b": _Mixed(192, 64, 96, 128, 16, 32, 32),
                "Mixed_3c": _Mixed(256, 128, 128, 192, 32, 96, 64),
                "pool_4": _Pool((3, 3, 3), (2, 2, 2)),
                "Mixed_4b": _Mixed(480, 192, 96, 208, 16, 48, 64),
                "Mixed_4c": _Mixed(512, 160, 112, 224, 24, 64, 64),
                "Mixed_4d": _Mixed(512, 128, 128, 256, 24, 64, 64),
                "Mixed_4e": _Mixed(512, 112, 144, 288, 32, 64, 64),
                "Mixed_4f": _Mixed(528, 256, 160, 320, 32, 128, 128),
                "pool_5": _Pool((2, 2, 2), (2, 2, 2)),
                "Mixed_5b": _Mixed(832, 256, 160, 320, 32, 128, 128),
                "Mixed_5c": _Mixed(832, 384, 192, 384, 48, 128, 128),
                "average": nn.AvgPool3d((2, 7, 7), 1),
                "logits": nn.ModuleDict({"conv3d": nn.Conv3d(1024, 400, 1)}),
            }
        )

    def forward(
        self, clip: Float[Tensor, "frames 3 height width"], resize: Literal["squash", "crop"]
    ) -> Float[Tensor, "1 400"]:
        """The logits of one clip from 0 to 255. It needs 9 frames or more."""
        shape = clip.shape[2:]
        height, width = (SIDE if resize == "squash" else math.ceil(side * SIDE / min(shape)) for side in shape)
        top, left = (height - SIDE) // 2, (width - SIDE) // 2
        x = functional.interpolate(clip, (height, width), mode="bilinear")[..., top : top + SIDE, left : left + SIDE]
        x = x.transpose(0, 1)[None] / 127.5 - 1
        for block in list(self.values())[:-1]:
            x = block(x)
        return self.get_submodule("logits.conv3d")(x).mean(dim=(2, 3, 4))
