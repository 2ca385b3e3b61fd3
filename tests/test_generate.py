import json
import subprocess
import sys

import cv2
import numpy as np
import pytest

import roadcast
from roadcast.cli import main
from roadcast.evaluation.pixels import psnr
from roadcast.formats.images import read_image
from roadcast.formats.run_writer import RunWriter
from roadcast.geometry import rig
from roadcast.geometry.camera import fit

QUICK = {"frames": 3, "size": (96, 64), "model": "draft"}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_holds_videos_labels_and_a_report(tmp_path):
    main(
        [
            "generate",
            "--scene",
            "street",
            "--out",
            str(tmp_path / "run"),
            "--frames",
            "5",
            "--size",
            "225x127",
            "--controls",
        ]
    )
    run = roadcast.Run(tmp_path / "run")
    assert run.cameras == [camera.name for camera in rig.NUSCENES]
    assert (run.report["labels"], run.report["model"]["licence"]) == ("exact", "CC-BY-NC-SA-4.0")
    assert {"render", "model", "write"} <= set(run.report["seconds"])
    assert all(np.shape(list(run.frames(camera))) == (5, 127, 225, 3) for camera in run.cameras)
    assert (run.folder / "controls/hdmap/CAM_BACK.mp4").exists()
    assert [entry["time"] for entry in run.labels("poses")] == pytest.approx([0, 0.1, 0.2, 0.3, 0.4])

    numbers = {track: int(number) for number, track in run.labels("instances").items()}
    box = max(run.labels("boxes2d"), key=lambda box: box["visible"] * (box["box"][2] - box["box"][0]))
    assert set(box) == {"camera", "frame", "track", "category", "box", "visible"}
    own = run.instances(box["camera"], box["frame"]) == numbers[box["track"]]
    (solid,) = (
        entry for entry in run.labels("boxes3d") if (entry["frame"], entry["track"]) == (box["frame"], box["track"])
    )
    world_from_camera = run.labels("poses")[box["frame"]]["world_from_camera"][box["camera"]]
    centre = np.linalg.inv(world_from_camera) @ [*solid["centre"], 1]
    assert abs(np.median(run.depth(box["camera"], box["frame"])[own]) - centre[2]) < max(solid["size"])


def test_the_model_keeps_a_simulated_scene_true_to_its_labels(tmp_path):
    options = {"scene": "street", "frames": 4, "cameras": ["CAM_FRONT"], "lossless": True}
    runs = [roadcast.generate(out=tmp_path / model, model=model, **options) for model in ("small", "draft")]
    for ours, draft in zip(*(run.frames("CAM_FRONT") for run in runs), strict=True):
        assert 17 < psnr(ours, draft) < 40
        edges, drawn = (cv2.Canny(picture, 150, 300) for picture in (ours, draft))
        away = cv2.distanceTransform(255 - edges, cv2.DIST_L2, 3)[drawn > 0]
        assert (away < 1.5).mean() > 0.85  # the draft's outlines stay where they are


@pytest.mark.parametrize(
    "real", [None, "stills/bdd/night.jpg", "stills/bdd/day-1.jpg", "clips/kitti-turn/image_0/000000.jpg"]
)
def test_left_and_right_move_a_photo_opposite_ways(request, tmp_path, photo, real):
    image = request.getfixturevalue("data") / real if real else photo
    for side, sign in (("left", 1), ("right", -1)):
        run = roadcast.generate(image=image, trajectory=side, out=tmp_path / side, frames=3)
        first, _, last = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in run.frames("CAM_FRONT"))
        flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(first, last, None)
        assert sign * np.median(flow[..., 0]) > 10
        assert (run.report["labels"], run.cameras) == ("none", ["CAM_FRONT"])


