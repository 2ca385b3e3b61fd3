"""Train a small stock SVD U-Net on real clips, to measure samplers and distillation on. It is not a model to use.

    python recipes/small_svd.py train DATA OUT
    python recipes/small_svd.py distil DATA OUT
    python recipes/small_svd.py measure DATA OUT

Its latents are 2x2 patches of pixels, and its image embedding is the first frame shrunk to 4x6.
"""

import functools
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from diffusers import StableVideoDiffusionPipeline, UNetSpatioTemporalConditionModel
from torch import Tensor, nn
from torch.nn import functional

from roadcast.benchmarks.full_size import svd_scheduler
from roadcast.benchmarks.sampling import EXACT_STEPS, Case, compare
from roadcast.formats.clips import open_clip
from roadcast.formats.images import write_png
from roadcast.models.noise import Guidance, Sampling
from roadcast.models.svd import VaeConfig
from roadcast.models.svd_unet import swap_transformers
from roadcast.sampling.diffusion import Conditioning, sample
from roadcast.training.distillation import demonstrate, imitation_loss, student_sampling
from roadcast.training.trainer import Recipe, Schedule, Validation, fit, make_accelerator

TRAINING = ["kitti-0001", "kitti-traffic.mp4", "kitti-avenue.mp4", "nuscenes-city.mp4", "udacity-highway-1.mp4"]
TRAINING += [f"cosmos-{number}.mp4" for number in range(8)]
HELD_OUT = ["kitti-turn", "cosmos-8.mp4", "cosmos-9.mp4"]
FRAMES, HEIGHT, WIDTH, GAIN = 4, 32, 48, 2.0
STOCK = Sampling(guidance=Guidance(scale=3.0, shape="ramp"))
FAST = STOCK.adjusted(fast=True)
LESSONS = FAST.model_copy(update={"steps": 18, "guidance": Guidance(scale=3.0, shape="ramp", between=(0.05, 700))})
STUDENT = student_sampling(LESSONS, 4)


def read(path: Path) -> Tensor:
    """At most ten frames a second, a little higher than a crop."""
    frames, due = [], 0.0
    for moment, load in open_clip(path).frames():
        if moment >= due:
            picture, due = load(), moment + 0.09
            size = (round(40 * picture.shape[1] / picture.shape[0]), 40)
            frames.append(cv2.resize(picture, size, interpolation=cv2.INTER_AREA))
    return torch.from_numpy(np.stack(frames)).permute(0, 3, 1, 2) / 127.5 - 1


def crop(clip: Tensor, rng: np.random.Generator) -> Tensor:
    start, top, left = rng.integers(np.array(clip.shape)[[0, 2, 3]] - [2 * FRAMES - 2, HEIGHT - 1, WIDTH - 1])
    frames = clip[start : start + 2 * FRAMES : 2, :, top : top + HEIGHT, left : left + WIDTH]
    return GAIN * functional.pixel_unshuffle(frames.flip(-1) if rng.random() < 0.5 else frames, 2)


def picture(latents: Tensor) -> np.ndarray:
    pixels = functional.pixel_shuffle(latents / GAIN, 2).permute(0, 3, 1, 4, 2).flatten(2, 3).flatten(0, 1)
    return (127.5 * pixels + 128).clamp(0, 255).byte().numpy()


def conditioning(latents: Tensor) -> Conditioning:
    first = latents[:, 0]
    context = functional.adaptive_avg_pool2d(functional.pixel_shuffle(first, 2), (4, 6)).flatten(1)[:, None]
    inputs = {"first": first, "context": context}
    return Conditioning(inputs, {name: torch.zeros_like(x) for name, x in inputs.items()})


