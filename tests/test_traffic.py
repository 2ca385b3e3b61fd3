"""Scripts become checked scenes. What each manoeuvre looks like is judged in test_motion.py."""

import json

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import roadcast
from roadcast.formats.scene_file import load_scene
from roadcast.geometry import pose
from roadcast.scene.classes import VEHICLES
from roadcast.scene.roadmap import union
from roadcast.traffic import calls
from roadcast.traffic.checks import Fault, check_scene
from roadcast.traffic.contact import overlap, touching
from roadcast.traffic.manoeuvres import MANOEUVRES
from roadcast.traffic.network import Network
from roadcast.traffic.roads import Layout, build_road
from roadcast.traffic.samples import sample_scene, sample_script
from roadcast.traffic.script import Script


def scripted(*agents, seed=0, **fields):
    return roadcast.make_scene(script={"agents": list(agents), **fields}, seed=seed)


def footprints(x, y, heading, length, width):
    corners = np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j]) / 2
    points = np.atleast_1d(x + 1j * y)[:, None] + np.atleast_1d(np.exp(1j * heading))[:, None] * (
        corners.real * length + 1j * corners.imag * width
    )
    return shapely.polygons(np.stack([points.real, points.imag], axis=-1))


def speeds(track):
    rows = np.array(track.states)
    return np.hypot(*np.diff(rows[:, 1:3], axis=0).T) / np.diff(rows[:, 0])


def test_the_samples_cover_the_library():
    used = {call for seed in range(256) for agent in sample_script(seed).agents for call in agent.calls}
    assert used == set(calls.CALLS) == set(MANOEUVRES)
    assert len(used) >= 18


@pytest.mark.parametrize("first", range(0, 1000, 250))
def test_no_collision_and_nobody_off_the_road(first):
    """Judged by shapely, apart from the product's own checks."""
    for seed in range(first, first + 250):
        scene = sample_scene(seed)
        asked = {frozenset((event.agent, event.target)) for event in scene.story.events if event.call == "collide"}
        times, road = np.arange(0, scene.ego.states[-1][0], 0.2), union(scene.map.drivable)
        shapely.prepare(road)
        owners, shapes = [], []
        for track in scene.tracks:
            rows = np.array(track.states)
            present = times[times <= rows[-1, 0]]
            x, y, heading = (np.interp(present, rows[:, 0], column) for column in rows[:, 1:].T)
            assert track.category not in VEHICLES or shapely.contains_xy(road, x, y).all(), (seed, track.id)
            shapes.append(footprints(x, y + present * 5e4, heading, *track.size[:2]))  # each moment lies apart
            owners += [track.id] * len(present)
        shapes = np.concatenate(shapes)
        pairs = {
            frozenset((owners[a], owners[b])) for a, b in shapely.STRtree(shapes).query(shapes, "intersects").T if a < b
        }
        assert pairs <= asked, seed


coordinate, side = st.floats(-6, 6), st.floats(0.3, 12)
box = st.tuples(coordinate, coordinate, st.floats(-7, 7), side, side)


@given(box, box)
def test_boxes_overlap_as_polygons_do(a, b):
    one, two = footprints(*a)[0], footprints(*b)[0]
    if one.distance(two) > 1e-6 or one.intersection(two).area > 1e-6:
        assert overlap(a, b) == one.intersects(two)


@given(
    st.sampled_from(["street", "country", "highway", "crossroads", "t_junction", "roundabout", "on_ramp", "off_ramp"]),
    st.integers(1, 4),
    st.sampled_from([None, "left", "winding"]),
    st.sampled_from(["left", "right"]),
    st.booleans(),
)
def test_built_lanes_lie_on_the_road_and_join_up(kind, lanes, curve, keep, parking):
    road = build_road(Layout(kind, 1 if kind == "roundabout" else lanes, 3.5, 200, curve, keep=keep, parking=parking))
    surface, by_id = union(road.drivable).buffer(0.1), {lane.id: lane for lane in road.lanes}
    assert any(lane.successors for lane in road.lanes)
    for lane in road.lanes:
        assert surface.contains(shapely.LineString(lane.centre).buffer(1.2, cap_style="flat"))
        for name in lane.successors:
            assert np.allclose(lane.centre[-1], by_id[name].centre[0], atol=0.01)
    points = Network(road).points
    opposed = points[points["opposite"] >= 0]
    others = points[opposed["opposite"]]
    to_the_left = (others["y"] - opposed["y"]) * opposed["cos"] - (others["x"] - opposed["x"]) * opposed["sin"]
    assert len(opposed) and ((to_the_left > 0) == (keep == "right")).all()


