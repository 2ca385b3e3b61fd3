"""Training a language model to read sentences."""

from collections.abc import Sequence
from pathlib import Path

from roadcast.api.arguments import File, require_extra


def train_language(
    out: File,
    *,
    base: File = "HuggingFaceTB/SmolLM2-135M-Instruct",
    pairs: Sequence[File] = (),
    examples: int = 6000,
    steps: int = 1700,
    batch: int = 4,
    rank: int = 16,
    learning_rate: float = 1.2e-3,
    validate_every: int = 425,
    seed: int = 0,
    device: str = "auto",
    resume: bool = False,
) -> Path:
    """Fine-tune a language model with LoRA to turn sentences into scripts. The result serves as a --reader.

    Args:
        out: The folder for pairs, checkpoints, TensorBoard logs and, in `model`, the result.
        base: A causal language model's hub name or folder.
        pairs: JSON Lines files. Each line has a "text", its "script" or null to refuse it, and optionally "unused".
        examples: How many pairs to make up and add to those.
        steps: Optimiser steps.
        batch: Pairs in a step, for each process.
        rank: Of the LoRA matrices.
        learning_rate: At its peak.
        validate_every: Steps between validations and checkpoints.
        seed: Decides the made-up pairs, the first weights and the batches.
        device: auto, cpu or cuda.
        resume: Continue the run in `out`, which must have the same settings.
    """
    for module in ("transformers", "peft", "tensorboard"):
        require_extra(module, "train")
    from roadcast.checkpoints.published import lasting_name
    from roadcast.formats.files import validating
    from roadcast.training.language.run import ReaderSettings, run_reader_training

    with validating("training"):
        settings = ReaderSettings.model_validate(
            {
                "base": lasting_name(base),
                "pairs": [str(Path(file).absolute()) for file in pairs],
                "examples": examples,
                "rank": rank,
                "batch": batch,
                "schedule": {
                    "steps": steps,
                    "learning_rate": learning_rate,
                    "weight_decay": 0.01,
                    "ema_decay": 0.98,
                    "validate_every": validate_every,
                    "seed": seed,
                },
            }
        )
    return run_reader_training(settings, Path(out), device, resume)
