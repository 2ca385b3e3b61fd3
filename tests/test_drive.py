import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import roadcast
from roadcast import InputError
from roadcast.cli import main
from roadcast.formats.video import read_video
from roadcast.geometry import grid
from roadcast.scene.classes import CLASSES, ROAD
from roadcast.simulation.controls import MAX_CURVATURE
from roadcast.simulation.rules import rules
from roadcast.simulation.trials import comfort

ROOT = Path(__file__).parent.parent
DRIVE = "roadcast:Drive-v0"
never_brakes = runpy.run_path(str(ROOT / "examples/never_brakes.py"))["never_brakes"]
SMALL = {"model": "draft", "size": (56, 32)}
EVERYTHING = ["cameras", "depth", "semantics", "occupancy", "objects", "map", "signal"]
CUT_IN = "a car cuts in from the left and we brake"
EMPTY = {"traffic": {"density": "none"}, "agents": [{"id": "ego", "speed": 10, "do": [{"call": "cruise"}]}]}


def make(**options):
    return gymnasium.make(DRIVE, **{"observe": rules.observes, **options})


def run(env, policy, seed=0, scenario=None, steps=1000):
    """Each step's observation, reward, flags and info."""
    observation, _ = env.reset(seed=seed, options=scenario and {"scenario": scenario})
    history = []
    while len(history) < steps and not (history and any(history[-1][2:4])):
        history.append(env.step(policy(observation)))
        observation = history[-1][0]
    return history


def row_of(env, observation, name):
    (row,) = observation["objects"][observation["objects"][:, 0] == env.unwrapped.episode.world.agents.ids[name] + 1]
    return row


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("options", [{"text": CUT_IN, "observe": EVERYTHING}, {"control": "waypoints"}])
def test_gymnasium_accepts_it(options):
    check_env(gymnasium.make(DRIVE, **SMALL, **options).unwrapped)


def test_it_needs_no_arguments_and_the_model_keeps_to_the_draft():
    (first, *_, last), again = (run(gymnasium.make(DRIVE), lambda _: (0, 0), steps=3) for _ in range(2))
    draft = run(gymnasium.make(DRIVE, model="draft"), lambda _: (0, 0), steps=3)[-1][0]["cameras"].astype(int)
    assert first[0]["cameras"].shape == (1, 128, 224, 3)
    assert data_equivalence(last, again[-1], exact=True)
    assert np.corrcoef(last[0]["cameras"].ravel(), draft.ravel())[0, 1] > 0.6


def test_a_draft_needs_no_torch_whichever_is_imported_first():
    code = f"import sys, roadcast, gymnasium as g; g.make('{DRIVE}', model='draft').reset(); print(*sys.modules)"
    assert "torch" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_a_seed_fixes_the_episode():
    env = make(observe=["cameras", *rules.observes], **SMALL)
    first, other, again = (run(env, rules, seed, steps=25) for seed in (6, 18, 6))
    assert data_equivalence(first, again, exact=True)
    assert first[0][4]["scenario"] == other[0][4]["scenario"]
    assert not data_equivalence(first[0][0], other[0][0])
    observation, info = env.reset()
    assert data_equivalence(observation, env.reset(seed=info["seed"])[0], exact=True)


def test_vector_environments_agree_and_start_again():
    results = []
    for mode in ("sync", "async"):
        envs = gymnasium.make_vec(DRIVE, 2, mode, text=CUT_IN, time_limit=0.5, **SMALL)
        envs.reset(seed=3)
        results.append([envs.step(np.array([[0, 0], [0.1, -1]])) for _ in range(7)])
        envs.close()
    assert data_equivalence(*results, exact=True)
    assert [step[3].all() for step in results[0]] == [False] * 4 + [True, False, False]


def test_it_starts_as_the_generated_scene_does():
    scene, env = roadcast.make_scene(CUT_IN, seed=4), make(text=CUT_IN, observe=["cameras", "semantics"], **SMALL)
    observation, _ = env.reset(seed=4)
    view = roadcast.Renderer(scene, env.unwrapped.cameras).render(0).views[0]
    assert (observation["semantics"][0] == view.semantics).mean() > 0.999
    assert np.abs(observation["cameras"][0] - view.draft.astype(int)).mean() < 0.5


def test_the_senses_agree_with_one_another():
    cameras = ["CAM_BACK", "CAM_FRONT"]
    env = make(text="we follow a bus and turn left", observe=EVERYTHING, cameras=cameras, **SMALL)
    seen = run(env, rules, steps=45)[-1][0]
    assert ((seen["occupancy"] == ROAD).any(axis=2) == seen["map"][..., 0]).mean() > 0.98
    cells = ((seen["route"][:15] - grid.MINIMUM[:2]) / grid.VOXEL).astype(int)
    assert seen["map"][(*cells.T, 0)].all()
    bus = row_of(env, seen, "bus")
    voxels = grid.centres(np.argwhere(seen["occupancy"] == CLASSES.index("bus")))[:, :2]
    assert np.linalg.norm(voxels - bus[2:4], axis=1).min() < 0.4
    depths = seen["depth"][1][seen["semantics"][1] == bus[1]]
    assert abs(depths.min() + 1.7 - (bus[2] - bus[5] / 2)) < 1.5


