"""GenScene's Window-enhanced Module (its equations 8 to 11).

Pixel (m, n) of frame t attends to all of frame t and to a window of the first frame around (m, n):

    x' = softmax(q(x) [k(X_t), k(x_w)]^T / sqrt(d)) [v(X_t), v(x_w)]

A window is cut off at the picture's edge, and wraps where the views form a ring. The paper does not say.

One softmax over two sets of keys is two softmaxes, weighted by their log-sum-exps. So on a CPU the frame goes
through flash attention with no mask, and the window through a second, tiny call on tiles of neighbouring queries.
"""

from typing import Any

import torch
from diffusers.models.attention_processor import Attention
from einops import rearrange
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn import functional

from roadcast.models.unimvm import Layout

Heads = Float[Tensor, "frames heads tokens channels"]  # frames: those of every clip in the batch
_TILE = 4
_flash = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
_flash_backward = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward


def window_enhanced(
    projections: Attention, tokens: Float[Tensor, "frames tokens width"], layout: Layout, window: int
) -> Float[Tensor, "frames tokens width"]:
    """WEM with the projections of the self-attention that it replaces, so it adds no weights."""
    query, key, value = (
        rearrange(project(tokens), "f n (h c) -> f h n c", h=projections.heads)
        for project in (projections.to_q, projections.to_k, projections.to_v)
    )
    attend = merged_attention if tokens.device.type == "cpu" else masked_attention
    return projections.to_out[0](rearrange(attend(query, key, value, layout, window), "f h n c -> f n (h c)"))


def masked_attention(query: Heads, key: Heads, value: Heads, layout: Layout, window: int) -> Heads:
    """The equation as written: append the whole first frame to the keys, and mask all but the window."""
    rows, columns = (torch.arange(size, device=query.device) for size in (layout.height, layout.width))
    across = (columns[:, None] - columns).abs()
    across = torch.minimum(across, layout.width - across) if layout.ring else across
    near = torch.kron((rows[:, None] - rows).abs() <= window // 2, across <= window // 2)
    key, value = (
        torch.cat([x, x[:: layout.frames].repeat_interleave(layout.frames, dim=0)], dim=2) for x in (key, value)
    )
    return functional.scaled_dot_product_attention(query, key, value, torch.cat([torch.ones_like(near), near], dim=1))


def merged_attention(query: Heads, key: Heads, value: Heads, layout: Layout, window: int) -> Heads:
    """The same result for little more than the cost of plain self-attention. CPU only."""
    if layout.ring and layout.width < window:  # the window would meet itself
        return masked_attention(query, key, value, layout, window)
    tiling = _Tiling(layout, window)
    around = (tiling.surroundings(x[:: layout.frames]) for x in (key, value))
    return _MergedAttention.apply(query, key, value, *around, tiling)


class _Tiling:
    """Square tiles of queries, each with the first frame's keys that any of them may see."""

    def __init__(self, layout: Layout, window: int) -> None:
        self.layout, reach = layout, window // 2
        self.rows, self.columns = -(-layout.height // _TILE), -(-layout.width // _TILE)
        span = torch.arange(-reach, _TILE + reach)
        rows, columns = (torch.arange(count)[:, None] * _TILE + span for count in (self.rows, self.columns))
        columns = columns % layout.width if layout.ring else columns
        close = (torch.arange(_TILE)[:, None] - span).abs() <= reach
        rows_allowed, columns_allowed = (
            close & ((at >= 0) & (at < size))[:, None] for at, size in ((rows, layout.height), (columns, layout.width))
        )
        allowed = rows_allowed[:, None, :, None, :, None] & columns_allowed[None, :, None, :, None, :]
        self.allowed: Bool[Tensor, "tiles queries keys"] = rearrange(allowed, "r c y x i j -> (r c) (y x) (i j)")
        rows, columns = rows.clamp(0, layout.height - 1), columns.clamp(0, layout.width - 1)
        self.keys = (rows[:, None, :, None] * layout.width + columns[None, :, None, :]).flatten()

    def surroundings(self, first: Heads) -> Float[Tensor, "tiles heads keys channels"]:
        chosen = first.transpose(1, 2).index_select(1, self.keys)
        return rearrange(chosen, "b (n k) h c -> (b n) h k c", n=self.rows * self.columns)

    def bias(self, clips: int, dtype: torch.dtype) -> Float[Tensor, "tiles 1 queries keys"]:
        # Finite, because padding queries may have no key at all.
        return torch.where(self.allowed, 0.0, -3e4).to(dtype).repeat(clips, self.layout.frames, 1)[:, None]

    def split(self, x: Heads) -> Float[Tensor, "tiles heads queries channels"]:
        """A tile holds its queries from all frames, which share its keys."""
        layout = self.layout
        grid = rearrange(x, "f h (y x) c -> f y x h c", y=layout.height)
        if layout.height % _TILE or layout.width % _TILE:
            grid = functional.pad(grid, (0, 0, 0, 0, 0, -layout.width % _TILE, 0, -layout.height % _TILE))
        tiles = rearrange(grid, "(b t) (r y) (k x) h c -> (b r k) (t y x) h c", t=layout.frames, y=_TILE, x=_TILE)
        return tiles.transpose(1, 2)

    def join(self, tiles: Float[Tensor, "tiles heads queries channels"]) -> Heads:
        sizes = {"r": self.rows, "k": self.columns, "y": _TILE, "x": _TILE}
        grid = rearrange(tiles, "(b r k) h (t y x) c -> (b t) (r y) (k x) h c", **sizes)
        return rearrange(grid[:, : self.layout.height, : self.layout.width], "f y x h c -> f h (y x) c")


class _MergedAttention(torch.autograd.Function):
    """Given the merged output and log-sum-exp, flash attention's own backward pass is exact for each set of keys."""

    @staticmethod
    def forward(
        ctx: Any, query: Heads, key: Heads, value: Heads, keys: Tensor, values: Tensor, tiling: _Tiling
    ) -> Heads:
        bias = tiling.bias(len(query) // tiling.layout.frames, query.dtype)
        frame, frame_weight = _flash(query, key, value)
        window, window_weight = _flash(tiling.split(query), keys, values, attn_mask=bias)
        window_weight = tiling.join(window_weight[..., None])[..., 0]
        share = torch.sigmoid(window_weight - frame_weight)[..., None].to(query.dtype)
        merged = frame.lerp_(tiling.join(window), share)
        ctx.save_for_backward(
            query, key, value, keys, values, merged, torch.logaddexp(frame_weight, window_weight), bias
        )
        ctx.tiling = tiling
        return merged

    @staticmethod
    def backward(ctx: Any, gradient: Heads) -> tuple[Tensor | None, ...]:
        query, key, value, keys, values, merged, weight, bias = ctx.saved_tensors
        split, join = ctx.tiling.split, ctx.tiling.join
        for_query, *for_frame = _flash_backward(gradient, query, key, value, merged, weight, 0.0, False)
        tiled = split(gradient), split(query), keys, values, split(merged), split(weight[..., None])[..., 0]
        for_tiles, *for_window = _flash_backward(*tiled, 0.0, False, attn_mask=bias)
        return for_query + join(for_tiles), *for_frame, *for_window, None
