"""What a checkpoint holds: the trained weights, their average, the buffers and the optimiser's moments.

Frozen weights are left out, because building the network again gives them. Tensors go to and from the file one at a
time, whole even if they are sharded, so a run can be resumed on another number of processes.
"""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.distributed.tensor import DTensor, distribute_tensor

from roadcast.errors import InputError
from roadcast.formats.files import staged_file

FORMAT = 2
"""The first format held the frozen weights too."""
_TYPES = {
    torch.float64: "F64", torch.float32: "F32", torch.float16: "F16", torch.bfloat16: "BF16", torch.int64: "I64",
    torch.int32: "I32", torch.int16: "I16", torch.int8: "I8", torch.uint8: "U8", torch.bool: "BOOL",
}  # fmt: skip


def whole(tensor: Tensor) -> Tensor:
    """All processes must ask for a sharded tensor together."""
    return tensor.detach().full_tensor() if isinstance(tensor, DTensor) else tensor.detach()  # type: ignore[attr-defined]


def trained_weights(network: nn.Module) -> dict[str, nn.Parameter]:
    return {name: weight for name, weight in network.named_parameters() if weight.requires_grad}


class State:
    def __init__(self, network: nn.Module, average: dict[str, Tensor], optimiser: torch.optim.Optimizer) -> None:
        """`average` has a tensor for each trained weight, or is empty."""
        self.network, self.average, self.optimiser = network, average, optimiser
        self.trained = trained_weights(network)

    def _weights(self) -> dict[str, Tensor]:
        stored = self.network.state_dict()
        buffers = {name: buffer for name, buffer in self.network.named_buffers() if name in stored}
        own = {f"network/{name}": tensor for name, tensor in (self.trained | buffers).items()}
        return own | {f"average/{name}": tensor for name, tensor in self.average.items()}

    def store(self, file: Path | None, step: int, best: float) -> None:
        """Without a file, the process only lends its shards to the one that writes."""
        tensors = self._weights()
        for name, weight in self.trained.items():
            tensors |= {f"optimiser/{name}/{key}": value for key, value in self.optimiser.state.get(weight, {}).items()}
        tensors = dict(sorted(tensors.items(), key=lambda item: (-item[1].element_size(), item[0])))  # stays aligned
        with contextlib.ExitStack() as stack:
            stream = file and stack.enter_context(stack.enter_context(staged_file(file)).open("wb"))
            if stream:
                stream.write(_header(tensors, json.dumps({"format": FORMAT, "step": step, "best": best})))
            for tensor in map(whole, tensors.values()):
                if stream:
                    stream.write(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)

    @torch.no_grad()
    def restore(self, file: Path) -> tuple[int, float]:
        """Returns the step and the best score so far."""
        try:
            with safe_open(file, "pt") as stored:
                progress, names = json.loads(stored.metadata()["progress"]), set(stored.keys())
                if progress["format"] > FORMAT:
                    raise InputError(f"{file}: has format {progress['format']}, which a newer roadcast wrote")
                for name, tensor in self._weights().items():
                    if name not in names or stored.get_slice(name).get_shape() != list(tensor.shape):
                        raise InputError(f"{file}: does not fit the network, first in {name}; has the base changed?")
                    tensor.copy_(_placed_like(tensor, stored.get_tensor(name)))
                for name in sorted(names):
                    kind, _, rest = name.partition("/")
                    if kind == "optimiser":
                        owner, _, key = rest.rpartition("/")
                        weight, moment = self.trained[owner], stored.get_tensor(name).clone()
                        placed = moment.to(weight.device) if key == "step" else _placed_like(weight, moment)
                        self.optimiser.state[weight][key] = placed
                return progress["step"], progress["best"]
        except (SafetensorError, KeyError, TypeError) as error:
            raise InputError(f"{file}: not a whole training checkpoint: {error}") from error


def _placed_like(model: Tensor, tensor: Tensor) -> Tensor:
    if isinstance(model, DTensor):
        return distribute_tensor(tensor, model.device_mesh, model.placements, src_data_rank=None)
    return torch.empty_like(model, dtype=tensor.dtype).copy_(tensor)  # a fused step needs the weight's own layout


def _header(tensors: Mapping[str, Tensor], progress: str) -> bytes:
    """The start of a safetensors file, whose own writer needs every tensor in memory at once."""
    entries: dict[str, object] = {"__metadata__": {"progress": progress}}
    end = 0
    for name, tensor in tensors.items():
        start, end = end, end + tensor.numel() * tensor.element_size()
        entries[name] = {"dtype": _TYPES[tensor.dtype], "shape": list(tensor.shape), "data_offsets": [start, end]}
    text = json.dumps(entries).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text
