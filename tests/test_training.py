import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import roadcast
from roadcast.evaluation.pixels import psnr, sharpness
from roadcast.formats.images import read_image
from roadcast.models.conditions import CUES
from roadcast.models.filters import blurred
from roadcast.training import examples, trainer
from roadcast.training.batches import Pictures
from roadcast.training.data import ClipSource, TrainingData
from roadcast.training.examples import from_still
from roadcast.training.full_size.settings import Shape, Sources
from roadcast.training.full_size.sources import list_recordings
from roadcast.training.full_size.takes import cut
from roadcast.training.library import Library
from roadcast.training.look.streets import pick_real
from roadcast.training.losses import motion_losses
from roadcast.training.video import VideoRecipe


@pytest.fixture(scope="module")
def options(drive, photo):
    return {
        "clips": [drive.folder / "video.mp4"],
        "stills": [photo],
        "examples": 6,
        "steps": 4,
        "encoder_steps": 2,
        "decoder_steps": 2,
        "batch": 1,
        "validate_every": 2,
        "device": "cpu",
    }


@pytest.fixture(scope="module")
def trained(tmp_path_factory, options):
    return roadcast.train_video(tmp_path_factory.mktemp("training") / "run", **options)


def test_a_model_trained_on_ones_own_footage_generates(trained, tmp_path):
    run = roadcast.generate(scene="street", model=trained, frames=2, size=(64, 32), out=tmp_path / "run")
    assert run.report["model"]["licence"] is None
    weights = load_file(trained / "weights.safetensors")
    assert all(weights[f"{name}.weight"].any() for name in ("surveyor.slide", "decoder.gains", "amendments"))
    board = EventAccumulator(str(trained.parent / "tensorboard")).Reload()
    assert len(board.Scalars("loss/pixels")) == 4
    assert board.Images("samples")


def test_resuming_is_exact(trained, options, tmp_path, monkeypatch):
    losses, calls = VideoRecipe.losses, []

    def killed_at_step_four(*arguments):
        calls.append(1)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return losses(*arguments)

    monkeypatch.setattr(VideoRecipe, "losses", killed_at_step_four)
    with pytest.raises(KeyboardInterrupt):
        roadcast.train_video(tmp_path / "run", **options)
    roadcast.train_video(tmp_path / "run", **options, resume=True)
    assert len(calls) == 6
    resumed, unbroken = (load_file(folder / "checkpoint.safetensors") for folder in (tmp_path / "run", trained.parent))
    torch.testing.assert_close(resumed, unbroken, atol=0, rtol=0)


def test_loaders_do_not_change_the_result(trained, options, tmp_path):
    roadcast.train_video(tmp_path / "run", **options, loaders=1)
    ahead, plain = (load_file(folder / "checkpoint.safetensors") for folder in (tmp_path / "run", trained.parent))
    torch.testing.assert_close(ahead, plain, atol=0, rtol=0)
    with pytest.raises(roadcast.InputError, match="number of cores"):
        roadcast.train_video(tmp_path / "other", **options, loaders=10_000)


def test_a_run_is_never_overwritten_or_resumed_differently(trained, options):
    with pytest.raises(roadcast.InputError, match="--resume"):
        roadcast.train_video(trained.parent, **options)
    with pytest.raises(roadcast.InputError, match="other settings"):
        roadcast.train_video(trained.parent, **{**options, "steps": 9}, resume=True)


def test_fine_tuning_the_shipped_model_inherits_its_licence(trained, options, tmp_path):
    model = roadcast.train_video(tmp_path / "run", examples=1, steps=1, batch=1, start_from="small", device="cpu")
    assert "CC-BY-NC-SA-4.0" in (model / "config.json").read_text()


def test_bad_sources_are_refused_before_anything_is_written(tmp_path, refused, photo):
    shutil.copy(photo, tmp_path / "good.png")
    (tmp_path / "bad.png").write_text("no")
    assert "bad.png" in refused("train", "video", "--stills", tmp_path, "--out", tmp_path / "run", "--device", "cpu")
    assert "no such file" in refused(
        "train", "video", "--clips", tmp_path / "a.mp4", "--out", tmp_path / "run", "--device", "cpu"
    )
    assert not (tmp_path / "run").exists()


def test_a_still_is_degraded_as_reprojection_does(photo):
    example = from_still(read_image(photo), np.random.default_rng(0))
    draft, target = example["draft"][-1, 0], example["target"][-1, 0]
    assert sharpness(draft) < sharpness(target)
    assert psnr(draft, target) > psnr(example["draft"][0, 0], target)


def test_alignment_is_best_at_the_true_shift_whatever_the_light():
    draft = 4 * blurred(torch.randn(1, 3, 64, 96, generator=torch.Generator().manual_seed(0)), 2, 2)
    cues, guide = torch.ones(1, CUES, 32, 48), torch.ones(1, 4, 32, 48)

    def losses(light):
        pictures = Pictures(draft, None, cues, draft.roll(-4, 3) + light, guide, None)
        flows = (torch.tensor([shift, 0.0])[:, None, None].expand(1, 2, 32, 48) for shift in range(8))
        return [float(motion_losses(flow, pictures)["alignment"]) for flow in flows]

    assert np.argmin(losses(0)) == 4
    assert losses(0.3) == pytest.approx(losses(0), abs=1e-3)


def test_a_second_gpu_is_not_silently_taken_for_the_first(monkeypatch):
    monkeypatch.setattr(trainer, "pick_device", torch.device)
    with pytest.raises(roadcast.InputError, match="CUDA_VISIBLE_DEVICES"):
        trainer.make_accelerator("cuda:1")


def test_another_precision_in_the_same_process_is_refused(monkeypatch):
    used = trainer.make_accelerator("cpu").mixed_precision
    monkeypatch.setattr(trainer, "prefers_bfloat16", lambda _: used != "bf16")
    with pytest.raises(roadcast.InputError, match="start a new one"):
        trainer.make_accelerator("cpu")


def test_a_held_out_clip_serves_only_validation(drive, tmp_path, monkeypatch):
    video = str(drive.folder / "video.mp4")
    data = TrainingData(clips=[{"path": video, "camera_height": 1}, {"path": video, "held_out": True}])
    monkeypatch.setattr(
        ClipSource, "read", lambda source, _: SimpleNamespace(times=range(20), own=source.camera_height)
    )
    monkeypatch.setattr(examples, "from_footage", lambda clip, *_, **__: {"height": np.array([clip.own or 0])})
    library = Library(data, tmp_path, 50, 0, tmp_path, {"footage": 1})
    library.read_sources()
    library.fill()
    assert all(library.load("footage", index)["height"] == 1 for index in range(50))
    assert [example["height"] for example in library.validation()] == [0, 0]


def test_the_painter_and_the_full_size_recipes_do_not_learn_from_a_held_out_clip(drive, photo, tmp_path):
    clip = ClipSource(path=str(drive.folder / "video.mp4"), held_out=True)
    data = TrainingData(clips=[clip], stills=[{"path": str(photo)}] * 2)
    assert len(pick_real(data, tmp_path, 10, np.random.default_rng(0))) == 2
    shape = Shape(size=(64, 64), frames=2, fps=10, cameras=["CAM_FRONT"])
    (recording,) = list_recordings(Sources(clips=[clip]), shape)
    assert {each.held_out for each in cut(recording, shape)} == {True}