class SmallSVD(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.unet = UNetSpatioTemporalConditionModel(
            in_channels=24,
            out_channels=12,
            down_block_types=("DownBlockSpatioTemporal", "CrossAttnDownBlockSpatioTemporal"),
            up_block_types=("CrossAttnUpBlockSpatioTemporal", "UpBlockSpatioTemporal"),
            block_out_channels=(64, 64),
            num_attention_heads=(2, 2),
            layers_per_block=1,
            cross_attention_dim=72,
            addition_time_embed_dim=8,
            projection_class_embeddings_input_dim=24,
        )

    @classmethod
    def load(cls, folder: Path) -> "SmallSVD":
        """With one-token cross-attention as a bias."""
        model = cls()
        model.unet = UNetSpatioTemporalConditionModel.from_pretrained(folder / "model")
        swap_transformers(model.unet)
        return model

    def forward(self, noisy: Tensor, timestep: Tensor, first: Tensor, context: Tensor) -> Tensor:
        added = noisy.new_tensor([6, 127, 0]).expand(len(noisy), 3)
        return self.unet(torch.cat([noisy, first[:, None].expand_as(noisy)], dim=2), timestep, context, added).sample


class Stock(StableVideoDiffusionPipeline):
    """Diffusers' own loop, given its conditions ready encoded."""

    def _encode_image(self, *_: object) -> Tensor:
        return self.both("context")

    def _encode_vae_image(self, *_: object, **__: object) -> Tensor:
        return self.both("first")

    def both(self, name: str) -> Tensor:
        return torch.cat([self.conditions.unguided[name], self.conditions.inputs[name]])

    def sample(self, noise: Tensor, conditions: Conditioning, steps: int) -> Tensor:
        self.conditions = conditions
        options = {"num_inference_steps": steps, "noise_aug_strength": 0.0, "latents": noise, "output_type": "latent"}
        return self(torch.zeros(1, 3, HEIGHT, WIDTH), HEIGHT, WIDTH, FRAMES, **options).frames


class Teaching(Recipe):
    sampling = STOCK.adjusted(steps=10)

    def __init__(self, clips: list[Tensor]) -> None:
        self.clips = clips

    def draw(self, rng: np.random.Generator, count: int) -> Tensor:
        return torch.stack([crop(self.clips[index], rng) for index in rng.integers(len(self.clips), size=count)])

    def build(self) -> nn.Module:
        return SmallSVD()

    def losses(self, model: nn.Module, rng: np.random.Generator, device: torch.device) -> dict[str, Tensor]:
        clean = self.draw(rng, 3)
        sigma = torch.from_numpy(rng.lognormal(1.0, 1.6, (3, 1, 1, 1, 1))).float()
        noise = torch.from_numpy(rng.standard_normal(clean.shape, np.float32))
        kept = torch.from_numpy(rng.random(3) > 0.15)
        inputs = {name: (x.transpose(0, -1) * kept).transpose(0, -1) for name, x in conditioning(clean).inputs.items()}
        signal, spread = STOCK.mix(sigma)
        output = model(signal * clean + spread * noise, STOCK.timestep(sigma).flatten(), **inputs)
        return {"denoising": functional.mse_loss(output, signal * noise - spread * clean)}

    def validate(self, model: nn.Module) -> Validation:
        clean = self.draw(np.random.default_rng(0), 4)
        noise = torch.randn(clean.shape, generator=torch.Generator().manual_seed(0))
        made = sample(model, noise, conditioning(clean), self.sampling)
        error = functional.mse_loss(made, clean).item()
        return Validation(-error, {"error": error}, picture(torch.cat([clean, made], dim=1)))

    def export(self, model: SmallSVD, folder: Path) -> None:
        model.unet.save_pretrained(folder)


class Distilling(Teaching):
    sampling = STUDENT

    def __init__(self, clips: list[Tensor], teacher: Path, count: int) -> None:
        super().__init__(clips)
        self.teacher, self.clean = teacher, self.draw(np.random.default_rng(1), count)
        noise, network = torch.randn(self.clean.shape, generator=torch.Generator().manual_seed(1)), self.build()
        pairs = zip(noise.split(2), map(conditioning, self.clean.split(2)), strict=True)
        self.lessons = torch.cat([demonstrate(network, *pair, LESSONS, STUDENT.steps) for pair in pairs])

    def build(self) -> nn.Module:
        return SmallSVD.load(self.teacher)

    def losses(self, model: nn.Module, rng: np.random.Generator, device: torch.device) -> dict[str, Tensor]:
        drawn, generator = (
            rng.integers(len(self.clean), size=3),
            torch.Generator().manual_seed(int(rng.integers(2**62))),
        )
        inputs = conditioning(self.clean[drawn]).inputs
        return {"imitation": imitation_loss(model, self.lessons[drawn], inputs, 1.0, STUDENT, generator)}


def train(data: Path, out: Path) -> None:
    recipe = Teaching([read(data / "clips" / name) for name in TRAINING])
    schedule = Schedule(steps=2200, learning_rate=2e-3, ema_decay=0.995, validate_every=2200)
    fit(recipe, schedule, out, make_accelerator("cpu"))


def distil(data: Path, out: Path) -> None:
    recipe = Distilling([read(data / "clips" / name) for name in TRAINING], out, 128)
    schedule = Schedule(steps=700, learning_rate=5e-4, weight_decay=0, ema_decay=0.98, validate_every=700)
    fit(recipe, schedule, out / "student", make_accelerator("cpu"))


def measure(data: Path, out: Path) -> None:
    """In float32, by the processor's time on one thread. Two crops of each held-out clip, each with its own noise."""
    torch.set_num_threads(1)
    unet = UNetSpatioTemporalConditionModel.from_pretrained(out / "model")
    stock = Stock(VaeConfig(block_out_channels=(32, 32)).build(), None, unet, svd_scheduler(), None)
    stock.set_progress_bar_config(disable=True)
    rng, cases = np.random.default_rng(3), []
    for clip in 2 * [read(data / "clips" / name) for name in HELD_OUT]:
        real = crop(clip, rng)[None]
        noise, given = torch.from_numpy(rng.standard_normal(real.shape, np.float32)), conditioning(real)
        cases.append(Case(noise, given, stock.sample(noise, given, EXACT_STEPS), real))
    ours = functools.partial(sample, SmallSVD.load(out), batched=True)
    samplers = {
        "Diffusers' stock loop, 50 Euler steps": functools.partial(stock.sample, steps=STOCK.steps),
        "Our loop, 50 Euler steps": functools.partial(ours, settings=STOCK),
        "The same with a cache of 0.15": functools.partial(ours, settings=STOCK.model_copy(update={"cache": 0.15})),
        "--fast": functools.partial(ours, settings=FAST),
        "The teacher in 4 guided steps": functools.partial(
            ours, settings=STUDENT.model_copy(update={"guidance": STOCK.guidance})
        ),
        "The student in 4 steps": functools.partial(sample, SmallSVD.load(out / "student"), settings=STUDENT),
    }
    print(*compare(samplers, cases, time.process_time), sep="\n")
    shown = [samplers[name] for name in list(samplers)[-3:]]
    rows = [[case.real, case.exact, *(each(case.noise, case.conditioning) for each in shown)] for case in cases[:3]]
    write_png(out / "samples.png", picture(torch.cat([latents for row in rows for latents in row])))


if __name__ == "__main__":
    {"train": train, "distil": distil, "measure": measure}[sys.argv[1]](*map(Path, sys.argv[2:]))