def test_a_run_can_be_made_again_from_its_own_scene(tmp_path, photo):
    (tmp_path / "path.csv").write_text("t,x,y\n0,0,0\n0.35,3,0.2\n")
    options = {"lossless": True, "size": (224, 128)}
    first = roadcast.generate(
        image=photo, trajectory=tmp_path / "path.csv", out=tmp_path / "a", camera_height=1.4, **options
    )
    again = roadcast.generate(scene=first.folder / "scene.json", out=tmp_path / "b", **options)
    frames = list(first.frames("CAM_FRONT"))
    assert len(frames) == 4
    assert (frames[0] == fit(read_image(photo), (224, 128))).all()
    assert np.array_equal(frames, list(again.frames("CAM_FRONT")))
    assert np.allclose(np.array(first.labels("poses")[0]["world_from_camera"]["CAM_FRONT"])[:3, 3], (0, 0, 1.4))
    assert not first.depth("CAM_FRONT", 1).any()


def test_python_takes_arrays(tmp_path, photo):
    run = roadcast.generate(
        image=read_image(photo), trajectory=[[0, 0, 0], [1, 6, 0]], cameras=["cam_back"], out=tmp_path / "a", **QUICK
    )
    assert run.cameras == ["CAM_BACK"]
    assert run.labels("poses")[2]["world_from_ego"][0][3] == pytest.approx(1.2)


def test_a_front_video_is_kept_and_the_other_views_are_filled(tmp_path, drive):
    run = roadcast.generate(
        front_video=drive.folder / "frames/CAM_FRONT", out=tmp_path / "run", size=(160, 90), lossless=True
    )
    assert len(run.cameras) == 6
    assert np.array_equal(list(run.frames("CAM_FRONT")), [fit(frame, (160, 90)) for frame in drive.frames("CAM_FRONT")])
    for camera in run.cameras:
        first, *_, last = run.frames(camera)
        assert last.std() > 15
        assert psnr(first, last) < 25
    travelled = [
        np.linalg.norm(np.subtract(*(r.labels("poses")[i]["world_from_ego"] for i in (0, -1)))[:3, 3])
        for r in (run, drive)
    ]
    assert travelled[0] == pytest.approx(travelled[1], rel=0.1)


def test_any_frame_rate_and_start_show_the_same_moments(tmp_path, street):
    options = {**QUICK, "scene": street, "cameras": ["CAM_FRONT"], "lossless": True}
    slow, late = (
        roadcast.generate(out=tmp_path / "a", fps=2, **options),
        roadcast.generate(out=tmp_path / "b", fps=30, start=1, **options),
    )
    assert psnr(list(slow.frames("CAM_FRONT"))[2], next(late.frames("CAM_FRONT"))) > 50


def test_a_users_rig_is_used(tmp_path):
    camera = {**rig.NUSCENES[4].model_dump(), "name": "rear", "distortion": [-0.1, 0.02, 0, 0, 0]}
    (tmp_path / "rig.json").write_text(json.dumps({"cameras": [camera]}))
    run = roadcast.generate(scene="street", rig=tmp_path / "rig.json", out=tmp_path / "run", **QUICK)
    assert run.labels("calibration")["cameras"][0]["distortion"] == camera["distortion"]
    assert run.semantics("rear", 0)[-1, 48] == 11


