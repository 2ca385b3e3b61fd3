"""Wan2.1-Fun's and GenieDrive's published files, under our names. Every tensor must find its place."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

import torch
from diffusers.loaders.single_file_utils import convert_wan_vae_to_diffusers
from jaxtyping import Float
from pydantic import BaseModel
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import UMT5Config, UMT5EncoderModel

from roadcast.checkpoints.folder import check_weights
from roadcast.checkpoints.published import find_file, read_tensors, renamed
from roadcast.errors import InputError
from roadcast.formats.files import PathLike, read_json, read_text, validating
from roadcast.models.wan import MultiViewWan, WanConfig
from roadcast.models.wan_codec import CodecConfig, WanCodec

TRANSFORMER = "diffusion_pytorch_model.safetensors"
VAE = "Wan2.1_VAE.pth"
CLIP = "models_clip_open-clip-xlm-roberta-large-vit-huge-14.pth"
UMT5 = "models_t5_umt5-xxl-enc-bf16.pth"
TOKENIZER = "google/umt5-xxl/tokenizer.json"
PROMPT = ""
# Wan's list of picture defects, which guidance steers away from.
NEGATIVE_PROMPT = (
    "色调艳丽 过曝 静态 细节模糊不清 字幕 风格 作品 画作 画面 静止 整体发灰 最差质量 低质量 JPEG压缩残留 丑陋的 残缺的 "
    "多余的手指 画得不好的手部 画得不好的脸部 畸形的 毁容的 形态畸形的肢体 手指融合 静止不动的画面 杂乱的背景 三条腿 "
    "背景人很多 倒着走"
).replace(" ", "\N{FULLWIDTH COMMA}")
Tensors = dict[str, Tensor]

# Patterns and their replacements, applied in turn.
_TRANSFORMER_NAMES = {
    r"^time_embedding\.0": "condition_embedder.time_embedder.linear_1",
    r"^time_embedding\.2": "condition_embedder.time_embedder.linear_2",
    r"^text_embedding\.0": "condition_embedder.text_embedder.linear_1",
    r"^text_embedding\.2": "condition_embedder.text_embedder.linear_2",
    r"^time_projection\.1": "condition_embedder.time_proj",
    r"^img_emb\.proj\.0": "condition_embedder.image_embedder.norm1",
    r"^img_emb\.proj\.1": "condition_embedder.image_embedder.ff.net.0.proj",
    r"^img_emb\.proj\.3": "condition_embedder.image_embedder.ff.net.2",
    r"^img_emb\.proj\.4": "condition_embedder.image_embedder.norm2",
    r"^head\.head": "proj_out",
    r"(^head\.)?modulation$": "scale_shift_table",
    r"\.self_attn\.": ".attn1.",
    r"\.cross_attn\.": ".attn2.",
    r"\.cross_view_attn\.": ".multi_view.attention.",
    r"\.([qkv])\.": r".to_\1.",
    r"\.o\.": ".to_out.0.",
    r"\.([kv])_img\.": r".add_\1_proj.",
    r"\.norm_k_img\.": ".norm_added_k.",
    r"\.norm3\.": ".norm2.",
    r"\.ffn\.0\.": ".ffn.net.0.proj.",
    r"\.ffn\.2\.": ".ffn.net.2.",
}
_CLIP_NAMES = {
    r"^visual\.": "",
    r"^cls_embedding": "embeddings.class_embedding",
    r"^pos_embedding": "embeddings.position_embedding.weight",
    r"^patch_embedding": "embeddings.patch_embedding",
    r"^pre_norm": "pre_layrnorm",
    r"^post_norm": "post_layernorm",
    r"^transformer": "encoder.layers",
    r"\.norm([12])\.": r".layer_norm\1.",
    r"\.attn\.proj\.": ".self_attn.out_proj.",
    r"\.mlp\.0\.": ".mlp.fc1.",
    r"\.mlp\.2\.": ".mlp.fc2.",
}
_UMT5_NAMES = {
    r"^token_embedding": "shared",
    r"^norm": "encoder.final_layer_norm",
    r"^blocks": "encoder.block",
    r"\.norm1\.": ".layer.0.layer_norm.",
    r"\.norm2\.": ".layer.1.layer_norm.",
    r"\.attn\.": ".layer.0.SelfAttention.",
    r"\.pos_embedding\.embedding\.": ".layer.0.SelfAttention.relative_attention_bias.",
    r"\.ffn\.gate\.0\.": ".layer.1.DenseReluDense.wi_0.",
    r"\.ffn\.fc1\.": ".layer.1.DenseReluDense.wi_1.",
    r"\.ffn\.fc2\.": ".layer.1.DenseReluDense.wo.",
}


class _TheirConfig(BaseModel):
    """The authors' config.json. Fields that only restate these are ignored."""

    dim: int
    num_heads: int
    num_layers: int
    ffn_dim: int
    freq_dim: int = 256
    text_dim: int = 4096
    text_len: int = 512
    clip_dim: int = 1280
    eps: float = 1e-6
    in_dim: Literal[48]
    add_ref_conv: Literal[True]


