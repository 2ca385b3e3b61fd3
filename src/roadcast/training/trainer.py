"""The one trainer: accelerate (DDP or FSDP), EMA, mixed precision, exact resume and TensorBoard.

A batch and its noise depend only on the seed, the step and the batch's place in the step. So a checkpoint is just
the weights, their average and the optimiser's moments, and a resumed run continues bit for bit.
"""

import contextlib
import copy
import logging
import math
import shutil
import warnings
from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Protocol

import numpy as np
import torch
from accelerate import Accelerator, DistributedType, FullyShardedDataParallelPlugin, InitProcessGroupKwargs
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.distributed.fsdp import MixedPrecisionPolicy
from torch.optim.swa_utils import get_ema_multi_avg_fn

from roadcast.errors import InputError
from roadcast.geometry.camera import Record
from roadcast.progress import track
from roadcast.sampling.hardware import pick_device, prefers_bfloat16
from roadcast.training.loading import prepared
from roadcast.training.muon import MuonAndAdamW, suits_muon
from roadcast.training.state import State, trained_weights

CHECKPOINT = "checkpoint.safetensors"
Share = Annotated[float, Field(ge=0, lt=1)]
_log = logging.getLogger(__name__)


class Schedule(Record):
    steps: PositiveInt
    learning_rate: PositiveFloat
    """At its peak."""
    warm_up: PositiveInt = 150
    """Steps until the peak; at most a tenth of all."""
    cosine: bool = True
    """Whether the rate then falls along a cosine, or stays."""
    weight_decay: Annotated[float, Field(ge=0)] = 0.05
    betas: tuple[Share, Share] = (0.9, 0.98)
    epsilon: PositiveFloat = 1e-8
    max_gradient_norm: PositiveFloat = 1.0
    ema_decay: Share = 0.998
    """0 keeps no average."""
    validate_every: PositiveInt
    """Steps between validations, each of which also writes a checkpoint."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0

    def rate_at(self, step: int) -> float:
        warm = min(1, (step + 1) / min(self.warm_up, self.steps / 10))
        return self.learning_rate * warm * (0.51 + 0.49 * math.cos(math.pi * step / self.steps) if self.cosine else 1)


class Validation(NamedTuple):
    score: float | None
    """Higher is better. Without one, the latest weights are kept."""
    figures: dict[str, float]
    samples: np.ndarray | None


class Recipe(Protocol):
    """What the trainer needs to know of one kind of model."""

    muon: float = 0.0
    """Above 0, convolutions learn by Muon, at this multiple of the rate."""

    def build(self) -> nn.Module: ...

    def pace(self, parameter: str) -> float:
        """The share of the learning rate that a parameter gets."""
        return 1.0

    def prepare(self, rng: np.random.Generator) -> Any:
        """The share of drawing a batch that needs no GPU, and so may be done ahead in another process."""
        return rng

    def losses(self, model: nn.Module, prepared: Any, device: torch.device, /) -> dict[str, Tensor]:
        """The terms are summed."""

    def validate(self, model: Any) -> Validation: ...

    def export(self, model: Any, folder: Path) -> None: ...


def sharding(bfloat16: bool) -> FullyShardedDataParallelPlugin:
    """FSDP2 over the blocks that the network's `_no_split_modules` names. Timesteps and gradients stay in float32."""
    warnings.filterwarnings("ignore", "FSDP2-wrapped module .* returned a view")  # which nothing changes in place
    policy = MixedPrecisionPolicy(torch.bfloat16 if bfloat16 else None, torch.float32, cast_forward_inputs=False)
    return FullyShardedDataParallelPlugin(
        fsdp_version=2,
        auto_wrap_policy="transformer_based_wrap",
        mixed_precision_policy=policy,
        cpu_ram_efficient_loading=False,
    )


def make_accelerator(device: str, shard: bool = False) -> Accelerator:
    """`shard` spreads the weights over the GPUs."""
    chosen = pick_device(device)
    if chosen.index and ":" in device:  # accelerate would pass over it
        raise InputError(f"training cannot pick {device}; give --device {chosen.type}, and set CUDA_VISIBLE_DEVICES")
    patience = InitProcessGroupKwargs(timeout=timedelta(hours=12))  # the others wait while one makes the examples
    precision = "bf16" if prefers_bfloat16(chosen) else "no"
    plugin = sharding(precision == "bf16") if shard and chosen.type != "cpu" else None
    try:
        accelerator = Accelerator(
            mixed_precision=precision, cpu=chosen.type == "cpu", fsdp_plugin=plugin, kwargs_handlers=[patience]
        )
    except ValueError as error:  # accelerate keeps one state for a whole process
        if "already been initialized" not in str(error):
            raise
        raise InputError("this process has already trained on another device or precision; start a new one") from error
    if shard and not accelerator.is_fsdp2:
        raise InputError("--shard needs several GPUs, with a process on each from `accelerate launch` or `torchrun`")
    if not shard and accelerator.distributed_type in (DistributedType.FSDP, DistributedType.DEEPSPEED):
        raise InputError("launch without FSDP or DeepSpeed in accelerate's config; the full-size recipes have --shard")
    return accelerator


