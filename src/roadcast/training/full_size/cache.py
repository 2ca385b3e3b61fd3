"""Encoded takes on disk. Each is made once, by one of the processes, and appears whole or not at all."""

import hashlib
import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from roadcast.errors import InputError
from roadcast.formats.arrays import ARRAY_ERRORS
from roadcast.formats.files import staged_file
from roadcast.progress import track
from roadcast.training.full_size.settings import Shape
from roadcast.training.full_size.takes import Cut, Take, open_takes

FORMAT = 1
Batch = dict[str, Tensor]
Encoder = Callable[[Take], Mapping[str, Tensor | np.ndarray]]


class Cache:
    def __init__(self, root: Path, encoding: object, shape: Shape) -> None:
        """`encoding` is JSON that holds whatever changes the encoder's output."""
        self.shape = shape
        self.folder = root / hashlib.sha256(json.dumps([FORMAT, encoding, shape.size]).encode()).hexdigest()[:16]

    def _file(self, cut: Cut) -> Path:
        return self.folder / f"{cut.key}.npz"

    def missing(self, cuts: Sequence[Cut]) -> list[Cut]:
        return [cut for cut in cuts if not self._file(cut).exists()]

    def fill(self, cuts: Sequence[Cut], make_encoder: Callable[[], Encoder], process: int, processes: int) -> None:
        """Encodes what is missing of this process's share of the recordings. If nothing is, no weights are read."""
        recordings = [list(group) for _, group in itertools.groupby(cuts, lambda cut: cut.recording)]
        if not (missing := self.missing([cut for own in recordings[process::processes] for cut in own])):
            return
        encode, takes = make_encoder(), open_takes(missing, self.shape)
        for take in takes if process else track(takes, "Encoding clips", len(missing)):
            with torch.no_grad():
                arrays = {name: _packed(torch.as_tensor(value)) for name, value in encode(take).items()}
            if not all(np.isfinite(array).all() for array in arrays.values() if array.dtype.kind == "f"):
                raise FloatingPointError(f"{take.cut.recording.name}: its encoding holds NaN or infinite values")
            with staged_file(self._file(take.cut)) as staging, staging.open("wb") as stream:
                np.savez_compressed(stream, allow_pickle=False, **arrays)

    def load(self, cuts: Sequence[Cut], device: torch.device) -> Batch:
        examples = [self._read(self._file(cut)) for cut in cuts]
        batch = {name: torch.from_numpy(np.stack([each[name] for each in examples])).to(device) for name in examples[0]}
        return {name: tensor.float() if tensor.is_floating_point() else tensor for name, tensor in batch.items()}

    @staticmethod
    def _read(file: Path) -> dict[str, np.ndarray]:
        try:
            with np.load(file) as stored:
                return dict(stored)
        except FileNotFoundError as error:
            raise InputError(f"{file}: is missing; every process must see the same cache folder") from error
        except ARRAY_ERRORS as error:
            raise InputError(f"{file}: is damaged; delete it and pass --resume") from error


def _packed(tensor: Tensor) -> np.ndarray:
    """Large floating-point tensors, such as latents, are stored at half precision."""
    if tensor.is_floating_point():
        tensor = tensor.half() if tensor.numel() > 1024 else tensor.float()
    return tensor.cpu().numpy()
