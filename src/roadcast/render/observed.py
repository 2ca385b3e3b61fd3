"""Which voxels a sensor observes: those along its lines of sight to surfaces, up to the first that is occupied."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

from roadcast.geometry import grid, pose
from roadcast.geometry.camera import Camera
from roadcast.jit import lean_kernel
from roadcast.render import lidar
from roadcast.render.voxels import Labels
from roadcast.scene.classes import FREE

Mask = Bool[np.ndarray, "x y z"]
_INSET = 1e-4  # of a voxel


def observed(labels: Labels, lidars: Float[np.ndarray, "n 3"], cameras: Sequence[Camera]) -> tuple[Mask, Mask]:
    """Occ3D's `mask_lidar`, gathered from several places in the ego frame, and its `mask_camera`, a part of that."""
    faces, normals = _open_faces(labels)
    by_lidar, by_camera = np.zeros((2, *grid.SHAPE), bool)
    for eye in pose.apply(grid.INDEX_FROM_EGO, lidars):
        sights = _sights(faces, normals, eye)
        lengths = np.linalg.norm(sights, axis=1)
        low, high = np.sin(lidar.ELEVATIONS[[0, -1], None]) * lengths
        swept = (low <= sights[:, 2]) & (sights[:, 2] <= high) & (lengths * grid.VOXEL < lidar.REACH)
        _mark(labels, eye, sights[swept], by_lidar)
    for camera in cameras:
        eye = pose.apply(grid.INDEX_FROM_EGO, np.array([camera.translation]))[0]
        sights = _sights(faces, normals, eye)
        x, y, z = (sights @ camera.ego_from_camera[:3, :3]).T
        left, right, top, bottom = camera.bounds()[:, None] * z
        _mark(labels, eye, sights[(left < x) & (x < right) & (top < y) & (y < bottom)], by_camera)
    return by_lidar, by_camera & by_lidar


def _open_faces(labels: Labels) -> tuple[Float[np.ndarray, "n 3"], Float[np.ndarray, "n 3"]]:
    """A point just behind the middle of each face that an occupied voxel turns to a free one, and its normal."""
    filled = (labels != FREE).view(np.int8)
    faces, normals = [], []
    for axis, unit in enumerate(np.eye(3)):
        change = np.diff(filled, axis=axis)
        cells = np.argwhere(change)
        normals.append(-change[tuple(cells.T)][:, None] * unit)
        faces.append(cells + 0.5 + unit / 2 - _INSET * normals[-1])
    return np.vstack(faces), np.vstack(normals)


def _sights(
    faces: Float[np.ndarray, "n 3"], normals: Float[np.ndarray, "n 3"], eye: Float[np.ndarray, "3"]
) -> Float[np.ndarray, "facing 3"]:
    sights = faces - eye
    return sights[np.einsum("ni,ni->n", sights, normals) < 0]


@lean_kernel
def _mark(labels: Labels, eye: Float[np.ndarray, "3"], sights: Float[np.ndarray, "n 3"], seen: Mask) -> None:
    """Step voxel by voxel from the eye, which may be outside the grid, to the end of each sight."""
    for ray in range(len(sights)):
        x, y, z = int(np.floor(eye[0])), int(np.floor(eye[1])), int(np.floor(eye[2]))
        dx, dy, dz = sights[ray, 0], sights[ray, 1], sights[ray, 2]
        per_x, per_y, per_z = 1 / max(abs(dx), 1e-9), 1 / max(abs(dy), 1e-9), 1 / max(abs(dz), 1e-9)
        to_x = abs(x + (dx >= 0) - eye[0]) * per_x
        to_y = abs(y + (dy >= 0) - eye[1]) * per_y
        to_z = abs(z + (dz >= 0) - eye[2]) * per_z
        while True:
            if 0 <= x < labels.shape[0] and 0 <= y < labels.shape[1] and 0 <= z < labels.shape[2]:
                seen[x, y, z] = True
                if labels[x, y, z] != FREE:
                    break
            if min(to_x, to_y, to_z) > 1:
                break
            if to_x <= min(to_y, to_z):
                x, to_x = x + (1 if dx >= 0 else -1), to_x + per_x
            elif to_y <= to_z:
                y, to_y = y + (1 if dy >= 0 else -1), to_y + per_y
            else:
                z, to_z = z + (1 if dz >= 0 else -1), to_z + per_z
