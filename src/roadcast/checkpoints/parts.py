"""A big model's folder: `config.json` beside one safetensors file for each of its networks."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor
from torch.overrides import TorchFunctionMode

from roadcast.checkpoints.folder import CONFIG, Network, check_weights, reading_safetensors, write_info, write_weights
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
    for part, tensors in parts.items():
        write_weights(tensors, folder / part_file(part), dtype)
    write_info(info, folder)


def load_part(
    folder: Path,
    part: str,
    build: Callable[[], Network],
    device: torch.device | str = "cpu",
    dtype: torch.dtype = torch.float32,
) -> Network:
    """Strictly. Tensors are read and cast one at a time and become the parameters, so none is held twice."""
    file = folder / part_file(part)
    with reading_safetensors(file), safe_open(file, "pt", backend="pread") as stored:
        weights = {name: stored.get_tensor(name).to(device, dtype) for name in stored.offset_keys()}
    check_weights(weights, build, file, CONFIG)
    return built_around(weights, build).to(device).eval()


def built_around(weights: Mapping[str, Tensor], build: Callable[[], Network]) -> Network:
    """These tensors become the network's parameters."""
    with _WithoutWeights():
        network = build()
    network.load_state_dict(weights, assign=True)
    return network
