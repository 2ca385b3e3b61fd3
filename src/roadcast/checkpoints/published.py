"""Other people's weights: finding the file, and reading its tensors without running anything that it holds."""

import pickle
import re
import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from roadcast.checkpoints.folder import reading_safetensors
from roadcast.errors import InputError, first_line
from roadcast.formats.files import PathLike, require_file

_SUFFIXES = (".safetensors", ".pth", ".pt", ".ckpt", ".bin")
_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::(.+))?", re.ASCII)


def find_file(path_or_hub_name: PathLike, default_filename: str) -> Path:
    """A file; a folder that holds `default_filename`; or, on the Hugging Face hub, `owner/name` or `owner/name:file`.

    What could be a mistyped path, by its suffix or because its first folder exists, is never looked for on the hub.
    """
    path = Path(path_or_hub_name)
    name = _HUB_NAME.fullmatch(str(path_or_hub_name))
    if name and not name[1].endswith(_SUFFIXES) and not Path(path.parts[0]).exists():
        return _download(name[1], name[2] or default_filename)
    file = path / default_filename if path.is_dir() else path
    require_file(file)
    return file


def lasting_name(path_or_hub_name: PathLike) -> str:
    """One that means the same from any folder, for a run's settings."""
    path = Path(path_or_hub_name)
    return str(path.absolute() if path.exists() else path_or_hub_name)


def _download(repository: str, filename: str) -> Path:
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(repository, filename))
    except errors.GatedRepoError as error:
        advice = f"accept its terms at https://huggingface.co/{repository}, then run `hf auth login`"
        raise InputError(f"{repository}: is gated; {advice}") from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise InputError(f"{repository}: is neither a file nor a model that you can see on the hub") from error
    except errors.LocalEntryNotFoundError as error:
        advice = f"download {filename} some other way and give its path"
        raise InputError(f"{repository}: is not cached, and the hub is offline or refused; {advice}") from error
    except errors.EntryNotFoundError as error:
        raise InputError(f"{repository}: has no {filename}; name its file as {repository}:FILE") from error
    except Exception as error:  # a connection that drops raises the HTTP client's own errors, or Xet's
        raise InputError(f"{repository}: downloading {filename} failed ({first_line(error)}); try again") from error


def read_tensors(file: Path) -> dict[str, Tensor]:
    """From safetensors, or from a PyTorch file that holds them bare or under `state_dict`, whatever the file's name.

    The tensors map the file, so they take memory only as they are used, and the system can take it back.
    """
    require_file(file)
    with file.open("rb") as stream:
        start = stream.read(64)
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{file}: is a Git LFS pointer, not the weights; run `git lfs pull`")
    if start[8:9] == b"{":
        with reading_safetensors(file):
            return load_file(file)
    stored = _unpickle_weights(file)
    stored = stored.get("state_dict", stored) if isinstance(stored, Mapping) else None
    entries = stored.items() if isinstance(stored, Mapping) else ()
    tensors = {name: value.detach() for name, value in entries if isinstance(name, str) and isinstance(value, Tensor)}
    if not tensors:
        raise InputError(f"{file}: holds no named tensors, neither bare nor under 'state_dict'")
    return tensors


def renamed(name: str, rules: Mapping[str, Any]) -> str:
    """Each pattern is replaced in turn, as by `re.sub`."""
    for pattern, replacement in rules.items():
        name = re.sub(pattern, replacement, name)
    return name


def _unpickle_weights(file: Path) -> object:
    try:
        with warnings.catch_warnings(action="ignore"):  # about the pickle protocols of files that then fail
            return torch.load(file, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(file))
    except Exception as error:  # a damaged pickle can raise nearly anything
        if isinstance(error, pickle.UnpicklingError) and (unsafe := re.search(r"GLOBAL (\S+)", str(error))):
            advice = "if you trust the file, save its tensors alone as safetensors"
            raise InputError(f"{file}: holds a {unsafe[1]}, and loading that could run code; {advice}") from error
        raise InputError(f"{file}: is not a whole safetensors or PyTorch file; download it again") from error
