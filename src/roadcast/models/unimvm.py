"""DriveDreamer-2's UniMVM: the views side by side as one wide video, with no cross-view weights.

What is given (a first frame, the front video or nothing) is told by a mask, so one model serves all three tasks.
Unlike the paper's, our strip can close into a ring: the last view then borders the first in every convolution.
"""

import copy
from typing import NamedTuple, TypeVar

from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

Network = TypeVar("Network", bound=nn.Module)


class Layout(NamedTuple):
    """How a batch of tokens forms clips."""

    frames: int
    height: int
    width: int
    ring: bool


def to_strip(views: Float[Tensor, "images channels height width"], frames: int, count: int) -> Tensor:
    return rearrange(views, "(b t v) c h w -> b t c h (v w)", t=frames, v=count)


def to_views(strip: Float[Tensor, "clips frames channels height strip"], count: int) -> Tensor:
    return rearrange(strip, "b t c h (v w) -> (b t v) c h w", v=count)


def close_into_ring(network: nn.Module) -> None:
    """Makes the network wrap around from right to left."""
    for module in network.modules():
        if isinstance(module, nn.Conv2d) and module.padding == (1, 1):
            module.padding = (1, 0)
            module.register_forward_pre_hook(_wrap)
        elif hasattr(module, "ring"):
            module.ring = True  # type: ignore[assignment]


def closed_into_ring(network: Network) -> Network:
    """A twin that shares the network's parameters and wraps around."""
    twin = copy.deepcopy(network, {id(parameter): parameter for parameter in network.parameters()})
    close_into_ring(twin)
    return twin


def _wrap(_: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    return functional.pad(inputs[0], (1, 1, 0, 0), mode="circular")
