"""Each judge of video falls on a video spoiled in the way that it looks for."""

import json
import shutil
import sys
import zipfile
from dataclasses import replace
from html.parser import HTMLParser

import cv2
import numpy as np
import pytest
import scipy.linalg
import torch
from safetensors.torch import save_file
from transformers import (
    DetrConfig,
    DetrForObjectDetection,
    Dinov2Config,
    Dinov2Model,
    ResNetConfig,
    ViTConfig,
    ViTForImageClassification,
)

import roadcast
from roadcast.api.video_scores import describe_scores, evaluate_video
from roadcast.errors import InputError
from roadcast.evaluation.video import consistency, distances, labels, networks, pictures, trajectory
from roadcast.evaluation.video.i3d import I3D
from roadcast.evaluation.video.inception import Inception
from roadcast.evaluation.video.videos import open_video
from roadcast.formats.images import write_png
from roadcast.formats.video import video_writer

CPU = torch.device("cpu")
FRONT = "CAM_FRONT"


def spoiled(video, spoil):
    """`spoil` takes a picture, its frame's number and its view's name."""

    def change(view):
        frames = [spoil(picture, index, view.name) for index, picture in enumerate(view.read(range(len(view.times))))]
        return replace(view, loaders=lambda: [frame.copy for frame in frames])

    return video.with_views(change)


def write_frames(folder, frames):
    for index, frame in enumerate(frames):
        write_png(folder / f"{index}.png", frame)
    return folder


def textures(count, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (count, 32, 48, 3), np.uint8)


def blurred(picture, *_):
    return cv2.GaussianBlur(picture, (0, 0), 2)


def seeded(build):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return build()


@pytest.fixture(scope="module")
def run(tmp_path_factory, scene_of):
    scene = scene_of((12, 0, 4), (11, 3.6, 12), speed=8)
    options = {"cameras": [FRONT, "CAM_FRONT_LEFT"], "size": (224, 128), "frames": 4, "lossless": True}
    return roadcast.generate(scene=scene, out=tmp_path_factory.mktemp("judged") / "run", model="draft", **options)


@pytest.fixture(scope="module")
def video(run):
    return open_video(run.folder)


@pytest.fixture(scope="module")
def embedders(tmp_path_factory):
    small = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "patch_size": 28}
    folder = tmp_path_factory.mktemp("embedders")
    seeded(lambda: Dinov2Model(Dinov2Config(mlp_ratio=1, **small))).save_pretrained(folder / "dinov2")
    seeded(lambda: ViTForImageClassification(ViTConfig(intermediate_size=16, **small))).save_pretrained(folder / "vit")
    return {name: folder / name for name in ("dinov2", "vit")}


@pytest.mark.parametrize("count", [200, 4])
def test_frechet_distance_has_its_closed_form_even_with_few_samples(count):
    x = np.random.default_rng(0).normal(size=(count, 8))
    x -= x.mean(axis=0)
    assert distances.frechet_distance(x, 3 * x + 2) == pytest.approx(8 * 2**2 + (3 - 1) ** 2 * np.trace(np.cov(x.T)))


def test_distances_equal_their_definitions(monkeypatch):
    monkeypatch.setattr(distances, "_BLOCK", 7)
    random = np.random.default_rng(0)
    x, y = (random.normal(size=(count, 5)) @ random.normal(size=(5, 5)) for count in (30, 20))
    a, b = np.cov(x.T), np.cov(y.T)
    frechet = np.square(x.mean(axis=0) - y.mean(axis=0)).sum() + np.trace(a + b - 2 * scipy.linalg.sqrtm(a @ b))
    assert distances.frechet_distance(x, y) == pytest.approx(frechet)

    def mean(first, second):
        pairs = [(u, v) for i, u in enumerate(first) for j, v in enumerate(second) if first is not second or i != j]
        return np.mean([(u @ v / 5 + 1) ** 3 for u, v in pairs])

    assert distances.kernel_distance(x, y) == pytest.approx(mean(x, x) + mean(y, y) - 2 * mean(x, y))


def test_ssim_of_flat_pictures_is_their_luminance_term():
    dark, light = (np.full((32, 32, 3), level, np.uint8) for level in (51, 102))
    assert pictures.ssim(dark, light) == pytest.approx((2 * 0.2 * 0.4 + 1e-4) / (0.2**2 + 0.4**2 + 1e-4))


