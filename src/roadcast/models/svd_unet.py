"""Stable Video Diffusion's U-Net, as the papers adapt it: more inputs, other attentions, a time for each frame."""

from typing import Annotated, Self

from diffusers import UNetSpatioTemporalConditionModel
from diffusers.models.resnet import SpatioTemporalResBlock
from jaxtyping import Float
from pydantic import Field, model_validator
from torch import Tensor

from roadcast.geometry.camera import Record
from roadcast.models.transformer import GenSceneTransformer

Width = Annotated[int, Field(ge=1, le=8192)]
Count = Annotated[int, Field(ge=1, le=64)]
Video = Float[Tensor, "clips frames channels rows columns"]
BLOCKS = (SpatioTemporalResBlock, GenSceneTransformer)
MOTION_BUCKET = 127.0


class UNetConfig(Record):
    """The defaults are SVD's."""

    widths: Annotated[tuple[Width, ...], Field(min_length=1, max_length=6)] = (320, 640, 1280, 1280)
    heads: tuple[Count, ...] = (5, 10, 20, 20)
    attention: tuple[bool, ...] = (True, True, True, False)
    """Which levels have transformers. The middle block always has one."""
    layers: Count = 2
    image_context: Width = 1024
    setting_width: Width = 256

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        if not len(self.widths) == len(self.heads) == len(self.attention):
            raise ValueError("widths, heads and attention need one entry for each level")
        if any(width % 32 or width % heads for width, heads in zip(self.widths, self.heads, strict=True)):
            raise ValueError("each width must be a multiple of 32 and of its number of heads")
        return self

    def build_stock(self, inputs: int, outputs: int, added_context: int = 0) -> UNetSpatioTemporalConditionModel:
        kinds = ["CrossAttn" * attends for attends in self.attention]
        return UNetSpatioTemporalConditionModel(
            in_channels=inputs,
            out_channels=outputs,
            down_block_types=tuple(f"{kind}DownBlockSpatioTemporal" for kind in kinds),
            up_block_types=tuple(f"{kind}UpBlockSpatioTemporal" for kind in reversed(kinds)),
            block_out_channels=self.widths,
            num_attention_heads=self.heads,
            layers_per_block=self.layers,
            cross_attention_dim=self.image_context + added_context,
            addition_time_embed_dim=self.setting_width,
            projection_class_embeddings_input_dim=3 * self.setting_width,
        )


def swap_transformers(unet: UNetSpatioTemporalConditionModel, gam: bool = False, wem_window: int | None = None) -> None:
    """In place, keeping the weights. With neither module, the U-Net computes what it did."""
    for block in (*unet.down_blocks, unet.mid_block, *unet.up_blocks):
        for index, stock in enumerate(getattr(block, "attentions", ())):
            block.attentions[index] = GenSceneTransformer(stock, gam, wem_window)


def use_original_norms(unet: UNetSpatioTemporalConditionModel) -> None:
    """SVD and Vista were trained with an epsilon of 1e-5 in all residual blocks. Diffusers has 1e-6 in most."""
    for module in unet.modules():
        if isinstance(module, SpatioTemporalResBlock):
            for block in (module.spatial_res_block, module.temporal_res_block):
                block.norm1.eps = block.norm2.eps = 1e-5


def run_unet(
    unet: UNetSpatioTemporalConditionModel,
    inputs: Video,
    time: Float[Tensor, "clips #frames time"],
    context: Float[Tensor, "clips context"],
    fps: float,
) -> Video:
    """The stock pass, but from an embedded `time`, which may differ between frames."""
    (clips, frames), dtype = inputs.shape[:2], unet.conv_in.weight.dtype
    settings = unet.add_time_proj(inputs.new_tensor([fps - 1, MOTION_BUCKET, 0])).flatten().to(dtype)
    time = (time + unet.add_embedding(settings)).expand(-1, frames, -1).flatten(0, 1)
    plain = {"temb": time, "image_only_indicator": time.new_zeros(clips, frames)}
    attending = plain | {"encoder_hidden_states": context.to(dtype).repeat_interleave(frames, dim=0)[:, None]}

    x = unet.conv_in(inputs.flatten(0, 1).to(dtype))
    skips = [x]
    for block in unet.down_blocks:
        x, more = block(x, **attending if hasattr(block, "attentions") else plain)
        skips += more
    x = unet.mid_block(x, **attending)
    for block in unet.up_blocks:
        skips, more = skips[: -len(block.resnets)], skips[-len(block.resnets) :]
        size = skips[-1].shape[2:] if skips else None
        x = block(x, tuple(more), upsample_size=size, **attending if hasattr(block, "attentions") else plain)
    return unet.conv_out(unet.conv_act(unet.conv_norm_out(x))).unflatten(0, (clips, frames))
