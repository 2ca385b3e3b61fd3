"""What the painter is charged for: changing colours, losing the draft's edges, marking what is plain, and flicker."""

import numpy as np
import torch
from jaxtyping import Float, UInt8
from torch import Tensor
from torch.nn import functional

from roadcast.models.filters import Images, blurred, grey, to_unit
from roadcast.models.painter import Painter
from roadcast.render.sheet import BUILT, KINDS, ROADWAY, THINGS

Sheets = UInt8[Tensor, "images rows columns channels"]
_WINDOW = (128, 192)
_MUTED = 0.7  # cameras show less colour than the draft does
_WEATHER = 3.0  # how much more it costs to change weather or darkness, which few real pictures show


def faithfulness(painted: Images, sheets: Sheets, plain: Float[Tensor, "images"]) -> dict[str, Tensor]:
    planes = sheets.permute(0, 3, 1, 2)
    draft = to_unit(planes[:, :3].contiguous())
    things, road, built, solid = (
        functional.avg_pool2d(planes[:, part].amax(dim=1, keepdim=True) / 255, 2)
        for part in (THINGS, ROADWAY, BUILT, np.s_[KINDS:])
    )
    ours, theirs = functional.avg_pool2d(painted, 2), functional.avg_pool2d(draft, 2)
    light, before = grey(ours), grey(theirs)
    strict = (1 + _WEATHER * (1 - plain))[:, None, None, None]
    muted = (1 - (1 - _MUTED) * plain[:, None, None, None] * (1 - things)) * (theirs - before)
    # The draft's edges must remain, in whatever contrast. Where it is flat, anything may be added.
    fine, drawn = light - blurred(light, 1.5, 1.5), before - blurred(before, 1.5, 1.5)
    shared, own, given = (functional.avg_pool2d(x, 4) for x in (fine * drawn, fine.square(), drawn.square()))
    edges = (1 - shared / (own * given + 1e-8).sqrt()) * given / (given + 2e-3)
    change = grey(painted - draft)
    rough = functional.avg_pool2d((change - blurred(change, 3, 3)).abs(), 2)
    plainness = 0.7 + 3 * 0.01 / (0.01 + blurred((before - blurred(before, 1, 1)).abs(), 1, 1))  # walls and car bodies
    lane_paint = road * (5 * (before - blurred(before, 4, 4))).clamp(0, 1)
    return {
        "tone": 0.8 * (strict * (blurred(light - before, 4, 4) / (before + 1.5)).square()).mean(),
        "hue": 4 * (strict * (1 + 3 * things) * (ours - light - muted).square()).mean(),
        "edges": 0.25 * edges.mean(),
        "marks": (rough * (2.5 * (1 - solid) + 4 * lane_paint + (built + things) * plainness)).mean(),
        "clipping": (painted.abs() - 1).relu().mean(),
    }


def unsteadiness(painter: Painter, sheets: Sheets, painted: Images, rng: np.random.Generator) -> Tensor:
    """A window is moved and zoomed a little, as from one frame to the next. What was painted should move with it."""
    size, device = np.array(sheets.shape[1:3]), sheets.device
    reach = np.array(_WINDOW) * rng.uniform(0.9, 1.1) / size
    down, across = rng.uniform(-1, 1, 2) * (1 - reach)
    move = torch.tensor([[reach[1], 0, across], [0, reach[0], down]], dtype=torch.float32, device=device)
    grid = functional.affine_grid(move.expand(len(sheets), 2, 3), [len(sheets), 1, *_WINDOW], align_corners=False)

    def moved(images: Images, mode: str) -> Images:
        return functional.grid_sample(images, grid, mode, "border", align_corners=False)

    planes = sheets.permute(0, 3, 1, 2)
    smooth, kinds = moved(planes[:, :KINDS].float(), "bicubic"), moved(planes[:, KINDS:].float(), "nearest")
    window = torch.cat([smooth.add_(0.5).clamp_(0, 255), kinds], dim=1).byte().permute(0, 2, 3, 1).contiguous()
    return 4.5 * (painter(window) - moved(painted, "bicubic")).abs().mean()