@pytest.mark.parametrize("judge", ["dinov2", "vit"])
def test_kernel_distances_see_blur_and_leave_out_given_frames(tmp_path, embedders, judge):
    real, frames = write_frames(tmp_path / "real", textures(20)), textures(14, seed=1)

    def score(name, frames):
        options = {"real": real, "given": 2, "only": [judge], "out": tmp_path / f"{name}-report"} | embedders
        return evaluate_video(write_frames(tmp_path / name, frames), **options)["judges"][judge]["scores"]["video"]

    good, bad = score("good", frames), score("bad", [blurred(frame) // 2 for frame in frames])
    assert bad["distance"] > 10 * max(abs(good["distance"]), abs(good["floor"]))
    assert (good["generated"], good["real"], good["floor_count"]) == (12, 20, 10)
    assert score("odd start", [0 * frames[0], 0 * frames[1], *frames[2:]]) == good


def test_views_are_scored_apart(video):
    def distance(video_to_score):
        judge = distances.Distance(
            lambda picture: picture.mean(axis=(0, 1)),
            distances.frames_of,
            distances.frechet_distance,
            {},
            [video],
            4,
            4,
        )
        return {name: row["distance"] for name, row in judge([video_to_score]).scores.items()}

    found = distance(spoiled(video, lambda picture, _, name: picture // 2 if name == FRONT else picture))
    assert found[FRONT] > 100
    assert found["CAM_FRONT_LEFT"] == pytest.approx(0, abs=1e-6)


def test_clips_skip_given_frames_and_keep_the_rate(tmp_path):
    view = open_video(write_frames(tmp_path, [np.full((32, 32, 3), i, np.uint8) for i in range(14)]), given=1).front

    def clips(interval):
        return [[int(frame[0, 0, 0]) for frame in clip] for clip in distances.clips_of(view, 2, 3, interval)]

    assert clips(0.1) == [[1, 2, 3], [10, 11, 12]]
    assert clips(0.2) == [[2, 4, 6], [8, 10, 12]]
    assert clips(1 / 30) == []


def random_weights(build, file):
    network = seeded(build)
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Conv3d):
            layer.weight.data *= 6**0.5  # or the signal dies out
    save_file(network.state_dict(), file)
    return file


def test_fid_and_fvd_networks_load_strictly_and_see_damage(tmp_path):
    frames = list(textures(9))
    inception, i3d = random_weights(Inception, tmp_path / "inception"), random_weights(I3D, tmp_path / "i3d")
    embed, _ = networks.load_inception(inception, CPU)
    sharp, soft = embed(frames[0]), embed(blurred(frames[0]))
    assert sharp.shape == (2048,) and np.linalg.norm(sharp - soft) > 0.1 * np.linalg.norm(sharp)
    embed, _ = networks.load_i3d(i3d, CPU, "crop")
    moving, frozen = embed(frames), embed(9 * frames[:1])
    assert moving.shape == (400,) and np.linalg.norm(moving - frozen) > 0.01 * np.linalg.norm(moving)
    with pytest.raises(InputError, match="do not match the Inception"):
        networks.load_inception(i3d, CPU)
    with zipfile.ZipFile(tmp_path / "script.pt", "w") as archive:
        archive.writestr("i3d/constants.pkl", b"")
    with pytest.raises(InputError, match="TorchScript"):
        networks.load_i3d(tmp_path / "script.pt", CPU, "crop")


def test_the_future_is_matched_by_time_and_sees_blur(video):
    same = pictures.judge_future([video], [video]).scores
    assert (same[FRONT]["psnr"], same[FRONT]["ssim"]) == (60, pytest.approx(1))
    soft = pictures.judge_future([spoiled(video, blurred)], [video]).scores[FRONT]
    assert soft["psnr"] < 35 and soft["ssim"] < 0.9 and soft["sharpness"] < 0.7 * soft["real_sharpness"]
    late = video.with_views(lambda view: replace(view, times=view.times + 0.2))
    shifted = pictures.judge_future([late], [video]).scores[FRONT]
    assert shifted["frames"] == 2 and shifted["psnr"] < 35


def test_a_runs_photo_is_left_out(tmp_path, photo):
    run = roadcast.generate(image=photo, out=tmp_path / "run", model="draft", frames=3, size=(112, 64))
    assert open_video(run.folder).front.scored == [1, 2]


def test_flicker_follows_the_flow(video):
    def error(spoil):
        return consistency.judge_flicker([spoiled(video, spoil)], 3).scores[FRONT]["error"]

    steady, (first,) = error(lambda picture, *_: picture), video.front.read([0])
    assert error(lambda picture, frame, _: cv2.add(picture, (20 * (frame % 2),) * 3)) > steady + 12
    assert error(lambda *_: first) > 1.5 * steady


def test_flicker_follows_agents(run, video):
    """Only the vehicles are painted, so all the error is on them, and they count only if the flow finds them."""

    def paint(picture, frame, name):
        return np.repeat((run.instances(name, frame) > 0)[..., None], 3, axis=2) * np.uint8(200 * (frame % 2))

    row = consistency.judge_flicker([spoiled(video, paint)], 3).scores[FRONT]
    covered = np.mean([run.instances(FRONT, frame) > 0 for frame in (1, 2, 3)])
    assert row["error"] * row["share_of_pixels"] > 0.85 * 200 * covered


def test_overlap_sees_cameras_that_disagree(video):
    def error(spoil):
        (row,) = consistency.judge_overlap([spoiled(video, spoil)], 2).scores.values()
        return row["error"]

    agreeing = error(lambda picture, *_: picture)
    assert error(lambda picture, _, name: picture[:, ::-1] if name == FRONT else picture) > 3 * agreeing


def test_trajectory_sees_a_video_that_stands_still(drive, monkeypatch):
    monkeypatch.setattr(trajectory, "SECONDS", 1.0)
    video = open_video(drive.folder)
    (first,) = video.front.read([0])
    scores = trajectory.judge_trajectory([spoiled(video, lambda *_: first)], [video]).scores
    assert all(scores["all"][error] > 3 * scores["real, run"][error] for error in ("ade", "fde")), scores
    assert scores["all"]["same_category"] == 0
    blank = trajectory.judge_trajectory([spoiled(video, lambda *_: 0 * first)], []).scores["all"]
    assert blank["lost"] == 1 and blank["fde"] > 3


@pytest.mark.parametrize(
    ("first", "last", "turn", "name"),
    [
        (6, 6, 0.5, "curving_to_left"),
        (6, 6, -0.5, "curving_to_right"),
        (0, 6, 0, "starting"),
        (6, 0, 0, "stopping"),
        (0, 0, 0, "stopped"),
        (5, 10, 0, "straight_accelerating"),
        (10, 5, 0, "straight_decelerating"),
        (5.4, 5.4, 0, "straight_constant_low_speed"),
        (5.7, 5.7, 0, "straight_constant_high_speed"),
    ],
)
def test_categories(first, last, turn, name):
    times, headings = np.linspace(0, 4, 41), np.linspace(0, turn, 41)
    steps = 0.1 * np.linspace(first, last, 41)[:, None] * np.c_[np.cos(headings), np.sin(headings)]
    assert trajectory.category(times, np.c_[steps.cumsum(axis=0), headings]) == name


def test_labels_see_missing_and_invented_vehicles(run, video):
    def detect(picture):
        """Finds each patch of a pure green."""
        found = [picture[..., 1] == level for level in np.unique(picture[..., 1]) if level]
        return np.reshape(
            [(x, y, x + w, y + h) for x, y, w, h in (cv2.boundingRect(np.uint8(m)) for m in found)], (-1, 4)
        )

    def paint(picture, frame, name):
        return run.instances(name, frame).astype(np.uint8)[..., None] * np.uint8([0, 1, 0])

    def invent(picture, *_):
        picture = 0 * picture
        picture[:25, :40, 1] = 9
        return picture

    good, bad = (labels.judge_labels([spoiled(video, how)], [], detect, {}, 2).scores[FRONT] for how in (paint, invent))
    assert (good["share_found"], good["labelled"], good["without_label"]) == (1, 4, 0)
    assert (bad["share_found"], bad["without_label"]) == (0, 2)


def test_one_detection_finds_one_label():
    boxes = np.array([[0, 0, 10, 10], [1, 0, 11, 10], [50, 0, 60, 10]])
    assert labels.found_boxes(boxes, np.array([[0, 0, 10, 10], [55, 0, 65, 10]])).sum() == 1


def test_detr_gives_its_vehicles_in_pixels(tmp_path):
    backbone = ResNetConfig(embedding_size=4, hidden_sizes=[4] * 4, depths=[1] * 4, out_features=["stage4"])
    small = {"d_model": 8, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
    config = DetrConfig(backbone_config=backbone, num_queries=1, id2label={0: "person", 1: "car"}, **small)
    network = seeded(lambda: DetrForObjectDetection(config))
    for layer in (network.class_labels_classifier, network.bbox_predictor.layers[-1]):
        layer.weight.data[:], layer.bias.data[:] = 0, 0
    for label, expected in ((0, []), (1, [[12, 8, 36, 24]])):
        network.class_labels_classifier.bias.data = 5 * torch.eye(3)[label]
        network.save_pretrained(tmp_path / str(label))
        assert networks.load_detr(tmp_path / str(label), CPU)[0](textures(1)[0]).tolist() == expected


def test_drift_sees_a_video_that_fades(tmp_path):
    with video_writer(tmp_path / "long.mp4", (48, 32), 10) as append:
        for index, frame in enumerate(textures(60)):
            append(frame if index < 30 else blurred(frame))
    scores = evaluate_video(tmp_path / "long.mp4", out=tmp_path / "out", only=["look", "drift"])["judges"]["drift"]
    assert scores["scores"]["video, look, sharpness"]["change"] < -0.5
    assert abs(scores["scores"]["video, look, brightness"]["change"]) < 0.02


def test_the_report_goes_on_without_a_model_and_keeps_text_as_text(tmp_path, run, embedders):
    name = "<img src=x onerror=alert(1)> é"
    copy, out = shutil.copytree(run.folder, tmp_path / name), tmp_path / "out"
    torch.save({"weights": print}, tmp_path / "code.pt")
    options = embedders | {"detr": tmp_path / f"{name}.absent", "inception": tmp_path / "code.pt"}
    scores = evaluate_video(copy, future=run, out=out, samples=2, **options)
    assert scores == json.loads((out / "scores.json").read_text())
    causes = {judge: found["not_measured"] for judge, found in scores["judges"].items() if "scores" not in found}
    assert causes.keys() == {"fid", "fvd", "trajectory", "segments", "labels", "drift"}
    assert "could run code" in causes["fid"] and "no such file" in causes["labels"] and "--i3d" in causes["fvd"]
    assert "--streets" in causes["segments"]
    assert "FVD: not measured" in describe_scores(scores)

    sources, page = [], HTMLParser()
    page.handle_starttag = lambda _, attributes: sources.extend(value for key, value in attributes if key == "src")
    page.feed(text := (out / "report.html").read_text(encoding="utf-8"))
    assert "&lt;img src=x onerror=alert(1)&gt; é" in text
    assert len(sources) > 4 and all(source.startswith("data:image/jpeg") for source in sources)
    with pytest.raises(InputError, match="--overwrite"):
        evaluate_video(copy, out=out, only=["look"])


def test_a_missing_extra_stops_only_the_judges_that_need_it(tmp_path, run, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    judges = evaluate_video(run, real=run, out=tmp_path / "out", only=["look", "vit", "labels"], samples=2)["judges"]
    assert judges["look"]["scores"] and all("[video]" in judges[name]["not_measured"] for name in ("vit", "labels"))


def test_mistakes_are_refused_and_leave_nothing(tmp_path, run):
    small = write_frames(tmp_path / "small", textures(2))
    broken = shutil.copytree(small, tmp_path / "broken")
    (broken / "1.png").write_text("not a picture")
    for videos, options, message in [
        ([], {}, "at least one"),
        (tmp_path / "absent.mp4", {}, "no such file"),
        (broken, {}, "not a readable image"),
        ([small, run], {}, "depend on size"),
        (small, {"future": [small, small]}, "one future"),
        (small, {"only": ["fdv"]}, "unknown judge"),
        (small, {"clip_frames": 8}, "9 frames or more"),
        (small, {"samples": 0}, "must be positive"),
    ]:
        with pytest.raises(InputError, match=message):
            evaluate_video(videos, out=tmp_path / "out", **options)
    assert {path.name for path in tmp_path.iterdir()} == {"small", "broken"}