def test_a_seed_fixes_the_scene():
    assert sample_scene(5) == sample_scene(5)
    assert scripted(seed=1).tracks != scripted(seed=2).tracks


def test_vehicles_move_as_bicycles_do():
    """The rear axle does not slide sideways, even in a U-turn."""
    scene = scripted({"id": "ego", "do": [{"call": "u_turn"}]})
    poses = scene.ego_trajectory().pose(np.array(scene.ego.states)[:, 0])
    steps = (pose.invert(poses[:-1]) @ poses[1:])[:, :2, 3]
    assert abs(scene.ego.states[-1][3] - scene.ego.states[0][3]) > 3
    assert (np.abs(steps[:, 1]) < 0.05 * steps[:, 0] + 0.003).all()


def test_the_ego_and_the_background_react():
    lead = {"id": "lead", "do": [{"call": "stop", "force": "hard"}, {"call": "wait", "seconds": 8}]}
    queued = 0
    for seed in range(4):
        scene = scripted(lead, seed=seed, road={"lanes": 1}, traffic={"density": "heavy"})
        assert speeds(scene.ego)[0] > 5 and speeds(scene.ego)[-1] < 0.1
        queued += sum(speeds(track)[0] > 5 and speeds(track)[-1] < 0.5 for track in scene.agents[1:])
    assert queued >= 4


def test_a_free_driver_changes_lane_to_pass():
    slow = {"id": "slow", "kind": "truck", "speed": 12, "ahead": 60}
    ego = {"id": "ego", "speed": 25, "do": [{"call": "drive", "seconds": 10}]}
    scene = scripted(ego, slow, traffic={"density": "none"})
    assert abs(scene.ego.states[-1][2] - scene.ego.states[0][2]) > 3
    assert scene.ego.states[-1][1] > scene.agents[0].states[-1][1]


def test_a_step_waits_for_its_distance():
    walker = {"id": "walker", "kind": "pedestrian", "do": [{"call": "cross", "when": {"within": 15}}]}
    scene = scripted(walker)
    moving = np.flatnonzero(speeds(scene.agents[0]) > 0)[0]
    apart = np.subtract(scene.agents[0].states[moving][1:3], scene.ego.states[moving][1:3])
    assert np.hypot(*apart) == pytest.approx(15, abs=1)


def test_traffic_obeys_the_lights_that_the_scene_records():
    scene = scripted({"id": "ego", "do": [{"call": "stop_at_line"}, {"call": "start"}]})
    ours = next(signal for signal in scene.map.signals if abs(signal.heading) < 0.1)
    across = next(signal for signal in scene.map.signals if abs(np.cos(signal.heading)) < 0.1)
    times = np.array(scene.ego.states)[1:, 0]
    standing = times[speeds(scene.ego) == 0]
    assert (ours.aspect(0), across.aspect(0)) == ("red", "green")
    assert ours.aspect(standing[0]) == "red" and ours.aspect(standing[-1] + 0.2) == "green"
    assert all("red" in (ours.aspect(time), across.aspect(time)) for time in times)


@pytest.mark.parametrize(
    ("check", "spoil"),
    [
        ("collisions", lambda rows, ego: np.add(ego, [0, 2, 0, 0])),
        ("off_road", lambda rows, ego: np.add(rows, [0, 0, 30, 0])),
        ("wrong_way", lambda rows, ego: np.c_[rows[:, 0], rows[::-1, 1:3] + [90, 0], rows[:, 3] + np.pi]),
        ("dynamics", lambda rows, ego: rows + (rows[:, :1] > 2) * [0, 3, 0, 0]),
    ],
)
def test_each_check_finds_its_fault(check, spoil):
    scene = scripted({"id": "lead"}, traffic={"density": "none"})
    assert not any(check_scene(scene).values())
    lead = scene.agents[0]
    spoilt = lead.model_copy(update={"states": spoil(np.array(lead.states), scene.ego.states).tolist()})
    found = check_scene(scene.replace(tracks=[scene.ego, spoilt]))
    assert [name for name, faults in found.items() if faults] == [check]
    assert "lead" in found[check][0].tracks


def test_a_fault_names_a_datasets_token_by_its_start():
    names = "0123456789abcdef" * 2, "a-lorry-with-a-very-long-name"
    assert str(Fault(names, 1, "collided")) == "01234567 and a-lorry-with-a-very-long-name collided at 1.0 s"


