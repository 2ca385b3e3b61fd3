"""Forecasting with our preset, three seconds at a time."""

from collections.abc import Iterator

import numpy as np
import torch
from jaxtyping import Complex

from roadcast.geometry import grid, pose
from roadcast.models.finite import require_finite
from roadcast.models.occupancy.warped import Motion, WarpedForecaster
from roadcast.occupancy.cues import STEPS, gather_cues
from roadcast.occupancy.evidence import Evidence, Window, gather_evidence
from roadcast.occupancy.motion import Followed, carry, follow_history, standing_grids
from roadcast.occupancy.sequence import HISTORY, Drive, GridSequence, Labels, Poses
from roadcast.occupancy.steering import driven, obeying
from roadcast.scene.classes import FREE

_STANDING = 0.4  # metres; an object that goes no further in three seconds is scenery


def shifts_of(motion: Motion) -> Complex[np.ndarray, "objects steps"]:
    """Exactly 0 for what stands."""
    shifts = motion.shifts.detach().cpu().numpy()
    return shifts * (np.abs(shifts).max(axis=1, keepdims=True) > _STANDING)


class WarpedRollout:
    def __init__(self, network: WarpedForecaster, bfloat16: bool = False) -> None:
        self.network, self.bfloat16 = network, bfloat16
        self.device = next(network.parameters()).device

    def __call__(self, drive: Drive) -> GridSequence:
        grids, poses = list(drive.history), drive.past
        for start in range(0, len(drive.commands), STEPS):
            ahead = slice(start, start + STEPS)
            future = None if drive.future is None else drive.future[ahead]
            more = self._round(Drive(grids[-HISTORY:], poses, drive.commands[ahead], future))
            grids, poses = [*grids, *more.grids], np.concatenate([poses, more.world_from_ego])
        return GridSequence(grids[len(drive.history) :], poses[len(drive.past) :])

    @torch.inference_mode()
    def _round(self, drive: Drive) -> GridSequence:
        followed = follow_history(drive.history, drive.past)
        (motion,) = self.network.motion([gather_cues(drive, followed)])
        for part in motion:
            require_finite(part)
        future = drive.future
        if future is None:
            moves = obeying(motion.ego_moves.cpu().numpy(), drive.commands[0])
            future = driven(drive.past[-1], moves[: len(drive.commands)])
        return GridSequence(list(self._grids(drive, followed, motion, future)), future)

    def _grids(self, drive: Drive, followed: Followed, motion: Motion, future: Poses) -> Iterator[Labels]:
        shifts, turns = shifts_of(motion), motion.turns.cpu().numpy()
        standing = standing_grids(drive.history, followed, shifts)
        for step, ego_from_world in enumerate(pose.invert(future)):
            moves = ego_from_world @ drive.past[-len(standing) :]
            labels = self._scenery(gather_evidence(standing, moves, step + 1, Window(), self.network.config.warp))
            carry(labels, followed.now, shifts[:, step], turns[:, step], moves[-1])
            yield labels

    def _scenery(self, evidence: Evidence) -> Labels:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
            logits = self.network.scenery(evidence)
        require_finite(logits)
        labels = np.full(grid.SHAPE, FREE, np.uint8)
        labels[tuple(evidence.voxels.T)] = logits.max(dim=1).indices.cpu().numpy()
        return labels
