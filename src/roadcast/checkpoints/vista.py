"""Vista's model folder, and how it is made from the authors' checkpoint."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import AliasChoices, AliasPath, BaseModel, Field, PositiveInt
from torch import nn

from roadcast.checkpoints import vista_names
from roadcast.checkpoints.folder import CONFIG, check_weights
from roadcast.checkpoints.parts import part_file, save_parts
from roadcast.checkpoints.published import find_file, read_tensors
from roadcast.checkpoints.svd_folder import IMAGE_ENCODER, UNET, VAE, SvdInfo
from roadcast.checkpoints.vista_names import PREFIXES, REFERENCE_ENCODER, UNUSED, Tensors
from roadcast.errors import InputError
from roadcast.formats.files import PathLike, staged_folder, validating
from roadcast.formats.yaml_file import read_yaml
from roadcast.models.noise import Guidance, Sampling
from roadcast.models.svd import ImageEncoderConfig, VaeConfig
from roadcast.models.vista import Vista, VistaConfig

LICENCE = "that of OpenDriveLab/Vista and of Stable Video Diffusion, from which it derives"
CONTENTS = (CONFIG, *map(part_file, PREFIXES))


class VistaInfo(SvdInfo):
    kind: Literal["vista"] = "vista"
    unet: VistaConfig = VistaConfig()
    sampling: Sampling = Sampling(guidance=Guidance(scale=2.5))

    def builders(self) -> dict[str, Callable[[], nn.Module]]:
        """For each part. Vista encodes its reference frame with a second autoencoder, which has no decoder."""

        def reference_encoder() -> nn.Module:
            vae = self.vae.build()
            del vae.decoder
            return vae

        return {
            UNET: lambda: Vista(self.unet),
            VAE: self.vae.build,
            REFERENCE_ENCODER: reference_encoder,
            IMAGE_ENCODER: self.image_encoder.build,
        }


class _UNet(BaseModel):
    model_channels: PositiveInt
    channel_mult: list[PositiveInt]
    num_res_blocks: int
    num_head_channels: PositiveInt
    context_dim: int


class _Autoencoder(BaseModel):
    ch: int
    ch_mult: list[int]
    num_res_blocks: int


class _ImageEncoder(BaseModel):
    embed_dim: int = 1024
    image_size: int = 224
    layers: int = 32
    width: int = 1280
    head_width: PositiveInt = 80
    patch_size: int = 14


def _section(name: str, *in_yaml: str) -> Any:
    return Field(validation_alias=AliasChoices(name, AliasPath("model", "params", *in_yaml, "params")))


class _Sizes(BaseModel):
    """In the authors' terms. Settings that would need other tensors are caught when those are checked."""

    unet: _UNet = _section("unet", "network_config")
    autoencoder: _Autoencoder = _section("autoencoder", "first_stage_config", "params", "encoder_config")
    image_encoder: _ImageEncoder = _ImageEncoder()

    def info(self) -> VistaInfo:
        unet, vae, clip = self.unet, self.autoencoder, self.image_encoder
        widths = tuple(unet.model_channels * times for times in unet.channel_mult)
        return VistaInfo(
            licence=LICENCE,
            unet=VistaConfig(
                block_out_channels=widths,
                num_attention_heads=tuple(width // unet.num_head_channels for width in widths),
                layers_per_block=unet.num_res_blocks,
                cross_attention_dim=unet.context_dim,
            ),
            vae=VaeConfig(
                block_out_channels=tuple(vae.ch * times for times in vae.ch_mult), layers_per_block=vae.num_res_blocks
            ),
            image_encoder=ImageEncoderConfig(
                hidden_size=clip.width,
                intermediate_size=4 * clip.width,
                num_hidden_layers=clip.layers,
                num_attention_heads=clip.width // clip.head_width,
                image_size=clip.image_size,
                patch_size=clip.patch_size,
                projection_dim=clip.embed_dim,
            ),
        )


def read_sizes(config: Path) -> list[VistaInfo]:
    """From the authors' YAML, or from a file with the sections of `_Sizes`, at its top or under several names."""
    content = read_yaml(config)
    if not isinstance(content, dict):
        raise InputError(f"{config}: is not a config of Vista, such as the authors' configs/inference/vista.yaml")
    named = [section for section in content.values() if isinstance(section, dict) and "unet" in section]
    with validating(config):
        return [_Sizes.model_validate(section).info() for section in named or [content]]


def split_checkpoint(tensors: Tensors, info: VistaInfo) -> dict[str, Tensors]:
    """Each part's tensors under our names. Any that is not known raises a ValueError, or stays for a check to find."""
    if any(name.startswith(("_forward_module.", "model_ema.")) or "_adapter_down" in name for name in tensors):
        raise ValueError("it is a training checkpoint; merge its EMA and LoRA weights with the authors' bin_to_st.py")
    if strange := [
        name for name in tensors if not name.startswith(tuple(PREFIXES.values())) and not UNUSED.match(name)
    ]:
        raise ValueError(f"{len(strange)} of its tensors are not Vista's, the first being {strange[0]}")
    unet, vae, second, clip = (
        {
            name.removeprefix(prefix): x
            for name, x in tensors.items()
            if name.startswith(prefix) and not UNUSED.match(name)
        }
        for prefix in PREFIXES.values()
    )
    levels, moments = len(info.vae.block_out_channels), 2 * info.vae.latent_channels
    # The original has no convolution here, and diffusers always applies one.
    identity = {"quant_conv.weight": torch.eye(moments)[..., None, None], "quant_conv.bias": torch.zeros(moments)}
    if identity.keys() & vae.keys():
        raise ValueError("its first autoencoder has a quant_conv, which Vista's has not")
    return {
        UNET: vista_names.unet_tensors(unet, info.unet.layers_per_block),
        VAE: vista_names.vae_tensors(vae, levels) | identity,
        REFERENCE_ENCODER: vista_names.vae_tensors(second, levels),
        IMAGE_ENCODER: vista_names.image_encoder_tensors(clip),
    }


def convert(source: PathLike, config: Path | None, out: Path, overwrite: bool) -> None:
    sizes = read_sizes(config) if config else [VistaInfo(licence=LICENCE)]
    with staged_folder(out, overwrite, CONTENTS) as folder:
        file = find_file(source, "vista.safetensors")
        tensors = read_tensors(file)
        first = tensors.get(PREFIXES[UNET] + "input_blocks.0.0.bias", torch.empty(0))
        info = next((info for info in sizes if info.unet.block_out_channels[0] == first.numel()), sizes[0])
        try:
            parts = split_checkpoint(tensors, info)
        except (ValueError, RuntimeError, IndexError) as error:  # the last two from tensors of the wrong shape
            raise InputError(f"{file}: cannot be converted: {error}") from error
        layout = str(config or "the published Vista (another size needs a --config)")
        for part, build in info.builders().items():
            check_weights(parts[part], build, file, layout)
        save_parts(folder, info, parts)
