from dataclasses import replace

import numpy as np
import pytest

from roadcast import Camera, InputError, Renderer
from roadcast.formats.clips import open_clip
from roadcast.geometry import pose
from roadcast.geometry.horizon import estimate_pitch
from roadcast.geometry.odometry import estimate_odometry, from_camera_poses
from roadcast.geometry.trajectory import Trajectory
from roadcast.pipeline.recordings import clip_camera, follow, pick_frames


def test_a_rendered_turn_is_recovered_with_its_scale_and_mounting(scene_of):
    path, times = (
        Trajectory(np.array([[t, 8 * t, 0.4 * t * t, np.arctan(0.1 * t)] for t in np.arange(0, 2, 0.1)])),
        np.arange(12) / 10,
    )
    renderer = Renderer(scene_of().steered(path), [Camera.mounted((640, 360), pitch=0.05)])
    images = [renderer.render(time).views[0].draft for time in times]
    found = estimate_odometry(images, times, Camera.mounted((640, 360)), mounted=False)
    assert pose.to_state(found.world_from_ego[-1])[:3] == pytest.approx(path.state(1.1)[:3], rel=0.08, abs=0.02)
    assert found.camera.ego_from_camera[2, 2] == pytest.approx(-0.05, abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_known_poses_tell_the_pitch_even_if_the_whole_clip_is_a_bend(seed):
    rng = np.random.default_rng(seed)
    pitch, radius, headings = rng.uniform(-0.1, 0.1), rng.uniform(15, 60), np.arange(20) * 0.03
    circle = np.column_stack([radius * np.sin(headings), radius * (1 - np.cos(headings)), headings, np.zeros((20, 3))])
    cameras = pose.from_state(circle) @ pose.shift(1.5, 0, 0) @ Camera.mounted((640, 360), pitch=pitch).ego_from_camera
    found = from_camera_poses(Camera.mounted((640, 360)), pose.invert(cameras[0]) @ cameras, mounted=False)
    assert (found.camera.ego_from_camera[2, 2], found.camera.yaw) == pytest.approx((-np.sin(pitch), 0), abs=1e-3)
    assert np.abs(found.world_from_ego[:, 2, 3]).max() < 0.02


def test_a_standing_car_does_not_move(drive):
    image = next(drive.frames("CAM_FRONT"))
    found = estimate_odometry([image] * 4, np.arange(4) / 10, Camera.mounted((640, 360)), mounted=False)
    assert np.allclose(found.world_from_ego, np.eye(4), atol=1e-3)


def test_blank_footage_is_refused():
    with pytest.raises(InputError, match="too little in common"):
        estimate_odometry([np.zeros((90, 160, 3), np.uint8)] * 3, np.arange(3) / 10, Camera.mounted((160, 90)), False)


def test_the_kitti_turn_is_recovered(data):
    clip = open_clip(data / "clips/kitti-turn")
    frames = pick_frames(clip)
    camera = clip_camera(clip, frames, None, None)
    truth, found = (
        pose.to_state(follow(c, frames, camera).world_from_ego[-1])
        for c in (clip, replace(clip, first_from_camera=None))
    )
    assert np.degrees(truth[2]) == pytest.approx(-98, abs=2)
    assert found[2] == pytest.approx(truth[2], abs=np.radians(3))
    assert np.linalg.norm(found[:2] - truth[:2]) < 0.15 * np.linalg.norm(truth[:2])


@pytest.mark.parametrize("pitch", [-0.1, 0.08])
def test_pitch_is_read_from_the_streets_lines(street, pitch):
    image = Renderer(street, [Camera.mounted((640, 360), pitch=pitch)]).render(0).views[0].draft
    assert estimate_pitch(image, Camera.mounted((640, 360))) == pytest.approx(pitch, abs=0.015)
    assert estimate_pitch(np.zeros_like(image), Camera.mounted((640, 360))) is None
