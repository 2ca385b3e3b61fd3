"""A full-size run: find the takes, check the memory, fill the cache and train."""

import logging
import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from roadcast.errors import InputError
from roadcast.formats.files import staged_folder
from roadcast.sampling.hardware import GIGABYTE
from roadcast.training.full_size import adapting, memory
from roadcast.training.full_size.cache import Batch, Cache
from roadcast.training.full_size.recipe import FullSizeRecipe
from roadcast.training.full_size.settings import Settings
from roadcast.training.full_size.sources import Recording, list_recordings
from roadcast.training.full_size.takes import Cut, cut, split
from roadcast.training.run import check_run_folder, write_settings
from roadcast.training.trainer import Recipe, Validation, fit, make_accelerator

_VALIDATION_PASSES = 8  # at least, so that few takes are still seen at several levels of noise
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Setup:
    """How a run is carried out. It may change when the run is resumed."""

    folder: Path
    cache: Path
    device: str
    checkpointing: bool
    shard: bool
    resume: bool
    dry_run: bool


class _Training(Recipe):
    """A full-size recipe as the trainer sees it."""

    def __init__(
        self, recipe: FullSizeRecipe, settings: Settings, setup: Setup, accelerator: Accelerator, cuts: list[Cut]
    ) -> None:
        self.recipe, self.settings, self.setup, self.accelerator = recipe, settings, setup, accelerator
        self.cache = Cache(setup.cache, recipe.encoding, settings.shape)
        self.training, self.held_out = split(cuts)
        self.odds = np.array([cut.recording.weight for cut in self.training])
        self.bfloat16 = accelerator.mixed_precision == "bf16"

    def adapted(self, network: nn.Module) -> nn.Module:
        if rank := self.settings.lora_rank:
            adapting.add_lora(network, rank, self.recipe.adapted, self.recipe.added)
            if self.bfloat16 and not self.setup.shard:
                adapting.halve_frozen(network)
        if self.setup.checkpointing:
            adapting.checkpoint_blocks(network, self.recipe.blocks)
        network._no_split_modules = [block.__name__ for block in self.recipe.blocks]  # type: ignore[assignment]
        return network.train()

    def build(self) -> nn.Module:
        return self.adapted(self.recipe.build())

    def losses(self, model: nn.Module, rng: np.random.Generator, device: torch.device) -> dict[str, Tensor]:
        drawn = rng.choice(len(self.training), self.settings.micro_batch, p=self.odds / self.odds.sum())
        batch = self.cache.load([self.training[index] for index in drawn], device)
        return self._losses(model, batch, int(rng.integers(2**62)))

    def _losses(self, model: nn.Module, batch: Batch, seed: int) -> dict[str, Tensor]:
        def call(*inputs: object, **named: object) -> Tensor:
            with self.accelerator.autocast():  # which accelerate adds neither to a sharded network nor to the average
                return model(*inputs, **named).float()

        return self.recipe.losses(call, batch, torch.Generator().manual_seed(seed))  # type: ignore[arg-type]

    @torch.no_grad()
    def validate(self, model: nn.Module) -> Validation:
        """The loss under the same noise each time. The latest weights are kept, as in the papers."""
        cuts, losses = self.held_out or self.training[:_VALIDATION_PASSES], []
        for number in range(max(len(cuts), _VALIDATION_PASSES)):
            batch = self.cache.load([cuts[number % len(cuts)]], self.accelerator.device)
            losses.append(float(sum(self._losses(model, batch, number).values())))
        return Validation(None, {"held_out_loss" if self.held_out else "training_loss": float(np.mean(losses))}, None)

    def export(self, model: nn.Module, folder: Path) -> None:
        if self.accelerator.is_fsdp2:
            model.reshard()  # type: ignore[operator]
        if weights := adapting.plain_weights(model, keep=self.accelerator.is_main_process):
            with torch.device("meta"):
                network = self.recipe.skeleton()
            network.load_state_dict(weights, assign=True)
            with staged_folder(folder, True, [entry.name for entry in folder.glob("*")]) as staging:
                self.recipe.export(network, staging)


