import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import Dinov2Config, Dinov2Model

import roadcast
from roadcast.checkpoints.painter_folder import SHIPPED, load_painter
from roadcast.geometry import pose
from roadcast.models.painter import Painter, PainterConfig
from roadcast.pipeline.video_models import open_model
from roadcast.pipeline.video_models.base import Drafted, Options, Plan
from roadcast.render.sheet import NOISE, make_sheet
from roadcast.sampling.painting import paint
from roadcast.scene.classes import ROAD
from roadcast.training.look.teacher import Textures


@pytest.fixture(scope="module")
def shipped():
    return load_painter(SHIPPED["small"])[0]


def look(scene, camera, time=0.0):
    frame = roadcast.Renderer(scene, [camera]).render(time)
    return frame.views[0], make_sheet(frame.moment, frame.views[0])


def carried(picture, then, now):
    """`picture`, of the view `then`, as the view `now` should show it; and where both show the road."""
    points = now.camera.directions() * now.depth[..., None].clip(1)
    pixels = then.camera.project(pose.apply(pose.invert(then.world_from_camera) @ now.world_from_camera, points))
    pixels = pixels.astype(np.float32)
    road = (cv2.remap(then.semantics, pixels, None, cv2.INTER_NEAREST) == ROAD) & (now.semantics == ROAD)
    return cv2.remap(picture.astype(np.float32), pixels, None, cv2.INTER_LINEAR), road & (now.depth < 12)


def test_noise_and_paint_stay_with_the_road(shipped, scene_of, front):
    scene = scene_of(speed=8.0)
    (then, first), (now, second) = look(scene, front), look(scene, front, 0.2)
    changes = [(paint(shipped, s).astype(float) - s[..., :3]).mean(axis=-1) for s in (first, second)]
    for (before, after), least in (((first[..., NOISE + 2], second[..., NOISE + 2]), 0.9), (changes, 0.65)):
        expected, road = carried(before, then, now)
        moved, unmoved = (np.corrcoef(x[road], after[road])[0, 1] for x in (expected, before))
        assert moved > max(least, unmoved + 0.15)


def test_untrained_it_returns_the_draft_at_any_size(street, front):
    view, sheet = look(street, front.resized((90, 50)))
    assert (paint(Painter(PainterConfig(widths=(8, 8))), sheet) == view.draft).all()


def test_it_repaints_a_clear_day_but_does_not_lift_fog(shipped, street, front):
    def change(weather):
        view, sheet = look(street.replace(weather=weather, time_of_day="day"), front)
        return np.abs(paint(shipped, sheet).astype(int) - view.draft)[view.depth > 70].mean()

    assert change("fog") < 3 < 8 < change("clear")


@pytest.mark.parametrize(("colour", "channel"), [("red", 0), ("green", 1), ("blue", 2)])
def test_a_colour_that_was_asked_for_stays(shipped, front, colour, channel):
    scene = roadcast.make_scene(f"we follow a {colour} truck")
    view, sheet = look(scene, front)
    strength = view.draft[..., channel].astype(int) - np.delete(view.draft, channel, axis=-1).max(axis=-1)
    coloured = (view.instances > 0) & (strength > 15)
    assert coloured.sum() > 20
    assert (paint(shipped, sheet)[coloured].argmax(axis=-1) == channel).mean() > 0.95


def test_a_closed_loop_gets_the_frames_of_a_run(street, front):
    camera, times = front.resized((96, 64)), np.arange(3) / 10
    drafts = [Drafted(roadcast.Renderer(street, [camera]).render(time), [None]) for time in times]
    model, plan = open_model("small", Options()), Plan(street, (camera,), times, 10, [])
    model.load()
    whole = np.array(list(model.finish(drafts, plan)))
    assert (np.array(list(map(model.live(plan), drafts))) == whole).all()
    assert (whole[0] != drafts[0].pictures).any()


def test_a_simulated_run_does_not_wait_for_diffusers(tmp_path):
    call = f"roadcast.generate(scene='street', frames=1, size='64x32', out={str(tmp_path / 'run')!r})"
    subprocess.run(
        [sys.executable, "-c", f"import roadcast, sys; {call}; sys.exit('diffusers' in sys.modules)"], check=True
    )


def test_a_folder_without_the_painters_still_runs(tmp_path):
    """As the first release stored it."""
    folder = shutil.copytree(SHIPPED["small"], tmp_path / "old", ignore=shutil.ignore_patterns("painter"))
    config, weights = json.loads((folder / "config.json").read_text()), load_file(folder / "weights.safetensors")
    del config["network"]["restorer"]
    (folder / "config.json").write_text(json.dumps(config))
    save_file({k: v.clone() for k, v in weights.items() if "restorer" not in k}, folder / "weights.safetensors")
    run = roadcast.generate(scene="street", model=folder, frames=2, size=(64, 32), out=tmp_path / "run")
    assert run.report["model"]["licence"] == "CC-BY-NC-SA-4.0"
    assert next(run.frames("CAM_FRONT")).std() > 10


@pytest.fixture(scope="module")
def teachers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("teachers")
    torch.manual_seed(0)
    Dinov2Model(Dinov2Config(hidden_size=16, num_hidden_layers=3, num_attention_heads=1)).save_pretrained(folder)
    save_file(Textures.layers().state_dict(prefix="features."), folder / "vgg.safetensors")
    return {"dinov2": folder, "vgg": folder / "vgg.safetensors"}


def changed(model, file):
    before, after = (load_file(folder / file) for folder in (SHIPPED["small"], model))
    return {name.partition(".")[0] for name in before if not torch.equal(before[name], after[name])}


def test_training_the_painter_changes_nothing_else(tmp_path, teachers, drive, photo):
    sources = {"clips": [drive.folder / "video.mp4"], "stills": [photo], "pictures": 3, "scenes": 2}
    model = roadcast.train_painter(tmp_path / "run", **sources, **teachers, steps=2, device="cpu")
    assert "head" in changed(model, "painter/weights.safetensors")
    assert not changed(model, "weights.safetensors")
    assert load_painter(model)[1] == "CC-BY-NC-SA-4.0"


def test_training_the_restorer_keeps_the_painter(tmp_path, teachers, drive):
    options = {"clips": [drive.folder / "video.mp4"], "examples": 2, "steps": 2, "batch": 1, "device": "cpu"}
    model = roadcast.train_restorer(tmp_path / "run", dinov2=teachers["dinov2"], **options)
    assert changed(model, "weights.safetensors") == {"decoder", "restorer"}
    assert not changed(model, "painter/weights.safetensors")


def test_both_need_real_pictures_and_the_right_teachers(tmp_path, teachers, refused, photo):
    common = ["--out", tmp_path / "run", "--dinov2", teachers["dinov2"], "--device", "cpu"]
    assert "--clips" in refused("train", "restorer", *common)
    assert "--stills" in refused("train", "painter", *common, "--vgg", teachers["vgg"])
    assert "two real" in refused("train", "painter", *common, "--vgg", teachers["vgg"], "--stills", photo)
    assert "VGG-16" in refused("train", "painter", *common, "--vgg", teachers["dinov2"], "--stills", photo)
    assert not (tmp_path / "run").exists()
