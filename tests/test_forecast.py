import json
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import roadcast
from roadcast.cli import main
from roadcast.evaluation.occupancy import Confusion
from roadcast.formats.poses_file import read_poses, write_poses
from roadcast.geometry import grid, pose
from roadcast.models.occupancy.warped import WarpedConfig, WarpedForecaster
from roadcast.occupancy.baselines import BASELINES
from roadcast.occupancy.cues import gather_cues
from roadcast.occupancy.evidence import Window, gather_evidence
from roadcast.occupancy.identities import Sighted, recognised
from roadcast.occupancy.motion import follow_history
from roadcast.occupancy.sequence import Drive, GridSequence, commands_along, drive_at
from roadcast.occupancy.steering import driven, moves_between, obeying
from roadcast.occupancy.warp import paint, warp
from roadcast.render.lidar import scan
from roadcast.render.voxelise import levelled, voxelise_scene
from roadcast.scene.classes import CLASSES, FREE, MANMADE, ROAD
from roadcast.scene.scene import Occupancy

CAR, PEDESTRIAN = CLASSES.index("car"), CLASSES.index("pedestrian")


def placed(x=0.0, y=0.0, heading=0.0, pitch=0.0):
    return pose.from_state([x, y, heading, 0, pitch, 0])


def empty():
    return np.full(grid.SHAPE, FREE, np.uint8)


def with_cars(*places):
    labels = empty()
    labels[:, :, 2] = ROAD
    block = np.mgrid[-2.1:2.2:0.2, -0.9:1:0.2, 0.3:1.5:0.2].reshape(3, -1).T
    for x, y in places:
        paint(labels, block + np.array([x, y, 0]), np.full(len(block), CAR))
    return labels


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


@pytest.fixture(scope="module")
def sequence():
    return voxelise_scene(roadcast.street_scene(3, 8))


@pytest.fixture(scope="module")
def files(sequence, tmp_path_factory):
    """Four grids, their poses, and their poses with six more."""
    folder = tmp_path_factory.mktemp("history")
    for index in range(4):
        roadcast.write_occupancy(folder / f"{index}.npz", sequence.grids[index])
    write_poses(folder / "past.txt", sequence.world_from_ego[:4])
    write_poses(folder / "poses.txt", sequence.world_from_ego[:10])
    return [folder / f"{index}.npz" for index in range(4)], folder / "past.txt", folder / "poses.txt"


@pytest.fixture(scope="module")
def shipped():
    return roadcast.load_forecaster("occupancy").forecaster


moves = st.builds(placed, st.floats(-9, 9), st.floats(-9, 9), st.floats(-3.2, 3.2), st.floats(-0.03, 0.03))


@given(moves, st.floats(-20, 20), st.floats(-20, 20))
def test_a_block_is_warped_to_where_the_pose_takes_it_and_votes_there(move, x, y):
    labels = empty()
    block = np.mgrid[-0.6:0.7:0.2, -0.6:0.7:0.2, 1.4:2.7:0.2].reshape(3, -1).T + np.array([x, y, 0])
    paint(labels, block, np.full(len(block), MANMADE))
    expected = pose.apply(move, grid.centres(np.argwhere(labels == MANMADE))).mean(axis=0)
    assert grid.centres(np.argwhere(warp(labels, move) == MANMADE)).mean(axis=0) == pytest.approx(expected, abs=0.3)
    _, voxels, features = gather_evidence([labels], move[None], 1, Window())
    assert np.average(grid.centres(voxels), 0, features[:, MANMADE]) == pytest.approx(expected, abs=0.03)


def test_a_window_of_evidence_is_part_of_the_whole(sequence):
    turned = placed(-9, 1, 0.3) @ pose.invert(sequence.world_from_ego[3]) @ sequence.world_from_ego[:4]
    whole, part = (gather_evidence(sequence.grids[:4], turned, 2, window) for window in (Window(), Window(104, 30, 96)))
    np.testing.assert_allclose(part.columns, whole.columns[104:, 30:126], atol=0.05)


@given(st.floats(1, 11), st.floats(-11, -1), st.floats(0, 8))
def test_cars_are_followed_past_a_parked_row(along, oncoming, ego):
    parked = [(x, -4) for x in range(-24, 25, 6)]
    history = [
        with_cars(*[(x - ego * age, y) for x, y in [(5 + along * age, 0), (oncoming * age, 4), *parked]])
        for age in (-2, -1, 0)
    ]
    followed = follow_history(history, np.array([placed(ego * age) for age in (-2, -1, 0)]))
    lanes, steps = followed.now.centres[:, 1].round(), followed.steps()
    assert steps[lanes == 0] == pytest.approx(along, abs=0.25)
    assert steps[lanes == 4] == pytest.approx(oncoming, abs=0.25)
    assert not steps[lanes == -4].any()


