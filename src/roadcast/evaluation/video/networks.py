"""The judges' pretrained networks, as plain functions of pictures. Loading reads tensors and runs nothing."""

import contextlib
import hashlib
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from jaxtyping import Float
from PIL import Image
from torch import Tensor, nn

from roadcast.checkpoints.folder import CONFIG, check_weights
from roadcast.checkpoints.pretrained import without_progress_bars
from roadcast.checkpoints.published import find_file, read_tensors, renamed
from roadcast.errors import InputError, require_extra
from roadcast.evaluation.video.i3d import I3D
from roadcast.evaluation.video.inception import Inception
from roadcast.evaluation.video.labels import Boxes, Detector
from roadcast.evaluation.video.segmenter import Backbone, Stages
from roadcast.formats.files import PathLike, read_json
from roadcast.formats.images import Picture
from roadcast.geometry.camera import size_with_area

Protocol = dict[str, Any]
Embedding = Float[np.ndarray, "features"]
# The mean and the standard deviation that a network expects to have been taken out.
_IMAGENET = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_CENTRED = np.full((2, 3), 0.5, np.float32)
_DETR_SIDES = (800, 1333)  # the shorter, unless the longer would pass this
_RESNET_AREA = 320 * 240
_CONFIDENCE = 0.5
_VEHICLES = ("car", "truck", "bus")
# DETR's file names its ResNet as timm does, and timm needs torchvision; transformers has the same network.
_TIMM_NAMES: dict[str, Any] = {
    r"model\.conv1\.": "model.embedder.embedder.convolution.",
    r"model\.bn1\.": "model.embedder.embedder.normalization.",
    r"model\.layer(\d)\.": lambda match: f"model.encoder.stages.{int(match[1]) - 1}.layers.",
    r"\.conv(\d)\.": lambda match: f".layer.{int(match[1]) - 1}.convolution.",
    r"\.bn(\d)\.": lambda match: f".layer.{int(match[1]) - 1}.normalization.",
    r"downsample\.0": "shortcut.convolution",
    r"downsample\.1": "shortcut.normalization",
}


def _transformers() -> Any:
    require_extra("transformers", "video")
    import transformers

    return transformers


def load_dinov2(name: PathLike, device: torch.device) -> tuple[Callable[[Picture], Embedding], Protocol]:
    return _class_token(name, _transformers().Dinov2Model, device, _IMAGENET)


def load_vit(name: PathLike, device: torch.device) -> tuple[Callable[[Picture], Embedding], Protocol]:
    return _class_token(name, _transformers().ViTForImageClassification, device, _CENTRED)


def load_encoder(name: PathLike, kind: Any) -> tuple[Any, Path]:
    """A transformers model of that class without its head, and the file of its weights."""
    config, file = _hub_files(name, kind.config_class.model_type)
    return _pretrained(kind, config, _weights(file), file).base_model, file


def _class_token(
    name: PathLike, kind: Any, device: torch.device, levels: np.ndarray
) -> tuple[Callable[[Picture], Embedding], Protocol]:
    network, file = load_encoder(name, kind)
    network.to(device)

    @torch.inference_mode()
    def embed(picture: Picture) -> Embedding:
        pixels = _normalised(picture, (224, 224), Image.Resampling.BICUBIC, levels)
        return network(pixels.to(device)).last_hidden_state[0, 0].cpu().numpy().copy()

    return embed, _identity(name, file) | {"features": "the class token, of frames squashed to 224x224 (bicubic)"}


def load_detr(name: PathLike, device: torch.device) -> tuple[Detector, Protocol]:
    kind = _transformers().DetrForObjectDetection
    config, file = _hub_files(name, "detr")
    weights = _weights(file)
    if not config.get("backbone_config") or config["backbone_config"].get("model_type") != "resnet":
        config["backbone_config"] = {"model_type": "resnet", "out_features": ["stage4"]}
        weights = {renamed(key, _TIMM_NAMES): tensor for key, tensor in weights.items()}
    network = _pretrained(kind, config, weights, file).to(device)
    if not (classes := [number for number, label in network.config.id2label.items() if label in _VEHICLES]):
        raise InputError(f"{name}: knows none of the classes {', '.join(_VEHICLES)}")

    @torch.inference_mode()
    def detect(picture: Picture) -> Boxes:
        size = np.array(picture.shape[1::-1])
        width, height = (size * min(_DETR_SIDES / np.sort(size))).round().astype(int)
        found = network(_normalised(picture, (width, height), Image.Resampling.BILINEAR).to(device))
        sure = found.logits[0].softmax(dim=-1)[:, classes].sum(dim=-1) > _CONFIDENCE
        centres, sides = np.split(found.pred_boxes[0, sure].cpu().numpy(), 2, axis=1)
        return np.hstack([(centres - sides / 2).clip(0, 1) * size, (centres + sides / 2).clip(0, 1) * size])

    return detect, _identity(name, file) | {
        "input": "frames resized to a shorter side of {}, or a longer of {}".format(*_DETR_SIDES),
        "detection": f"the probabilities of {', '.join(_VEHICLES)} sum to over {_CONFIDENCE}",
    }


