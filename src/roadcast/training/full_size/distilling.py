"""Distillation as a full-size recipe. The teacher's trajectories are made and cached with the encoded clips."""

import shutil
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from roadcast.checkpoints.parts import part_file, save_parts
from roadcast.checkpoints.tuned_svd import TEXT_ENCODER, TOKENIZER
from roadcast.errors import InputError
from roadcast.formats.files import require_file
from roadcast.sampling.diffusion import draw_noise
from roadcast.sampling.hardware import prefers_bfloat16
from roadcast.training.data import join_licences
from roadcast.training.distillation import demonstrate, imitation_loss, student_sampling
from roadcast.training.full_size.cache import Batch, Encoder
from roadcast.training.full_size.recipe import FullSizeRecipe
from roadcast.training.full_size.settings import Shape
from roadcast.training.full_size.takes import Take
from roadcast.training.full_size.teachers import Teacher, conditioner

MAX_DRAWS = 64


class DistillingRecipe(FullSizeRecipe):
    optimiser: ClassVar = {"warm_up": 100, "weight_decay": 0.0}

    def __init__(self, shape: Shape, licence: str | None, teacher: Teacher, steps: int, draws: int) -> None:
        super().__init__(shape, licence)
        if not 1 <= draws <= MAX_DRAWS:
            raise InputError(f"--draws must be 1 to {MAX_DRAWS}, not {draws}")
        self.teacher, self.draws, self.own = teacher, draws, teacher.recipe(shape)
        self.blocks, self.adapted = self.own.blocks, self.own.adapted
        settings = teacher.info.sampling.adjusted(fast=True)
        self.student = student_sampling(settings, steps)
        require_file(weights := teacher.folder / part_file(teacher.part))
        self.options = {"name": "distill", "model": str(teacher.folder), "steps": steps, "draws": draws}
        self.encoding = [self.options, self.own.encoding, weights.stat().st_mtime_ns, settings.model_dump(mode="json")]

    def skeleton(self) -> nn.Module:
        return self.own.skeleton()

    def build(self) -> nn.Module:
        return self.own.build()

    def block_inputs(self) -> list[int]:
        return self.own.block_inputs()

    def encoder(self, device: torch.device) -> Encoder:
        condition, network = conditioner(self.own, device), self.own.build().to(device).eval()

        def encode(take: Take) -> dict[str, Tensor]:
            generator = torch.Generator().manual_seed(int(take.cut.key[:15], 16))
            clean, conditioning = condition(take, generator)
            settings = self.teacher.sampling(conditioning).adjusted(fast=True)
            noises = (draw_noise(clean.shape, generator, device) for _ in range(self.draws))
            with torch.autocast(device.type, torch.bfloat16, device.type == "cuda" and prefers_bfloat16(device)):
                lessons = [demonstrate(network, noise, conditioning, settings, self.student.steps) for noise in noises]
            free = torch.ones([1] * clean.ndim) if conditioning.held is None else ~conditioning.held
            inputs = {name: x[0] for name, x in conditioning.inputs.items() if isinstance(x, Tensor)}
            return inputs | {"lessons": torch.cat(lessons), "free": free[0]}

        return encode

    def losses(self, model: nn.Module, batch: Batch, generator: torch.Generator) -> dict[str, Tensor]:
        inputs = dict(batch)
        lesson = inputs.pop("lessons")[:, int(torch.randint(self.draws, (), generator=generator))]
        free = inputs.pop("free")
        return {"imitation": imitation_loss(model, lesson, inputs, free, self.student, generator)}

    def export(self, network: Any, folder: Path) -> None:
        teacher = self.teacher
        licence = join_licences(teacher.info.licence, self.licence)
        info = teacher.info.model_copy(update={"sampling": self.student, "licence": licence})
        save_parts(folder, info, {teacher.part: network.state_dict()}, torch.float16)
        for entry in teacher.folder.iterdir():
            if entry.name in (TEXT_ENCODER, TOKENIZER):
                shutil.copytree(entry, folder / entry.name)
            elif entry.name == part_file(entry.stem) and entry.stem != teacher.part:
                shutil.copyfile(entry, folder / entry.name)
