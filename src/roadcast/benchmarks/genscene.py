"""GenScene at full size, with random weights: a clip through `generate`, and the cost of GAM and WEM."""

import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from diffusers.models.attention_processor import Attention
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from torch.utils.flop_counter import FlopCounterMode, sdpa_flop_count

from roadcast.benchmarks.peak import peak_gigabytes
from roadcast.checkpoints.parts import save_parts
from roadcast.checkpoints.svd_folder import IMAGE_ENCODER, UNET, VAE
from roadcast.checkpoints.tuned_svd import GenSceneInfo
from roadcast.formats.run import Run
from roadcast.models.gam import GlobalAttention
from roadcast.models.genscene import LatentGenScene
from roadcast.models.unimvm import Layout
from roadcast.models.wem import masked_attention, merged_attention

INFO = GenSceneInfo(size=(192, 128), frames=25, fps=10, cameras=("CAM_FRONT",))
_TOO_LITTLE_FOR_FLOAT32 = 8  # gigabytes, so that bfloat16 is chosen on a CPU
_CPU_ATTENTION = {
    torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: lambda q, k, v, *_, **__: sdpa_flop_count(q, k, v)
}


def genscene_clip(generate: Callable[..., Run], steps: int = 2) -> dict[str, Any]:
    """`generate` is `roadcast.generate`. It needs 5 GB of temporary disk, and the peak is the whole process's."""
    marks: list[tuple[float, float]] = []  # before and after each pass

    def clock(module: nn.Module, inputs: tuple[Tensor, ...], *_: object) -> None:
        if isinstance(module, LatentGenScene) and not inputs[0].is_meta:
            marks.append((time.perf_counter(), time.process_time()))

    builders: dict[str, Any] = {UNET: INFO.build, VAE: INFO.vae.build, IMAGE_ENCODER: INFO.image_encoder.build}
    with tempfile.TemporaryDirectory() as folder:
        for part, build in builders.items():
            save_parts(Path(folder), INFO, {part: _random_weights(build)})
        start = time.perf_counter(), time.process_time()
        with register_module_forward_pre_hook(clock), register_module_forward_hook(clock):
            options = {"steps": steps, "memory": _TOO_LITTLE_FOR_FLOAT32, "device": "cpu"}
            report = generate(scene="street", model=folder, out=Path(folder, "run"), **options).report
        end = time.perf_counter(), time.process_time()
    stages = {"in_all": (start, end), "before_denoising": (start, marks[0]), "after_denoising": (marks[-1], end)}
    each = len(marks) // steps
    stages |= {f"step_{step + 1}": (marks[each * step], marks[each * (step + 1) - 1]) for step in range(steps)}
    return {
        "frames": report["settings"]["frames"],
        "size": report["settings"]["size"],
        "threads": torch.get_num_threads(),
        "seconds": {name: round(after[0] - before[0], 1) for name, (before, after) in stages.items()},
        "cpu_seconds": {name: round(after[1] - before[1], 1) for name, (before, after) in stages.items()},
        "peak_gigabytes": peak_gigabytes(),
        "plan": report["model"]["memory"],
    }


def _random_weights(build: Callable[[], nn.Module]) -> dict[str, Tensor]:
    with torch.device("meta"):
        shapes = {name: tensor.shape for name, tensor in build().state_dict().items()}
    return {
        name: torch.empty(shape, dtype=torch.bfloat16).uniform_(-1, 1).mul_(torch.Size(shape[1:]).numel() ** -0.5)
        for name, shape in shapes.items()
    }


@torch.no_grad()
def attention_gigaflops(size: tuple[int, int]) -> dict[str, float]:
    """Summed over the U-Net's transformers for one pass, projections included. A multiply and an add count as two."""
    config, totals = INFO.unet, Counter[str]()
    counts = [(2 * config.layers + 1) * attends for attends in config.attention]
    counts[-1] += 1  # the middle block
    columns, rows = (side // INFO.vae.reduction for side in size)
    for width, heads, count in zip(config.widths, config.heads, counts, strict=True):
        for name, flops in _flops(width, heads, Layout(INFO.frames, rows, columns, False)).items():
            totals[name] += count * flops
        rows, columns = -(-rows // 2), -(-columns // 2)
    return {name: round(flops / 1e9, 1) for name, flops in totals.items()}


def _flops(width: int, heads: int, layout: Layout) -> dict[str, int]:
    def count(run: Callable[..., Tensor], *arguments: object) -> int:
        with FlopCounterMode(display=False, custom_mapping=_CPU_ATTENTION) as counter:
            run(*arguments)
        return counter.get_total_flops()

    with torch.device("meta"):
        attention = Attention(width, heads=heads, dim_head=width // heads)
        x = torch.empty(layout.frames, layout.height * layout.width, width)
        split = x.unflatten(-1, (heads, -1)).transpose(1, 2)
        plain = count(attention, x)
        projections = plain - count(scaled_dot_product_attention, split, split, split)
        windowed = split, split, split, layout, INFO.unet.wem_window
        return {
            "temporal_attention": count(attention, x.transpose(0, 1)),
            "gam": count(GlobalAttention(attention), x[None]),
            "self_attention": plain,
            "wem": projections + count(merged_attention, *windowed),
            "wem_masked_as_on_a_gpu": projections + count(masked_attention, *windowed),
        }
