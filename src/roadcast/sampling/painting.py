"""Running the painter on simulated views."""

import cv2
import torch

from roadcast.formats.images import Picture
from roadcast.models.conditions import pad
from roadcast.models.finite import require_finite
from roadcast.models.painter import Painter
from roadcast.render.sheet import Sheet
from roadcast.sampling.hardware import prefers_bfloat16


def made_ready(painter: Painter, device: torch.device) -> Painter:
    return painter.to(device, torch.bfloat16 if prefers_bfloat16(device) else torch.float32)


@torch.inference_mode()
def paint(painter: Painter, sheet: Sheet) -> Picture:
    painted = painter(torch.from_numpy(pad(sheet))[None].to(painter.head.weight.device))[0]
    require_finite(painted)
    planes = painted[:, : sheet.shape[0], : sheet.shape[1]].mul(127.5).add_(128).clamp_(0, 255).byte()
    return cv2.merge(list(planes.cpu().numpy()))