def test_the_car_obeys_and_its_limits_hold():
    env = make(script=EMPTY)
    history = run(env, lambda _: (0.05, -9), steps=14)
    assert history[0][0]["ego"][:3] == pytest.approx([9.15, -8.5, 9.15 * 0.05 * MAX_CURVATURE], rel=1e-4)
    assert history[-1][0]["ego"][0] == 0
    assert history[-1][4]["pose"][2] == pytest.approx(10**2 / 17 * 0.05 * MAX_CURVATURE, rel=0.02)
    speed, _, yaw_rate, _ = run(env, lambda _: (-1, 0), steps=1)[0][0]["ego"]
    assert speed * yaw_rate == pytest.approx(-7)


def test_waypoints_are_followed():
    def at_eight(observation):
        return observation["route"][1:12:2]

    history = run(make(text="we turn right", control="waypoints"), lambda seen: at_eight(seen) * 0.6)
    assert history[-1][4]["outcome"] == "arrived"
    assert history[-1][0]["ego"][0] == pytest.approx(4.8, abs=0.2)
    assert run(make(script=EMPTY, control="waypoints"), lambda _: np.zeros((6, 2)), steps=13)[-1][0]["ego"][0] == 0


@pytest.mark.parametrize(
    ("action", "outcome", "reward"), [((0, 0), "arrived", 1), ((-0.2, 0), "off_road", -1), ((0, -1), "timeout", 0)]
)
def test_how_episodes_end(action, outcome, reward):
    env = make(script=EMPTY, time_limit=7)
    history = run(env, lambda _: action)
    _, _, terminated, truncated, info = history[-1]
    assert (info["outcome"], terminated, truncated) == (outcome, outcome != "timeout", outcome == "timeout")
    assert sum(step[1] for step in history) == pytest.approx(1 if reward > 0 else reward + info["progress"])
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(action)


def test_the_rules_pass_the_suite_and_never_braking_does_not():
    env = make()
    for name in env.unwrapped.scenarios:
        info = run(env, rules, 1, name)[-1][4]
        assert (info["outcome"], info["violations"]) == ("arrived", 0), name
    for name, victim in {"cut-in": "car", "pedestrian": "walker", "dart-out": "runner"}.items():
        history = run(env, never_brakes, 1, name)
        assert (history[-1][4]["hit"], history[-1][4]["at_fault"]) == (victim, True)
        assert history[-6][4]["time_to_collision"] == pytest.approx(0.5, abs=0.21)
    assert run(env, never_brakes, 1, "red-light")[-1][4]["violations"] == 1
    assert run(env, lambda _: (0, 0), 1, "right-turn")[-1][4]["outcome"] == "off_route"


def test_a_pedestrian_waits_for_the_ego_that_really_comes():
    env, starts = make(), []
    for pedal in (0, -0.15):
        history = run(env, lambda seen, pedal=pedal: (0, pedal * (seen["ego"][0] > 5)), 1, "dart-out")
        starts.append(next(step[4]["time"] for step in history if abs(row_of(env, step[0], "runner")[9]) > 0.5))
    assert starts[1] > starts[0] + 1.5


def test_a_cut_in_is_placed_by_the_live_ego():
    script = {**EMPTY, "agents": [*EMPTY["agents"], {"id": "car", "do": [{"call": "cut_in", "gap": 8}]}]}
    env = make(script=script, duration=20)
    for speed in (7, 14):
        history = run(env, lambda seen, speed=speed: (0, (speed - seen["ego"][0]) / 3), steps=150)
        rows = (row_of(env, step[0], "car") for step in history)
        assert 8 < next(row[2] for row in rows if abs(row[9]) > 0.3) - 3.35 - 2.25 + 1 < 14


def test_traffic_stops_behind_an_ego_that_stops():
    env = make(text="a car follows us", time_limit=10)
    observation, *_, info = run(env, lambda _: (0, -0.6))[-1]
    assert info["outcome"] == "timeout"
    assert np.hypot(*row_of(env, observation, "car")[8:10]) < 0.2


