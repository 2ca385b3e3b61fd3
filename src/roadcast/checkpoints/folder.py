"""A model folder: `config.json` beside `weights.safetensors`. Both are checked strictly when loaded."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar

import torch
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from roadcast.errors import InputError
from roadcast.formats.files import PathLike, read_json, require_file, staged_file
from roadcast.geometry.camera import Record

CONFIG, WEIGHTS = "config.json", "weights.safetensors"
Network = TypeVar("Network", bound=nn.Module)


class _Kind(BaseModel):
    format: Literal[1] = 1
    kind: str = "draft-corrector"


class _NoNormalDraws(TorchFunctionMode):
    """On the meta device they do nothing but import torch's compiler, which takes over a second."""

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if func in (Tensor.normal_, nn.init.normal_):
            return args[0] if args else (kwargs or {})["tensor"]
        return func(*args, **kwargs or {})


def save_folder(network: nn.Module, info: Record, folder: Path, dtype: torch.dtype | None = torch.float16) -> None:
    """Any kind of model. With no `dtype`, each tensor keeps its own."""
    save_tensors(network.state_dict(), info, folder, dtype)


def save_tensors(tensors: Mapping[str, Tensor], info: Record, folder: Path, dtype: torch.dtype | None) -> None:
    """The same for weights that are in no network."""
    write_weights(tensors, folder / WEIGHTS, dtype)
    write_info(info, folder)


def write_weights(tensors: Mapping[str, Tensor], file: Path, dtype: torch.dtype | None) -> None:
    """Those that need no cast are written without a copy."""
    weights = {name: tensor.detach().to("cpu", dtype).contiguous() for name, tensor in tensors.items()}
    with staged_file(file) as staging:
        staging.touch()
        usual_mode = staging.stat().st_mode
        save_file(weights, staging)
        staging.chmod(usual_mode)  # safetensors leaves it readable by its owner alone


def write_info(info: Record, folder: Path) -> None:
    with staged_file(folder / CONFIG) as staging:
        staging.write_text(info.model_dump_json(indent=2) + "\n", encoding="utf-8")


def find_folder(name_or_folder: PathLike, shipped: Mapping[str, Path], *other_names: str) -> Path:
    folder = shipped.get(str(name_or_folder), Path(name_or_folder))
    if not (folder / CONFIG).is_file():
        names = ", ".join([*other_names, *shipped])
        raise InputError(f"unknown model {str(name_or_folder)!r}: give {names} or a folder with a {CONFIG}")
    return folder


def read_info(folder: Path, *kinds: type[Record]) -> Any:
    """The folder's config, as whichever of these records has its `kind`."""
    records = {record.model_fields["kind"].default: record for record in kinds}
    if (kind := read_json(folder / CONFIG, _Kind, 1).kind) not in records:
        raise InputError(f"{folder}: holds a model of the kind {kind!r}, but this needs {' or '.join(records)}")
    return read_json(folder / CONFIG, records[kind], 1)


def check_shapes(weights: Mapping[str, Tensor], build: Callable[[], nn.Module], file: Path, layout: str) -> None:
    """They must have just the names and shapes of the network that `layout` names to the user. No value is read."""
    with torch.device("meta"), _NoNormalDraws():  # a config that does not fit the weights may be of any size
        expected = {name: tensor.shape for name, tensor in build().state_dict().items()}
    found = {name: tensor.shape for name, tensor in weights.items()}
    if wrong := sorted({name for name, _ in expected.items() ^ found.items()}):
        raise InputError(f"{file}: {len(wrong)} tensors do not match {layout}, the first being {wrong[0]}")


def check_weights(weights: Mapping[str, Tensor], build: Callable[[], nn.Module], file: Path, layout: str) -> None:
    """They must also be finite."""
    check_shapes(weights, build, file, layout)
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise InputError(f"{file}: holds NaN or infinite weights")


@contextlib.contextmanager
def reading_safetensors(file: Path) -> Iterator[None]:
    require_file(file)
    try:
        yield
    except SafetensorError as error:
        raise InputError(f"{file}: not a whole safetensors file: {error}") from error


def load_network(folder: Path, build: Callable[[], Network]) -> Network:
    file = folder / WEIGHTS
    with reading_safetensors(file):
        weights = load_file(file)
    check_weights(weights, build, file, CONFIG)
    with torch.random.fork_rng(devices=[]):
        network = build()
    network.load_state_dict(weights)
    return network.eval()