def test_a_history_of_grids_is_forecast_and_rendered_at_the_cars_own_speed(tmp_path, photo):
    grids, poses = np.full((2, 200, 200, 16), 17, np.uint8), np.stack([np.eye(4)] * 2)
    grids[..., 1], poses[:, 0, 3] = 11, (500, 502)
    grids[0, 160, :, 2:] = grids[1, 155, :, 2:] = 15  # a wall, 24 m and then 22 m ahead
    options = QUICK | {"history": grids, "poses": poses, "forecaster": "ego-warp", "fps": 2}
    run = roadcast.generate(out=tmp_path / "run", cameras=["CAM_FRONT"], **options)
    assert [run.depth("CAM_FRONT", index)[32, 48] for index in range(3)] == pytest.approx([20.3, 18.3, 16.3], abs=0.1)
    assert run.report["forecaster"] == {"name": "ego-warp", "licence": None}
    again = roadcast.generate(scene=run.folder / "scene.json", out=tmp_path / "again", fps=2, **QUICK)
    assert (again.depth("CAM_FRONT", 2) == run.depth("CAM_FRONT", 2)).all()
    turning = roadcast.generate(out=tmp_path / "photo", image=photo, trajectory="left", **options)
    assert len(turning.cameras) == 6
    assert turning.labels("poses")[2]["world_from_ego"][1][3] > 0.3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--image broken.jpg", "not a readable image"),
        ("--image absent.jpg", "no such file"),
        ("--front-video broken.jpg", "not a readable video"),
        ("--image PHOTO --trajectory nan.csv", "NaN"),
        ("--image PHOTO --trajectory unordered.csv", "must increase"),
        ("--image PHOTO --trajectory short.csv --frames 25", "too short"),
        ("--image PHOTO --trajectory lefft", "unknown trajectory"),
        ("--image PHOTO --intrinsics 500 500 5000 100", "do not fit"),
        ("--image PHOTO --camera-height 150", "camera height"),
        ("--image PHOTO --front-video broken.jpg", "not both"),
        ("--scene street --cameras CAM_TOP", "unknown camera 'CAM_TOP'"),
        ("--scene street --model huge", "unknown model"),
        ("--scene street --device tpu", "not available"),
        ("--scene street --size 448", "WIDTHxHEIGHT"),
        ("--scene street --size 99999x256", "4096"),
        ("--scene street --frames 0", "frames"),
        ("--scene street --fps nan", "fps"),
        ("--scene street --start -4", "outside the scene"),
        ("--scene street --speed 3", "speed applies only"),
        ("--scene broken.jpg", "Invalid JSON"),
        ("--scene street --steps 5", "1 to 4 steps"),
        ("--scene street --steps 5 --model draft", "1 to 4 steps"),
        ("--scene street --fast", "cannot use --fast"),
        ("--image PHOTO --command left", "cannot use --command"),
        ("--image PHOTO --goal 5 5 --model draft", "cannot use --goal"),
        ("--image PHOTO --command left --trajectory left", "steers a photo by itself"),
        ("--image PHOTO --command left --speed 3", "give one of"),
        ("--scene street --history a.npz", "makes its own scene"),
        ("--scene street --forecaster copy", "apply only to a --history"),
        ("--history absent.npz", "no such file"),
        ("", "give a sentence"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(tmp_path, monkeypatch, photo, refused, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "broken.jpg").write_bytes(b"\xff\xd8 not really")
    for name, rows in {"nan": "1,nan,0", "unordered": "2,9,0\n1,4,0", "short": "1,5,0"}.items():
        (tmp_path / f"{name}.csv").write_text(f"t,x,y\n0,0,0\n{rows}\n")
    before = set(tmp_path.iterdir())
    assert cause in refused(
        "generate", "--out", "run", *(photo if word == "PHOTO" else word for word in arguments.split())
    )
    assert set(tmp_path.iterdir()) == before


def test_an_earlier_run_is_replaced_only_when_asked_and_only_by_a_whole_one(tmp_path, monkeypatch, refused):
    out = tmp_path / "run"
    roadcast.generate(scene="street", out=out, **QUICK)
    before = contents(tmp_path)
    assert "--overwrite" in refused("generate", "--scene", "street", "--out", out)

    def full_disk(*_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(RunWriter, "add_pictures", full_disk)
        assert "No space" in refused("generate", "--scene", "street", "--out", out, "--overwrite", "--model", "draft")
    assert contents(tmp_path) == before
    assert roadcast.generate(scene=out / "scene.json", out=out, seed=5, overwrite=True, **QUICK).report["seed"] == 5
    (out / "my notes.txt").write_text("mine")
    assert "my notes.txt" in refused("generate", "--scene", "street", "--out", out, "--overwrite")


def test_commands_that_run_no_model_do_not_import_torch(tmp_path):
    program = (
        "import sys, roadcast.cli\n"
        "assert 'numba' not in sys.modules\n"
        "roadcast.cli.main(['generate', '--scene', 'street', '--model', 'draft', *sys.argv[1:]])\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, "--frames", "1", "--out", tmp_path / "run"], check=True)
    assert (tmp_path / "run/video.mp4").exists()
