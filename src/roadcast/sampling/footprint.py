"""Counting the memory that a computation takes, by rehearsing it on tensors that have shapes and no values."""

import itertools
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from torch.overrides import TorchFunctionMode


class _Ledger(TorchFunctionMode):
    """Follows each new storage until it is freed."""

    def __init__(self, known: list[Tensor]) -> None:
        super().__init__()
        self.seen = weakref.WeakSet(tensor.untyped_storage() for tensor in known)
        self.live = self.peak = 0

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if func is scaled_dot_product_attention:  # fused kernels never hold the scores, but the meta device would
            given = dict(zip(("query", "key", "value"), args, strict=False)) | (kwargs or {})
            result = given["query"].new_empty(*given["query"].shape[:-1], given["value"].shape[-1])
        else:
            result = func(*args, **kwargs or {})
        if isinstance(result, Tensor) and (storage := result.untyped_storage()) not in self.seen:
            self.seen.add(storage)
            self._change(storage.nbytes())
            weakref.finalize(storage, self._change, -storage.nbytes())
        return result

    def _change(self, size: int) -> None:
        self.live += size
        self.peak = max(self.peak, self.live)


def _state(network: nn.Module) -> list[Tensor]:
    return list(itertools.chain(network.parameters(), network.buffers()))


def weight_bytes(network: nn.Module) -> int:
    return sum(tensor.nbytes for tensor in _state(network))


def activation_bytes(network: nn.Module, run: Callable[[], object]) -> int:
    """The most that `run` holds at once, besides the weights of its network, which is on the meta device."""
    with torch.device("meta"), torch.no_grad(), _Ledger(_state(network)) as ledger:
        run()
    return ledger.peak