def read_config(file: Path) -> WanConfig:
    try:
        theirs = read_json(file, _TheirConfig, 1)
    except InputError as error:
        raise InputError(f"{error}; this needs the config.json of a Wan2.1-Fun V1.1 Control model") from error
    with validating(file):
        return WanConfig(
            width=theirs.dim,
            heads=theirs.num_heads,
            layers=theirs.num_layers,
            ffn_width=theirs.ffn_dim,
            time_width=theirs.freq_dim,
            text_width=theirs.text_dim,
            text_length=theirs.text_len,
            image_width=theirs.clip_dim,
            eps=theirs.eps,
        )


def rename_transformer(theirs: Mapping[str, Tensor]) -> Tensors:
    return _rename(theirs, _TRANSFORMER_NAMES)


def read_transformer(file: Path, config: WanConfig) -> Tensors:
    weights = rename_transformer(read_tensors(file))
    if config.multi_view != "none" and not any(".multi_view." in name for name in weights):
        raise InputError(f"{file}: has no multi-view attention, so it is not GenieDrive's video model")
    check_weights(weights, lambda: MultiViewWan(config), file, "the video transformer's config (see --config)")
    return weights


def read_codec(base: PathLike, network: WanConfig) -> tuple[CodecConfig, Tensors]:
    """From a Wan folder or hub name. The sizes are read off the tensors."""
    vae_file, clip_file = find_file(base, VAE), find_file(base, CLIP)
    vae = convert_wan_vae_to_diffusers(read_tensors(vae_file))
    visual = {name: tensor for name, tensor in read_tensors(clip_file).items() if name.startswith("visual.")}
    clip = _rename(visual, _CLIP_NAMES)
    width, *_, patch = _shape(clip, "embeddings.patch_embedding.weight", clip_file)
    tokens = _shape(clip, "embeddings.position_embedding.weight", clip_file)[-2]
    vae_width = _shape(vae, "encoder.conv_in.weight", vae_file)[0]
    prompts = _embed_prompts(base)
    if (found := (width, prompts.shape[-1])) != (wanted := (network.image_width, network.text_width)):
        raise InputError(f"{base}: its image and text encoders have the widths {found}, but the model reads {wanted}")
    with validating(base):
        config = CodecConfig(
            vae_width=vae_width,
            image_width=width,
            image_layers=sum(name.endswith("layer_norm1.weight") for name in clip) - 1,
            image_side=patch * round((tokens - 1) ** 0.5),
            image_patch=patch,
            prompt_shape=(prompts.shape[1], prompts.shape[2]),
        )
    used: Tensors = {}
    for name, tensor in clip.items():
        if name == "head" or name.startswith(f"encoder.layers.{config.image_layers}."):
            continue
        if ".attn.to_qkv." in name:
            parts = zip("qkv", tensor.chunk(3), strict=True)
            used |= {name.replace("attn.to_qkv", f"self_attn.{role}_proj"): part.clone() for role, part in parts}
        else:
            used[name] = tensor.squeeze() if name.startswith(("embeddings.class", "embeddings.position")) else tensor
    check_weights(vae, lambda: WanCodec(config).vae, vae_file, "Wan2.1's VAE")
    check_weights(used, lambda: WanCodec(config).clip, clip_file, "Wan2.1's CLIP")
    weights = {f"{part}.{name}": x for part, own in (("vae", vae), ("clip", used)) for name, x in own.items()}
    return config, weights | {"prompts": prompts}


@torch.no_grad()
def _embed_prompts(base: PathLike) -> Float[Tensor, "2 tokens text_width"]:
    """umT5's 11 GB are read in place, on the CPU."""
    file = find_file(base, TOKENIZER)
    text = read_text(file, 64)
    try:
        tokenizer = Tokenizer.from_str(text)
    except Exception as error:  # the only type that it raises
        raise InputError(f"{file}: is not a tokenizer: {error}") from error
    tokenizer.no_padding()
    encoder = _read_umt5(find_file(base, UMT5))
    ids = [torch.tensor([tokenizer.encode(prompt).ids]) for prompt in (PROMPT, NEGATIVE_PROMPT)]
    return nn.utils.rnn.pad_sequence([encoder(row).last_hidden_state[0].float() for row in ids], batch_first=True)


def _read_umt5(file: Path) -> Callable:
    weights = _rename(read_tensors(file), _UMT5_NAMES)
    shape = functools.partial(_shape, weights, file=file)
    words, width = shape("shared.weight")
    buckets, heads = shape("encoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight")
    config = UMT5Config(
        vocab_size=words,
        d_model=width,
        d_kv=shape("encoder.block.0.layer.0.SelfAttention.q.weight")[0] // heads,
        d_ff=shape("encoder.block.0.layer.1.DenseReluDense.wi_0.weight")[0],
        num_layers=sum(name.endswith(".q.weight") for name in weights),
        num_heads=heads,
        relative_attention_num_buckets=buckets,
    )
    weights["encoder.embed_tokens.weight"] = weights["shared.weight"]
    check_weights(weights, lambda: UMT5EncoderModel(config), file, "umT5's encoder")
    with torch.device("meta"):
        encoder = UMT5EncoderModel(config)
    encoder.load_state_dict(weights, assign=True)
    return encoder.eval()


def _rename(tensors: Mapping[str, Tensor], rules: Mapping[str, str]) -> Tensors:
    return {renamed(name, rules): tensor for name, tensor in tensors.items()}


def _shape(tensors: Tensors, name: str, file: Path) -> torch.Size:
    if name not in tensors:
        raise InputError(f"{file}: is not Wan2.1's file of that name; it has nothing for {name}")
    return tensors[name].shape