def test_the_baselines_differ_as_their_names_say():
    grids = [with_cars((10 + 2 * step, 0), (20 - 4 * step, -4)) for step in range(6)]  # one drives on, one is parked
    drive = drive_at(GridSequence(grids, np.array([placed(4 * step) for step in range(6)])), 3, 2)
    copied, warped, carried = (baseline(drive).grids[1] for baseline in BASELINES.values())
    assert np.array_equal(copied, grids[3])
    assert np.array_equal(warped[:180, :95], grids[5][:180, :95])
    assert (warped[180:] == FREE).all()
    assert iou(warped == CAR, grids[5] == CAR) < 0.5
    assert np.array_equal(carried, grids[5])


def test_scores_are_pooled_and_neither_edge_case_inflates_them():
    confusion = Confusion()
    confusion.add(np.uint8([CAR, CAR, CAR, ROAD, FREE]), np.uint8([CAR, CAR, CAR, FREE, FREE]))
    confusion.add(np.uint8([CAR, FREE]), np.uint8([FREE, PEDESTRIAN]))
    assert confusion.per_class() == {"car": 75, "pedestrian": 0, "driveable_surface": 0}
    assert (confusion.miou(), confusion.iou()) == (25, 50)


def test_a_lidar_return_lies_on_what_it_names(scene_of):
    points, labels, instances = scan(levelled(scene_of((12, 3))).at(0))
    assert np.abs(points[labels == ROAD, 2]).max() < 1e-6
    assert (labels[instances == 1] == CAR).all()
    assert (instances == 1).sum() > 100
    assert (np.abs(points[instances == 1] - [12, 3, 0.8]) < [2.3, 1.1, 0.85]).all()


def test_the_command_writes_what_python_returns(files, sequence, tmp_path):
    history, _, poses = files
    main(["forecast", "--history", *map(str, history), "--poses", str(poses), "--out", str(tmp_path / "a")])
    far = placed(4e5, -3e6, 2) @ sequence.world_from_ego[:10]
    result = roadcast.forecast(history=sequence.grids[:4], poses=far, out=tmp_path / "b")
    written = roadcast.read_occupancy(tmp_path / "a/06/labels.npz")
    assert (written == result.grids[5]).mean() > 0.9995
    assert iou(written[:120] == MANMADE, sequence.grids[9][:120] == MANMADE) > 0.7
    assert json.loads((tmp_path / "a/report.json").read_text())["model"]["licence"] == "CC-BY-NC-SA-4.0"
    assert all((tmp_path / "a" / name).stat().st_size > 5000 for name in ("occupancy.png", "occupancy.mp4"))
    np.testing.assert_allclose(read_poses(tmp_path / "a/poses.txt"), sequence.world_from_ego[3:10], atol=1e-6)


def test_left_straight_and_right_give_matching_futures_and_videos(files, sequence, tmp_path):
    history, past, _ = files
    slides = []
    for way, side in (("left", 1), ("straight", 0), ("right", -1)):
        given = {"history": history, "poses": past, "trajectory": way}
        result = roadcast.forecast(**given, steps=2, out=tmp_path / way)
        move = pose.invert(result.world_from_ego[-1]) @ sequence.world_from_ego[3]
        assert np.sign(round(move[0, 1], 3)) == side
        assert iou(*(labels[:150] == ROAD for labels in (result.grids[-1], warp(sequence.grids[3], move)))) > 0.85
        run = roadcast.generate(**given, cameras=["CAM_FRONT"], size="224x128", frames=6, out=tmp_path / f"{way}-run")
        assert {box["category"] for box in run.labels("boxes2d")} >= {"car"}
        slides.append(np.nonzero(run.semantics("CAM_FRONT", 5)[66:80] == ROAD)[1].mean())
    assert slides[0] - 10 > slides[1] > slides[2] + 10


@given(st.floats(1.5, 15), st.floats(-0.02, 0.02), st.sampled_from(["left", "straight", "right"]))
def test_a_path_is_bent_until_it_obeys(stride, curvature, command):
    moves = obeying(np.tile([stride, stride**2 * curvature / 2, stride * curvature], (6, 1)), command)
    poses = np.concatenate([[np.eye(4)], driven(np.eye(4), moves)])
    assert commands_along(poses)[0] == command
    np.testing.assert_allclose(moves_between(poses), moves, atol=1e-9)
    assert np.array_equal(obeying(moves, command), moves)


