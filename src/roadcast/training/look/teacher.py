"""Frozen networks through which pictures are judged: DINOv2 for things, and the start of VGG-16 for textures."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from roadcast.checkpoints.folder import check_weights
from roadcast.checkpoints.published import find_file, read_tensors
from roadcast.evaluation.video.networks import load_encoder
from roadcast.models.filters import Images
from roadcast.sampling.hardware import prefers_bfloat16

GLANCE = (168, 224)
"""The rows and columns at which it looks."""
TEXTURE_WIDTHS = (128, 256)
_MEAN, _SPREAD = torch.tensor([[-0.03, -0.088, -0.188], [0.458, 0.448, 0.45]])[..., None, None]  # ImageNet's, on -1..1


class Sight(NamedTuple):
    whole: Float[Tensor, "images features"]
    """The class token."""
    patches: Float[Tensor, "images tokens twice_features"]
    """From an early layer, which knows textures, and from the last, which knows things."""


class Teacher:
    def __init__(self, name: str, device: torch.device) -> None:
        from transformers import Dinov2Model

        network, _ = load_encoder(name, Dinov2Model)
        self.network, self.features = _frozen(network, device), network.config.hidden_size

    def __call__(self, pictures: Images) -> Sight:
        """Of pictures from -1 to 1, at the size of `GLANCE`."""
        seen = self.network(_normalised(pictures, next(self.network.parameters())), output_hidden_states=True)
        early = seen.hidden_states[len(seen.hidden_states) // 3][:, 1:].float()
        last = seen.last_hidden_state.float()
        return Sight(last[:, 0], torch.cat([functional.layer_norm(early, early.shape[-1:]), last[:, 1:]], dim=-1))


class Textures:
    def __init__(self, name: str, device: torch.device) -> None:
        weights = read_tensors(file := find_file(name, "model.safetensors"))
        weights = {key: weights.get(f"features.{key}", torch.empty(0)) for key in self.layers().state_dict()}
        check_weights(weights, self.layers, file, "VGG-16")
        self.network = _frozen(self.layers(), device).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.network.load_state_dict(weights)

    @staticmethod
    def layers() -> nn.Sequential:
        layers: list[nn.Module] = []
        for inputs, width in pairwise((3, 64, *TEXTURE_WIDTHS)):
            layers += [nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU(True)]
            layers += [nn.Conv2d(width, width, 3, padding=1), nn.ReLU(True), nn.AvgPool2d(2)]
        return nn.Sequential(*layers[:-1])

    def __call__(self, pictures: Images) -> list[Images]:
        """At a half and at a quarter of their size."""
        pixels = _normalised(pictures, next(self.network.parameters()))
        fine = self.network[:9](pixels.contiguous(memory_format=torch.channels_last))
        return [fine, self.network[9:](fine)]


def _frozen(network: nn.Module, device: torch.device) -> nn.Module:
    return network.to(device, torch.bfloat16 if prefers_bfloat16(device) else torch.float32).requires_grad_(False)


def _normalised(pictures: Images, like: Tensor) -> Images:
    return ((pictures - _MEAN.to(pictures.device)) / _SPREAD.to(pictures.device)).to(like)


def glance(pictures: Images, rng: np.random.Generator | None = None) -> Images:
    """Whole, or a random window, mirrored half of the time. So no pattern can be fitted to the teacher's patches."""
    if rng is not None:
        size = np.array(pictures.shape[2:])
        rows, columns = (size * (1 - 0.5 * rng.random() ** 2) * rng.uniform(0.9, 1, 2)).astype(int)
        top, left = rng.integers(size - (rows, columns) + 1)
        pictures = pictures[..., top : top + rows, left : left + columns]
        pictures = pictures.flip(3) if rng.random() < 0.5 else pictures
    return functional.interpolate(pictures, GLANCE, mode="bilinear", antialias=True)
