"""Our forecaster. Geometry moves the history; one network says where its objects go, and another what stands still.

The first is GenieDrive's blocks on a coarse map, with a control token for each future step.
"""

import itertools
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
import torch
from einops import rearrange
from jaxtyping import Complex, Float
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import grid_sample, interpolate, relu

from roadcast.geometry import grid
from roadcast.geometry.camera import Record
from roadcast.models.occupancy.layers import MutualControl, SpatioTemporal, TransformationHead, mlp
from roadcast.occupancy import cues
from roadcast.occupancy.cues import STEPS, Cues, Movers
from roadcast.occupancy.evidence import COLUMN_FEATURES, VOXEL_FEATURES, Evidence
from roadcast.occupancy.sequence import HISTORY
from roadcast.scene.classes import CLASSES, FREE

Width = Annotated[int, Field(ge=16, le=1024, multiple_of=16)]
_PATCH, _HEADS, _PATH_WIDTH = 4, 4, 192
_LOOK_AHEAD = (0, 3, 6)  # the steps at whose places an object reads the map
_PER_LEVEL = 2  # the features that a column passes to each of its voxels alone


class WarpedConfig(Record):
    width: Width = 48
    """Of the motion network's tokens."""
    layers: Annotated[int, Field(ge=1, le=16)] = 2
    scenery_widths: tuple[Width, Width, Width, Width] = (32, 48, 64, 96)
    mutual_control: bool = True
    warp: bool = True


class Motion(NamedTuple):
    shifts: Complex[Tensor, "objects steps"]
    """From each object's last place, in the last grid's frame."""
    turns: Float[Tensor, "objects steps"]
    ego_moves: Float[Tensor, "steps 3"]


def _silent(layer: nn.Linear) -> nn.Linear:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class Paths(nn.Module):
    """Each object's shift and turn at every step. Untrained, it keeps its velocity."""

    def __init__(self) -> None:
        super().__init__()
        self.own, self.hidden = nn.Linear(cues.OBJECT_FEATURES, _PATH_WIDTH), nn.Linear(_PATH_WIDTH, _PATH_WIDTH)
        self.out = _silent(nn.Linear(_PATH_WIDTH, 4 * STEPS))

    def forward(self, movers: Movers, context: Tensor | float = 0.0) -> tuple[Tensor, Tensor]:
        features, _, headings, speeds = (_on(self.own.weight.device, array) for array in movers)
        hidden = relu(self.hidden(relu(self.own(features) + context)))
        gain, along, across, turn = self.out(hidden).float().tensor_split(4, dim=1)
        elapsed = torch.arange(1, STEPS + 1, device=features.device)
        shifts = torch.complex(speeds[:, None] * (1 + gain / 4) + along / 2, across / 4) * elapsed * headings[:, None]
        return shifts, turn * elapsed / 20


class MotionNetwork(nn.Module):
    def __init__(self, config: WarpedConfig) -> None:
        super().__init__()
        width, side = config.width, cues.MAP_SIDE // _PATCH
        self.patches = nn.Conv2d(cues.MAP_LAYERS, width, _PATCH, _PATCH)
        self.position = mlp(2, width, width)
        self.control = mlp(cues.CONTROL_FEATURES, width, width)
        self.step = nn.Parameter(torch.empty(STEPS, width).normal_(std=0.25))
        self.temporal = SpatioTemporal(width, 2 * width, HISTORY - 1, _HEADS)
        self.mutual = nn.ModuleList(
            MutualControl(width, 2 * width, _HEADS, config.mutual_control) for _ in range(config.layers)
        )
        self.plan, self.head = nn.Linear(STEPS * width, STEPS * width), TransformationHead(width, 3)
        self.paths, self.context = Paths(), _silent(nn.Linear(len(_LOOK_AHEAD) * width, _PATH_WIDTH))
        _silent(self.head.branches)
        self.side = side

    def forward(self, batch: Sequence[Cues]) -> list[Motion]:
        def tensor(array: object) -> Tensor:
            return _on(self.step.device, np.asarray(array))

        maps = self.patches(tensor([one.maps for one in batch]).flatten(0, 1))
        maps = rearrange(maps, "(b f) c x y -> b x y (f c)", f=HISTORY)
        scene, memory = maps.tensor_split([self.step.shape[1]], dim=-1)
        across = torch.linspace(-2, 2, self.side, device=maps.device)
        scene = self.temporal(scene + self.position(torch.cartesian_prod(across, across)).view(scene.shape[1:]), memory)
        control = self.control(tensor([one.control for one in batch])) + self.step
        for layer in self.mutual:
            scene, control = layer(scene, control)
        control = control + self.plan(control.flatten(1)).view_as(control)
        changes = self.head(control, tensor([one.commands for one in batch])).float()
        moves = tensor([one.last_move for one in batch])[:, None] + changes * changes.new_tensor([2, 0.3, 0.2])
        return [
            Motion(*self._paths(one.movers, tokens), move)
            for one, tokens, move in zip(batch, scene, moves, strict=True)
        ]

    def _paths(self, movers: Movers, scene: Float[Tensor, "side side width"]) -> tuple[Tensor, Tensor]:
        ahead = (movers.places[:, None] + np.outer(movers.headings * movers.speeds, _LOOK_AHEAD)) / -grid.MINIMUM[0]
        spots = _on(scene.device, np.stack([ahead.imag, ahead.real], axis=-1))
        read = grid_sample(scene.float().permute(2, 0, 1)[None], spots[None], "bilinear", "border", False)
        return self.paths(movers, self.context(rearrange(read, "1 c n k -> n (k c)") / 4))


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.conv(relu(features))


