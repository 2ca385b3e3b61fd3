"""The segmenter's judge, and the recipes of the ablations and the augmentation study."""

import importlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

import roadcast
from roadcast.errors import InputError
from roadcast.evaluation.video import segmenter, segments, streets
from roadcast.formats.images import list_images, read_image, write_png
from roadcast.scene.classes import PALETTE

FRONT = "CAM_FRONT"


@pytest.fixture(scope="module")
def run(tmp_path_factory, street):
    options = {"cameras": [FRONT], "size": (112, 64), "frames": 4, "fps": 1, "lossless": True}
    return roadcast.generate(scene=street, out=tmp_path_factory.mktemp("judged") / "run", model="draft", **options)


@pytest.fixture(scope="module")
def camvid(tmp_path_factory, run):
    """The run's frames in CamVid's layout and classes."""
    folder, ids = tmp_path_factory.mktemp("camvid"), np.full(256, 11, np.uint8)
    ids[: len(streets.SHARED)] = [streets.CAMVID.index(real[0]) for real, _ in streets.SHARED.values()]
    for frame, picture in enumerate(run.frames(FRONT)):
        split = "val" if frame == 2 else "train"
        write_png(folder / split / f"{frame}.png", picture)
        write_png(folder / f"{split}annot/{frame}.png", ids[streets.FROM_OCC3D[run.semantics(FRONT, frame)]])
    return folder


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    """Random weights under timm's names."""
    shapes = {("conv1", "bn1"): (64, 3, 7)}
    for stage, (before, width) in enumerate([(64, 64), (64, 128), (128, 256)], 1):
        for block, layer in np.ndindex(2, 2):
            names = tuple(f"layer{stage}.{block}.{kind}{layer + 1}" for kind in ("conv", "bn"))
            shapes[names] = (width, width if block or layer else before, 3)
        if width != before:
            shapes[f"layer{stage}.0.downsample.0", f"layer{stage}.0.downsample.1"] = (width, before, 1)
    weights, generator = {}, torch.Generator().manual_seed(0)
    for (conv, norm), (outputs, inputs, side) in shapes.items():
        weights[f"{conv}.weight"] = torch.randn(outputs, inputs, side, side, generator=generator) / side / inputs**0.5
        weights |= {f"{norm}.{name}": tensor for name, tensor in torch.nn.BatchNorm2d(outputs).state_dict().items()}
    save_file(weights, file := tmp_path_factory.mktemp("resnet") / "model.safetensors")
    return file.parent


@pytest.fixture
def recipe(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "recipes")
    return importlib.import_module


def test_agreement_skips_void_pixels_and_absent_classes():
    labels, predicted = np.uint8([[0, 0, 0, 2, streets.IGNORED]]), np.uint8([[0, 1, 2, 2, 0]])
    found = segments.agreement([segments.confusion(labels, predicted)])
    assert (found["sky"], found["structure"], found["road"]) == (1 / 3, None, 1 / 2)
    assert found["miou"] == pytest.approx(5 / 12)


def test_the_segmenter_sees_pictures_that_leave_their_labels(tmp_path, run, camvid, resnet, monkeypatch):
    def judged(video, folder=camvid):
        options = {"streets": folder, "resnet": resnet, "only": ["segments"], "overwrite": True}
        return roadcast.evaluate_video(video, out=tmp_path / "out", **options)["judges"]["segments"]

    monkeypatch.setattr(segmenter, "STEPS", 100)
    good = judged(run)["scores"]
    assert good[FRONT]["road"] > 0.7 and good["real, held out"]["road"] > 0.7
    assert (good[FRONT]["frames"], good["real, held out"]["frames"]) == (4, 1)

    monkeypatch.setattr(segmenter, "fit_head", lambda *_: pytest.fail("fitted again"))
    turned = shutil.copytree(run.folder, tmp_path / "turned")
    for file in list_images(turned / "frames" / FRONT):
        write_png(file, read_image(file)[::-1])
    bad = judged(turned)["scores"]
    assert bad[FRONT]["miou"] < good[FRONT]["miou"] / 2 and bad["real, held out"] == good["real, held out"]
    assert "exact labels" in judged(camvid / "train")["not_measured"]

    changed = shutil.copytree(camvid, tmp_path / "changed")
    shutil.copy(changed / "trainannot/0.png", changed / "trainannot/1.png")
    with pytest.raises(pytest.fail.Exception, match="fitted again"):
        judged(run, changed)


def test_labels_are_read_however_they_are_stored_or_refused_with_the_cause(tmp_path, camvid):
    folder = shutil.copytree(camvid, tmp_path / "camvid")
    file, expected = folder / "trainannot/0.png", streets.open_streets(camvid).train[0].read()[1]
    ids = np.array(Image.open(file))
    indexed = Image.fromarray(ids)
    indexed.putpalette(PALETTE.tobytes())
    for image in (indexed, Image.fromarray(ids).convert("RGBA"), Image.fromarray(ids.astype(np.uint16))):
        image.save(file)
        assert np.array_equal(streets.open_streets(folder).train[0].read()[1], expected)
    for labels, cause in [(PALETTE[ids], "colours"), (ids[1:], "size"), (ids + 20, "class"), (0 * ids + 11, "void")]:
        write_png(file, labels)
        with pytest.raises(InputError, match=cause):
            streets.open_streets(folder)
    file.unlink()
    for place, cause in [(folder, "has no labels"), (tmp_path, "not a folder of pictures")]:
        with pytest.raises(InputError, match=cause):
            streets.open_streets(place)


def test_differences_are_paired_by_seed(recipe):
    rows = {"rule": [{"x": 0}], "a": [{"x": 1}, {"x": 3}], "b": [{"x": 2}, {"x": 4}]}
    lines = recipe("spreads").table("", rows, "a", 1).splitlines()
    assert lines[2:] == ["| rule | 0.0 |", "| a | 2.0 ± 1.4 |", "| b | 3.0 ± 1.4 (+1.0 ± 0.0) |"]


def test_the_augmentation_study_runs(tmp_path, camvid, resnet, recipe, monkeypatch, capsys):
    study = recipe("augmentation")
    monkeypatch.setattr(study, "DRAWS", 2)
    monkeypatch.setattr(study, "CAMERA", study.CAMERA.scaled((128, 96)))
    study.main(camvid, tmp_path, models=["draft"], counts=[2], seeds=1, steps=20, scenes=1, resnet=str(resnet))
    assert len({json.loads(file.read_text())["miou"] for file in (tmp_path / "scores").iterdir()}) == 3
    assert "| Real + draft |" in capsys.readouterr().out


def test_the_ablations_run_and_each_variant_is_another_network(tmp_path, data, recipe, capsys):
    recipe("ablations").main(data / "ddad", tmp_path, seeds=1, steps=2, scenes=1, test_scenes=1)
    scores = [file.read_text() for file in tmp_path.rglob("scores.json")]
    assert len(set(scores)) == len(scores) == 17
    assert "DDAD, forward" in capsys.readouterr().out


def test_a_prediction_sees_nothing_of_its_target(recipe):
    training, task = recipe("ablation_training"), recipe("ablation_clips").prediction
    pictures = torch.randint(256, (1, 2, 3, 24, 24, 3), generator=torch.Generator().manual_seed(0))
    clip = task({"target": pictures, "path": torch.zeros(1, 2, 3, 2)}, draft=False)
    for clarity in (0.0, 0.5):
        echoed = training._denoised(lambda seen, *_: seen, clip, torch.full([2], clarity), 0)
        assert torch.equal(echoed, clip.base) == (clarity == 0)
