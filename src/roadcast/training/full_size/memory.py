"""The memory that training needs on each device, estimated without reading any weights."""

from typing import NamedTuple

from torch import nn

from roadcast.sampling.hardware import GIGABYTE

_INSIDE_BLOCK = 40
"""Bytes that a block keeps for its backward pass, for each byte of its input."""


class Needs(NamedTuple):
    """In bytes."""

    weights: float
    optimiser: float
    """Gradients, two moments and the average."""
    activations: float

    def __str__(self) -> str:
        parts = ", ".join(f"{name} {value / GIGABYTE:.1f}" for name, value in self._asdict().items())
        return f"about {sum(self) / GIGABYTE:.1f} GB for each process ({parts})"


def estimate(
    network: nn.Module, inputs: list[int], *, averaged: bool, checkpointing: bool, bfloat16: bool, shards: int
) -> Needs:
    """`inputs` counts the numbers that enter each block in one pass."""
    weights = sum(weight.numel() * weight.element_size() for weight in network.parameters())
    trained = sum(weight.numel() for weight in network.parameters() if weight.requires_grad)
    inside = _INSIDE_BLOCK * (2 if bfloat16 else 4)
    activations = 4 * sum(inputs) + 2 * inside * max(inputs) if checkpointing else inside * sum(inputs)
    cast = 2 * trained * bfloat16  # autocast's copy
    return Needs((weights + cast) / shards, 4 * trained * (3 + averaged) / shards, activations)
