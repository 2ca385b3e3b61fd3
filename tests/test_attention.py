import itertools

import pytest
import torch
from diffusers.models.attention_processor import Attention

from roadcast.models.gam import GlobalAttention
from roadcast.models.unimvm import Layout
from roadcast.models.wem import masked_attention, merged_attention


def literal_wem(query, key, value, layout, window):
    """Equations 8 and 9, one pixel at a time."""
    out, reach = torch.empty_like(query), range(-(window // 2), window // 2 + 1)
    for frame, row, column in itertools.product(range(len(query)), range(layout.height), range(layout.width)):
        near = {(row + y, (column + x) % layout.width if layout.ring else column + x) for y in reach for x in reach}
        places = [y * layout.width + x for y, x in near if 0 <= y < layout.height and 0 <= x < layout.width]
        first, here = frame - frame % layout.frames, row * layout.width + column
        keys, values = (torch.cat([x[frame], x[first][:, places]], dim=1) for x in (key, value))
        weights = torch.softmax(query[frame, :, here, None] @ keys.mT / query.shape[-1] ** 0.5, dim=-1)
        out[frame, :, here] = (weights @ values)[:, 0]
    return out


@pytest.mark.parametrize("attend", [merged_attention, masked_attention])
@pytest.mark.parametrize(
    ("layout", "window"),
    [(Layout(2, 5, 7, False), 5), (Layout(3, 4, 8, False), 3), (Layout(2, 3, 9, True), 5), (Layout(1, 1, 3, True), 5)],
)
def test_wem_equals_the_equations_gradients_too(attend, layout, window):
    torch.manual_seed(0)
    shape = (2 * layout.frames, 2, layout.height * layout.width, 8)
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for _ in range(3)]
    ours, literal, upstream = (
        attend(*inputs, layout, window),
        literal_wem(*inputs, layout, window),
        torch.randn(shape).double(),
    )
    torch.testing.assert_close(ours, literal)
    torch.testing.assert_close(
        torch.autograd.grad(ours, inputs, upstream), torch.autograd.grad(literal, inputs, upstream)
    )


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 2e-2)])
def test_wem_equals_masked_attention_at_the_papers_size(dtype, tolerance):
    torch.manual_seed(0)
    layout, inputs = (
        Layout(2, 40, 72, False),
        [torch.randn(2, 1, 2880, 64).to(dtype).requires_grad_() for _ in range(3)],
    )
    ours, masked = merged_attention(*inputs, layout, 5), masked_attention(*inputs, layout, 5)
    results = [[out, *torch.autograd.grad(out, inputs, masked.detach())] for out in (ours, masked)]
    torch.testing.assert_close(*results, atol=tolerance, rtol=tolerance)


def test_gam_carries_any_pixel_to_every_pixel_of_other_frames_but_not_other_clips():
    torch.manual_seed(0)
    gam, x = GlobalAttention(Attention(16, heads=2, dim_head=8)), torch.randn(2, 3, 10, 16)
    changed = x.clone()
    changed[0, 2, 7] += 5
    effect = (gam(changed) - gam(x)).abs().amax(dim=-1)
    assert (effect[0] > 1e-5).all()
    assert (effect[1] == 0).all()