def test_logged_agents_keep_their_paths_and_queue_behind_the_ego(scene_of):
    env = make(scene=scene_of((-12, 0, 10), (-26, 0, 10), (-12, 3.6, 10), speed=10))
    observation, *_, info = run(env, lambda _: (0, 0))[-1]
    assert (info["outcome"], info["time"]) == ("arrived", pytest.approx(5, abs=0.11))
    assert row_of(env, observation, "a1")[2:4] == pytest.approx([-26, 0], abs=0.01)
    history = run(env, lambda _: (0, -0.5))
    assert history[-1][4]["outcome"] == "timeout"
    first, second, beside = (row_of(env, history[79][0], f"a{n}") for n in range(3))
    assert -6 < first[2] < -3
    assert 4.5 < first[2] - second[2] < 7
    assert (first[8], second[8], beside[8]) == pytest.approx((0, 0, 10), abs=0.05)  # which has outlasted its log


def test_a_real_log(data, tmp_path):
    roadcast.import_nuscenes(data / "nuscenes", name="scene-0916", out=tmp_path / "log")
    env = make(scene=tmp_path / "log", start=2, observe=["semantics", *rules.observes], **SMALL)
    history = run(env, rules)
    assert history[-1][4]["outcome"] == "arrived"
    assert all((step[0]["semantics"][0, -1, 20:36] == ROAD).all() for step in history)


def test_comfort_counts_the_steps_within_bounds():
    steady = np.tile([10.0, 0, 0], (40, 1))
    assert comfort(steady) == 1
    assert comfort(steady + np.array([0, 0, 0.5])) == comfort(steady + np.array([0, -4.2, 0])) == 0
    steady[20:, 1] = 2.3
    assert comfort(steady) == 35 / 40


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    Path("mine.py").write_text("def coast(seen):\n    return 0, 0\n\ndef lost(seen):\n    return [float('nan'), 0]\n")
    Path("suite.json").write_text(re.search(r"```json\n(.*?)```", (ROOT / "docs/driving.md").read_text(), re.S)[1])
    return tmp_path


def test_the_command_reports_and_films_failures(project, capsys, refused, scene_of):
    roadcast.save_scene(scene_of((20, 4), speed=10), "logs/downtown/scene.json")
    command = ["drive", "--policy", "mine:coast", "--suite", "suite.json", "--episodes", "1", "--model", "draft"]
    main([*command, "--size", "56x32"])
    report = json.loads(Path("runs/drive/report.json").read_text())
    assert [(one["scenario"], one["passed"]) for one in report["episodes"]] == [
        ("wet-cut-in", False),
        ("stalled-van", False),
        ("downtown", True),
    ]
    assert (report["summary"]["collisions"], report["summary"]["passed"]) == (2, 1)
    for failure in report["episodes"][:2]:
        frames = [load() for _, load in read_video(Path("runs/drive", failure["video"]))]
        assert len(frames) == round(failure["time"] * 10) + 15
        assert frames[-1].std() > 10
    assert re.search(r"stalled-van-0.mp4: hit van at \d", capsys.readouterr().out)
    assert "--overwrite" in refused(*command)


def test_the_camera_example_keeps_its_lane(project):
    policy = f"{ROOT}/examples/camera_policy.py:CameraPolicy"
    Path("list.TXT").write_text("\ufeff# curves\r\n\r\nwe drive on a winding country road\r\n")
    report = roadcast.drive(policy=policy, suite="list.TXT", episodes=1, model="draft")
    assert report["scenarios"]["line-3"]["passed"] == 1
    assert not roadcast.drive(policy="mine:coast", suite="list.TXT", episodes=1, observe=[], size="32x32", out="b")[
        "summary"
    ]["passed"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--policy", "mine"], "module:function"),
        (["--policy", "absent:coast"], "no module 'absent'"),
        (["--policy", "mine.py:fly"], "no function or class called fly"),
        (["--policy", "mine:lost", "--model", "draft"], "finite numbers"),
        (["--policy", "mine:coast", "--model", "draft", "--control", "waypoints"], "each waypoint"),
        (["--observe", "cameras"], "needs to observe objects and signal"),
        (["--observe", "radar"], "occupancy"),
        (["--only", "cutin"], "cut-in"),
        (["--episodes", "0"], "episodes"),
        (["--cameras", "CAM_TOP"], "unknown camera"),
        (["--suite", "suite.json"], "scenario downtown: "),
        (["we brake", "--suite", "suite.json"], "a suite has its own"),
        (["we brake", "--scene", "x.json"], "give one of"),
        (["we brake", "--road", "diffusion"], "roadcast scene"),
    ],
)
def test_mistakes(project, refused, arguments, message):
    assert message in refused("drive", *arguments)
    assert not Path("runs/drive").exists()


def test_a_suite_refuses_names_that_clash_or_leave_its_folder(project):
    for names, message in ((["a", "A"], "of its own"), (["../a"], "name")):
        Path("bad.json").write_text(json.dumps({"scenarios": [{"name": name, "text": CUT_IN} for name in names]}))
        with pytest.raises(InputError, match=message):
            make(suite="bad.json")


def test_the_page_runs(project):
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/driving.md").read_text(), re.S)[1], names)
    assert names["info"]["outcome"] == "collision"