@pytest.mark.parametrize("side", [3, 60])
def test_the_sweep_finds_every_pair_that_touches(side):
    rng = np.random.default_rng(side)
    boxes, steps = rng.uniform([0, 0, -3, 0.5, 0.5], [side, side, 3, 20, 4], (90, 5)), rng.integers(3, size=90)
    shapes = np.concatenate([footprints(*box) for box in boxes])
    expected = np.argwhere(np.triu(shapely.intersects(shapes[:, None], shapes) & (steps[:, None] == steps), 1))
    assert sorted(np.sort(touching(steps, boxes)).tolist()) == expected.tolist()


def test_only_the_crash_that_was_asked_for_passes():
    scene = scripted({"id": "ego", "do": [{"call": "collide", "target": "van"}]}, {"id": "van", "kind": "van"})
    assert not check_scene(scene)["collisions"]
    assert check_scene(scene.replace(story=None))["collisions"]


def test_a_script_survives_its_file():
    for seed in range(64):
        script = sample_script(seed)
        assert Script.model_validate_json(script.text()) == script


def test_a_script_ignores_the_case_of_choices_but_not_of_names():
    agents = [{"id": "Lorry", "kind": "Truck", "do": [{"call": "Cut_In", "side": "LEFT"}]}]
    script = Script.model_validate({"weather": " Rain", "agents": agents})
    assert (script.weather, script.agents[0].id, script.agents[0].do[0].side) == ("rain", "Lorry", "left")


def test_an_edited_script_runs_again(tmp_path):
    files = {"out": tmp_path / "scene.json", "save_script": tmp_path / "script.json"}
    first = roadcast.make_scene("we follow a van at 10 m/s", seed=3, **files)
    assert load_scene(files["out"]) == first
    assert roadcast.make_scene(script=files["save_script"], seed=3).tracks == first.tracks
    files["save_script"].write_text(files["save_script"].read_text().replace("10.0", "14"), encoding="utf-8-sig")
    assert speeds(roadcast.make_scene(script=files["save_script"]).ego)[0] == pytest.approx(14, abs=0.2)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ({"agents": [{"id": "a", "do": [{"call": "fly"}]}]}, "'fly'"),
        ({"agents": [{"id": "a", "do": [{"call": "follow", "target": "b"}]}]}, "refers to 'b'"),
        ({"agents": [{"id": "a", "kind": "pedestrian", "do": [{"call": "u_turn"}]}]}, "a pedestrian cannot u_turn"),
        ({"agents": [{"id": "a", "of": "b"}, {"id": "b", "of": "a"}]}, "placed from"),
        ({"road": {"lanes": 1}, "agents": [{"id": "a", "do": [{"call": "cut_in"}]}]}, "need 2"),
        (
            {"agents": [{"id": "ego", "do": [{"call": "stop", "when": {"agent": "a", "within": 1}}]}, {"id": "a"}]},
            "never got its cue",
        ),
        ({"duration": 1e6}, "duration"),
        ({"format": 2}, "newer roadcast"),
    ],
)
def test_a_bad_script_is_refused(script, cause, tmp_path, refused):
    (tmp_path / "script.json").write_text(json.dumps(script))
    assert cause in refused("scene", "--script", tmp_path / "script.json", "--out", tmp_path / "scene.json")
    assert not (tmp_path / "scene.json").exists()


@pytest.mark.parametrize("road", ["roads/carla/Town03.xodr", "argoverse2/sensor/7fab2350-7eaf-3b7e-a39d-6937a4c1bede"])
def test_a_script_is_placed_on_a_real_map(data, road):
    scene = roadcast.make_scene("we turn left at the lights", road=data / road)
    assert 0.75 < scene.ego.states[-1][3] - scene.ego.states[0][3] < 2.6
    assert len(scene.map.lanes) > 100 and scene.story.road != "built"
    assert not any(check_scene(scene).values())


def test_a_map_that_lacks_what_the_script_needs_says_so(tmp_path):
    roadcast.make_scene("we drive down a country road", out=tmp_path / "road.json")
    scene = roadcast.make_scene("we brake on a motorway", road=tmp_path / "road.json")
    assert scene.story.unused == ["kind highway (the map decides)"]
    with pytest.raises(roadcast.InputError, match="found no junction"):
        roadcast.make_scene("we turn left", road=tmp_path / "road.json")
