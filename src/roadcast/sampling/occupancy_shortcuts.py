"""Quicker stand-ins for parts of a trained GenieDrive. Each computes the same function, for one forecast at a time."""

import copy
import platform
from typing import Any

import torch
from jaxtyping import Float, UInt8
from torch import Tensor, nn

from roadcast.models.finite import require_finite
from roadcast.models.occupancy.geniedrive import GenieDrive
from roadcast.models.occupancy.layers import POINTS, CrossAttention, DeformableAttention, Map, SpatioTemporal, Tokens
from roadcast.models.occupancy.triplane import Downsampler, Grids, Upsampler, Volume, channels_first, channels_last
from roadcast.sampling.occupancy_kernels import convolve_occupied, mix_samples
from roadcast.scene.classes import CLASSES, FREE


class _Linear(nn.Module):
    """With the ReLU that follows it, if one does. On x86 it runs on oneDNN, which torch keeps for half precision."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, relu: bool = False) -> None:
        super().__init__()
        self.weight, self.bias = weight.to(dtype).contiguous(), None if bias is None else bias.to(dtype)
        self.relu = relu
        self.onednn = weight.is_cpu and torch.backends.mkldnn.is_available() and platform.machine() == "x86_64"
        self.onednn &= dtype == torch.float32 or torch.cpu._is_avx512_bf16_supported()

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs.to(self.weight.dtype)
        if self.onednn and inputs.numel() > 100 * inputs.shape[-1]:  # its calls cost more than a few tokens do
            after = "relu" if self.relu else "none"
            return torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), self.weight, self.bias, after, [], "")
        outputs = nn.functional.linear(inputs, self.weight, self.bias)
        return outputs.relu_() if self.relu else outputs


class _SparseDownsampler(nn.Module):
    """Most voxels are empty, and the first convolution visits only the others."""

    def __init__(self, down: Downsampler, shape: tuple[int, int, int]) -> None:
        super().__init__()
        features = down.lift(down.classes.weight)
        self.empty = down.uniform_response(features[FREE], (shape[2], *shape[:2]))[0].contiguous()
        self.changes = torch.einsum("oizxy,ki->kzxyo", down.first.weight, features - features[FREE]).contiguous()
        self.second = down.second

    def forward(self, grids: Grids) -> Volume:
        halved = torch.empty_like(self.empty)
        labels = grids.squeeze(0).permute(2, 0, 1).contiguous()
        convolve_occupied(labels.numpy(), self.empty.numpy(), self.changes.numpy(), halved.numpy())
        return channels_last(self.second(channels_first(halved[None])))


class _CompiledDeformable(nn.Module):
    def __init__(self, attention: DeformableAttention) -> None:
        super().__init__()
        self.projections, self.out = (
            nn.ModuleList([attention.value, attention.offsets, attention.scores]),
            attention.out,
        )
        self.heads = attention.scores.out_features // POINTS

    def forward(self, scene: Map) -> Map:
        values, offsets, scores = (
            project(scene).squeeze(0).float().unflatten(-1, (self.heads, -1)) for project in self.projections
        )
        mixed = torch.zeros_like(values)
        mix_samples(values.numpy(), offsets.unflatten(-1, (POINTS, 2)).numpy(), scores.numpy(), mixed.numpy())
        return self.out(mixed.view(scene.shape))


class _SingleQuery(nn.Module):
    """One token reads many: the keys' and values' projections are applied on its side, once, not to each of them."""

    def __init__(self, cross: CrossAttention) -> None:
        super().__init__()
        attention = cross.attention
        self.query, self.key, self.value = attention.in_proj_weight.view(3, attention.num_heads, attention.head_dim, -1)
        self.query_bias, _, self.value_bias = attention.in_proj_bias.view(3, attention.num_heads, -1, 1)
        self.out = nn.Sequential(attention.out_proj, cross.out)

    def forward(self, queries: Tokens, context: Tokens) -> Tokens:
        query = (self.query @ queries.view(-1, 1) + self.query_bias) / self.query.shape[1] ** 0.5
        shares = ((query.mT @ self.key)[:, 0] @ context[0].T).softmax(-1)
        return self.out((self.value @ (shares @ context[0])[..., None] + self.value_bias).view(1, 1, -1))


class _SplitSpatioTemporal(nn.Module):
    """The memory is never copied next to the scene, and the two linear layers between the MLPs are one."""

    def __init__(self, block: SpatioTemporal, dtype: torch.dtype) -> None:
        super().__init__()
        self.spatial, self.spatial_norm = block.spatial, block.spatial_norm
        self.temporal_norm, self.feed = block.temporal_norm, block.feed
        layers: list[Any] = [*block.temporal, *block.temporal_out]
        first, _, second, third, _, self.last = layers
        now, past = first.weight.tensor_split([first.out_features], 1)
        self.now, self.past = _Linear(now, first.bias, dtype), _Linear(past, None, dtype)
        self.middle = _Linear(third.weight @ second.weight, third(second.bias), dtype, relu=True)

    def forward(self, scene: Map, memory: Tensor) -> Map:
        scene = self.spatial_norm(scene + self.spatial(scene))
        recalled = self.last(self.middle(self.now(scene).add_(self.past(memory)).relu_()))
        return self.feed(self.temporal_norm(scene + recalled))


class _LabelDecoder(nn.Module):
    """Gives labels, not logits. On a CPU it takes a layer at a time, so that the logits never leave the cache."""

    def __init__(self, up: Upsampler, dtype: torch.dtype) -> None:
        super().__init__()
        self.enlarge = up.enlarge
        self.corner_filter = [part.to(dtype) for part in up.corner_filter()]
        self.weight, self.bias = up.logits.weight, up.logits.bias[:, None]
        self.ranks = torch.arange(len(CLASSES), 0, -1, device=self.weight.device, dtype=torch.float32)[:, None]

    def forward(self, volume: Volume) -> UInt8[Tensor, "batch x y z"]:
        doubled = self.enlarge(volume)
        slabs = [doubled[:, z : z + 2] for z in range(doubled.shape[1] - 1)] if volume.is_cpu else [doubled]
        labels = torch.cat([self._classify(Upsampler.corners(slab, *self.corner_filter)) for slab in slabs], 1)
        require_finite(labels)
        return Upsampler.interleave(labels.byte())

    def _classify(self, hidden: Float[Tensor, "*voxels classes"]) -> Float[Tensor, "*voxels"]:
        """The argmax, or NaN where the logits are not finite. Torch's own is several times slower over so few."""
        found = []
        for part in hidden.reshape(-1, len(CLASSES)).split(8192 if hidden.is_cpu else hidden.numel()):
            logits = self.bias.expand(-1, len(part)).clone().addmm_(self.weight, part.float().T)
            found.append(logits.sub_(logits.amax(0)).mul_(1e30).add_(self.ranks).amax(0))
        return (len(CLASSES) - torch.cat(found)).view(hidden.shape[:-1])


