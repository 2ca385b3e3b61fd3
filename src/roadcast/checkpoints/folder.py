"""A model folder: `config.json` beside `weights.safetensors`. Both are checked strictly when loaded."""

from pathlib import Path
from typing import Literal

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from roadcast.errors import InputError
from roadcast.formats.files import PathLike, read_json, require_file, staged_file
from roadcast.formats.scene_file import check_format
from roadcast.geometry.camera import Record
from roadcast.models.corrector import CorrectorConfig, DraftCorrector

SHIPPED = {"small": Path(__file__).parent / "small"}


class ModelInfo(Record):
    format: Literal[1] = 1
    kind: Literal["draft-corrector"] = "draft-corrector"
    licence: str | None = None
    """The terms that its training data passes on, which every run's report repeats."""
    network: CorrectorConfig = CorrectorConfig()


def save_model(model: DraftCorrector, folder: Path, licence: str | None) -> None:
    weights = {name: tensor.detach().half().cpu().contiguous() for name, tensor in model.state_dict().items()}
    with staged_file(folder / "weights.safetensors") as staging:
        staging.write_bytes(save(weights))
    with staged_file(folder / "config.json") as staging:
        staging.write_text(
            ModelInfo(licence=licence, network=model.config).model_dump_json(indent=2) + "\n", encoding="utf-8"
        )


def load_model(name_or_folder: PathLike) -> tuple[DraftCorrector, ModelInfo]:
    folder = SHIPPED.get(str(name_or_folder), Path(name_or_folder))
    if not (folder / "config.json").is_file():
        raise InputError(
            f"unknown model {str(name_or_folder)!r}: give draft, {', '.join(SHIPPED)} or a folder with a config.json"
        )
    check_format(folder / "config.json", 1)
    info: ModelInfo = read_json(folder / "config.json", ModelInfo, 1)
    file = folder / "weights.safetensors"
    require_file(file)
    try:
        weights = load_file(file)
    except SafetensorError as error:
        raise InputError(f"{file}: not a whole safetensors file: {error}") from error
    with torch.device("meta"):  # a config that does not fit the weights may be of any size
        expected = {name: tensor.shape for name, tensor in DraftCorrector(info.network).state_dict().items()}
    found = {name: tensor.shape for name, tensor in weights.items()}
    if wrong := sorted({name for name, _ in expected.items() ^ found.items()}):
        raise InputError(f"{file}: {len(wrong)} tensors do not match config.json, the first being {wrong[0]}")
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise InputError(f"{file}: holds NaN or infinite weights")
    with torch.random.fork_rng(devices=[]):
        model = DraftCorrector(info.network)
    model.load_state_dict(weights)
    return model.eval(), info
