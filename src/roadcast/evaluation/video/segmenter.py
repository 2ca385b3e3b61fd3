"""A segmenter that is fitted in seconds: a small head on a frozen ResNet's first three stages, read at each pixel."""

import contextlib
import hashlib
import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import platformdirs
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional

from roadcast.checkpoints.folder import load_network, read_info, save_folder
from roadcast.errors import InputError
from roadcast.evaluation.video.segments import Segmenter, agreement, confusion
from roadcast.evaluation.video.streets import IGNORED, SHARED, Labelled, Segments, Streets
from roadcast.evaluation.video.videos import spread
from roadcast.formats.images import Picture
from roadcast.geometry.camera import Record
from roadcast.progress import track

Stages = Sequence[Float[Tensor, "1 channels rows columns"]]
Backbone = Callable[[Picture], Stages]
MOST_PICTURES, PIXELS, STEPS, BATCH = 512, 512, 1500, 512
_FEATURES, _HIDDEN = 64 + 128 + 256, 128
_log = logging.getLogger(__name__)


class Pixels(NamedTuple):
    features: Float[Tensor, "pixels features"]
    classes: Int[Tensor, "pixels"]


class _Fitted(Record):
    format: Literal[1] = 1
    kind: Literal["segmenter"] = "segmenter"
    own: dict[str, int | float | None]


def _features_at(stages: Stages, places: Float[Tensor, "rows columns 2"]) -> Float[Tensor, "rows columns features"]:
    """Places are x and y, from -1 to 1."""
    read = [functional.grid_sample(stage, places[None], padding_mode="border", align_corners=False) for stage in stages]
    return torch.cat(read, dim=1)[0].permute(1, 2, 0)


def sample_pixels(
    backbone: Backbone, picture: Picture, labels: Segments, rng: np.random.Generator, count: int
) -> Pixels:
    """From the picture under another exposure, mirrored half of the time. Small classes get more than their share."""
    side, gains, gamma = (
        rng.choice([-1, 1]),
        np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.04, 3)),
        rng.lognormal(0, 0.2),
    )
    curves = (255 * gains * np.linspace(0, 1, 256)[:, None] ** gamma).clip(0, 255).astype(np.uint8)
    picture, labels = curves[picture[:, ::side], range(3)], labels[:, ::side]
    flat = labels.ravel()
    chances = (flat != IGNORED) / np.sqrt(np.bincount(flat)[flat])
    chosen = rng.choice(len(flat), count, p=chances / chances.sum())
    places = (np.column_stack(np.unravel_index(chosen, labels.shape)) + 0.5) / labels.shape * 2 - 1
    features = _features_at(backbone(picture), torch.from_numpy(places).float().flip(1)[None])[0]
    return Pixels(features, torch.from_numpy(flat[chosen]).long())


def joined(parts: Iterable[Pixels]) -> Pixels:
    return Pixels(*map(torch.cat, zip(*parts, strict=True)))


def _head() -> nn.Module:
    return nn.Sequential(nn.Linear(_FEATURES, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, len(SHARED)))


def fit_head(sources: Sequence[Pixels], steps: int, seed: int) -> nn.Module:
    """Each source fills an equal share of every batch."""
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.manual_seed(seed)
        head = _head()
        optimiser = torch.optim.AdamW(head.parameters(), 3e-3, weight_decay=0.05, fused=True)
        rates = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
        for _ in range(steps):
            drawn = [(source, torch.randint(len(source.classes), [BATCH // len(sources)])) for source in sources]
            batch = joined(Pixels(source.features[rows], source.classes[rows]) for source, rows in drawn)
            optimiser.zero_grad()
            functional.cross_entropy(head(batch.features), batch.classes).backward()
            optimiser.step()
            rates.step()
    return head.eval()


def dense(stages: Stages) -> Float[Tensor, "rows columns features"]:
    """At every cell of the finest stage."""
    return _features_at(stages, functional.affine_grid(torch.eye(2, 3)[None], list(stages[0].shape), False)[0])


@torch.no_grad()
def predict(head: nn.Module, features: Float[Tensor, "rows columns features"], shape: Sequence[int]) -> Segments:
    scores = functional.interpolate(head(features).permute(2, 0, 1)[None], tuple(shape[:2]), mode="bilinear")
    return scores[0].permute(1, 2, 0).numpy().argmax(axis=2).astype(np.uint8)


def load_segmenter(
    backbone: Backbone, protocol: dict[str, Any], streets: Streets
) -> tuple[Segmenter, dict[str, Any], dict[str, Any]]:
    """With its protocol and its agreement on `streets.val`. It is cached under a digest of all that it came from."""
    train, val = ([split[index] for index in spread(range(len(split)), MOST_PICTURES)] for split in streets)
    protocol = protocol | {
        "head": f"{_HIDDEN} hidden units, {STEPS} steps on {PIXELS} pixels of each of {len(train)} pictures",
        "streets_sha256": _digest(file.read_bytes() for pair in train + val for file in pair),
    }
    key = _digest([Path(__file__).read_bytes(), repr((protocol, SHARED)).encode()])
    folder = platformdirs.user_cache_path("roadcast") / "segmenters" / key[:16]

    def segment(picture: Picture) -> Segments:
        return predict(head, dense(backbone(picture)), picture.shape)

    try:
        own, head = read_info(folder, _Fitted).own, load_network(folder, _head)
    except InputError:
        _log.info("Fitting the segmenter, once for these pictures")
        rng = np.random.default_rng(0)
        pixels = joined(sample_pixels(backbone, *pair.read(), rng, PIXELS) for pair in track(train, "Reading streets"))
        head = fit_head([pixels], STEPS, 0)
        own = agreement(confusion(labels, segment(picture)) for picture, labels in map(Labelled.read, val))
        with contextlib.suppress(OSError):  # a cache that cannot be written only costs time
            save_folder(head, _Fitted(own=own), folder, None)
    return segment, protocol, own


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()
