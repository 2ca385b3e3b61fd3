"""The Occ3D voxel grid: indexed [x, y, z] in the ego frame."""

import numpy as np
from jaxtyping import Float, Int

SHAPE = (200, 200, 16)
VOXEL = 0.4
MINIMUM = np.array([-40.0, -40.0, -1.0])
INDEX_FROM_EGO = np.diag([1 / VOXEL] * 3 + [1.0])
"""Takes metres to continuous indices, in which voxel i spans i to i + 1."""
INDEX_FROM_EGO[:3, 3] = -MINIMUM / VOXEL


def centres(indices: Int[np.ndarray, "*batch 3"]) -> Float[np.ndarray, "*batch 3"]:
    return MINIMUM + (indices + 0.5) * VOXEL
