"""Paths through points, objects in lanes, plans and overlays: what the studio uses, without a browser."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import roadcast
from roadcast.api.viewing import draw_plan, overlay
from roadcast.formats.video import read_video
from roadcast.pipeline.viewing import overlaid, plan_of
from roadcast.progress import watching
from roadcast.scene.classes import CLASSES, PALETTE
from roadcast.scene.routes import path_through
from roadcast.traffic.checks import faults_of


@pytest.fixture(scope="module")
def turn():
    scene = roadcast.make_scene("we turn left at a crossroads")
    return scene.replace(tracks=[scene.ego])


@given(st.lists(st.tuples(st.floats(12, 30), st.floats(-4, 4)), min_size=1, max_size=5), st.sampled_from([0, 3, 20]))
def test_a_path_meets_its_points_and_faces_where_it_goes(scene_of, steps, speed):
    points = np.cumsum(np.array(steps) @ [1, 1j])
    path = path_through(scene_of(speed=speed), points.tolist())
    states = path.state(np.linspace(0, 5, 5001))
    places = states[:, :2] @ [1, 1j]
    assert np.abs(places[:, None] - points).min(axis=0).max() < 0.1
    assert states[0, :3] == pytest.approx([0, 0, 0], abs=0.01)
    assert np.abs(np.angle(np.diff(places)) - states[1:, 2]).max() < 0.06
    assert path.travelled(5) >= 5 * speed - 0.1


def test_one_point_is_enough_to_take_another_road(tmp_path, turn):
    old = turn.ego_trajectory()
    edited = roadcast.load_scene(roadcast.edit(turn, path=["45,0.5"], out=tmp_path / "edit"))
    new = edited.ego_trajectory()
    assert new.state(new.end)[1:3] == pytest.approx(old.state(0)[1:3], abs=0.05)  # in the lane straight on
    assert [new.travelled(time) for time in (2, 8)] == pytest.approx([old.travelled(time) for time in (2, 8)], abs=0.1)
    assert not faults_of(edited)


def test_an_object_in_a_lane_follows_it_before_and_after(tmp_path, turn):
    ego = turn.ego_trajectory()
    time = float(ego.times[np.abs(ego.states[:, 2] - ego.state(0)[2] - 1).argmin()])  # late in the bend
    edited = roadcast.edit(turn, insert="car", at=(1, 0), when=time, speed=6, in_lane=True, out=tmp_path / "edit")
    (car,) = roadcast.list_objects(edited, time)
    assert (car["x"], car["y"], car["speed"]) == pytest.approx((1, 0, 6), abs=0.8)
    checks = roadcast.check_scene(scene := roadcast.load_scene(edited))
    assert not checks["off_road"] + checks["wrong_way"]
    assert np.ptp(np.array(scene.agents[0].states)[:, 3]) == pytest.approx(np.pi / 2, abs=0.1)


def test_new_weather_reaches_the_script(tmp_path, turn):
    scene = roadcast.load_scene(roadcast.edit(turn, weather="snow", time_of_day="dusk", out=tmp_path / "edit"))
    assert (scene.weather, scene.time_of_day, scene.story.script["weather"]) == ("snow", "dusk", "snow")
    assert scene.tracks == turn.tracks


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"path": ["-5,0"]}, "sharply"),
        ({"path": ["9,0", "9,0.2"]}, "point 2"),
        ({"path": ["left"]}, "not a point"),
        ({"path": ["nan,0"]}, "reach up to"),
        ({"path": ["900,0"]}, "too long"),
        ({"path": ["9,0"], "start": 1}, "time 0"),
        ({"insert": "car", "at": (5, 40), "in_lane": True}, "needs a lane"),
        ({"insert": "car", "at": (5, 0), "when": 99}, "--when"),
        ({"weather": "hail"}, "weather"),
    ],
)
def test_bad_edits_name_their_cause(tmp_path, turn, change, cause):
    with pytest.raises(roadcast.InputError, match=cause):
        roadcast.edit(turn, out=tmp_path / "edit", **change)


@pytest.mark.parametrize("speed", [5, 40])  # a view that stands, and one that follows
def test_a_point_of_the_plan_is_where_its_object_is(tmp_path, scene_of, speed):
    scene = scene_of((20, -6, speed), speed=speed)
    picture = np.array(Image.open(draw_plan(scene, out=tmp_path / "plan.png", time=2, size=400)))
    rows, columns = np.nonzero((picture == PALETTE[CLASSES.index("car")]).all(axis=-1))
    across, down = ((values.min() + values.max() + 1) / 800 for values in (columns, rows))
    assert plan_of(scene, 64).place(across, down, 2, since=2) == pytest.approx((20, -6), abs=0.3)


def test_overlays_lie_on_their_objects(tmp_path, scene_of):
    options = {"model": "draft", "rig": "front", "size": (224, 128), "frames": 2, "lossless": True}
    run = roadcast.generate(scene=scene_of((12, 1)), out=tmp_path / "run", **options)
    plain, box = next(run.frames("CAM_FRONT")), run.labels("boxes2d")[0]["box"]

    def changed(name):
        return (next(overlaid(run, "CAM_FRONT", [name])) != plain).any(axis=-1)

    for name, slack in (("boxes2d", 0), ("instances", 0), ("boxes3d", 6)):
        rows, columns = np.nonzero(changed(name))
        assert [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1] == pytest.approx(box, abs=slack)
    assert (changed("depth") == (run.depth("CAM_FRONT", 0) > 0)).all()
    assert len(list(read_video(overlay(run.folder, out=tmp_path / "seen.mp4", labels=["semantics"])))) == 2
    for mistake, cause in (({}, "exists"), ({"labels": ["lanes"]}, "choose from"), ({"camera": "x"}, "unknown camera")):
        with pytest.raises(roadcast.InputError, match=cause):
            overlay(run, out=tmp_path / "seen.mp4", overwrite=bool(mistake), **mistake)


def test_a_watcher_can_stop_a_run(tmp_path, scene_of):
    seen = []

    def stop_at_two(done, total):
        seen.append((done, total))
        if done == 2:
            raise TimeoutError

    with watching(stop_at_two), pytest.raises(TimeoutError):
        roadcast.generate(scene=scene_of(), out=tmp_path / "run", model="draft", rig="front", size=(32, 32), frames=9)
    assert seen == [(0, 9), (1, 9), (2, 9)]
    assert not list(tmp_path.iterdir())
