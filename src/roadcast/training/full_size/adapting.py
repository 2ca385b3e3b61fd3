"""Ways to train in less memory, applied to a plain network from outside: LoRA and gradient checkpointing."""

import functools
import re

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from roadcast.training.state import whole


def add_lora(network: nn.Module, rank: int, adapted: str, added: str | None) -> None:
    """Freezes the network, but for low-rank terms on the `adapted` layers and for the `added` modules.

    Layers that were frozen before stay as they are. The terms start at zero.
    """
    from peft import LoraConfig, inject_adapter_in_model

    live = {
        name: module for name, module in network.named_modules() if any(w.requires_grad for w in module.parameters())
    }
    new = [w for name, module in live.items() if added and re.fullmatch(added, name) for w in module.parameters()]
    targets = [
        name
        for name, module in live.items()
        if isinstance(module, nn.Linear) and re.fullmatch(adapted, name) and not any(module.weight is w for w in new)
    ]
    # A list of names would also match whatever ends in one of them.
    config = LoraConfig(r=rank, lora_alpha=rank, target_modules="|".join(map(re.escape, targets)))
    inject_adapter_in_model(config, network)
    for weight in new:
        weight.requires_grad_(True)


def halve_frozen(network: nn.Module) -> None:
    """Keeps frozen layers in bfloat16, to which autocast would turn them for every pass."""
    for module in network.modules():
        if isinstance(module, nn.Linear | nn.Conv2d | nn.Conv3d) and not module.weight.requires_grad:
            module.to(torch.bfloat16)


def checkpoint_blocks(network: nn.Module, blocks: tuple[type[nn.Module], ...]) -> None:
    """Each block keeps only its input, and is run again in the backward pass. Parameters keep their names."""
    for module in network.modules():
        if isinstance(module, blocks):
            module.forward = functools.partial(checkpoint, module.forward, use_reentrant=False)


def plain_weights(network: nn.Module, keep: bool) -> dict[str, Tensor]:
    """On the CPU, under the names that they have without LoRA, whose terms are added in.

    A process that does not `keep` them only lends its shards.
    """
    state, plain = network.state_dict(), {}
    for name in (name for name in state if ".lora_" not in name):
        tensor = whole(state[name])
        if name.endswith(".base_layer.weight"):
            down, up = (whole(state[name.replace("base_layer", f"lora_{half}.default")]) for half in "AB")
            tensor = tensor + up @ down
        if keep:
            plain[name.replace(".base_layer", "")] = tensor.cpu()
    return plain