def test_commands_alone_steer(sequence, shipped):
    start = sequence.world_from_ego[3]
    ends = {}
    for command in ("left", "straight", "right"):
        poses = shipped(Drive(sequence.grids[:4], sequence.world_from_ego[:4], [command] * 6, None)).world_from_ego
        ends[command] = (pose.invert(start) @ poses[-1])[:2, 3]
    assert ends["left"][1] > 2 > ends["straight"][1] > -2 > ends["right"][1]
    assert min(x for x, _ in ends.values()) > 5


def test_regions_respond_differently_to_the_plan(sequence):
    torch.manual_seed(0)
    drive = drive_at(sequence, 3, 6)
    followed = follow_history(drive.history, drive.past)
    spreads = []
    for mutual in (True, False):
        network = WarpedForecaster(WarpedConfig(mutual_control=mutual)).motion
        for layer in (network.context, network.paths.out):  # both start silent
            torch.nn.init.normal_(layer.weight)
        other = drive._replace(future=drive.future @ placed(0, 3, 0.4))
        first, second = network([gather_cues(one, followed) for one in (drive, other)])
        spreads.append((first.shifts - second.shifts)[:, -1].abs().std().item())
    assert spreads[0] > 1e-4 > spreads[1]


def test_any_history_and_horizon(sequence, shipped):
    poses = sequence.world_from_ego
    assert len(shipped(drive_at(sequence, 3, 8)).grids) == 8
    (held,) = shipped(Drive(sequence.grids[:1], poses[:1], ["straight"], poses[:1])).grids
    assert iou(held == ROAD, sequence.grids[0] == ROAD) > 0.99
    assert iou(held == MANMADE, sequence.grids[0] == MANMADE) > 0.9
    assert (shipped(Drive([empty()] * 2, poses[:2], ["left"], None)).grids[0] == FREE).all()


def test_mistakes(files, sequence, refused, tmp_path):
    history, past, poses = files
    np.savez(tmp_path / "flat.npz", semantics=np.zeros((200, 200), np.uint8))
    np.savez(tmp_path / "high.npz", semantics=sequence.grids[0] + 1)

    def message(*words, grids=history):
        return refused("forecast", "--history", *grids, *words, "--out", tmp_path / "out")

    assert "(200, 200)" in message("--trajectory", "left", grids=[tmp_path / "flat.npz"])
    assert "0 to 17" in message("--trajectory", "left", grids=[tmp_path / "high.npz"])
    assert "has 4 poses, but 4 grids and 6 future steps need 10" in message("--poses", past)
    assert "does not fit the history" in message("--poses", poses, grids=history[::-1][::3])
    assert "4 grids need --poses" in message("--commands-only")
    assert "say where the car goes" in message()
    assert "unknown command 'up'" in message("--poses", poses, "--commands", "up")
    assert "1 to 240 steps" in message("--poses", poses, "--steps", 0)
    assert "commands alone" in message("--poses", past, "--commands-only", "--model", "ego-warp")
    assert "kind 'draft-corrector'" in message("--poses", poses, "--model", roadcast.__path__[0] + "/checkpoints/small")
    assert "nothing to score" in refused("evaluate", "occupancy")
    short = roadcast.write_sequence(GridSequence(sequence.grids[:5], sequence.world_from_ego[:5]), tmp_path / "short")
    assert "needs 10 grids in a row, but it has 5" in refused("evaluate", "occupancy", short, "--scripts", 1)
    assert not (tmp_path / "out").exists()


def test_training_repeats_itself_and_its_model_forecasts(files, sequence, tmp_path):
    own = roadcast.write_sequence(GridSequence(sequence.grids[:10], sequence.world_from_ego[:10]), tmp_path / "own")
    options = {"scenes": [own], "derived": 1, "steps": 4, "validate_every": 4, "width": 16, "batch": 1}
    model = roadcast.train_occupancy(tmp_path / "run", **options)
    weights = (model / "weights.safetensors").read_bytes()
    assert len(list((tmp_path / "run/sequences").iterdir())) == 3
    shutil.rmtree(model)
    (tmp_path / "run/checkpoint.safetensors").unlink()
    assert (
        roadcast.train_occupancy(tmp_path / "run", **options, resume=True) / "weights.safetensors"
    ).read_bytes() == weights
    result = roadcast.forecast(history=files[0], poses=files[2], steps=1, model=model, out=tmp_path / "out")
    assert result.report["model"]["licence"] is None


