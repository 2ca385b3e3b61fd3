"""GenieDrive's video transformer: Wan2.1-Fun control with Normalized Multi-View Attention, on diffusers' Wan blocks.

It predicts the flow `noise - data` at `x = (1 - sigma) data + sigma noise`. The semantic video's latents and the first
frame's join the noisy ones along the channels. The first frame is also one more frame of tokens, and CLIP's tokens.

We depart from the authors only in cost. The keys and values of text and image, and the rotary tables, are made once
for all steps. The text's padding, hundreds of equal tokens, is one token whose logit gains the log of their count.
"""

import math
from typing import Annotated, Literal, NamedTuple, Self

import torch
from diffusers.models.embeddings import get_1d_rotary_pos_embed
from diffusers.models.normalization import FP32LayerNorm
from diffusers.models.transformers.transformer_wan import WanAttention, WanTimeTextImageEmbedding, WanTransformerBlock
from einops import rearrange
from jaxtyping import Float
from pydantic import Field, PositiveFloat, model_validator
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention

from roadcast.geometry.camera import Record
from roadcast.models.nmva import MultiViewAttention, Rotation

Latents = Float[Tensor, "scenes views channels frames rows columns"]
Count = Annotated[int, Field(ge=1, le=65536)]
PATCH = 2


class WanConfig(Record):
    """The defaults are the published model's."""

    width: Count = 1536
    heads: Count = 12
    layers: Annotated[int, Field(ge=1, le=256)] = 30
    ffn_width: Count = 8960
    latent_channels: Count = 16
    time_width: Count = 256
    text_width: Count = 4096
    text_length: Count = 512
    image_width: Count = 1280
    eps: PositiveFloat = 1e-6
    multi_view: Literal["normalised", "plain", "none"] = "normalised"
    """The attention across views, which ends every third block and the last."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.width % (2 * self.heads) or self.width < 6 * self.heads:
            raise ValueError("each head needs an even share of the width, of at least 6")
        return self


class _Context(NamedTuple):
    """What one block's cross-attention reads."""

    text: Float[Tensor, "scenes tokens width"]
    text_bias: Float[Tensor, "1 tokens"]
    image: Float[Tensor, "scenes*views tokens width"]
    projected: list[Tensor]


class _Derived(NamedTuple):
    contexts: list[_Context]
    within_view: Rotation
    across_views: Rotation


def _cross_attend(attention: WanAttention, tokens: Tensor, context: _Context, *_: None) -> Tensor:
    """Keys and values are projected on the first call, and not before, so that offloading and sharding see it."""

    def heads(joined: Tensor) -> Tensor:
        return rearrange(joined, "b n (h d) -> b h n d", h=attention.heads)

    projected = context.projected or [
        heads(attention.norm_k(attention.to_k(context.text))),
        heads(attention.to_v(context.text)),
        heads(attention.norm_added_k(attention.add_k_proj(context.image))),
        heads(attention.add_v_proj(context.image)),
    ]
    if not torch.is_grad_enabled():
        context.projected[:] = projected
    text_key, text_value, image_key, image_value = projected
    query = attention.norm_q(attention.to_q(tokens))
    by_scene = heads(query.reshape(len(context.text), -1, query.shape[-1]))
    text = scaled_dot_product_attention(by_scene, text_key, text_value, context.text_bias.type_as(query))
    image = scaled_dot_product_attention(heads(query), image_key, image_value)
    return attention.to_out[0](text.transpose(1, 2).reshape(tokens.shape) + image.transpose(1, 2).flatten(2))


