"""GenieDrive's video model: one step of the full-size network, and the memory and joins of a rollout.

The peaks are the whole process's, so each function needs a process of its own.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from roadcast.benchmarks.peak import peak_gigabytes
from roadcast.checkpoints.folder import read_info
from roadcast.checkpoints.wan_folder import WanInfo
from roadcast.formats.files import PathLike
from roadcast.formats.run import Run
from roadcast.models.finite import require_finite
from roadcast.models.wan import MultiViewWan, WanConfig
from roadcast.models.wan_codec import latent_grid


@torch.no_grad()
def full_size_step(views: int = 6, frames: int = 5, size: tuple[int, int] = (128, 64)) -> dict[str, float]:
    """On the CPU in bfloat16, with random weights. Later steps reuse the first one's keys and values."""
    config = WanConfig()
    with torch.device("meta"):
        network = MultiViewWan(config).bfloat16()
    for weight in network.to_empty(device="cpu").parameters():
        weight.uniform_(-0.03, 0.03)
    latents = torch.randn(1, views, config.latent_channels, *latent_grid(frames, size))
    image, text = torch.randn(1, views, 257, config.image_width), torch.randn(1, 128, config.text_width)
    figures: dict[str, float] = {"parameters": sum(weight.numel() for weight in network.parameters())}
    memo: dict = {}
    for name in ("first", "later"):
        start = time.process_time()
        flow = network(latents, torch.tensor([500.0]), latents, latents[:, :, :, :1], image, text, memo)
        figures[f"{name}_step_cpu_seconds"] = round(time.process_time() - start, 1)
        require_finite(flow.float())
    return figures | {"peak_gigabytes": peak_gigabytes()}


def rollout(generate: Callable[..., Run], model: PathLike, rounds: int = 3, **options: Any) -> dict[str, Any]:
    """The peak after one round and then after several, and the mean change of a pixel from frame to frame.

    `generate` is `roadcast.generate`, and `options` are for it.
    """
    new = read_info(Path(model), WanInfo).footage.frames - 1
    peaks = {}
    with tempfile.TemporaryDirectory() as folder:
        for frames in (1 + new, 1 + rounds * new):
            run = generate(model=model, frames=frames, out=Path(folder, str(frames)), lossless=True, **options)
            peaks[frames] = peak_gigabytes()
        video = np.array([list(run.frames(camera)) for camera in run.cameras], np.int16)
    changes = np.abs(np.diff(video, axis=1)).mean(axis=(0, 2, 3, 4))
    others = np.delete(changes, np.s_[::new])
    return {
        "peak_gigabytes": peaks,
        "change_at_joins": changes[new::new].round(2).tolist(),
        "change_elsewhere": {"median": round(float(np.median(others)), 2), "most": round(float(others.max()), 2)},
    }