def test_a_nuscenes_root_with_occ3d_labels_keeps_its_official_split(data, files, tmp_path, caplog):
    root = tmp_path / "nuscenes"
    shutil.copytree(data / "nuscenes/v1.0-mini", root / "v1.0-mini")
    tables = {name: json.loads((root / f"v1.0-mini/{name}.json").read_text()) for name in ("scene", "sample")}
    names = {row["token"]: row["name"] for row in tables["scene"] if row["name"] in ("scene-0061", "scene-0916")}
    for sample in (row for row in tables["sample"] if row["scene_token"] in names):
        folder = root / "gts" / names[sample["scene_token"]] / sample["token"]
        folder.mkdir(parents=True)
        shutil.copy(files[0][0], folder / "labels.npz")
    model = roadcast.train_occupancy(tmp_path / "run", nuscenes=root, steps=1, batch=1, width=16)
    (tmp_path / "own.json").write_text('{"licence": "MIT"}')
    mixed = roadcast.train_occupancy(tmp_path / "mixed", nuscenes=root, data=tmp_path / "own.json", steps=1, width=16)
    assert json.loads((mixed / "config.json").read_text())["licence"] == "MIT AND CC-BY-NC-SA-4.0"
    assert sorted(file.name[:5] for file in (tmp_path / "run/sequences").iterdir()) == ["train", "valid"]
    caplog.clear()
    result = roadcast.evaluate_occupancy(nuscenes=root, model=model, seconds=1, every=40)
    assert "images are not downloaded" not in caplog.text  # it needs none
    assert result["sequences"] == {"Occ3D-nuScenes validation": 1}
    assert result["model"]["licence"] == "CC-BY-NC-SA-4.0"
    assert result["scores"]["copy"]["miou"]["1s"] == 100


def test_the_shipped_model_beats_the_baselines_on_a_real_test_scene(data):
    scene = roadcast.read_nuscenes(data / "nuscenes", "scene-0103")
    result = roadcast.evaluate_occupancy([scene], seconds=3, every=5)
    means = {name: scores["miou"]["mean"] for name, scores in result["scores"].items()}
    assert result["windows"] == {"1s": 6, "2s": 6, "3s": 6}
    assert means["model"] > max(means["ego-warp"] + 5, means["constant-velocity"])


def test_a_forecasts_licence_outlives_edits_and_runs(tmp_path):
    small = {"model": "draft", "cameras": ["CAM_FRONT"], "size": "64x32", "frames": 1}
    given = {"history": [with_cars((10, 0))], "trajectory": "straight"}
    made = roadcast.forecast(**given, steps=1, out=tmp_path / "made").folder
    edited = roadcast.edit(made, remove=["car-1"], out=tmp_path / "edited")
    stored = json.loads((made / "scene.json").read_text())
    del stored["forecaster"]  # as older versions wrote it
    (made / "scene.json").write_text(json.dumps(stored))
    older = roadcast.edit(made, weather="rain", out=tmp_path / "older")
    copy = tmp_path / "copy/scene.json"
    roadcast.save_scene(roadcast.load_scene(roadcast.generate(**given, **small, out=tmp_path / "run").folder), copy)
    for number, scene in enumerate([edited, older, copy]):
        run = roadcast.generate(scene=scene, **small, out=tmp_path / str(number))
        assert run.licences == {"forecaster": "CC-BY-NC-SA-4.0"}


def test_cars_keep_their_ids_and_colours_in_the_forecast_of_an_edit(tmp_path):
    cars = GridSequence([with_cars((10, 4), (20, 4), (30, 4))], placed(500, -70, 1)[None])
    history = roadcast.write_sequence(cars, tmp_path / "history", overview=False)
    changes = {"remove": ["car-1"], "insert": "truck", "at": (15, -5), "colour": (200, 0, 0)}
    edited = roadcast.edit(history, **changes, out=tmp_path / "edited")
    result = roadcast.forecast(
        history=edited, poses=[placed(), placed(2)], steps=1, model="ego-warp", out=tmp_path / "a"
    )
    found = {track.id: (round(track.states[0][1]), track.colour) for track in roadcast.load_scene(result.folder).agents}
    assert found == {"car-2": (20, None), "car-3": (30, None), "new-truck-1": (15, (200, 0, 0))}


def test_a_car_that_the_history_lacks_takes_nobodys_id(scene_of):
    scene = scene_of((10, 0), (30, 0), occupancy=[Occupancy(time=0, file="labels.npz")])
    known = [Sighted(scene.agents[1], 10.5), Sighted(scene.agents[0].model_copy(update={"id": "forecast-car-1"}), 20)]
    assert [track.id for track in recognised(scene, known).agents] == ["a1", "forecast-car-2"]


@given(st.floats(0.21, 3.1), st.floats(0, 0.4), st.floats(0, 0.4))
def test_a_turned_slab_has_no_holes(turn, x, y):
    points, _ = grid.lattice(np.mgrid[80:120, 80:120, 4:5].reshape(3, -1).T, turn)
    labels = empty()
    paint(labels, pose.apply(placed(x, y, turn), points), np.full(len(points), CAR))
    assert (labels[88:112, 88:112, 4] == CAR).all()
