"""A reader's training run."""

import zlib
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from roadcast.errors import InputError
from roadcast.geometry.camera import Record
from roadcast.progress import track
from roadcast.training.language.pairs import Pair, made_up_pairs, read_pairs, write_pairs
from roadcast.training.language.recipe import ReaderRecipe
from roadcast.training.run import check_run_folder, write_settings
from roadcast.training.trainer import Schedule, fit, make_accelerator

PAIRS = "pairs.jsonl"
MAX_VALIDATION = 200


class ReaderSettings(Record):
    """Everything that decides a run's result."""

    format: Literal[1] = 1
    base: str
    pairs: list[str]
    examples: Annotated[int, Field(ge=0, le=1_000_000)]
    rank: Annotated[int, Field(ge=1, le=512)]
    batch: Annotated[int, Field(ge=1, le=1024)]
    schedule: Schedule


def run_reader_training(settings: ReaderSettings, folder: Path, device: str, resume: bool) -> Path:
    check_run_folder(folder, settings, resume)
    stored = (folder / PAIRS).exists()
    given = [] if stored else [pair for file in settings.pairs for pair in read_pairs(Path(file))]
    if not stored and len({_key(pair) for pair in given}) + settings.examples < 2:
        raise InputError("training needs two different texts at least; give more --pairs or --examples")
    accelerator = make_accelerator(device)
    recipe = ReaderRecipe(settings.base, settings.rank, settings.batch, settings.schedule.seed, accelerator.device)
    for pair in given:  # refuses one that is too long before anything is written
        recipe.example(pair)
    accelerator.wait_for_everyone()
    if accelerator.is_main_process and not stored:
        write_settings(folder, settings)
        made = islice(made_up_pairs(settings.schedule.seed), settings.examples)
        write_pairs([*given, *track(made, "Making pairs", settings.examples)], folder / PAIRS)
    accelerator.wait_for_everyone()
    recipe.use(*split(read_pairs(folder / PAIRS)))
    fit(recipe, settings.schedule, folder, accelerator)
    return folder / "model"


def split(pairs: list[Pair]) -> tuple[list[Pair], list[Pair]]:
    """For training and for validation, which gets a tenth of the texts up to a limit. No text is on both sides."""
    keys = sorted({_key(pair) for pair in pairs})
    held = set(keys[: min(MAX_VALIDATION, max(1, len(keys) // 10))])
    return [pair for pair in pairs if _key(pair) not in held], [pair for pair in pairs if _key(pair) in held]


def _key(pair: Pair) -> int:
    return zlib.crc32(" ".join(pair.text.lower().split()).rstrip(".").encode())