def run_full_size(recipe: FullSizeRecipe, settings: Settings, setup: Setup) -> Path | str:
    """Returns the model's folder or, for a dry run, what would be done."""
    if not setup.dry_run:
        check_run_folder(setup.folder, settings, setup.resume)
    accelerator = make_accelerator(setup.device, setup.shard)
    with accelerator.main_process_first():  # which indexes nuScenes
        recordings = list_recordings(settings.sources, settings.shape)
    cuts = [each for recording in recordings for each in cut(recording, settings.shape)]
    training = _Training(recipe, settings, setup, accelerator, cuts)
    if not training.training:
        raise InputError(_nothing_found(recordings, cuts, settings))
    passes = math.ceil(settings.batch / (settings.micro_batch * accelerator.num_processes))
    lines, shortage = _plan(training, recordings, passes)
    if setup.dry_run:
        return "\n".join([*lines, shortage] if shortage else lines)
    if shortage:
        raise InputError(shortage)
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        _log.info("\n".join(lines))
        write_settings(setup.folder, settings)
    kept = {*training.training, *training.held_out}
    training.cache.fill(
        [each for each in cuts if each in kept],
        lambda: recipe.encoder(accelerator.device),
        accelerator.process_index,
        accelerator.num_processes,
    )
    accelerator.free_memory()
    accelerator.wait_for_everyone()
    fit(training, settings.schedule, setup.folder, accelerator, passes)
    return setup.folder / "model"


def _plan(training: _Training, recordings: list[Recording], passes: int) -> tuple[list[str], str | None]:
    """What will be done, and a message if the memory does not allow it."""
    settings, setup, accelerator = training.settings, training.setup, training.accelerator
    shape, schedule, used = settings.shape, settings.schedule, [*training.training, *training.held_out]
    with torch.device("meta"):
        network = training.adapted(training.recipe.skeleton())
    needs = memory.estimate(
        network,
        [settings.micro_batch * count for count in training.recipe.block_inputs()],
        averaged=schedule.ema_decay > 0,
        checkpointing=setup.checkpointing,
        bfloat16=training.bfloat16,
        shards=accelerator.num_processes if setup.shard else 1,
    )
    device, batch = accelerator.device, passes * settings.micro_batch * accelerator.num_processes
    capacity = _capacity(device)
    trained = sum(weight.numel() for weight in network.parameters() if weight.requires_grad)
    taken = Counter(each.recording.kind for each in training.training)
    sources = Counter(recording.kind for recording in {each.recording for each in training.training})
    lines = [
        *(
            f"From {kind}: {taken[kind]} clips for training, out of {sources[kind]} of its {count} recordings."
            for kind, count in Counter(recording.kind for recording in recordings).items()
        ),
        f"Clips: {shape.frames} frames of {', '.join(shape.cameras)} at {shape.size[0]}x{shape.size[1]} and "
        f"{shape.fps:g} fps; {len(training.held_out)} more for validation; "
        f"{len(training.cache.missing(used))} still to encode, into {setup.cache}.",
        f"Weights: {trained / 1e6:.1f} million trained, of "
        f"{sum(weight.numel() for weight in network.parameters()) / 1e6:.1f} million.",
        f"Memory: {needs}; {device} has {capacity / GIGABYTE:.1f} GB.",
        f"Steps: {schedule.steps} with a batch of {batch} ({accelerator.num_processes} x {passes} x "
        f"{settings.micro_batch}: processes, passes, clips), or {schedule.steps * batch / len(training.training):.1f} "
        "epochs.",
    ]
    remedies = {
        "gradient checkpointing": not setup.checkpointing,
        "--micro-batch 1": settings.micro_batch > 1,
        "--lora-rank 16": not settings.lora_rank,
        "--ema 0": schedule.ema_decay > 0 and not settings.lora_rank,
        "--shard on several GPUs": not setup.shard,
        "a smaller --size or fewer --frames": True,
    }
    advice = ", ".join(remedy for remedy, helps in remedies.items() if helps)
    shortage = f"training needs {needs}, but {device} has {capacity / GIGABYTE:.1f} GB; try {advice}"
    return lines, shortage if sum(needs) > capacity else None


def _capacity(device: torch.device) -> int:
    """All of it rather than what is free, so that the processes agree."""
    return torch.cuda.mem_get_info(device)[1] if device.type == "cuda" else psutil.virtual_memory().total


def _nothing_found(recordings: list[Recording], cuts: list[Cut], settings: Settings) -> str:
    shape = settings.shape
    if not recordings:
        return "give something to train on: --nuscenes, --clips, --data or --scenes"
    if cuts:
        return f"all {len(cuts)} clips that were found belong to the validation split; download training scenes too"
    best = max(recordings, key=lambda recording: sum(map(len, recording.times.values())))
    times = max(best.times.values(), key=len, default=np.zeros(0))
    return (
        f"no recording has {shape.frames} frames of {', '.join(shape.cameras)} at about {shape.fps:g} fps: the "
        f"longest, {best.name}, has {len(times)} frames over {np.ptp(times) if len(times) else 0:.1f} s, of "
        f"{', '.join(best.times) or 'no camera'}; set --frames, --fps and --cameras to fit"
    )
