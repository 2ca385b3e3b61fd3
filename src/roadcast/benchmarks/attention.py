"""WEM against plain self-attention, at the token grid of the paper's 320x576 videos."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from roadcast.benchmarks.timing import Comparison, median_times
from roadcast.models.unimvm import Layout
from roadcast.models.wem import masked_attention, merged_attention

LAYOUT = Layout(frames=4, height=40, width=72, ring=False)
WINDOW, HEADS, CHANNELS = 5, 5, 64


def compare(rounds: int) -> list[Comparison]:
    """The attention alone, without the projections that both share and that would flatter the ratio."""
    return [_compare(rounds, backward) for backward in (False, True)]


def _compare(rounds: int, backward: bool) -> Comparison:
    shape = (3, LAYOUT.frames, LAYOUT.height * LAYOUT.width, HEADS, CHANNELS)
    inputs = [x.transpose(1, 2).requires_grad_(backward) for x in torch.randn(shape, generator=torch.Generator())]

    def job(attend: Callable[..., Tensor], *options: object) -> Callable[[], object]:
        def run() -> object:
            out = attend(*inputs, *options)
            return torch.autograd.grad(out, inputs, out.detach()) if backward else out

        return run

    ours, plain, masked = median_times(
        rounds,
        job(merged_attention, LAYOUT, WINDOW),
        job(scaled_dot_product_attention),
        job(masked_attention, LAYOUT, WINDOW),
    )
    name = f"WEM at 40x72 tokens, {'forward and backward' if backward else 'forward'}"
    return Comparison(name, ours, "plain self-attention", plain, f"The masked version costs {masked / plain:.2f}x.")
