import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from roadcast import Camera, InputError
from roadcast.geometry import boxes, grid, pose, rig
from roadcast.geometry.camera import fit
from roadcast.geometry.trajectories import Trajectories
from roadcast.geometry.trajectory import Trajectory

metres, angles, tilts = st.floats(-1e4, 1e4), st.floats(-3.1, 3.1), st.floats(-1.2, 1.2)
states = st.tuples(metres, metres, angles, metres, tilts, tilts)
lenses = st.tuples(
    st.floats(-0.2, 0.2), st.floats(0, 0.05), st.floats(-0.005, 0.005), st.floats(-0.005, 0.005), st.just(0)
)


@given(states)
def test_poses_invert_and_round_trip(state):
    matrix = pose.from_state(state)
    assert np.allclose(pose.invert(matrix) @ matrix, np.eye(4), atol=1e-8)
    assert np.allclose(pose.to_state(matrix), state, atol=1e-8)
    assert np.allclose(pose.from_quaternion(pose.to_quaternion(matrix), matrix[:3, 3]), matrix)


def test_axes_follow_the_conventions():
    camera = Camera.mounted((640, 480))
    left_and_above = pose.apply(pose.invert(camera.ego_from_camera), np.array([[10.0, 2, 3]]))
    assert (camera.project(left_and_above) < (319.5, 239.5)).all()
    assert Camera.mounted((640, 480), pitch=0.1).ego_from_camera[2, 2] < 0
    assert np.allclose(grid.centres(np.array([[0, 0, 0], [199, 199, 15]])), [(-39.8, -39.8, -0.8), (39.8, 39.8, 5.2)])


@given(lenses)
def test_distortion_is_opencvs_and_inverts(lens):
    camera = Camera(**{**dict(Camera.mounted((64, 48))), "distortion": lens})
    rays = camera.directions().reshape(-1, 3).astype(float)
    theirs = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), camera.matrix, np.array(lens, float))[0][:, 0]
    assert np.allclose(camera.project(rays), theirs, atol=1e-6)
    assert np.allclose(theirs, np.indices((48, 64))[::-1].reshape(2, -1).T, atol=0.01)


def test_a_lens_that_folds_over_is_refused():
    with pytest.raises(ValidationError, match="folds over"):
        Camera(**{**dict(Camera.mounted((64, 48))), "distortion": (-2, 0, 0, 0, 0)})


@given(st.integers(100, 300), st.integers(100, 300))
def test_a_resized_camera_matches_its_resized_picture(width, height):
    camera, image = Camera.mounted((600, 400)), np.zeros((400, 600, 3), np.uint8)
    image[170:191, 270:291] = 255
    weights = fit(image, (width, height))[..., 0].astype(float)
    centre = (np.indices(weights.shape)[::-1] * weights).sum(axis=(1, 2)) / weights.sum()
    assert np.allclose(
        camera.resized((width, height)).to_pixels(camera.to_rays(np.array([280.0, 180]))), centre, atol=0.1
    )


def test_the_nuscenes_strip_is_a_ring_in_unimvm_order():
    strip = rig.clockwise(sorted(rig.NUSCENES, key=lambda camera: camera.name))
    assert [camera.name[4:] for camera in strip] == [
        "FRONT_LEFT",
        "FRONT",
        "FRONT_RIGHT",
        "BACK_RIGHT",
        "BACK",
        "BACK_LEFT",
    ]
    assert rig.is_ring(strip)
    assert not rig.is_ring(strip[:5])


def test_a_segment_that_passes_behind_the_camera_stays_on_its_side(front):
    lines, kept = boxes.project_segments(front, np.array([[[2, 0, -5], [2, 0, 20.0]], [[2, 0, -5], [2, 0, -1]]]))
    assert kept.tolist() == [True, False]
    assert (lines[..., 0] > front.intrinsics[2]).all()


@given(st.floats(-0.5, 0.5), st.floats(2, 30), st.sampled_from([1, -1]))
def test_headings_follow_the_path_forwards_and_in_reverse(turn_rate, speed, gear):
    times = np.arange(0, 4.01, 0.1)
    turned = turn_rate * times
    chord = gear * speed * times * np.sinc(turned / (2 * np.pi))
    path = Trajectory.from_path(np.column_stack([times, chord * np.cos(turned / 2), chord * np.sin(turned / 2)]))
    assert np.allclose(path.state(times)[:, 2], turned, atol=1e-3)


def test_heading_is_interpolated_the_short_way_round():
    assert np.cos(Trajectory([[0, 0, 0, 3.1], [1, 1, 0, -3.1]]).state(0.5)[2]) == pytest.approx(-1)


def test_presets():
    left, right, straight, stop = (
        Trajectory.preset(name, 3, 8).state([2.5, 3]) for name in ("left", "right", "straight", "stop")
    )
    assert left[1, 1] > 5
    assert np.allclose(left[:, :3] * [1, -1, -1], right[:, :3])
    assert np.allclose(straight[1, :3], [24, 0, 0])
    assert np.allclose(stop[:, 0], 8)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([[0, 0, 0], [1, np.nan, 0]], "NaN"),
        ([[0, 0, 0], [2, 5, 0], [1, 9, 0]], "must increase"),
        ([[0, 300, 20], [1, 305, 20]], "own frame"),
        ([[0, 0, 0], [1, 5000, 0]], "metres and seconds"),
        ([[0, 0, 0, 0], [1, 5, 1, 20], [2, 9, 4, 45], [3, 11, 8, 70]], "radians"),
        ([[0, 0, 0]], "after time 0"),
    ],
)
def test_bad_paths_name_their_cause(rows, cause):
    with pytest.raises(InputError, match=cause):
        Trajectory.from_path(rows)


def test_many_trajectories_read_at_once_agree_with_each_alone():
    rng = np.random.default_rng(0)
    tables = [np.c_[rng.uniform(0.1, 1, count).cumsum(), rng.normal(0, 2, (count, 6))] for count in (1, 2, 9, 1, 30)]
    paths = [Trajectory(table) for table in tables]
    many, numbers = Trajectories(paths), np.array([4, 0, 2, 1, 3])
    for time in (-5, 99, *rng.uniform(0, 6, 20), *paths[2].times):
        assert np.allclose(many.state(numbers, time), [paths[number].state(time) for number in numbers])
        assert np.allclose(many.progress(numbers, time)[:, 2], [paths[number].travelled(time) for number in numbers])