class WanBlock(WanTransformerBlock):
    def __init__(self, config: WanConfig, joins_views: bool) -> None:
        width, heads, eps = config.width, config.heads, config.eps
        super().__init__(width, config.ffn_width, heads, cross_attn_norm=True, eps=eps, added_kv_proj_dim=width)
        self.attn2.set_processor(_cross_attend)
        normalised = config.multi_view == "normalised"
        self.multi_view = MultiViewAttention(width, heads, eps, normalised) if joins_views else None

    def forward(
        self, tokens: Tensor, context: _Context, time: Tensor, within: Rotation, across: Rotation, views: int
    ) -> Float[Tensor, "scenes*views tokens width"]:
        tokens = super().forward(tokens, context, time, within)
        if self.multi_view is None:
            return tokens
        return self.multi_view(tokens, views, across[0].shape[1] // views, across)


class MultiViewWan(nn.Module):
    """Its tensors have the names of diffusers' `WanTransformer3DModel`, wherever that has them."""

    def __init__(self, config: WanConfig) -> None:
        super().__init__()
        self.config = config
        width, channels, patch = config.width, config.latent_channels, (1, PATCH, PATCH)
        self.patch_embedding = nn.Conv3d(3 * channels, width, patch, patch)
        self.ref_conv = nn.Conv2d(channels, width, PATCH, PATCH)
        self.condition_embedder = WanTimeTextImageEmbedding(
            width, config.time_width, 6 * width, config.text_width, config.image_width
        )
        self.blocks = nn.ModuleList(
            WanBlock(config, config.multi_view != "none" and (index % 3 == 0 or index == config.layers - 1))
            for index in range(config.layers)
        )
        self.norm_out = FP32LayerNorm(width, config.eps, elementwise_affine=False)
        self.proj_out = nn.Linear(width, channels * PATCH**2)
        self.scale_shift_table = nn.Parameter(torch.randn(1, 2, width) / width**0.5)

    def forward(
        self,
        noisy: Latents,
        timestep: Float[Tensor, "scenes"],
        semantics: Latents,
        first_frame: Float[Tensor, "scenes views channels 1 rows columns"],
        image: Float[Tensor, "scenes views image_tokens image_width"],
        text: Float[Tensor, "scenes text_tokens text_width"],
        memo: dict[nn.Module, _Derived] | None = None,
    ) -> Latents:
        """The flow, in float32, at the timestep 1000 sigma. Views are in the strip's order; text may end in zeros.

        Steps with the same image and text can share a `memo`, an empty dict at first. Training ignores it.
        """
        _, views, _, frames, rows, columns = noisy.shape
        dtype, embedder = self.scale_shift_table.dtype, self.condition_embedder
        memo = {} if memo is None or torch.is_grad_enabled() else memo
        derived = memo[self] = memo.get(self) or self._derive(image.to(dtype), text.to(dtype), noisy.shape)

        first = first_frame.to(dtype)
        joined = torch.cat([noisy.to(dtype), semantics.to(dtype), pad(first, (0, 0, 0, 0, 0, frames - 1))], dim=2)
        patches = self.ref_conv(first.flatten(0, 1)[:, :, 0])[:, :, None], self.patch_embedding(joined.flatten(0, 1))
        tokens = rearrange(torch.cat(patches, 2), "b d f r c -> b (f r c) d").contiguous()
        time = embedder.time_embedder(embedder.timesteps_proj(timestep.repeat_interleave(views)).to(dtype))
        modulation = embedder.time_proj(embedder.act_fn(time)).unflatten(1, (6, -1))

        for block, context in zip(self.blocks, derived.contexts, strict=True):
            tokens = block(tokens, context, modulation, derived.within_view, derived.across_views, views)

        shift, scale = (self.scale_shift_table + time[:, None].float()).chunk(2, dim=1)
        video = tokens[:, rows * columns // PATCH**2 :]
        flow = self.proj_out((self.norm_out(video.float()) * (1 + scale) + shift).to(dtype)).float()
        layout = "(s v) (f r c) (y x d) -> s v d f (r y) (c x)"
        return rearrange(flow, layout, v=views, f=frames, r=rows // PATCH, y=PATCH, x=PATCH)

    def _derive(self, image: Tensor, text: Tensor, shape: torch.Size) -> _Derived:
        (_, views, _, frames, rows, columns), device = shape, text.device
        words = min(text.shape[1], self.config.text_length)
        text, bias = text[:, :words], torch.zeros(1, words, device=device)
        if padding := self.config.text_length - words:
            text, bias = pad(text, (0, 0, 0, 1)), pad(bias, (0, 1), value=math.log(padding))
        text = self.condition_embedder.text_embedder(text)
        image = self.condition_embedder.image_embedder(image.flatten(0, 1))
        head = self.config.width // self.config.heads
        side = 2 * (head // 6)
        return _Derived(
            [_Context(text, bias, image, []) for _ in self.blocks],
            _rotation((1 + frames, rows // PATCH, columns // PATCH), (head - 2 * side, side, side), device),
            _rotation((views * columns // PATCH,), (head,), device),
        )


def _rotation(grid: tuple[int, ...], widths: tuple[int, ...], device: torch.device) -> Rotation:
    """Each axis of the grid turns its own share of a head's channels."""
    positions = torch.unravel_index(torch.arange(math.prod(grid)), grid)
    tables = [
        get_1d_rotary_pos_embed(width, position, use_real=True, freqs_dtype=torch.float64)
        for width, position in zip(widths, positions, strict=True)
    ]
    cos, sin = (torch.cat(parts, dim=1)[None, :, None].to(device) for parts in zip(*tables, strict=True))
    return cos, sin
