"""Faults that users of similar tools report, where no feature's own tests cover them."""

import hashlib
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import roadcast
from roadcast import InputError
from roadcast.checkpoints.warped_occupancy import SHIPPED
from roadcast.evaluation.video import networks
from roadcast.formats.images import write_png
from roadcast.models.text import TextEncoder
from roadcast.pipeline.forecasters import load_forecaster

FRONT = "CAM_FRONT"


def first_frames(out, **options):
    run = roadcast.generate(out=out, cameras=[FRONT], frames=2, lossless=True, **options)
    return run, np.array(list(run.frames(FRONT)), int)


@pytest.mark.parametrize("size", [(32, 32), (33, 201), (517, 35)])
def test_the_shipped_model_keeps_to_its_draft_at_sizes_it_never_saw(tmp_path, street, photo, size):
    for name, source in {"scene": street, "image": photo}.items():
        made, draft = (
            first_frames(tmp_path / name / model, model=model, size=size, **{name: source})[1]
            for model in ("small", "draft")
        )
        assert made.shape == (2, size[1], size[0], 3)
        assert np.corrcoef(made[1].ravel(), draft[1].ravel())[0, 1] > 0.7


def test_rain_and_snow_survive_the_shipped_model_and_leave_the_labels(tmp_path, street):
    (clear, plain), *others = (
        first_frames(tmp_path / weather, scene=street, weather=weather, size=(112, 64))
        for weather in ("clear", "rain", "snow")
    )
    for run, frames in others:
        assert np.abs(frames - plain).mean() > 10
        assert run.labels("boxes2d") == clear.labels("boxes2d")
        for label in ("semantics", "depth", "instances"):
            assert (getattr(run, label)(FRONT, 1) == getattr(clear, label)(FRONT, 1)).all()


def test_a_forecasters_folder_stands_alone_and_is_checked(tmp_path):
    folder = shutil.copytree(SHIPPED["occupancy"], tmp_path / "moved")
    config = json.loads((folder / "config.json").read_text())
    assert load_forecaster(folder, "cpu").description["licence"] == config["licence"]
    config["network"]["layers"] += 1
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="do not match config"):
        load_forecaster(folder, "cpu")


def test_a_prompt_is_never_cut_short_or_dropped(tmp_path, refused):
    network = SimpleNamespace(config=SimpleNamespace(max_position_embeddings=77))
    encoder = TextEncoder(network, lambda *_, **__: SimpleNamespace(input_ids=torch.zeros(1, 78)))
    with pytest.raises(InputError, match="78 tokens"):
        encoder.embed("a long prompt")
    assert "cannot use --prompt" in refused("generate", "--scene", "street", "--prompt", "rain", "--out", tmp_path)


@pytest.mark.parametrize("resize", ["squash", "crop"])
def test_fvd_records_its_protocol_and_its_counts(tmp_path, monkeypatch, resize):
    monkeypatch.setattr(networks, "_embedder", lambda *_: lambda clip: np.mean(clip, axis=(0, 1, 2)))
    (tmp_path / "i3d.pt").write_bytes(b"weights")
    for name, count in {"made": 20, "real": 30}.items():
        for index, frame in enumerate(np.random.default_rng(count).integers(0, 256, (count, 32, 48, 3), np.uint8)):
            write_png(tmp_path / name / f"{index}.png", frame)
    options = {"real": [tmp_path / "real"], "i3d": tmp_path / "i3d.pt", "clip_frames": 10, "clip_resize": resize}
    roadcast.evaluate_video([tmp_path / "made"], out=tmp_path / "out", only=["fvd"], **options)
    stored = json.loads((tmp_path / "out/scores.json").read_text())["judges"]["fvd"]
    assert resize in stored["protocol"]["features"]
    assert stored["protocol"]["clips"].startswith("10 frames at 10 a second")
    assert hashlib.sha256(b"weights").hexdigest()[:8] in str(stored["protocol"])
    assert (stored["scores"]["video"]["generated"], stored["scores"]["video"]["real"]) == (2, 3)