def fit(
    recipe: Recipe, schedule: Schedule, folder: Path, accelerator: Accelerator, passes: int = 1, loaders: int = 0
) -> None:
    """Train, resuming from the folder's checkpoint if it has one. The best averaged weights go to `folder/model`.

    A step averages the gradients of `passes` batches in each process. The main process validates and exports, unless
    the network is sharded: then all do, together.
    """
    from torch.utils.tensorboard import SummaryWriter  # an extra

    main, sharded, file = accelerator.is_main_process, accelerator.is_fsdp2, folder / CHECKPOINT
    torch.manual_seed(schedule.seed)
    network = recipe.build()
    twin = None if sharded else _twin(network.to(accelerator.device), averaged=schedule.ema_decay > 0)
    optimiser = _optimiser(recipe, network, schedule)
    model, stepper = accelerator.prepare(network, optimiser)
    trained = trained_weights(network)
    average = {
        name: trained[name].detach().clone() if twin is None else twin.get_parameter(name)
        for name in (trained if schedule.ema_decay else ())
    }
    state = State(network, average, optimiser)
    start, best = state.restore(file) if file.exists() else (0, -math.inf)
    board = SummaryWriter(folder / "tensorboard", purge_step=start + 1) if main else None
    for leftover in folder.glob(".*.partial-*") if main else ():  # of a process that was killed
        shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()

    steps = range(start, schedule.steps)
    batches = _batches(recipe, schedule.seed, steps, passes, accelerator, loaders)
    for step in track(steps, "Training") if board else steps:
        for group in optimiser.param_groups:
            group["lr"] = group["pace"] * schedule.rate_at(step)
        losses = _accumulate(recipe, model, accelerator, batches, passes)
        if not accelerator.clip_grad_norm_(trained.values(), schedule.max_gradient_norm).isfinite():
            raise FloatingPointError(f"the gradient is not finite at step {step + 1}; the last checkpoint is unharmed")
        stepper.step()
        stepper.zero_grad()
        if average:
            update_average = get_ema_multi_avg_fn(min(schedule.ema_decay, (step + 1) / (step + 10)))
            update_average(list(average.values()), list(trained.values()), step)
        for name, loss in losses.items() if board else ():
            board.add_scalar(f"loss/{name}", loss.item(), step + 1)  # type: ignore[union-attr]
        if (main or sharded) and ((step + 1) % schedule.validate_every == 0 or step + 1 == schedule.steps):
            with _with_average(state) if twin is None else contextlib.nullcontext(twin) as averaged:
                result = recipe.validate(averaged)
                if board:
                    _report(board, result, step + 1)
                if result.score is None or result.score > best:
                    best = best if result.score is None else result.score
                    recipe.export(averaged, folder / "model")
            state.store(file if main else None, step + 1, best)
    if board:
        board.close()
    accelerator.wait_for_everyone()
    accelerator.free_memory()


def _optimiser(recipe: Recipe, network: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    kinds: dict[tuple[float, float, float], list[Tensor]] = defaultdict(list)
    for name, parameter in trained_weights(network).items():
        decay, muon = schedule.weight_decay * (parameter.ndim > 1), recipe.muon * suits_muon(parameter)
        kinds[recipe.pace(name), decay, muon].append(parameter)
    groups = [
        {"params": members, "pace": pace, "weight_decay": decay, "muon": muon}
        for (pace, decay, muon), members in kinds.items()
    ]
    return MuonAndAdamW(groups, betas=schedule.betas, eps=schedule.epsilon, fused=True)


def _batches(
    recipe: Recipe, seed: int, steps: range, passes: int, accelerator: Accelerator, loaders: int
) -> Iterator[tuple[int, Any]]:
    """Each with a seed for dropout. Two passes in one process draw what one pass in two processes would."""

    def prepare(number: int) -> tuple[int, Any]:
        step, turn = divmod(number, passes)
        key = [seed, step, turn * accelerator.num_processes + accelerator.process_index]
        return int(np.random.default_rng([*key, 1]).integers(2**62)), recipe.prepare(np.random.default_rng(key))

    numbers = range(steps.start * passes, steps.stop * passes)
    return prepared(prepare, numbers, loaders, pinned=accelerator.device.type == "cuda")


def _accumulate(
    recipe: Recipe, model: nn.Module, accelerator: Accelerator, batches: Iterator[tuple[int, Any]], passes: int
) -> dict[str, Tensor]:
    """Adds up one step's gradients."""
    means: dict[str, Any] = defaultdict(float)
    for turn in range(passes):
        seed, batch = next(batches)
        torch.manual_seed(seed)
        # Sharded gradients are exchanged at once, because they would otherwise be kept whole.
        with accelerator.no_sync(model) if turn < passes - 1 and not accelerator.is_fsdp2 else contextlib.nullcontext():
            losses = recipe.losses(model, batch, accelerator.device)
            accelerator.backward(sum(losses.values()) / passes)
        for name, loss in losses.items():
            means[name] += loss.detach() / passes
    return means


def _twin(network: nn.Module, averaged: bool) -> nn.Module:
    """The network for validation. It has its own copy only of the weights that are averaged."""
    shared = [*network.buffers(), *(p for p in network.parameters() if not (averaged and p.requires_grad))]
    return copy.deepcopy(network, {id(tensor): tensor for tensor in shared}).eval()


@contextlib.contextmanager
def _with_average(state: State) -> Iterator[nn.Module]:
    """A sharded network has no twin, so its weights change places with their average for a while."""

    @torch.no_grad()
    def swap() -> None:
        for name, average in state.average.items():
            weight = state.trained[name].clone()
            state.trained[name].copy_(average)
            average.copy_(weight)

    swap()
    yield state.network.eval()
    state.network.train().reshard()  # type: ignore[operator]
    swap()


def _report(board: Any, result: Validation, step: int) -> None:
    for name, value in result.figures.items():
        board.add_scalar(f"validation/{name}", value, step)
    if result.samples is not None:
        board.add_image("samples", result.samples, step, dataformats="HWC")
    board.flush()
    _log.info("Step %d: %s", step, ", ".join(f"{name} {value:.3f}" for name, value in result.figures.items()))
