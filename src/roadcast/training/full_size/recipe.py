"""What a full-size recipe says for itself: its model, its encoding and its loss."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import torch
from pydantic import JsonValue
from torch import Tensor, nn

from roadcast.training.full_size.cache import Batch, Encoder
from roadcast.training.full_size.settings import Shape


class FullSizeRecipe(ABC):
    """Making one checks its base's configs, and raises `InputError` if they do not fit. It reads no weights."""

    optimiser: ClassVar[Mapping[str, Any]]
    """The paper's values for the fields of `Schedule` that are not options."""
    blocks: tuple[type[nn.Module], ...]
    """The units of gradient checkpointing and of sharding. None lies inside another, and each is called as a whole."""
    adapted: str
    """A regular expression for the whole names of the linear layers that LoRA adapts."""
    added: str | None = None
    """One for the whole names of the modules that the base lacks. Under LoRA they are trained in full."""
    options: dict[str, JsonValue]
    """Its name, its base and its own settings, which a resumed run must share."""
    encoding: JsonValue
    """Whatever changes its encoder's output, other than the takes."""

    def __init__(self, shape: Shape, licence: str | None) -> None:
        """`licence` is that of the data."""
        self.shape, self.licence = shape, licence

    @abstractmethod
    def skeleton(self) -> nn.Module:
        """The network, without reading weights. It is built on the meta device."""

    @abstractmethod
    def build(self) -> nn.Module:
        """The network with its base's weights, in float32 on the CPU. Every weight not frozen must be used."""

    @abstractmethod
    def block_inputs(self) -> list[int]:
        """For each block, how many numbers of one take enter it. The memory needed is estimated from this."""

    @abstractmethod
    def encoder(self, device: torch.device) -> Encoder:
        """Loads the frozen encoders, which are dropped before training starts."""

    @abstractmethod
    def losses(self, model: nn.Module, batch: Batch, generator: torch.Generator) -> dict[str, Tensor]:
        """`batch` stacks encoded takes. `model` may only be called. Draw everything with `generator`, on the CPU."""

    @abstractmethod
    def export(self, network: Any, folder: Path) -> None:
        """Fills an empty folder. The network is a skeleton with the trained weights, LoRA merged, on the CPU."""
