"""The options that every full-size recipe shares."""

import dataclasses
import functools
import inspect
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roadcast.api.arguments import File, Size, require_extra
from roadcast.errors import InputError

if TYPE_CHECKING:
    from roadcast.training.full_size.recipe import FullSizeRecipe

SURROUND = ("CAM_FRONT_LEFT", "CAM_FRONT", "CAM_FRONT_RIGHT", "CAM_BACK_RIGHT", "CAM_BACK", "CAM_BACK_LEFT")


@dataclasses.dataclass(frozen=True)
class Shared:
    """Args:
    out: The folder for the cache, the checkpoint, TensorBoard logs and, in `model`, the result.
    nuscenes: A nuScenes root, whole or in part. Its official validation scenes are never trained on.
    occ3d: Occ3D's `gts` folder, if that is not in the nuScenes root.
    annotations: Vista's annotation files, which then choose the clips of nuScenes. `*_val.json` is held out.
    clips: Videos, KITTI-style clips or folders of frames, from a front camera. Missing poses are estimated.
    data: A JSON file that lists clips, each with its own settings, as for `train video`.
    root: The folder that the paths in `data` start from; by default the file's own.
    scenes: Runs, which give their frames, or scenes, which give their photos or else their drafts.
    size: Of a view, as WIDTHxHEIGHT.
    frames: In a clip.
    fps: Of a clip. A recording within a quarter of this rate keeps its own.
    cameras: The views of a clip.
    stride: Seconds between the starts of neighbouring clips.
    steps: Optimiser steps.
    batch: Clips in a step, over all processes. Gradients are accumulated to reach it.
    micro_batch: Clips in one pass through the network.
    learning_rate: After the warm-up.
    ema: The decay of the weights' moving average; 0 keeps none.
    lora_rank: Train LoRA of this rank, and the new modules; 0 trains all weights.
    checkpointing: Compute activations again in the backward pass, in place of keeping them.
    shard: Spread weights and optimiser over the GPUs (FSDP), in place of copying them to each (DDP).
    cache: A folder of encoded clips that runs can share; by default `out/cache`.
    validate_every: Steps between validations, checkpoints and models.
    seed: Decides the new weights, the batches and their noise.
    device: auto, cpu or cuda.
    resume: Continue the run in `out`, which must have the same settings.
    dry_run: Only say what data was found, the memory needed and the steps. No weights are read.
    """

    out: File
    _: dataclasses.KW_ONLY
    nuscenes: File | None = None
    occ3d: File | None = None
    annotations: Sequence[File] = ()
    clips: Sequence[File] = ()
    data: File | None = None
    root: File | None = None
    scenes: Sequence[File] = ()
    size: Size
    frames: int
    fps: float
    cameras: Sequence[str] = SURROUND
    stride: float = 0.5
    steps: int
    batch: int
    micro_batch: int = 1
    learning_rate: float
    ema: float = 0.0
    lora_rank: int = 0
    checkpointing: bool = True
    shard: bool = False
    cache: File | None = None
    validate_every: int = 1000
    seed: int = 0
    device: str = "auto"
    resume: bool = False
    dry_run: bool = False

    def train(self, kind: "Callable[..., FullSizeRecipe]", **options: Any) -> Path | str:
        """Runs `kind(shape, licence, **options)`. Returns the model's folder or, for a dry run, its text."""
        for module in ("tensorboard", "transformers", *["peft"] * bool(self.lora_rank)):
            require_extra(module, "train")
        from roadcast.formats.files import validating
        from roadcast.training.full_size.run import Setup, run_full_size
        from roadcast.training.full_size.settings import Settings, Shape, Sources

        with validating("training"):
            sources = Sources.model_validate(self._sources())
            shape = Shape.model_validate(self._pick("size", "frames", "fps", "cameras", "stride"))
            recipe = kind(shape, sources.licence, **options)
            schedule = {**recipe.optimiser, **self._pick("steps", "learning_rate", "validate_every", "seed")}
            settings = Settings.model_validate(
                {"recipe": recipe.options, "sources": sources, "shape": shape}
                | {"schedule": schedule | {"ema_decay": self.ema}, **self._pick("batch", "micro_batch", "lora_rank")}
            )
        how = self._pick("device", "checkpointing", "shard", "resume", "dry_run")
        return run_full_size(
            recipe, settings, Setup(Path(self.out), Path(self.cache or Path(self.out, "cache")), **how)
        )

    def _pick(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

    def _sources(self) -> dict[str, Any]:
        from roadcast.formats.files import read_json
        from roadcast.formats.nuscenes.occ3d import LICENCE
        from roadcast.training.data import TrainingData, join_licences

        def absolute(path: File) -> str:
            return str(Path(path).absolute())

        if (self.annotations or self.occ3d) and not self.nuscenes:
            raise InputError("annotations and Occ3D's grids belong to nuScenes; give its root as --nuscenes")
        if self.occ3d and not Path(self.occ3d).is_dir():
            raise InputError(f"{self.occ3d}: no such folder")
        listed: TrainingData = read_json(Path(self.data), TrainingData, 16) if self.data else TrainingData()
        if listed.stills:
            logging.getLogger(__name__).warning("%s: this recipe learns from video, not from its stills.", self.data)
        root = Path(self.root or Path(self.data or ".").parent)
        return {
            "nuscenes": self.nuscenes and absolute(self.nuscenes),
            "occ3d": self.occ3d and absolute(self.occ3d),
            "annotations": list(map(absolute, self.annotations)),
            "clips": [
                *(clip.model_copy(update={"path": absolute(root / clip.path)}) for clip in listed.clips),
                *({"path": absolute(path)} for path in self.clips),
            ],
            "scenes": list(map(absolute, self.scenes)),
            "licence": join_licences(listed.licence, LICENCE if self.nuscenes else None),
        }


def full_size_command(**defaults: Any) -> Callable[[Callable[..., Path | str]], Callable[..., Path | str]]:
    """Gives `command(shared, *, ...)` the shared options as its own arguments, with these defaults and their help."""

    def decorate(command: Callable[..., Path | str]) -> Callable[..., Path | str]:
        shared = inspect.signature(Shared).parameters
        out, *rest = (each.replace(default=defaults.get(name, each.default)) for name, each in shared.items())
        _, *own = inspect.signature(command).parameters.values()
        signature = inspect.Signature([out, *own, *rest])

        def call(*arguments: Any, **options: Any) -> Path | str:
            given = defaults | signature.bind(*arguments, **options).arguments
            return command(Shared(**{name: given.pop(name) for name in shared if name in given}), **given)

        functools.update_wrapper(call, command, updated=())
        del call.__wrapped__  # type: ignore[attr-defined]
        call.__signature__ = signature  # type: ignore[attr-defined]
        call.__annotations__ = {name: each.annotation for name, each in signature.parameters.items()}
        helps = (f"    {line}" for line in inspect.cleandoc(Shared.__doc__ or "").splitlines()[1:])
        call.__doc__ = "\n".join([inspect.cleandoc(command.__doc__ or ""), *helps])
        return call

    return decorate