def with_shortcuts(trained: GenieDrive, device: torch.device, dtype: torch.dtype) -> nn.Module:
    """A copy for inference, under autocast if `dtype` is not float32. Its `vae.decode` gives labels."""
    network: nn.Module = copy.deepcopy(trained).to(device, torch.float32).eval().requires_grad_(False)
    for module in network.modules():
        if isinstance(module, nn.Conv3d | nn.ConvTranspose3d):
            module.weight.data = module.weight.contiguous(memory_format=torch.channels_last_3d)

    def replacement(name: str, module: nn.Module) -> nn.Module:
        match module:
            case Downsampler() if device.type == "cpu":
                return _SparseDownsampler(module, trained.config.shape)
            case DeformableAttention() if device.type == "cpu":
                return _CompiledDeformable(module)
            case CrossAttention() if name == "read_scene":
                return _SingleQuery(module)
            case SpatioTemporal():
                return _SplitSpatioTemporal(module, dtype)
            case Upsampler():
                return _LabelDecoder(module, dtype)
            case nn.Sequential() if isinstance(first := module[0], nn.Linear) and isinstance(module[1], nn.ReLU):
                return nn.Sequential(_Linear(first.weight, first.bias, dtype, relu=True), module[-1])
            case nn.Linear():
                return _Linear(module.weight, module.bias, dtype)
        return module

    def replace_within(parent: nn.Module) -> None:
        for name, child in list(parent.named_children()):
            setattr(parent, name, child := replacement(name, child))
            if not isinstance(child, nn.MultiheadAttention | Downsampler):  # which read their layers' weights
                replace_within(child)

    replace_within(network)
    return network
