"""GenScene's trajectory encoding (its equations 1 and 2): B' = B - B_0, then a sinusoid of every coordinate."""

import torch
from diffusers.models.embeddings import get_timestep_embedding
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional


def encode_trajectory(path: Float[Tensor, "clips steps 2"], points: int, width: int) -> Float[Tensor, "clips features"]:
    """`path` is in our ego frame (x forward, y left). It is resampled to `points` and turned to the paper's axes."""
    offsets = functional.interpolate((path - path[:, :1]).float().mT, points, mode="linear", align_corners=True)
    right_forward = torch.stack([-offsets[:, 1], offsets[:, 0]], dim=-1)
    waves = get_timestep_embedding(right_forward.flatten(), width, flip_sin_to_cos=True, downscale_freq_shift=0)
    return waves.reshape(len(path), -1)
