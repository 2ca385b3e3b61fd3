"""Stable Video Diffusion and a CLIP text encoder, tiny and random, saved as the hub has them."""

import string

import torch
from diffusers import EulerDiscreteScheduler, StableVideoDiffusionPipeline
from transformers import CLIPImageProcessor, CLIPTextConfig, CLIPTextModel, CLIPTokenizer

from roadcast.models.svd import ImageEncoderConfig, VaeConfig
from roadcast.models.svd_unet import UNetConfig

UNET = UNetConfig(widths=(32, 32), heads=(2, 2), attention=(True, False), layers=1, image_context=16, setting_width=8)
CLIP = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def save_svd(folder):
    torch.manual_seed(0)
    StableVideoDiffusionPipeline(
        vae=VaeConfig(block_out_channels=(32,) * 4, layers_per_block=1, scaling_factor=4.0).build(),
        image_encoder=ImageEncoderConfig(**CLIP, image_size=32, patch_size=16, projection_dim=16).build(),
        unet=UNET.build_stock(8, 4),
        scheduler=EulerDiscreteScheduler(),
        feature_extractor=CLIPImageProcessor(),
    ).save_pretrained(folder)
    words = [letter + end for letter in string.ascii_lowercase for end in ("", "</w>")]
    vocabulary = {word: number for number, word in enumerate([*words, "<|startoftext|>", "<|endoftext|>"])}
    CLIPTokenizer(vocab=vocabulary, merges=[]).save_pretrained(folder / "tokenizer")
    config = CLIPTextConfig(**CLIP, vocab_size=len(vocabulary), bos_token_id=52, eos_token_id=53, pad_token_id=53)
    CLIPTextModel(config).save_pretrained(folder / "text_encoder")
    return folder
