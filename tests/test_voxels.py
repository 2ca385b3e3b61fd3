import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roadcast import Camera, Renderer, cast_occupancy, read_occupancy
from roadcast.benchmarks.occupancy import agreement, cast_by_walking
from roadcast.geometry import grid, pose, rig
from roadcast.render.voxelise import voxelise
from roadcast.render.world import Grid
from roadcast.scene.classes import CLASSES, FREE, MANMADE, ROAD


@settings(max_examples=15)
@given(st.integers(0, 1000), st.floats(-0.1, 0.1))
def test_casting_agrees_with_a_plain_walk_from_any_pose(seed, barrel):
    rng = np.random.default_rng(seed)
    labels = np.full(grid.SHAPE, FREE, np.uint8)
    for x, y, z, extent in rng.integers([60, 60, 0, 1], [140, 140, 16, 7], (300, 4)):
        labels[x : x + extent, y : y + extent, z : z + extent] = rng.integers(FREE)
    mount = pose.from_state(rng.uniform([-20, -20, -3, -2, -1.5, -3], [20, 20, 3, 8, 1.5, 3]))
    placement = {
        "translation": tuple(mount[:3, 3]),
        "rotation": tuple(pose.to_quaternion(mount)),
        "distortion": (barrel, 0, 0, 0, 0),
    }
    cameras = [Camera(**{**dict(Camera.mounted((101, 67))), **placement})]
    assert agreement(cast_occupancy(labels, cameras), cast_by_walking(labels, cameras)) >= 0.999


def test_casting_agrees_with_a_plain_walk_on_the_real_frame(data):
    labels = read_occupancy(next(data.glob("nuscenes/gts/*/*/labels.npz")))
    cameras = [camera.resized((448, 256)) for camera in rig.NUSCENES]
    assert agreement(cast_occupancy(labels, cameras), cast_by_walking(labels, cameras)) >= 0.999


def test_depth_is_measured_along_the_optical_axis():
    labels = np.full(grid.SHAPE, FREE, np.uint8)
    labels[125] = MANMADE
    (semantics,), (depth,) = cast_occupancy(labels, [Camera.mounted((64, 16))])
    assert (semantics == MANMADE).all()
    assert np.allclose(depth, 10, atol=1e-3)


def test_voxels_boxes_and_pixels_agree(scene_of, front):
    frame = Renderer(scene_of((12, 2)), [front]).render(0)
    (semantics,), (depth,) = cast_occupancy(voxelise(frame.moment), [front])
    car = frame.views[0].instances == 1
    assert (semantics[car] == CLASSES.index("car")).mean() > 0.8
    assert np.median(np.abs(depth[car] - frame.views[0].depth[car])) < grid.VOXEL
    assert semantics[-1, 224] == ROAD


@pytest.fixture
def scene_on_grid(scene_of):
    scene = scene_of((12, 0, 1.0))
    labels = voxelise(Renderer(scene, []).world.at(0))
    return scene, [Grid(0, np.eye(4), lambda: labels)]


def test_tracked_agents_leave_their_voxels_and_move_smoothly(scene_on_grid, front):
    scene, grids = scene_on_grid
    renderer = Renderer(scene, [front], grids=grids)
    views = [renderer.render(time).views[0] for time in (1.0, 1.05, 1.1)]
    assert np.diff([view.depth[view.instances == 1].min() for view in views]) == pytest.approx(0.05, abs=0.01)
    assert not ((views[0].semantics == CLASSES.index("car")) & (views[0].instances == 0)).any()


def test_the_world_goes_on_beyond_the_grid(scene_on_grid, front):
    scene, grids = scene_on_grid
    view = Renderer(scene, [front], grids=grids).render(0).views[0]
    assert ((view.depth > 60) & (view.semantics == MANMADE)).sum() > 100
