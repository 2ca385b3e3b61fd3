"""The product's networks as denoisers of tiny clips, and the recipe that its trainer runs on them.

With x the target less its base, n unit noise and the clarity s = SPREAD^2 / (SPREAD^2 + sigma^2), EDM's denoiser is

    D = y + SPREAD sqrt(1 - s) F(y / SPREAD, s),    y = s (x + sigma n)

At a clarity of 0 the network sees nothing of the target, so D is its prediction in one step.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from ablation_clips import Task, Video
from einops import rearrange
from jaxtyping import Float
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import pixel_shuffle, pixel_unshuffle

from roadcast.checkpoints.folder import WEIGHTS, write_weights
from roadcast.formats.files import staged_file
from roadcast.models.genscene import GenScene, GenSceneConfig
from roadcast.models.unimvm import to_strip, to_views
from roadcast.models.wan import MultiViewWan, WanConfig
from roadcast.training.trainer import Recipe, Validation

SPREAD = 0.2
SCORES = "scores.json"
_PATCH = 4  # pixels a token, each way
_CHANNELS = 3 * _PATCH**2
_UNET = GenSceneConfig(
    in_channels=2 * _CHANNELS + 1,
    reference_channels=_CHANNELS,
    out_channels=_CHANNELS,
    widths=(32,),
    heads=(2,),
    attention=(True,),
    layers=1,
    image_context=1,
    trajectory_points=3,
    sinusoid_width=8,
    setting_width=8,
    gam=False,
    wem_window=None,
)
_WAN = WanConfig(
    width=48,
    heads=2,
    layers=2,
    ffn_width=96,
    latent_channels=12,
    time_width=16,
    text_width=1,
    text_length=1,
    image_width=2,
)
Clarity = Float[Tensor, "clips"]


class UNet(nn.Module):
    """GenScene on pixel patches. Untrained, it adds nothing to the base."""

    def __init__(self, views: Literal["apart", "strip", "ring"] = "strip", **changes: Any) -> None:
        super().__init__()
        self.views, self.core = views, GenScene(_UNET.model_copy(update=changes))
        for parameter in self.core.unet.conv_out.parameters():
            nn.init.zeros_(parameter)

    def forward(self, seen: Video, clarity: Clarity, task: Task) -> Video:
        frames, together = seen.shape[2], 1 if self.views == "apart" else seen.shape[1]
        noisy, base = (pixel_unshuffle(video, _PATCH) for video in (seen, task.base))
        inputs = torch.cat([noisy, base, task.given.expand_as(base[:, :, :, :1])], dim=3)
        strip = to_strip(rearrange(inputs, "b (g v) t c h w -> (b g t v) c h w", v=together), frames, together)
        reference, path = strip[:, 0, _CHANNELS:-1], task.path[:, ::together].flatten(0, 1)
        level, blank = 10 * clarity.repeat_interleave(len(strip) // len(seen)), strip.new_zeros(len(strip), 3)
        output = to_views(self.core(strip, level, reference, blank[:, :1], path, blank, self.views == "ring"), together)
        output = rearrange(output, "(b g t v) c h w -> b (g v) t c h w", b=len(seen), t=frames, v=together)
        return pixel_shuffle(output, _PATCH)


class Wan(nn.Module):
    """GenieDrive's transformer. Given a `start`, only its layers across views are new, as in the paper."""

    def __init__(self, multi_view: str = "none", start: Path | None = None) -> None:
        super().__init__()
        self.core = MultiViewWan(_WAN.model_copy(update={"multi_view": multi_view}))
        for parameter in self.core.proj_out.parameters():
            nn.init.zeros_(parameter)
        if start:
            new = {name: tensor for name, tensor in self.state_dict().items() if ".multi_view." in name}
            self.load_state_dict(new | load_file(start / WEIGHTS))

    def forward(self, seen: Video, clarity: Clarity, task: Task) -> Video:
        videos = seen, task.base, (task.base * task.given)[:, :, :1]
        noisy, base, first = (pixel_unshuffle(video, _PATCH // 2).transpose(2, 3) for video in videos)
        image, text = seen.new_zeros(*seen.shape[:2], 1, _WAN.image_width), seen.new_zeros(len(seen), 1, 1)
        return pixel_shuffle(self.core(noisy, 10 * clarity, base, first, image, text).transpose(2, 3), _PATCH // 2)


def _denoised(network: Callable[..., Video], task: Task, clarity: Clarity, seed: int) -> Video:
    share = clarity.view(-1, 1, 1, 1, 1, 1)
    noise = torch.randn(task.target.shape, generator=torch.Generator().manual_seed(seed))
    seen = share * (task.target - task.base) + SPREAD * (share * (1 - share)).sqrt() * noise * ~task.given
    return task.base + seen + SPREAD * (1 - share).sqrt() * network(seen / SPREAD, clarity, task)


def _errors(video: Video, task: Task) -> Float[Tensor, "clips"]:
    """The mean square, over the pictures that are not given."""
    free = ~task.given.flatten(1)
    return ((video - task.target).square().mean(dim=(3, 4, 5)).flatten(1) * free).sum(dim=1) / free.sum(dim=1)


def psnr(video: Video, task: Task) -> float:
    """Of all the clips' error together, so that a clip in which nothing moves does not rule."""
    return float(10 * (4 / _errors(video.clamp(-1, 1), task).mean()).log10())


@torch.no_grad()
def score(network: Callable[..., Video], tests: Mapping[str, Task]) -> dict[str, float]:
    """Prediction on each test, and denoising on the first."""

    def at(clarity: float, task: Task) -> float:
        return psnr(_denoised(network, task, torch.full([len(task.base)], clarity), 0), task)

    return {name: at(0.0, task) for name, task in tests.items()} | {"Denoising": at(0.5, next(iter(tests.values())))}


@dataclass
class Denoising(Recipe):
    """Nothing is chosen by the tests: the last weights are kept and scored."""

    network: Callable[[], nn.Module]
    train: Task
    tests: Mapping[str, Task]
    batch: int

    def build(self) -> nn.Module:
        return self.network()

    def losses(self, model: nn.Module, rng: np.random.Generator, device: torch.device) -> dict[str, Tensor]:
        rows = torch.from_numpy(rng.integers(len(self.train.base), size=self.batch))
        task = Task(*(part[rows] for part in self.train))
        clarity = torch.from_numpy(rng.uniform(-0.9, 0.9, self.batch)).float().relu()  # half are pure noise
        errors = _errors(_denoised(model, task, clarity, int(rng.integers(2**62))), task)
        return {"denoising": (errors / (SPREAD**2 * (1 - clarity))).mean()}

    def validate(self, model: nn.Module) -> Validation:
        return Validation(None, {}, None)

    def export(self, model: nn.Module, folder: Path) -> None:
        write_weights(model.state_dict(), folder / WEIGHTS, None)
        with staged_file(folder / SCORES) as file:
            file.write_text(json.dumps(score(model, self.tests)))
