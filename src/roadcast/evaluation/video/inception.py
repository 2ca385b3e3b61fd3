"""FID's network: TensorFlow's Inception v3 of 2015-12-05, under the names of its usual PyTorch file."""

import itertools
from collections.abc import Callable

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

SIDE = 299
Map = Float[Tensor, "batch channels height width"]
_ROW, _COLUMN = (1, 7), (7, 1)


class _Unit(nn.Module):
    def __init__(
        self, before: int, after: int, kernel: int | tuple[int, int], stride: int = 1, pad: bool = True
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(before, after, kernel, stride, "same" if pad and stride == 1 else 0, bias=False)
        self.bn = nn.BatchNorm2d(after, eps=1e-3)

    def forward(self, x: Map) -> Map:
        return self.bn(self.conv(x)).relu()


class _Mixed(nn.Module):
    """Branches side by side. Each is a list of (channels, kernel[, stride]); a list at its end forks in two.

    The last branch pools. If the block keeps its size, `pooled` channels follow that.
    """

    def __init__(self, before: int, pool: Callable[[Map], Map], pooled: int = 0, **branches: list) -> None:
        super().__init__()
        self.pool = pool
        self.branch_pool = _Unit(before, pooled, 1) if pooled else nn.Identity()
        self.branches: list[list[list[nn.Module]]] = []
        for branch, steps in branches.items():
            self.branches.append([])
            channels = before
            for number, step in enumerate(steps, 1):
                name = f"branch{branch[1:]}" + (f"_{number}" if len(steps) > 1 else "")
                forks = {name + "a": step[0], name + "b": step[1]} if isinstance(step, list) else {name: step}
                for fork, shape in forks.items():
                    self.add_module(fork, _Unit(channels, *shape))
                self.branches[-1].append([self.get_submodule(fork) for fork in forks])
                channels = shape[0]

    def forward(self, x: Map) -> Map:
        outputs = []
        for steps in self.branches:
            y = x
            for forks in steps:
                y = torch.cat([unit(y) for unit in forks], dim=1)
            outputs.append(y)
        return torch.cat([*outputs, self.branch_pool(self.pool(x))], dim=1)


def _blocks() -> dict[str, nn.Module]:
    average, halve = nn.AvgPool2d(3, 1, 1, count_include_pad=False), nn.MaxPool2d(3, 2)
    blocks: dict[str, nn.Module] = {
        "Conv2d_1a_3x3": _Unit(3, 32, 3, 2),
        "Conv2d_2a_3x3": _Unit(32, 32, 3, pad=False),
        "Conv2d_2b_3x3": _Unit(32, 64, 3),
        "pool_1": halve,
        "Conv2d_3b_1x1": _Unit(64, 80, 1),
        "Conv2d_4a_3x3": _Unit(80, 192, 3, pad=False),
        "pool_2": nn.MaxPool2d(3, 2),
    }
    for name, before, pooled in (("5b", 192, 32), ("5c", 256, 64), ("5d", 288, 64)):
        blocks[f"Mixed_{name}"] = _Mixed(
            before, average, pooled, _1x1=[(64, 1)], _5x5=[(48, 1), (64, 5)], _3x3dbl=[(64, 1), (96, 3), (96, 3)]
        )
    blocks["Mixed_6a"] = _Mixed(288, halve, _3x3=[(384, 3, 2)], _3x3dbl=[(64, 1), (96, 3), (96, 3, 2)])
    for name, width in (("6b", 128), ("6c", 160), ("6d", 160), ("6e", 192)):
        single = [(width, 1), (width, _ROW), (192, _COLUMN)]
        double = [*itertools.product([width], (1, _COLUMN, _ROW, _COLUMN)), (192, _ROW)]
        blocks[f"Mixed_{name}"] = _Mixed(768, average, 192, _1x1=[(192, 1)], _7x7=single, _7x7dbl=double)
    blocks["Mixed_7a"] = _Mixed(
        768, halve, _3x3=[(192, 1), (320, 3, 2)], _7x7x3=[(192, 1), (192, _ROW), (192, _COLUMN), (192, 3, 2)]
    )
    fork = [(384, (1, 3)), (384, (3, 1))]
    # The published graph's last block takes the maximum where the others average.
    for name, before, pool in (("7b", 1280, average), ("7c", 2048, nn.MaxPool2d(3, 1, 1))):
        blocks[f"Mixed_{name}"] = _Mixed(
            before, pool, 192, _1x1=[(320, 1)], _3x3=[(384, 1), fork], _3x3dbl=[(448, 1), (384, 3), fork]
        )
    return blocks


class Inception(nn.ModuleDict):
    def __init__(self) -> None:
        # The classifier goes unused, but its 1,008 classes tell these weights from torchvision's.
        super().__init__(_blocks() | {"fc": nn.Linear(2048, 1008)})

    def forward(self, pictures: Float[Tensor, "batch 3 height width"]) -> Float[Tensor, "batch 2048"]:
        """Of pictures from 0 to 255, resized as TensorFlow 1 did: from the first pixel's centre, with no low-pass."""
        steps = torch.arange(SIDE, device=pictures.device) / SIDE
        rows, columns = (2 * steps * side / (side - 1) - 1 for side in pictures.shape[2:])
        grid = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1).expand(len(pictures), -1, -1, -1)
        x = functional.grid_sample(pictures, grid, padding_mode="border", align_corners=True) / 128 - 1
        for block in list(self.values())[:-1]:
            x = block(x)
        return x.mean(dim=(2, 3))
