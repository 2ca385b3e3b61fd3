"""The one trainer: accelerate, EMA, mixed precision, exact resume and TensorBoard.

A batch and its noise depend only on the seed, the step and the process. So a checkpoint is just the weights, their
average and the optimiser's moments, in one safetensors file, and a resumed run continues bit for bit.
"""

import copy
import json
import logging
import math
from collections import defaultdict
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Protocol

import numpy as np
import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from pydantic import Field, PositiveFloat, PositiveInt
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from roadcast.errors import InputError
from roadcast.formats.files import staged_file
from roadcast.geometry.camera import Record
from roadcast.progress import track
from roadcast.sampling.hardware import pick_device, prefers_bfloat16

FORMAT = 1
CHECKPOINT = "checkpoint.safetensors"
_log = logging.getLogger(__name__)


class Schedule(Record):
    steps: PositiveInt
    learning_rate: PositiveFloat
    """Reached after a warm-up, then lowered along a cosine."""
    weight_decay: Annotated[float, Field(ge=0)] = 0.05
    ema_decay: Annotated[float, Field(ge=0, lt=1)] = 0.998
    validate_every: PositiveInt
    """Steps between validations, each of which also writes a checkpoint."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0

    def rate_at(self, step: int) -> float:
        warm = min(1, (step + 1) / min(150, self.steps / 10))
        return self.learning_rate * warm * (0.51 + 0.49 * math.cos(math.pi * step / self.steps))


class Validation(NamedTuple):
    score: float
    """Higher is better."""
    figures: dict[str, float]
    samples: np.ndarray


class Recipe(Protocol):
    """What the trainer needs to know of one kind of model."""

    def build(self) -> nn.Module: ...

    def pace(self, parameter: str) -> float:
        """The share of the learning rate that a parameter gets."""

    def losses(self, model: nn.Module, rng: np.random.Generator, device: torch.device) -> dict[str, Tensor]:
        """Draw a batch with `rng`. The terms are summed."""

    def validate(self, model: Any) -> Validation: ...

    def export(self, model: Any, folder: Path) -> None: ...


def make_accelerator(device: str) -> Accelerator:
    chosen = pick_device(device)
    patience = InitProcessGroupKwargs(timeout=timedelta(hours=12))  # the others wait while one makes the examples
    precision = "bf16" if prefers_bfloat16(chosen) else "no"
    return Accelerator(mixed_precision=precision, cpu=chosen.type == "cpu", kwargs_handlers=[patience])


def fit(recipe: Recipe, schedule: Schedule, folder: Path, accelerator: Accelerator) -> None:
    """Train, resuming from the folder's checkpoint if it has one. The best averaged weights go to `folder/model`."""
    from torch.utils.tensorboard import SummaryWriter  # an extra

    torch.manual_seed(schedule.seed)
    network = recipe.build().to(accelerator.device)
    average = copy.deepcopy(network).eval()
    trained = {name: parameter for name, parameter in network.named_parameters() if parameter.requires_grad}
    kinds: dict[tuple[float, float], list[Tensor]] = defaultdict(list)
    for name, parameter in trained.items():
        kinds[recipe.pace(name), schedule.weight_decay * (parameter.ndim > 1)].append(parameter)
    groups = [{"params": members, "pace": pace, "weight_decay": decay} for (pace, decay), members in kinds.items()]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    start, best = (
        _restore(folder / CHECKPOINT, network, average, optimiser) if (folder / CHECKPOINT).exists() else (0, -math.inf)
    )
    model, stepper = accelerator.prepare(network, optimiser)
    board = SummaryWriter(folder / "tensorboard", purge_step=start + 1) if accelerator.is_main_process else None

    steps = range(start, schedule.steps)
    for step in track(steps, "Training") if board else steps:
        for group in optimiser.param_groups:
            group["lr"] = group["pace"] * schedule.rate_at(step)
        losses = recipe.losses(
            model, np.random.default_rng([schedule.seed, step, accelerator.process_index]), accelerator.device
        )
        accelerator.backward(sum(losses.values()))
        if not accelerator.clip_grad_norm_(trained.values(), 1.0).isfinite():
            raise FloatingPointError(f"the gradient is not finite at step {step + 1}; the last checkpoint is unharmed")
        stepper.step()
        stepper.zero_grad()
        update_average = get_ema_multi_avg_fn(min(schedule.ema_decay, (step + 1) / (step + 10)))
        update_average(list(average.parameters()), list(network.parameters()), step)
        if not board:
            continue
        for name, loss in losses.items():
            board.add_scalar(f"loss/{name}", loss.item(), step + 1)
        if (step + 1) % schedule.validate_every == 0 or step + 1 == schedule.steps:
            result = recipe.validate(average)
            for name, value in result.figures.items():
                board.add_scalar(f"validation/{name}", value, step + 1)
            board.add_image("samples", result.samples, step + 1, dataformats="HWC")
            board.flush()
            _log.info(
                "Step %d: %s", step + 1, ", ".join(f"{name} {value:.3f}" for name, value in result.figures.items())
            )
            if result.score > best:
                best = result.score
                recipe.export(average, folder / "model")
            _store(folder / CHECKPOINT, network, average, optimiser, {"format": FORMAT, "step": step + 1, "best": best})
    if board:
        board.close()
    accelerator.wait_for_everyone()
    accelerator.free_memory()


def _store(
    file: Path, network: nn.Module, average: nn.Module, optimiser: torch.optim.Optimizer, progress: dict
) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    tensors |= {f"average/{name}": tensor for name, tensor in average.state_dict().items()}
    for name, parameter in network.named_parameters():
        tensors |= {f"optimiser/{name}/{key}": tensor for key, tensor in optimiser.state.get(parameter, {}).items()}
    with staged_file(file) as staging:
        plain = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
        staging.write_bytes(save(plain, {"progress": json.dumps(progress)}))


def _restore(file: Path, network: nn.Module, average: nn.Module, optimiser: torch.optim.Optimizer) -> tuple[int, float]:
    try:
        with safe_open(file, "pt") as stored:
            progress = json.loads(stored.metadata()["progress"])
            tensors = {name: stored.get_tensor(name).clone() for name in stored.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError) as error:
        raise InputError(f"{file}: not a whole training checkpoint: {error}") from error
    if progress["format"] > FORMAT:
        raise InputError(f"{file}: has format {progress['format']}, which a newer roadcast wrote")

    def under(prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}

    network.load_state_dict(under("network/"))
    average.load_state_dict(under("average/"))
    for name, parameter in network.named_parameters():
        if state := under(f"optimiser/{name}/"):
            optimiser.state[parameter] = {key: tensor.to(parameter.device) for key, tensor in state.items()}
    return progress["step"], progress["best"]
