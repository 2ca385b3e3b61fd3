"""Taking an object's voxels out of a grid, and drawing them somewhere else."""

import numpy as np
from jaxtyping import Float, Int

from roadcast.geometry import boxes, grid, pose
from roadcast.occupancy.ground import Floor
from roadcast.occupancy.owners import Box
from roadcast.occupancy.sequence import Labels
from roadcast.occupancy.warp import paint
from roadcast.scene.classes import FREE


def erase(labels: Labels, floor: Floor, voxels: Int[np.ndarray, "n 3"], box: Box) -> None:
    """The ground that the object hid is filled in, lest its outline stay behind."""
    labels[tuple(voxels.T)] = FREE
    columns = grid.centres(np.argwhere(np.ones((*grid.SHAPE[:2], 1))))
    columns[:, 2] = box.pose[2, 3]
    under = boxes.contains(box.pose, box.size + 2 * grid.VOXEL, columns).reshape(grid.SHAPE[:2])
    under[tuple(voxels.T[:2])] = True
    floor.lay(labels, under & np.isfinite(floor.distances))


def draw(labels: Labels, floor: Floor, box: Box, voxels: Int[np.ndarray, "n 3"], old: Box | None) -> None:
    """Stand an object on the ground: the voxels that it had in the box `old`, or else the sides and top of its box."""
    whole = old and len(voxels) and np.abs(boxes.corners(old.pose, old.size)[:, :2]).max() < -grid.MINIMUM[0]
    if old and whole:
        points, _ = grid.lattice(voxels, pose.to_state(pose.invert(old.pose) @ box.pose)[2])
        points = pose.apply(pose.invert(_standing(old, floor)), points) * box.size / old.size
    else:
        points = _shell(box.size)
    drawn = np.full_like(labels, FREE)
    paint(drawn, pose.apply(_standing(box, floor), points), np.full(len(points), box.label))
    np.copyto(labels, drawn, where=(drawn != FREE) & (np.arange(grid.SHAPE[2]) > floor.levels[..., None]))


def _standing(box: Box, floor: Floor) -> pose.Pose:
    """`ego_from_foot`: level, on the ground under the box's centre."""
    x, y, heading = pose.to_state(box.pose)[:3]
    return pose.from_state([x, y, heading, floor.height_at(np.array([[x, y]]))[0], 0, 0])


def _shell(size: Float[np.ndarray, "3"]) -> Float[np.ndarray, "n 3"]:
    counts = np.ceil(2 * size / grid.VOXEL).astype(int) + 1
    x, y, z = np.meshgrid(*(np.linspace(-0.5, 0.5, count) for count in counts), sparse=True, indexing="ij")
    shares = np.argwhere((np.abs(x) == 0.5) | (np.abs(y) == 0.5) | (z == 0.5)) / (counts - 1)
    return (shares - (0.5, 0.5, 0)) * size
