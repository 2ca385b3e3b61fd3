"""Changes to how a network's layers run that leave its result as it is: in slices to save memory, or compiled."""

import functools
import math
import operator
from typing import cast

import torch
from diffusers.models.attention import FeedForward
from diffusers.models.resnet import AlphaBlender, ResnetBlock2D, Upsample2D
from diffusers.models.transformers.transformer_wan import WanTransformerBlock
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only
from torch.utils._triton import has_triton

from roadcast.models.transformer import GenSceneTransformer

SLICES = 8
PASSES_WORTH_COMPILING = 100


def slice_layers(network: nn.Module) -> None:
    """The layers with the widest insides treat each token, frame or row alone, so they can take a few at a time."""
    for layer in network.modules():
        if isinstance(layer, FeedForward):
            layer.forward = functools.partial(_by_tokens, layer)
        elif isinstance(layer, ResnetBlock2D | Upsample2D):
            layer.forward = functools.partial(_in_slices, layer, 0)
        elif type(layer) is nn.Conv3d and layer.kernel_size == (3, 1, 1):
            layer.forward = functools.partial(_in_slices, layer, 3)  # type: ignore[method-assign]
        elif isinstance(layer, AlphaBlender):
            layer.forward = functools.partial(_blend, layer)


def _in_slices(layer: nn.Module, axis: int, x: Tensor, *others: object, **named: object) -> Tensor:
    """Further tensors are cut as `x` is."""
    length, result = x.shape[axis], None
    size = math.ceil(length / SLICES)
    for start in range(0, length, size):
        where = (slice(None),) * axis + (slice(start, start + size),)
        args, kwargs = tree_map_only(Tensor, operator.itemgetter(where), ((x, *others), named))
        part = type(layer).forward(layer, *args, **kwargs)
        if result is None:
            result = part.new_empty(*part.shape[:axis], length, *part.shape[axis + 1 :])
        result[where] = part
    return cast(Tensor, result)


def _by_tokens(layer: FeedForward, x: Tensor) -> Tensor:
    return _in_slices(layer, 0, x.flatten(0, -2)).unflatten(0, x.shape[:-1])


def _blend(layer: AlphaBlender, x_spatial: Tensor, x_temporal: Tensor, image_only_indicator: Tensor) -> Tensor:
    """Without the two products that the stock layer holds beside their sum."""
    share = layer.get_alpha(image_only_indicator, x_spatial.ndim).to(x_spatial.dtype)
    return torch.lerp(
        x_temporal.type_as(x_spatial), x_spatial, 1 - share if layer.switch_spatial_to_temporal_mix else share
    )


def compile_if_it_pays(network: nn.Module, device: torch.device, passes: int) -> None:
    """Only for a long job on a GPU, and only the transformer blocks, which compile once for each width."""
    if device.type == "cuda" and passes >= PASSES_WORTH_COMPILING and has_triton():
        compile_blocks(network)


def compile_blocks(network: nn.Module, backend: str = "inductor") -> None:
    for layer in network.modules():
        if isinstance(layer, GenSceneTransformer | WanTransformerBlock):
            layer.compile(backend=backend, dynamic=False)
