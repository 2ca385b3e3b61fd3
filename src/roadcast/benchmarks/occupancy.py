"""Semantics and depth of an occupancy grid: our caster against Embree, checked by a plain walk."""

from collections.abc import Sequence

import numpy as np
from embreex import mesh_construction, rtcore_scene
from jaxtyping import Float, UInt8

from roadcast.benchmarks.timing import Comparison, median_times
from roadcast.geometry import grid, pose, rig
from roadcast.geometry.camera import Camera
from roadcast.jit import in_parallel, kernel
from roadcast.render.vectors import position, rotate
from roadcast.render.voxels import Labels, cast_occupancy, walk
from roadcast.scene.classes import FREE

Pictures = tuple[Sequence[np.ndarray], Sequence[np.ndarray]]


def compare(labels: Labels, source: str, rounds: int) -> list[Comparison]:
    cameras = [camera.resized((448, 256)) for camera in rig.NUSCENES]
    directions = [_directions(camera) for camera in cameras]  # both sides keep their rays between frames
    ours, embree = median_times(
        rounds, lambda: cast_occupancy(labels, cameras), lambda: cast_with_embree(labels, cameras, directions)
    )
    walked = cast_by_walking(labels, cameras)
    note = (
        f"Pixels that agree with a plain voxel walk: ours {agreement(cast_occupancy(labels, cameras), walked):.3%}, "
        f"Embree's {agreement(cast_with_embree(labels, cameras, directions), walked):.3%}."
    )
    return [Comparison(f"Six 448x256 views of {source}", ours, "meshing and Embree", embree, note)]


def agreement(first: Pictures, second: Pictures) -> float:
    """The share of pixels with the same class and a depth within a centimetre."""
    return float(np.mean((np.array(first[0]) == second[0]) & (np.abs(np.subtract(first[1], second[1])) < 0.01)))


def cast_by_walking(labels: Labels, cameras: Sequence[Camera]) -> Pictures:
    views = [_walk_picture(labels, grid.INDEX_FROM_EGO @ view.ego_from_camera, view.rays()) for view in cameras]
    return [semantics for semantics, _ in views], [depth for _, depth in views]


@kernel
def _walk_picture(
    labels: Labels, index_from_camera: pose.Pose, rays: Float[np.ndarray, "height width 2"]
) -> tuple[UInt8[np.ndarray, "height width"], Float[np.ndarray, "height width"]]:
    semantics, depth = np.empty(rays.shape[:2], np.uint8), np.empty(rays.shape[:2], np.float32)
    for y, x in np.ndindex(semantics.shape):
        direction = rotate(index_from_camera, (np.float64(rays[y, x, 0]), np.float64(rays[y, x, 1]), 1.0))
        distance, label = walk(labels, position(index_from_camera), direction)
        semantics[y, x], depth[y, x] = label, 0 if label == FREE else distance
    return semantics, depth


def _directions(camera: Camera) -> Float[np.ndarray, "pixels 3"]:
    rays = camera.directions().reshape(-1, 3)
    return (rays @ camera.ego_from_camera[:3, :3].T).astype(np.float32)


def cast_with_embree(labels: Labels, cameras: Sequence[Camera], directions: Sequence[np.ndarray]) -> Pictures:
    """Mesh the faces between occupied and free voxels, then cast, a camera to a thread."""
    occupied = labels != FREE
    padded = np.pad(occupied, 1)
    quads, classes = [], []
    for axis in range(3):
        a, b, c = np.roll(np.eye(3, dtype=np.float32), -axis, axis=0)
        for side in (0, 1):
            neighbour = np.roll(padded, 1 - 2 * side, axis)[1:-1, 1:-1, 1:-1]
            exposed = np.argwhere(occupied & ~neighbour)
            quads.append(exposed[:, None] + side * a + np.array([0 * b, b, b + c, 0 * b, b + c, c]))
            classes.append(labels[tuple(exposed.T)].repeat(2))
    triangles = (np.concatenate(quads).reshape(-1, 3, 3) * grid.VOXEL + grid.MINIMUM).astype(np.float32)
    lookup = np.append(np.concatenate(classes), np.uint8(FREE))
    scene = rtcore_scene.EmbreeScene()
    mesh_construction.TriangleMesh(scene, triangles)
    scene.run(directions[0][:1], directions[0][:1])  # builds the hierarchy before the threads share it

    def cast(view: int) -> tuple[np.ndarray, np.ndarray]:
        camera = cameras[view]
        origins = np.tile(np.array(camera.translation, np.float32), (len(directions[view]), 1))
        hits = scene.run(origins, directions[view], output=1)
        shape = (camera.height, camera.width)
        return lookup[hits["primID"]].reshape(shape), np.where(hits["primID"] < 0, 0, hits["tfar"]).reshape(shape)

    views = in_parallel(cast, range(len(cameras)))
    return [semantics for semantics, _ in views], [depth for _, depth in views]
