"""Rigid transforms as 4x4 matrices, named `destination_from_source`."""

from typing import TypeAlias

import numpy as np
import scipy  # loads its parts on first use, which `roadcast scene` never makes
from jaxtyping import Float
from numpy.typing import ArrayLike

Pose: TypeAlias = Float[np.ndarray, "*batch 4 4"]


def from_parts(rotation: ArrayLike, translation: ArrayLike) -> Pose:
    """The pose with this 3x3 rotation and this translation."""
    rotation = np.asarray(rotation)
    pose = np.zeros((*rotation.shape[:-2], 4, 4))
    pose[..., :3, :3] = rotation
    pose[..., :3, 3] = translation
    pose[..., 3, 3] = 1
    return pose


def shift(x: float, y: float, z: float) -> Pose:
    return from_parts(np.eye(3), (x, y, z))


def from_quaternion(wxyz: ArrayLike, translation: ArrayLike) -> Pose:
    return from_parts(
        scipy.spatial.transform.Rotation.from_quat(np.asarray(wxyz), scalar_first=True).as_matrix(), translation
    )


def to_quaternion(pose: Pose) -> Float[np.ndarray, "*batch 4"]:
    """The rotation as w, x, y, z."""
    return scipy.spatial.transform.Rotation.from_matrix(pose[..., :3, :3]).as_quat(canonical=True, scalar_first=True)


def from_state(state: ArrayLike) -> Pose:
    """The pose of rows `x, y, heading, z, pitch, roll`. The rotation is Rz(heading) Ry(pitch) Rx(roll)."""
    rows = np.asarray(state, dtype=float)
    return from_parts(
        scipy.spatial.transform.Rotation.from_euler("ZYX", rows[..., [2, 4, 5]]).as_matrix(), rows[..., [0, 1, 3]]
    )


def to_state(pose: Pose) -> Float[np.ndarray, "*batch 6"]:
    heading, pitch, roll = scipy.spatial.transform.Rotation.from_matrix(pose[..., :3, :3]).as_euler("ZYX").T
    return np.stack([pose[..., 0, 3], pose[..., 1, 3], heading, pose[..., 2, 3], pitch, roll], axis=-1)


def invert(pose: Pose) -> Pose:
    rotation = np.swapaxes(pose[..., :3, :3], -1, -2)
    return from_parts(rotation, -(rotation @ pose[..., :3, 3:])[..., 0])


def apply(pose: Pose, points: Float[np.ndarray, "*batch n 3"]) -> Float[np.ndarray, "*batch n 3"]:
    return points @ np.swapaxes(pose[..., :3, :3], -1, -2) + pose[..., None, :3, 3]
