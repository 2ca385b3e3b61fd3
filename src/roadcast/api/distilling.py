"""Distilling a full-size model into a few steps."""

import dataclasses
from pathlib import Path

from roadcast.api.arguments import File, require_extra
from roadcast.api.full_size import SURROUND, Shared, full_size_command


@full_size_command(size="", frames=0, fps=0.0, cameras=(), stride=4.0, steps=10_000, batch=8, learning_rate=1e-5)
def train_distill(shared: Shared, *, model: File, sampling_steps: int = 4, draws: int = 4) -> Path | str:
    """Turn a many-step model into one of 1 to 4 steps, with its guidance built in.

    The size, frames, fps and cameras are the model's own unless they are given.

    Args:
        model: The folder of a Vista, GenScene, DriveDreamer-2 or GenieDrive video model.
        sampling_steps: The steps that the result takes, 1 to 4.
        draws: How many videos the model makes of each clip, for the result to imitate.
    """
    require_extra("transformers", "train")
    from roadcast.training.full_size.distilling import DistillingRecipe
    from roadcast.training.full_size.teachers import Teacher

    teacher = Teacher(model)
    footage = {name: getattr(shared, name) or usual for name, usual in teacher.footage(SURROUND).items()}
    shared = dataclasses.replace(shared, **footage)
    return shared.train(DistillingRecipe, teacher=teacher, steps=sampling_steps, draws=draws)