def load_resnet(name: PathLike, device: torch.device) -> tuple[Backbone, Protocol]:
    kind, file = _transformers().ResNetModel, find_file(name, "model.safetensors")
    weights = {
        renamed(f"model.{key}", _TIMM_NAMES).removeprefix("model."): tensor
        for key, tensor in read_tensors(file).items()
        if not key.startswith(("layer4.", "fc."))
    }
    config = {"layer_type": "basic", "hidden_sizes": [64, 128, 256], "depths": [2, 2, 2]}
    network = _pretrained(kind, config, weights, file, "timm's ResNet-18")
    network.to(device, memory_format=torch.channels_last)

    @torch.no_grad()
    def stages(picture: Picture) -> Stages:
        pixels = _normalised(picture, size_with_area(picture.shape[1::-1], _RESNET_AREA), Image.Resampling.BILINEAR)
        return [stage.cpu() for stage in network(pixels.to(device), output_hidden_states=True).hidden_states[1:]]

    features = f"the first three stages, of frames resized to about {_RESNET_AREA:,} pixels"
    return stages, _identity(name, file) | {"features": features}


def load_inception(name: PathLike, device: torch.device) -> tuple[Callable[[Picture], Embedding], Protocol]:
    file = find_file(name, "pt_inception-2015-12-05-6726825d.pth")
    features = "2,048 pooled, of frames squashed to 299x299 as in torchmetrics (TensorFlow 1's bilinear)"
    embed = _embedder(Inception, file, "the Inception of 2015-12-05", device)
    return lambda picture: embed([picture]), _identity(name, file) | {"features": features}


def load_i3d(
    name: PathLike, device: torch.device, resize: Literal["squash", "crop"]
) -> tuple[Callable[[Sequence[Picture]], Embedding], Protocol]:
    file = find_file(name, "i3d_pretrained_400.pt")
    if any(entry.endswith("/constants.pkl") for entry in _archived(file)):
        raise InputError(f"{file}: is TorchScript, which is a program; give VideoGPT's i3d_pretrained_400.pt")
    features = f"400 logits, of clips brought to 224x224 by a bilinear {resize}"
    return _embedder(I3D, file, "VideoGPT's I3D", device, resize), _identity(name, file) | {"features": features}


def _archived(file: Path) -> list[str]:
    with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
        return archive.namelist()
    return []


def _embedder(
    build: Callable[[], nn.Module], file: Path, layout: str, device: torch.device, *options: str
) -> Callable[[Sequence[Picture]], Embedding]:
    weights, network = _weights(file), build()
    weights |= {key: count for key, count in network.state_dict().items() if key.endswith("num_batches_tracked")}
    check_weights(weights, build, file, layout)
    network.load_state_dict(weights)
    network.to(device).eval()

    @torch.inference_mode()
    def embed(pictures: Sequence[Picture]) -> Embedding:
        pixels = torch.from_numpy(np.stack(pictures)).to(device).permute(0, 3, 1, 2).float()
        return network(pixels, *options)[0].cpu().numpy()

    return embed


def _weights(file: Path) -> dict[str, Tensor]:
    """Files differ in whether they hold batch norm's counters, which change no output."""
    return {key: tensor for key, tensor in read_tensors(file).items() if not key.endswith("num_batches_tracked")}


def _hub_files(name: PathLike, kind: str) -> tuple[dict[str, Any], Path]:
    config = read_json(find_file(name, CONFIG), dict[str, Any], 1)
    if config.get("model_type") != kind:
        raise InputError(f"{name}: is not a {kind} model")
    return config, find_file(name, "model.safetensors")


def _pretrained(
    kind: Any, config: dict[str, Any], weights: dict[str, Tensor], file: Path, layout: str = f"its {CONFIG}"
) -> Any:
    try:
        with without_progress_bars():
            network, report = kind.from_pretrained(
                None, config=kind.config_class(**config), state_dict=weights, output_loading_info=True
            )
    except (ValueError, RuntimeError) as error:
        raise InputError(f"{file}: does not match {layout}") from error
    if wrong := sorted({*report["missing_keys"], *report["unexpected_keys"]}):
        raise InputError(f"{file}: {len(wrong)} tensors do not match {layout}, the first being {wrong[0]}")
    return network.float().eval()


def _normalised(
    picture: Picture, size: tuple[int, int], method: Image.Resampling, levels: np.ndarray = _IMAGENET
) -> Float[Tensor, "1 3 height width"]:
    pixels = np.asarray(Image.fromarray(picture).resize(size, method), np.float32) / 255
    return torch.from_numpy((pixels - levels[0]) / levels[1]).permute(2, 0, 1)[None]


def _identity(name: PathLike, file: Path) -> Protocol:
    with file.open("rb") as stream:
        return {"network": str(name), "sha256": hashlib.file_digest(stream, "sha256").hexdigest()}
