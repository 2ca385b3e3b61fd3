"""A tiny Wan2.1-Fun folder with random weights, in the published files' names and layouts.

`python tests/tiny_wan.py FOLDER CLIP...` writes a wider one whose VAE has learned these clips, for measurements.
"""

import json
import re
import sys
from pathlib import Path

import numpy as np
import torch
from diffusers import AutoencoderKLWan
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from roadcast.formats.clips import open_clip
from roadcast.geometry.camera import fit

CONFIG = {"num_heads": 3, "num_layers": 2, "ffn_dim": 80, "in_dim": 48, "add_ref_conv": True}
CONFIG |= {"text_dim": 24, "text_len": 40, "clip_dim": 20}
_VAE_NAMES = [
    (r"\.norm1\.", ".residual.0."),
    (r"\.conv1\.", ".residual.2."),
    (r"\.norm2\.", ".residual.3."),
    (r"\.conv2\.", ".residual.6."),
    ("conv_shortcut", "shortcut"),
    ("^quant_conv|conv_in", "conv1"),
    ("post_quant_conv", "conv2"),
    ("norm_out", "head.0"),
    ("conv_out", "head.2"),
    ("mid_block.attentions.0", "middle.1"),
    (r"mid_block.resnets.(\d)", lambda match: f"middle.{2 * int(match[1])}"),
    ("down_blocks", "downsamples"),
    ("upsamplers.0", "resnets.3"),
    (r"up_blocks.(\d).resnets.(\d)", lambda match: f"upsamples.{4 * int(match[1]) + int(match[2])}"),
]


def _random(shapes):
    """Vectors that scale are near 1, and matrices keep their input's variance."""
    tensors = {name: torch.randn(shape) for name, shape in shapes.items()}
    return {
        name: x / x[0].numel() ** 0.5 if x.ndim > 1 else x / 10 + ("bias" not in name) for name, x in tensors.items()
    }


def _layers(**shapes):
    return {
        f"{name.replace('__', '.')}.{kind}": size
        for name, shape in shapes.items()
        for kind, size in (("weight", shape), ("bias", shape[:1]))
    }


def _under(prefix, shapes):
    return {f"{prefix}.{name}": shape for name, shape in shapes.items()}


def _their_names(weights):
    for pattern, theirs in _VAE_NAMES:
        weights = {re.sub(pattern, theirs, name): tensor for name, tensor in weights.items()}
    return weights


def _clip(d=20):
    block = _layers(
        norm1=(d,), attn__to_qkv=(3 * d, d), attn__proj=(d, d), norm2=(d,), mlp__0=(4 * d, d), mlp__2=(d, 4 * d)
    )
    visual = {"cls_embedding": (1, 1, d), "pos_embedding": (1, 5, d), "patch_embedding.weight": (d, 3, 14, 14)}
    visual |= {"head": (d, 8)} | _layers(pre_norm=(d,), post_norm=(d,))
    visual |= _under("transformer.0", block) | _under("transformer.1", block)
    return _random(_under("visual", visual) | {"log_scale": (), "textual.token_embedding.weight": (9, 8)})


def _umt5(d=24):
    block = {f"attn.{name}": (d, d) for name in "qkvo"} | {"norm1": (d,), "norm2": (d,)}
    block |= {"ffn.gate.0": (32, d), "ffn.fc1": (32, d), "ffn.fc2": (d, 32), "pos_embedding.embedding": (32, 2)}
    shapes = {"token_embedding": (4, d), "norm": (d,)} | _under("blocks.0", block) | _under("blocks.1", block)
    return {f"{name}.weight": x.bfloat16() for name, x in _random(shapes).items()}


def transformer(multi_view, d=48):
    attention = _layers(**dict.fromkeys("qkvo", (d, d))) | {"norm_q.weight": (d,), "norm_k.weight": (d,)}
    image = _layers(k_img=(d, d), v_img=(d, d)) | {"norm_k_img.weight": (d,)}
    block = {"modulation": (1, 6, d)} | _layers(norm3=(d,), ffn__0=(80, d), ffn__2=(d, 80))
    block |= _under("self_attn", attention) | _under("cross_attn", attention | image)
    block |= _under("cross_view_attn", attention) if multi_view else {}
    shapes = _layers(patch_embedding=(d, 48, 1, 2, 2), ref_conv=(d, 16, 2, 2), head__head=(64, d))
    shapes |= _layers(text_embedding__0=(d, 24), text_embedding__2=(d, d), time_projection__1=(6 * d, d))
    shapes |= _layers(time_embedding__0=(d, 256), time_embedding__2=(d, d)) | {"head.modulation": (1, 2, d)}
    shapes |= _layers(
        img_emb__proj__0=(20,), img_emb__proj__1=(20, 20), img_emb__proj__3=(d, 20), img_emb__proj__4=(d,)
    )
    return _random(shapes | _under("blocks.0", block) | _under("blocks.1", block))


def write_base(folder, vae=None, width=48):
    torch.manual_seed(0)
    (folder / "google/umt5-xxl").mkdir(parents=True)
    tokenizer = Tokenizer(models.WordLevel({"<pad>": 0, "</s>": 1, "<unk>": 2, "静态": 3}, unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Split("\N{FULLWIDTH COMMA}", "removed")
    tokenizer.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    tokenizer.save(str(folder / "google/umt5-xxl/tokenizer.json"))
    torch.save(_their_names((vae or AutoencoderKLWan(base_dim=4)).state_dict()), folder / "Wan2.1_VAE.pth")
    torch.save(_clip(), folder / "models_clip_open-clip-xlm-roberta-large-vit-huge-14.pth")
    torch.save(_umt5(), folder / "models_t5_umt5-xxl-enc-bf16.pth")
    save_file(transformer(False, width), folder / "diffusion_pytorch_model.safetensors")
    (folder / "config.json").write_text(json.dumps(CONFIG | {"dim": width}))
    return folder


def trained_vae(clips, steps=500):
    """An autoencoder of 64x32 clips whose latents have about Wan's means and spreads."""
    torch.manual_seed(0)
    videos = [np.stack([fit(load(), (64, 32)) for _, load in open_clip(Path(clip), 10).frames()]) for clip in clips]
    vae, rng = AutoencoderKLWan(base_dim=8), np.random.default_rng(0)
    mean, std = torch.tensor([vae.config.latents_mean, vae.config.latents_std])[..., None, None, None]
    optimiser = torch.optim.Adam(vae.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps, pct_start=0.1)
    for _ in range(steps):
        video = videos[rng.integers(len(videos))]
        pixels = torch.tensor(video[rng.integers(len(video) - 8) :][:9]).permute(3, 0, 1, 2)[None] / 127.5 - 1
        latents = vae.encode(pixels).latent_dist.mode()
        copy = vae.decode(latents + 0.1 * std * torch.randn_like(latents)).sample
        ((copy - pixels).abs().mean() + 0.02 * ((latents - mean) / std).square().mean()).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    return vae


if __name__ == "__main__":
    write_base(Path(sys.argv[1]), trained_vae(sys.argv[2:]), width=96)
