"""GenieDrive's occupancy model, four grids in and six out: our forecaster against the same layers run one by one."""

import copy
import functools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import conv3d, conv_transpose3d

from roadcast.benchmarks.timing import Comparison, median_times
from roadcast.geometry import grid, pose
from roadcast.models.occupancy.geniedrive import GenieDrive, GenieDriveConfig
from roadcast.models.occupancy.triplane import Downsampler, Grids, Upsampler, Volume
from roadcast.occupancy.sequence import HISTORY, Drive, Labels, commands_along
from roadcast.sampling.geniedrive_occupancy import GenieDriveForecaster, exact_float32, roll_out
from roadcast.sampling.hardware import pick_device, prefers_bfloat16
from roadcast.scene.classes import FREE

STEPS = 6


def compare(
    rounds: int, history: Sequence[Labels] | None = None, network: GenieDrive | None = None
) -> list[Comparison]:
    """By default at the paper's size, with random weights and random grids, on a GPU if there is one."""
    device, network = pick_device(), network or random_network(GenieDriveConfig())
    poses = pose.from_state([[2.5 * time, 0, 0, 0, 0, 0] for time in range(HISTORY + STEPS)])
    grids = _random_grids() if history is None else list(history)
    drive = Drive(grids, poses[:HISTORY], commands_along(poses)[:STEPS], poses[HISTORY:])
    copied = copy.deepcopy(network).to(device)
    labels: dict[str, np.ndarray] = {}

    def run_literal() -> None:
        labels["literal"] = forecast_literally(copied, drive)

    def run_ours(name: str, forecaster: GenieDriveForecaster) -> None:
        forecaster.forget()
        labels[name] = np.array(forecaster(drive).grids)

    ours = {"float32": GenieDriveForecaster(network, device)}
    if prefers_bfloat16(device):
        ours["bfloat16"] = GenieDriveForecaster(network, device, "bfloat16")
    literal, *times = median_times(rounds, run_literal, *(functools.partial(run_ours, *pair) for pair in ours.items()))
    comparisons = []
    for name, time in zip(ours, times, strict=True):
        changed = labels[name] != labels["literal"]
        note = (
            f"{1000 * STEPS / time:.1f} frames a second with decoding. "
            f"{1 - changed.mean():.4%} of the labels are the same ({changed.sum():,} differ)."
        )
        job = f"Four grids in, six out, {name} on {device.type}"
        comparisons.append(Comparison(job, time, "float32 layer by layer", literal, note))
    return comparisons


def _literal_volume(down: Downsampler, grids: Grids) -> Volume:
    volume = down.classes(grids.long()).movedim(-1, 1).contiguous()
    volume = conv3d(volume, down.lift.weight[..., None, None, None], down.lift.bias)
    volume = conv3d(volume, *_in_xyz(down.first), stride=2, padding=2).relu_()
    return conv3d(volume, *_in_xyz(down.second), stride=2, padding=2).permute(0, 4, 2, 3, 1)


def _literal_logits(up: Upsampler, volume: Volume) -> Tensor:
    volume = volume.permute(0, 4, 2, 3, 1).contiguous()
    volume = conv_transpose3d(volume, *_in_xyz(up.first), stride=2, padding=1).relu_()
    volume = conv_transpose3d(volume, *_in_xyz(up.second), stride=2, padding=1)
    return up.logits(up.hidden(volume.movedim(1, -1)).relu_())


def _in_xyz(layer: nn.Conv3d | nn.ConvTranspose3d) -> tuple[Tensor, Tensor | None]:
    return layer.weight.movedim(2, -1).contiguous(), layer.bias


@torch.no_grad()
@exact_float32()
def forecast_literally(network: GenieDrive, drive: Drive) -> np.ndarray:
    """Nothing folded, in the authors' layout. The plane transformers and the rollout are those of training."""
    vae, device = network.vae, network.vae.positions.device
    history = []
    for labels in drive.history:
        grids = torch.tensor(network.config.thin(labels), device=device)[None]
        history.append(vae.planes(_literal_volume(vae.down, grids))[0])
    steps = roll_out(network.dynamics, history, [network.config.ego(drive)])
    decoded = [_literal_logits(vae.up, vae.volume(step.latent)).argmax(-1)[0].byte() for step in steps]
    return np.array([network.config.thicken(labels.numpy(force=True)) for labels in decoded])


def random_network(config: GenieDriveConfig) -> GenieDrive:
    """Freshly initialised, it would give one class everywhere, and any two versions would agree."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        network = GenieDrive(config).eval()
        for name, parameter in network.named_parameters():
            if name.endswith("weight") and parameter.ndim > 1:
                parameter.normal_(std=parameter[0].numel() ** -0.5)
            elif name.startswith("vae.up"):
                parameter.zero_()
    return network


def _random_grids() -> list[Labels]:
    """A tenth of the voxels are occupied."""
    rng, shape = np.random.default_rng(0), (HISTORY, *grid.SHAPE)
    return list(np.where(rng.random(shape) < 0.1, rng.integers(FREE, size=shape), FREE).astype(np.uint8))