class SceneryNetwork(nn.Module):
    """A U-Net over the columns, and a small MLP for each voxel that has a vote."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        first, pairs = widths[0], list(itertools.pairwise(widths))
        self.columns = nn.Linear(COLUMN_FEATURES, first)
        self.down = nn.ModuleList(nn.Sequential(nn.Conv2d(a, b, 2, 2), _Block(b)) for a, b in pairs)
        self.middle = nn.Sequential(_Block(widths[-1]), _Block(widths[-1]))
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairs)
        self.up = nn.ModuleList(_Block(a) for a, _ in pairs)
        self.shared, self.levels = nn.Linear(first, first), nn.Linear(first, grid.SHAPE[2] * _PER_LEVEL)
        self.voxel = nn.Linear(VOXEL_FEATURES + _PER_LEVEL, first)
        self.classes = mlp(first, first, len(CLASSES) + 1)

    def forward(self, evidence: Evidence) -> Float[Tensor, "voxels classes"]:
        columns, voxels, features = (_on(self.voxel.weight.device, array) for array in evidence)
        skips = [self.columns(columns)[None].permute(0, 3, 1, 2)]
        for down in self.down:
            skips.append(down(relu(skips[-1])))
        merged = self.middle(skips.pop())
        for narrow, up in zip(self.narrow[::-1], self.up[::-1], strict=True):
            merged = up(skips.pop() + interpolate(narrow(relu(merged)), scale_factor=2))
        merged = relu(merged).permute(0, 2, 3, 1).flatten(0, 2)
        column = (voxels[:, 0] * len(columns) + voxels[:, 1]).long()
        level = self.levels(merged).view(-1, _PER_LEVEL).index_select(0, column * grid.SHAPE[2] + voxels[:, 2])
        hidden = self.shared(merged).index_select(0, column) + self.voxel(torch.cat([features, level], dim=1))
        logits, trust = self.classes(relu(hidden)).float().tensor_split([len(CLASSES)], dim=1)
        votes = features[:, :FREE]  # the logits start from these, so that a class that training never saw is kept
        shares = torch.cat([votes, (1 - votes.sum(dim=1, keepdim=True)).clamp(min=0.05)], dim=1)
        return logits + (1 + trust) * (shares + 1e-3).log()


class WarpedForecaster(nn.Module):
    def __init__(self, config: WarpedConfig) -> None:
        super().__init__()
        self.config = config
        self.motion, self.scenery = MotionNetwork(config), SceneryNetwork(config.scenery_widths)

    def forward(self, given: Evidence | list[Cues]) -> Tensor | list[Motion]:
        """Either network, through the one door that distributed training watches."""
        return self.motion(given) if isinstance(given, list) else self.scenery(given)


def _on(device: torch.device, array: np.ndarray) -> Tensor:
    single = {"f": np.float32, "c": np.complex64}.get(array.dtype.kind, array.dtype)
    return torch.from_numpy(np.ascontiguousarray(array, single)).to(device)
