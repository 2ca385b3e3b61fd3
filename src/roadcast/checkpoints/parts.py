"""A big model's folder: `config.json` beside one safetensors file for each of its networks."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor
from torch.overrides import TorchFunctionMode

from roadcast.checkpoints.folder import CONFIG, Network, check_weights
from roadcast.errors import InputError
from roadcast.formats.files import require_file, staged_file
from roadcast.geometry.camera import Record


class _WithoutWeights(TorchFunctionMode):
    """Layers get no memory for their weights, but buffers that are computed rather than stored keep their values.

    accelerate's `init_empty_weights` does this for the whole process, which would empty another thread's model.
    """

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        return func(*args, **(kwargs or {}) | ({"device": "meta"} if func is torch.empty else {}))


def part_file(part: str) -> str:
    return f"{part}.safetensors"


def save_parts(
    folder: Path, info: Record, parts: Mapping[str, Mapping[str, Tensor]], dtype: torch.dtype | None = None
) -> None:
    """With no `dtype`, each tensor keeps its own and is written without a copy."""
    with staged_file(folder / CONFIG) as config:
        config.write_text(info.model_dump_json(indent=2) + "\n", encoding="utf-8")
        for part, tensors in parts.items():
            with staged_file(folder / part_file(part)) as staging:
                save_file({name: x.detach().to("cpu", dtype).contiguous() for name, x in tensors.items()}, staging)
                shutil.copymode(config, staging)  # safetensors leaves it readable by its owner alone


def load_part(
    folder: Path,
    part: str,
    build: Callable[[], Network],
    device: torch.device | str = "cpu",
    dtype: torch.dtype = torch.float32,
) -> Network:
    """Strictly. Tensors are read and cast one at a time and become the parameters, so none is held twice."""
    file = folder / part_file(part)
    require_file(file)
    try:
        with safe_open(file, "pt", backend="pread") as stored:
            weights = {name: stored.get_tensor(name).to(device, dtype) for name in stored.offset_keys()}
    except SafetensorError as error:
        raise InputError(f"{file}: not a whole safetensors file: {error}") from error
    check_weights(weights, build, file, CONFIG)
    with _WithoutWeights():
        network = build()
    network.load_state_dict(weights, assign=True)
    return network.to(device).eval()
