import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadcast.evaluation.pixels import psnr
from roadcast.formats.images import read_image
from roadcast.geometry import pose
from roadcast.geometry.camera import Camera
from roadcast.render.photos.plates import make_plate
from roadcast.render.photos.shot import Shot
from roadcast.training import library
from roadcast.training.data import TrainingData
from roadcast.training.dioramas.cards import CARD, draw
from roadcast.training.dioramas.cuttings import TILE, cut
from roadcast.training.dioramas.layout import Layout, Route
from roadcast.training.examples import from_diorama, shot_of

CAMERA = Camera.mounted((96, 64))
WHITE = make_plate(np.full((*TILE[::-1], 4), 255, np.uint8))
seeds = st.integers(0, 2**32)


def cards_of(frames, shades):
    cards = np.zeros(len(frames), CARD)
    cards["frame"], cards["gain"], cards["opacity"], cards["window"] = frames, np.c_[shades], 1, (0, 0, 1, 1)
    return cards


@given(seeds)
def test_each_pixel_shows_the_nearest_card_that_its_ray_meets(seed):
    """Some of the cards pass behind the camera."""
    rng, shades = np.random.default_rng(seed), np.arange(1, 6) / 5
    frames = rng.normal([[0, 0, 0], [0, 0, 0], [5, 0, 0]], 5, (5, 3, 3))
    world_from_camera = pose.from_state(rng.normal(0, 0.2, 6)) @ CAMERA.ego_from_camera
    rays = CAMERA.directions() @ world_from_camera[:3, :3].T
    depths = []
    for across, down, corner in frames:
        system = np.stack(np.broadcast_arrays(across, down, -rays), axis=-1)
        a, b, depth = np.moveaxis(np.linalg.solve(system, world_from_camera[:3, 3] - corner), -1, 0)
        depths.append(np.where((np.minimum(a, b) >= 0) & (np.maximum(a, b) <= 1) & (depth > 0), depth, np.inf))
    expected = np.where(np.isfinite(np.min(depths, axis=0)), 255 * shades[np.argmin(depths, axis=0)], 0)
    drawn = draw(cards_of(frames, shades), WHITE, CAMERA, world_from_camera)[..., 0]
    assert np.mean(np.abs(drawn - expected) <= 1) > 0.999


@given(seeds, st.floats(3, 24))
def test_nothing_stands_on_the_route(seed, speed):
    rng = np.random.default_rng(seed)
    route = Route(speed, rng)
    cards = Layout(route, 370, rng).cards()
    assert np.isfinite(cards["frame"]).all()
    assert route.clearance([0.5, 1, 1] @ cards["frame"][~cards["flat"]]).min(initial=9) > 0.5


def test_the_poses_explain_the_pictures(photo):
    cuttings = [cut(shot_of(read_image(photo)))]
    examples = [from_diorama(cuttings, np.random.default_rng(seed)) for seed in range(3)]
    gains = [psnr(x["draft"][1, 0], x["target"][1, 0]) - psnr(x["draft"][0, 0], x["target"][1, 0]) for x in examples]
    assert np.mean(gains) > 2


@pytest.mark.parametrize("pitch", [0.7, -0.7])
def test_a_picture_without_a_horizon_gives_nothing(photo, pitch):
    image = read_image(photo)
    camera = Camera.mounted(image.shape[1::-1], pitch=pitch)
    assert cut(Shot(image, camera, 0, camera.ego_from_camera)) is None


def test_nothing_is_cut_from_a_held_out_clip(drive, tmp_path, monkeypatch):
    video, heights = str(drive.folder / "video.mp4"), []
    data = TrainingData(clips=[{"path": video, "camera_height": 1}, {"path": video, "held_out": True}])
    monkeypatch.setattr(library, "cut", lambda shot: heights.append(shot.camera.translation[2]))
    library.Library(data, tmp_path, 50, 0, tmp_path, {"diorama": 1}).read_sources()
    assert set(heights) == {1}
