"""From the tensors of Vista's published checkpoint to those of diffusers' and transformers' classes."""

import re

import torch
from torch import Tensor

from roadcast.checkpoints.published import renamed
from roadcast.checkpoints.svd_folder import IMAGE_ENCODER, UNET, VAE

REFERENCE_ENCODER = "reference_encoder"
Tensors = dict[str, Tensor]
_CLIP, _SECOND = "conditioner.embedders.0.open_clip.model.", "conditioner.embedders.3.encoder."
PREFIXES = {
    UNET: "model.diffusion_model.",
    VAE: "first_stage_model.",
    REFERENCE_ENCODER: _SECOND,
    IMAGE_ENCODER: _CLIP + "visual.",
}
# The authors' code builds these and never calls them: CLIP's text side, and the second autoencoder's decoder.
UNUSED = re.compile(
    rf"{re.escape(_CLIP)}(ln_final\.(weight|bias)|logit_scale|positional_embedding|text_projection|"
    rf"token_embedding\.weight)$|{re.escape(_SECOND)}(decoder|post_quant_conv)\."
)

_RESIDUAL = {
    r"in_layers\.0": "norm1",
    r"in_layers\.2": "conv1",
    r"emb_layers\.1": "time_emb_proj",
    r"out_layers\.0": "norm2",
    r"out_layers\.3": "conv2",
    r"skip_connection|nin_shortcut": "conv_shortcut",
}
_IN_SPACE_AND_TIME = {
    r"(resnets\.\d+)\.time_stack": r"\1.temporal_res_block",
    r"(resnets\.\d+)\.(?=norm|conv|time_emb)": r"\1.spatial_res_block.",
    r"(resnets\.\d+)\.mix_factor": r"\1.time_mixer.mix_factor",
}
_UNET = {
    r"^input_blocks\.0\.0": "conv_in",
    r"^out\.0": "conv_norm_out",
    r"^out\.2": "conv_out",
    r"^time_embed\.": "time_embedding.",
    r"^label_emb\.0": "add_embedding",
    r"(embed|embedding)\.0\.": r"\1.linear_1.",
    r"(embed|embedding)\.2\.": r"\1.linear_2.",
    r"^middle_block\.0": "mid_block.resnets.0",
    r"^middle_block\.1": "mid_block.attentions.0",
    r"^middle_block\.2": "mid_block.resnets.1",
    r"(attentions\.\d+)\.time_stack": r"\1.temporal_transformer_blocks",
    **_RESIDUAL,
    **_IN_SPACE_AND_TIME,
    r"^": "unet.",
    r"^unet\.cond_time_stack_embed": "given_embedding",
}
_VAE = {
    r"\.(down|up)\.(\d+)\.block": r".\1_blocks.\2.resnets",
    r"\.(down|up)\.(\d+)\.\1sample": r".\1_blocks.\2.\1samplers.0",
    r"mid\.block_1": "mid_block.resnets.0",
    r"mid\.block_2": "mid_block.resnets.1",
    r"attn_1\.norm": "attn_1.group_norm",
    r"attn_1\.([qkv])\.": r"attn_1.to_\1.",
    r"attn_1\.proj_out": "attn_1.to_out.0",
    r"mid\.attn_1": "mid_block.attentions.0",
    r"\.norm_out": ".conv_norm_out",
    r"conv_out\.time_mix_conv": "time_conv_out",
    **_RESIDUAL,
}
_IMAGE_ENCODER = {
    r"^class_embedding": "embeddings.class_embedding",
    r"^conv1": "embeddings.patch_embedding",
    r"^positional_embedding": "embeddings.position_embedding.weight",
    r"^ln_pre": "pre_layrnorm",
    r"^ln_post": "post_layernorm",
    r"^transformer\.resblocks": "encoder.layers",
    r"\.ln_(\d)": r".layer_norm\1",
    r"\.attn\.": ".self_attn.",
    r"c_fc": "fc1",
    r"c_proj": "fc2",
    r"^": "vision_model.",
}


def unet_tensors(tensors: Tensors, layers: int) -> Tensors:
    """The original numbers its layers in one run, with `layers` residual blocks and one resampler to a level."""

    def place(match: re.Match[str]) -> str:
        down = match[1] == "input"
        level, layer = divmod(int(match[2]) - down, layers + 1)
        side = "down" if down else "up"
        if match[4]:
            return f"{side}_blocks.{level}.{side}samplers.0.conv."
        return f"{side}_blocks.{level}.{'resnets' if match[3] == '0' else 'attentions'}.{layer}."

    ours = {}
    for name, tensor in tensors.items():
        if name != (host := re.sub(r"([kv])_adapter_action_control", r"to_\1", name)) and host in tensors:
            continue
        adapter = re.sub(r"attn2\.to_([kv])\.", r"attn2.\1_adapter_action_control.", name)
        if adapter not in tensors:
            raise ValueError(f"it lacks {adapter}, so it takes no actions")
        placed = re.sub(r"^(?!input_blocks\.0\.)(input|output)_blocks\.(\d+)\.(\d)\.(op\.|conv\.)?", place, name)
        ours[renamed(placed, _UNET)] = tensor if adapter == name else torch.cat([tensor, tensors[adapter]], dim=1)
    return ours


def vae_tensors(tensors: Tensors, levels: int) -> Tensors:
    ours = {}
    for name, tensor in tensors.items():
        name = renamed(re.sub(r"(?<=\.up\.)\d+", lambda level: str(levels - 1 - int(level[0])), name), _VAE)
        if name.startswith("decoder."):
            name = renamed(name, _IN_SPACE_AND_TIME)
        ours[name] = tensor.flatten(1) if "attentions" in name and tensor.ndim == 4 else tensor
    return ours


def image_encoder_tensors(tensors: Tensors) -> Tensors:
    ours = {}
    for name, tensor in tensors.items():
        if name == "proj":
            ours["visual_projection.weight"] = tensor.T
        elif "in_proj_" in name:
            for letter, third in zip("qkv", tensor.chunk(3), strict=True):
                ours[renamed(name.replace("in_proj_", f"{letter}_proj."), _IMAGE_ENCODER)] = third
        else:
            ours[renamed(name, _IMAGE_ENCODER)] = tensor
    return ours
