"""SVD's spatio-temporal transformer, with WEM and GAM each free to stand in for its attentions."""

from diffusers.models.attention_processor import Attention
from diffusers.models.transformers.transformer_temporal import TransformerSpatioTemporalModel
from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn

from roadcast.models.gam import GlobalAttention
from roadcast.models.unimvm import Layout
from roadcast.models.wem import window_enhanced

Tokens = Float[Tensor, "frames tokens width"]


class GenSceneTransformer(nn.Module):
    """Takes over a stock transformer's layers under their own names. With both modules off, it computes the same."""

    def __init__(self, stock: TransformerSpatioTemporalModel, gam: bool, wem_window: int | None) -> None:
        super().__init__()
        self.norm, self.proj_in, self.proj_out = stock.norm, stock.proj_in, stock.proj_out
        self.time_proj, self.time_pos_embed, self.time_mixer = stock.time_proj, stock.time_pos_embed, stock.time_mixer
        self.transformer_blocks = stock.transformer_blocks
        self.temporal_transformer_blocks = stock.temporal_transformer_blocks
        self.wem_window = wem_window
        self.ring = False
        for block in self.temporal_transformer_blocks if gam else ():
            block.attn1 = GlobalAttention(block.attn1)
        for block in (*self.transformer_blocks, *self.temporal_transformer_blocks):
            for unused in (block.norm2, block.attn2.to_q, block.attn2.to_k):  # see `_read`
                unused.requires_grad_(False)

    def forward(
        self,
        hidden_states: Float[Tensor, "frames width rows columns"],
        encoder_hidden_states: Float[Tensor, "frames 1 context"],
        image_only_indicator: Float[Tensor, "clips clip_frames"],
        return_dict: bool = False,
    ) -> tuple[Tensor]:
        clips, frames = image_only_indicator.shape
        layout = Layout(frames, hidden_states.shape[2], hidden_states.shape[3], self.ring)
        x = self.proj_in(rearrange(self.norm(hidden_states), "f c h w -> f (h w) c"))
        order = image_only_indicator.new_ones(clips, frames).float().cumsum(dim=1).flatten() - 1
        position = self.time_pos_embed(self.time_proj(order).to(x.dtype))[:, None]
        for spatial, temporal in zip(self.transformer_blocks, self.temporal_transformer_blocks, strict=True):
            x = x + self._within_frames(spatial.attn1, spatial.norm1(x), layout)
            x = x + _read(spatial.attn2, encoder_hidden_states)
            x = x + spatial.ff(spatial.norm3(x))
            mixed = x + position
            mixed = mixed + temporal.ff_in(temporal.norm_in(mixed))
            mixed = mixed + _across_frames(temporal.attn1, temporal.norm1(mixed), frames)
            mixed = mixed + _read(temporal.attn2, encoder_hidden_states)
            x = self.time_mixer(x, mixed + temporal.ff(temporal.norm3(mixed)), image_only_indicator)
        return (hidden_states + rearrange(self.proj_out(x), "f (h w) c -> f c h w", h=layout.height),)

    def _within_frames(self, attention: Attention, x: Tokens, layout: Layout) -> Tokens:
        return window_enhanced(attention, x, layout, self.wem_window) if self.wem_window else attention(x)


def _across_frames(attention: Attention | GlobalAttention, x: Tokens, frames: int) -> Tokens:
    if isinstance(attention, GlobalAttention):
        return attention(x.unflatten(0, (-1, frames))).flatten(0, 1)
    return rearrange(
        attention(rearrange(x, "(b t) n c -> (b n) t c", t=frames)), "(b n) t c -> (b t) n c", n=x.shape[1]
    )


def _read(attention: Attention, context: Float[Tensor, "frames 1 context"]) -> Float[Tensor, "frames 1 width"]:
    """Cross-attention to one token: its softmax is 1, so every query gets the same value."""
    return attention.to_out[0](attention.to_v(context))
